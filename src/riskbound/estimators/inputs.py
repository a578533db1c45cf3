"""The caller's X, y and weights as the arrays that training needs. Plain arrays pass without being read."""

import warnings
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.exceptions import DataConversionWarning

from riskbound.arrays import Array
from riskbound.certificates.columns import as_column, refuse_rows

FLOATS = (np.float64, np.float32)


def is_plain(X: Any) -> bool:
    """Whether X is already a non-empty matrix of floats."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in FLOATS


def is_frame(X: Any) -> bool:
    """Whether X is a data frame of any library."""
    return not isinstance(X, np.ndarray) and nw.dependencies.is_into_dataframe(X)


def frame_numbers(frame: Any) -> Array | None:
    """The values of a frame as floats, with NaN where one is missing. None if a column is not numeric."""
    if nw.dependencies.is_pandas_dataframe(frame):  # narwhals would look at each column in turn
        kinds = set(frame.dtypes)
        if any(kind.kind not in "biuf" for kind in kinds):
            return None
        dtype = np.float32 if kinds == {np.dtype(np.float32)} else np.float64
        native = all(isinstance(kind, np.dtype) for kind in kinds)
        return frame.to_numpy(dtype) if native else frame.to_numpy(dtype, na_value=np.nan)
    columns = nw.from_native(frame, eager_only=True)
    kinds = set(columns.schema.values())
    if not all(kind.is_numeric() or kind in (nw.Boolean, nw.Unknown) for kind in kinds):
        return None
    ready = kinds in ({nw.Float32}, {nw.Float64})
    return (columns if ready else columns.select(nw.all().cast(nw.Float64))).to_numpy()


def target_column(y: Any, n_rows: int) -> Array:
    """y as one value for each row."""
    return one_per_row(as_target(y), "y", n_rows)


def as_target(y: Any) -> Array:
    """y in one dimension, with the refusals and the warning that scikit-learn's users expect."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if type(y) is not np.ndarray or y.ndim != 1 or not len(y):
        given, y = y, as_column(y, "y")
        if np.asarray(given).ndim == 2:
            message = "A column-vector y was passed when a 1d array was expected. Pass the column itself."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold labels or real numbers.")
    return y


def one_per_row(values: Array, name: str, n_rows: int) -> Array:
    """Refuse a column of the wrong length."""
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but {name} has {len(values):,}. Give one for each row.")
    return values


def finite_numbers(values: Any, name: str) -> Array:
    """Finite floats, with a row for each example."""
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}.") from None
    finite = np.isfinite(numbers)
    if not finite.all():
        refuse_rows(~np.atleast_1d(finite), f"{name} is NaN or infinity", "Fill these in, or drop the rows.")
    return numbers


def row_weights(sample_weight: Any, n_rows: int) -> Array:
    """Weights that sum to one."""
    if sample_weight is None:
        return np.full(n_rows, 1 / n_rows)
    weights = finite_numbers(sample_weight, "sample_weight")
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}. Give one weight for each of {n_rows:,} rows."
        )
    refuse_rows(weights < 0, "sample_weight is negative", "Weights must be zero or more.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row. At least one weight must be above zero.")
    weights = weights / weights.max()
    return weights / weights.sum()
