"""Fitting and predicting on a folder of Parquet files, on the current Dask scheduler."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..distributed.batches import Batch
from ..distributed.folders import Folder, Typing, cluster_keys, new_folder
from ..distributed.parts import Parts
from ..estimators.certified import CertifiedModel
from ..estimators.fold_training import Progress
from ..estimators.partitioned.folds import certify_batches
from ..files import STANDARD_STREAM
from ..tables import ReadOptions, Table, write_table
from ..tables.sources import format_by_name
from .examples import MAX_CLASSES, Examples, complete_column, examples_of
from .prediction import Oddities, as_in_training, oddity_notes, predict_table
from .settings import Learning, Roles, TaskName, Testing
from .training import record_source, unfitted_model

_MOST_NOTES = 20


def read_folder(
    path: Path, reading: ReadOptions, roles: Roles, implied_task: TaskName | None
) -> tuple[Examples, Parts]:
    """Examples with no rows but the distinct targets, and the batches that have the rows."""
    folder = Folder.open(path, reading)
    labels = [] if roles.target is None else [folder.heading.find(roles.target)]
    examples, typings = folder.study(partial(_study, reading, roles, implied_task), labels)
    target = examples.y.name
    n_rows = folder.tables([target]).sum(_count_labelled, target, typings[target])
    columns = [*typings, *filter(None, (roles.cluster, roles.weight))]
    batches = folder.tables(columns).map(_batch, target, typings, roles, reading)
    return replace(examples, table=folder.heading, n_rows=n_rows, unlabelled=folder.n_rows - n_rows), batches


def train_on_folder(
    examples: Examples,
    learning: Learning,
    testing: Testing,
    costs: Sequence[str],
    *,
    batches: Parts,
    delta: float,
    seed: int,
    progress: Progress,
) -> CertifiedModel:
    """As `train`. The automatic space is the linear one: a search would fit each candidate on the cluster."""
    learning = replace(learning, space="linear") if learning.space == "auto" else learning
    model = unfitted_model(examples, learning, testing, costs, delta, seed)
    certify_batches(model, batches, progress)
    record_source(model, examples)
    return model


def predict_folder(
    model: Any, path: Path, reading: ReadOptions, keep: Sequence[str], probabilities: bool, out: Path
) -> tuple[int, list[str]]:
    """Write a Parquet file of predictions for each piece, in order. Return the count of rows, and notes."""
    if str(out) == STANDARD_STREAM or format_by_name(out) not in (None, "parquet"):
        raise ValueError("With --scheduler, the workers write a folder of Parquet files. Name it with --out.")
    with new_folder(out, path) as draft:
        folder = Folder.open(path, as_in_training(model, reading))
        files = Parts.of([draft / f"part-{index:06}.parquet" for index in range(len(folder.pieces))])
        rows, notes, oddities = folder.tables().zip(files).sum(_write_predictions, model, keep, probabilities)
    return rows, list(notes)[:_MOST_NOTES] + oddity_notes(oddities, rows)


def _study(
    reading: ReadOptions, roles: Roles, implied_task: TaskName | None, table: Table
) -> tuple[Examples, dict[str, pl.Series]]:
    examples, name = examples_of(table, reading, roles, implied_task), table.find(roles.target or "")
    target = table.read([name], types={name: "number"} if roles.task == "regression" else None).to_series()
    nothing: Any = None
    distinct = examples.y.unique().head(MAX_CLASSES)
    outline = replace(examples, table=nothing, X=examples.X.clear(), y=distinct, cluster=None, weights=None)
    return outline, examples.X.to_dict() | {name: target}


def _count_labelled(table: Table, target: str, typing: Typing) -> int:
    return typing.read(table, target).count()


def _batch(
    table: Table, target: str, typings: dict[str, Typing], roles: Roles, reading: ReadOptions
) -> Batch:
    frame = pl.DataFrame({name: typing.read(table, name) for name, typing in typings.items()})
    labelled, weights, cluster = frame[target].is_not_null(), None, None
    if roles.weight:
        weights = np.asarray(complete_column(table, table.find(roles.weight), "number", labelled), float)
    if roles.cluster:
        cluster = cluster_keys(complete_column(table, table.find(roles.cluster), "text", labelled), reading)
    frame = frame.filter(labelled)
    return Batch(frame.drop(pl.selectors.by_name(target)), frame[target].to_numpy(), weights, cluster=cluster)


def _write_predictions(
    pair: tuple[Table, Path], model: Any, keep: Sequence[str], probabilities: bool
) -> tuple[int, dict[str, None], Oddities]:
    table, file = pair
    predictions, oddities = predict_table(model, table, keep, probabilities)
    write_table(predictions, file)
    return len(table), dict.fromkeys(table.notes), oddities
