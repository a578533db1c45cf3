"""The one table reader."""

import hashlib
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, get_args

import polars as pl

from ..files import STANDARD_STREAM, FilePath
from . import formats, sources
from .columns import ColumnParser, as_text, is_digit_text, simple_dtype
from .delimited import read_delimited
from .layout import Cells
from .names import find_column, find_columns, listed
from .numbers import check_one_spelling, evident_decimal
from .options import ColumnType, Format, ReadOptions
from .threads import map_in_threads
from .workbooks import read_workbook

_EVIDENCE_CELLS = 100_000


class Table:
    """An opened file. Columns get their types only when read, so a fault in an unused one stops nothing.

    Attributes
    ----------
    name : str
        The path as it was given, or "standard input".
    sha256 : str
        The hash of the file's bytes.
    columns : list of str
    notes : list of str
        What was skipped or assumed so far, in sentences for the user.
    """

    def __init__(self, path: FilePath, options: ReadOptions) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ValueError(
                f"Expected the name of a file, not a {type(path).__name__}. Save the table first."
            )
        self.name = "standard input" if os.fspath(path) == STANDARD_STREAM else os.fspath(path)
        self._options = options
        data = sources.read_bytes(path)
        with ThreadPoolExecutor(1) as pool:
            digest = pool.submit(hashlib.sha256, data)
            try:
                data = sources.unpack(data)
                self._format = options.format or sources.detect_format(data, path)
                cells = _load(data, self._format, options)
            except ValueError as error:
                raise ValueError(f"Cannot read {self.name}. {error}") from None
        self.sha256 = digest.result().hexdigest()
        self._adopt(cells)

    def _adopt(self, cells: Cells) -> None:
        self._cells, options = cells, self._options
        self.columns = cells.frame.columns
        self.notes = cells.notes
        self._declared: dict[str, ColumnType] = {
            **dict.fromkeys(find_columns(options.number, self.columns), "number"),
            **dict.fromkeys(find_columns(options.text, self.columns), "text"),
        }

    def __len__(self) -> int:
        return self._cells.frame.height

    def find(self, name: str) -> str:
        """The column that `name` means, whatever its letter case and spacing."""
        return find_column(name, self.columns)

    def where(self, index: int) -> str:
        """The place of the row with this index, for a message."""
        row, positions = f"row {index + 1:,}", self._cells.positions
        if positions is None:
            return row
        place = "row {:,} of the sheet" if self._format == "xlsx" else "line {:,} of the file"
        return f"{row} ({place.format(positions[index])})"

    def raw(self, name: str) -> pl.Series:
        """A column as it was written, for copying to an output."""
        return self._cells.frame[self.find(name)]

    def read(
        self,
        columns: Iterable[str] | None = None,
        *,
        types: Mapping[str, ColumnType] | None = None,
        together: Sequence[str] = (),
    ) -> pl.DataFrame:
        """Columns with their types, under the file's own names.

        Parameters
        ----------
        columns : iterable of str, optional
            The columns to read. All of them by default.
        types : mapping, optional
            "number", "text" or "date" for the columns whose type is known beforehand.
        together : sequence of str, optional
            Columns that hold the same labels, such as truth and prediction. They get one type, and one
            spelling for each label.
        """
        columns = [columns] if isinstance(columns, str) else columns
        names = self.columns if columns is None else find_columns(list(columns), self.columns)
        types = types or {}
        if unknown := [kind for kind in types.values() if kind not in get_args(ColumnType)]:
            raise ValueError(f"A column's type is one of {listed(get_args(ColumnType))}, not {unknown[0]!r}.")
        wanted = self._declared | dict(
            zip(find_columns(list(types), self.columns), types.values(), strict=True)
        )
        typed = self._read_together(list(dict.fromkeys(map(self.find, together))), wanted)
        alone = [name for name in names if name not in typed]
        results = map_in_threads(lambda name: self._read_column(name, wanted.get(name)), alone, len(self))
        for name, (values, notes) in zip(alone, results, strict=True):
            typed[name] = values
            self._note(notes)
        return pl.DataFrame({name: typed[name] for name in names})

    def _parser(self) -> ColumnParser:
        return ColumnParser(self._options, self.where, None, self._usual_decimal, self._format != "csv")

    def _note(self, notes: list[str]) -> None:
        self.notes.extend(note for note in notes if note not in self.notes)

    def _read_column(self, name: str, wanted: ColumnType | None) -> tuple[pl.Series, list[str]]:
        cells, parser = self._cells.frame[name], self._parser()
        if self._format == "parquet" and is_digit_text(cells):
            wanted = wanted or "text"
        values = parser.parse(cells, wanted)
        if self._declared.get(name) == wanted == "text":
            values = as_text(values).cast(pl.Categorical)
        return values, parser.notes

    def _read_together(self, names: list[str], wanted: Mapping[str, ColumnType]) -> dict[str, pl.Series]:
        if not names:
            return {}
        rows = len(self)
        parts = [simple_dtype(self._cells.frame[name]) for name in names]
        if len({part.dtype for part in parts}) > 1:
            parts = [as_text(part) for part in parts]
        parser = replace(
            self._parser(), where=lambda cell: self.where(cell % rows), owner=lambda cell: names[cell // rows]
        )
        kind = next((wanted[name] for name in names if name in wanted), None)
        values = parser.parse(pl.concat(parts).alias(" or ".join(names)), kind)
        self._note(parser.notes)
        typed = {name: values.slice(index * rows, rows) for index, name in enumerate(names)}
        if kind is None and values.dtype.is_float():
            for name, written in zip(names, parts, strict=True):
                check_one_spelling(written, typed[name])
        return typed

    def _usual_decimal(self, mark: str) -> str | None:
        """The decimal mark that the file's other numbers show, or else the one that its kind implies."""
        separator = self._cells.separator
        if separator is None and mark == "." and self._evident_decimal == ",":
            return None  # The cell may be a stored number, or text typed like the others.
        implied = separator == "," or (mark == "." and separator != ";")
        return self._evident_decimal or ("." if implied else None)

    @cached_property
    def _evident_decimal(self) -> str | None:
        texts = self._cells.frame.select(pl.col(pl.String))
        cells = pl.concat(texts.head(_EVIDENCE_CELLS // texts.width + 1).get_columns())
        if self._format != "csv":  # Here plain numbers have a point whatever the author's habit.
            cells = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
        return evident_decimal(cells)


def _load(data: bytes, format: Format, options: ReadOptions) -> Cells:
    if not data:
        raise ValueError("The file is empty.")
    if format == "xlsx":
        cells = read_workbook(data, options)
    elif format == "parquet":
        cells = formats.read_parquet(data)
    else:
        text = sources.decode(data, options.encoding)
        if format == "csv":
            cells = read_delimited(text, options)
        else:
            cells = formats.read_json_lines(text) if format == "jsonl" else formats.read_libsvm(text)
    if cells.frame.is_empty():
        raise ValueError("The table is empty: it has no rows of data.")
    return cells


def open_table(path: FilePath, options: ReadOptions | None = None) -> Table:
    """Open a file, or standard input for "-", and find the table in it."""
    return Table(path, options or ReadOptions())


def read_table(
    path: FilePath,
    columns: Iterable[str] | None = None,
    *,
    types: Mapping[str, ColumnType] | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Read a CSV, TSV, xlsx, Parquet, JSON Lines or LIBSVM file, as the command line does.

    Parameters
    ----------
    path : str or path
        A local file, gzipped or not, or "-" for standard input.
    columns : iterable of str, optional
        The columns to read. All of them by default.
    types : mapping, optional
        "number", "text" or "date" for the columns whose type is known beforehand.
    **options
        The fields of `ReadOptions`. Messages spell them as the command line does, so `--date-order day-first`
        is `date_order="day-first"`, and `--no-header` is `header=False`.

    Returns
    -------
    polars.DataFrame
        Missing values are null. Whatever was skipped or assumed is reported in a warning.

    Raises
    ------
    ValueError
        If the file is damaged or ambiguous. The message names the place and the option that settles it.
    """
    known = [field.name for field in fields(ReadOptions)]
    if unknown := [name for name in options if name not in known]:
        raise ValueError(f"There is no option {unknown[0]!r}. The options are {', '.join(known)}.")
    table = open_table(path, ReadOptions(**options))
    frame = table.read(columns, types=types)
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    return frame
