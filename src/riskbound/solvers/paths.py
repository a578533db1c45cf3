"""Solutions along a sequence of alphas."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Point
from riskbound.penalties import CountPenalty, NormPenalty, Penalty
from riskbound.solvers.compression import Compressed
from riskbound.solvers.forms import checked_goal, convex_stand_in, solve
from riskbound.solvers.gap import proven_gap
from riskbound.solvers.l0.subsets import SubsetSearch
from riskbound.solvers.l0.supports import Budget, fit_support
from riskbound.solvers.l1.proximal import ProximalNewton
from riskbound.solvers.l1.screening import screened_path
from riskbound.solvers.lagrangian import augmented_lagrangian, needs_rounding
from riskbound.solvers.quadratic import is_quadratic
from riskbound.solvers.records import Goal, Solution

_MARGIN = 1.01  # at the very threshold, a kink or a numerical derivative could let a coefficient in
_COLUMNS_PER_ALPHA = 20
_MOST_COMPRESSED = 2000
_COMPILED_FROM_ALPHAS, _COMPILED_FROM_ENTRIES = 20, 5000  # a smaller job would not repay loading a kernel


def largest_alpha(risk: EmpiricalRisk, penalty: Penalty) -> float:
    """The alpha from which all coefficients are zero or, under L2, lower the objective by at most 1%.

    A loss that is not convex has no such alpha, and takes that of the convex loss which starts its fits.
    """
    if not risk.loss.convex:
        risk = risk.with_loss(convex_stand_in(risk.loss))
    with risk.threads():
        goal, nothing = checked_goal(risk.loss, None, None), np.zeros((risk.n_outputs, risk.n_columns), bool)
        constant = fit_support(risk, nothing, Budget(0.0, 0), goal, risk.origin())
        if isinstance(penalty, CountPenalty):
            return constant.objective
        point = risk.at(risk.join(constant.coef, constant.intercept))
        kinked = penalty.l1 and risk.loss.has_conjugate and not risk.loss.smooth
        gradient = risk.coef(_balanced_gradient(point, goal) if kinked else point.gradient)
    if penalty.l1:
        margin = 1.0 if risk.loss.smooth and risk.loss.has_conjugate else _MARGIN
        return margin * float(np.abs(gradient).max(initial=0.0)) / penalty.l1
    return float(np.vdot(gradient, gradient)) / (0.04 * (constant.objective or 1.0) * penalty.l2)


def _balanced_gradient(constant: Point, goal: Goal) -> Array:
    """Rows on a kink have many slopes. These are the ones which prove that the constant is the best."""
    prohibitive = NormPenalty(l1=1e100)
    for step in islice(
        augmented_lagrangian(constant, prohibitive, ProximalNewton(goal), goal), goal.max_iter
    ):
        if proven_gap(step, prohibitive) <= goal.allowance(constant.risk, step.value):
            break
    return step.point.gradient


def solve_path(
    risk: EmpiricalRisk,
    penalty: Penalty,
    alphas: Iterable[float],
    tol: float | None = None,
    max_iter: int | None = None,
) -> Iterator[Solution]:
    """A solution for each alpha, each started from the one before. Falling alphas are fastest."""
    alphas, goal = [float(alpha) for alpha in alphas], checked_goal(risk.loss, tol, max_iter)
    done, compiled = 0, len(alphas) >= _COMPILED_FROM_ALPHAS and risk.n_entries >= _COMPILED_FROM_ENTRIES
    if isinstance(penalty, NormPenalty) and _worth_compressing(risk, len(alphas)):
        for solution in _compressed_path(risk, penalty, alphas, goal, compiled):
            yield solution
            done += 1
    yield from _direct_path(risk, penalty, alphas[done:], goal, compiled)


def _worth_compressing(risk: EmpiricalRisk, n_alphas: int) -> bool:
    """Whether the Gram matrix costs less than the passes over the rows that it saves."""
    affordable = risk.n_columns <= min(_COLUMNS_PER_ALPHA * n_alphas, _MOST_COMPRESSED)
    tall = risk.n_entries >= 3 * risk.n_columns**2 > 0
    return is_quadratic(risk.loss) and risk.n_outputs == 1 and affordable and tall


def _compressed_path(
    risk: EmpiricalRisk, penalty: NormPenalty, alphas: list[float], goal: Goal, compiled: bool
) -> Iterator[Solution]:
    """Solutions from the compressed rows, for as long as their rounding leaves the proofs standing."""
    with risk.threads():
        compressed = Compressed.of(risk)
    alphas = list(takewhile(lambda alpha: compressed.resolves(penalty.times(alpha)), alphas))
    for small in _direct_path(compressed.small, penalty, alphas, replace(goal, tol=goal.tol / 2), compiled):
        solution = compressed.expand(small)
        if not solution.gap <= goal.allowance(risk, solution.objective):
            return
        yield solution


def _direct_path(
    risk: EmpiricalRisk, penalty: Penalty, alphas: list[float], goal: Goal, compiled: bool
) -> Iterator[Solution]:
    solution, done = None, 0
    if isinstance(penalty, NormPenalty) and penalty.l1 and _can_screen(risk):
        positive = list(takewhile(lambda alpha: 0 < alpha < math.inf, alphas))
        for solution in screened_path(risk, penalty, positive, goal, compiled):
            yield solution
            done += 1
    subsets = SubsetSearch(risk, goal)
    for alpha in alphas[done:]:
        if isinstance(penalty, CountPenalty) and is_quadratic(risk.loss):  # one search serves every alpha
            with risk.threads():
                start = None if solution is None else risk.join(solution.coef, solution.intercept)
                solution = subsets.solve(alpha, None, start)
        else:
            warm = solution if risk.loss.convex else None  # one poor local minimum would trap all later fits
            solution = solve(risk, penalty, alpha, tol=goal.tol, max_iter=goal.max_iter, start=warm)
        yield solution


def _can_screen(risk: EmpiricalRisk) -> bool:
    loss = risk.loss
    if risk.whole is None or not (risk.n_columns and loss.has_conjugate and loss.smooth):
        return False
    return is_quadratic(loss) or math.isinf(loss.corner_width) or not needs_rounding(risk.at(risk.origin()))
