"""The column spec: one small record for each input column, which turns that column into features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl

from .columns import as_text
from .dates import days_since_1970
from .formats import is_sparse
from .labels import count_values, is_missing
from .names import fold, number_key, quoted
from .options import ColumnType

CALENDAR: dict[str, Callable[[pl.Series], pl.Series]] = {
    "month": lambda moments: moments.dt.month(),
    "weekday": lambda moments: moments.dt.weekday(),
    "hour": lambda moments: moments.dt.hour(),
}
# Scripts that are written without spaces give one word for each character.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = rf"[{_UNSPACED}]|[\w&&[^{_UNSPACED}]]+|[\p{{Sc}}\p{{So}}]"
_FEW_ROWS = 200


# At most one entry for each row. Floats are the values of a column's first feature. Integers say which of its
# features is one, with -1 for none.
Slot = np.ndarray


class Entries(NamedTuple):
    """Any number of entries for each row."""

    rows: np.ndarray
    offsets: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Number:
    """The value, or `fill` where it is missing, and whether it was missing if training rows ever were."""

    column: str
    fill: float
    flag_missing: bool
    reads: ClassVar[ColumnType] = "number"

    def features(self) -> list[tuple[str, str]]:
        """The name and the kind of each feature."""
        return [(self.column, "number")] + [(f"{self.column} is missing", "indicator")] * self.flag_missing

    def encode(self, column: pl.Series) -> list[Slot]:
        return self._fill(column.to_numpy().astype(np.float64, copy=False))

    def _fill(self, values: np.ndarray) -> list[Slot]:
        missing = np.isnan(values)
        filled = np.where(missing, self.fill, values) if missing.any() else values
        return [filled, np.where(missing, np.int32(1), np.int32(-1))] if self.flag_missing else [filled]


@dataclass(frozen=True)
class Date(Number):
    """Days since 1970, and an indicator for each month, weekday and hour that training rows had."""

    calendar: dict[str, list[int]]
    reads: ClassVar[ColumnType] = "date"

    def features(self) -> list[tuple[str, str]]:
        parts = [(part, value) for part in CALENDAR for value in self.calendar.get(part, ())]
        return super().features() + [
            (f"{self.column} {part} = {value}", "indicator") for part, value in parts
        ]

    def encode(self, column: pl.Series) -> list[Slot]:
        moments = column.cast(pl.Datetime("us"))
        slots = self._fill(days_since_1970(moments))
        start = len(slots)
        for part, read in CALENDAR.items():
            if seen := self.calendar.get(part):
                offsets = np.full(25, -1, np.int32)  # The last place stands for a missing date.
                offsets[seen] = start + np.arange(len(seen))
                slots.append(offsets[read(moments).fill_null(24).to_numpy()])
                start += len(seen)
        return slots


@dataclass(frozen=True)
class Category:
    """An indicator for each level. Other labels share one if training rows had rare labels, or get none."""

    column: str
    levels: list[str]
    flag_other: bool
    flag_missing: bool
    reads: ClassVar[ColumnType] = "text"

    def features(self) -> list[tuple[str, str]]:
        names = [f"= {level}" for level in self.levels]
        names += ["is rare"] * self.flag_other + ["is missing"] * self.flag_missing
        return [(f"{self.column} {name}", "indicator") for name in names]

    def encode(self, column: pl.Series) -> list[Slot]:
        texts = column if column.dtype == pl.String else as_text(column)
        if texts.len() <= _FEW_ROWS:
            return [np.array([self._find(text) for text in texts.to_list()], np.int32)]
        places = texts.cast(pl.Enum(self.levels), strict=False).to_physical().cast(pl.Int32)
        offsets = places.fill_null(self._find(None)).to_numpy(writable=True)
        others = (places.is_null() & texts.is_not_null()).arg_true()
        if others.len():
            texts = texts.gather(others)
            distinct = texts.unique()
            found = np.array([self._find(text) for text in distinct.to_list()], np.int32)
            offsets[others.to_numpy()] = found[texts.cast(pl.Enum(distinct)).to_physical().to_numpy()]
        return [offsets]

    def count_unknown(self, column: pl.Series) -> int:
        """How many rows have a label that is none of the levels."""
        return sum(
            rows
            for text, rows in count_values(as_text(column)).items()
            if self._level(text) is None and not is_missing(text, among_values=True)
        )

    def _level(self, text: str) -> int | None:
        if (offset := self._exact.get(text)) is not None:
            return offset
        tidy = text.strip()
        return self._exact.get(tidy, self._respelled.get(number_key(fold(tidy))))

    def _find(self, text: str | None) -> int:
        if text is not None:
            if (offset := self._level(text)) is not None:
                return offset
            if not is_missing(text, among_values=True):
                return len(self.levels) if self.flag_other else -1
        return len(self.levels) + self.flag_other if self.flag_missing else -1

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {level: offset for offset, level in enumerate(self.levels)}

    @cached_property
    def _respelled(self) -> dict[object, int | None]:
        """Levels in another letter case, and codes that were taken for numbers, if only one level fits."""
        offsets: dict[object, int | None] = {}
        for offset, level in enumerate(self.levels):
            key = number_key(fold(level))
            offsets[key] = None if key in offsets else offset
        return offsets


@dataclass(frozen=True)
class Words:
    """Which words of the vocabulary a text has, scaled so that each row has length one."""

    column: str
    vocabulary: list[str]
    reads: ClassVar[ColumnType] = "text"

    def features(self) -> list[tuple[str, str]]:
        return [(f"{self.column} has {word}", "word") for word in self.vocabulary]

    def encode(self, column: pl.Series) -> Entries:
        words = words_of(as_text(column))
        offsets = words["word"].cast(self._enum, strict=False).to_physical()
        rows = words["row"].filter(offsets.is_not_null()).to_numpy()
        return Entries(rows, offsets.drop_nulls().to_numpy(), np.bincount(rows)[rows] ** -0.5)

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.vocabulary)


@dataclass(frozen=True)
class Sparse:
    """The features of a LIBSVM file, as they are. Indices that no training row had are ignored."""

    column: str
    indices: list[int]
    kind: str
    reads: ClassVar[ColumnType] = "number"

    def features(self) -> list[tuple[str, str]]:
        return [(f"feature {index}", self.kind) for index in self.indices]

    def encode(self, column: pl.Series) -> Entries:
        if not is_sparse(column):
            raise ValueError(f"Column {quoted(self.column)} must come from a LIBSVM file, as in training.")
        rows = np.repeat(np.arange(column.len()), column.list.len().fill_null(0).to_numpy())
        entries = column.explode(empty_as_null=False, keep_nulls=False).struct.unnest()
        indices, known = entries["index"].to_numpy(), np.asarray(self.indices)
        offsets = np.minimum(np.searchsorted(known, indices), len(known) - 1)
        seen = known[offsets] == indices
        return Entries(rows[seen], offsets[seen], entries["value"].to_numpy()[seen])


Spec = Number | Date | Category | Words | Sparse
SPECS: dict[str, type[Spec]] = {
    "number": Number,
    "date": Date,
    "category": Category,
    "words": Words,
    "sparse": Sparse,
}


def words_of(texts: pl.Series) -> pl.DataFrame:
    """One row for each distinct word of each text, with the index of that text."""
    words = pl.col("word").str.normalize("NFKC").str.to_lowercase().str.extract_all(_WORD).list.unique()
    listed = texts.to_frame("word").lazy().with_row_index("row").with_columns(words)
    return listed.explode("word", empty_as_null=False, keep_nulls=False).collect()
