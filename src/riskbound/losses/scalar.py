"""Losses of one number: a margin y·f for classification, or a residual y − f for regression."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from riskbound.arrays import Array
from riskbound.losses.base import Loss
from riskbound.losses.terms import MarginTerms, ResidualTerms, Terms

if TYPE_CHECKING:
    from riskbound.losses.custom import FunctionMarginLoss, FunctionResidualLoss

Formula = Callable[[Array], Array]
_BISECTIONS = 52


def central_difference(function: Formula, t: Array, step: float) -> Array:
    """The slope of ``function`` across a small interval around each ``t``."""
    half = step * np.maximum(1.0, np.abs(t))
    return (function(t + half) - function(t - half)) / (2 * half)


class ScalarLoss(Loss):
    """A loss φ(t) of one number. A subclass writes ``value``; further methods make fits faster.

    Formulas are NumPy ufunc code, applied to arrays entry by entry.
    """

    def value(self, t: Array) -> Array:
        """φ(t)."""
        raise NotImplementedError

    def derivative(self, t: Array) -> Array:
        """φ′(t), or any subgradient at a kink."""
        return central_difference(self.value, t, 1e-6)

    def curvature(self, t: Array) -> Array:
        """φ″(t)."""
        return central_difference(self.derivative, t, 1e-4)

    def conjugate(self, slope: Array) -> Array:
        """φ*(u) = sup u·t − φ(t), which is infinite where u is no slope of φ."""
        raise NotImplementedError

    def prox(self, t: Array, step: float) -> Array:
        """The z that minimises φ(z) + (z − t)²/(2·step), for convex φ."""
        near, far = t, t - step * self.derivative(t)
        low, high = np.minimum(near, far), np.maximum(near, far)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            too_high = middle + step * self.derivative(middle) > t
            low, high = np.where(too_high, low, middle), np.where(too_high, middle, high)
        return (low + high) / 2

    def envelope(self, t: Array, anchor: Array, width: float) -> tuple[Array, Array]:
        """Value and slope of max over u of u·t − φ*(u) − width·(u − anchor)²/2: φ with its kinks rounded."""
        nearest = self.prox(t + width * anchor, width)
        shift = (t - nearest) / width
        return self.value(nearest) + width * shift * (anchor + shift / 2), anchor + shift

    def envelope_curvature(self, t: Array, anchor: Array, width: float) -> Array:
        """The second derivative of ``envelope``."""
        half = 1e-4 * width * np.abs(anchor).max(initial=1e-3)
        slopes = [self.envelope(t + side * half, anchor, width)[1] for side in (1, -1)]
        return (slopes[0] - slopes[1]) / (2 * half)

    def lipschitz(self, radius: float = math.inf) -> float:
        """A Lipschitz constant of φ on [−radius, radius]. Unknown means infinite."""
        if not self.convex or math.isinf(radius):
            return math.inf
        return float(np.abs(self.derivative(np.array([-radius, radius], dtype=float))).max())

    def range(self, radius: float = math.inf) -> tuple[float, float]:
        """An interval that holds φ on [−radius, radius]. Unknown means infinite."""
        if not self.convex or math.isinf(radius):
            return 0.0, math.inf
        return 0.0, float(self.value(np.array([-radius, radius], dtype=float)).max())

    @property
    def has_conjugate(self) -> bool:
        return self.convex and type(self).conjugate is not ScalarLoss.conjugate


class MarginLoss(ScalarLoss):
    """A classification loss φ(y·f), for labels y = ±1 and scores f."""

    @staticmethod
    def from_function(
        function: Formula, derivative: Formula | None = None, **facts: Any
    ) -> "FunctionMarginLoss":
        """Make a loss from a NumPy function of the margin.

        ``facts`` may declare ``conjugate_function``, ``is_convex``, ``is_smooth``, ``lipschitz_constant``
        and ``maximum``. Undeclared convexity and smoothness are judged from the function's values.

        Examples
        --------
        >>> MarginLoss.from_function(lambda t: np.logaddexp(0, 1 - t)).convex
        True
        """
        from riskbound.losses.custom import FunctionMarginLoss

        return FunctionMarginLoss(function, derivative, **facts)

    @property
    def proper(self) -> bool:
        return self.convex and self.smooth and bool(self.derivative(np.zeros(1))[0] < 0)

    def probability(self, score: Array) -> Array:
        """The η = P(y = 1) for which ``score`` minimises η·φ(s) + (1 − η)·φ(−s). Needs a proper loss."""
        pull_up, pull_down = (np.maximum(-self.derivative(t), 0) for t in (score, -score))
        return pull_down / (pull_down + pull_up)

    def bind(self, signs: Array, weights: Array) -> Terms:
        """The weighted loss of each row, for labels ±1, as a function of its score."""
        return MarginTerms(self, signs[None], weights[None])


class ResidualLoss(ScalarLoss):
    """A regression loss φ(y − f)."""

    @staticmethod
    def from_function(
        function: Formula, derivative: Formula | None = None, **facts: Any
    ) -> "FunctionResidualLoss":
        """Make a loss from a NumPy function of the residual y − f, as in `MarginLoss.from_function`."""
        from riskbound.losses.custom import FunctionResidualLoss

        return FunctionResidualLoss(function, derivative, **facts)

    def bind(self, targets: Array, weights: Array) -> Terms:
        """The weighted loss of each row, as a function of its score."""
        return ResidualTerms(self, targets[None], weights[None])
