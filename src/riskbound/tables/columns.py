"""Giving a column its type: numbers, dates, true and false, or labels."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from . import dates, numbers
from .formats import is_sparse
from .labels import MISSING, MISSING_UNLESS_LABEL, count_values, usual_spellings
from .names import listed, number_key, quoted
from .options import ColumnType, ReadOptions

_SAMPLE = 256
_NOTHING = sorted(MISSING | MISSING_UNLESS_LABEL)
MOSTLY_DISTINCT = 0.9


@dataclass
class ColumnParser:
    """Types the columns of one table, and collects notes on what it assumed."""

    options: ReadOptions = field(default_factory=ReadOptions)
    where: Callable[[int], str] = lambda index: f"row {index + 1:,}"
    # The decimal mark for a number such as 1.234, given the mark that it holds. None if nothing tells.
    usual_decimal: Callable[[str], str | None] = lambda mark: "." if mark == "." else None
    typed_source: bool = True  # Whether plain numbers were written by a program, and so have a decimal point.
    notes: list[str] = field(default_factory=list)

    def parse(self, cells: pl.Series, wanted: ColumnType | None = None) -> pl.Series:
        """The column with its type, which is worked out unless one is `wanted`."""
        cells = self._without_declared_missing(simple_dtype(cells))
        if wanted == "text" and not is_sparse(cells):
            return self.labels(as_text(cells)) if cells.dtype == pl.String else cells
        if cells.dtype == pl.String or (wanted and cells.dtype == pl.Categorical):
            cells = cells.cast(pl.String)
            values = self.values(cells, wanted)
            cells = self.labels(cells) if values is None else values
        if wanted and not is_sparse(cells):
            cells = self._as_wanted(cells, wanted)
        if cells.dtype.is_float() and (infinite := np.isinf(cells.to_numpy())).any():
            raise ValueError(
                f"Column {quoted(cells.name)} has an infinite value in {self.where(int(infinite.argmax()))}. "
                "Replace it with a number, or leave it empty."
            )
        return cells

    def labels(self, cells: pl.Series) -> pl.Series:
        """Text, with one spelling for each label."""
        if mostly_distinct(cells):  # Keys and sentences, whose letter case is their own.
            return _blank_out(cells.str.strip_chars(), sorted(MISSING))
        counts = count_values(cells)
        changed = usual_spellings(counts, cells.name, self.options.letter_case)
        merged = sorted(
            f"{text.strip()} as {label}" for text, label in changed.items() if label and text.strip() != label
        )
        if merged:
            self.notes.append(f"In column {quoted(cells.name)}, read {listed(merged)}.")
        if "NA" in counts and changed.get("NA", "NA"):
            self.notes.append(
                f"In column {quoted(cells.name)}, 'NA' is a label. Pass --missing NA if it means missing."
            )
        cells = cells.replace(changed) if changed else cells
        return cells.cast(pl.Categorical) if self.options.letter_case == "keep" else cells

    def values(self, cells: pl.Series, wanted: ColumnType | None = None) -> pl.Series | None:
        """The numbers, dates or truth values in a column of text, or None if it holds labels."""
        point = self.typed_source or self.options.decimal != ","
        if wanted != "date" and point and (plain := self._plain_numbers(cells, wanted)) is not None:
            return plain
        sample = _blank_out(sample_of(cells).str.strip_chars(), _NOTHING).drop_nulls()
        if wanted is None and sample.len() and not _may_be_values(sample):
            return None
        cells = _blank_out(cells.str.strip_chars(), _NOTHING)
        if not cells.count():
            return cells.cast(pl.Float64) if wanted else None
        sample = sample_of(cells)
        if wanted != "date" and all(_is_truth(part).all() for part in (sample, cells)):
            return cells.str.to_lowercase() == "true"
        if wanted == "date" or (wanted is None and _share(sample, dates.DATE_LIKE) >= 0.5):
            return self._accept(cells, self._dates(cells), "dates", wanted)
        values = self._numbers(cells, wanted)
        if wanted is None and numbers.are_codes(cells, values):
            return None
        return self._accept(cells, numbers.narrowest(values), "numbers", wanted)

    def _plain_numbers(self, cells: pl.Series, wanted: ColumnType | None) -> pl.Series | None:
        """The quick way, for a column that a program wrote."""
        head = cells.head(64)
        if head.cast(pl.Float64, strict=False).null_count() > head.null_count() or not cells.count():
            return None
        values = numbers.plain_numbers(cells)
        if values.null_count() > cells.null_count() or (wanted is None and numbers.are_codes(cells, values)):
            return None
        if values.dtype.is_integer():
            return values.rechunk()
        if not self.typed_source and numbers.either_mark_fits(cells):
            return None
        return numbers.narrowest(numbers.without_nan(values.rechunk()))

    def _numbers(self, cells: pl.Series, wanted: ColumnType | None) -> pl.Series:
        plain = numbers.plain_numbers(cells)
        if plain.count() == cells.count() and (
            self.typed_source
            or plain.dtype.is_integer()
            or (self.options.decimal != "," and not numbers.either_mark_fits(cells))
        ):
            return plain
        # A few values with a unit, such as "36 months", are labels.
        cells, unit = numbers.undress(cells, units=wanted is not None or sample_of(cells).n_unique() > 10)
        if unit:
            self.notes.append(f"In column {quoted(cells.name)}, read the numbers without {quoted(unit)}.")
        if self.options.decimal:
            return numbers.written_numbers(cells, self.options.decimal)
        point, comma = (numbers.written_numbers(cells, mark) for mark in ".,")
        differ = (point != comma).arg_true()
        if point.count() != comma.count() or differ.is_empty():
            return max(point, comma, key=pl.Series.count)
        example = cells[differ[0]]
        mark = "," if "," in example else "."
        decimal = self.usual_decimal(mark)
        if decimal is None:
            raise ValueError(
                f"Column {quoted(cells.name)} has {quoted(example)} in {self.where(differ[0])}, where "
                f"'{mark}' could mark decimals or thousands. "
                "Pass --decimal . or --decimal , to name the decimal mark."
            )
        values = point if decimal == "." else comma
        if decimal != mark:
            self.notes.append(
                f"In column {quoted(cells.name)}, read {quoted(example)} as {values[differ[0]]}."
            )
        return values

    def _dates(self, cells: pl.Series) -> pl.Series:
        moments = dates.written_dates(cells, self.options.date_order or "day-first")
        if self.options.date_order is None and cells.str.contains(r"^\d\d?[-/]\d").any():
            other = dates.written_dates(cells, "month-first")
            differ = (moments != other).arg_true()
            if moments.count() == other.count() and differ.len():
                raise ValueError(
                    f"Column {quoted(cells.name)} has {quoted(cells[differ[0]])} in {self.where(differ[0])}, "
                    "where the day or the month could come first. "
                    "Pass --date-order day-first or --date-order month-first."
                )
            moments = max(moments, other, key=pl.Series.count)
        return dates.days_if_whole(moments)

    def _accept(
        self, cells: pl.Series, values: pl.Series, what: str, wanted: ColumnType | None
    ) -> pl.Series | None:
        """The values if every cell gave one. Otherwise a few cells are at fault, or the column is labels."""
        strays = (cells.is_not_null() & values.is_null()).arg_true()
        if strays.is_empty():
            return values
        word, place = quoted(cells[strays[0]]), self.where(strays[0])
        if wanted is None and strays.len() > values.count():
            return None
        rare = strays.len() <= max(1, 0.05 * cells.count()) and values.count() > 1
        if wanted or rare or (cells.gather(strays).n_unique() <= 3 and values.n_unique() > 20):
            more = f", and {strays.len() - 1:,} more such cell(s)" if strays.len() > 1 else ""
            as_labels = "" if wanted else f", or --text {quoted(cells.name)} if the column holds labels"
            raise ValueError(
                f"Column {quoted(cells.name)} holds {what}, but has {word} in {place}{more}. "
                f"Correct it, or pass --missing {word} if it means missing{as_labels}."
            )
        self.notes.append(
            f"Read column {quoted(cells.name)} as labels: beside {what} it has {strays.len():,} other "
            f"cell(s), such as {word} in {place}."
        )
        return self.labels(cells).cast(pl.Categorical)

    def _as_wanted(self, values: pl.Series, wanted: ColumnType) -> pl.Series:
        if not values.count():
            return pl.repeat(None, values.len(), dtype=_EMPTY[wanted], eager=True).alias(values.name)
        if values.dtype.is_temporal() != (wanted == "date"):
            first = values.is_not_null().arg_true()[0]
            raise ValueError(
                f"Column {quoted(values.name)} should hold {wanted}s, but has {quoted(values[first])} in "
                f"{self.where(first)}. Write {wanted}s there."
            )
        return values.cast(pl.Int64) if values.dtype == pl.Boolean else values

    def _without_declared_missing(self, cells: pl.Series) -> pl.Series:
        if not self.options.missing or is_sparse(cells):
            return cells
        declared = [text.strip().lower() for text in self.options.missing]
        amounts = [float(key) for key in map(number_key, declared) if isinstance(key, int | float)]
        text = cells.cast(pl.String).str.strip_chars()
        hit = text.str.to_lowercase().is_in(declared) | text.cast(pl.Float64, strict=False).is_in(amounts)
        return cells.clone().scatter(hit.arg_true(), None)


_EMPTY: dict[str, pl.DataType] = {"number": pl.Float64(), "date": pl.Datetime("us")}


def simple_dtype(values: pl.Series) -> pl.Series:
    """The column in one of the few dtypes that the rest of the package handles."""
    dtype = values.dtype
    if isinstance(dtype, pl.String | pl.Int64 | pl.Boolean | pl.Date | pl.Categorical) or is_sparse(values):
        return values
    if dtype.is_integer():
        exact = values.cast(pl.Int64, strict=False)
        return exact if exact.null_count() == values.null_count() else values.cast(pl.String)
    if dtype.is_numeric():
        return numbers.without_nan(values if dtype == pl.Float64 else values.cast(pl.Float64))
    if dtype == pl.Datetime:
        return dates.plain_moments(values)
    if dtype == pl.Duration:
        return values.dt.total_microseconds() / 1e6
    if dtype == pl.Time:
        return values.to_physical() / 1e9
    if dtype == pl.Enum:
        return values.cast(pl.String).cast(pl.Categorical)
    if dtype == pl.Null:
        return values.cast(pl.String)
    raise ValueError(
        f"Column {quoted(values.name)} holds {dtype.base_type()} values, not single numbers, dates or texts. "
        "Drop it, or spread it over several columns."
    )


def as_text(values: pl.Series) -> pl.Series:
    return numbers.narrowest(values).cast(pl.String)


def is_digit_text(cells: pl.Series) -> bool:
    """Whether a column is digits stored as text, which in a typed table means that they are codes."""
    return cells.dtype == pl.String and all(part.str.contains(r"^\d+$").all() for part in (cells[:64], cells))


def mostly_distinct(cells: pl.Series) -> bool:
    """Whether hardly any value repeats, as in a column of keys or sentences."""
    if cells.count() < 50 or sample_of(cells).n_unique() < 0.5 * min(_SAMPLE, cells.count()):
        return False
    return cells.hash().n_unique() > MOSTLY_DISTINCT * cells.count()


def sample_of(cells: pl.Series) -> pl.Series:
    present = cells.drop_nulls()
    return present.gather_every(present.len() // _SAMPLE + 1)


def _share(cells: pl.Series, pattern: str) -> float:
    return int(cells.str.contains(pattern).sum()) / cells.len()


def _may_be_values(sample: pl.Series) -> bool:
    return _share(sample, f"{numbers.NUMBER_LIKE}|{dates.DATE_LIKE}|^(?i:true|false)$") >= 0.4


def _is_truth(cells: pl.Series) -> pl.Series:
    return cells.str.contains("^(?i:true|false)$")


def _blank_out(cells: pl.Series, spellings: list[str]) -> pl.Series:
    pattern = "|".join(map(pl.escape_regex, spellings))
    return cells.set(cells.str.contains(f"^(?i:{pattern})$").fill_null(False), None)
