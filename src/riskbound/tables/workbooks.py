"""Loading the sheet of a workbook that holds the table."""

import io
import re
import zipfile
import zlib
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from .layout import HEAD_ROWS, Cells, empty_rows, find_start, shape_table
from .names import find_columns, listed
from .options import MAX_SHEET_CELLS, ReadOptions
from .sources import check_size, unpacked_limit

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError, SyntaxError)
_MERGED_DOWN = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):\1(\d{1,7})"')

Merge = tuple[int, int, int]  # A column of the grid, and the first and last row that one cell covers there.


def read_workbook(data: bytes, options: ReadOptions) -> Cells:
    import fastexcel

    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        if archive:
            _check_workbook_size(archive, unpacked_limit(len(data)))
        grid, sheet = _load_sheet(fastexcel.read_excel(data), options.sheet)
        merges = _merges(archive, sheet) if archive and sheet else []
    except (fastexcel.FastExcelError, *_ZIP_ERRORS):
        raise ValueError(
            "The file is not a workbook that can be read: it may be damaged, protected by a password, or a "
            "zip archive of other files. Unpack it, or save it again as xlsx or CSV."
        ) from None
    skipped = options.skip_rows or 0
    head = [[(cell or "").strip() for cell in row] for row in grid.slice(skipped, HEAD_ROWS).rows()]
    start = find_start(head, options)
    rows = pl.int_range(1, grid.height + 1, eager=True)
    top = skipped + start
    merges = [merge for merge in merges if merge[1] >= top + (options.header is not False)]
    cells = shape_table(_spread(grid, merges)[top:], rows[top:], head, start, options)
    if merges:
        cells.notes.append(f"Gave the value of {len(merges):,} merged cell(s) to each row that they cover.")
    return cells


def _merges(archive: zipfile.ZipFile, sheet: Any) -> list[Merge]:
    """The cells of an xlsx sheet that are merged down one column. fastexcel gives only their top row."""
    parts = ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    if not set(parts) <= set(archive.namelist()):
        return []
    book, links = (ElementTree.fromstring(archive.read(part)) for part in parts)
    entries = (entry for entry in book.iterfind(".//{*}sheet") if entry.get("name") == sheet.name)
    ids = {value for entry in entries for key, value in entry.items() if key.endswith("}id")}
    targets = {link.get("Target") for link in links if link.get("Id") in ids}
    names = [name for name in archive.namelist() if targets & {f"/{name}", name.removeprefix("xl/")}]
    places = {column.absolute_index + 1: place for place, column in enumerate(sheet.selected_columns)}
    return [
        (places[_column_number(letters)], int(first) - 1, int(last) - 1)
        for name in names
        for letters, first, last in _MERGED_DOWN.findall(archive.read(name))
        if _column_number(letters) in places
    ]


def _spread(grid: pl.DataFrame, merges: list[Merge]) -> pl.DataFrame:
    """The grid with merged cells copied down. An empty row stays so, or a tall record would count twice."""
    if not merges:
        return grid
    own, empty = np.arange(grid.height), empty_rows(grid).to_numpy()
    sources = {column: own.copy() for column in {merge[0] for merge in merges}}
    for column, first, last in merges:
        sources[column][first : last + 1] = first
    return grid.with_columns(
        grid.to_series(column).gather(np.where(empty, own, rows)) for column, rows in sources.items()
    )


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
    widths = map(_column_number, {letters for letters, _ in cells})
    return max(widths, default=0) * max((int(row) for _, row in cells), default=0)


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**place for place, code in enumerate(letters[::-1]))


def _load_sheet(workbook: Any, name: str | None) -> tuple[pl.DataFrame, Any]:
    """Every cell of the sheet that holds the table, as text, and that sheet."""

    def load(name: str, dtype: str) -> Any:
        return workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)

    names = workbook.sheet_names if name is None else find_columns([name], workbook.sheet_names, "sheet")
    sheets = [load(name, "string") for name in names]
    sheets = [sheet for sheet in sheets if sheet.height and (name is not None or sheet.visible == "visible")]
    tables = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1] or sheets
    if not tables:
        return pl.DataFrame(), None
    if len(tables) > 1:
        choices = listed([sheet.name for sheet in tables])
        raise ValueError(f"The workbook has tables on the sheets {choices}. Choose one with --sheet.")
    # A number's text is rounded to nine decimals, so its digits come from a second reading.
    texts, numbers = tables[0].to_polars(), load(tables[0].name, "float").to_polars()
    grid = pl.DataFrame(
        exact.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != exact).fill_null(False), text)
        for text, exact in zip(texts, numbers, strict=True)
    )
    return grid, tables[0]
