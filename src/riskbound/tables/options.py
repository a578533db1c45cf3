"""The options that settle how a table is read, and the limits on its size."""

import codecs
import os
from dataclasses import dataclass
from typing import Literal, get_args

Format = Literal["csv", "xlsx", "parquet", "jsonl", "libsvm"]
DateOrder = Literal["day-first", "month-first"]
LetterCase = Literal["keep", "ignore"]
ColumnType = Literal["number", "text", "date"]

MAX_COLUMNS = 100_000
MAX_CELLS = 2_000_000_000
MAX_SHEET_CELLS = 200_000_000
MAX_BYTES = 4 * 2**30
USE_SCHEDULER = "pass Parquet files to fit, predict or certify with --scheduler local"
_BYTES_PER_CELL = 8

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table. Whatever is not given is worked out from the file.

    Parameters
    ----------
    format
        The kind of file, where its name and contents do not tell.
    encoding
        The text encoding, such as shift_jis. UTF-8, UTF-16 and Windows-1252 need no option.
    separator
        The character between fields, or one of the words tab, comma, semicolon and space.
    decimal
        The decimal mark: a point or a comma.
    header
        Whether the first row names the columns. If not, they are column_1, column_2 and so on.
    quotes
        Whether double quotes enclose fields. If not, they are ordinary characters.
    skip_rows
        The number of lines above the header.
    skip_footer
        The number of rows to leave out at the end, such as totals.
    sheet
        The name of the worksheet.
    missing
        A further spelling of a missing value, such as -999.
    text
        A column to read as labels, however much it looks like numbers or dates.
    number
        A column to read as numbers, even if some have leading zeros.
    date_order
        How to read a date such as 01/02/2024.
    letter_case
        Whether labels that differ only in letter case are kept apart.
    """

    format: Format | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    quotes: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    date_order: DateOrder | None = None
    letter_case: LetterCase | None = None

    def __post_init__(self) -> None:
        for name in ("missing", "text", "number"):
            given = getattr(self, name)
            values = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(map(str, values)))
        self._check_choice("format", get_args(Format))
        self._check_choice("decimal", (".", ","))
        self._check_choice("date_order", get_args(DateOrder))
        self._check_choice("letter_case", get_args(LetterCase))
        if min(self.skip_rows or 0, self.skip_footer or 0) < 0:
            raise ValueError("The number of rows to skip cannot be negative.")
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
                raise ValueError(f"The separator must be one character, such as ';', not {separator!r}.")
            object.__setattr__(self, "separator", separator)
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"Unknown encoding {self.encoding!r}. Give a name such as cp1250.") from None

    def _check_choice(self, name: str, choices: tuple[str, ...]) -> None:
        value = getattr(self, name)
        if value is not None and value not in choices:
            raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_shape(columns: int, rows: int = 0) -> None:
    """Refuse a table beyond the limits, before its cells are loaded."""
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Save wide, sparse data in LIBSVM format."
        )
    if rows * columns > (limit := min(MAX_CELLS, _memory() // _BYTES_PER_CELL)):
        raise ValueError(
            f"The table has {rows * columns:,} cells, and the limit in memory is {limit:,}. "
            f"Use a random sample of its rows, or {USE_SCHEDULER}."
        )


def _memory() -> int:
    """The machine's memory in bytes, where the system tells it."""
    if "SC_PHYS_PAGES" not in getattr(os, "sysconf_names", ()):
        return MAX_CELLS * _BYTES_PER_CELL
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
