"""Giving a column its type: numbers, dates, true and false, or labels."""

import re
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
_FEW_LABELS = 10
_TRUTH = "^(?i:true|false)$"
_VALUE_LIKE = f"{numbers.NUMBER_LIKE}|{dates.DATE_LIKE}|{dates.TIME_LIKE}|{_TRUTH}"
_EMPTY: dict[str, pl.DataType] = {"number": pl.Float64(), "date": pl.Datetime("us")}
MOSTLY_DISTINCT = 0.9


@dataclass
class ColumnParser:
    """Types the columns of one table, and collects notes on what it assumed."""

    options: ReadOptions = field(default_factory=ReadOptions)
    where: Callable[[int], str] = lambda index: f"row {index + 1:,}"
    owner: Callable[[int], str] | None = None  # The column of each cell, when several are typed as one.
    # The decimal mark for a number such as 1.234, given the mark that it holds. None if nothing tells.
    usual_decimal: Callable[[str], str | None] = lambda mark: "." if mark == "." else None
    # Whether the format has numbers of its own, whose text has a decimal point whatever the author's habit.
    typed_source: bool = True
    notes: list[str] = field(default_factory=list)

    def parse(self, cells: pl.Series, wanted: ColumnType | None = None) -> pl.Series:
        """The column with its type, which is worked out unless one is `wanted`."""
        if is_sparse(cells):
            return cells
        cells = self._without_declared_missing(simple_dtype(cells))
        if wanted == "text":
            return self.labels(cells) if cells.dtype == pl.String else cells
        if cells.dtype == pl.String or (wanted and cells.dtype == pl.Categorical):
            cells = cells.cast(pl.String)
            values = self.values(cells, wanted)
            cells = self.labels(cells) if values is None else values
        self._check_finite(cells)
        return self._as_wanted(cells, wanted) if wanted else cells

    def labels(self, cells: pl.Series) -> pl.Series:
        """Text, with one spelling for each label."""
        if mostly_distinct(cells):  # Keys and sentences, whose letter case is their own.
            return _blank_out(cells, MISSING)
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

    def values(self, written: pl.Series, wanted: ColumnType | None = None) -> pl.Series | None:
        """The numbers, dates, truth values or codes in a column of text, or None if it is plainly words."""
        if wanted != "date" and (plain := self._plain_numbers(written, wanted)) is not None:
            return plain
        sample = _without_nothing(sample_of(written)).drop_nulls()
        if (
            wanted is None
            and sample.len()
            and max(_share(s, _VALUE_LIKE) for s in (sample, sample.unique())) < 0.4
        ):
            return None
        if wanted != "date" and (uniform := self._uniform_numbers(written, sample, wanted)) is not None:
            return uniform
        cells = _without_nothing(written)
        if not cells.count():
            return cells.cast(pl.Float64) if wanted else None
        if wanted == "date" or (wanted is None and _share(sample_of(cells), dates.DATE_LIKE) >= 0.5):
            values, what = self._dates(cells), "dates"
        elif _share(sample_of(cells), dates.TIME_LIKE) >= 0.5:
            if wanted is None and cells.n_unique() <= _FEW_LABELS:
                return self._categories(written)
            values, what = self._seconds(cells), "times"
        elif _all_match(cells, _TRUTH):
            return cells.str.to_lowercase() == "true"
        elif (plain := self._plain_numbers(cells, wanted)) is not None:
            return plain
        else:
            values = numbers.plain_numbers(cells) if is_digit_text(cells) else self._numbers(cells, wanted)
            if wanted is None and numbers.are_codes(cells, values):
                return self._codes(written, cells, values)
            values, what = numbers.narrowest(values), "numbers"
        return values if self._all_read(cells, values, what, wanted) else self._categories(written)

    def _categories(self, written: pl.Series) -> pl.Series:
        """Labels, marked so that no subset of the rows is later taken for numbers or dates."""
        return self.labels(written).cast(pl.Categorical)

    def _codes(self, written: pl.Series, cells: pl.Series, values: pl.Series) -> pl.Series:
        padded = cells.filter(cells.str.contains(numbers.LEADING_ZERO))
        if padded.len() and 2 * values.count() > cells.count() and self.owner is None:
            name = quoted(cells.name)
            self.notes.append(
                f"Read column {name} as codes, since it has {quoted(padded[0])}. "
                f"Pass --number {name} if it holds amounts."
            )
        return cells if is_digit_text(cells) else self._categories(written)

    def _plain_numbers(self, cells: pl.Series, wanted: ColumnType | None) -> pl.Series | None:
        """The quick way, for a column that a program wrote."""
        if self.options.decimal == "," and not self.typed_source:
            return None
        head = cells.head(64)
        if head.cast(pl.Float64, strict=False).null_count() > head.null_count() or not cells.count():
            return None
        values = numbers.plain_numbers(cells)
        if values.null_count() > cells.null_count() or (wanted is None and numbers.are_codes(cells, values)):
            return None
        if values.dtype.is_integer():
            return values.rechunk()
        if numbers.either_mark_fits(cells) and self._decimal(".") != ".":
            return None
        return numbers.narrowest(numbers.without_nan(values.rechunk()))

    def _uniform_numbers(
        self, written: pl.Series, sample: pl.Series, wanted: ColumnType | None
    ) -> pl.Series | None:
        """The quick way for decimal commas and grouped digits, if the mark that a sample shows fits all."""
        declared = None if self.typed_source else self.options.decimal
        decimal = declared or numbers.evident_decimal(sample)
        if decimal is None or numbers.written_numbers(sample, decimal).has_nulls():
            return None
        values = numbers.written_numbers(written, decimal)
        unread = written.gather(values.is_null().arg_true())
        if _without_nothing(unread).count() or (wanted is None and numbers.are_codes(written, values)):
            return None
        return numbers.narrowest(values.rechunk()) if values.count() else None

    def _numbers(self, cells: pl.Series, wanted: ColumnType | None) -> pl.Series:
        # A few values with a unit, such as "36 months", are labels.
        cells, unit = numbers.undress(
            cells, units=wanted is not None or sample_of(cells).n_unique() > _FEW_LABELS
        )
        if unit:
            self.notes.append(f"In column {quoted(cells.name)}, read the numbers without {quoted(unit)}.")
        if self.options.decimal and not self.typed_source:
            return numbers.written_numbers(cells, self.options.decimal)
        point, comma = (numbers.written_numbers(cells, mark) for mark in ".,")
        differ = (point != comma).arg_true()
        if point.count() != comma.count() or differ.is_empty():
            return max(point, comma, key=pl.Series.count)
        example = cells[differ[0]]
        mark = "," if "," in example else "."
        decimal = self._decimal(mark)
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

    def _decimal(self, mark: str) -> str | None:
        return self.options.decimal or self.usual_decimal(mark)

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

    def _seconds(self, cells: pl.Series) -> pl.Series:
        values = numbers.narrowest(dates.written_seconds(cells))
        first = values.is_not_null().arg_true()[0]
        example = f"{quoted(cells[first])} is {values[first]}"
        self.notes.append(f"In column {quoted(cells.name)}, read times as seconds: {example}.")
        return values

    def _all_read(self, cells: pl.Series, values: pl.Series, what: str, wanted: ColumnType | None) -> bool:
        """Whether every cell gave a value. If not, a few cells are at fault, or the column holds labels."""
        strays = (cells.is_not_null() & values.is_null()).arg_true()
        if strays.is_empty():
            return True
        word, place = quoted(cells[strays[0]]), self.where(strays[0])
        name = quoted(self.owner(strays[0]) if self.owner else cells.name)
        rare = strays.len() <= max(1, 0.05 * cells.count()) and values.count() > 1
        if wanted or rare or (values.n_unique() > 20 and cells.gather(strays).n_unique() <= 3):
            more = f", and {strays.len() - 1:,} more such cell(s)" if strays.len() > 1 else ""
            as_labels = "" if wanted else f", or --text {name} if the column holds labels"
            holds = "should hold" if wanted else "holds"
            raise ValueError(
                f"Column {name} {holds} {what}, but has {word} in {place}{more}. "
                f"Correct it, or pass --missing {word} if it means missing{as_labels}."
            )
        # Predictions of 0 and 1 beside a truth of true and false are matched later.
        if strays.len() <= values.count() and not (self.owner and _all_match(cells.gather(strays), _TRUTH)):
            self.notes.append(
                f"Read column {name} as labels: beside {what} it has {strays.len():,} other "
                f"cell(s), such as {word} in {place}."
            )
        return False

    def _check_finite(self, values: pl.Series) -> None:
        if values.dtype.is_float():
            faulty, what = np.isinf(values.to_numpy()), "an infinite value"
        elif values.dtype.is_temporal():
            faulty, what = np.abs(dates.days_since_1970(values)) > dates.LAST_DAY, "a date out of range"
        else:
            return
        if faulty.any():
            raise ValueError(
                f"Column {quoted(values.name)} has {what} in {self.where(int(faulty.argmax()))}. "
                "Replace it, or leave it empty."
            )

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
        if not self.options.missing:
            return cells
        declared = [text.strip().lower() for text in self.options.missing]
        amounts = [float(key) for key in map(number_key, declared) if isinstance(key, int | float)]
        text = cells.cast(pl.String).str.strip_chars()
        hit = text.str.to_lowercase().is_in(declared) | text.cast(pl.Float64, strict=False).is_in(amounts)
        return cells.clone().scatter(hit.arg_true(), None)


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
    return cells.dtype == pl.String and _all_match(cells, "^[0-9]+$")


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


def _all_match(cells: pl.Series, pattern: str) -> bool:
    return all(part.str.contains(pattern).all() for part in (cells.head(64), cells))


def _without_nothing(cells: pl.Series) -> pl.Series:
    return _blank_out(cells, MISSING | MISSING_UNLESS_LABEL)


def _blank_out(cells: pl.Series, spellings: frozenset[str]) -> pl.Series:
    """The cells without spaces around them, and null for these spellings."""
    cells, pattern = cells.str.strip_chars(), "|".join(map(re.escape, spellings))
    return cells.set(cells.str.contains(f"^(?i:{pattern})$").fill_null(False), None)
