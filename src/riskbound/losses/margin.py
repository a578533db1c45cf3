"""The built-in classification losses of the margin t = y·f."""

import math

import numpy as np

from riskbound.arrays import Array
from riskbound.losses.piecewise import PiecewiseQuadratic
from riskbound.losses.scalar import MarginLoss

_LARGEST_EXPONENT = 700.0  # exp overflows just past 709


def x_log_x(x: Array) -> Array:
    """x·ln x, extended by 0 at 0 and by infinity below it."""
    return np.where(x >= 0, x * np.log(np.maximum(x, 1e-300)), np.inf)


class Hinge(PiecewiseQuadratic, MarginLoss):
    """(1 − t)₊, the loss of the support vector machine."""

    knot = 1.0
    slopes = (-1.0, 0.0)


class SquaredHinge(PiecewiseQuadratic, MarginLoss):
    """(1 − t)₊²."""

    knot = 1.0
    slopes = (-math.inf, 0.0)
    softness = 0.5


class SquaredMargin(PiecewiseQuadratic, MarginLoss):
    """(1 − t)², which is least squares on labels ±1."""

    knot = 1.0
    slopes = (-math.inf, math.inf)
    softness = 0.5


class Perceptron(PiecewiseQuadratic, MarginLoss):
    """(−t)₊. The zero function minimises it, so it trains by the perceptron rule instead."""

    slopes = (-1.0, 0.0)


class Logistic(MarginLoss):
    """ln(1 + e^(−t))."""

    convex = True
    attains_minimum = False

    def value(self, t: Array) -> Array:
        return np.log1p(np.exp(-np.abs(t))) - np.minimum(t, 0.0)

    def derivative(self, t: Array) -> Array:
        return -1.0 / (1.0 + np.exp(np.minimum(t, _LARGEST_EXPONENT)))

    def curvature(self, t: Array) -> Array:
        odds = np.exp(-np.abs(t))
        return odds / (1.0 + odds) ** 2

    def conjugate(self, slope: Array) -> Array:
        return x_log_x(-slope) + x_log_x(1.0 + slope)

    def lipschitz(self, radius: float = math.inf) -> float:
        return min(1.0, super().lipschitz(radius))


class Exponential(MarginLoss):
    """e^(−t), the loss of AdaBoost."""

    convex = True
    attains_minimum = False

    def value(self, t: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(-t)

    def derivative(self, t: Array) -> Array:
        return -np.exp(np.minimum(-t, _LARGEST_EXPONENT))

    def curvature(self, t: Array) -> Array:
        return np.exp(np.minimum(-t, _LARGEST_EXPONENT))

    def conjugate(self, slope: Array) -> Array:
        return x_log_x(-slope) + slope

    def lipschitz(self, radius: float = math.inf) -> float:
        return self.range(radius)[1]


class Sigmoid(MarginLoss):
    """1 − tanh t. It is bounded and not convex, so a fit starts from the logistic one and claims no gap."""

    attains_minimum = False

    def value(self, t: Array) -> Array:
        return 2.0 / (1.0 + np.exp(np.minimum(2.0 * t, _LARGEST_EXPONENT)))

    def derivative(self, t: Array) -> Array:
        return -self.value(t) * self.value(-t)

    def curvature(self, t: Array) -> Array:
        return -2.0 * np.tanh(t) * self.derivative(t)

    def lipschitz(self, radius: float = math.inf) -> float:
        return 1.0

    def range(self, radius: float = math.inf) -> tuple[float, float]:
        return 0.0, float(self.value(np.array(-radius)))
