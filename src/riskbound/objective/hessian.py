"""The empirical risk's Hessian at a point, exactly or from a sample of the rows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from riskbound.arrays import Array, Rows
from riskbound.designs import Design
from riskbound.losses.terms import Terms, of_rows
from riskbound.objective.point import Point, Scored
from riskbound.objective.shards import Shards


@dataclass(frozen=True, eq=False)
class Curved:
    """The rows of a shard that the Hessian uses."""

    design: Design
    terms: Terms
    curvature: Array
    seed: int


@dataclass(frozen=True, eq=False)
class Hessian:
    """An operator on parameters. ``parts`` holds a `Curved` for each shard."""

    parts: Shards

    @classmethod
    def at(
        cls,
        point: Point,
        rows: float = math.inf,
        single: bool = False,
        columns: Array | None = None,
        reused: bool = True,
    ) -> "Hessian":
        """The Hessian from about ``rows`` rows at most, drawn in proportion to their curvature.

        With ``single``, in float32. With ``columns``, for those columns and the intercept alone. One
        that is not ``reused`` for many products is spared a float32 copy of all the rows.
        """
        return cls(point.parts.map(_curved, rows / point.risk.n_rows, single, columns, reused))

    @property
    def n_rows(self) -> int:
        return self.parts.sum(_count_rows)

    def times(self, direction: Array) -> Array:
        return self.parts.sum(_times, direction)

    def diagonal(self) -> Array:
        """Shaped like the parameters."""
        return self.parts.sum(_diagonal)

    def matrix(self) -> Array:
        """The full matrix, for flattened parameters."""
        blocks = self.parts.sum(_upper_blocks)
        count, width, _ = blocks.shape
        if count == 1:
            return np.asarray(blocks[0], dtype=float)
        outputs = math.isqrt(2 * count)
        first, second = np.triu_indices(outputs)
        matrix = np.empty((outputs, width, outputs, width))
        matrix[first, :, second] = matrix[second, :, first] = blocks
        return matrix.reshape(outputs * width, -1)

    def diagonal_blocks(self, share: float, pooled: bool) -> tuple[Array, ...]:
        """The block of each output with itself, or their mean, each from about ``share`` of the rows."""
        return self.parts.sum(_diagonal_blocks, share, pooled)


def _draw(size: Array, share: float, seed: int) -> tuple[Rows, Array | float]:
    """At most about ``share`` of the rows, in proportion to ``size``, and the chance that each had."""
    curving = np.count_nonzero(size)
    if curving > min(share, 0.7) * len(size):
        chance = (
            np.minimum(size * (share * len(size) / size.sum()), 1.0) if math.isfinite(share) else size > 0
        )
        if chance.sum() > 0.7 * len(size):
            return slice(None), 1.0
        rows = np.flatnonzero(np.random.default_rng(seed).random(len(size)) < chance)
        return rows, chance[rows]
    return np.flatnonzero(size), 1.0


def _curved(part: Scored, share: float, single: bool, columns: Array | None, reused: bool) -> Curved:
    design, terms = part.shard.design, part.shard.terms
    curvature = terms.curvature(part.scores)
    if columns is not None:
        design = design.columns(columns)
    size = curvature[0] if terms.n_outputs == 1 else terms.hessian_diagonal(curvature).sum(axis=0)
    rows, chance = _draw(size, share, part.shard.seed)
    terms, curvature = terms.take(rows), of_rows(curvature, rows) / chance
    if single:
        terms = replace(terms, targets=terms.targets.astype(np.float32))
        curvature = np.where(curvature < 1e-25, 0, curvature).astype(np.float32)  # subnormal numbers are slow
    copied = single and (reused or not isinstance(rows, slice))
    design = design.single_precision(rows) if copied else design.rows(rows)
    return Curved(design, terms, curvature, part.shard.seed + 1)


def _count_rows(part: Curved) -> int:
    return part.design.n_rows


def _times(part: Curved, direction: Array) -> Array:
    change = part.design.scores(direction.astype(part.curvature.dtype, copy=False))
    return np.asarray(part.design.correlate(part.terms.bend(part.curvature, change)), dtype=float)


def _diagonal(part: Curved) -> Array:
    return np.asarray(part.design.square_sums(part.terms.hessian_diagonal(part.curvature)), dtype=float)


def _upper_blocks(part: Curved) -> Array:
    if part.terms.n_outputs == 1:
        return part.design.grams(part.curvature)
    units = np.eye(part.terms.n_outputs, dtype=part.curvature.dtype)[:, :, None]
    return part.design.grams(np.vstack([part.terms.bend(part.curvature, u)[k:] for k, u in enumerate(units)]))


def _diagonal_blocks(part: Curved, share: float, pooled: bool) -> tuple[Array, ...]:
    sizes = np.maximum(part.terms.hessian_diagonal(part.curvature), 0)
    blocks = []
    for output, size in enumerate(sizes.mean(axis=0, keepdims=True) if pooled else sizes):
        rows, chance = _draw(size, share, part.seed + output)
        blocks.append(part.design.rows(rows).grams((size[rows] / chance)[None])[0])
    return tuple(blocks)
