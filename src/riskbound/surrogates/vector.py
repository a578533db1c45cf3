"""The conditional risk Σ p_y·loss(scores, y) of a multiclass loss, minimised from its values alone."""

from typing import NamedTuple

import numpy as np

from riskbound.arrays import Array
from riskbound.losses import MulticlassLoss
from riskbound.surrogates.conditional import CLEARLY, HUGE, measure_precision
from riskbound.surrogates.evolution import minimise

MOST_CLASSES = 12
_STARTS = 2000


class Minima(NamedTuple):
    """The best scores of each problem, their conditional risk, and whether the search settled."""

    scores: Array
    risks: Array
    settled: Array


class VectorRisk:
    """The conditional risk of ``loss``, on scores of size up to ``reach``.

    A search stays among the scores that rank one class first. Its coordinates are the others' distances
    behind that class and, if the loss depends on it, the leading score. So a tie is an ordinary point.
    """

    def __init__(self, loss: MulticlassLoss, n_classes: int, costs: Array | None, reach: float) -> None:
        if n_classes > MOST_CLASSES:
            raise ValueError(f"A search covers at most {MOST_CLASSES} classes. Ask with a smaller n_classes.")
        self.loss, self.n_classes, self.costs, self.reach = loss, n_classes, costs, reach
        self.at_zero = float(self.losses(np.zeros(n_classes)).max())
        first = np.eye(n_classes)[0]
        self._precision = measure_precision(lambda t: self.losses(np.outer(t, first)).sum(axis=1))
        rng = np.random.default_rng(0)
        probes = rng.standard_normal((50, n_classes))
        shifted = self.losses(probes + rng.standard_normal((50, 1)))
        self.ignores_shifts = np.allclose(self.losses(probes), shifted, rtol=1e-10, atol=0)
        sizes = np.geomspace(0.03, reach, _STARTS)[:, None]
        shape = (_STARTS, n_classes - self.ignores_shifts)
        self._starts = sizes * rng.standard_normal(shape) * (rng.random(shape) < 0.7)
        self._starts[0] = 0.0

    def losses(self, scores: Array) -> Array:
        """The loss of each vector of scores under each true class, in the shape of ``scores``."""
        classes = self.n_classes
        rows = np.tile(scores.reshape(-1, classes).T, classes).T
        labels = np.repeat(np.arange(classes), len(rows) // classes)
        extra = () if self.costs is None else (self.costs[labels],)
        with np.errstate(all="ignore"):
            values = np.asarray(self.loss.value(rows, labels, *extra), dtype=float)
        if values.shape != labels.shape:
            raise ValueError(
                f"The loss returned shape {values.shape} for {len(labels)} rows. Give one value a row."
            )
        if not (valid := values >= 0).all():
            row = int(np.argmin(valid))
            raise ValueError(
                f"The loss is {values[row]:g} at scores {rows[row].round(4).tolist()} with true class "
                f"{labels[row]}. A loss must be a number everywhere, never NaN and never negative."
            )
        return np.minimum(values, HUGE).reshape(classes, -1).T.reshape(scores.shape)

    def __call__(self, probabilities: Array, scores: Array) -> Array:
        return np.einsum("...k,...k->...", probabilities, self.losses(scores))

    def noise(self, risks: Array) -> Array:
        """How far a settled search can be from the minimum."""
        return CLEARLY * self._precision * np.maximum(risks, self.at_zero)

    def minimise(self, probabilities: Array, decisions: Array, tries: int = 1) -> Minima:
        """For each row of probabilities, the best scores that rank its decision first, ties included.

        Each try starts from the best point in its own range of score sizes.
        """
        start: Array = np.empty((len(decisions), tries, self._starts.shape[1]))
        for decision in np.unique(decisions):
            rows = decisions == decision
            losses = self.losses(self._scores(self._starts[None], decision[None])[0])
            for attempt, part in enumerate(np.array_split(np.arange(_STARTS), tries)):
                start[rows, attempt] = self._starts[part[(probabilities[rows] @ losses[part].T).argmin(1)]]
        start = start.reshape(-1, start.shape[2])
        chances, leaders = np.repeat(probabilities, tries, axis=0), np.repeat(decisions, tries)
        points, risks, settled = minimise(
            lambda points, rows: self(chances[rows, None], self._scores(points, leaders[rows])),
            start,
            step=0.3 * np.maximum(np.abs(start).max(axis=1), 1.0),
            floor=self.at_zero,
        )
        best = risks.reshape(-1, tries).argmin(axis=1) + tries * np.arange(len(decisions))
        scores = self._scores(points[best, None], decisions)[:, 0]
        if self.ignores_shifts:
            scores -= scores.mean(axis=1, keepdims=True)
        return Minima(scores, risks[best], settled.reshape(-1, tries).max(axis=1))

    def best_scores(self, probabilities: Array) -> Array:
        """A minimiser at one distribution."""
        scores, risks, settled = self.by_decision(probabilities)
        best = risks.argmin()
        if not settled[best]:
            raise ValueError("The search for the best scores did not converge. Ask with fewer classes.")
        return scores[best]

    def by_decision(self, probabilities: Array) -> Minima:
        """A careful search at one distribution, for each decision in turn, with scores as round as can be."""
        classes = self.n_classes
        tries = 1 if self.loss.convex else 4
        scores, risks, settled = self.minimise(
            np.tile(probabilities, (classes, 1)), np.arange(classes), tries
        )
        for decimals in range(8, -1, -1):
            rounded = scores.round(decimals) + 0.0
            values = self(probabilities, rounded)
            as_good = values <= risks + self.noise(risks) / CLEARLY
            scores[as_good], risks[as_good] = rounded[as_good], values[as_good]
        return Minima(scores, risks, settled)

    def _scores(self, points: Array, decisions: Array) -> Array:
        """From (problems, candidates, coordinates) to (problems, candidates, classes)."""
        classes = self.n_classes
        ranked = np.zeros((*points.shape[:2], classes))
        ranked[..., 1:] = -np.abs(points[..., : classes - 1])
        if not self.ignores_shifts:
            ranked += points[..., -1:]
        places = (np.arange(classes) - decisions[:, None, None]) % classes
        return np.take_along_axis(ranked.clip(-self.reach, self.reach), places, axis=2)
