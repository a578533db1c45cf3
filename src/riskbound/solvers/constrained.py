"""The constrained form: the least risk with penalty ≤ radius, by a search over alpha.

A penalised fit proves that the constrained minimum is at least its own minimum less alpha·radius.
Blending fits from either side of the boundary gives a feasible model, even where no single alpha lands on it.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty
from riskbound.solvers.penalised import minimise, minimise_constant
from riskbound.solvers.records import Goal, Solution

_MAX_FITS = 60
_STEP_BUDGET = 4  # all the fits together may take this many times max_iter


@dataclass(frozen=True)
class _Fit:
    """Parameters, with their risk and penalty, and the alpha at which they are about optimal."""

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
        size, previous_size = penalty.value(solution.coef), inside.size
        fit = _Fit(
            alpha, risk.join(solution.coef, solution.intercept), solution.objective - alpha * size, size
        )
        inside, outside = (fit, outside) if size <= radius else (inside, fit)
        n_iter += solution.n_iter
        proven = not math.isnan(solution.gap)
        lower = max(lower, solution.objective - (solution.gap if proven else 0.0) - alpha * radius)
        candidate = inside if outside is None else _on_boundary(risk, penalty, radius, inside, outside)
        best, start = min(best, candidate, key=lambda fit: fit.value), candidate.params
        allowance = goal.allowance(risk, best.value)
        reached = best.value - lower <= allowance
        cornered = outside is not None and inside.alpha <= outside.alpha * (1 + 1e-10)
        if reached or cornered or n_iter >= _STEP_BUDGET * goal.max_iter:
            break
        if outside is not None:
            alpha = _between(
                inside, outside, candidate.alpha if risk.loss.smooth and attempt % 3 < 2 else 0.0
            )
        elif 0 < size < 1.2 * previous_size:  # the fit has stopped growing, so the constraint may be idle
            alpha = min(max(allowance / (2 * radius), alpha / 1000), alpha / 2)
        else:
            alpha *= min(max(size / radius, 0.03), 0.3)
    gap = max(best.value - lower, 0.0) + 1e-15 * (best.value + alpha * radius) if proven else math.nan
    missed = (
        f"The search for the radius fell short of tol={goal.tol:g}. Standardise the columns, or raise tol."
    )
    warning = None if reached or not risk.loss.convex else solution.warning or missed
    return Solution(*risk.split(best.params), best.value, gap, n_iter, solution.engine, warning)


def _on_boundary(
    risk: EmpiricalRisk, penalty: NormPenalty, radius: float, inside: _Fit, outside: _Fit
) -> _Fit:
    """The furthest feasible blend on the way from ``inside`` to ``outside``."""
    way = outside.params - inside.params
    used = risk.coef((way != 0) | (inside.params != 0))
    first, change = risk.coef(inside.params)[used], risk.coef(way)[used]
    low, high = 0.0, 1.0
    for _ in range(45):
        middle = (low + high) / 2
        low, high = (middle, high) if penalty.value(first + middle * change) <= radius else (low, middle)
    point = risk.at(inside.params + low * way)
    # At the optimum, the risk's pull outwards balances alpha times the penalty's pull inwards.
    inwards = radius + penalty.l2 * float(np.vdot(point.coef, point.coef))
    outwards = -float(np.vdot(risk.coef(point.gradient), point.coef))
    return _Fit(outwards / inwards, point.params, point.value, radius)


def _between(inside: _Fit, outside: _Fit, guess: float) -> float:
    """The next alpha: ``guess`` if it lies between the two fits' own, or else the slope of their chord.

    The chord is what finds the corners of a piecewise linear trade-off.
    """
    if outside.alpha < guess < inside.alpha:
        return guess
    chord = (inside.value - outside.value) / (outside.size - inside.size)
    if math.isinf(inside.alpha):
        return max(chord, 2 * outside.alpha)
    span = math.log(inside.alpha / outside.alpha)
    share = math.log(chord / outside.alpha) / span if chord > 0 else 0.5
    return outside.alpha * math.exp(span * min(max(share, 0.01), 0.99))
