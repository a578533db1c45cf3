"""The augmented Lagrangian method, for losses with kinks.

Each round minimises the loss with its kinks rounded around the current slopes, then moves the slopes to those
of the minimiser. The rounds converge to the true optimum without the rounding having to vanish.
"""

from collections.abc import Callable, Iterator
from itertools import islice

from riskbound.objective import Point
from riskbound.penalties import NormPenalty
from riskbound.solvers.records import Goal, Step

Engine = Callable[[Point, NormPenalty, bool], Iterator[Step]]

_NARROWING = 4.0
_NARROWEST = 1e-7
_ROUND_STEPS = 50


def natural_width(point: Point) -> float:
    """The typical distance of a row's argument from the loss's corner, per unit of slope."""
    slopes = point.mean_square_slope()
    return point.value / slopes if slopes and point.value else 1.0


def augmented_lagrangian(point: Point, penalty: NormPenalty, inner: Engine, goal: Goal) -> Iterator[Step]:
    """Steps of the ``inner`` engine on ever better roundings of the loss."""
    widest = width = natural_width(point)
    point = point.smoothed_risk(width, anchored=False).at(point.params)
    while True:
        step = Step(point, 0.0, smoothed=True)
        for inner_step in islice(inner(point, penalty, True), _ROUND_STEPS):
            step = Step(inner_step.point, inner_step.decrement, smoothed=True)
            yield step
            allowance = goal.allowance(point.risk, step.value + penalty.value(step.point.coef))
            # While the rounding is what keeps the gap open, there is no use in finishing the round.
            if step.slack > allowance / 2 and step.decrement < step.slack:
                break
        else:
            yield Step(step.point, 0.0, smoothed=True)
            allowance = goal.allowance(point.risk, step.value + penalty.value(step.point.coef))
        if step.slack > allowance / 2:
            width = max(width / _NARROWING, _NARROWEST * widest)
        point = step.point.smoothed_risk(width).at(step.point.params)
