"""Growth, shattering and VC dimension: known for the built-in classes, and searched for in a finite table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .families import family
from .samples import as_points, as_table, as_two_valued, check_count

SEARCH_BUDGET = 10**9
MAX_SHATTERED_POINTS = 12


@dataclass(frozen=True)
class VCDimension:
    """The size of the largest shattered set.

    Attributes
    ----------
    dimension : int
    witness : tuple of int or None
        For a table, the columns of one largest shattered set. None for a built-in class.
    """

    dimension: int
    witness: tuple[int, ...] | None = None


def vc_dimension(hypotheses: str | ArrayLike, *, n_features: int = 1) -> VCDimension:
    """The VC dimension of a built-in class, or of a finite table with a shattered set as witness.

    Parameters
    ----------
    hypotheses : str or array of shape (n_functions, n_points)
        "thresholds", "signed_thresholds", "intervals", "stumps", "boxes" or "halfspaces"; or a two-valued
        table, whose exact search is refused after reading 10⁹ entries.
    n_features : int
        The dimension of the points, for a built-in class.

    Examples
    --------
    >>> vc_dimension([[0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1], [1, 1, 1]])
    VCDimension(dimension=2, witness=(1, 2))
    """
    if isinstance(hypotheses, str):
        return VCDimension(family(hypotheses).vc_dimension(check_count(n_features, "n_features")))
    search = _Search(hypotheses)
    witness: tuple[int, ...] = ()
    for size in range(1, len(search.points) + 1):
        progress = f"The VC dimension is at least {size - 1} and at most {search.n_rows.bit_length() - 1}."
        patterns, columns = search.richest(size, 2**size - 1, progress)
        if patterns < 2**size:
            break
        witness = columns
    return VCDimension(len(witness), witness)


def growth(hypotheses: str | ArrayLike, n: int, *, n_features: int = 1) -> int:
    """The most labelings that a class gives to any ``n`` points.

    The count is exact, except for "boxes" and "stumps", where it is an upper bound. For a table the points
    are its columns. The arguments and the search limit are those of `vc_dimension`.

    Examples
    --------
    >>> growth("halfspaces", 4, n_features=2)
    14
    """
    n = check_count(n, "n")
    if isinstance(hypotheses, str):
        return family(hypotheses).growth(n, check_count(n_features, "n_features"))
    search = _Search(hypotheses)
    if n >= len(search.points):
        return search.n_rows
    return search.richest(n, 0, f"The growth is at most {min(search.n_rows, 2**n):,}.")[0]


def labelings(hypotheses: str, X: ArrayLike) -> NDArray[np.int8]:
    """Every labeling that a built-in class gives to the points ``X``, as a ±1 table with one labeling a row.

    Half-spaces and boxes are limited to 10,000 feasibility tests, and the others to 5·10⁸ entries.
    """
    return family(hypotheses).labelings(as_points(X))


def realises(hypotheses: str, X: ArrayLike, y: ArrayLike) -> bool:
    """Whether a member of a built-in class gives the points ``X`` the labels ``y``, with 1 as positive.

    For "halfspaces" this is linear separability, decided by a linear programme.
    """
    points, positive = as_points(X), as_two_valued(y, "y")
    if positive.shape != (len(points),):
        raise ValueError(f"y must hold one label for each of the {len(points)} points; got {positive.shape}.")
    return family(hypotheses).realises(points, positive)


def shatters(hypotheses: str | ArrayLike, X: ArrayLike | None = None) -> bool:
    """Whether a class gives every possible labeling to some points.

    Parameters
    ----------
    hypotheses : str or array of shape (n_functions, n_points)
        The name of a built-in class, or a two-valued table.
    X : array, optional
        For a built-in class, the points: each labeling is tested, so at most 12 of them (more than the VC
        dimension are never shattered, and need no test). For a table, column numbers; all by default.
    """
    if not isinstance(hypotheses, str):
        table = _chosen_columns(as_two_valued(as_table(hypotheses), "values"), X)
        return len(_distinct_rows(table)) == 2 ** table.shape[1]
    members, points = family(hypotheses), as_points(X)
    n, d = points.shape
    if n > members.vc_dimension(d):
        return False
    if n > MAX_SHATTERED_POINTS:
        raise ValueError(f"Testing all 2^n labelings is limited to {MAX_SHATTERED_POINTS} points; got {n}.")
    every_labeling = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(bool)
    return all(members.realises(points, positive) for positive in every_labeling)


def _chosen_columns(table: NDArray[np.bool_], columns: Any) -> NDArray[np.bool_]:
    try:
        return table if columns is None else table[:, list(columns)]
    except (IndexError, TypeError):
        raise ValueError(f"For a table, X must list column numbers below {table.shape[1]}.") from None


def _distinct_rows(table: NDArray[np.bool_]) -> list[int]:
    """The position of the first copy of each row."""
    first: dict[bytes, int] = {}
    for position, row in enumerate(np.packbits(table, axis=1)):
        first.setdefault(row.tobytes(), position)
    return list(first.values())


class _Search:
    """A table without repeated rows or columns, and the budget that its searches share."""

    def __init__(self, values: ArrayLike) -> None:
        table = as_two_valued(as_table(values), "values")
        columns = table[_distinct_rows(table)].T
        self.points = _distinct_rows(columns)
        self.columns = np.ascontiguousarray(columns[self.points], dtype=np.uint8)
        self.n_rows = columns.shape[1]
        self.budget = SEARCH_BUDGET

    def richest(self, size: int, to_beat: int, progress: str) -> tuple[int, tuple[int, ...]]:
        from .subsets import richest_subset  # numba loads on first use

        patterns, chosen, self.budget = richest_subset(self.columns, size, to_beat, self.budget)
        if self.budget < 0:
            raise ValueError(
                f"This exact search is exponential, and reached its limit of {SEARCH_BUDGET:,} entries read. "
                f"{progress} Pass fewer points or functions."
            )
        return patterns, tuple(self.points[position] for position in chosen)
