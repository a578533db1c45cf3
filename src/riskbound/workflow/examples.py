"""The rows of a table that have a target, split into inputs, targets, clusters and weights."""

from dataclasses import dataclass

import polars as pl

from ..certificates.wording import count
from ..files import FilePath
from ..tables import ReadOptions, Table, likely_leaks, open_table
from ..tables.formats import is_sparse
from ..tables.names import is_key_name, listed, quoted
from ..tables.options import ColumnType
from .settings import Roles, TaskName

MOST_NUMBERED_CLASSES = 20
MAX_CLASSES = 1000


@dataclass(frozen=True)
class Examples:
    """What a model is trained and tested on. ``unlabelled`` counts the rows that had no target."""

    table: Table
    reading: ReadOptions
    X: pl.DataFrame
    y: pl.Series
    task: TaskName
    cluster: pl.Series | None
    weights: pl.Series | None
    n_rows: int
    unlabelled: int
    warnings: list[str]

    def remarks(self) -> list[str]:
        """What the user should know before the training starts."""
        classes = f" ({self.y.n_unique():,} classes)" if self.task == "classification" else ""
        other = " --task changes that." if self.y.dtype.is_numeric() and self.y.n_unique() > 2 else ""
        size = f"{count(self.n_rows, 'row')} and {count(self.X.width, 'input column')}"
        left_out = f"Left out: {count(self.unlabelled, 'row')} with no target."
        return [
            *self.table.notes,
            f"Read {size}. Taking {quoted(self.y.name)} as a {self.task} target{classes}.{other}",
            *([left_out] if self.unlabelled else []),
            *(f"Warning: {warning}" for warning in self.warnings),
        ]


def read_examples(
    path: FilePath, reading: ReadOptions, roles: Roles, implied_task: TaskName | None
) -> Examples:
    """Read the columns by their roles. ``implied_task`` is the one that other options point to."""
    return examples_of(open_table(path, reading), reading, roles, implied_task)


def examples_of(table: Table, reading: ReadOptions, roles: Roles, implied_task: TaskName | None) -> Examples:
    """The same, from a table that is open."""
    target = _target_name(table, roles.target)
    cluster, weight = (None if name is None else table.find(name) for name in (roles.cluster, roles.weight))
    dropped = set(map(table.find, roles.drop))
    if target in (cluster, weight, *dropped):
        raise ValueError(
            f"Column {quoted(target)} is the target, so it cannot be dropped or play another part."
        )
    inputs = [name for name in table.columns if name not in {target, cluster, weight, *dropped}]
    if not inputs:
        raise ValueError("No column is left to learn from. The table needs one besides the target.")
    y = _column(table, target, "number" if roles.task == "regression" else None)
    labelled = y.is_not_null()
    y = y.filter(labelled)
    task = _task(y, roles.task, implied_task)
    if task == "classification" and y.dtype.is_float():
        table.read([target], together=[target])  # Read as labels, 250.1 and 250.10 are refused, not merged.
    X = table.read(inputs).filter(labelled)
    clusters = complete_column(table, cluster, "text", labelled) if cluster else None
    weights = complete_column(table, weight, "number", labelled) if weight else None
    warnings = likely_leaks(X, y) + ([] if cluster else _repeated_subjects(table, target))
    return Examples(table, reading, X, y, task, clusters, weights, len(y), len(table) - len(y), warnings)


def _repeated_subjects(table: Table, target: str) -> list[str]:
    """A warning for each column that is named like a key and repeats, dropped or not."""
    keys = [table.raw(name).drop_nulls() for name in table.columns if name != target and is_key_name(name)]
    return [
        f"Column {quoted(key.name)} looks like an identifier, and has {count(distinct, 'value')} in "
        f"{count(len(key), 'row')}. If rows that share one are not independent, the certificate does not "
        "hold: name the column with --cluster."
        for key in keys
        if 1 < (distinct := key.n_unique()) < len(key)
    ]


def _target_name(table: Table, target: str | None) -> str:
    if target is not None:
        return table.find(target)
    if table.columns[:2] == ["label", "features"] and is_sparse(table.raw("features")):
        return "label"
    raise ValueError(f"Name the column to predict with --target. The columns are {listed(table.columns)}.")


def _column(table: Table, name: str, kind: ColumnType | None) -> pl.Series:
    return table.read([name], types={name: kind} if kind else None).to_series()


def complete_column(table: Table, name: str, kind: ColumnType, labelled: pl.Series) -> pl.Series:
    """A column that must have a value wherever there is a target."""
    values = _column(table, name, kind)
    gaps = (values.is_null() & labelled).arg_true()
    if len(gaps):
        raise ValueError(
            f"Column {quoted(name)} is empty in {count(len(gaps), 'row')}, first in {table.where(gaps[0])}. "
            "Give every row a value."
        )
    return values.filter(labelled)


def _task(y: pl.Series, given: TaskName | None, implied: TaskName | None) -> TaskName:
    name, distinct = quoted(y.name), y.n_unique()
    if distinct == 0:
        raise ValueError(f"The target {name} is empty in every row. Name another column with --target.")
    if y.dtype.is_temporal() or y.dtype.is_nested():
        raise ValueError(
            f"The target {name} holds neither labels nor numbers. Turn it into one or the other."
        )
    if y.dtype.is_numeric():
        few = distinct <= min(MOST_NUMBERED_CLASSES, len(y) / 2) and (y == y.floor()).all()
        task: TaskName = given or implied or ("classification" if few or distinct <= 2 else "regression")
    else:
        task = "classification"
    if task == "classification" and distinct > min(MAX_CLASSES, max(len(y) / 2, MOST_NUMBERED_CLASSES)):
        raise ValueError(
            f"The target {name} has {distinct:,} classes in {count(len(y), 'row')}. The limit is "
            f"{MAX_CLASSES:,}, with two rows each on average. Check the column's name, or merge rare classes."
        )
    return task
