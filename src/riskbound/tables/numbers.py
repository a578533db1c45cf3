"""Numbers as people write them: with either decimal mark, grouped digits, currencies and units."""

import re

import numpy as np
import polars as pl

from .names import listed, quoted

# With each decimal mark, the characters that may group digits, the commonest first.
_GROUPING = {".": ", '’", ",": ". '’"}
_CURRENCY = "[$€£¥₹]"
_UNIT = r"(\s?%|\s[\p{L}°][\p{L}/]{0,9})$"
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}([.,]\d{3})?$|^0$"
LEADING_ZERO = "^0[0-9]"
NUMBER_LIKE = rf"^[-+−(]*{_CURRENCY}?\s?[-−]?[.,]?\d|^(?i:[-+]?inf(inity)?)$"


def plain_numbers(cells: pl.Series) -> pl.Series:
    """Numbers as a program writes them, and null for anything else. Integers keep every digit."""
    head = cells.head(64)
    if head.cast(pl.Int64, strict=False).null_count() == head.null_count():
        integers = cells.cast(pl.Int64, strict=False)
        if integers.null_count() == cells.null_count():
            return integers
    return cells.cast(pl.Float64, strict=False)


def undress(cells: pl.Series, units: bool) -> tuple[pl.Series, str | None]:
    """The cells with an ordinary minus sign, and without the currency or unit that they all share."""
    if not cells.str.contains(r"[^-+0-9.,' ]|-$").any():
        return cells, None
    cells = cells.str.normalize("NFKC").str.replace("−", "-", literal=True)
    shared = None
    for pattern in (f"({_CURRENCY})", _UNIT) if units else (f"({_CURRENCY})",):
        found = cells.str.extract(pattern).str.strip_chars().drop_nulls().unique()
        if found.len() == 1 and (pattern != _UNIT or cells.str.contains(pattern).all()):
            cells, shared = cells.str.replace(rf"\s?{pattern}\s?", ""), found[0]
    return cells.str.replace(r"^\((\d[^()]*)\)$|^(\d[\d., ]*)-$", "-${1}${2}"), shared


def written_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Numbers with this decimal mark and perhaps grouped digits, and null for anything else."""
    group = _GROUPING[decimal]
    whole = rf"\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+" + (r"|[1-9]\d?(,\d\d)+,\d{3}" if decimal == "." else "")
    valid = cells.str.contains(rf"^[-+]?(({whole})([{decimal}]\d*)?([eE][-+]?\d+)?|(?i:inf(inity)?))$")
    digits = cells if valid.all() else cells.set(~valid.fill_null(False), None)
    digits = digits.str.replace_all(group[0], "", literal=True)
    if decimal == ",":
        digits = digits.str.replace(",", ".", literal=True)
    values = plain_numbers(digits)
    if values.count() == digits.count():
        return values
    return plain_numbers(digits.str.replace_all(f"[{group[1:]}]", ""))


def either_mark_fits(cells: pl.Series) -> bool:
    """Whether a point or comma in these cells, as in 1.234, could mark decimals or thousands."""
    head = filter(None, cells.head(16).to_list())
    return all(re.match(_EITHER_MARK, cell) for cell in head) and cells.str.contains(_EITHER_MARK).all()


def evident_decimal(cells: pl.Series) -> str | None:
    """The decimal mark, if these cells show one of the two and never the other."""
    cells = cells.str.strip_chars()
    point, comma = (written_numbers(cells, mark).is_not_null() for mark in ".,")
    shown = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
    return shown[0] if len(shown) == 1 else None


def are_codes(cells: pl.Series, values: pl.Series) -> bool:
    """Whether reading these digits as numbers would lose some: leading zeros, or very long keys."""
    if values.dtype.is_float() and "." not in (cells[0] or "") and (values.abs() >= 2**53).any():
        return cells.str.contains(r"^\d+$").all()
    return cells.str.contains(LEADING_ZERO).any()


def check_one_spelling(written: pl.Series, values: pl.Series) -> None:
    """Refuse labels that are equal only as numbers, such as the diagnosis codes 250.1 and 250.10."""
    pairs = pl.DataFrame({"text": written.cast(pl.String).str.strip_chars(), "value": values})
    pairs = pairs.filter(pl.col("value") % 1 != 0).unique().sort("value", "text")
    twins = pairs.filter(pl.col("value").is_duplicated())["text"]
    if twins.len():
        name = quoted(written.name)
        raise ValueError(
            f"Column {name} has the labels {listed(twins[:2].to_list())}, which are equal as numbers. "
            f"Pass --text {name} if they are different labels, or --number {name} if not."
        )


def narrowest(values: pl.Series) -> pl.Series:
    """Whole numbers as integers, so that 1.0 and 1 are the same label."""
    return values.cast(pl.Int64) if values.dtype.is_float() and are_whole(values) else values


def are_whole(values: pl.Series) -> bool:
    """Whether every float is an integer that it holds exactly."""
    parts = (part.to_numpy() for part in (values.head(64), values))
    return not any(((np.floor(part) < part) | (np.abs(part) >= 2**53)).any() for part in parts)


def without_nan(values: pl.Series) -> pl.Series:
    # On a short column NumPy answers far sooner than polars can build an expression.
    return values.fill_nan(None) if np.isnan(values.to_numpy()).sum() > values.null_count() else values
