"""Losses made from a user's function."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from riskbound.arrays import Array
from riskbound.losses.multiclass import MulticlassLoss, checked_rows
from riskbound.losses.scalar import Formula, MarginLoss, ResidualLoss, ScalarLoss

_FAR = np.geomspace(8.5, 100, 60)
_GRID = np.concatenate([-_FAR[::-1], np.linspace(-8, 8, 1025), _FAR])


class FunctionLoss(ScalarLoss):
    """A loss given by its values, and optionally by its derivative and further facts.

    A gap needs ``conjugate_function``, and a uniform bound needs ``lipschitz_constant`` or ``maximum``:
    nothing that is proven rests on a fact judged from values.
    """

    def __init__(
        self,
        function: Formula,
        derivative_function: Formula | None = None,
        conjugate_function: Formula | None = None,
        is_convex: bool | None = None,
        is_smooth: bool | None = None,
        lipschitz_constant: float = math.inf,
        maximum: float = math.inf,
    ) -> None:
        self.function = function
        self.derivative_function = derivative_function
        self.conjugate_function = conjugate_function
        self.is_convex = is_convex
        self.is_smooth = is_smooth
        self.lipschitz_constant = lipschitz_constant
        self.maximum = maximum

        values = self._values_on_grid()
        finite = np.isfinite(values)
        points, values = _GRID[finite], values[finite]
        slopes = np.diff(values) / np.diff(points)
        self._check_declared_facts(values, slopes)
        self.convex = _never_falls(slopes) if is_convex is None else is_convex
        self.smooth = not _has_kink(self.value, points) if is_smooth is None else is_smooth
        self.attains_minimum = bool(np.argmin(values) < len(values) - 1)

    def value(self, t: Array) -> Array:
        with np.errstate(over="ignore"):
            values = np.asarray(self.function(t), dtype=float)
        if values.shape != np.shape(t):
            raise ValueError(
                f"The loss returned shape {values.shape} for an input of shape {np.shape(t)}. "
                "It must give one value for each entry: use np.maximum rather than np.max, and do not sum."
            )
        valid = (values >= 0) | np.isnan(t)
        if not valid.all():
            raise ValueError(
                f"The loss is {values[~valid][0]:g} at {np.asarray(t)[~valid][0]:g}. "
                "A loss must be a number everywhere, never NaN and never negative."
            )
        return values

    def derivative(self, t: Array) -> Array:
        return super().derivative(t) if self.derivative_function is None else self.derivative_function(t)

    def conjugate(self, slope: Array) -> Array:
        return super().conjugate(slope) if self.conjugate_function is None else self.conjugate_function(slope)

    @property
    def has_conjugate(self) -> bool:
        return self.convex and self.conjugate_function is not None

    def lipschitz(self, radius: float = math.inf) -> float:
        return self.lipschitz_constant

    def range(self, radius: float = math.inf) -> tuple[float, float]:
        if math.isinf(self.lipschitz_constant):
            return 0.0, self.maximum
        return 0.0, min(self.maximum, float(self.value(np.zeros(1))[0]) + self.lipschitz_constant * radius)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({getattr(self.function, '__name__', 'function')})"

    def _values_on_grid(self) -> Array:
        try:
            with np.errstate(all="ignore"):
                self.function(_GRID)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The loss must accept a NumPy array, but it raised: {error} "
                "Write it with NumPy functions, such as np.maximum, np.where and np.exp."
            ) from error
        with np.errstate(all="ignore"):
            values = self.value(_GRID)
        if not np.isfinite(values[np.abs(_GRID) <= 1]).all():
            raise ValueError(
                "The loss is infinite between −1 and 1, where every fit starts. It must be finite there."
            )
        return values

    def _check_declared_facts(self, values: Array, slopes: Array) -> None:
        if values.max() > self.maximum:
            raise ValueError(
                f"The loss reaches {values.max():g}, above its declared maximum of {self.maximum:g}."
            )
        steepest = np.abs(slopes).max()
        if steepest > self.lipschitz_constant * (1 + 1e-9):
            raise ValueError(
                f"The loss has a slope of {steepest:g}, above its declared Lipschitz constant "
                f"of {self.lipschitz_constant:g}."
            )
        if self.is_convex and not _never_falls(slopes):
            raise ValueError("The loss is declared convex, but its slope falls somewhere. Drop is_convex.")
        if self.derivative_function is not None:
            inner = np.linspace(-4, 4, 50) + 1e-3 * math.pi  # clear of the round numbers where kinks sit
            if not np.allclose(self.derivative(inner), super().derivative(inner), rtol=1e-3, atol=1e-6):
                raise ValueError(
                    "The derivative does not match the loss's own slope. Correct it, or leave it out."
                )


class FunctionMarginLoss(FunctionLoss, MarginLoss):
    """What `MarginLoss.from_function` returns."""


class FunctionResidualLoss(FunctionLoss, ResidualLoss):
    """What `ResidualLoss.from_function` returns."""


class FunctionMulticlassLoss(MulticlassLoss):
    """What `MulticlassLoss.from_function` returns."""

    def __init__(self, function: Callable[[Array, Array], Array]) -> None:
        self.function = function

    def value(self, scores: ArrayLike, labels: ArrayLike, costs: ArrayLike | None = None) -> Array:
        if costs is not None:
            raise ValueError("A loss made from a function has no place for costs. Use SumToZero, which has.")
        scores, labels = checked_rows(scores, labels)
        values = np.asarray(self.function(scores, labels), dtype=float)
        if values.shape != labels.shape:
            raise ValueError(
                f"The loss returned shape {values.shape} for {len(labels)} rows. Give one value a row."
            )
        if not (values >= 0).all():
            raise ValueError("The loss returned NaN or a negative value. It must be zero or more everywhere.")
        return values


def _never_falls(slopes: Array) -> bool:
    return bool((np.diff(slopes) >= -1e-9 * np.maximum(1.0, np.abs(slopes[1:]))).all())


def _has_kink(function: Formula, points: Array) -> bool:
    """Zoom in on the sharpest bend of each stretch: only at a kink does the change of slope not shrink."""
    left, right = points[:-2], points[2:]
    for _ in range(6):
        grid = np.linspace(left, right, 17)
        slopes = np.diff(function(grid), axis=0) / (grid[1] - grid[0])
        bends = np.abs(np.diff(slopes, axis=0))
        sharpest = bends.argmax(axis=0)[None]
        left, right = (np.take_along_axis(grid, sharpest + offset, axis=0)[0] for offset in (0, 2))
    return bool((bends.max(axis=0) > 5e-3 * np.maximum(1.0, np.abs(slopes).max(axis=0))).any())
