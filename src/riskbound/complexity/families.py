"""The built-in classes of ±1 classifiers: their VC dimension, growth and labelings."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from itertools import accumulate, count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, logsumexp

from .restrictions import Floats, Restriction
from .samples import check_count

MAX_LABELING_TESTS = 10_000
MAX_TABLE_ENTRIES = 5 * 10**8


def sauer(n: int, vc_dimension: int) -> int:
    """Sauer's bound Σ_{i≤h} C(n, i) on the labelings of ``n`` points by a class of VC dimension h.

    It is 2ⁿ up to n = h, and at most (en/h)ʰ from there on.

    Examples
    --------
    >>> sauer(10, 2)
    56
    """
    n, h = check_count(n, "n", 0), check_count(vc_dimension, "vc_dimension", 0)
    if h >= n:
        return 2**n
    return sum(accumulate(range(h), lambda term, i: term * (n - i) // (i + 1), initial=1))


def log_sauer(n: int, vc_dimension: int) -> float:
    """ln(sauer(n, h)), for sizes at which the number itself is too long to be worth writing down."""
    if 2 * vc_dimension >= n > 1000:
        return n * math.log(2)
    i = np.arange(min(vc_dimension, n) + 1)
    return float(logsumexp(gammaln(n + 1) - gammaln(i + 1) - gammaln(n - i + 1)))


def log_linear_growth(n: int, d: int, n_classes: int = 2) -> float:
    """Bounds the log growth of linear rules, which are decided by a half-space for each pair of classes."""
    return math.comb(n_classes, 2) * (math.log(2) + log_sauer(n - 1, d))


class Family(ABC):
    """A class of classifiers on points with ``d`` features."""

    name: str

    @abstractmethod
    def vc_dimension(self, d: int) -> int: ...

    @abstractmethod
    def realises(self, points: Floats, positive: NDArray[np.bool_]) -> bool:
        """Whether some member is +1 on exactly the ``positive`` points."""

    def growth(self, n: int, d: int) -> int:
        """The most labelings that ``n`` points can have, or a bound on that."""
        return sauer(n, self.vc_dimension(d))

    def restrict(self, points: Floats) -> Restriction:
        raise ValueError(
            f"No quick exact supremum is known for {self.name}. "
            f'On a few points, pass the table labelings("{self.name}", X) instead.'
        )

    def labelings(self, points: Floats) -> NDArray[np.int8]:
        """Add one point at a time, keeping the extensions that the class realises."""
        n, d = points.shape
        tests = accumulate(2 * self.growth(size, d) if size else 2 for size in range(n))
        fits = next((size for size, total in enumerate(tests) if total > MAX_LABELING_TESTS), n)
        if fits < n:
            raise ValueError(
                f"Listing the labelings of {self.name} is limited to {MAX_LABELING_TESTS:,} tests, which "
                f"allows {fits} points with {d} features; got {n}. Use fewer points, or growth()."
            )
        found: list[list[bool]] = [[]]
        for size in range(1, n + 1):
            found = [labels for start in found for labels in self._extensions(points[:size], start)]
        return np.where(found, 1, -1).astype(np.int8)

    def _extensions(self, points: Floats, start: list[bool]) -> list[list[bool]]:
        negative, positive = [*start, False], [*start, True]
        if not self.realises(points, np.array(negative)):
            return [positive]  # whichever member realised `start` gives the new point some label
        return [negative, positive] if self.realises(points, np.array(positive)) else [negative]


class CutFamily(Family):
    """Classes that cut one column, and so have exact suprema and exact 0-1 minimisers."""

    bounded = False
    signed = False

    def check_features(self, d: int) -> None:
        if d != 1:
            raise ValueError(f'"{self.name}" act on one feature, not {d}: pass one column, or use "stumps".')

    def vc_dimension(self, d: int) -> int:
        return next(n for n in count() if self.growth(n + 1, d) < 2 ** (n + 1))

    def restrict(self, points: Floats) -> Any:
        from .cuts import Cuts  # numba loads on first use

        self.check_features(points.shape[1])
        return Cuts(points, bounded=self.bounded, signed=self.signed)

    def realises(self, points: Floats, positive: NDArray[np.bool_]) -> bool:
        signs = np.where(positive, 1.0, -1.0)
        return np.array_equal(self.restrict(points).best_rule(signs)(points), signs)

    def labelings(self, points: Floats) -> NDArray[np.int8]:
        n, d = points.shape
        if n * self.growth(n, d) > MAX_TABLE_ENTRIES:
            raise ValueError(
                f"The labelings of {n:,} points by {self.name} could pass the limit of "
                f"{MAX_TABLE_ENTRIES:,} entries. Use fewer points, or pass the class by its name."
            )
        return self.restrict(points).labelings()


class Thresholds(CutFamily):
    name = "thresholds"

    def growth(self, n: int, d: int) -> int:
        self.check_features(d)
        return n + 1


class SignedThresholds(CutFamily):
    name = "signed_thresholds"
    signed = True

    def growth(self, n: int, d: int) -> int:
        self.check_features(d)
        return 2 * n


class Intervals(CutFamily):
    name = "intervals"
    bounded = True

    def growth(self, n: int, d: int) -> int:
        self.check_features(d)
        return sauer(n, 2)


class Stumps(CutFamily):
    name = "stumps"
    signed = True

    def check_features(self, d: int) -> None:
        """Any number of features will do."""

    def growth(self, n: int, d: int) -> int:
        # A column marks k points positive in at most two ways, and there are only C(n, k) ways in all.
        scarce = next((k for k in range(1, n // 2 + 1) if math.comb(n, k) >= 2 * d), None)
        if scarce is None:
            return 2**n
        return 2 * sauer(n, scarce - 1) + 2 * d * (n + 1 - 2 * scarce)


class Boxes(Family):
    name = "boxes"

    def vc_dimension(self, d: int) -> int:
        return 2 * d

    def realises(self, points: Floats, positive: NDArray[np.bool_]) -> bool:
        low = points[positive].min(axis=0, initial=np.inf)
        high = points[positive].max(axis=0, initial=-np.inf)
        others = points[~positive]
        return not np.any(np.all((low <= others) & (others <= high), axis=1))


class HalfSpaces(Family):
    name = "halfspaces"

    def vc_dimension(self, d: int) -> int:
        return d + 1

    def growth(self, n: int, d: int) -> int:
        return 2 * sauer(n - 1, d)

    def realises(self, points: Floats, positive: NDArray[np.bool_]) -> bool:
        """Whether the linear programme yᵢ(w·xᵢ + b) ≥ 1 is feasible."""
        from scipy.optimize import linprog

        # Separability survives moving and stretching a column; the solver's tolerances do not.
        spread = np.ptp(points, axis=0)
        scaled = (points - points[0]) / np.where(spread > 0, spread, 1)
        rows = np.where(positive, -1.0, 1.0)[:, None] * np.column_stack([scaled, np.ones(len(points))])
        found = linprog(np.zeros(rows.shape[1]), A_ub=rows, b_ub=-np.ones(len(rows)), bounds=(None, None))
        if found.status not in (0, 2):
            raise ValueError(f"These points are too nearly degenerate to decide: {found.message}")
        return found.status == 0


FAMILIES = {
    kind.name: kind() for kind in (Thresholds, SignedThresholds, Intervals, Stumps, Boxes, HalfSpaces)
}


def family(name: str) -> Family:
    """The built-in class of that name."""
    if name not in FAMILIES:
        raise ValueError(f"Unknown class {name!r}: choose from {', '.join(FAMILIES)}.")
    return FAMILIES[name]
