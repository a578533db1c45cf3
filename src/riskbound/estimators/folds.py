"""Which rows each fold holds out, and which rows are copies of each other."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..certificates.samples import shuffled

Indices = NDArray[np.intp]
#: The fold of a row that is never held out.
TRAINING_ONLY = -1


def assign_folds(n_units: int, folds: int, holdout: float | None, seed: int, unit: str = "row") -> Indices:
    """The fold of each independent unit. With ``holdout``, that share is fold 0 and there is no other.

    The draw sees nothing but the number of units: a stratified split would make the bounds too small.
    """
    if holdout is None and not (isinstance(folds, Integral) and folds >= 2):
        raise ValueError(
            f"folds must be a whole number from 2 up; got {folds!r}. For one split, set holdout."
        )
    if holdout is not None and not 0 < holdout < 1:
        raise ValueError(f"holdout must be a share between 0 and 1, such as 0.2; got {holdout!r}.")
    needed = folds if holdout is None else 2
    if n_units < needed:
        raise ValueError(
            f"The split needs at least {needed} {unit}s, but the sample has {n_units}. "
            f"Add {unit}s{', or use fewer folds' if n_units >= 2 else ''}."
        )
    places = shuffled(n_units, seed)
    if holdout is None:
        return places % folds
    return np.where(places < np.clip(round(holdout * n_units), 1, n_units - 1), 0, TRAINING_ONLY)


def take_rows(data: Any, rows: Indices) -> Any:
    """Some rows of a frame, series, array, CSR matrix or list, in the same kind of container."""
    frame = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    if frame is not data:
        return frame[rows].to_native()
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    return (data if sparse.issparse(data) else np.asarray(data))[rows]


def distinct_rows(X: Any, y: NDArray) -> Indices:
    """A number for each row that is shared by its copies: equal in every input and in the target."""
    numbers: dict[tuple[int, Any], int] = {}
    pairs = zip(_fingerprints(X), y.tolist(), strict=True)
    return np.array([numbers.setdefault(pair, len(numbers)) for pair in pairs])


def _fingerprints(X: Any) -> Iterable[int]:
    """A 64-bit hash of each row, so that no second copy of the data is kept."""
    if nw.dependencies.is_polars_dataframe(X):
        return X.hash_rows().to_list()
    if nw.dependencies.is_pandas_dataframe(X) and np.dtype(object) not in set(X.dtypes):
        from pandas.util import hash_pandas_object

        return hash_pandas_object(X, index=False, categorize=False).tolist()
    if sparse.issparse(X):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
        spans = map(slice, X.indptr[:-1], X.indptr[1:])
        return (hash(X.indices[span].tobytes() + X.data[span].tobytes()) for span in spans)
    if nw.dependencies.is_into_dataframe(X):
        X = nw.from_native(X, eager_only=True).iter_rows()
    return map(_fingerprint, X if isinstance(X, Iterable) else np.asarray(X))


def _fingerprint(row: Any) -> int:
    if isinstance(row, np.ndarray) and row.dtype.kind in "biuf":
        return hash((row + 0).tobytes())  # Adding zero turns -0.0 into 0.0.
    if isinstance(row, np.ndarray | list | tuple):
        return hash(tuple(map(_fingerprint, row)))
    return hash(repr(row))  # Numbers would not do: -1 and -2 have one hash, and NaN has many.
