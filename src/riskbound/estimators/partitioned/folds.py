"""CertifiedModel's procedure on batches. A row's fold is a seeded hash of its place, or of its cluster."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from riskbound.arrays import Array
from riskbound.certificates.claims import Claim
from riskbound.certificates.columns import as_numbers
from riskbound.distributed.batches import Batch, Census, Dataset
from riskbound.distributed.collections import read_batches, regroup
from riskbound.distributed.hashing import row_hashes
from riskbound.distributed.parts import Parts
from riskbound.distributed.tallies import Columns, Declared
from riskbound.estimators.base import ERMEstimator
from riskbound.estimators.best_fold import FoldScore, in_unit
from riskbound.estimators.fold_training import Progress, seeded
from riskbound.estimators.folds import TRAINING_ONLY, assign_folds
from riskbound.estimators.inputs import target_column
from riskbound.estimators.partitioned.features import weights_of
from riskbound.estimators.partitioned.judging import Judge
from riskbound.estimators.partitioned.training import checked_recipe, fit_batches
from riskbound.estimators.tasks import ALL_ROWS, Regression


def certify_collections(
    model: Any, X: Any, y: Any, weights: Any, costs: Any, cluster: Any, progress: Progress | None
) -> None:
    """Fit a CertifiedModel to Dask collections."""
    _check(model)
    batches = read_batches(("X", "y"), X, y, weights=weights, costs=costs, cluster=cluster)
    certify_batches(model, batches, progress)


def certify_batches(model: Any, batches: Parts, progress: Progress | None) -> None:
    """Fit a CertifiedModel. Each fold in turn has the whole cluster."""
    claim, seed = _check(model)
    dataset, (census, span, given) = Dataset.survey(batches, _survey, is_classifier(model))
    clustered, weighted, has_costs = map(bool, given)
    judge = Judge(clone(model), census.labels if census else np.array([span.low, span.high]), has_costs)
    claim.check_requirement(judge.scale(judge.task().cap(ALL_ROWS)))
    sampling, unit = model._sampling(np.zeros(1, int), *_one_row(model, clustered, weighted))
    limits = model.max_cluster_size, model.max_weight, dataset.n_rows
    declared = Declared.of(sampling.cluster is not None, weighted, *limits)
    batches, repeats = dataset.batches, None
    if not clustered:
        hashes = batches.map(_hashes).keep()
        repeats = dataset.n_rows - regroup(hashes, [], dataset.n_rows).sum(_count_distinct)
        batches = batches.zip(hashes).map(_clustered) if model.duplicates == "cluster" else batches

    split = _Split(model.folds, model.holdout, seed)
    folds = _Folds(batches, split, judge, declared, unit, census, seeded(model.estimator, seed))
    learners, scores = folds.fit_all(progress or (lambda done, total: None))
    certificate = model._deliver(learners, scores, claim)
    model.best_constant_, baseline = judge.best_constant(batches, declared, certificate.cap)
    model.certificate_ = replace(certificate, baseline=baseline, identical_rows=repeats, seed=seed)
    for name in ("row_folds_", "held_out_predictions_"):  # they have an entry for each row
        vars(model).pop(name, None)


@dataclass(frozen=True)
class _Span:
    """The least and greatest of some numbers."""

    low: float
    high: float

    @classmethod
    def of(cls, values: Array) -> "_Span | None":
        return cls(float(values.min()), float(values.max())) if len(values) else None

    def __add__(self, other: "_Span") -> "_Span":
        return _Span(min(self.low, other.low), max(self.high, other.high))


@dataclass(frozen=True)
class _Split:
    folds: int
    holdout: float | None
    seed: int

    def __len__(self) -> int:
        return self.folds if self.holdout is None else 1

    def __call__(self, batch: Batch) -> Array:
        """The fold of each row. It depends on nothing that the row holds, but its cluster."""
        draws = batch.draws(self.seed, "folds")
        if self.holdout is None:
            return (draws * self.folds).astype(np.intp)
        return np.where(draws < self.holdout, 0, TRAINING_ONLY)


@dataclass(frozen=True, eq=False)
class _Folds:
    batches: Parts
    split: _Split
    judge: Judge
    declared: Declared
    unit: str
    census: Census | None
    learner: Any

    def fit_all(self, report: Progress) -> tuple[list[Any], list[FoldScore]]:
        """Each fold's model, or None if it had nothing to learn, and its score."""
        report(0, len(self.split))
        extents = self.batches.sum(_extents, self.split, self.judge)
        if not all(held_out and span for held_out, span in extents):
            raise ValueError(
                f"There are too few {self.unit}s: a fold has none to test on, or none with weight to train "
                "on. Use fewer folds, or fit in memory."
            )
        learners, scores = [], []
        for fold, (_, span) in enumerate(extents):
            learners.append(self._fit(fold) if span.low < span.high else None)
            scores.append(self._score(fold, learners[-1], span))
            report(fold + 1, len(extents))
        return learners, scores

    def _fit(self, fold: int) -> Any:
        learner, rows = clone(self.learner), self.batches.map(_part, self.split, fold, False)
        fit_batches(learner, rows, self.judge.has_costs, known=self.census)
        return learner

    def _score(self, fold: int, learner: Any, span: _Span) -> FoldScore:
        task = self.judge.task()
        if learner is not None and isinstance(task, Regression):
            task = replace(task, y=np.array([span.low, span.high]))  # the cap may see training rows only
        cap = task.cap(ALL_ROWS)
        scale, answer = self.judge.scale(cap), learner or self.judge.value(span.low)
        ranges = {"loss": scale.loss_range} | ({} if cap is None else {"above_cap": (0.0, 1.0)})
        rows = self.batches.map(_part, self.split, fold, True)
        samples = self.declared.samples(rows.map(_losses, self.judge, self.declared, answer, cap), ranges)
        losses, *above_cap = (in_unit(sample, self.unit) for sample, _ in samples.values())
        return FoldScore(losses, scale, above_cap[0] if above_cap else None, learner is not None)


