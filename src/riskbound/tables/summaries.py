"""What the encoder needs to know about a column. Counts and means only, so no row is needed afterwards."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from .columns import MOSTLY_DISTINCT, ColumnParser, as_text, is_digit_text, mostly_distinct, sample_of
from .dates import days_since_1970
from .features import CALENDAR, words_of
from .formats import is_sparse
from .labels import count_values, usual_spellings
from .names import is_key_name
from .numbers import are_whole

_WORD_BREAK = r"\s+\S|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_SENTENCE_WORDS = 2.5


@dataclass
class Summary:
    """One column of the training rows."""

    name: str
    holds: Literal["numbers", "integers", "dates", "labels", "sentences", "entries"]
    rows: int
    present: int
    distinct: int | None = None  # Left out where it cannot matter.
    mean: float = 0.0
    span: float = 0.0
    # The rows that have each label, word or sparse index. Left out for labels that hardly repeat.
    counts: dict = field(default_factory=dict)
    calendar: dict[str, list[int]] = field(default_factory=dict)


def summarise(column: pl.Series) -> Summary:
    """Summarise a column, after giving its text the type that the reader would give it."""
    if is_sparse(column):
        indices = column.explode(empty_as_null=False).struct.field("index")
        return Summary(column.name, "entries", column.len(), column.count(), counts=count_values(indices))
    column = _typed(column)
    summary = Summary(column.name, "numbers", column.len(), column.count())
    if not summary.present:
        return summary
    if column.dtype in (pl.String, pl.Categorical):
        _summarise_text(column, summary)
    elif column.dtype.is_temporal():
        moments = column.drop_nulls().cast(pl.Datetime("us"))
        summary.holds, summary.mean = "dates", float(days_since_1970(moments).mean())
        summary.calendar = {
            part: np.flatnonzero(np.bincount(read(moments).to_numpy())).tolist()
            for part, read in CALENDAR.items()
        }
    else:
        _summarise_numbers(column, summary)
    return summary


def _typed(column: pl.Series) -> pl.Series:
    parser = ColumnParser()
    if column.dtype != pl.String:
        return parser.parse(column)
    if is_digit_text(column):
        return column
    try:
        values = parser.values(column)
    except ValueError as error:
        raise ValueError(
            f"{error} In a data frame, convert the column to numbers, dates or categories instead."
        ) from None
    return column if values is None else parser.parse(values)


def _summarise_numbers(column: pl.Series, summary: Summary) -> None:
    present = column.drop_nulls() if column.has_nulls() else column
    values = present.to_numpy().astype(np.float64, copy=False)
    summary.mean = float((values / len(values)).sum())
    summary.span = float(values.max()) - float(values.min())
    if present.dtype == pl.Boolean or not (present.dtype.is_integer() or are_whole(present)):
        return
    summary.holds = "integers"
    if is_key_name(summary.name):
        summary.distinct = present.n_unique()
        if summary.distinct <= MOSTLY_DISTINCT * len(values):
            summary.counts = count_values(as_text(present))
    elif summary.span + 1 >= len(values) and len(np.unique(values[:1000])) == len(values[:1000]):
        summary.distinct = present.n_unique()


def _summarise_text(column: pl.Series, summary: Summary) -> None:
    declared = column.dtype == pl.Categorical
    column = column.cast(pl.String)
    summary.holds = "labels"
    words = 1 + sample_of(column).str.strip_chars().str.count_matches(_WORD_BREAK).to_numpy().mean()
    if words >= _SENTENCE_WORDS and column.drop_nulls().n_unique() > min(100, summary.present / 2):
        counts = count_values(words_of(column)["word"])
        if max(counts.values(), default=0) > 1:
            summary.holds, summary.counts = "sentences", counts
            return
    if mostly_distinct(column):
        summary.distinct = summary.present
        return
    summarise_labels(count_values(column), summary, declared)


def summarise_labels(counts: dict[str, int], summary: Summary, declared: bool) -> None:
    """Enter the counts of a column's texts, with one spelling for each label."""
    try:
        changed = usual_spellings(counts, summary.name, "keep" if declared else None)
    except ValueError:  # Letter case seems to matter here, and keeping it loses nothing.
        changed = usual_spellings(counts, summary.name, "keep")
    for text, label in changed.items():
        count = counts.pop(text)
        if label is not None:
            counts[label] = counts.get(label, 0) + count
    summary.counts, summary.distinct, summary.present = counts, len(counts), sum(counts.values())
