"""Solutions along a sequence of alphas."""

from collections.abc import Iterable, Iterator

import numpy as np

from riskbound.objective import EmpiricalRisk
from riskbound.penalties import CountPenalty, Penalty
from riskbound.solvers.forms import checked_goal, solve
from riskbound.solvers.penalised import minimise_constant
from riskbound.solvers.records import Solution


def largest_alpha(risk: EmpiricalRisk, penalty: Penalty) -> float:
    """The alpha from which all coefficients are zero or, under L2, lower the objective by at most 1%."""
    with risk.threads():
        constant = minimise_constant(risk, checked_goal(risk.loss, None, None))
        gradient = risk.coef(risk.at(risk.join(constant.coef, constant.intercept)).gradient)
    if isinstance(penalty, CountPenalty):
        return constant.objective
    if penalty.l1:
        return float(np.abs(gradient).max(initial=0.0)) / penalty.l1
    return float(np.vdot(gradient, gradient)) / (0.04 * max(constant.objective, 1e-300) * penalty.l2)


def solve_path(
    risk: EmpiricalRisk,
    penalty: Penalty,
    alphas: Iterable[float],
    tol: float | None = None,
    max_iter: int | None = None,
) -> Iterator[Solution]:
    """A solution for each alpha, each started from the one before."""
    solution = None
    for alpha in alphas:
        solution = solve(risk, penalty, alpha, tol=tol, max_iter=max_iter, start=solution)
        yield solution
