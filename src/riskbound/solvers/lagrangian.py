"""The augmented Lagrangian method, for losses with kinks.

Each round minimises the loss with its kinks rounded around the current slopes, then moves the slopes to those
of the minimiser. The rounds converge to the true optimum without the rounding having to vanish.
"""

from collections.abc import Callable, Iterator
from itertools import islice

from riskbound.objective import EmpiricalRisk, Point, Shard
from riskbound.penalties import NormPenalty
from riskbound.solvers.gap import gap_estimate
from riskbound.solvers.records import Goal, Step

Engine = Callable[[Point, NormPenalty, bool], Iterator[Step]]

_SHARP_CORNER = 4.0  # a corner this many times narrower than the rows' spread is as good as a kink
_NARROWING = 4.0
_NARROWEST = 1e-7
_WIDE_START = 0.1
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


def augmented_lagrangian(point: Point, penalty: NormPenalty, inner: Engine, goal: Goal) -> Iterator[Step]:
    """Steps of the ``inner`` engine on ever better roundings of the loss."""
    narrowest = _NARROWEST * natural_width(point)
    width = max(natural_width(point), _WIDE_START * _row_leverage(point.risk, penalty))
    point = point.smoothed_risk(width, anchored=False).at(point.params)
    while True:
        step, count = Step(point, 0.0, smoothed=True), 0
        for inner_step in islice(inner(point, penalty, True), _ROUND_STEPS):
            step, count = Step(inner_step.point, inner_step.decrement, smoothed=True), count + 1
            yield step
            # Once the rounding is what keeps the gap open, there is no use in finishing the round.
            remaining = gap_estimate(step, penalty) if penalty else step.slack + step.decrement
            if remaining < 3 * step.slack and _too_round(step, penalty, goal):
                break
        else:
            yield Step(step.point, 0.0, smoothed=True)
        # A narrow rounding needs fewer rounds, but each is harder, so narrow only after an easy one.
        if count == _ROUND_STEPS:
            width *= _NARROWING
        elif _too_round(step, penalty, goal):
            width = max(width / min(max(_EASY_ROUND / max(count, 1), 1.0), _NARROWING), narrowest)
        point = step.point.smoothed_risk(width).at(step.point.params)


def _row_leverage(risk: EmpiricalRisk, penalty: NormPenalty) -> float:
    """How far a row's slope moves its own score, where there are so few rows that each is fitted alone."""
    if not penalty.l2 or penalty.l1 or risk.n_rows > 4 * risk.width:
        return 0.0
    return risk.shards.sum(_mean_square_norm) / (2 * penalty.l2 * risk.n_rows)


def _mean_square_norm(shard: Shard) -> float:
    return float(shard.design.square_sums(shard.terms.weights.mean(axis=0, keepdims=True)).sum())


def _too_round(step: Step, penalty: NormPenalty, goal: Goal) -> bool:
    return step.slack > goal.allowance(step.point.risk, step.value + penalty.value(step.point.coef)) / 2
