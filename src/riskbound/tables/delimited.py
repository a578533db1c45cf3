"""Splitting CSV and its relatives into cells.

polars splits regular files. The `csv` module splits the rest, and can name the line that is at fault.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from .layout import HEAD_ROWS, Cells, Rows, find_start, shape_table
from .options import ReadOptions, check_shape

_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 2**21
_SNIFFED_CHARACTERS = 2**14
_BATCH_ROWS = 50_000
FORMULA = r"'*(?:\s*[=+@-]|[\t\r])"  # How a cell starts if the writer protects it with an apostrophe.
_ONE_NUMBER = re.compile(r"\s*[-+]?\d+(,\d+)?\s*")
_EXCEL_HINT = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*\r?\n', re.IGNORECASE)


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quotes: bool

    def records(self, text: str, first_line: int, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Each record of the text, with the line on which it starts."""
        csv.field_size_limit(2**31 - 1)
        reader = csv.reader(
            (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", text)),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        line = first_line
        try:
            for record in reader:
                yield line, record
                line = first_line + reader.line_num
        except csv.Error:
            raise ValueError(
                f"Line {line:,} has a quote that is not closed at the end of its field. "
                "Correct it, or pass --no-quotes if quotes are ordinary characters in this file."
            ) from None


def read_delimited(text: str, options: ReadOptions) -> Cells:
    text = _plain_lines(text)
    hint = _EXCEL_HINT.match(text)
    skipped = options.skip_rows if options.skip_rows is not None else int(hint is not None)
    text = _after_lines(text, skipped)
    separator = options.separator or (hint[1] if hint and hint[1].isascii() else _detect_separator(text))
    dialect = _Dialect(separator, options.quotes is not False)
    if options.quotes is None and _quotes_are_text(text, dialect):
        dialect = replace(dialect, quotes=False)

    records = list(islice(dialect.records(_opening(text), skipped + 1, strict=False), HEAD_ROWS))
    check_shape(max((len(record) for _, record in records), default=0))
    head: Rows = [[cell.strip() for cell in record] for _, record in records]
    start = find_start(head, options)
    first_line, first = records[start]
    text = _after_lines(text, first_line - skipped - 1)
    grid, lines = _split_regular(text, dialect, len(first), first_line) or _split_by_record(
        text, dialect, len(first), first_line, options.skip_footer or 0
    )
    if "'" in text:
        grid = grid.select(pl.all().str.replace(f"^'({FORMULA})", "${1}"))
    return replace(shape_table(grid, lines, head, start, options), separator=separator)


def _plain_lines(text: str) -> str:
    """The text with one kind of line end, and without the NULs that some exports pad their fields with."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        text = re.sub(f'(?<!\0)\0++(?![^{_SEPARATORS}"\n])', "", text)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"Line {line:,} has a NUL character, so the file is damaged or needs --encoding.")
    return text


def _after_lines(text: str, count: int) -> str:
    parts = text.split("\n", count)
    return parts[count] if count < len(parts) else ""


def _opening(text: str, size: int = _HEAD_CHARACTERS) -> str:
    """The whole lines that cover the first `size` characters."""
    end = text.find("\n", size)
    return text if end < 0 else text[:end]


def _detect_separator(text: str) -> str:
    lines = [line for line in _opening(text).split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]
    if not lines:
        return ","
    if not any(mark in lines[0] for mark in _SEPARATORS) and all(map(_ONE_NUMBER.fullmatch, lines[1:])):
        return "\t"  # One column, whose commas are decimal marks.
    everywhere = [mark for mark in _SEPARATORS if all(mark in line for line in lines)]
    present = everywhere or [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    if len(present) < 2:
        return present[0] if present else ","
    import clevercsv

    width = _SNIFFED_CHARACTERS // min(len(lines), 8)
    sample = _opening("\n".join(line[:width] for line in lines), _SNIFFED_CHARACTERS)
    dialect = clevercsv.Sniffer().detect(sample, delimiters=present)
    if dialect is None:
        choices = " or ".join(repr(mark) for mark in present)
        raise ValueError(f"The fields could be separated by {choices}. Say which with --separator.")
    return dialect.delimiter or "\t"


def _quotes_are_text(text: str, dialect: _Dialect) -> bool:
    """Whether this is a tab-separated file with a row on each line, whose quotes would break those rows."""
    if dialect.separator != "\t" or '"' not in text:
        return False
    lines = pl.Series(text.split("\n"))
    tabs = lines.filter(lines.str.strip_chars() != "").str.count_matches("\t", literal=True)
    tabs = tabs[(tabs > 0).arg_max() or 0 :]  # Titles have no tabs.
    if tabs.min() == 0 or tabs.n_unique() > 1:
        return False
    quoted_field = r'(?:"(?:[^"\t]|"")*"|[^"\t][^\t]*|)'
    return not lines.str.contains(rf"^{quoted_field}(?:\t{quoted_field})*$").all()


def _split_regular(
    text: str, dialect: _Dialect, width: int, first_line: int
) -> tuple[pl.DataFrame, pl.Series] | None:
    """The cells and their lines, or None unless every row follows RFC 4180 and has the same width."""
    separator, quoted = dialect.separator, dialect.quotes and '"' in text
    if separator == " " or (quoted and f'{separator} "' in text):
        return None
    try:
        grid = pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            infer_schema=False,
        )
    except pl.exceptions.PolarsError:
        return None
    if grid.width != width:
        return None
    if grid.to_series(width - 1).null_count():  # polars fills short rows in silence, so count the separators.
        between = text.count(separator) - (_occurrences(grid, separator).sum() if quoted else 0)
        empty = grid.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
        blank_lines = len(re.findall(r"\n(?=\n)", text)) if empty else 0
        if blank_lines > empty or between != (width - 1) * (grid.height - blank_lines):
            return None
    lines = pl.int_range(first_line, first_line + grid.height, eager=True)
    if quoted and text.count("\n", 0, len(text) - 1) >= grid.height:
        lines += _occurrences(grid, "\n").cum_sum().shift(1, fill_value=0)
    return grid, lines


def _occurrences(grid: pl.DataFrame, character: str) -> pl.Series:
    """How often each row's cells hold the character."""
    return grid.select(pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))).to_series()


def _split_by_record(
    text: str, dialect: _Dialect, width: int, first_line: int, footer: int
) -> tuple[pl.DataFrame, pl.Series]:
    schema = {str(index): pl.String for index in range(width)}
    records = (item for item in dialect.records(text, first_line) if "".join(item[1]).strip())
    lines: list[int] = []
    parts, ragged = [], None
    while batch := list(islice(records, _BATCH_ROWS)):
        for line, record in batch:
            if ragged is None and (len(record) < width or "".join(record[width:]).strip()):
                ragged = len(lines), line, len(record)
            lines.append(line)
            if ragged and len(lines) - ragged[0] > footer:
                raise ValueError(
                    f"Line {ragged[1]:,} has {ragged[2]:,} field(s), but line {first_line:,} has {width:,}. "
                    f"Correct it, or check the separator ({dialect.separator!r}; --separator sets another). "
                    "--skip-rows and --skip-footer leave out text above and below the table."
                )
            record[:] = record[:width] + [""] * (width - len(record))
        parts.append(pl.DataFrame([record for _, record in batch], schema=schema, orient="row"))
    return pl.concat(parts), pl.Series(lines)
