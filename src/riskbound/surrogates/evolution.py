"""Many small minimisations at once, from values alone: the covariance matrix adaptation evolution strategy.

It needs no derivative, and converges linearly on kinked functions too.
"""

from collections.abc import Callable

import numpy as np

from riskbound.arrays import Array

#: Takes (problems, candidates, dimension) points and the problems' numbers; gives a value for each point.
Objective = Callable[[Array, Array], Array]
_TOLERANCE = 2e-15


def minimise(objective: Objective, start: Array, step: Array, floor: float) -> tuple[Array, Array, Array]:
    """The best point of each problem, its value, and whether the search settled.

    Values are never negative. A search settles at zero, or when its candidates agree to rounding error,
    relative to their value or to ``floor``.
    """
    active = np.arange(len(start))
    best, least = start.copy(), objective(start[:, None], active)[:, 0]
    strategy, rng = _Strategy(start, step), np.random.default_rng(0)
    for _ in range(200 + 150 * start.shape[1]):
        # One draw serves every problem, so that a problem's answer does not depend on its companions.
        noise = rng.standard_normal((strategy.candidates, start.shape[1]))
        points = strategy.propose(noise)
        values = objective(points, active)
        ranking = np.argsort(values, axis=1, kind="stable")[:, : len(strategy.weights)]
        leaders = np.take_along_axis(values, ranking, axis=1)
        better = leaders[:, 0] < least[active]
        best[active[better]], least[active[better]] = points[better, ranking[better, 0]], leaders[better, 0]
        strategy.adapt(noise[ranking])
        unsettled = leaders[:, -1] - leaders[:, 0] > _TOLERANCE * np.maximum(leaders[:, 0], floor)
        unsettled &= least[active] > 0
        active = active[unsettled]
        if not active.size:
            break
        strategy.keep(unsettled)
    return best, least, ~np.isin(np.arange(len(start)), active)


class _Strategy:
    """A Gaussian for each problem, whose mean and square-root covariance follow the best candidates."""

    def __init__(self, start: Array, step: Array) -> None:
        dimension = start.shape[1]
        self.candidates = 12 + 6 * dimension
        weights = np.log((self.candidates // 2 + 0.5) / np.arange(1, self.candidates // 2 + 1))
        self.weights = weights / weights.sum()
        self.parents = 1 / np.sum(self.weights**2)
        self.path_rate = (self.parents + 2) / (dimension + self.parents + 5)
        self.shape_rate = min(0.6, 2 * self.parents / ((dimension + 2) ** 2 + self.parents))
        self.mean, self.path = start.copy(), np.zeros_like(start)
        self.root = step[:, None, None] * np.eye(dimension)

    def propose(self, noise: Array) -> Array:
        return self.mean[:, None] + noise @ self.root

    def adapt(self, chosen: Array) -> None:
        """Move towards the ``chosen`` draws, best first, and stretch along the directions that they took."""
        identity, rate = np.eye(chosen.shape[2]), self.path_rate
        drift = self.weights @ chosen
        self.mean += (drift[:, None] @ self.root)[:, 0]
        self.path = (1 - rate) * self.path + np.sqrt(rate * (2 - rate) * self.parents) * drift
        # Successive moves that line up call for longer steps, and moves that cancel for shorter ones.
        growth = np.exp(np.minimum(rate / 2 * (np.mean(self.path**2, axis=1) - 1), 1.0))
        spread = (chosen.transpose(0, 2, 1) * self.weights) @ chosen
        stretch = identity + self.shape_rate / 2 * (spread - identity)
        self.root = growth[:, None, None] * (stretch @ self.root)

    def keep(self, problems: Array) -> None:
        self.mean, self.path, self.root = self.mean[problems], self.path[problems], self.root[problems]
