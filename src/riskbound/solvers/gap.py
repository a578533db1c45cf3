"""The proof of optimality: a duality gap, in float64.

For any slopes u, Fenchel's inequality bounds the loss below by an affine function of the parameters. If that
function does not depend on the intercept, its minimum with the penalty is known in closed form, and bounds
the objective from below. So the slopes are first scaled, each a little, until they sum to zero.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskbound.arrays import Array
from riskbound.losses.terms import ResidualTerms, SeparableTerms, Terms
from riskbound.objective import EmpiricalRisk, Shards
from riskbound.objective.point import Scored
from riskbound.objective.shards import ignores_matrix
from riskbound.penalties import NormPenalty
from riskbound.solvers.records import Step

_ROUNDING = 16 * np.finfo(float).eps
_MANY_ROWS = 10_000
_STRIDE = 17
_BALANCED = 1e-13  # a sum of slopes this small, relative to its terms, is rounding error


@dataclass(frozen=True, eq=False)
class Proof:
    """A ``gap``, shown by ``share`` times the slopes in ``parts``."""

    gap: float
    parts: Shards
    share: float = 0.0


def provable(risk: EmpiricalRisk, penalty: NormPenalty) -> bool:
    return risk.loss.has_conjugate and bool(penalty)


def penalty_gap(coef: Array, gradient: Array, penalty: NormPenalty) -> tuple[float, float]:
    """The penalty's part of the gap, and the share of the slopes at which it is finite."""
    share = penalty.feasible_share(gradient)
    pull = gradient if share == 1 else share * gradient
    return penalty.value(coef) + penalty.conjugate(pull) + float(np.vdot(pull, coef)), share


def gap_estimate(step: Step, penalty: NormPenalty) -> float:
    """A guess at the gap that needs no pass over the rows, to tell when the proof is worth trying."""
    point = step.point
    gap, share = penalty_gap(point.coef, point.risk.coef(point.gradient), penalty)
    return step.slack + gap + (1 - share) ** 2 * point.value


def proven_gap(step: Step, penalty: NormPenalty, enough: float = 0.0) -> float:
    """An upper bound on the objective at the step, less its minimum."""
    return prove(step, penalty, enough).gap


def prove(step: Step, penalty: NormPenalty, enough: float = 0.0) -> Proof:
    """The gap with its evidence.

    A cheaper proof, which scales the slopes of only some rows, is kept if its gap is at most ``enough``.
    """
    risk = step.point.risk
    if enough and not (step.smoothed or risk.sparse) and risk.n_rows >= _MANY_ROWS:
        proof = _gap(step, penalty, slice(None, None, _STRIDE))
        if proof.gap <= enough:
            return proof
    return _gap(step, penalty, slice(None))


@np.errstate(all="ignore")
def prove_each(
    risk: EmpiricalRisk, params: Array, slopes: Array, penalties: Sequence[NormPenalty]
) -> tuple[Array, Array, Array]:
    """`prove` for many fits of one output at once, on rows in memory. Each has a row in every array.

    Returns the objectives, the gaps, and the slopes that prove them. A gap with no proof is infinite.
    """
    assert risk.whole is not None
    design, terms = risk.whole.design, risk.whole.terms
    assert isinstance(terms, SeparableTerms)
    l1, l2 = np.array([(penalty.l1, penalty.l2) for penalty in penalties]).T
    weights, coef, t = terms.weights[0], risk.coef(params), terms.arguments(design.scores(params))
    objectives = terms.loss.value(t) @ weights + l1 * np.abs(coef).sum(axis=1) + l2 * np.vecdot(coef, coef)
    gradient, mass = design.correlate(terms.gradient(slopes)), np.abs(slopes) @ weights
    balanced = (
        np.abs(gradient[:, -1]) <= _BALANCED * mass * math.sqrt(risk.n_rows) if risk.intercept else True
    )
    pulls = np.abs(risk.coef(gradient))
    shares = np.where(l2 > 0, 1.0, np.minimum(l1 / pulls.max(axis=1) * (1 - 1e-15), 1.0))
    excess = np.maximum(pulls - l1[:, None], 0.0)
    conjugates = np.where(l2 > 0, np.vecdot(excess, excess) / (4 * l2), 0.0)
    slopes = shares[:, None] * slopes
    at_zero = slopes @ (weights * terms.arguments(np.zeros((1, risk.n_rows)))[0])
    minima = at_zero - terms.loss.conjugate(slopes) @ weights - conjugates - _target_rounding(terms, slopes)
    leftover = np.abs(gradient[:, -1] * params[:, -1]) if risk.intercept else 0.0
    gaps = np.maximum(objectives - minima + leftover, 0.0) + _ROUNDING * objectives
    return objectives, np.where(balanced & (gaps >= 0), gaps, np.inf), slopes


