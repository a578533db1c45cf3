"""Kernel spaces, exact for few rows and spanned by landmarks for many."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from riskbound.arrays import Array
from riskbound.spaces.base import FeatureSpace, Matrix, check_count, check_positive, in_blocks
from riskbound.spaces.similarity import KERNELS, similarity, typical_bandwidth

_USUAL_LANDMARKS, _FEWEST_LANDMARKS = 1000, 100
_FEATURE_CELLS = 2 * 10**8  # 800 MB of float32
# A landmark this close to the span of the others adds only rounding error.
_REDUNDANT = {np.float64: 1e-11, np.float32: 1e-5}
_PANEL = 256


class Kernel(FeatureSpace):
    """The functions Σ a_j·K(x, z_j) + b, whose L2 penalty is the squared kernel norm aᵀKa.

    With no more rows than ``n_landmarks``, every row is a landmark z_j and the fit is exact. Otherwise the
    landmarks are rows drawn at random. Features are coordinates in an orthonormal basis of the landmarks'
    span, so the kernel norm of the fitted function is ‖coef_‖.

    Parameters
    ----------
    kernel : {"rbf", "laplacian", "polynomial"} or callable
        With h the bandwidth: exp(−‖x − z‖²/2h²), exp(−‖x − z‖₁/h) or (1 + x·z/h²)^degree. A callable takes
        two matrices of rows, returns the matrix of their kernel values, and is positive semi-definite.
    bandwidth : float, optional
        By default, in the same order: half the median distance between training rows, their median L1
        distance, or their median length.
    degree : int
    n_landmarks : int, optional
        By default 1,000, or fewer where their features would take more than 800 MB.

    Attributes
    ----------
    bandwidth_ : float
    landmarks_ : matrix of shape (n_kept, n_features)
        The landmarks, less any that the others already span.
    dual_coef_ : ndarray of shape (n_outputs, n_kept)
        The a_j.
    exact_ : bool
        Whether the landmarks span every training row.
    """

    learned = (*FeatureSpace.learned, "bandwidth", "landmarks", "dual_coef", "exact")
    _whitening: Array | None = None

    def __init__(
        self,
        kernel: str | Callable[[Matrix, Matrix], Array] = "rbf",
        bandwidth: float | None = None,
        degree: int = 3,
        n_landmarks: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.degree = degree
        self.n_landmarks = n_landmarks

    def check(self) -> None:
        if not (callable(self.kernel) or self.kernel in KERNELS):
            raise ValueError(
                f"kernel must be one of {', '.join(KERNELS)} or a function, not {self.kernel!r}."
            )
        check_count("degree", self.degree)
        if self.bandwidth is not None:
            check_positive("bandwidth", self.bandwidth)
        if self.n_landmarks is not None:
            check_count("n_landmarks", self.n_landmarks)

    def fit_transform(self, X: Matrix, y: Array, weights: Array, seed: int) -> Array:
        X, n_rows = X.tocsr() if sparse.issparse(X) else X, X.shape[0]
        count = self.n_landmarks or min(_USUAL_LANDMARKS, max(_FEATURE_CELLS // n_rows, _FEWEST_LANDMARKS))
        self.exact_ = n_rows <= count
        # The rows with the earliest exponential clocks are a weighted sample without replacement.
        order = np.argsort(np.random.default_rng(seed).standard_exponential(n_rows) / weights)
        if isinstance(self.kernel, str) and self.bandwidth is None:
            self.bandwidth_ = typical_bandwidth(self.kernel, X[order[:_USUAL_LANDMARKS]])
        else:
            self.bandwidth_ = self.bandwidth or 1.0
        dtype = np.float64 if self.exact_ else np.float32
        rows = order[:count]
        pivots, factor = self._factorise(X[rows], _REDUNDANT[dtype])
        self.landmarks_ = X[rows[pivots[: factor.shape[1]]]]
        self._whitening = _inverse_transpose(factor[: factor.shape[1]])
        if self.exact_:
            return factor[np.argsort(rows[pivots])]
        return self.transform(X)

    def transform(self, X: Matrix) -> Array:
        dtype = np.float64 if self.exact_ else np.float32
        if self._whitening is None:
            self._whitening = _inverse_transpose(np.linalg.cholesky(self.gram(self.landmarks_)))
        values, whitening = self._similarity(self.landmarks_, dtype), self._whitening.astype(dtype)
        return in_blocks(lambda rows: _times_upper_triangle(values(rows), whitening), X, len(whitening))

    def adopt(self, coef: Array, intercept: Array) -> None:
        super().adopt(coef, intercept)
        assert self._whitening is not None
        self.dual_coef_, self._whitening = coef @ self._whitening.T, None

    def scores(self, X: Matrix) -> Array:
        values, width = self._similarity(self.landmarks_), self.dual_coef_.shape[1]
        return in_blocks(lambda rows: values(rows) @ self.dual_coef_.T, X, width) + self.intercept_

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Array:
        """K(x, z) for each row x of X and each row z of Z, which defaults to X."""
        Z = X if Z is None else Z
        return in_blocks(self._similarity(Z), X, Z.shape[0])

    def _similarity(self, landmarks: Matrix, dtype: Any = np.float64) -> Callable[[Matrix], Array]:
        return similarity(self.kernel, landmarks, self.bandwidth_, self.degree, dtype)

    def _factorise(self, rows: Matrix, redundant: float) -> tuple[Array, Array]:
        """An order of the rows, and the lower-trapezoidal L with LLᵀ their Gram matrix in that order."""
        gram = self.gram(rows)
        size = gram.diagonal().max()
        if not 0 < size < np.inf:
            raise ValueError("K(x, x) must be finite and positive. Check the kernel, or standardise X.")
        factor, pivots, rank, _ = lapack.dpstrf(gram, tol=redundant * size, lower=True)
        pivots, factor = pivots - 1, np.tril(factor[:, :rank])
        if callable(self.kernel) and np.abs(factor @ factor.T - gram[pivots][:, pivots]).max() > 1e-3 * size:
            raise ValueError(
                "The kernel is not symmetric and positive semi-definite on these rows, so it defines no "
                "norm. Use one that is, or pass its values as features with space=FeatureMap(...)."
            )
        return pivots, factor


def _inverse_transpose(lower: Array) -> Array:
    return lapack.dtrtri(lower.T, lower=False)[0]


def _times_upper_triangle(block: Array, triangle: Array) -> Array:
    """The product, written over ``block``, without the work of multiplying by the zeros."""
    for stop in range(len(triangle), 0, -_PANEL):
        start = max(stop - _PANEL, 0)
        block[:, start:stop] = block[:, :stop] @ triangle[:stop, start:stop]
    return block
