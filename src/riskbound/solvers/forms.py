"""The entry point: checks a request, and sends it to the right form of the problem."""

import math
from numbers import Integral, Real

from riskbound.arrays import Array
from riskbound.losses import Absolute, Logistic, Loss, MarginLoss, Perceptron, ResidualLoss, Softmax
from riskbound.losses.multiclass import MarginForm
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import CountPenalty, NormPenalty, Penalty
from riskbound.solvers.constrained import minimise_within
from riskbound.solvers.l0.subsets import SubsetSearch
from riskbound.solvers.penalised import minimise
from riskbound.solvers.records import Goal, Solution

_DEFAULT_MAX_ITER = 1000


def solve(
    risk: EmpiricalRisk,
    penalty: Penalty,
    alpha: float = 0.0,
    radius: float | None = None,
    *,
    tol: float | None = None,
    max_iter: int | None = None,
    start: Solution | None = None,
    seed: int = 0,
) -> Solution:
    """Minimise risk + alpha·penalty or, given a ``radius``, the risk subject to penalty ≤ radius."""
    goal = checked_goal(risk.loss, tol, max_iter)
    name, strength = ("alpha", alpha) if radius is None else ("radius", radius)
    if not (isinstance(strength, Real) and 0 <= strength < math.inf):
        raise ValueError(f"{name} must be a finite number, zero or more, not {strength!r}.")
    with risk.threads():
        if isinstance(_scalar_part(risk.loss), Perceptron):
            from riskbound.solvers.perceptron import perceptron_rule

            return perceptron_rule(risk, penalty, alpha, radius, max_iter, seed)
        if start is None and not risk.loss.convex:
            start = solve(
                risk.with_loss(convex_stand_in(risk.loss)), penalty, alpha, radius, tol=1e-4, seed=seed
            )
        params = None if start is None else risk.join(start.coef, start.intercept)
        if isinstance(penalty, CountPenalty):
            return SubsetSearch(risk, goal).solve(alpha, radius, params)
        return _solve_norm(risk, penalty, alpha, radius, goal, params)


def checked_goal(loss: Loss, tol: float | None, max_iter: int | None) -> Goal:
    if tol is not None and not (isinstance(tol, Real) and tol > 0):
        raise ValueError(f"tol must be a positive number, not {tol!r}.")
    if max_iter is not None and not (isinstance(max_iter, Integral) and max_iter > 0):
        raise ValueError(f"max_iter must be a positive whole number, not {max_iter!r}.")
    return Goal(tol or (1e-6 if loss.smooth else 1e-4), max_iter or _DEFAULT_MAX_ITER)


def _solve_norm(
    risk: EmpiricalRisk,
    penalty: NormPenalty,
    alpha: float,
    radius: float | None,
    goal: Goal,
    start: Array | None,
) -> Solution:
    if radius is None:
        return minimise(risk, penalty.times(alpha), goal, start)
    return minimise_within(risk, penalty, radius, goal, start)


def convex_stand_in(loss: Loss) -> Loss:
    if isinstance(loss, ResidualLoss):
        return Absolute()  # a loss that is not convex is usually meant to ignore outliers
    return Logistic() if isinstance(loss, MarginLoss) else _NumericalSoftmax()


class _NumericalSoftmax(Softmax):
    """The softmax loss as seen through its values alone, which is how terms of a user's loss read it."""

    has_conjugate = False


def _scalar_part(loss: Loss) -> Loss:
    return loss.margin_loss if isinstance(loss, MarginForm) else loss
