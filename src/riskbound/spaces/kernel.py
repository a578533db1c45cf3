"""Kernel spaces, exact for few rows and spanned by landmarks for many."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import get_lapack_funcs

from riskbound.arrays import Array
from riskbound.spaces.base import FeatureSpace, Matrix, check_count, check_positive, in_blocks
from riskbound.spaces.similarity import KERNELS, similarity, squared_distances, typical_bandwidth
from riskbound.threads import own_threads

_USUAL_LANDMARKS, _FEWEST_LANDMARKS = 1000, 100
FEATURE_CELLS = 2 * 10**8  # 800 MB of float32
# A landmark this close to the span of the others adds only rounding error.
_REDUNDANT = {True: 1e-11, False: 1e-5}  # for an exact fit, and in float32
_ROWS_PER_CENTRE = 5
_PANEL = 128


class Kernel(FeatureSpace):
    """The functions Σ a_j·K(x, z_j) + b, whose L2 penalty is the squared kernel norm aᵀKa.

    With no more rows than ``n_landmarks``, every row is a landmark z_j and the fit is exact. Otherwise the
    landmarks are random rows, each moved to the mean of its neighbours where the input is dense. Features are
    coordinates in an orthonormal basis of the landmarks' span, so the function's kernel norm is ‖coef_‖.

    Parameters
    ----------
    kernel : {"rbf", "exponential", "laplacian", "polynomial"} or callable
        With h the bandwidth: exp(−‖x − z‖²/2h²), exp(−‖x − z‖/h), exp(−‖x − z‖₁/h) or (1 + x·z/h²)^degree.
        A callable takes two matrices of rows, returns the matrix of their kernel values, and is positive
        semi-definite.
    bandwidth : float or array of shape (n_columns,), optional
        By default, in the same order: half the median distance between training rows, twice that median,
        their median L1 distance, or their median length.
    degree : int
    n_landmarks : int, optional
        By default 1,000, or fewer where their features would take more than 800 MB.

    Attributes
    ----------
    bandwidth_ : float or ndarray
    landmarks_ : matrix of shape (n_kept, n_features)
        The landmarks, less any that the others already span.
    dual_coef_ : ndarray of shape (n_outputs, n_kept)
        The a_j.
    exact_ : bool
        Whether the landmarks span every training row.
    """

    learned = (*FeatureSpace.learned, "bandwidth", "landmarks", "dual_coef", "exact")

    def __init__(
        self,
        kernel: str | Callable[[Matrix, Matrix], Array] = "rbf",
        bandwidth: ArrayLike | None = None,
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
        for bandwidth in () if self.bandwidth is None else np.ravel(self.bandwidth).tolist():
            check_positive("bandwidth", bandwidth)
        if self.n_landmarks is not None:
            check_count("n_landmarks", self.n_landmarks)

    @own_threads(None)  # BLAS's idle threads spin, and would take a core from the blocks of rows
    def fit_transform(self, X: Matrix, y: Array, weights: Array, seed: int) -> Array:
        X, order = X.tocsr() if sparse.issparse(X) else X, landmark_order(weights, seed)
        self.bandwidth_: Any = 1.0
        if self.bandwidth is not None:
            self.bandwidth_ = _given_bandwidth(self.bandwidth, X.shape[1])
        elif isinstance(self.kernel, str):
            self.bandwidth_ = typical_bandwidth(self.kernel, X[order[:_USUAL_LANDMARKS]])
        count = self._count(len(order))
        self.exact_ = count >= len(order)
        if self.exact_:
            return self._span(X, X)
        landmarks = X[order[:count]]
        if isinstance(self.kernel, str) and not sparse.issparse(X):
            landmarks = _centred(landmarks, X[order[: count * _ROWS_PER_CENTRE]])
        return self._span(X, landmarks)

    def transform(self, X: Matrix) -> Array:
        return self._coordinates(X, np.float64 if self.exact_ else np.float32)

    def adopt(self, coef: Array, intercept: Array) -> None:
        super().adopt(coef, intercept)
        self.dual_coef_ = coef @ self._basis.T
        del self._basis  # as large as the landmarks' Gram matrix, and not needed to predict

    def scores(self, X: Matrix) -> Array:
        values, width = self._similarity(self.landmarks_), self.dual_coef_.shape[1]
        return in_blocks(lambda rows: values(rows) @ self.dual_coef_.T, X, width) + self.intercept_

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Array:
        """K(x, z) for each row x of X and each row z of Z, which defaults to X."""
        Z = X if Z is None else Z
        return in_blocks(self._similarity(Z), X, Z.shape[0])

    @cached_property
    def _basis(self) -> Array:
        """The landmarks' coefficients in each function of the orthonormal basis, as columns."""
        return _inverse_transpose(np.linalg.cholesky(self.gram(self.landmarks_)))

    def _count(self, n_rows: int) -> int:
        return self.n_landmarks or min(_USUAL_LANDMARKS, max(FEATURE_CELLS // n_rows, _FEWEST_LANDMARKS))

    def _span(self, X: Matrix, landmarks: Matrix, precision: Any = np.float64) -> Array:
        """Take these landmarks, and return the features of the rows."""
        pivots, factor = self._factorise(landmarks, _REDUNDANT[self.exact_], precision)
        rank = factor.shape[1]
        self.landmarks_, self._basis = landmarks[pivots[:rank]], _inverse_transpose(factor[:rank])
        return factor[np.argsort(pivots)] if landmarks is X else self._coordinates(X, np.float32)

    def _coordinates(self, X: Matrix, dtype: Any) -> Array:
        values, basis = self._similarity(self.landmarks_, dtype), self._basis.astype(dtype)
        return in_blocks(lambda rows: _times_upper_triangle(values(rows), basis), X, len(basis))

    def _similarity(self, landmarks: Matrix, dtype: Any = np.float64) -> Callable[[Matrix], Array]:
        return similarity(self.kernel, landmarks, self.bandwidth_, self.degree, dtype)

    def _factorise(self, rows: Matrix, redundant: float, dtype: Any) -> tuple[Array, Array]:
        """An order of the rows, and the lower-trapezoidal L with LLᵀ their Gram matrix in that order."""
        gram = in_blocks(self._similarity(rows, dtype), rows, rows.shape[0])
        size = gram.diagonal().max()
        if not 0 < size < np.inf:
            raise ValueError("K(x, x) must be finite and positive. Check the kernel, or standardise X.")
        factor, pivots, rank, _ = get_lapack_funcs("pstrf", [gram])(gram.T, tol=redundant * size, lower=True)
        pivots, factor = pivots - 1, np.triu(factor.T[:rank]).T
        if callable(self.kernel) and np.abs(factor @ factor.T - gram[pivots][:, pivots]).max() > 1e-3 * size:
            raise ValueError(
                "The kernel is not symmetric and positive semi-definite on these rows, so it defines no "
                "norm. Use one that is, or pass its values as features with space=FeatureMap(...)."
            )
        return pivots, factor


def landmark_order(weights: Array, seed: int) -> Array:
    """The rows in random order, heavier ones tending to come first."""
    return np.argsort(np.random.default_rng(seed).standard_exponential(len(weights)) / weights)


def _centred(landmarks: Array, rows: Array) -> Array:
    """One step of k-means: each landmark moves to the mean of the rows nearest it."""
    distances = squared_distances(landmarks, 1.0)
    nearest = in_blocks(lambda block: distances(block).argmin(axis=1)[:, None], rows, len(landmarks))[:, 0]
    members = sparse.csr_array((np.ones(len(rows)), (nearest, np.arange(len(rows)))))
    sizes = members.sum(axis=1)
    return (members @ rows)[sizes > 0] / sizes[sizes > 0, None]


def _given_bandwidth(bandwidth: ArrayLike, n_columns: int) -> float | Array:
    given = np.array(bandwidth, dtype=float)
    if given.shape not in ((), (n_columns,)):
        raise ValueError(
            f"bandwidth has shape {given.shape}. Give one number, or one for each of {n_columns} columns."
        )
    return given if given.ndim else float(given)


def _inverse_transpose(lower: Array) -> Array:
    return get_lapack_funcs("trtri", [lower])(lower.T, lower=False)[0]


def _times_upper_triangle(block: Array, triangle: Array) -> Array:
    """The product, written over ``block``, without the work of multiplying by the zeros."""
    for stop in range(len(triangle), 0, -_PANEL):
        start = max(stop - _PANEL, 0)
        block[:, start:stop] = block[:, :stop] @ triangle[:stop, start:stop]
    return block
