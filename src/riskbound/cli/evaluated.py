"""Reading a model's results from a table, for the commands that certify other people's models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl
from cyclopts import Group, Parameter

from riskbound.certificates import Certificate
from riskbound.certificates.columns import FILL_IN, sort_labels
from riskbound.certificates.costs import parse_costs
from riskbound.certificates.evaluation import pair_labels
from riskbound.certificates.metrics import (
    REGRESSION_POWERS,
    Metric,
    check_comparable,
    choose_metric,
    lookalikes,
)
from riskbound.cli.options import Costs
from riskbound.cli.output import ExitStatus, note, say, say_json, status_of
from riskbound.tables import ReadOptions, Table, find_label
from riskbound.tables.columns import as_text
from riskbound.tables.names import find_columns, fold, listed, quoted
from riskbound.tables.options import ColumnType

Names = Annotated[tuple[str, ...], Parameter(consume_multiple=True, negative=(), show_default=False)]
Ends = Annotated[tuple[float, float] | None, Parameter(negative=(), metavar="LOW HIGH")]
Range = Annotated[
    Ends, Parameter(help="The least and greatest loss or score that could occur, not those that did.")
]
Cluster = Annotated[
    str | None, Parameter(help="The column that names the subject, if several rows share one.")
]
AtMost = Annotated[float | None, Parameter(help="A requirement. The exit status is 1 unless it is shown.")]
AtLeast = Annotated[float | None, Parameter(help="A requirement on a score, such as accuracy.")]


@Parameter(name="*", group=Group("What to measure", sort_key=0), show_default=False)
@dataclass(frozen=True, kw_only=True)
class Measure:
    """The columns that hold a model's results, and the metric to take from them.

    Parameters
    ----------
    truth
        The column of true labels or targets.
    pred
        The column of predicted labels or numbers.
    probabilities
        Instead of --pred, a column of probabilities for each class, or one for the positive class.
    loss
        Instead of --truth and --pred, a column of losses.
    score
        Instead of --truth and --pred, a column of scores, where higher is better.
    metric
        The error by default; the cost with --cost; the accuracy with --at-least alone.
    positive
        The class for sensitivity, specificity or precision. Without it, recall is bounded for every class.
    classes
        Every class, in the order of --probabilities.
    target_range
        For regression, the range in which every target must lie.
    cap
        For regression with no such range, the value at which each loss is capped.
    """

    truth: str | None = None
    pred: str | None = None
    probabilities: Names = ()
    loss: str | None = None
    score: str | None = None
    range: Range = None
    metric: Metric | None = None
    cost: Costs = ()
    positive: str | None = None
    classes: Names = ()
    target_range: Ends = None
    cap: float | None = None

    def losses(self, table: Table) -> dict[str, Any] | None:
        """The arguments of `bound`, if a column of losses or scores was named."""
        given = [name for name, value in vars(self).items() if value not in (None, ())]
        if self.loss is None and self.score is None:
            return None
        column = "loss" if self.loss is not None else "score"
        if extra := [name for name in given if name not in (column, "range")]:
            raise ValueError(f"--{column} does not go with --{extra[0].replace('_', '-')}. Leave one out.")
        values = read_losses(table, [getattr(self, column)], self.range).to_series().to_numpy()
        return {"losses": values, "loss_range": self.range, "higher_is_better": column == "score"}

    def predictions(self, table: Table, reading: ReadOptions, wants_score: bool) -> dict[str, Any]:
        """The arguments of `certify`."""
        if self.truth is None or (self.pred is None) == (not self.probabilities):
            raise ValueError(
                "Name the columns to measure: --truth with either --pred or --probabilities, or else --loss "
                f"or --score. The columns are {listed(table.columns)}."
            )
        if self.range is not None:
            raise ValueError("--range goes with --loss or --score. For regression, give --target-range.")
        truth, *outputs = names = [
            table.find(x) for x in (self.truth, *(self.probabilities or [self.pred or ""]))
        ]
        if len(set(names)) < len(names):
            raise ValueError(f"One column is named twice among {listed(names)}. Name each once.")
        limits = {"target_range": self.target_range, "cap": self.cap}
        named = self.metric or ("brier" if len(self.probabilities) == 1 else None)
        metric = choose_metric(named, wants_score, costs=self.cost or None, positive=self.positive, **limits)
        numeric = (
            names
            if metric in REGRESSION_POWERS
            else outputs
            if self.probabilities or metric == "brier"
            else []
        )
        labelled = [name for name in names if name not in numeric]
        frame = _read_results(table, names, numeric, labelled)
        frame = frame if numeric or self.classes else respelled(table, frame, reading)
        y_pred = frame.select(outputs).to_numpy() if len(outputs) > 1 else frame[outputs[0]].to_numpy()
        arguments = {"y_true": frame[truth].to_numpy(), "y_pred": y_pred, "metric": metric, **limits}
        return arguments | (self._label_options(frame.select(labelled), outputs, reading) if labelled else {})

    def _label_options(self, frame: pl.DataFrame, outputs: list[str], reading: ReadOptions) -> dict[str, Any]:
        labels = labels_in(frame)
        classes = declared_classes(self.classes, frame.get_columns(), reading)
        if classes is None and len(outputs) > 1:
            classes = _classes_of_columns(outputs, labels)
        return {
            "classes": classes,
            "costs": parse_costs(self.cost, classes or labels) or None,
            "positive": None if self.positive is None else find_label(self.positive, classes or labels),
        }


DEFAULT_MEASURE = Measure()


def complete(table: Table, frame: pl.DataFrame, remedy: str = FILL_IN) -> pl.DataFrame:
    """The frame, unless a cell is missing; the message then gives its place in the file."""
    for column in frame:
        if column.has_nulls():
            raise ValueError(
                f"Column {quoted(column.name)} of {table.name} has no value in {column.null_count():,} of "
                f"{len(column):,} rows, first in {table.where(column.is_null().arg_true()[0])}. {remedy}"
            )
    return frame


def read_losses(table: Table, names: list[str], declared_range: object) -> pl.DataFrame:
    """Columns of losses. With no range they keep their own type, since true/false needs none."""
    names = find_columns(names, table.columns)
    answers = [name for name in names if is_yes_or_no(table.raw(name))]
    types: dict[str, ColumnType] = dict.fromkeys(names, "number") if declared_range else {}
    frame = complete(table, table.read(names, types=types | dict.fromkeys(answers, "text")))
    frame = frame.with_columns(frame[name].cast(pl.String).str.contains("^[yY]") for name in answers)
    for column in frame.select(pl.col(pl.String, pl.Categorical)):
        if column.cast(pl.String).cast(pl.Float64, strict=False).has_nulls():
            raise ValueError(
                f"Column {quoted(column.name)} holds text, such as {quoted(column[0])}. Write the results as "
                "numbers, as true and false, or as yes and no."
            )
    return frame


def is_yes_or_no(cells: pl.Series) -> bool:
    """Whether a column answers a question such as "correct?", in every cell that is filled."""
    if cells.dtype != pl.String or not cells.count():
        return False
    return all(part.str.contains(r"(?i)^\s*(y|yes|n|no)\s*$").all() for part in (cells.head(8), cells))


def read_keys(table: Table, name: str, required: bool = True) -> pl.Series:
    """A column of ids or group names, as text, so that files of different kinds agree."""
    frame = table.read([name], types={name: "text"})
    return as_text((complete(table, frame, "Every row needs one.") if required else frame).to_series())


def read_cluster(table: Table, name: str | None) -> np.ndarray | None:
    """The subject of each row, if a column was named."""
    return None if name is None else read_keys(table, name).to_numpy()


def labels_in(columns: Iterable[Any]) -> list:
    """The distinct labels of all the columns, sorted."""
    return sort_labels({label for column in columns for label in pl.Series(column).unique()})


def respelled(table: Table, frame: pl.DataFrame, reading: ReadOptions) -> pl.DataFrame:
    """Spell predicted labels as the first column, the truth, does.

    The reader does this for ordinary labels, but leaves alone free-text answers and numbers among words.
    """
    truth, *predicted = frame
    if reading.letter_case == "keep" or truth.dtype not in (pl.String, pl.Categorical):
        return frame
    twins = lookalikes(labels_in([truth]), labels_in(predicted))
    if not twins:
        return frame
    table.notes.append(f"Among the predictions, read {listed([f'{a} as {b}' for a, b in twins.items()])}.")
    return frame.cast(pl.String).with_columns(pl.all().replace(twins))


def declared_classes(typed: Sequence[str], columns: Sequence[Any], reading: ReadOptions) -> list | None:
    """The classes that the user vouches for, given the columns of true and then predicted labels."""
    if typed:
        labels = labels_in(columns)
        return [_label_or_text(text, labels) for text in typed]
    # Where case is declared to matter, labels that look alike are no longer a reason to stop.
    vouched = reading.letter_case == "keep" and set(labels_in(columns[:1])) & set(labels_in(columns[1:]))
    return labels_in(columns) if vouched else None


def finish(
    tables: Iterable[Table], certificate: Certificate, lines: list[str], result: Mapping[str, Any] | None
) -> ExitStatus:
    """Print the reader's notes, then the JSON result if there is one or else the lines; give the status."""
    inputs = [{"name": table.name, "sha256": table.sha256, "notes": table.notes} for table in tables]
    for remark in (remark for source in inputs for remark in source["notes"]):
        note(remark)
    if result is None:
        say(*lines)
    else:
        say_json(
            {"certificate": certificate.to_dict(), "verdict": certificate.verdict, **result, "inputs": inputs}
        )
    return status_of(certificate.verdict)


def _read_results(table: Table, names: list[str], numeric: list[str], labelled: list[str]) -> pl.DataFrame:
    try:
        return complete(table, table.read(names, types=dict.fromkeys(numeric, "number"), together=labelled))
    except ValueError:
        if len(labelled) == 2:  # the reader would blame true words for standing beside predicted numbers
            check_comparable(pair_labels(*complete(table, table.read(labelled))))
        raise


def _label_or_text(text: str, labels: list) -> Any:
    try:
        return find_label(text, labels)
    except ValueError:  # a declared class may have no rows
        return text


def _classes_of_columns(columns: list[str], labels: list) -> list:
    """The class of each column of probabilities: the longest label with which its name ends."""
    longest_first = sorted(labels, key=lambda label: -len(str(label)))
    classes = [
        next((x for x in longest_first if fold(name).endswith(fold(str(x)))), None) for name in columns
    ]
    if set(classes) != set(labels) or len(classes) != len(labels):
        raise ValueError(
            f"The names of the columns {listed(columns)} do not tell which is for which of the labels "
            f"{listed(labels)}. List the class of each column, in order, after --classes."
        )
    return classes
