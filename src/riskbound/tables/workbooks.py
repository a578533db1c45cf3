"""Loading the sheet of a workbook that holds the table."""

import io
import re
import zipfile
import zlib
from typing import Any

import polars as pl

from .layout import HEAD_ROWS, Cells, find_start, shape_table
from .names import find_columns, listed
from .options import MAX_SHEET_CELLS, ReadOptions
from .sources import check_size, unpacked_limit

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError)


def read_workbook(data: bytes, options: ReadOptions) -> Cells:
    import fastexcel

    try:
        if data.startswith(b"PK"):
            _check_workbook_size(zipfile.ZipFile(io.BytesIO(data)), unpacked_limit(len(data)))
        grid = _load_sheet(fastexcel.read_excel(data), options.sheet)
    except (fastexcel.FastExcelError, *_ZIP_ERRORS):
        raise ValueError(
            "The file is not a workbook that can be read: it may be damaged, or protected by a password. "
            "Save it again as xlsx or CSV."
        ) from None
    skipped = options.skip_rows or 0
    head = [[(cell or "").strip() for cell in row] for row in grid.slice(skipped, HEAD_ROWS).rows()]
    start = find_start(head, options)
    rows = pl.int_range(1, grid.height + 1, eager=True)
    return shape_table(grid[skipped + start :], rows[skipped + start :], head, start, options)


def _check_workbook_size(archive: zipfile.ZipFile, limit: int) -> None:
    """A sheet is loaded as one rectangle, so a single far-off cell could fill the memory."""
    check_size(sum(member.file_size for member in archive.infolist()), limit)
    for name in archive.namelist():
        if not name.startswith("xl/worksheets/"):
            continue
        with archive.open(name) as sheet:
            opening = sheet.read(4096)
            if _area(re.findall(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})', opening)) <= MAX_SHEET_CELLS:
                continue
            # The declared rectangle also covers cells that are only formatted.
            filled = re.findall(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^<>/]*><[vfi]', opening + sheet.read(limit))
        if (area := _area(filled)) > MAX_SHEET_CELLS:
            raise ValueError(
                f"A sheet's values span {area:,} cells, and the limit is {MAX_SHEET_CELLS:,}. "
                "Delete any cell that lies far from the table."
            )


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    """The size of the rectangle from A1 that covers cells with these column letters and row numbers."""
    columns = {letters for letters, _ in cells}
    widths = (sum((code - 64) * 26**place for place, code in enumerate(c[::-1])) for c in columns)
    return max(widths, default=0) * max((int(row) for _, row in cells), default=0)


def _load_sheet(workbook: Any, name: str | None) -> pl.DataFrame:
    """Every cell of the sheet that holds the table, as text."""

    def load(name: str, dtype: str) -> Any:
        return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)

    names = workbook.sheet_names if name is None else find_columns([name], workbook.sheet_names, "sheet")
    sheets = [load(name, "string") for name in names]
    sheets = [sheet for sheet in sheets if sheet.height and (name is not None or sheet.visible == "visible")]
    tables = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1] or sheets
    if not tables:
        return pl.DataFrame()
    if len(tables) > 1:
        choices = listed([sheet.name for sheet in tables])
        raise ValueError(f"The workbook has tables on the sheets {choices}. Choose one with --sheet.")
    # A number's text is rounded to nine decimals, so its digits come from a second reading.
    texts, numbers = tables[0].to_polars(), load(tables[0].name, "float").to_polars()
    return pl.DataFrame(
        exact.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != exact).fill_null(False), text)
        for text, exact in zip(texts, numbers, strict=True)
    )
