"""The conditional risk η·φ(s) + (1 − η)·φ(−s) of a margin loss, minimised from the loss's values alone.

Negating the score swaps η and 1 − η, so every search runs over s ≥ 0 only.
"""

import math

import numpy as np

from riskbound.arrays import Array
from riskbound.losses import MarginLoss
from riskbound.losses.scalar import Formula

#: A difference counts as real when it is this many times what rounding could explain.
CLEARLY = 1e3
FIRST_REACH, _LAST_REACH = 100.0, 1e15
HUGE = 1e300  # stands for an infinite loss, so that a probability of zero cancels it
_ZOOM = np.linspace(0, 1, 17)
_ZOOMS = 17  # each narrows a bracket eightfold, which ends at the spacing of floats
_BASINS = 3
_BLOCK = 512


class ConditionalRisk:
    """The conditional risk of ``loss``, whose ``value`` must refuse NaN and negative results.

    Attributes
    ----------
    reach : float
        The largest score examined: where the loss has left φ(0), and both tails have stopped falling.
    grid, right, wrong : array
        Scores from 0 to ``reach``, with φ(grid) and φ(−grid).
    """

    def __init__(self, loss: MarginLoss) -> None:
        self.loss = loss
        self.at_zero = float(self.value(np.zeros(1))[0])
        self._precision = measure_precision(self.value)
        self.reach = self._find_reach()
        powers = 2 ** np.arange(-70, math.log2(self.reach), 1 / 8)
        self.grid = np.unique(np.concatenate([powers, np.arange(0, 8, 1 / 64), [self.reach]]))
        self.right, self.wrong = self.value(self.grid), self.value(-self.grid)

    def value(self, margins: Array) -> Array:
        """φ, which is only ever handed a flat array."""
        with np.errstate(all="ignore"):
            return np.minimum(self.loss.value(margins.ravel()), HUGE).reshape(margins.shape)

    def __call__(self, eta: Array | float, scores: Array) -> Array:
        return eta * self.value(scores) + (1 - eta) * self.value(-scores)

    def rounding(self, risk: Array | float = 0.0) -> Array:
        """How far rounding can move a conditional risk of this size."""
        return self._precision * np.maximum(risk, self.at_zero)

    def half_minimum(self, eta: Array) -> tuple[Array, Array]:
        """For each η, the best score among s ≥ 0 and its conditional risk."""
        flat = eta.ravel()
        scores, risks = np.empty_like(flat), np.empty_like(flat)
        for start in range(0, len(flat), _BLOCK):
            block = slice(start, start + _BLOCK)
            found, values = self._local_minima(flat[block])
            scores[block], risks[block] = found[np.arange(len(found)), values.argmin(axis=1)], values.min(1)
        return scores.reshape(eta.shape), risks.reshape(eta.shape)

    def minimisers(self, eta: float) -> list[tuple[float, float]]:
        """The intervals of best scores, in ascending order."""
        above, below = self._local_minima(np.array([eta, 1 - eta]))[0]
        scores = np.unique(np.concatenate([self.grid, -self.grid, above, -below]))
        risks = self(eta, scores)
        least = risks.min()
        # How the set of good scores grows between two levels tells a flat floor from a point or an asymptote.
        levels = least * (1 + self._precision), least + CLEARLY * self.rounding(least)
        tight, loose = (risks <= level for level in levels)
        valleys = np.cumsum(~loose)
        intervals = []
        for valley in np.unique(valleys[tight]):
            runs = [np.flatnonzero(inside & (valleys == valley)) for inside in (tight, loose)]
            ends = np.array([[run[0], run[-1]] for run in runs])
            beyond = np.clip(ends + np.array([-1, 1]), 0, len(scores) - 1)
            edges = self._edges(eta, scores[ends], scores[beyond], np.array(levels)[:, None])
            intervals.append(self._floor(*edges.ravel()))
        return intervals

    def _local_minima(self, eta: Array) -> tuple[Array, Array]:
        """The bottoms of the deepest few valleys for each η, with their risks."""
        risks = np.column_stack([eta, 1 - eta]) @ np.array([self.right, self.wrong])
        places = risks.argmin(axis=1)[:, None]
        if not self.loss.convex:
            places = np.column_stack([places, self._deepest_valleys(risks)])
        best, least = self.grid[places], np.take_along_axis(risks, places, axis=1)
        low, high = (self.grid[np.clip(places + step, 0, len(self.grid) - 1)] for step in (-1, 1))
        for _ in range(_ZOOMS):
            width = high - low
            values = self(eta[:, None, None], low[..., None] + width[..., None] * _ZOOM)
            place, value = values.argmin(axis=-1), values.min(axis=-1)
            best, least = np.where(value < least, low + width * _ZOOM[place], best), np.minimum(value, least)
            low, high = (low + width * _ZOOM[np.clip(place + step, 0, len(_ZOOM) - 1)] for step in (-1, 1))
        return best, least

    def _deepest_valleys(self, risks: Array) -> Array:
        """The lowest places where a rise starts after a fall. Steps as small as rounding are neither."""
        steps = np.diff(risks, axis=1, append=np.inf)
        noise, places = self.rounding(risks), np.arange(1, risks.shape[1] + 1, dtype=np.int16)
        rises = steps > noise
        last_rise, last_fall = (np.maximum.accumulate(places * s, axis=1) for s in (rises, steps < -noise))
        rises[:, 1:] &= (last_fall >= last_rise)[:, :-1]
        return np.argpartition(np.where(rises, risks, np.inf), _BASINS, axis=1)[:, :_BASINS]

    def _edges(self, eta: float, inside: Array, outside: Array, levels: Array) -> Array:
        """The last scores, going from ``inside`` to ``outside``, whose risk stays within the levels."""
        for _ in range(_ZOOMS - 4):
            width = outside - inside
            stays = self(eta, inside[..., None] + width[..., None] * _ZOOM[1:-1]) <= levels[..., None]
            place = stays.cumprod(axis=-1).sum(axis=-1)
            inside, outside = inside + width * _ZOOM[place], inside + width * _ZOOM[place + 1]
        return inside

    def _floor(self, low: float, high: float, loose_low: float, loose_high: float) -> tuple[float, float]:
        """What a valley's edges at the tight and at the loose level say of its exact floor."""
        if high == self.reach:
            return self._plateau_start(low, loose_low), math.inf
        if low == -self.reach:
            return -math.inf, -self._plateau_start(-high, -loose_high)
        if loose_high - loose_low >= 3 * (high - low):
            low = high = (low + high) / 2
        return _tidy(low), _tidy(high)

    def _plateau_start(self, edge: float, loose_edge: float) -> float:
        if edge == -self.reach:
            return -math.inf
        asymptote = edge > self.grid[-2] or 0 < loose_edge < 0.95 * edge
        return math.inf if asymptote else _tidy(edge)

    def _find_reach(self) -> float:
        reach = FIRST_REACH
        while reach < _LAST_REACH:
            near, far = self.value(np.outer([0.9, 1], [-reach, reach]))
            if (near - far <= self.rounding() / 16).all() and (far != self.at_zero).any():
                break
            reach *= 2
        return reach


def measure_precision(function: Formula) -> float:
    """A generous relative rounding error of a loss near zero, which float32 or cancellation makes coarse."""
    small = 2.0 ** np.arange(-70, 0)
    at_zero, *nearby = function(np.concatenate([[0.0], small, -small]))
    changes = np.abs(nearby - at_zero)
    steps = changes[(changes > 0) & (changes < 1e-6 * at_zero)]
    return 16 * max(float(np.finfo(float).eps), steps.min() / at_zero if steps.size else 0.0)


def _tidy(score: float) -> float:
    """Drop the digits that a search on values cannot know."""
    return float(f"{score:.10g}") + 0.0
