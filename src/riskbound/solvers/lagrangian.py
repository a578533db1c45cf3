"""The augmented Lagrangian method, for losses with kinks.

Each round minimises the loss with its kinks rounded around the current slopes, then moves the slopes to those
of the minimiser. The rounds converge to the true optimum without the rounding having to vanish.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Point
from riskbound.penalties import NormPenalty
from riskbound.solvers.gap import gap_estimate
from riskbound.solvers.records import Goal, Step

Engine = Callable[[Point, NormPenalty, bool], Iterator[Step]]

_SHARP_CORNER = 4.0  # a corner this many times narrower than the rows' spread is as good as a kink
_NARROWING = 4.0
_NARROWEST = 1e-7
_WIDE_START = 0.1
_FAR = 10.0
_ROUND_STEPS = 50
_EASY_ROUND = 20


def natural_width(point: Point) -> float:
    """The typical distance of a row's argument from the loss's corner, per unit of slope."""
    slopes = point.mean_square_slope()
    return point.value / slopes if slopes and point.value else 1.0


def needs_rounding(point: Point) -> bool:
    """Whether the loss has a kink, or a corner so sharp that its curvature is a poor guide from here."""
    loss = point.risk.loss
    return (
        loss.convex
        and loss.corner_width < float("inf")
        and natural_width(point) > _SHARP_CORNER * loss.corner_width
    )


def augmented_lagrangian(
    point: Point, penalty: NormPenalty, inner: Engine, goal: Goal, allowed: Array | None = None
) -> Iterator[Step]:
    """Steps of the ``inner`` engine on ever better roundings of the loss."""
    units = None if penalty else _gradient_units(point, allowed)

    def reported(point: Point, decrement: float) -> Step:
        if units is not None:
            # Along a straight, nearly level stretch the steps promise little, yet the minimum may be far.
            decrement = max(
                decrement, _FAR * point.value * float(np.abs(point.gradient / units).max(initial=0))
            )
        return Step(point, decrement, smoothed=True)

    narrowest = _NARROWEST * natural_width(point)
    # At the natural width itself, rows at the origin lie on the very edge of the rounded part.
    width = max(1.001 * natural_width(point), _WIDE_START * _row_leverage(point.risk, penalty))
    point = point.smoothed_risk(width, anchored=False).at(point.params)
    while True:
        step, count = reported(point, 0.0), 0
        for inner_step in islice(inner(point, penalty, True), _ROUND_STEPS):
            step, count = reported(inner_step.point, inner_step.decrement), count + 1
            yield step
            # Once the rounding is what keeps the gap open, there is no use in finishing the round.
            remaining = gap_estimate(step, penalty) if penalty else step.slack + step.decrement
            if remaining < 3 * step.slack and _too_round(step, penalty, goal):
                break
        else:
            yield reported(step.point, 0.0)
        # A narrow rounding needs fewer rounds, but each is harder, so narrow only after an easy one.
        if count == _ROUND_STEPS:
            width *= _NARROWING
        elif _too_round(step, penalty, goal):
            width = max(width / min(max(_EASY_ROUND / max(count, 1), 1.0), _NARROWING), narrowest)
        point = step.point.smoothed_risk(width).at(step.point.params)


def _gradient_units(point: Point, allowed: Array | None) -> Array:
    """The size that each parameter's gradient would have if no row's pull cancelled another's."""
    units = np.sqrt(point.risk.second_moments * point.mean_square_slope())
    return np.where((units > 0) & (True if allowed is None else allowed), units, np.inf)


def _row_leverage(risk: EmpiricalRisk, penalty: NormPenalty) -> float:
    """How far a row's slope moves its own score, where there are so few rows that each is fitted alone."""
    if not penalty.l2 or penalty.l1 or risk.n_rows > 4 * risk.width:
        return 0.0
    return float(risk.second_moments.sum()) / (2 * penalty.l2 * risk.n_rows)


def _too_round(step: Step, penalty: NormPenalty, goal: Goal) -> bool:
    return step.slack > goal.allowance(step.point.risk, step.value + penalty.value(step.point.coef)) / 2
