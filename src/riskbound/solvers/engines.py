"""The one rule that picks an engine from the shape of a problem. Users never do.

An engine is an iterator of ever better `Step`s. It does not judge them: `penalised.minimise` does.
"""

from collections.abc import Iterator
from itertools import chain

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty
from riskbound.solvers.dual_rule import dual_plan
from riskbound.solvers.interior import interior_point, suits_interior_point
from riskbound.solvers.l1.proximal import ProximalNewton
from riskbound.solvers.lagrangian import Engine, augmented_lagrangian, needs_rounding
from riskbound.solvers.newton import newton, sampled_start
from riskbound.solvers.records import Goal, Step
from riskbound.solvers.row_space import in_row_space, suits_row_space

_DUAL_FROM_ROWS = 250  # with a corner, so many rows are slow even in their span, which then stands in reserve


def choose_engine(
    risk: EmpiricalRisk, penalty: NormPenalty, start: Array | None, goal: Goal, allowed: Array | None = None
) -> tuple[str, Iterator[Step]]:
    """The name of the engine for this problem, and its steps, of which there is at least one.

    With no penalty, ``allowed`` may mark the only parameters that can leave zero.
    """
    spanned: Iterator[Step] = iter(())
    spans = suits_row_space(risk, penalty) and (start is None or not risk.loss.smooth)
    plan = None if spans and risk.n_rows < _DUAL_FROM_ROWS else dual_plan(risk, penalty)
    if spans:
        spanned = in_row_space(
            risk, penalty, goal, lambda reduced: choose_engine(reduced, penalty, None, goal)[1]
        )
        if plan is None:
            return "span of the rows", _then_primal(spanned, risk, penalty, start, goal)
    if allowed is None and suits_interior_point(risk):
        return "interior point", _then_primal(interior_point(risk, penalty, goal), risk, penalty, start, goal)
    if plan is not None:
        from riskbound.solvers.dual_descent import dual_descent

        steps = chain(dual_descent(risk, penalty, start, goal, plan), spanned)
        return "dual coordinate descent", _then_primal(steps, risk, penalty, start, goal)
    return _primal_engine(risk, penalty, start, goal, allowed)


def _then_primal(
    steps: Iterator[Step], risk: EmpiricalRisk, penalty: NormPenalty, start: Array | None, goal: Goal
) -> Iterator[Step]:
    """A specialised engine may stall on badly conditioned rows, and a general one then takes over."""
    step = None
    for step in steps:
        yield step
    if step and step.value + penalty.value(step.point.coef) < risk.at(risk.origin()).value:
        start = step.point.params
    yield from _primal_engine(risk, penalty, start, goal)[1]


def _primal_engine(
    risk: EmpiricalRisk, penalty: NormPenalty, start: Array | None, goal: Goal, allowed: Array | None = None
) -> tuple[str, Iterator[Step]]:
    if start is None:
        start = sampled_start(risk, penalty) if risk.loss.smooth and not penalty.l1 else risk.origin()
    point = risk.at(start)
    rounded = needs_rounding(point)
    smooth_engine: Engine = newton
    name = "Newton"
    # With neither a penalty nor many rows at the kink the Hessian is singular, and needs the damped engine.
    if penalty.l1 or allowed is not None or (rounded and not penalty):
        smooth_engine, name = ProximalNewton(goal, allowed=allowed), ProximalNewton.name
    if rounded:
        return f"augmented Lagrangian, {name}", augmented_lagrangian(
            point, penalty, smooth_engine, goal, allowed
        )
    return name, chain([Step(point)], smooth_engine(point, penalty, False))
