"""From the inputs of each batch to the matrix that the solver reads, fitted across batches."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array

from riskbound.arrays import Array
from riskbound.distributed.batches import Batch, Dataset
from riskbound.distributed.risk import stacked
from riskbound.estimators.inputs import FLOATS, frame_numbers, is_frame, is_plain
from riskbound.estimators.training import Recipe
from riskbound.spaces import FeatureSpace, Kernel, Linear
from riskbound.spaces.base import Matrix
from riskbound.spaces.scaling import Scaling, column_moments

_ROWS_PER_LANDMARK = 8
_PROBE_ROWS = 256


@dataclass(frozen=True, eq=False)
class Features:
    """An encoder, a scaling and a space, in turn. Each is None until it is fitted, or if it is not needed."""

    encoder: Any = None
    scaling: Scaling | None = None
    space: FeatureSpace | None = None

    def __call__(self, batch: Batch) -> Matrix:
        X = _numbers(batch.X) if self.encoder is None else self.encoder.transform(batch.X)
        if self.scaling is not None:
            X = self.scaling.apply(X, overwrite=self.encoder is not None)
        if self.space is None:
            return X
        assert_all_finite(X, input_name="X")
        return self.space.transform(X)

    def standardised(self, dataset: Dataset, centred: bool) -> "Features":
        """With the scaling that gives each numeric column unit variance."""
        moments = dataset.batches.sum(_moments, self)
        numbers = self.encoder and self.encoder.feature_kinds_ == "number"
        scaling = Scaling.from_moments(moments.mean, moments.variance, centred and moments.dense, numbers)
        return replace(self, scaling=scaling)

    def in_space(self, dataset: Dataset, recipe: Recipe, total_weight: float) -> "Features":
        """With the recipe's feature map, fitted on one worker to rows that are drawn by their weight."""
        if isinstance(recipe.space, Linear):
            return self
        space, rows = copy.copy(recipe.space), _PROBE_ROWS
        if isinstance(space, Kernel):
            space.n_landmarks = space._count(dataset.n_rows)
            rows += _ROWS_PER_LANDMARK * space.n_landmarks
        rate = rows / total_weight if rows < dataset.n_rows else np.inf
        space = dataset.batches.map(_drawn, self, rate, recipe.seed).together(_fitted, space, recipe.seed)
        return replace(self, space=space.set_params(**recipe.space.get_params(deep=False)))

    def size(self, dataset: Dataset) -> tuple[int, int]:
        """The number of features, and about how many entries all the rows have."""
        width, per_row = dataset.batches.select([0]).sum(_probe, self)
        return width, int(per_row * dataset.n_rows)


@dataclass(frozen=True, eq=False)
class Moments:
    """The mean and variance of each column, in rows of this total weight."""

    weight: float
    mean: Array
    variance: Array
    dense: bool

    @classmethod
    def of(cls, X: Matrix, weights: Array) -> "Moments":
        return cls(weights.sum(), *column_moments(X, weights / weights.sum()), not sparse.issparse(X))

    def __add__(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        share, step = other.weight / weight, other.mean - self.mean
        variance = (1 - share) * (self.variance + share * step**2) + share * other.variance
        return Moments(weight, self.mean + share * step, variance, self.dense and other.dense)


def weights_of(batch: Batch) -> Array:
    return np.ones(len(batch)) if batch.weights is None else batch.weights.astype(float)


def _numbers(X: Any) -> Matrix:
    if is_plain(X):
        return X
    if is_frame(X):
        return frame_numbers(X)
    return check_array(X, accept_sparse="csr", dtype=FLOATS, ensure_all_finite=False)


def _moments(batch: Batch, features: Features) -> Moments:
    return Moments.of(features(batch), weights_of(batch))


def _drawn(batch: Batch, features: Features, rate: float, seed: int) -> tuple[Matrix, Array] | None:
    """Rows drawn by their weight, and the weight that the draw has not yet accounted for."""
    weights = weights_of(batch)
    chances = np.minimum(rate * weights, 1.0)
    rows = np.flatnonzero(replace(batch, cluster=None).draws(seed, "landmarks") < chances)
    return (features(batch.take(rows)), weights[rows] / chances[rows]) if len(rows) else None


def _fitted(samples: list[tuple[Matrix, Array] | None], space: FeatureSpace, seed: int) -> FeatureSpace:
    matrices, weights = zip(*filter(None, samples), strict=True)
    X, shares = stacked(list(matrices)), np.concatenate(weights)
    assert_all_finite(X, input_name="X")
    space = copy.copy(space)
    space.fit_transform(X, np.zeros(len(shares)), shares / shares.sum(), seed)
    return space


def _probe(batch: Batch, features: Features) -> tuple[int, float]:
    X = features(batch.take(np.arange(0, len(batch), len(batch) // _PROBE_ROWS + 1)))
    return X.shape[1], X.size / X.shape[0]  # the size of a sparse matrix counts its stored entries