def _check(model: Any) -> tuple[Claim, int]:
    if not isinstance(model.estimator, ERMEstimator):
        raise ValueError(
            f"{type(model.estimator).__name__} is not supported on Dask collections. Use ERMClassifier or "
            "ERMRegressor, or train it yourself and pass its predictions on other rows to certify."
        )
    checked_recipe(clone(model.estimator))
    assign_folds(1000, model.folds, model.holdout, 0)  # checks the two settings
    return Claim(model.delta, "upper", at_most=model.at_most), model._seed()


def _one_row(model: Any, clustered: bool, weighted: bool) -> tuple[Any, Any]:
    """A cluster and a weight with which to check the declarations."""
    return [0] if clustered else None, [model.max_weight or 1.0] if weighted else None


def _survey(batch: Batch, discrete: bool) -> tuple[Census | None, _Span | None, tuple[int, ...]]:
    y = target_column(batch.y, len(batch))
    given = tuple(int(column is not None) for column in (batch.cluster, batch.weights, batch.costs))
    return (Census.of(y, "y"), None, given) if discrete else (None, _Span.of(as_numbers(y, "y")), given)


def _hashes(batch: Batch) -> Columns:
    return {"cluster": row_hashes(batch.X, batch.y)}


def _count_distinct(columns: Columns) -> int:
    return len(np.unique(columns["cluster"]))


def _clustered(pair: tuple[Batch, Columns]) -> Batch:
    return replace(pair[0], cluster=pair[1]["cluster"])


def _part(batch: Batch, split: _Split, fold: int, held_out: bool) -> Batch:
    return batch.take(np.flatnonzero((split(batch) == fold) == held_out))


def _extents(batch: Batch, split: _Split, judge: Judge) -> tuple[tuple[int, _Span | None], ...]:
    """For each fold, how many rows it holds out, and the span of the targets that it trains on."""
    folds, targets, counts = split(batch), judge.numbers(batch), weights_of(batch) > 0
    return tuple(
        (int(np.count_nonzero(folds == fold)), _Span.of(targets[(folds != fold) & counts]))
        for fold in range(len(split))
    )


def _losses(batch: Batch, judge: Judge, declared: Declared, answer: Any, cap: float | None) -> Columns:
    return judge.losses(batch, answer, cap) | declared.columns(batch)
