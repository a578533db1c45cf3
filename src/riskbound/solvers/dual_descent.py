"""Dual coordinate descent, for the L2 penalty: one row's slope at a time, in random order.

The coefficients are −Σ weight·sign·slope·x / (2·l2), so a visit reads one row twice. A free intercept is the
multiplier of the constraint that the pulls weight·sign·slope sum to zero. Within a sweep it is penalised for
leaving its last value, which makes it the coefficient of one more column.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from riskbound.arrays import Array
from riskbound.compiled import compiled_formula
from riskbound.designs import Design, SparseDesign
from riskbound.losses.multiclass_terms import PairwiseTerms
from riskbound.losses.piecewise import PiecewiseQuadratic
from riskbound.objective import EmpiricalRisk, Point
from riskbound.objective.point import point_with_slopes
from riskbound.penalties import NormPenalty
from riskbound.solvers import dual_kernels
from riskbound.solvers.dual_rule import DualPlan
from riskbound.solvers.gap import proven_gap
from riskbound.solvers.records import Goal, Step
from riskbound.threads import parallel_map

_CALL_ENTRIES = 2**25  # about a tenth of a second, after which Ctrl-C is heard
_RUN_ENTRIES = 2**19  # one thread's piece of a plain pass
_SWEEP_OVERHEAD = 10_000  # Python's part of a sweep, in entries
_REVIEWS = 5
_STRICTEST = 0.01  # if proofs fail even at this share of the allowance, rounding error is in the way
_CLEARANCE = 2.0  # a resting row is set aside this many typical moves away from its corner
# All rows return each time the gap has fallen by this factor, or this many passes have gone.
_RECALL_FALL, _RECALL_PASSES = 1000.0, 8.0
# Each slope repeats a share of its last move. That would slow an easy problem, so it sets in gradually.
_MOMENTUM, _MOMENTUM_SWEEPS = 0.35, 25
_SINGLE_FROM_TOL = 1e-5
_SINGLE_ROUNDING = 1e-7  # where all rows can be fitted, it costs the objective this much times the stiffness
# A long sweep is shared by two threads, unless stiff rows would then need twice the sweeps. The number of
# cores has no say, so that it has none in the result.
_SHARED_FROM_ENTRIES, _SHARED_TO_STIFFNESS = 2**20, 5.0


def dual_descent(
    risk: EmpiricalRisk, penalty: NormPenalty, start: Array | None, goal: Goal, plan: DualPlan
) -> Iterator[Step]:
    """Steps of many sweeps each. They end when the goal seems further away than the plan's patience."""
    assert risk.whole is not None
    single = goal.tol >= _SINGLE_FROM_TOL and 1 < plan.stiffness <= goal.tol / _SINGLE_ROUNDING
    matrix = _FlatMatrix.of(risk.whole.design, single)
    if not np.isfinite(matrix.square_norms).all():
        return  # the next engine copes, or names the fault
    problem = _Problem(risk, matrix, 1 / (2 * penalty.l2), goal, plan)
    size = risk.n_outputs if isinstance(risk.whole.terms, PairwiseTerms) else 1
    descents = [_Descent(problem, slice(first, first + size)) for first in range(0, risk.n_outputs, size)]
    if start is not None:
        point = risk.at(start)
        slopes = point.slopes()
        for descent in descents:
            descent.resume_from(start, slopes, point.gradient)

    review, reviewed_gap = plan.patience / _REVIEWS, math.inf
    while descents[0].strictness > _STRICTEST:
        while busy := [descent for descent in descents if not descent.ready and descent.passes < review]:
            parallel_map(partial(_Descent.work, passes=review), busy)
        step = Step(_point(risk, descents))
        yield step
        if any(descent.passes >= review for descent in descents):
            gap = proven_gap(step, penalty)
            projected = gap * min(gap / reviewed_gap, 1.0) ** _REVIEWS
            if not projected <= goal.allowance(risk, step.value + penalty.value(step.point.coef)):
                return
            review, reviewed_gap = review + plan.patience / _REVIEWS, max(gap, 1e-300)
        if all(descent.ready for descent in descents):
            for descent in descents:
                descent.aim_closer()


@dataclass(frozen=True)
class _FlatMatrix:
    """The design as the kernels read it. A sparse one is not copied."""

    values: Array
    columns: Array | None
    bounds: Array
    square_norms: Array

    @classmethod
    def of(cls, design: Design, single: bool) -> Self:
        """``single`` allows float32, in which dense rows are read in about half the time."""
        if isinstance(design, SparseDesign):
            values, indices = map(np.ascontiguousarray, (design.entries, design.matrix.indices))
            columns, bounds = indices.view(f"u{indices.itemsize}"), design.matrix.indptr.astype(np.uint64)
        else:
            values = _by_rows(design.matrix, np.float32 if single else design.matrix.dtype).ravel()
            columns, bounds = None, design.n_columns * np.arange(design.n_rows + 1, dtype=np.uint64)
        size = 1 + _RUN_ENTRIES * design.n_rows // len(values)
        runs = [bounds[first : first + size + 1] for first in range(0, design.n_rows, size)]
        norms = parallel_map(partial(dual_kernels.square_norms, values), runs)
        return cls(values, columns, bounds, np.concatenate(norms))


