"""The penalised form: run an engine until its steps are proven, or judged, good enough."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty
from riskbound.solvers.engines import choose_engine
from riskbound.solvers.gap import gap_estimate, provable, proven_gap
from riskbound.solvers.least_norm import least_norm
from riskbound.solvers.records import Goal, Solution, Step

_PATIENCE = 25
_NO_MINIMISER = (
    "No minimiser exists: the classes can be separated, at least in part, so the loss keeps falling as the "
    "coefficients grow. Use alpha > 0."
)


@dataclass(frozen=True)
class _Outcome:
    step: Step
    n_iter: int
    gap: float = math.nan
    warning: str | None = None


def minimise(
    risk: EmpiricalRisk,
    penalty: NormPenalty,
    goal: Goal,
    start: Array | None = None,
    allowed: Array | None = None,
) -> Solution:
    """The minimiser of risk + penalty, where the penalty already includes alpha. See `choose_engine`."""
    engine, steps = choose_engine(risk, penalty, start, goal, allowed)
    judge = _until_proven if provable(risk, penalty) else _until_stationary
    outcome = judge(_while_improving(steps, penalty, goal), penalty, goal)
    point = outcome.step.point
    coef, intercept = risk.split(
        point.params if penalty or allowed is not None else least_norm(risk, point.params)
    )
    objective = _objective(outcome.step, penalty)
    return Solution(coef, intercept, objective, outcome.gap, max(outcome.n_iter, 1), engine, outcome.warning)


def minimise_constant(risk: EmpiricalRisk, goal: Goal) -> Solution:
    """The best model with no coefficients."""
    best = minimise(risk.columns(np.arange(0)), NormPenalty(l2=1.0), goal)
    coef = np.zeros((risk.n_outputs, risk.n_columns))
    return Solution(coef, best.intercept, best.objective, best.gap, best.n_iter, best.engine, best.warning)


def _objective(step: Step, penalty: NormPenalty) -> float:
    return step.value + penalty.value(step.point.coef)


def _while_improving(
    steps: Iterator[Step], penalty: NormPenalty, goal: Goal
) -> Iterator[tuple[int, Step, float]]:
    """Numbered steps with their objectives, until the limit, or until rounding error has the upper hand."""
    lowest, idle, count = math.inf, 0, -1
    for step in steps:
        count += 1 + step.skipped
        objective = _objective(step, penalty)
        yield count, step, objective
        working = objective < lowest * (1 - 1e-14) or (step.smoothed and step.decrement > 1e-14 * objective)
        lowest, idle = min(lowest, objective), 0 if working else idle + 1
        if count >= goal.max_iter or idle >= _PATIENCE:
            return


def _until_proven(steps: Iterator[tuple[int, Step, float]], penalty: NormPenalty, goal: Goal) -> _Outcome:
    for count, step, objective in steps:
        allowance = goal.allowance(step.point.risk, objective)
        if min(gap_estimate(step, penalty), objective) <= allowance:
            gap = proven_gap(step, penalty, allowance)
            if gap <= allowance:
                return _Outcome(step, count, gap)
    gap = proven_gap(step, penalty)
    if gap <= allowance:
        return _Outcome(step, count, gap)
    relative = gap / max(objective, step.point.risk.floor)
    return _Outcome(
        step, count, gap, f"The fit stopped at a relative gap of {relative:.1e}. {_advice(count, goal)}"
    )


def _until_stationary(steps: Iterator[tuple[int, Step, float]], penalty: NormPenalty, goal: Goal) -> _Outcome:
    """With no proof to be had, stop on the gradient, in the Hessian's norm so that units do not matter."""
    calm = 0
    for count, step, objective in steps:
        risk = step.point.risk
        allowance = goal.allowance(risk, objective)
        may_diverge = not penalty and not risk.loss.attains_minimum
        calm = calm + 1 if step.slack + 100 * step.decrement <= allowance else 0
        if calm >= 2 and not (may_diverge and step.point.reach() > 0.01):
            return _Outcome(step, count)
        if calm >= 3 and step.decrement <= 1e-9 * max(objective, risk.floor):
            return _Outcome(step, count, warning=_NO_MINIMISER)
    if may_diverge and objective <= risk.floor:
        return _Outcome(step, count, warning=_NO_MINIMISER)
    if count < goal.max_iter:
        return _Outcome(step, count)  # no direction leads lower
    return _Outcome(
        step, count, warning=f"The fit stopped before its gradient was small. {_advice(count, goal)}"
    )


def _advice(count: int, goal: Goal) -> str:
    if count >= goal.max_iter:
        return f"It needs more than max_iter={goal.max_iter} steps for tol={goal.tol:g}: raise max_iter."
    return f"Rounding error keeps it from tol={goal.tol:g}: standardise the columns, or raise tol or alpha."
