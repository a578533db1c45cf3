"""A loss bound to the targets and weights of some rows: all that any optimiser knows of the loss.

Arrays here are (n_outputs, n_rows), with one output for regression and for two classes. Rows come last
because sums over the few classes are then fast, and row weights broadcast.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from riskbound.arrays import Array, Rows
from riskbound.losses.base import Loss

if TYPE_CHECKING:
    from riskbound.losses.scalar import ScalarLoss


def of_rows(values: Array, rows: Rows) -> Array:
    """The entries for some rows. Plain indexing by an array would transpose their layout in memory."""
    return values[:, rows] if isinstance(rows, slice) else values.take(rows, axis=1)


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms of a weighted sum of losses, as functions of the scores.

    *Slopes* are the unweighted derivatives of the loss, which are also the dual variables. With an
    ``anchor`` of slopes and a ``width``, the terms stand for the loss with its kinks rounded.
    """

    loss: Loss
    targets: Array
    weights: Array
    anchor: Array | None = None
    width: float = 0.0

    @property
    def n_outputs(self) -> int:
        return self.targets.shape[0]

    def take(self, rows: Rows) -> Self:
        """The terms of some of the rows."""
        n_rows = self.targets.shape[1]
        if isinstance(rows, slice) and rows.indices(n_rows) == (0, n_rows, 1):
            return self
        anchor = None if self.anchor is None else of_rows(self.anchor, rows)
        return type(self)(
            self.loss, of_rows(self.targets, rows), of_rows(self.weights, rows), anchor, self.width
        )

    def smoothed(self, anchor: Array | None, width: float = 0.0) -> Self:
        """The augmented Lagrangian's terms around the slopes ``anchor``; with None, the true ones."""
        return self if anchor is self.anchor is None else replace(self, anchor=anchor, width=width)

    def evaluate(self, scores: Array) -> tuple[Array, Array]:
        """The weighted losses, and the slopes. A row's loss is the sum of its column."""
        raise NotImplementedError

    def gradient(self, slopes: Array) -> Array:
        """The weighted loss's derivative in each score."""
        raise NotImplementedError

    def curvature(self, scores: Array) -> Array:
        """Non-negative numbers that describe each row's Hessian, for ``bend`` and ``hessian_diagonal``."""
        raise NotImplementedError

    def bend(self, curvature: Array, change: Array) -> Array:
        """Each row's Hessian times its ``change`` of scores."""
        raise NotImplementedError

    def hessian_diagonal(self, curvature: Array) -> Array:
        """The weighted loss's second derivative in each score."""
        raise NotImplementedError

    def minorant(self, scores: Array, slopes: Array) -> float:
        """The total of the affine lower bounds with these slopes (Fenchel's inequality), at the scores."""
        raise NotImplementedError

    def imbalance(self, slopes: Array) -> Array:
        """The matrix by which a ``correction`` lowers the gradient's sum over rows, in ``rebalanced``."""
        raise NotImplementedError

    def rebalanced(self, slopes: Array, correction: Array) -> Array:
        """The slopes, each times a factor within 2·max|correction| of one."""
        raise NotImplementedError


class SeparableTerms(Terms):
    """Terms that apply one scalar loss to each of some affine functions of the scores, its *arguments*."""

    loss: "ScalarLoss"

    def arguments(self, scores: Array) -> Array:
        return self.forward(scores)

    def forward(self, change: Array) -> Array:
        """How the arguments change with the scores."""
        raise NotImplementedError

    def backward(self, pull: Array) -> Array:
        """The transpose of ``forward``."""
        return self.forward(pull)

    def evaluate(self, scores: Array) -> tuple[Array, Array]:
        t = self.arguments(scores)
        if self.anchor is None:
            return self.weights * self.loss.value(t), self.loss.derivative(t)
        values, slopes = self.loss.envelope(t, self.anchor, self.width)
        return self.weights * values, slopes

    def gradient(self, slopes: Array) -> Array:
        return self.backward(self.weights * slopes)

    def curvature(self, scores: Array) -> Array:
        t = self.arguments(scores)
        if self.anchor is None:
            return self.weights * np.maximum(self.loss.curvature(t), 0.0)
        return self.weights * np.maximum(self.loss.envelope_curvature(t, self.anchor, self.width), 0.0)

    def bend(self, curvature: Array, change: Array) -> Array:
        return self.backward(curvature * self.forward(change))

    def minorant(self, scores: Array, slopes: Array) -> float:
        lines = slopes * self.arguments(scores) - self.loss.conjugate(slopes)
        if self.anchor is not None:
            lines -= self.width / 2 * (slopes - self.anchor) ** 2
        return float(np.sum(self.weights * lines))

    def imbalance(self, slopes: Array) -> Array:
        size = self.weights * np.abs(slopes)
        return np.array([self.bend(size, unit[:, None]).sum(axis=1) for unit in np.eye(self.n_outputs)])

    def rebalanced(self, slopes: Array, correction: Array) -> Array:
        return slopes - np.abs(slopes) * self.forward(correction[:, None])


class DiagonalTerms(Terms):
    """Terms whose curvature is the diagonal of each row's Hessian, with nothing beside it."""

    def bend(self, curvature: Array, change: Array) -> Array:
        return curvature * change

    def hessian_diagonal(self, curvature: Array) -> Array:
        return curvature


class MarginTerms(DiagonalTerms, SeparableTerms):
    """φ(y·f), with targets y = ±1."""

    def forward(self, change: Array) -> Array:
        return self.targets * change


class ResidualTerms(DiagonalTerms, SeparableTerms):
    """φ(y − f)."""

    def arguments(self, scores: Array) -> Array:
        return self.targets - scores

    def forward(self, change: Array) -> Array:
        return -change
