"""The terms of the multiclass losses. Targets are one-hot columns."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from riskbound.arrays import Array
from riskbound.losses.margin import x_log_x
from riskbound.losses.terms import DiagonalTerms, SeparableTerms, Terms

if TYPE_CHECKING:
    from riskbound.losses.multiclass import MulticlassLoss


class SumToZeroTerms(SeparableTerms):
    """φ(−f_k) for each class k, on scores centred to sum to zero; the weights carry the costs."""

    def forward(self, change: Array) -> Array:
        return change.mean(axis=0) - change

    def hessian_diagonal(self, curvature: Array) -> Array:
        classes = self.n_outputs
        return curvature * (1 - 2 / classes) + curvature.sum(axis=0) / classes**2


class PairwiseTerms(SeparableTerms):
    """φ(f_y − f_k) for each class k; the weights carry the costs."""

    def forward(self, change: Array) -> Array:
        return (self.targets * change).sum(axis=0) - change

    def backward(self, pull: Array) -> Array:
        return self.targets * pull.sum(axis=0) - pull

    def hessian_diagonal(self, curvature: Array) -> Array:
        rivals = curvature * (1 - self.targets)
        return rivals + self.targets * rivals.sum(axis=0)


class NumericalTerms(DiagonalTerms):
    """Any multiclass loss, from its values alone. Only the diagonal of each row's Hessian is known."""

    loss: "MulticlassLoss"

    def evaluate(self, scores: Array) -> tuple[Array, Array]:
        above, below = self._nudged(scores, 1e-6)
        return self._weighted(scores)[None], (above - below) / 2e-6

    def gradient(self, slopes: Array) -> Array:
        return slopes

    def curvature(self, scores: Array) -> Array:
        above, below = self._nudged(scores, 1e-3)
        return np.abs(above + below - 2 * self._weighted(scores)) / 1e-6

    def _nudged(self, scores: Array, step: float) -> Array:
        units = np.eye(self.n_outputs)[:, :, None]
        return np.array([[self._weighted(scores + side * unit) for unit in units] for side in (step, -step)])

    def _weighted(self, scores: Array) -> Array:
        labels = self.targets.argmax(axis=0)
        if self.loss.takes_costs:  # the weights are then costs, in which a loss is linear
            return self.loss.value(scores.T, labels, self.weights.T)
        return self.weights.mean(axis=0) * self.loss.value(scores.T, labels)


class _SimplexTerms(Terms):
    """Losses whose slopes are a distribution over the classes, less the one-hot truth."""

    @cached_property
    def _own(self) -> tuple[Array, Array]:
        """The index of each row's true class."""
        return (np.arange(float(self.n_outputs)) @ self.targets).astype(np.intp), np.arange(
            self.targets.shape[1]
        )

    def gradient(self, slopes: Array) -> Array:
        return self.weights * slopes

    def bend(self, curvature: Array, change: Array) -> Array:
        bent = curvature * change
        bent -= curvature * (bent.sum(axis=0) / _positive(curvature.sum(axis=0)))
        return bent

    def hessian_diagonal(self, curvature: Array) -> Array:
        return curvature * (1 - curvature / _positive(curvature.sum(axis=0)))

    def imbalance(self, slopes: Array) -> Array:
        return self.gradient(slopes) @ self.targets.T

    def rebalanced(self, slopes: Array, correction: Array) -> Array:
        return slopes * (1 - correction @ self.targets)

    def _leads(self, scores: Array) -> Array:
        """How far each class's score is ahead of the true class's."""
        return scores - scores[self._own]

    def _slopes(self, shares: Array) -> Array:
        """Takes the truth from ``shares`` in place, without the rounding of a share near one."""
        shares[self._own] = 0.0
        shares[self._own] = -np.minimum(shares.sum(axis=0), 1.0)
        return shares


class SoftmaxTerms(_SimplexTerms):
    """ln Σ exp(f_k) − f_y."""

    def evaluate(self, scores: Array) -> tuple[Array, Array]:
        shares, log_total = softmax(scores)
        return self.weights * (log_total - scores[self._own]), self._slopes(shares)

    def curvature(self, scores: Array) -> Array:
        return self.weights * softmax(scores)[0]

    def minorant(self, scores: Array, slopes: Array) -> float:
        return float(np.sum(self.weights * (slopes * self._leads(scores) - x_log_x(slopes + self.targets))))


class MulticlassHingeTerms(_SimplexTerms):
    """max over k of f_k − f_y + [k ≠ y]."""

    def evaluate(self, scores: Array) -> tuple[Array, Array]:
        violations = self._violations(scores)
        slopes = self._slopes(self._shares(violations))
        return self.weights * self._lines(violations, slopes), slopes

    def curvature(self, scores: Array) -> Array:
        if self.anchor is None:
            return np.zeros_like(scores)
        tied = self._shares(self._violations(scores)) > 0
        return tied * (tied.sum(axis=0) > 1) * (self.weights / self.width)

    def minorant(self, scores: Array, slopes: Array) -> float:
        if (slopes + self.targets).min(initial=0.0) < 0:
            return -np.inf
        return float(np.sum(self.weights * self._lines(self._violations(scores), slopes)))

    def _violations(self, scores: Array) -> Array:
        return self._leads(scores) + (1 - self.targets)

    def _shares(self, violations: Array) -> Array:
        if self.anchor is None:
            return (np.arange(self.n_outputs)[:, None] == violations.argmax(axis=0)).astype(float)
        return _onto_simplex(self.targets + self.anchor + violations / self.width)

    def _lines(self, violations: Array, slopes: Array) -> Array:
        lines = slopes * violations
        return lines if self.anchor is None else lines - self.width / 2 * (slopes - self.anchor) ** 2


def softmax(scores: Array) -> tuple[Array, Array]:
    """The distribution proportional to exp(scores) in each column, and the logarithm of its normaliser."""
    top = scores.max(axis=0)
    shares = scores - top
    np.exp(shares, out=shares)
    total = shares.sum(axis=0)
    shares /= total
    return shares, top + np.log(total)


def _onto_simplex(points: Array) -> Array:
    """The nearest distribution to each column."""
    points = points - points.max(axis=0)
    counts = np.arange(1, len(points) + 1)[:, None]
    level = ((np.cumsum(np.sort(points, axis=0)[::-1], axis=0) - 1) / counts).max(axis=0)
    return np.maximum(points - level, 0.0)


def _positive(totals: Array) -> Array:
    return np.maximum(totals, np.finfo(totals.dtype).tiny)
