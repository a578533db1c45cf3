"""Writing a table, in the format that its name implies."""

import gzip
import io
import os
import sys
from typing import IO

import polars as pl

from ..files import STANDARD_STREAM, FilePath, atomic_write
from .delimited import FORMULA
from .sources import format_by_name

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 2**20, 2**14, 2**15 - 1


def write_table(frame: pl.DataFrame, path: FilePath) -> None:
    """Write a table atomically, as Parquet, xlsx, JSON Lines, TSV or else CSV, gzipped if the name says so.

    In CSV and TSV, a text that a spreadsheet would run as a formula gets a leading apostrophe, which
    `read_table` takes off again. The path "-" writes CSV to standard output.
    """
    name = os.fspath(path).lower()
    if name == STANDARD_STREAM:
        if sys.stdout.isatty():
            frame = _map_text(frame, r"[\p{Cc}&&[^\n\t]]", "\ufffd")
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        sys.stdout.write(_defused(frame).write_csv())
        return
    contents = io.BytesIO()
    format = format_by_name(name)
    if format == "parquet":
        frame.write_parquet(contents)
    elif format == "jsonl":
        (frame.write_json if name.removesuffix(".gz").endswith(".json") else frame.write_ndjson)(contents)
    elif name.endswith(".xlsx"):
        _write_workbook(frame, contents)
    elif format in ("xlsx", "libsvm"):
        raise ValueError(f"Cannot write the format of '{path}'. Use .csv, .tsv, .xlsx, .parquet or .jsonl.")
    else:
        tabs = name.removesuffix(".gz").endswith((".tsv", ".tab"))
        _defused(frame).write_csv(contents, separator="\t" if tabs else ",")
    data = contents.getbuffer()
    with atomic_write(path) as file:
        file.write(gzip.compress(data, compresslevel=6, mtime=0) if name.endswith(".gz") else data)


def _defused(frame: pl.DataFrame) -> pl.DataFrame:
    return _map_text(frame, f"^({FORMULA})", "'${1}")


def _map_text(frame: pl.DataFrame, pattern: str, replacement: str) -> pl.DataFrame:
    """Replace a pattern in the names and the text cells. A plain number is harmless, and stays."""

    def change(texts: pl.Series) -> pl.Series:
        texts = texts.cast(pl.String)
        is_number = texts.str.contains(r"^[-+]?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?$").fill_null(True)
        return texts.zip_with(is_number, texts.str.replace_all(pattern, replacement))

    columns = [change(c) if c.dtype in (pl.String, pl.Categorical, pl.Enum) else c for c in frame]
    names = change(pl.Series(frame.columns))
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])


def _write_workbook(frame: pl.DataFrame, file: IO[bytes]) -> None:
    import xlsxwriter

    long_text = any((c.str.len_chars() > _CELL_CHARACTERS).any() for c in frame if c.dtype == pl.String)
    if frame.height >= _SHEET_ROWS or frame.width > _SHEET_COLUMNS or long_text:
        raise ValueError(
            "The table, or one of its cells, is too large for a worksheet. Use .csv or .parquet."
        )
    settings = {"in_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    with xlsxwriter.Workbook(file, {**settings, "default_date_format": "yyyy-mm-dd hh:mm:ss"}) as workbook:
        sheet = workbook.add_worksheet()
        for index, column in enumerate(frame):
            # A spreadsheet keeps 15 digits, so longer keys are written as text.
            if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 1e15).any():
                column = column.cast(pl.String)
            for row, value in enumerate([column.name, *column]):
                (sheet.write_string if isinstance(value, str) else sheet.write)(row, index, value)
