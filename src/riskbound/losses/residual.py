"""The built-in regression losses of the residual t = y − f."""

import math
from numbers import Real

import numpy as np

from riskbound.arrays import Array
from riskbound.losses.piecewise import PiecewiseQuadratic
from riskbound.losses.scalar import ResidualLoss


class Squared(PiecewiseQuadratic, ResidualLoss):
    """(y − f)², whose minimiser is the conditional mean."""

    slopes = (-math.inf, math.inf)
    softness = 0.5

    # With no straight piece, the general formulas would clip for nothing.
    def value(self, t: Array) -> Array:
        return t * t

    def derivative(self, t: Array) -> Array:
        return 2.0 * t

    def conjugate(self, slope: Array) -> Array:
        return slope * slope / 4


class Absolute(PiecewiseQuadratic, ResidualLoss):
    """|y − f|, whose minimiser is the conditional median."""

    slopes = (-1.0, 1.0)


class Huber(PiecewiseQuadratic, ResidualLoss):
    """t² while |t| ≤ ``threshold``, and 2·threshold·|t| − threshold² beyond, in the target's own units."""

    softness = 0.5

    def __init__(self, threshold: float = 1.0) -> None:
        if not (isinstance(threshold, Real) and 0 < threshold < math.inf):
            raise ValueError(f"Huber's threshold must be a positive number, not {threshold!r}.")
        self.threshold: float = threshold

    @property
    def slopes(self) -> tuple[float, float]:
        return -2.0 * self.threshold, 2.0 * self.threshold


class Quantile(PiecewiseQuadratic, ResidualLoss):
    """max(level·t, (level − 1)·t), whose minimiser is the conditional quantile at ``level``."""

    def __init__(self, level: float = 0.5) -> None:
        if not (isinstance(level, Real) and 0 < level < 1):
            raise ValueError(f"A quantile's level must lie strictly between 0 and 1, not {level!r}.")
        self.level: float = level

    @property
    def slopes(self) -> tuple[float, float]:
        return self.level - 1.0, float(self.level)


class Power(ResidualLoss):
    """|y − f|^p, for p ≥ 1."""

    convex = True

    def __init__(self, p: float = 1.5) -> None:
        if not (isinstance(p, Real) and 1 <= p < math.inf):
            raise ValueError(f"The power p must be at least 1, where the loss is convex, not {p!r}.")
        self.p: float = p

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return self.p > 1

    @property
    def corner_width(self) -> float:
        return (
            0.0 if self.p < 1.45 else math.inf
        )  # near 1, the corner at zero is too sharp for Newton's method

    def value(self, t: Array) -> Array:
        return np.abs(t) ** self.p

    def derivative(self, t: Array) -> Array:
        return self.p * np.sign(t) * np.abs(t) ** (self.p - 1)

    def curvature(self, t: Array) -> Array:
        size = np.abs(t)
        least = 1e-7 * size.max(initial=0.0) or 1.0  # below p = 2 the curvature at zero is infinite
        return self.p * (self.p - 1) * np.maximum(size, least) ** (self.p - 2)

    def conjugate(self, slope: Array) -> Array:
        if self.p == 1:
            return Absolute().conjugate(slope)
        return (self.p - 1) * (np.abs(slope) / self.p) ** (self.p / (self.p - 1))

    def envelope(self, t: Array, anchor: Array, width: float) -> tuple[Array, Array]:
        return Absolute().envelope(t, anchor, width) if self.p == 1 else super().envelope(t, anchor, width)

    def lipschitz(self, radius: float = math.inf) -> float:
        return float(self.p * radius ** (self.p - 1))
