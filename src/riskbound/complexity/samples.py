"""Checks on the two kinds of input that capacity is measured on: points, and tables of function values."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse


def _numeric(data: ArrayLike, name: str) -> NDArray[Any]:
    if sparse.issparse(data):
        raise ValueError(f"{name} is sparse, and this needs a dense array: pass {name}.toarray().")
    try:
        array = np.asarray(data)
        return array if array.dtype.kind in "biuf" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None


def check_finite(array: NDArray[Any], name: str) -> None:
    """Refuse NaN and infinity, without allocating a mask as large as the array."""
    if array.size and not (np.isfinite(array.min()) and np.isfinite(array.max())):
        raise ValueError(f"{name} holds NaN or infinite entries: remove or replace them.")


def as_points(X: Any, *, allow_sparse: bool = False) -> Any:
    """Finite points as a float64 matrix with one row a point. A vector is taken as points on a line."""
    if X is None:
        raise ValueError("This class of functions is measured on a sample: pass the points as X.")
    if allow_sparse and sparse.issparse(X):
        points = sparse.csr_array(X, dtype=np.float64)
        check_finite(points.data, "X")
    else:
        points = _numeric(X, "X").astype(np.float64, copy=False)
        points = points[:, None] if points.ndim == 1 else points
        check_finite(points, "X")
    if points.ndim != 2 or 0 in points.shape:
        raise ValueError(f"X must have shape (n_points, n_features), with neither 0; got {points.shape}.")
    return points


def as_table(values: ArrayLike) -> NDArray[Any]:
    """A table with one row a function, in its own dtype. Callers check finiteness as they read it."""
    table = _numeric(values, "values")
    if table.ndim != 2 or table.size == 0:
        raise ValueError(
            f"values must have shape (n_functions, n_points), with neither 0; got {table.shape}."
        )
    return table


def as_two_valued(values: ArrayLike, name: str) -> NDArray[np.bool_]:
    """Whether each entry is positive, for entries that are booleans, 0 and 1, or −1 and +1."""
    array = _numeric(values, name)
    negative = array[array != 1]
    if not (np.all(negative == 0) or np.all(negative == -1)):
        raise ValueError(f"{name} must hold booleans, 0 and 1, or -1 and +1: threshold other values first.")
    return array == 1


def check_count(value: Any, name: str, minimum: int = 1) -> int:
    """A whole number as a Python integer; ``1e6`` counts as one."""
    whole = isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    if not whole or value < minimum:
        raise ValueError(f"{name} must be a whole number, at least {minimum}; got {value!r}.")
    return int(value)


def check_non_negative(value: Any, name: str) -> float:
    """A finite number that is at least 0."""
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number, at least 0; got {value!r}.")
    return float(value)
