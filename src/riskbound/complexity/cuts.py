"""Thresholds, intervals and stumps on a sample: one sort of each column, then linear-time scans."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskbound.compiled import kernel, prefetch

from .restrictions import Floats, Restriction

LOOK_AHEAD = 16  # sorted order jumps about in memory, so rows are asked for before they are needed


@dataclass(frozen=True)
class Rule:
    """Predicts ``inside`` (+1 or −1) where ``low < x[feature] ≤ high``, and the other sign elsewhere."""

    feature: int
    low: float
    high: float
    inside: int

    def __call__(self, points: Floats) -> NDArray[np.int8]:
        column = points[:, self.feature]
        return np.where((self.low < column) & (column <= self.high), self.inside, -self.inside).astype(
            np.int8
        )


@kernel
def _extreme_runs(weights: Any, order: Any, ends_tie: Any, bounded: bool) -> tuple[Any, Any]:
    """For each column of weights, the largest and smallest sum over a run of the sorted points.

    A run may be empty, and never splits tied points. Unless ``bounded``, it reaches the last point.
    """
    draws = weights.shape[1]
    rising, falling = np.zeros(draws), np.zeros(draws)
    largest, smallest = np.zeros(draws), np.zeros(draws)
    for position in range(len(order)):
        coming = order[min(position + LOOK_AHEAD, len(order) - 1)]
        prefetch(weights, coming * draws)
        row = weights[order[position]]
        floor = 0.0 if ends_tie[position] else -np.inf
        for draw in range(draws):
            rising[draw] = max(rising[draw] + row[draw], floor)
            falling[draw] = min(falling[draw] + row[draw], -floor)
        if bounded and ends_tie[position]:
            for draw in range(draws):
                largest[draw] = max(largest[draw], rising[draw])
                smallest[draw] = min(smallest[draw], falling[draw])
    return (largest, smallest) if bounded else (rising, falling)


class Cuts(Restriction):
    """Rules that are +1 on a run of one sorted column: any run if ``bounded``, else one that ends the column.

    With ``signed``, their negatives belong to the class too.
    """

    def __init__(self, points: Floats, *, bounded: bool, signed: bool) -> None:
        self.points, self.bounded, self.signed = points, bounded, signed
        self.envelope = np.ones(len(points))
        self.orders = [np.argsort(column) for column in points.T]
        self.ends_tie = [
            np.append(np.diff(column[order]) > 0, True)
            for column, order in zip(points.T, self.orders, strict=True)
        ]

    def suprema(self, weights: NDArray[Any], absolute: bool) -> Floats:
        weights = np.ascontiguousarray(weights)
        total = weights.sum(axis=0, dtype=np.float64)
        best = np.full(weights.shape[1], -np.inf)
        for order, ends_tie in zip(self.orders, self.ends_tie, strict=True):
            largest, smallest = _extreme_runs(weights, order, ends_tie, self.bounded)
            best = np.maximum(best, 2 * largest - total)
            if absolute or self.signed:
                best = np.maximum(best, total - 2 * smallest)
        return best

    def best_rule(self, weights: Floats) -> Rule:
        """The rule with the largest Σᵢ wᵢ·f(xᵢ); among equals, the one on the earliest column."""
        signs = (1, -1) if self.signed else (1,)
        runs = (
            self._best_run(weights, feature, sign) for feature in range(len(self.orders)) for sign in signs
        )
        _, feature, start, stop, sign = max(runs, key=lambda run: run[0])
        edges = self._edges(feature)
        return Rule(feature, float(edges[start]), float(edges[stop]), sign)

    def labelings(self) -> NDArray[np.int8]:
        """Every distinct labeling, one a row."""
        inside = []
        for feature, column in enumerate(self.points.T):
            above = column > self._edges(feature)[:, None]
            starts, stops = np.triu_indices(len(above)) if self.bounded else (slice(None), -1)
            inside.append(above[starts] & ~above[stops])
        table = np.concatenate(inside + [~part for part in inside if self.signed])
        packed = np.ascontiguousarray(np.packbits(table, axis=1))
        _, distinct = np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)
        return 2 * table[distinct].astype(np.int8) - 1

    def _best_run(self, weights: Floats, feature: int, sign: int) -> tuple[float, int, int, int, int]:
        sums = sign * np.append(0.0, np.cumsum(weights[self.orders[feature]])[self.ends_tie[feature]])
        stop = int(np.argmax(sums - np.minimum.accumulate(sums))) if self.bounded else len(sums) - 1
        start = int(np.argmin(sums[: stop + 1]))
        return 2 * (sums[stop] - sums[start]) - sums[-1], feature, start, stop, sign

    def _edges(self, feature: int) -> Floats:
        """A cut between each two neighbouring values, and one at each infinity."""
        levels = self.points[self.orders[feature][self.ends_tie[feature]], feature]
        middles = levels[:-1] / 2 + levels[1:] / 2
        # Between adjacent floats the middle can round up to the higher one, which would not separate them.
        return np.concatenate([[-np.inf], np.where(middles < levels[1:], middles, levels[:-1]), [np.inf]])
