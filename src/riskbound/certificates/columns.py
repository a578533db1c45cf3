"""Users' columns as arrays: numbers, labels and identifiers, with a clear refusal of what is missing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import refuse_collection
from ..inequalities.tools import Floats

#: The names of some groups, and each row's place among them.
Groups = tuple[list[str], NDArray[np.intp]]
FILL_IN = "Fill these in; leaving out the rows on which a model fails would flatter it."


def as_column(values: Any, name: str) -> NDArray:
    """A non-empty one-dimensional array, from a list, an array, a series or a table of one column."""
    refuse_collection(values, name)
    column = np.asarray(values)
    if column.dtype.kind == "U" and isinstance(values, list | tuple):
        column = np.array(values, dtype=object)  # NumPy would turn numbers and NaN among text into text
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if isinstance(values, str):
        raise ValueError(f"{name} is the text {values!r}. Pass the column itself, such as table[{values!r}].")
    if column.ndim != 1:
        raise ValueError(f"{name} must hold one value for each row, but has shape {column.shape}.")
    if len(column) == 0:
        raise ValueError(f"{name} is empty. A certificate needs at least one row.")
    if np.ma.is_masked(values):
        refuse_rows(np.ma.getmaskarray(values).ravel(), f"{name} is masked", FILL_IN)
    return column


def refuse_rows(bad: NDArray[np.bool_], problem: str, remedy: str) -> None:
    """Raise if any row is bad, saying how many and where the first is."""
    if bad.any():
        rows = np.flatnonzero(bad.reshape(len(bad), -1).any(axis=1))
        raise ValueError(
            f"{problem} in {len(rows):,} of {len(bad):,} rows, first in row {rows[0] + 1:,} "
            f"(counting from 1). {remedy}"
        )


def as_numbers(values: Any, name: str) -> Floats:
    """Finite floats, in any shape."""
    refuse_collection(values, name)
    if np.iscomplexobj(values):
        raise ValueError(f"{name} must hold real numbers, not complex ones.")
    try:
        numbers = np.atleast_1d(np.asarray(values, dtype=float))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold a number in every row: {error}.") from None
    refuse_rows(~np.isfinite(numbers), f"{name} is missing (NaN) or infinite", FILL_IN)
    return numbers


def check_lengths(**columns: Any) -> None:
    """Refuse columns of unequal length. Those that are None are skipped."""
    lengths = {name: len(column) for name, column in columns.items() if column is not None}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise ValueError(f"The lengths differ: {found}. Give one value of each for every row.")


def check_same_order(**columns: Any) -> None:
    """Refuse pandas objects that hold the same rows in different orders, since rows pair by position."""
    indexes = {name: x.index for name, x in columns.items() if hasattr(getattr(x, "index", None), "equals")}
    distinct: dict[str, Any] = {}
    for name, index in indexes.items():
        if any(map(index.equals, distinct.values())):
            continue
        for earlier, other in distinct.items():
            if index.nlevels == other.nlevels and index.isin(other).all() and other.isin(index).all():
                raise ValueError(
                    f"{earlier} and {name} have the same index in a different order, so it is unclear which "
                    "rows go together. Match them by index with .loc[...], or by position with .to_numpy()."
                )
        distinct[name] = index


def check_range(ends: Any, name: str) -> tuple[float, float]:
    """A declared range, as two finite floats in ascending order."""
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be two numbers, (low, high); got {ends!r}.") from None
    if not (low < high and np.isfinite(high - low)):
        raise ValueError(
            f"{name} must be finite, with low below high; got ({low:g}, {high:g}). "
            "An unbounded loss has no guaranteed bound: cap it, and certify the capped loss."
        )
    return low, high


def check_within(values: Floats, ends: tuple[float, float], name: str) -> None:
    """Refuse values outside a declared range."""
    least, most = values.min(), values.max()
    if least < ends[0] or most > ends[1]:
        refuse_rows(
            (values < ends[0]) | (values > ends[1]),
            f"{name} is outside the range [{ends[0]:g}, {ends[1]:g}]",
            f"The values run from {least} to {most}. Correct them, or declare a range that covers every "
            "value that could occur.",
        )


def _is_missing(label: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA answers a comparison with NA.
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def encode(values: Any, name: str, missing_remedy: str | None = FILL_IN) -> tuple[list, NDArray[np.intp]]:
    """The distinct labels in sorted order, and each row's place among them.

    Missing values are refused with ``missing_remedy``; if that is None, they become a last label, None.
    """
    column = as_column(values, name)
    if column.dtype.kind in "OUT":
        places: dict[Any, int] = {}
        codes = np.array([places.setdefault(label, len(places)) for label in column.tolist()])
        found = list(places)
    else:
        distinct, codes = two_numbers(column) or np.unique(column, return_inverse=True)
        found = distinct.tolist()
        if column.dtype.kind == "M":  # tolist() would turn nanosecond times into integers
            found = distinct.astype("M8[us]").tolist() if isinstance(found[0], int) else found
    found = [None if _is_missing(x) else x.item() if isinstance(x, np.generic) else x for x in found]
    labels = sort_labels(set(found))
    codes = positions(found, labels)[codes]
    if labels[-1] is None and missing_remedy is not None:
        refuse_rows(codes == len(labels) - 1, f"{name} is missing", missing_remedy)
    return labels, codes


def two_numbers(column: NDArray) -> tuple[NDArray, NDArray[np.intp]] | None:
    """The values and each row's place among them, with no sort, if they are exactly two finite numbers."""
    if column.dtype.kind not in "biuf":
        return None
    low, high = column.min(), column.max()
    is_high = column == high
    if -np.inf < low < high < np.inf and (is_high | (column == low)).all():
        return np.array([low, high]), is_high.astype(np.intp)
    return None


def sort_labels(labels: set) -> list:
    """Labels in their natural order, or by their text if they have none, with None last."""
    present = labels - {None}
    try:
        ordered = sorted(present)
    except TypeError:
        ordered = sorted(present, key=repr)
    return ordered + [None] * (None in labels)


def name_labels(labels: list) -> list[str]:
    """A distinct name for each label."""
    if all(isinstance(label, float) and label.is_integer() for label in labels if label is not None):
        labels = [None if label is None else int(label) for label in labels]  # a gap turns integers to floats
    for spell in (str, repr):  # repr tells 1 from "1"
        names = ["(missing)" if label is None else spell(label) for label in labels]
        if len(set(names)) == len(names):
            break
    return names


def positions(labels: list, among: list) -> NDArray[np.intp]:
    """The place of each label in another list, or −1."""
    places = {label: place for place, label in enumerate(among)}
    return np.array([places.get(label, -1) for label in labels], dtype=np.intp)
