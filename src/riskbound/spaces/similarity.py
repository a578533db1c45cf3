"""Kernel functions between rows and a fixed set of landmarks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from riskbound.arrays import Array
from riskbound.spaces.base import Matrix

KERNELS = ("rbf", "exponential", "laplacian", "polynomial")
_LEAST_EXPONENT = -60.0  # smaller ones give subnormal float32 numbers, which are slow to multiply
_PAIRED_ROWS = 200
_SHARE_OF_MEDIAN = {"rbf": 0.5, "exponential": 2.0}


def squared_norms(X: Matrix) -> Array:
    """‖x‖² for each row."""
    return np.asarray(X.multiply(X).sum(axis=1)).ravel() if sparse.issparse(X) else np.vecdot(X, X)


def squared_distances(landmarks: Matrix, factor: float, dtype: Any = np.float64) -> Callable[[Matrix], Array]:
    """The function from rows to ``factor`` times their squared distance to each landmark."""
    if sparse.issparse(landmarks):
        columns, lengths = (-2 * factor * landmarks).T.tocsr(), factor * squared_norms(landmarks)

        def from_sparse(X: Matrix) -> Array:
            return (_dense(X @ columns) + lengths + factor * squared_norms(X)[:, None]).astype(dtype)

        return from_sparse

    # Measuring from the middle, in the factor's own unit, keeps ‖x‖² − 2x·z + ‖z‖² accurate.
    middle, root = np.median(landmarks[:_PAIRED_ROWS], axis=0).astype(float), abs(factor) ** 0.5
    points = (landmarks - middle) * root
    right = np.column_stack([-2 * points, np.ones(len(points)), squared_norms(points)])
    right = np.ascontiguousarray(np.sign(factor) * right.T, dtype)

    def from_dense(X: Matrix) -> Array:
        rows = (_dense(X) - middle) * root
        return np.column_stack([rows, squared_norms(rows), np.ones(len(rows))]).astype(dtype) @ right

    return from_dense


def similarity(
    kernel: Any, landmarks: Matrix, bandwidth: float | Array, degree: int, dtype: Any = np.float64
) -> Callable[[Matrix], Array]:
    """The function from rows to their kernel values with each landmark."""
    if callable(kernel):
        return lambda X: _checked(kernel(X, landmarks), X, landmarks).astype(dtype, copy=False)
    if isinstance(bandwidth, np.ndarray):
        plain = similarity(kernel, _divided(landmarks, bandwidth), 1.0, degree, dtype)
        return lambda X: plain(_divided(X, bandwidth))
    if kernel == "polynomial":
        columns = (landmarks.astype(float) / bandwidth**2).T
        return lambda X: ((1 + _dense(X @ columns)) ** degree).astype(dtype, copy=False)
    if kernel == "laplacian":
        return lambda X: _decay((_manhattan(X, landmarks) / -bandwidth).astype(dtype, copy=False))
    if kernel == "exponential":
        squares = squared_distances(landmarks, bandwidth**-2, dtype)
        return lambda X: _decay(_negative_root(squares(X)))
    exponents = squared_distances(landmarks, -0.5 / bandwidth**2, dtype)
    return lambda X: _decay(exponents(X))


def typical_bandwidth(kernel: str, X: Matrix) -> float:
    """A bandwidth on the scale of the first rows of X, which should be in random order."""
    rows = X[:_PAIRED_ROWS].astype(float)
    if kernel == "polynomial":
        lengths = np.sqrt(squared_norms(rows))
    elif kernel == "laplacian":
        lengths = _manhattan(rows, rows)
    else:
        lengths = np.sqrt(np.maximum(squared_distances(rows, 1.0)(rows), 0))
    lengths = lengths[lengths > 1e-6 * np.median(lengths)]  # repeated rows say nothing of the scale
    return float(np.median(lengths)) * _SHARE_OF_MEDIAN.get(kernel, 1.0) if len(lengths) else 1.0


def _decay(exponents: Array) -> Array:
    return np.exp(np.clip(exponents, _LEAST_EXPONENT, 0.0, out=exponents), out=exponents)


def _negative_root(squares: Array) -> Array:
    roots = np.sqrt(np.abs(squares, out=squares), out=squares)
    return np.negative(roots, out=roots)


def _divided(X: Matrix, bandwidths: Array) -> Matrix:
    return sparse.csr_array(X.multiply(1 / bandwidths)) if sparse.issparse(X) else X / bandwidths


def _manhattan(X: Matrix, landmarks: Matrix) -> Array:
    from sklearn.metrics.pairwise import manhattan_distances

    return manhattan_distances(X, landmarks)


def _dense(X: Matrix) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def _checked(values: Any, X: Matrix, landmarks: Matrix) -> Array:
    values, shape = np.asarray(_dense(values)), (X.shape[0], landmarks.shape[0])
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(
            "A kernel takes two matrices of rows, and must return a finite value for each pair: "
            f"shape {shape} here. It returned shape {values.shape}, or NaN or infinity."
        )
    return values
