"""Least squares on every subset of a few columns at once.

Taking a column in replaces the Gram matrix of the rest by its Schur complement. Deciding on one column after
another doubles the number of matrices and shrinks each, so a million subsets cost a few million operations.
"""

import math
from dataclasses import dataclass

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Shard
from riskbound.solvers.compression import Compressed
from riskbound.solvers.l0.supports import Budget

_COLLINEAR = 1e-12  # a column with so small a share of its square left adds nothing


@dataclass(frozen=True, eq=False)
class SubsetTable:
    """For each size, the ``supports`` of least risk, their ``values``, and the ``error`` of any subset's."""

    supports: Array
    values: Array
    error: float

    @classmethod
    def of(cls, risk: EmpiricalRisk) -> "SubsetTable":
        compressed = Compressed.of(risk)
        assert compressed.small.whole is not None
        small, count = compressed.small.whole, risk.n_columns
        scale = 1 / np.append(np.where(compressed.sizes[:-1] > 0, compressed.sizes[:-1], np.inf), 1.0)
        rows = np.column_stack([small.design.matrix, small.terms.targets[0]]) * scale
        gram = rows.T @ rows / len(rows)
        values = _all_residuals(gram)
        sizes = np.bitwise_count(np.arange(len(values), dtype=np.uint32))
        least = np.full(count + 1, np.inf)
        np.minimum.at(least, sizes, values)
        winners = np.flatnonzero(values == least[sizes])
        codes = winners[np.unique(sizes[winners], return_index=True)[1]]
        supports = (codes[:, None] >> np.arange(count) & 1).astype(bool)
        return cls(supports, least, _error(compressed, gram[:-1, :-1], scale[:-1]))

    def best(self, budget: Budget) -> tuple[Array, float]:
        """The best support, the smallest of any that tie, and a lower bound on its objective."""
        objectives = self.values[: budget.most + 1] + budget.price * np.arange(budget.most + 1)
        size = np.argmax(objectives <= objectives.min() + _COLLINEAR * self.values[0])
        return self.supports[size], max(float(objectives.min()) - self.error, 0.0)


def _all_residuals(gram: Array) -> Array:
    """The residual of the last variable on each subset of the others. Bit j of an index is variable j."""
    stack = gram[:, :, None]
    while len(stack) > 1:
        pivots, rest = stack[0, 0], stack[1:, 1:]
        side = stack[0, 1:] / np.sqrt(np.where(pivots > _COLLINEAR, pivots, np.inf))
        stack = np.concatenate([rest, rest - side[:, None] * side], axis=2)
    return stack[0, 0]


def _error(compressed: Compressed, gram: Array, scale: Array) -> float:
    """How far rounding may move a subset's risk. Infinite if columns are all but collinear, yet not quite."""
    eigenvalues, directions = np.linalg.eigh(gram)
    idle = eigenvalues <= _COLLINEAR
    if idle.any():
        flat = directions[:, idle].T * scale
        lowest, highest = np.split(np.array(compressed.risk.shards.sum(_score_ranges, flat)), 2, axis=1)
        lowest, highest = lowest.min(axis=0), highest.max(axis=0)
        spread = highest - lowest if compressed.risk.intercept else np.maximum(highest, -lowest)
        if spread.max() > 1e-10:
            return math.inf
    weakest = eigenvalues[~idle].min(initial=1.0)
    return float(compressed.error * (len(gram) + 1) / weakest * compressed.sizes[-1] ** 2)


def _score_ranges(shard: Shard, coef: Array) -> list[Array]:
    """The least and then the greatest score, for each row of ``coef``."""
    scores = shard.design.scores(np.pad(coef, [(0, 0), (0, shard.design.intercept)]))
    return [np.append(scores.min(axis=1, initial=np.inf), scores.max(axis=1, initial=-np.inf))]
