"""Local search over supports: forward selection, then swaps.

Moves are chosen on a quadratic model of the risk, and kept if a refit confirms them. For least squares the
model is the risk itself, so one refit confirms many moves.
"""

from dataclasses import replace
from itertools import islice

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Point
from riskbound.penalties import NormPenalty
from riskbound.solvers.l0.stepwise import Move, Stepwise
from riskbound.solvers.l0.supports import Budget, Restriction, fit_support
from riskbound.solvers.l1.proximal import ProximalNewton
from riskbound.solvers.lagrangian import natural_width, needs_rounding
from riskbound.solvers.quadratic import is_quadratic
from riskbound.solvers.records import Goal, Solution

_EXACT_MOVES = 200
_MOST_REFUSALS = 4


def local_search(risk: EmpiricalRisk, budget: Budget, goal: Goal, start: Array | None) -> Solution:
    """A model that the likeliest additions, removals and swaps of one coefficient do not improve."""
    if start is None or np.count_nonzero(risk.coef(start)) > budget.most:
        start = risk.origin()
    best = fit_support(risk, risk.coef(start) != 0, budget, goal, start)
    exact = is_quadratic(risk.loss)
    most_moves = _EXACT_MOVES if exact else 2
    refused: list[Move] = []
    for count in range(1, goal.max_iter + 1):  # noqa: B007
        params, allowance = risk.join(best.coef, best.intercept), goal.allowance(risk, best.objective)
        if best.objective <= risk.floor:
            break
        point = risk.at(params)
        model = Stepwise(_rounded(point, goal) if needs_rounding(point) else point, most_moves)
        moves = model.improve(budget, allowance, most_moves, refused)
        if not moves:
            break
        trial = fit_support(risk, model.support(), budget, goal, model.params() if exact else params)
        if trial.objective < best.objective - allowance / 2:
            best, refused = trial, []
            if exact and model.complete and len(moves) < most_moves:
                break
            most_moves = max(most_moves, 2 * len(moves))
        elif len(moves) > 1:
            most_moves = len(moves) // 2
        elif len(refused) < _MOST_REFUSALS:
            refused += moves
        else:
            break
    else:
        warning = (
            f"The search of subsets was still improving after max_iter={goal.max_iter} refits: raise it."
        )
        best = replace(best, warning=warning)
    return replace(best, gap=np.nan, n_iter=count, engine="local search by forward selection and swaps")


def _rounded(point: Point, goal: Goal) -> Point:
    """A fit of the same support with the loss's corner rounded, so that many rows lend it curvature."""
    risk = point.smoothed_risk(natural_width(point), anchored=False)
    part = Restriction.of(risk, point.coef != 0)
    point = part.risk.at(part.narrow(point.params))
    for step in islice(ProximalNewton(goal, allowed=part.allowed)(point, NormPenalty(), exact=True), 10):
        point = step.point
        if step.decrement < 1e-3 * point.value:
            break
    return risk.at(part.widen(point.params, risk.width))
