"""What every hypothesis space offers. Once fitted, a space also holds the function chosen from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from riskbound.arrays import Array
from riskbound.losses.terms import Terms
from riskbound.penalties import NormPenalty
from riskbound.threads import own_threads, parallel_map

Matrix = Any
"""A float32 or float64 array, or a SciPy sparse matrix, with a row for each example."""

_BLOCK_CELLS = 2**18


class Space(BaseEstimator):
    """A set of functions from rows to scores.

    Attributes
    ----------
    learned : tuple of str
        The fitted attributes that a model file keeps, each without its trailing underscore.
    """

    learned: ClassVar[tuple[str, ...]] = ()

    def check(self) -> None:
        """Refuse bad parameters, before any work is done."""

    def scores(self, X: Matrix) -> Array:
        """The fitted function at each row, as (n_rows, n_outputs)."""
        raise NotImplementedError


class FeatureSpace(Space):
    """The functions w·φ(x) + b. A subclass writes the feature map φ, and any solver finds w and b.

    Attributes
    ----------
    reads_targets : bool
        Whether φ is fitted to the targets, and so must not see the rows that are held out to tune it.
    """

    reads_targets: ClassVar[bool] = False
    learned: ClassVar[tuple[str, ...]] = ("coef", "intercept")

    def fit_transform(self, X: Matrix, y: Array, weights: Array, seed: int) -> Matrix:
        """Choose φ from the training rows, and apply it to them."""
        return self.transform(X)

    def transform(self, X: Matrix) -> Matrix:
        """φ(x) for each row."""
        raise NotImplementedError

    def adopt(self, coef: Array, intercept: Array) -> None:
        """Keep the solver's w, as (n_outputs, n_features), and b."""
        self.coef_, self.intercept_ = coef, intercept

    def scores(self, X: Matrix) -> Array:
        width = self.coef_.shape[1]
        return in_blocks(lambda rows: self.transform(rows) @ self.coef_.T, X, width) + self.intercept_


@dataclass(frozen=True)
class Descent:
    """The problem that a `NonlinearSpace` is given.

    Attributes
    ----------
    terms : Terms
        The loss of each training row.
    constant : ndarray of shape (n_outputs,)
        The scores to start from.
    penalty : NormPenalty
        Already multiplied by alpha.
    """

    terms: Terms
    constant: Array
    penalty: NormPenalty
    seed: int
    n_jobs: int | None = None

    def start(self) -> Array:
        """The starting scores, as (n_outputs, n_rows)."""
        return np.repeat(self.constant[:, None], self.terms.targets.shape[1], axis=1)


class NonlinearSpace(Space):
    """Functions that are not linear in their parameters, and so bring their own fitting step."""

    engine: ClassVar[str]
    n_steps_: int

    def train(self, X: Matrix, descent: Descent) -> float:
        """Choose a function with a small loss, and return its mean loss on these rows."""
        raise NotImplementedError


def in_blocks(function: Callable[[Matrix], Array], X: Matrix, width: int) -> Array:
    """Apply a function of rows to a few at a time, so that ``width`` numbers for each stay in the cache."""
    step = max(_BLOCK_CELLS // max(width, 1), 512)
    if X.shape[0] <= step:
        return function(X)
    X = X.tocsr() if sparse.issparse(X) else X
    first = function(X[:1])
    result = np.empty((X.shape[0], first.shape[1]), first.dtype)

    def fill(start: int) -> None:
        result[start : start + step] = function(X[start : start + step])

    with own_threads(None):
        parallel_map(fill, range(0, X.shape[0], step))
    return result


def check_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least ``least``."""
    if not (isinstance(value, Integral) and int(value) >= least):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_positive(name: str, value: object, most: float = math.inf, zero: bool = False) -> None:
    """Refuse anything but a finite number above zero (or at it, with ``zero``) and up to ``most``."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (math.isfinite(number) and 0 <= number <= most and (zero or number > 0)):
        ceiling = f" and at most {most:g}" if most < math.inf else ""
        floor = "of at least 0" if zero else "above 0"
        raise ValueError(f"{name} must be a finite number {floor}{ceiling}, not {value!r}.")
