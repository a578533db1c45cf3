"""The alpha of a small ridge regression, by exact leave-one-out error: one decomposition serves them all."""

import math

import numpy as np

from riskbound.arrays import Array
from riskbound.estimators.targets import Targets
from riskbound.estimators.training import Recipe
from riskbound.losses import Squared
from riskbound.penalties import NormPenalty
from riskbound.spaces import Linear
from riskbound.spaces.base import Matrix

_MOST_ROWS, _MOST_FLOPS = 6000, 2e10
_RESOLVED = 1e-12  # smaller eigenvalues, relative to the largest, are rounding error
_PER_DECADE = 3


def leave_one_out_alpha(recipe: Recipe, X: Matrix, targets: Targets) -> float | None:
    """The best alpha, or None where the closed form does not apply or would not be accurate."""
    is_ridge = isinstance(recipe.space, Linear) and recipe.penalty == NormPenalty(l2=1.0)
    if not (is_ridge and isinstance(targets.loss, Squared) and isinstance(X, np.ndarray)):
        return None
    if not (2 < len(X) <= _MOST_ROWS and X.size * min(X.shape) <= _MOST_FLOPS):
        return None
    weights, y, roots = targets.weights, targets.values, np.sqrt(targets.weights)
    with np.errstate(all="ignore"):
        rows = np.subtract(X, weights @ X if recipe.fit_intercept else 0.0, dtype=float)
        rows *= roots[:, None]
        sizes = np.vecdot(rows.T, rows.T)[(X[0] != X).any(axis=0)]
    if not (len(sizes) and sizes.min() > 1e3 * _RESOLVED * sizes.max() and weights.max() < 0.5):
        return None
    goal = roots * (y - recipe.fit_intercept * (weights @ y))
    squares, directions = _spectrum(rows)
    # From where the fit is all but constant, to where it is all but least squares.
    decades = math.log10(squares[-1] / squares[0]) + 5
    alphas = 100 * squares[-1] / 10 ** np.arange(0, decades, 1 / _PER_DECADE)
    kept = squares[:, None] / (squares[:, None] + alphas)
    residuals = goal[:, None] - directions @ (kept * (goal @ directions)[:, None])
    leverages = np.square(directions, out=directions) @ kept + recipe.fit_intercept * weights[:, None]
    return float(alphas[np.sum((residuals / (1 - leverages)) ** 2, axis=0).argmin()])


def _spectrum(rows: Array) -> tuple[Array, Array]:
    """The squared singular values in rising order, and the left singular vectors."""
    tall = len(rows) > rows.shape[1]
    squares, vectors = np.linalg.eigh(rows.T @ rows if tall else rows @ rows.T)
    real = squares > _RESOLVED * squares[-1]
    squares, vectors = squares[real], vectors[:, real]
    return squares, rows @ (vectors / np.sqrt(squares)) if tall else vectors
