"""The family of losses made of straight and parabolic pieces, each derived from three declared facts."""

import math

import numpy as np

from riskbound.arrays import Array
from riskbound.losses.scalar import ScalarLoss


class PiecewiseQuadratic(ScalarLoss):
    """φ(t) = max over u in ``slopes`` of u·(t − knot) − softness·u²/2.

    Attributes
    ----------
    knot : float
        Where the loss bends.
    slopes : (float, float)
        The least and greatest slope, which enclose zero.
    softness : float
        One over the curvature of the parabolic piece; 0 makes a kink.
    """

    convex = True
    knot = 0.0
    softness = 0.0

    @property
    def slopes(self) -> tuple[float, float]:
        raise NotImplementedError

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return self.softness > 0

    @property
    def corner_width(self) -> float:
        return self.softness

    def value(self, t: Array) -> Array:
        slope = self.derivative(t)
        return slope * (t - self.knot - self.softness / 2 * slope) + 0.0  # adding zero turns −0 into 0

    def derivative(self, t: Array) -> Array:
        low, high = self.slopes
        if self.smooth:
            return np.minimum(np.maximum((t - self.knot) / self.softness, low), high)
        return low * (t <= self.knot) + high * (t > self.knot)

    def curvature(self, t: Array) -> Array:
        return self._parabola_curvature(t - self.knot, self.softness) if self.smooth else np.zeros_like(t)

    def conjugate(self, slope: Array) -> Array:
        low, high = self.slopes
        return np.where(
            (low <= slope) & (slope <= high), slope * (self.knot + self.softness / 2 * slope), np.inf
        )

    def envelope(self, t: Array, anchor: Array, width: float) -> tuple[Array, Array]:
        low, high = self.slopes
        excess = t - self.knot + width * anchor
        softness = self.softness + width
        slope = np.minimum(np.maximum(excess / softness, low), high)
        return slope * (excess - softness / 2 * slope) - width / 2 * anchor**2, slope

    def envelope_curvature(self, t: Array, anchor: Array, width: float) -> Array:
        return self._parabola_curvature(t - self.knot + width * anchor, self.softness + width)

    def lipschitz(self, radius: float = math.inf) -> float:
        steepest = max(-self.slopes[0], self.slopes[1])
        return min(steepest, super().lipschitz(radius)) if self.smooth else steepest

    def _parabola_curvature(self, excess: Array, softness: float) -> Array:
        low, high = self.slopes
        return ((low * softness <= excess) & (excess <= high * softness)) / softness
