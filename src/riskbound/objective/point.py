"""The empirical risk at one value of the parameters. Scores and slopes stay with their shards."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from riskbound.arrays import Array
from riskbound.losses.terms import Terms
from riskbound.objective.shards import LocalShards, Shard, Shards, ignores_matrix

if TYPE_CHECKING:
    from riskbound.objective.risk import EmpiricalRisk

_CACHED_SCORES = 2**16


@dataclass(frozen=True, eq=False)
class Scored:
    """A shard with its scores, its slopes and the scores of the point it was reached from."""

    shard: Shard
    scores: Array
    slopes: Array
    previous: Array

    def runs(self) -> Iterator[tuple[slice, Terms]]:
        """Runs of rows with their terms, short enough that a loss's temporary arrays stay in the cache."""
        n_outputs, n_rows = self.scores.shape
        size = max(_CACHED_SCORES // n_outputs, 256)
        for start in range(0, n_rows, size):
            rows = slice(start, start + size)
            yield rows, self.shard.terms.take(rows)


@dataclass(frozen=True, eq=False)
class Point:
    """Parameters, with the risk's ``value`` and ``gradient`` there, and a `Scored` for each shard."""

    risk: "EmpiricalRisk"
    params: Array
    value: float
    gradient: Array
    parts: Shards

    @property
    def coef(self) -> Array:
        return self.risk.coef(self.params)

    def moved_to(self, params: Array) -> "Point":
        """Another point, which remembers this one's scores. Its value is infinite on overflow."""
        parts, (value, gradient) = self.parts.map_sum(_rescore, params)
        return Point(self.risk, params, value if _finite(value, gradient) else math.inf, gradient, parts)

    def along(self, share: float) -> tuple[float, float]:
        """The value and its derivative, at a share of the move that led here. This never reads the matrix."""
        return self.parts.sum(_along, share)

    def slopes(self) -> Array:
        """Every row's slopes, gathered from the shards."""
        return np.hstack(self.parts.sum(_slopes))

    def reach(self) -> float:
        """The largest change of a score in the move that led here."""
        return max(self.parts.sum(_reach))

    @cached_property
    def unsmoothed(self) -> tuple[float, float]:
        """The risk with no rounding of kinks, and how far above its lower bound with these slopes it lies."""
        value, distance = self.parts.sum(_unsmoothed)
        return value, max(value - self.value - distance, 0.0)

    def smoothed_risk(self, width: float, anchored: bool = True) -> "EmpiricalRisk":
        """The risk with kinks rounded over ``width``, around this point's slopes or around zero."""
        return self.risk.with_shards(self.parts.map(_smoothed, width, anchored))

    def mean_square_slope(self) -> float:
        return self.parts.sum(_mean_square_slope)


def first_point(risk: "EmpiricalRisk", params: Array) -> Point:
    parts, (value, gradient) = risk.shards.map_sum(_score, params)
    if not _finite(value, gradient):
        if risk.shards.sum(_count_non_finite):
            raise ValueError("X contains NaN or infinity. Remove or impute those values.")
        raise ValueError("The loss overflows on these values. Rescale the columns or the target.")
    return Point(risk, params, value, gradient, parts)


def point_with_slopes(risk: "EmpiricalRisk", params: Array, slopes: Array) -> Point:
    """A point of a risk in memory, with a dual engine's own slopes in place of the loss's derivatives."""
    assert isinstance(risk.shards, LocalShards)
    edges = np.cumsum([shard.design.n_rows for shard in risk.shards.parts])
    pairs = LocalShards(list(zip(risk.shards.parts, np.split(slopes, edges[:-1], axis=1), strict=True)))
    parts, (value, gradient) = pairs.map_sum(_score_with_slopes, params)
    return Point(risk, params, value, gradient, parts)


def _finite(value: float, gradient: Array) -> bool:
    return math.isfinite(value) and bool(np.isfinite(gradient).all())


@np.errstate(over="ignore", invalid="ignore")
def _score(shard: Shard, params: Array, previous: Array | None = None) -> tuple[Scored, tuple[float, Array]]:
    # Two arrays, so that the next point can keep the scores alone.
    scores, slopes = np.empty(shard.terms.targets.shape), np.empty(shard.terms.targets.shape)
    value, gradient = 0.0, np.zeros_like(params)
    for rows, block in shard.design.blocks(len(params)):
        terms = shard.terms.take(rows)
        scores[:, rows] = block_scores = block.scores(params)
        losses, block_slopes = terms.evaluate(block_scores)
        slopes[:, rows] = block_slopes
        value += float(losses.sum())
        gradient += block.correlate(terms.gradient(block_slopes))
    return Scored(shard, scores, slopes, scores if previous is None else previous), (value, gradient)


@np.errstate(over="ignore", invalid="ignore")
def _score_with_slopes(pair: tuple[Shard, Array], params: Array) -> tuple[Scored, tuple[float, Array]]:
    shard, slopes = pair
    scores = shard.design.scores(params)
    value = float(shard.terms.evaluate(scores)[0].sum())
    return Scored(shard, scores, slopes, scores), (
        value,
        shard.design.correlate(shard.terms.gradient(slopes)),
    )


def _rescore(part: Scored, params: Array) -> tuple[Scored, tuple[float, Array]]:
    return _score(part.shard, params, part.scores)


@np.errstate(over="ignore", invalid="ignore")
@ignores_matrix
def _along(part: Scored, share: float) -> tuple[float, float]:
    value = slope = 0.0
    for rows, terms in part.runs():
        move = part.scores[:, rows] - part.previous[:, rows]
        losses, slopes = terms.evaluate(part.previous[:, rows] + share * move)
        value += float(losses.sum())
        slope += float(np.vdot(terms.gradient(slopes), move))
    return value, slope


def _slopes(part: Scored) -> list[Array]:
    return [part.slopes]


@ignores_matrix
def _reach(part: Scored) -> list[float]:
    return [float(np.abs(part.scores - part.previous).max(initial=0.0))]


@ignores_matrix
def _unsmoothed(part: Scored) -> tuple[float, float]:
    terms = part.shard.terms
    distance = 0.0 if terms.anchor is None else np.sum(terms.weights * (part.slopes - terms.anchor) ** 2)
    return float(terms.smoothed(None).evaluate(part.scores)[0].sum()), float(terms.width / 2 * distance)


@ignores_matrix
def _smoothed(part: Scored, width: float, anchored: bool) -> Shard:
    anchor = part.slopes if anchored else np.zeros_like(part.slopes)
    return replace(part.shard, terms=part.shard.terms.smoothed(anchor, width))


@ignores_matrix
def _mean_square_slope(part: Scored) -> float:
    return float(np.vdot(part.shard.terms.weights * part.slopes, part.slopes))


def _count_non_finite(shard: Shard) -> int:
    return int(np.count_nonzero(~np.isfinite(shard.design.entries)))
