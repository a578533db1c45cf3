"""Samples of losses that add up over partitions, and whose size does not grow with the rows.

Errors and costs take few values, and are tallied exactly. Losses with too many are rounded to fewer binary
digits, always against the model: up for the upper bound, and down for the lower. The bounds only grow with
each loss, so they hold whenever the exact ones would.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from riskbound.arrays import Array
from riskbound.certificates.bounds import summarise
from riskbound.certificates.columns import as_numbers, check_within
from riskbound.certificates.methods import tally
from riskbound.certificates.samples import Sample, Sampling
from riskbound.certificates.wording import count
from riskbound.distributed.batches import Batch
from riskbound.distributed.collections import regroup
from riskbound.distributed.parts import Parts

_MOST_VALUES, _MOST_IN_ALL_GROUPS, _FEWEST_VALUES = 2**17, 2**20, 2**8
_FINEST_DIGITS = 20

Columns = dict[str, Array]
Ends = tuple[float, float]


@dataclass(frozen=True)
class RoundedSample(Sample):
    """A sample whose values are rounded up. ``below`` has them rounded down."""

    below: Sample | None = None
    exact_mean: float = np.nan

    @property
    def mean(self) -> float:
        return self.exact_mean

    def facing(self, upper: bool) -> Sample:
        return self if upper or self.below is None else self.below


@dataclass(frozen=True, eq=False)
class _Side:
    """Losses as shares of the way from the best end of their range to the worst, to so many ``digits``."""

    sample: Sample
    digits: int = _FINEST_DIGITS + 1

    def coarsened(self, limit: int) -> "_Side":
        sample, digits = self.sample, self.digits
        while len(sample.values) > limit and digits > 1:
            digits -= 1
            values, weights = sample.values, sample.weights
            if sample.weights is not None:
                # The bound grows with weight × loss and, for a given product, falls with the weight.
                weights = _rounded(sample.weights, digits, np.floor)
                values = values * np.divide(sample.weights, weights, out=0 * weights, where=weights > 0)
            sample = _tallied(sample, _rounded(values, digits, np.ceil), sample.counts, weights)
        return _Side(sample, digits)


@dataclass(frozen=True, eq=False)
class Tally:
    """The ``exact`` sample or, once it has over ``limit`` values, its description and two rounded sides."""

    exact: Sample
    ends: Ends
    limit: int
    mass: float
    total: float
    sides: tuple[_Side, ...] = ()

    @classmethod
    def of(cls, sample: Sample, ends: Ends, limit: int) -> "Tally":
        masses = sample.counts if sample.weights is None else sample.counts * sample.weights
        return cls(sample, ends, limit, float(masses.sum()), float(masses @ sample.values))._bounded()

    def __add__(self, other: Self) -> "Tally":
        both = replace(self, mass=self.mass + other.mass, total=self.total + other.total)
        both = replace(both, exact=_joined(self.exact, other.exact))
        if self.sides or other.sides:
            pairs = zip(self._sides(), other._sides(), strict=True)
            sides = (_Side(_joined(a.sample, b.sample), min(a.digits, b.digits) + 1) for a, b in pairs)
            both = replace(both, sides=tuple(sides))
        return both._bounded()

    def sample(self) -> Sample:
        """What a bound needs."""
        if not self.sides:
            return self.exact
        above, below = map(self._in_units, self.sides, (self.ends, self.ends[::-1]))
        return RoundedSample(**vars(above), below=below, exact_mean=self.total / (self.mass or np.nan))

    def _sides(self) -> tuple[_Side, ...]:
        return self.sides or tuple(
            _Side(replace(self.exact, values=(self.exact.values - best) / (worst - best)))
            for best, worst in (self.ends, self.ends[::-1])
        )

    def _bounded(self) -> "Tally":
        if not self.sides and len(self.exact.values) <= self.limit:
            return self
        arrays = {name: x[:0].copy() for name, x in vars(self.exact).items() if isinstance(x, np.ndarray)}
        sides = tuple(side.coarsened(self.limit) for side in self._sides())
        return replace(self, exact=replace(self.exact, **arrays), sides=sides)  # type: ignore[arg-type]

    def _in_units(self, side: _Side, ends: Ends) -> Sample:
        values, weights = ends[0] + (ends[1] - ends[0]) * side.sample.values, side.sample.weights
        values = np.clip(values, *self.ends) if weights is None else values
        return _tallied(self.exact, values, side.sample.counts, weights)


@dataclass(frozen=True)
class Declared:
    """How the rows were drawn: `Sampling` without the rows."""

    clustered: bool
    max_cluster_size: int | None
    max_weight: float | None
    n_rows: int

    @classmethod
    def of(cls, clustered: bool, weighted: bool, max_size: int | None, max_weight: Any, n_rows: int) -> Self:
        """Check the declarations, as a bound on one row would."""
        weight = [max_weight or 1.0] if weighted else None
        Sampling.declare(np.zeros(1), [0] if clustered else None, max_size, weight, max_weight)
        return cls(clustered, max_size, max_weight, n_rows)

    def columns(self, batch: Batch) -> Columns:
        """Each row's cluster and its weight as a share of the largest, where there are such."""
        columns = {} if batch.cluster is None else {"cluster": batch.cluster}
        if self.max_weight is not None:
            weights = as_numbers(batch.weights, "The weight")
            if len(weights):
                check_within(weights, (0, self.max_weight), "The weight")
            columns["weight"] = weights / self.max_weight
        return columns

    def whole_clusters(self, parts: Parts, names: list[str]) -> Parts:
        """The `columns` and these others, with no cluster left in two parts."""
        weight = [] if self.max_weight is None else ["weight"]
        return regroup(parts, names + weight, self.n_rows) if self.clustered else parts

    def sampling(self, columns: Columns) -> Sampling:
        """The sampling of a part whose clusters are whole."""
        codes, largest = None, self.max_cluster_size
        if self.clustered:
            _, codes, sizes = np.unique(columns["cluster"], return_inverse=True, return_counts=True)
            if largest is not None and sizes.max(initial=0) > largest:
                raise ValueError(
                    f"A cluster has {count(sizes.max(), 'row')}, but max_cluster_size is {largest}. "
                    "Declare the largest size that could occur."
                )
        return Sampling(codes, largest, columns.get("weight"), self.max_weight)

    def samples(
        self, parts: Parts, ranges: dict[str, Ends], groups: list[str] | None = None
    ) -> dict[str, tuple[Sample, dict[str, Sample]]]:
        """For each column of losses named in ``ranges``, the sample of all rows and that of each group.

        With ``groups``, the column "group" holds each row's place among them.
        """
        parts = self.whole_clusters(parts, [*ranges, *(["group"] if groups else [])])
        return {
            name: (overall.sample(), {group: part.sample() for group, part in by_group.items()})
            for name, (overall, by_group) in parts.sum(_tallies, self, ranges, groups).items()
        }


