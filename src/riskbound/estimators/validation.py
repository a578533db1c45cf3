"""Holding out some of the training rows, to compare settings on them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from riskbound.arrays import Array, Rows
from riskbound.estimators.targets import Targets
from riskbound.spaces.base import Matrix

_FOLDS = 5
_ENOUGH_HELD_OUT = 1200
_FRUGAL_SCORES = 10_000


@dataclass(frozen=True)
class Score:
    """How a setting did on the held-out rows.

    Attributes
    ----------
    risk : float
        The error, the cost, or for regression the loss.
    merit : float
        What settings are ranked by; lower is better.
    """

    risk: float
    merit: float


@dataclass(frozen=True, eq=False)
class Split:
    """The rows to train on and to hold out, with their targets."""

    train: Rows
    held_out: Rows
    train_targets: Targets
    held_out_targets: Targets
    weight: float


@dataclass(frozen=True, eq=False)
class Validation:
    """Rows, in some order, with as many of five folds as it takes to hold out enough of them."""

    X: Matrix
    targets: Targets
    splits: list[Split]

    @classmethod
    def of(
        cls, X: Matrix, targets: Targets, cluster: Array | None, seed: int, frugal: bool = False
    ) -> Self | None:
        """Split the rows, or give None if none can be spared.

        A cluster stays whole, and every class stays among the rows to train on. With ``frugal``, many classes
        get fewer splits, since each class multiplies the work.
        """
        X, n_rows = X.tocsr() if sparse.issparse(X) else X, X.shape[0]
        units = np.arange(n_rows) if cluster is None else np.unique(cluster, return_inverse=True)[1]
        folds = _assign_folds(units, targets, np.random.default_rng(seed))
        wanted = math.ceil(_ENOUGH_HELD_OUT * _FOLDS / _effective_size(units, targets))
        if frugal and (outputs := targets.terms().n_outputs) > 1:
            wanted = min(wanted, max(_FRUGAL_SCORES // (n_rows * outputs), 1))
        masks = [_sparing_classes(folds == fold, units, targets) for fold in range(min(wanted, _FOLDS))]
        parts: list[tuple[Rows, Rows]] = [
            (np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks if mask.any() and not mask.all()
        ]
        if not parts:
            return None
        if wanted == 1:  # With the held-out rows last, neither part needs a copy of its own.
            order, count = np.argsort(masks[0], kind="stable"), n_rows - np.count_nonzero(masks[0])
            X, targets, parts = X[order], targets.take(order), [(slice(count), slice(count, None))]
        splits = [Split(a, b, targets.take(a), targets.take(b), targets.weights[b].sum()) for a, b in parts]
        return cls(X, targets, splits)

    def judge(self, scores: Iterable[Array]) -> Score:
        """Judge a setting by its scores on each split's held-out rows."""
        parts = [(split.held_out_targets, values) for split, values in zip(self.splits, scores, strict=True)]
        with np.errstate(over="ignore", invalid="ignore"):
            measures = [(targets.risk(values), targets.mean_loss(values)) for targets, values in parts]
        risk, loss = np.average(measures, axis=0, weights=[split.weight for split in self.splits])
        merit = self.targets.merit(risk, loss)
        return Score(float(risk), merit if math.isfinite(merit) else math.inf)


def _effective_size(units: Array, targets: Targets) -> float:
    """How many equal, independent rows these are worth."""
    return 1 / float(np.sum(np.bincount(units, targets.weights) ** 2))


def _assign_folds(units: Array, targets: Targets, rng: np.random.Generator) -> Array:
    """Deal the units out class by class. Tuning may stratify: nothing is certified on these folds."""
    count = units.max() + 1
    strata = np.zeros(count)
    if targets.discrete:
        strata[units] = targets.values
    folds = np.empty(count, np.intp)
    folds[np.argsort(strata + rng.random(count))] = np.arange(count) % _FOLDS
    return folds[units]


def _sparing_classes(held_out: Array, units: Array, targets: Targets) -> Array:
    """The mask, less the units of any class that it would take away altogether."""
    if not targets.discrete:
        return held_out
    lost = np.bincount(targets.values, ~held_out)[targets.values] == 0
    return held_out & ~np.isin(units, units[lost])