@np.errstate(over="ignore")
def _by_rows(matrix: Array, dtype: Any) -> Array:
    if matrix.dtype == dtype and matrix.flags.c_contiguous:
        return matrix
    copy = np.empty(matrix.shape, dtype)
    size = max(_RUN_ENTRIES // matrix.shape[1], 16)
    runs = [slice(first, first + size) for first in range(0, len(matrix), size)]
    parallel_map(lambda run: np.copyto(copy[run], matrix[run]), runs)
    return copy


@dataclass(frozen=True)
class _Problem:
    """What the outputs share. ``scale`` is 1/(2·l2)."""

    risk: EmpiricalRisk
    matrix: _FlatMatrix
    scale: float
    goal: Goal
    plan: DualPlan


class _Descent:
    """The slopes and parameters of some ``outputs``: one, or all if the loss ties them in pairs.

    Attributes
    ----------
    rows : array
        A record for each output and row of the data.
    params : array
        For each output, the coefficients and then the intercept as the next sweep will see it.
    intercept : array
        Each output's intercept at the end of the last sweep.
    passes : float
        The work done, in passes over all the rows.
    ready : bool
        Whether the gap seems small enough to be worth proving.
    """

    def __init__(self, problem: _Problem, outputs: slice) -> None:
        risk, matrix = problem.risk, problem.matrix
        assert risk.whole is not None
        terms: Any = risk.whole.terms
        targets = terms.targets[outputs]
        weights = np.broadcast_to(terms.weights, terms.targets.shape)[outputs]
        self.problem, self.outputs = problem, outputs
        self.facts, self.random = _loss_facts(terms.loss), risk.whole.random()

        # The constant column is too short to slow the rows, yet long enough to move the intercept freely.
        self.bias = risk.intercept * max(
            weights.mean(axis=0) @ matrix.square_norms / 20, 30 * problem.plan.width / problem.scale
        )
        self.intercept = np.zeros(len(targets))
        self.params = np.zeros((len(targets), risk.n_columns + 1))

        rows = np.zeros(targets.shape, dual_kernels.ROW)
        rows["start"], rows["stop"], rows["weight"] = matrix.bounds[:-1], matrix.bounds[1:], weights
        rows["reach"] = np.maximum(problem.scale * weights * (matrix.square_norms + self.bias), 1e-300)
        self.rows, self.pairs = rows.reshape(-1), None
        if isinstance(terms, PairwiseTerms):
            rows["sign"], rows["reach"] = 1.0, 2 * rows["reach"]
            classes = np.broadcast_arrays(targets.argmax(axis=0), np.arange(len(targets))[:, None])
            self.pairs = np.stack(classes, axis=-1).reshape(-1, 2).astype(np.uint32)
        else:
            own = type(terms)(terms.loss, targets, weights)
            rows["shift"], rows["sign"] = own.arguments(np.zeros(1)), own.forward(np.ones(1))
        self.everyone = np.flatnonzero(weights)
        self.active = self.everyone.copy()

        self.sweeps, self.passes, self.ready, self.strictness = 0, 0.0, False, 1.0
        self.gap = self.recall_gap = self.recall_passes = self.clearance = self.allowance = math.inf

    def resume_from(self, params: Array, slopes: Array, gradient: Array) -> None:
        """Start from the slopes of an earlier fit, unless they are worse than none."""
        risk, scale, gradient = self.problem.risk, self.problem.scale, gradient[self.outputs]
        self.rows["slope"], self.params[:, :-1] = slopes[self.outputs].ravel(), -scale * risk.coef(gradient)
        if not self._dual_value() > 0:
            self.rows["slope"] = self.params[:, :-1] = 0.0
        elif risk.intercept:
            self.intercept = params[self.outputs, -1].copy()
            self.params[:, -1] = self.intercept - scale * self.bias * gradient[:, -1]

    def work(self, passes: float) -> None:
        """Sweep until ready, or until that many passes are done, but only for a short while."""
        passes = min(passes, self.passes + _CALL_ENTRIES / len(self.problem.matrix.values) / len(self.params))
        while not self.ready and self.passes < passes:
            full = len(self.active) == len(self.everyone)
            previous, self.gap = self.gap, self._sweep()
            # The gaps met during a sweep lag behind the one at its end.
            lag = self.gap / previous if self.gap < previous < math.inf else 1.0
            self.ready = self._small_enough(self.gap * lag**0.7 + self._imbalance_gap())
            if full:
                self.recall_gap, self.recall_passes = self.gap / _RECALL_FALL, self.passes + _RECALL_PASSES
            elif self.gap <= self.recall_gap or self.passes >= self.recall_passes:
                self.active = self.everyone.copy()

    def aim_closer(self) -> None:
        """Go on after a failed proof, with all the rows."""
        self.ready, self.strictness, self.active = False, self.strictness * 0.7, self.everyone.copy()

    def _sweep(self) -> float:
        """Visit each active row, set aside those at rest, and return the sum of the gaps met."""
        risk, active = self.problem.risk, self.active
        entries = len(active) * risk.n_entries // risk.n_rows
        self.sweeps += 1
        self.passes += (entries + _SWEEP_OVERHEAD) / (risk.n_entries * len(self.params))
        long = entries >= max(_SHARED_FROM_ENTRIES, 10 * risk.n_columns)
        crowd = (
            2 if long and risk.n_outputs == 1 and self.problem.plan.stiffness <= _SHARED_TO_STIFFNESS else 1
        )
        count = crowd * (1 + entries // _CALL_ENTRIES)

        dual_kernels.shuffle(active, self.random.bit_generator.random_raw() >> 1)
        runs = [active[len(active) * k // count : len(active) * (k + 1) // count] for k in range(count)]
        visits = [
            visit for first in range(0, count, crowd) for visit in self._visit(runs[first : first + crowd])
        ]
        kept, gaps, distances = zip(*visits, strict=True)
        self.active = np.concatenate([run[:size] for run, size in zip(runs, kept, strict=True)])
        self.clearance = _CLEARANCE * max(distances)
        self.intercept, self.params[:, -1] = (
            self.params[:, -1].copy(),
            2 * self.params[:, -1] - self.intercept,
        )
        return sum(gaps)

    def _visit(self, runs: list[Array]) -> list[tuple[int, float, float]]:
        """Sweep runs of rows side by side, each with its own copy of the parameters."""
        matrix, crowd = self.problem.matrix, len(runs)
        momentum = _MOMENTUM * min(self.sweeps / _MOMENTUM_SWEEPS, 1.0) ** 2
        settings = (self.problem.scale, self.bias, self.clearance, momentum, crowd)
        sweep = partial(dual_kernels.sweep, matrix.values, matrix.columns, self.rows, self.pairs, self.facts)
        copies = [self.params] + [self.params.copy() for _ in runs[1:]]
        visits = parallel_map(lambda k: sweep(runs[k], copies[k], *settings), range(crowd))
        if crowd > 1:
            self.params = np.sum(copies, axis=0) / crowd
        return visits

    def _imbalance_gap(self) -> float:
        """Roughly what the proof loses when it scales the pulls until they sum to zero.

        That matters only where slopes rest on a bound, and so would gain from being larger.
        """
        if not (self.bias and 0 < -self.facts["low"][0] < math.inf):
            return 0.0
        drift = float(np.abs(self.params[:, -1] - self.intercept).sum())
        return 2 * self.problem.plan.width * drift / (self.problem.scale * self.bias)

    def _small_enough(self, gap: float) -> bool:
        # A failed proof costs full passes, so a margin is worth some sweeps over few rows.
        aim = self.strictness * min(1.0, 0.3 + 6 * len(self.active) / len(self.everyone))
        if gap <= aim * self.allowance:  # the allowance may be stale, but costs a pass to renew
            self.allowance = self.problem.goal.allowance(self.problem.risk, self._dual_value() + self.gap)
        return gap <= aim * self.allowance

    def _dual_value(self) -> float:
        loss: Any = self.problem.risk.loss
        slopes, coef = self.rows["slope"].copy(), self.params[:, :-1]
        lines = slopes * self.rows["shift"] - loss.conjugate(slopes)
        return float(self.rows["weight"] @ lines - np.vdot(coef, coef) / (2 * self.problem.scale))


def _loss_facts(loss: Any) -> Array:
    if isinstance(loss, PiecewiseQuadratic):
        return np.array([(*loss.slopes, loss.knot, loss.softness, 0, 0)], dual_kernels.LOSS)
    addresses = (compiled_formula(method).address for method in (type(loss).derivative, type(loss).curvature))
    return np.array([(0, 0, 0, 0, *addresses)], dual_kernels.LOSS)


def _point(risk: EmpiricalRisk, descents: list[_Descent]) -> Point:
    """The descents' parameters with their own slopes, which prove a smaller gap than the loss's would."""
    params = np.vstack([np.column_stack([each.params[:, :-1], each.intercept]) for each in descents])
    slopes = np.concatenate([each.rows["slope"] for each in descents]).reshape(-1, risk.n_rows)
    return point_with_slopes(risk, params[:, : risk.width], slopes)
