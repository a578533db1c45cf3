"""The empirical risk on partitions: the solvers' `Shards`, on Dask.

Each partition's matrix is stored once. Everything derived from it is stored with a hole where the matrix was,
and is made whole again inside each task, so Dask never counts, spills or moves a matrix for a second time.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import methodcaller
from typing import Any

import numpy as np
from scipy import sparse

from riskbound.arrays import Array
from riskbound.designs import Design
from riskbound.distributed.parts import Parts, compose, has_room, itself
from riskbound.losses.terms import Terms
from riskbound.objective import EmpiricalRisk, Point, Shard
from riskbound.objective.point import Scored
from riskbound.objective.risk import less_baseline
from riskbound.objective.shards import ignores_matrix, reads_matrix
from riskbound.solvers import Solution

_HOLE: Any = None
_PILOT_ROWS_PER_PARAMETER, _FEWEST_ROWS_PER_PARAMETER = 200, 10
_PILOT_ROWS, _PILOT_ENTRIES, _PILOT_SHARE = 4096, 2**22, 1 / 16
_FEWEST_ROWS = 256
_SECONDS_PER_TRIP, _SECONDS_PER_SHARD = 0.02, 0.004

Pilot = Callable[[EmpiricalRisk], Solution | None]


@dataclass(frozen=True, eq=False)
class DaskShards:
    """Part i is ``steps`` of state i, a `Shard` or a `Scored`, with design i put in its hole."""

    designs: Parts
    states: Parts
    steps: Callable[[Any], Any] = itself
    needs_matrix: bool = False

    def map(self, function: Callable[..., Any], *args: Any) -> "DaskShards":
        needs_matrix = self.needs_matrix or reads_matrix(function)
        return replace(self, steps=compose(self.steps, function, args), needs_matrix=needs_matrix)

    def sum(self, function: Callable[..., Any], *args: Any) -> Any:
        if not (self.needs_matrix or reads_matrix(function)):  # spares reading it back from disk
            return self.states.map(self.steps).sum(function, *args)
        return self.designs.zip(self.states).map(_filled).map(self.steps).sum(function, *args)

    def map_sum(self, function: Callable[..., tuple[Any, Any]], *args: Any) -> tuple["DaskShards", Any]:
        pairs = self.designs.zip(self.states).map(_advanced, self.map(function, *args).steps)
        states, total = pairs.keep_sum(function.__name__)
        return DaskShards(self.designs, states), total


@dataclass(frozen=True, eq=False)
class DaskPoint(Point):
    """A point that is computed from the risk's own shards, and not from the point before.

    So the graph that Dask remembers stays short, and a lost worker costs one pass, not a replay of the fit.
    """

    before: DaskShards | None = None

    def moved_to(self, params: Array) -> "DaskPoint":
        unscored = replace(self, parts=self.risk.shards.map(_unscored))
        return DaskPoint(**vars(Point.moved_to(unscored, params)), before=_on_dask(self.parts))

    def along(self, share: float) -> tuple[float, float]:
        return Point.along(self._with_previous_scores(), share)

    def reach(self) -> float:
        return Point.reach(self._with_previous_scores())

    def _with_previous_scores(self) -> Point:
        parts = _on_dask(self.parts)
        states = parts.states.zip((self.before or parts).states).map(_remembering)
        return replace(self, parts=replace(parts, states=states))


class DaskRisk(EmpiricalRisk):
    """An empirical risk whose rows stay on the workers."""

    @property
    def designs(self) -> Parts:
        return _on_dask(self.shards).designs

    @property
    def latency(self) -> float:
        return _SECONDS_PER_TRIP + _SECONDS_PER_SHARD * len(self.designs)

    def at(self, params: Array) -> Point:
        return DaskPoint(**vars(super().at(params)))

    def columns(self, columns: Array) -> EmpiricalRisk:
        designs = self.designs.map(methodcaller("columns", columns)).keep()
        return replace(super().columns(columns), shards=replace(_on_dask(self.shards), designs=designs))

    def with_terms(self, terms: Parts, seed: int) -> "DaskRisk":
        """The same rows with other targets or weights."""
        return replace(self, shards=DaskShards(self.designs, _shards(terms, seed, self.baseline)))


def spread_risk(
    designs: Parts, terms: Parts, shape: tuple[int, int, int], seed: int, pilot: Pilot | None = None
) -> tuple[DaskRisk, Solution | None]:
    """The risk of parts that are not empty, and where a ``pilot`` fit to a sample of the rows ended.

    The weights sum to one over all the ``terms``. ``shape`` counts the rows, entries and parameters. The
    sample meets on one worker, where a risk in memory settles the offsets, the baseline and the floor.
    """
    n_rows, n_entries, n_parameters = shape
    wanted = max(_PILOT_ROWS_PER_PARAMETER * n_parameters, _PILOT_ROWS)
    share = min(wanted / n_rows, _PILOT_ENTRIES / max(n_entries, 1), _PILOT_SHARE)
    if share * n_rows < _FEWEST_ROWS_PER_PARAMETER * n_parameters:
        pilot, share = None, min(max(share, _FEWEST_ROWS / n_rows), 1.0)
    samples = designs.zip(_shards(terms, seed, 0.0)).map(_filled).map(_sample, share)
    small, facts, start = samples.together(_study, seed, pilot)
    if small.offsets.any():
        designs = designs.map(methodcaller("shifted", small.offsets))
        designs = designs.keep() if has_room(8 * n_entries) else designs
    shards = DaskShards(designs, _shards(terms, seed, small.baseline))
    risk = DaskRisk(**vars(replace(small, shards=shards, n_rows=n_rows, n_entries=n_entries)))
    vars(risk).update(facts)
    return risk, start


def stacked(matrices: list[Any]) -> Any:
    """The rows of all these matrices, dense or sparse."""
    return sparse.vstack(matrices, "csr") if any(map(sparse.issparse, matrices)) else np.vstack(matrices)


def _on_dask(shards: object) -> DaskShards:
    assert isinstance(shards, DaskShards)
    return shards


def _shards(terms: Parts, seed: int, baseline: float) -> Parts:
    seeds = Parts.of([seed + (index << 32) for index in range(len(terms))])
    return terms.zip(seeds).map(_hollow_shard).map(less_baseline, baseline)


def _hollow_shard(pair: tuple[Terms, int]) -> Shard:
    return Shard(_HOLE, *pair)


def _swapped(part: Any, old: Any, new: Any) -> Any:
    if isinstance(part, Scored):
        return replace(part, shard=_swapped(part.shard, old, new))
    return replace(part, design=new) if part.design is old else part


def _filled(pair: tuple[Design, Any]) -> Any:
    return _swapped(pair[1], _HOLE, pair[0])


def _advanced(pair: tuple[Design, Any], steps: Callable[[Any], tuple[Any, Any]]) -> tuple[Any, Any]:
    part, summand = steps(_filled(pair))
    return _swapped(part, pair[0], _HOLE), summand


@ignores_matrix
def _unscored(shard: Shard) -> Scored:
    return Scored(shard, _HOLE, _HOLE, _HOLE)


def _remembering(pair: tuple[Scored, Scored]) -> Scored:
    return replace(pair[0], previous=pair[1].scores)


def _sample(shard: Shard, share: float) -> tuple[Design, Terms]:
    """At least one row of each shard, with the weights that the shard's other rows would have added."""
    count = shard.design.n_rows
    rows = np.sort(shard.random().choice(count, max(round(share * count), 1), replace=False))
    terms = shard.terms.take(rows)
    return shard.design.rows(rows), replace(terms, weights=terms.weights * (count / len(rows)))


def _study(
    samples: list[tuple[Design, Terms]], seed: int, pilot: Pilot | None
) -> tuple[EmpiricalRisk, dict[str, Any], Solution | None]:
    designs, terms = zip(*samples, strict=True)
    targets, weights = np.hstack([t.targets for t in terms]), np.hstack([t.weights for t in terms])
    matrix, joined = stacked([d.matrix for d in designs]), replace(terms[0], targets=targets, weights=weights)
    risk = EmpiricalRisk.of(matrix, joined, designs[0].intercept, 1, seed)
    # A sample that lacks a class would send its intercept far away.
    start = pilot(risk) if pilot and np.ptp(targets, axis=1).all() else None
    with np.errstate(all="ignore"):
        facts = {"floor": risk.floor, "spiky": risk.spiky}
    return replace(risk, shards=_HOLE, whole=None), facts, start