def _tallies(columns: Columns, declared: Declared, ranges: dict[str, Ends], names: list[str] | None) -> dict:
    sampling, tallies = declared.sampling(columns), {}
    groups = (names, columns["group"].astype(np.intp)) if names else None
    for name, ends in ranges.items():
        overall, by_group = summarise(columns[name], sampling, groups)
        limit = min(max(_MOST_IN_ALL_GROUPS // max(len(by_group), 1), _FEWEST_VALUES), _MOST_VALUES)
        parts = {group: Tally.of(sample, ends, limit) for group, sample in by_group.items()}
        tallies[name] = Tally.of(overall, ends, _MOST_VALUES), parts
    return tallies


def _rounded(values: Array, digits: int, direction: Any) -> Array:
    mantissas, exponents = np.frexp(values)
    return np.ldexp(direction(np.ldexp(mantissas, digits)), exponents - digits)


def _tallied(like: Sample, values: Array, counts: Array, weights: Array | None) -> Sample:
    if len(values):
        keys: Array = values if weights is None else values + 1j * weights
        keys, counts = tally(keys, counts)
        values, weights = keys.real, None if weights is None else keys.imag
    return replace(like, values=values, counts=counts, weights=weights)


def _joined(left: Sample, right: Sample) -> Sample:
    """The sample of the units of both."""
    both = [sample for sample in (left, right) if len(sample.values) or sample.n_rows] or [left]
    values, counts = np.concatenate([s.values for s in both]), np.concatenate([s.counts for s in both])
    weights = None if both[0].weights is None else np.concatenate([s.weights for s in both])
    joined = _tallied(both[0], values, counts, weights)
    if len(both) == 1 or left.n_rows is None or right.n_rows is None:
        return joined
    n_rows = left.n_rows + right.n_rows
    if left.row_mean is None or right.row_mean is None:
        return replace(joined, n_rows=n_rows)
    row_mean = (left.row_mean * left.n_rows + right.row_mean * right.n_rows) / n_rows
    return replace(joined, n_rows=n_rows, row_mean=row_mean)
