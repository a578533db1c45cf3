"""Reads from a fitted model's public attributes a class that holds it, and was fixed before the rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, PolynomialFeatures, RobustScaler, StandardScaler
from sklearn.utils import get_tags

from riskbound import spaces

from .restrictions import Floats
from .samples import as_points

SCALERS = (StandardScaler, RobustScaler, MinMaxScaler, MaxAbsScaler)
KERNEL_BLOCK = 128
PROBED_ROWS = 64


class NotApplicable(ValueError):
    """A bound does not apply to a model. The message says why."""


@dataclass(frozen=True)
class LinearScores:
    """A model whose scores are W·φ(x) + b, out of a set of functions that the rows did not choose.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_outputs)
    coef, intercept : ndarray of shapes (n_outputs, n_features) and (n_outputs,)
    features : matrix or None
        φ(x) on each row. None for a kernel, and where the coefficients act on rescaled columns: the set of
        functions is still fixed, but the coordinates are not.
    fixed_support : bool
        Whether each coefficient belongs to one fixed feature, whatever its scale.
    kernel_norm, kernel_lengths : float and ndarray, or None
        For a kernel, the norm of the scores and √K(x, x) on each row.
    """

    values: Floats
    coef: Floats
    intercept: Floats
    features: Any = None
    fixed_support: bool = True
    kernel_norm: float | None = None
    kernel_lengths: Floats | None = None


def steps_of(model: Any) -> list[Any]:
    """The steps of a pipeline, or the model alone."""
    return [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]


def read_scores(model: Any, X: Any) -> LinearScores:
    """The model's scores as a linear function of fixed features, or `NotApplicable`."""
    *transformers, last = steps_of(model)
    rescaled = _check_steps(transformers)
    if hasattr(last, "space_"):
        _check_space(last, rescaled)
    elif not (hasattr(last, "coef_") and hasattr(last, "intercept_")):
        raise NotApplicable(f"The class of a {type(last).__name__} has no known capacity.")
    values = _row_by_row_scores(model, X)
    points = as_points(model[:-1].transform(X) if transformers else X, allow_sparse=True)
    coef = np.atleast_2d(last.coef_.toarray() if sparse.issparse(last.coef_) else last.coef_).astype(float)
    intercept = np.zeros(len(coef)) + last.intercept_
    space: Any = getattr(last, "space_", spaces.Linear())
    if type(space) is spaces.Kernel:
        norm, lengths = _kernel_sizes(space, points, len(coef))
        return LinearScores(values, coef, intercept, kernel_norm=norm, kernel_lengths=lengths)
    if type(space) is spaces.Polynomial and (rescaled or last.standardize):
        # Polynomials of rescaled columns are polynomials of the same degree, with other monomials.
        return LinearScores(values, coef, intercept, fixed_support=False)
    rescaled = _check_steps(steps_of(getattr(space, "transformer_", None))) or rescaled
    features = as_points(space.transform(points), allow_sparse=True)
    if not _agree(features @ coef.T + intercept, values):
        raise NotApplicable("The model's scores are not the linear function that its coefficients describe.")
    return LinearScores(values, coef, intercept, None if rescaled else features)


def _fitted_to_rows(what: str, remedy: str) -> NotApplicable:
    return NotApplicable(f"{what} fitted to these rows, so the class was not fixed beforehand. {remedy}")


def _check_steps(steps: list[Any]) -> bool:
    """Refuse transformers that learn from the rows. Scalers may come last; returns whether any does."""
    steps = [step for step in steps if step not in (None, "passthrough")]
    rescaled = False
    while steps and type(steps[-1]) in SCALERS and not getattr(steps[-1], "clip", False):
        steps, rescaled = steps[:-1], True
    for step in steps:
        declared_fixed = hasattr(step, "__sklearn_tags__") and not get_tags(step).requires_fit
        if not (declared_fixed or type(step) in (PolynomialFeatures, FrozenEstimator)):
            remedy = "Fit it on other rows, and wrap it in FrozenEstimator."
            raise _fitted_to_rows(f"The {type(step).__name__} was", remedy)
    return rescaled


def _check_space(model: Any, rescaled: bool) -> None:
    """Refuse an ERM estimator whose set of functions depends on the rows."""
    space, kind = model.space_, type(model.space_)
    if model.encoder_ is not None:
        remedy = "Fit a TableEncoder on other rows, and train on its output."
        raise _fitted_to_rows("The encoding of the columns was", remedy)
    if kind is spaces.Linear:
        return
    if isinstance(model.space, str) and model.space == "auto":
        raise _fitted_to_rows("The space was", "Name a space instead of 'auto'.")
    if kind not in (spaces.Polynomial, spaces.FeatureMap, spaces.Kernel, spaces.RBFNetwork):
        raise _fitted_to_rows(f"The features of {kind.__name__} were", "Use a linear or kernel space.")
    if (rescaled or model.standardize) and kind is not spaces.Polynomial:
        raise _fitted_to_rows("The scaling ahead of the space was", "Scale the columns by fixed numbers.")
    if kind is spaces.Kernel and isinstance(space.kernel, str) and space.bandwidth is None:
        raise _fitted_to_rows("The kernel's bandwidth was", "State it: space=Kernel(bandwidth=...).")
    if kind is spaces.RBFNetwork and (np.ndim(space.centres) == 0 or isinstance(space.covariances, str)):
        raise _fitted_to_rows("The centres or covariances were", "State both, as numbers.")


def _row_by_row_scores(model: Any, X: Any) -> Floats:
    """The scores, as (n_rows, n_outputs). Scoring a few rows apart exposes a map that looks across rows."""
    score = getattr(model, "decision_function", model.predict)
    values = np.asarray(score(X), dtype=np.float64)
    count = min(PROBED_ROWS, (len(values) + 1) // 2)
    if not _agree(score((X.tocsr() if sparse.issparse(X) else X)[:count]), values[:count]):
        raise _fitted_to_rows("The feature map was", "Make the features of a row depend on that row alone.")
    return values.reshape(len(values), -1)


def _agree(found: Floats, values: Floats) -> bool:
    return found.shape == values.shape and np.abs(found - values).max() <= 1e-4 * np.abs(values).max()


def _kernel_sizes(space: Any, points: Any, outputs: int) -> tuple[float, Floats]:
    """√(aᵀKa) and √K(x, x). Wherever the landmarks came from, the function lies in the kernel's own space."""
    weights = space.dual_coef_
    if len(weights) != outputs:  # two classes under a multiclass loss, whose score is half the difference
        weights = np.diff(weights, axis=0) / 2
    squared_norm = np.vdot(weights, weights @ space.gram(space.landmarks_))
    starts = range(0, points.shape[0], KERNEL_BLOCK)
    diagonal = np.concatenate([space.gram(points[i : i + KERNEL_BLOCK]).diagonal().copy() for i in starts])
    return float(np.sqrt(max(squared_norm, 0.0))), np.sqrt(diagonal)