def _gap(step: Step, penalty: NormPenalty, rows: slice) -> Proof:
    point, risk = step.point, step.point.risk
    objective = step.value + penalty.value(point.coef)  # no loss is negative, so this always bounds the gap
    parts, gradient, leftover = point.parts, point.gradient, 0.0
    shrink = 1.0
    if risk.intercept and gradient[:, -1].any():
        imbalance = parts.sum(_imbalance, rows)
        rounding = _BALANCED * np.abs(imbalance).max() * math.sqrt(risk.n_rows)
        if np.abs(gradient[:, -1]).max() > rounding or not risk.loss.smooth:
            correction = _correction(imbalance, gradient[:, -1])
            if not np.abs(correction).max() < 0.5:
                return Proof(objective, parts)
            parts, change = parts.map_sum(_rebalanced, correction, rows)
            # Dividing by the largest factor leaves each slope between zero and its old value: feasible.
            shrink = 1 / (1 + 2 * np.abs(correction).max() + _ROUNDING)
            gradient = shrink * (gradient + change)
        residue = np.abs(gradient[:, -1])
        if residue.max() > rounding:
            return Proof(objective, parts)
        leftover = float(residue @ np.abs(point.params[:, -1]))
    gap, share = penalty_gap(point.coef, risk.coef(gradient), penalty)
    gap += step.value - parts.sum(_minorant, share * shrink) + leftover
    gap = max(gap, 0.0) + _ROUNDING * objective if math.isfinite(gap) else objective
    return Proof(gap, parts, share * shrink) if gap < objective else Proof(objective, parts)


def _correction(imbalance: Array, total: Array) -> Array:
    if len(total) == 1 and imbalance[0, 0]:
        return total / imbalance[0]
    return np.linalg.lstsq(imbalance, total, rcond=1e-12)[0]


@ignores_matrix
def _imbalance(part: Scored, rows: slice) -> Array:
    return part.shard.terms.take(rows).imbalance(part.slopes[:, rows])


def _rebalanced(part: Scored, correction: Array, rows: slice) -> tuple[Scored, Array]:
    """The part with new slopes, and the change that they make to the gradient."""
    terms, slopes = part.shard.terms.take(rows), part.slopes.copy()
    slopes[:, rows] = terms.rebalanced(slopes[:, rows], correction)
    change = terms.gradient(slopes[:, rows] - part.slopes[:, rows])
    return Scored(part.shard, part.scores, slopes, part.previous), part.shard.design.rows(rows).correlate(
        change
    )


@ignores_matrix
def _minorant(part: Scored, share: float) -> float:
    total = 0.0
    for rows, rounded in part.runs():
        terms, slopes = rounded.smoothed(None), share * part.slopes[:, rows]
        total += terms.minorant(part.scores[:, rows], slopes) - float(_target_rounding(terms, slopes).sum())
    return total


def _target_rounding(terms: Terms, slopes: Array) -> Array:
    """For each row of slopes, the rounding error of residuals that are far smaller than their targets."""
    if not isinstance(terms, ResidualTerms):
        return np.zeros(1)
    return np.abs(slopes) @ np.abs(terms.weights[0] * terms.targets[0]) * (_ROUNDING / 4)
