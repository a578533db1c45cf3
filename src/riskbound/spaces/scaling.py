"""Standardising columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from riskbound.arrays import Array
from riskbound.spaces.base import Matrix

_BLOCK_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map x ↦ (x − centre) / spread."""

    centre: Array
    spread: Array

    @classmethod
    def of(cls, X: Matrix, weights: Array, centred: bool = True, columns: Array | None = None) -> Self:
        """The scaling that gives unit variance to the marked ``columns``. Sparse input is never centred."""
        return cls.from_moments(*column_moments(X, weights), centred and not sparse.issparse(X), columns)

    @classmethod
    def from_moments(cls, mean: Array, variance: Array, centred: bool, columns: Array | None) -> Self:
        """The same, from each column's mean and variance."""
        if not np.isfinite(variance).all():
            raise ValueError("X holds NaN, infinity, or values too large to square. Fill in or rescale them.")
        spread = np.sqrt(np.maximum(variance, 0.0))
        # A constant column's variance is only the rounding of its mean.
        varies = spread > 16 * np.finfo(float).eps * np.abs(mean)
        chosen = np.ones(len(mean), bool) if columns is None else columns
        shifted = chosen & centred
        return cls(np.where(shifted, mean, 0.0), np.where(chosen & varies, spread, 1.0))

    def apply(self, X: Matrix, overwrite: bool = False) -> Matrix:
        """X, scaled. With ``overwrite``, a dense X is not copied."""
        if sparse.issparse(X) and not self.centre.any():
            X = sparse.csr_array(X)
            return sparse.csr_array((X.data / self.spread[X.indices], X.indices, X.indptr), X.shape)
        X = X.toarray() if sparse.issparse(X) else X
        scaled = np.subtract(X, self.centre, out=X if overwrite else np.empty_like(X), casting="same_kind")
        scaled *= 1 / self.spread
        return scaled

    def absorb(self, coef: Array, intercept: Array) -> tuple[Array, Array]:
        """The linear function of raw columns that equals this one of scaled columns."""
        raw = coef / self.spread
        return raw, intercept - raw @ self.centre


def column_moments(X: Matrix, weights: Array) -> tuple[Array, Array]:
    """The mean and variance of each column, for weights that sum to one."""
    if sparse.issparse(X):
        return mean_variance_axis(sparse.csr_array(X, dtype=float), axis=0, weights=weights)
    # Sums of squares are accurate when taken about a point near the mean.
    some = slice(None, None, max(len(X) // 256, 1))
    step = max(_BLOCK_CELLS // X.shape[1], 16)
    shift, squares = np.zeros((2, X.shape[1]))
    with np.errstate(over="ignore", invalid="ignore"):
        near = X[0] + weights[some] @ (X[some] - X[0]) / weights[some].sum()
        for start in range(0, len(X), step):
            block, shares = X[start : start + step] - near, weights[start : start + step]
            shift += shares @ block
            squares += shares @ np.square(block, out=block)
        return near + shift, np.maximum(squares - shift**2, 0.0)
