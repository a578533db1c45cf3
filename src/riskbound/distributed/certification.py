"""`certify` and `bound` on batches. Workers score their own rows, and send back tallies of the losses."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from riskbound.arrays import Array
from riskbound.certificates import Certificate, evaluation
from riskbound.certificates.bounds import certify_samples, group_rows
from riskbound.certificates.claims import Claim
from riskbound.certificates.columns import Groups
from riskbound.certificates.costs import cost_matrix
from riskbound.certificates.metrics import REGRESSION_POWERS, Measured, choose_metric, measure
from riskbound.certificates.predictions import crossed
from riskbound.distributed.batches import Batch, Census, Dataset
from riskbound.distributed.parts import Parts
from riskbound.distributed.tallies import Columns, Declared, RoundedSample

_METRIC_OPTIONS = ("costs", "positive", "target_range", "cap")


@dataclass(frozen=True, eq=False)
class _Scorer:
    """Scores a batch together with ``extra`` rows that show every label and group, and leaves those out.

    So each batch gets the classes, the groups and the checks that all the rows together would.
    """

    measure: Callable[[Array, Array], Measured]
    extra: Batch

    def __call__(self, batch: Batch, declared: Declared) -> Columns:
        fields = {name: getattr(batch, name) for name in ("y", "X", "by")}
        y, X, by = (
            None if values is None else np.concatenate([np.asarray(values), getattr(self.extra, name)])
            for name, values in fields.items()
        )
        measured, groups = self.scored(Batch(X, y, by=by))  # type: ignore[arg-type]
        columns = {"loss": measured.rows.values} | ({"group": groups[1]} if groups else {})
        own = slice(len(batch))
        counted = own if measured.counted is None else np.flatnonzero(measured.counted[own])
        return {name: values[counted] for name, values in (columns | declared.columns(batch)).items()}

    def scored(self, batch: Batch) -> tuple[Measured, Groups | None]:
        measured = self.measure(batch.y, batch.X)
        return measured, crossed(group_rows(batch.by, measured.rows.values), measured.per_class)


def certify_batches(batches: Parts, metric: str | None, classes: Any, **options: Any) -> Certificate:
    """`certify`, for predictions ``X`` and truths ``y``. The ``options`` are its other settings."""
    claim = _claim(options)
    settings = {name: options[name] for name in _METRIC_OPTIONS}
    metric = choose_metric(metric, claim.wants_score, **settings)
    labelled = metric not in REGRESSION_POWERS
    dataset, (first, truths, *others) = Dataset.survey(batches, _survey, labelled, metric != "brier")
    if classes is None and truths and set(getattr(first.row.X, "columns", ())) >= set(truths.weights):
        classes = list(first.row.X.columns)
    scorer = _Scorer(
        partial(measure, metric=metric, classes=classes, **settings), _extra_rows(first.row, truths, *others)
    )
    certificate, measured = _certified(dataset, scorer, claim, first.row, options)
    if measured.per_class:
        return replace(certificate, quantity="accuracy")
    if certificate.weighting or measured.baseline is None:
        return certificate
    known = np.array(_classes(scorer.extra, classes), dtype=object)
    least = float((truths.totals(known) @ cost_matrix(settings["costs"], known.tolist())).min())
    least /= dataset.n_rows
    return replace(certificate, baseline=1 - least if metric == "accuracy" else least)


def bound_batches(batches: Parts, loss_range: Any, higher_is_better: bool, **options: Any) -> Certificate:
    """`bound`, for losses ``y``."""
    claim = _claim(options)
    dataset, (first, *censuses) = Dataset.survey(batches, _survey, False, False)
    scorer = _Scorer(partial(_declared, loss_range, higher_is_better), _extra_rows(first.row, *censuses))
    return _certified(dataset, scorer, claim, first.row, options)[0]


def _claim(options: dict[str, Any]) -> Claim:
    return Claim(*(options[name] for name in ("delta", "side", "method", "at_most", "at_least")))


def _certified(
    dataset: Dataset, scorer: _Scorer, claim: Claim, row: Batch, options: dict[str, Any]
) -> tuple[Certificate, Measured]:
    limits = options["max_cluster_size"], options["max_weight"], dataset.n_rows
    declared = Declared.of(row.cluster is not None, row.weights is not None, *limits)
    measured, groups = scorer.scored(scorer.extra)
    scale, losses = measured.rows.scale, dataset.batches.map(scorer, declared)
    claim.check_requirement(scale)
    overall, by_group = declared.samples(losses, {"loss": scale.loss_range}, groups and groups[0])["loss"]
    if row.weights is not None and measured.counted is None and np.isnan(overall.mean):
        raise ValueError("Every weight is zero. Give at least one row a positive weight.")
    rounded = any(isinstance(sample, RoundedSample) for sample in (overall, *by_group.values()))
    if rounded and claim.method == "empirical-bernstein":  # it can fall when a loss is rounded up
        raise ValueError("method='empirical-bernstein' is not supported on this many losses. Use 'gaffke'.")
    return certify_samples(claim, scale, overall, by_group), measured


@dataclass(frozen=True, eq=False)
class _First:
    """The first of all the rows."""

    row: Batch

    def __add__(self, other: "_First") -> "_First":
        return self


def _survey(batch: Batch, true_labels: bool, predicted_labels: bool) -> tuple:
    predicted = np.asarray(batch.X)
    one_column = predicted.shape[1:] in ((), (1,))
    return (
        _First(batch.take(np.arange(1))),
        Census.of(batch.y, "y_true") if true_labels else None,
        Census.of(predicted, "y_pred") if true_labels and predicted_labels and one_column else None,
        None if batch.by is None else Census.of(batch.by, "by", missing_remedy=None),
    )


def _extra_rows(
    row: Batch, truths: Census | None, predictions: Census | None, groups: Census | None
) -> Batch:
    """Copies of one row, changed so that every label and every group occurs."""
    length = max(len(census.weights) if census else 1 for census in (truths, predictions, groups))

    def column(values: Any, census: Census | None) -> Any:
        return np.resize(census.labels if census else values, (length, *values.shape[1:]))

    by = None if row.by is None else column(row.by, groups)
    return Batch(column(np.asarray(row.X), predictions), column(row.y, truths), by=by)


def _classes(extra: Batch, classes: Any) -> list:
    scored = extra.X.shape[1:] > (1,)
    return (evaluation.top_labels if scored else evaluation.pair_labels)(extra.y, extra.X, classes).classes


def _declared(loss_range: Any, higher_is_better: bool, losses: Array, _: Array) -> Measured:
    return Measured(evaluation.declared(losses, loss_range, higher_is_better))
