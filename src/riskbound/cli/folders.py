"""``riskbound certify`` on a folder of Parquet files, on the current Dask scheduler."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from riskbound.certificates import Certificate
from riskbound.certificates.claims import Claim
from riskbound.cli.evaluated import Measure, complete, read_keys, read_losses
from riskbound.distributed.batches import Batch
from riskbound.distributed.certification import bound_batches, certify_batches
from riskbound.distributed.folders import Folder, Typing, cluster_keys
from riskbound.tables import ReadOptions, Table

_ROW_ARGUMENTS = ("losses", "y_true", "y_pred")
_UNUSED_SETTINGS = dict.fromkeys(("classes", "costs", "positive"))


@dataclass(frozen=True)
class FolderRequest:
    """What to measure, and the names of the columns of groups, clusters and weights."""

    measure: Measure
    claim: Claim
    reading: ReadOptions
    by: str | None
    cluster: str | None
    weight: str | None

    def certify(self, path: Path, **limits: Any) -> tuple[Table, Certificate]:
        """The folder's heading, and the certificate."""
        folder, measure = Folder.open(path, self.reading), self.measure
        labels = [folder.heading.find(name) for name in (measure.truth, measure.pred, self.by) if name]
        others = measure.loss, measure.score, *measure.probabilities, self.cluster, self.weight
        columns = [*labels, *filter(None, others)]
        (settings, measured), typings = folder.study(self._study, labels, columns)
        batches = folder.tables(columns).map(partial(self._batch, measured, typings))
        options = settings | vars(self.claim) | limits
        if "metric" in settings:
            return folder.heading, certify_batches(batches, **_UNUSED_SETTINGS | options)
        return folder.heading, bound_batches(batches, **options)

    def _study(self, table: Table) -> tuple[tuple[dict[str, Any], list[str]], dict[str, pl.Series]]:
        measure = self.measure
        arguments = measure.losses(table) or measure.predictions(table, self.reading, self.claim.wants_score)
        given = measure.loss, measure.score, measure.truth, measure.pred, *measure.probabilities
        names = [table.find(name) for name in given if name]
        arrays = [arguments.pop(key) for key in _ROW_ARGUMENTS if key in arguments]
        values = [column for array in arrays for column in array.reshape(len(table), -1).T]
        columns = {name: pl.Series(name, column.tolist()) for name, column in zip(names, values, strict=True)}
        if self.by is not None:  # the groups may be a column that is measured too, and then follow it
            columns.setdefault(table.find(self.by), read_keys(table, self.by, required=False))
        return (arguments, names), columns

    def _batch(self, measured: list[str], typings: dict[str, Typing], table: Table) -> Batch:
        frame = pl.DataFrame({name: typing.read(table, name) for name, typing in typings.items()})
        first, *outputs = (column.to_numpy() for column in complete(table, frame[measured]))
        X = frame[measured[1:]].to_numpy() if len(outputs) > 1 else outputs[0] if outputs else first
        weights = read_losses(table, [self.weight], True).to_series().to_numpy() if self.weight else None
        by, cluster = frame[table.find(self.by)].to_numpy() if self.by else None, None
        if self.cluster:
            ids = complete(
                table, table.read([self.cluster], types={self.cluster: "text"}), "Every row needs one."
            )
            cluster = cluster_keys(ids.to_series(), self.reading)
        return Batch(X, first, weights, cluster=cluster, by=by)
