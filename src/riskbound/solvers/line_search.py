"""Choosing how far to go along a direction."""

import math
from collections.abc import Callable

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import Point

_ROUNDING = 1e-14
_L1_ROUNDING = 1e-11
_FLAT_ENOUGH = 0.1
_LONGEST = 64.0
_TRIES = 40


def search(
    point: Point, direction: Array, l2: float, patience: float, l1: float = 0.0
) -> tuple[Point, float] | None:
    """A lower point of risk + l2·‖w‖² along ``direction``, and the share of it taken; None if there is none.

    The full step is kept if it leaves at most ``patience`` times the first slope. A further l1·‖w‖₁ is
    replaced by its chord, which lies above it up to the full step, so no longer one is tried.
    """
    coef, change = point.coef, point.risk.coef(direction)
    cross, square = l2 * float(np.vdot(coef, change)), l2 * float(np.vdot(change, change))
    if l1:
        cross += l1 / 2 * float(np.sum(np.abs(coef + change) - np.abs(coef)))
    first_slope = float(np.vdot(point.gradient, direction)) + 2 * cross
    if not first_slope < 0:
        return None
    ceiling = _ROUNDING * (abs(point.value) + l2 * float(np.vdot(coef, coef)))
    if l1:  # its gap needs steps so small that only the slopes can judge them
        ceiling += _L1_ROUNDING * (abs(point.value) + l1 * float(np.abs(coef).sum()))

    def with_penalty(share: float, value: float, slope: float) -> tuple[float, float]:
        rise = value - point.value + share * (2 * cross + share * square)
        return rise, slope + 2 * (cross + share * square)

    trial = point.moved_to(point.params + direction)
    with np.errstate(all="ignore"):
        rise, slope = with_penalty(1.0, trial.value, float(np.vdot(trial.gradient, direction)))
    if rise <= ceiling and (slope if l1 else abs(slope)) <= -patience * first_slope:
        return trial, 1.0
    share = _flat_share(lambda t: with_penalty(t, *trial.along(t)), first_slope, (rise, slope), ceiling)
    if share == 0:
        return None
    return (trial if share == 1 else point.moved_to(point.params + share * direction)), share


def _flat_share(
    line: Callable[[float], tuple[float, float]],
    first_slope: float,
    at_one: tuple[float, float],
    ceiling: float,
) -> float:
    """A share with no rise and a nearly flat slope, by safeguarded secant steps on the slope."""
    low, low_slope, high, high_slope = 0.0, first_slope, math.inf, math.inf
    share, (rise, slope) = 1.0, at_one
    for attempt in range(_TRIES):
        if rise <= ceiling and abs(slope) <= -_FLAT_ENOUGH * first_slope:
            return share
        if rise <= ceiling and slope < 0:
            low, low_slope = share, slope
        else:
            high, high_slope = share, slope
        if math.isinf(high):
            if low >= _LONGEST:
                break
            share = low * (4.0 if slope <= 0.75 * first_slope else first_slope / (first_slope - slope))
        elif 0 < high_slope < math.inf and attempt % 3 != 2:
            secant = low_slope / (low_slope - high_slope)
            share = low + (high - low) * min(max(secant, 0.01), 0.95)
        else:
            share = math.sqrt(low * high) if low else high / 10
        rise, slope = line(share)
    return low
