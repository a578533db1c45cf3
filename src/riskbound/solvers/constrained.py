"""The constrained form: the least risk with penalty ≤ radius, by a search over alpha.

A penalised fit proves that the constrained minimum is at least its own minimum less alpha·radius.
Blending fits from either side of the boundary gives a feasible model, even where no single alpha lands on it.
"""

import math
from dataclasses import dataclass, replace

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty
from riskbound.solvers.penalised import minimise, minimise_constant
from riskbound.solvers.records import Goal, Solution

_MAX_FITS = 60


@dataclass(frozen=True)
class _Fit:
    alpha: float
    params: Array
    value: float
    size: float


def minimise_within(
    risk: EmpiricalRisk, penalty: NormPenalty, radius: float, goal: Goal, start: Array | None = None
) -> Solution:
    constant = minimise_constant(risk, goal)
    if radius == 0 or constant.objective <= 0:
        return constant
    best = inside = _Fit(math.inf, risk.join(constant.coef, constant.intercept), constant.objective, 0.0)
    outside: _Fit | None = None
    alpha, lower, n_iter = constant.objective / (4 * radius), 0.0, 0
    for attempt in range(_MAX_FITS):
        share = max(best.value, risk.floor) / (best.value + alpha * radius)  # of the objective that is risk
        solution = minimise(
            risk, penalty.times(alpha), replace(goal, tol=goal.tol * min(share, 1) / 4), start
        )
        start, size = risk.join(solution.coef, solution.intercept), penalty.value(solution.coef)
        fit = _Fit(alpha, start, solution.objective - alpha * size, size)
        inside, outside = (fit, outside) if size <= radius else (inside, fit)
        n_iter += solution.n_iter
        proven = not math.isnan(solution.gap)
        lower = max(lower, solution.objective - (solution.gap if proven else 0.0) - alpha * radius)
        candidate = inside if outside is None else _on_boundary(risk, penalty, radius, inside, outside)
        best = min(best, candidate, key=lambda fit: fit.value)
        reached = best.value - lower <= goal.allowance(risk, best.value)
        if reached or (outside is not None and inside.alpha <= outside.alpha * (1 + 1e-10)):
            break
        alpha = _next_alpha(inside, outside, radius, by_chord=attempt % 3 == 2 or not risk.loss.smooth)
    gap = max(best.value - lower, 0.0) + 1e-15 * (best.value + alpha * radius) if proven else math.nan
    missed = (
        f"The search for the radius stopped short of tol={goal.tol:g}. Standardise the columns, or raise tol."
    )
    warning = None if reached or not risk.loss.convex else solution.warning or missed
    return Solution(*risk.split(best.params), best.value, gap, n_iter, solution.engine, warning)


def _on_boundary(
    risk: EmpiricalRisk, penalty: NormPenalty, radius: float, inside: _Fit, outside: _Fit
) -> _Fit:
    """The furthest feasible blend on the way from ``inside`` to ``outside``."""
    way = outside.params - inside.params
    low, high = 0.0, 1.0
    for _ in range(45):
        middle = (low + high) / 2
        feasible = penalty.value(risk.coef(inside.params + middle * way)) <= radius
        low, high = (middle, high) if feasible else (low, middle)
    params = inside.params + low * way
    return _Fit(math.nan, params, risk.at(params).value, radius)


def _next_alpha(inside: _Fit, outside: _Fit | None, radius: float, by_chord: bool) -> float:
    if outside is None:
        return inside.alpha * min(max(inside.size / radius, 0.03), 0.3)
    if math.isinf(inside.alpha):
        return outside.alpha * 4
    span = math.log(inside.alpha / outside.alpha)
    chord = (inside.value - outside.value) / (outside.size - inside.size)
    if by_chord or inside.size == 0:  # the chord's slope finds the corners of a piecewise linear trade-off
        share = math.log(chord / outside.alpha) / span if chord > 0 else 0.5
    else:
        share = math.log(outside.size / radius) / math.log(outside.size / inside.size)
    return outside.alpha * math.exp(span * min(max(share, 0.01), 0.99))
