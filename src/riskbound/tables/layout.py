"""Finding the table in a grid of text cells: its header, its rows, and what only surrounds it."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

import polars as pl

from .labels import is_missing
from .names import fold, listed, literal_name, quoted
from .options import ReadOptions

HEAD_ROWS = 100
_MOST_WIDE_TITLES = 15
_COLUMNS_EXAMINED = 200
_GROUPING_COLUMNS = 2
_NUMERAL = re.compile(r"[-+−(]?[$€£]?[.,]?\d[\d.,:/\s-]*([eE][-+]?\d+)?[%)]?")
_RULE = re.compile(r"\s*[-–—=][-–—=\s]*")
_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum):?")
_AVERAGE = re.compile(r"(average|mean|overall):?")

Rows = list[list[str]]


@dataclass
class Cells:
    """A table whose columns are named, but whose text has not been given types."""

    frame: pl.DataFrame
    positions: pl.Series | None = None  # The line, or the sheet's row, on which each row starts.
    separator: str | None = None  # Only for delimited text.
    notes: list[str] = field(default_factory=list)


def find_start(head: Rows, options: ReadOptions) -> int:
    """The index of the table's first row, below any titles."""
    filled = {index: sum(map(bool, row)) for index, row in enumerate(head) if any(row)}
    if not filled:
        raise ValueError("The table is empty: it has no rows.")
    if options.skip_rows is not None:
        return min(filled)
    width = sorted(filled.values())[len(filled) * 3 // 4]
    if options.header is False:  # A row with gaps is data here, so only a line with one field is a title.
        return next(index for index in filled if len(head[index]) > 1 or width == 1)
    # A data frame's index has no name, so an empty first cell counts as filled.
    filled = {index: count + (not head[index][0]) for index, count in filled.items()}
    wide = [index for index, count in filled.items() if 2 * count > width][:_MOST_WIDE_TITLES]

    def is_title(index: int, header: int) -> bool:
        label = head[index][0]
        if label.startswith("# ") or label.endswith(":"):
            return True
        set_apart = filled[index] < filled[header] or not all(map(any, head[index:header]))
        return set_apart and _names_numbers(head[header:])

    headers = (
        header
        for place, header in reversed(list(enumerate(wide)))
        if all(is_title(index, header) for index in wide[:place]) and not _looks_like_data(head[header:])
    )
    return next(headers, wide[0])


def _numeric_columns(rows: Rows) -> list[int]:
    """The columns in which most values below the first row are numerals."""
    body, numeric = rows[1:21], []
    for column in range(min(len(rows[0]), _COLUMNS_EXAMINED)):
        values = [row[column] for row in body if column < len(row) and not is_missing(row[column], True)]
        if 2 * sum(bool(_NUMERAL.fullmatch(value)) for value in values) > len(values):
            numeric.append(column)
    return numeric


def _names_numbers(rows: Rows) -> bool:
    """Whether the first row has words above all the columns of numerals, as a header has."""
    above = [rows[0][column] for column in _numeric_columns(rows) if column or rows[0][column]]
    return bool(above) and not any(is_missing(cell, True) or _NUMERAL.fullmatch(cell) for cell in above)


def _looks_like_data(rows: Rows) -> bool:
    """Whether the first row has numerals above numerals or, in a table of text, values that recur below."""
    first = rows[0]
    above = [first[column] for column in _numeric_columns(rows)]
    if not above:
        others = [row for row in rows[1:] if row != first]
        recurs = any(a == b != "" for row in others for a, b in zip(first, row, strict=False))
        return recurs or len(others) < len(rows) - 2
    numerals = [cell for cell in above if not is_missing(cell, True)]
    counting = len(numerals) > 2 and all(  # Names such as 0, 1, 2 or a run of years.
        a.isdecimal() and len(a) < 6 and b == str(int(a) + 1) for a, b in pairwise(numerals)
    )
    return bool(numerals) and all(map(_NUMERAL.fullmatch, numerals)) and not counting


def shape_table(
    grid: pl.DataFrame, positions: pl.Series, head: Rows, start: int, options: ReadOptions
) -> Cells:
    """Name the columns of a grid that begins at `head[start]`, and keep its rows of data."""
    notes = []
    titles = [" ".join(filter(None, row)) for row in head[:start] if any(row)]
    if titles:
        notes.append(f"Skipped the text above the table: {listed(titles)}.")
    names = [""] * grid.width
    keep = ~empty_rows(grid)
    if options.header is not False:
        if options.header is None and _looks_like_data(head[start:]):
            raise ValueError(
                f"The first row ({listed(head[start])}) looks like data, not like column names. "
                "Pass --no-header if it is data, or --header if these are the names."
            )
        names = [name or "" for name in grid.row(0)]
        keep[0] = False
        if grid.width > 1 and grid.height > 1 and _RULE.fullmatch("".join(filter(None, grid.row(1)))):
            keep[1] = False
            notes.append("Skipped the row of dashes below the header.")
        repeats = [] if options.header or grid.width == 1 else _header_repeats(grid)
        if repeats:
            keep[repeats] = False
            notes.append(f"Skipped {len(repeats):,} row(s) that repeat the header.")
    first = int(options.header is not False)
    if keep[first:].all():
        grid, positions = grid[first:], positions[first:]
    else:
        grid, positions = grid.filter(keep), positions.filter(keep)
    used = [i for i, name in enumerate(names) if name.strip() or not _is_blank(grid.to_series(i)).all()]
    frame = grid[:, used] if len(used) < grid.width else grid
    frame.columns = column_names([names[index] for index in used])
    if options.skip_footer is None:
        _check_footer(frame)
    if options.skip_footer != 0:
        _check_subtotals(frame)
    height = max(0, frame.height - (options.skip_footer or 0))
    return Cells(frame.head(height), positions.head(height), notes=notes)


def column_names(written: list[str]) -> list[str]:
    """Tidy, distinct names. All copies of a repeated name are numbered, so that none is picked by chance."""
    names = [
        literal_name(" ".join(unicodedata.normalize("NFC", name).split())) or f"column_{number}"
        for number, name in enumerate(written, 1)
    ]
    counts, copies = Counter(names), Counter[str]()
    for index, name in enumerate(names):
        while counts[name] > 1 and names[index] in counts:
            copies[name] += 1
            names[index] = f"{name} ({copies[name]})"
    return names


def _is_blank(cells: pl.Series) -> pl.Series:
    return (cells.str.strip_chars() == "").fill_null(True)


def empty_rows(grid: pl.DataFrame) -> pl.Series:
    """Whether each row has nothing but spaces."""
    empty = _is_blank(grid.to_series(0))
    rows = empty.arg_true()
    for cells in grid.get_columns()[1:]:
        if rows.is_empty():
            break
        rows = rows.filter(_is_blank(cells.gather(rows)))
    return pl.repeat(False, grid.height, eager=True).scatter(rows, True)


def _header_repeats(grid: pl.DataFrame) -> list[int]:
    """Rows equal to the header, as joining files end to end leaves."""
    rows = grid.to_series(0).eq_missing(grid[0, 0]).arg_true()[1:]
    for cells in grid.get_columns()[1:]:
        if rows.is_empty():
            break
        rows = rows.filter(cells.gather(rows).eq_missing(cells[0]))
    return rows.to_list()


def _check_footer(frame: pl.DataFrame) -> None:
    if frame.height < 3 or frame.width < 2:
        return
    last = [(name, cell) for name, cell in frame.row(-1, named=True).items() if cell and cell.strip()]
    name, cell = last[0]
    summarises = _TOTAL.fullmatch(fold(cell)) or (_AVERAGE.fullmatch(fold(cell)) and frame.height > 20)
    if summarises and (frame[name] == cell).sum() == 1:
        raise ValueError(
            f"The last row, which starts with {quoted(cell)}, looks like a summary of the others. "
            "Pass --skip-footer 1 to leave it out, or --skip-footer 0 if it is data."
        )


def _check_subtotals(frame: pl.DataFrame) -> None:
    """Refuse the rows that a spreadsheet puts below groups, such as "North Total" after "North"."""
    for cells in frame[:, :_GROUPING_COLUMNS] if frame.width > 1 else ():
        rows = cells.slice(1).str.ends_with("otal").arg_true() + 1
        if not 2 <= rows.len() <= frame.height / 2:
            continue
        labels, above = (cells.gather(at).str.to_lowercase() for at in (rows, rows - 1))
        named = labels.is_unique() & (labels == above + " total")
        bare = labels.str.contains("^sub[- ]?total")
        if (found := rows.filter(named | bare)).len() >= 2:
            raise ValueError(
                f"{found.len():,} rows, such as the one with {quoted(cells[found[0]])}, look like subtotals "
                "of the others. Remove them, or pass --skip-footer 0 if they are data."
            )
