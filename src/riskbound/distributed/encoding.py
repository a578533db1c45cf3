"""Fitting a `TableEncoder` to partitions.

A sample of the rows, on one worker, shows what each column holds. One pass over all the rows then gives the
counts and means, from which the encoder makes its usual decisions.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

import polars as pl

from riskbound.distributed.batches import Batch, Dataset
from riskbound.tables import TableEncoder
from riskbound.tables.choices import MAX_WORDS
from riskbound.tables.columns import ColumnParser, as_text
from riskbound.tables.features import words_of
from riskbound.tables.frames import Frame
from riskbound.tables.labels import count_values
from riskbound.tables.summaries import Summary, summarise, summarise_labels

_SAMPLE_ROWS, _SAMPLE_CELLS = 50_000, 2**22
_MOST_COUNTED = 4 * MAX_WORDS  # rarer texts are forgotten, which bounds what travels


@dataclass(frozen=True)
class _Totals:
    """What adds up over the partitions of one column."""

    present: int
    total: float = 0.0
    counts: Counter = field(default_factory=Counter)
    calendar: frozenset[tuple[str, int]] = frozenset()

    def __add__(self, other: "_Totals") -> "_Totals":
        counts, calendar = _frequent(self.counts + other.counts), self.calendar | other.calendar
        return _Totals(self.present + other.present, self.total + other.total, counts, calendar)


def sample_share(n_rows: int, n_columns: int) -> float:
    """The share of a table that shows what its columns hold, and that one worker takes with ease."""
    return min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // n_columns, 1000)) / n_rows


def fit_encoder(dataset: Dataset, n_columns: int) -> TableEncoder:
    """The encoder of the data frames in these batches."""
    share = sample_share(dataset.n_rows, n_columns)
    summaries, declared = zip(*dataset.batches.map(_sample, share).together(_study), strict=True)
    if share < 1:
        kinds = [(_counted(summary), summary.name) for summary in summaries]
        totals = dataset.batches.sum(_add_up, kinds)
        summaries = tuple(map(_completed, summaries, totals, declared, [dataset.n_rows] * len(totals)))
    return TableEncoder().fit_summaries(list(summaries))


def _sample(batch: Batch, share: float) -> pl.DataFrame:
    frame = Frame(batch.sample(share).X)
    return pl.DataFrame({name: frame.column(name) for name in frame.names})


def _study(samples: list[pl.DataFrame]) -> list[tuple[Summary, bool]]:
    studied = []
    for name in samples[0].columns:
        pieces = [sample[name] for sample in samples]
        # A partition with no value in a column may have given it any type.
        typed = next((piece.dtype for piece in pieces if piece.count()), pieces[0].dtype)
        frames = [(piece if piece.count() else piece.cast(typed)).to_frame() for piece in pieces]
        column = pl.concat(frames, how="vertical_relaxed").to_series()
        summary = summarise(column)
        if not summary.present and not typed.is_numeric():  # its values are too rare to be in the sample
            summary.holds = "dates" if typed.is_temporal() else "labels"
        studied.append((summary, typed == pl.Categorical))
    return studied


def _counted(sample: Summary) -> str:
    """What to add up for a column: "number", "date", "labels", "words", or "nothing" for a key."""
    if sample.holds == "sentences":
        return "words"
    if sample.counts or (sample.holds == "labels" and not sample.present):
        return "labels"
    return {"labels": "nothing", "dates": "date"}.get(sample.holds, "number")


def _add_up(batch: Batch, kinds: list[tuple[str, str]]) -> tuple[_Totals, ...]:
    frame = Frame(batch.X)
    return tuple(_totals(frame.column(name), kind) for kind, name in kinds)


def _totals(column: pl.Series, kind: str) -> _Totals:
    if kind == "nothing" or not column.count():
        return _Totals(column.count())
    if kind in ("labels", "words"):
        texts = as_text(column) if kind == "labels" else words_of(as_text(column))["word"]
        return _Totals(column.count(), counts=_frequent(Counter(count_values(texts))))
    part = summarise(ColumnParser().parse(column, "date" if kind == "date" else "number"))
    calendar = frozenset((unit, value) for unit, seen in part.calendar.items() for value in seen)
    return _Totals(part.present, part.mean * part.present, calendar=calendar)


def _frequent(counts: Counter) -> Counter:
    if len(counts) <= _MOST_COUNTED:
        return counts
    return Counter(dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_MOST_COUNTED]))


def _completed(sample: Summary, totals: _Totals, declared: bool, n_rows: int) -> Summary:
    """The summary of all the rows."""
    summary = replace(sample, rows=n_rows, present=totals.present, counts=dict(totals.counts), calendar={})
    summary.mean = totals.total / max(totals.present, 1)
    for unit, value in sorted(totals.calendar):
        summary.calendar.setdefault(unit, []).append(value)
    if _counted(sample) == "labels":
        forgotten = totals.present - totals.counts.total()
        summarise_labels(summary.counts, summary, declared)
        summary.present += forgotten
    elif sample.distinct is not None:
        # Values that never repeat in the sample are taken never to repeat, if there is room for that.
        room = sample.span * 1.01 + 1 if sample.holds == "integers" else n_rows
        summary.distinct = int(min(sample.distinct * totals.present // sample.present, room))
    return summary
