"""Proximal Newton steps on working sets, for a smooth loss with an L1 or elastic-net penalty.

Each step minimises the penalty plus a quadratic model of the risk, over the columns in use and the most
promising others. The model is kept for as long as it predicts well, even from one alpha to the next.
"""

import math
from collections.abc import Iterator

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Hessian, Point, Shard
from riskbound.penalties import NormPenalty
from riskbound.solvers.accelerated import AcceleratedDescent
from riskbound.solvers.active_set import ActiveSet
from riskbound.solvers.lagrangian import natural_width
from riskbound.solvers.line_search import search
from riskbound.solvers.records import Step

_FEWEST_CANDIDATES = 40
_LARGEST_EXPLICIT = 2500
_GOOD_PROGRESS = 0.02
_MOST_UNREPORTED = 8


class ProximalNewton:
    """An engine. Calling it again for the same risk reuses its model."""

    def __init__(self) -> None:
        self.model: ActiveSet | AcceleratedDescent | None = None
        self.columns = self.places = np.arange(0)  # the working set, and its places among the parameters
        self.damping = 0.0
        self.moments: Array | None = None

    def __call__(self, point: Point, penalty: NormPenalty, exact: bool = False) -> Iterator[Step]:
        """Ever lower points. With ``exact``, the Hessian is taken afresh at each, and may be singular."""
        if exact:
            self.model, self.damping = None, self.damping or 1e-3 / natural_width(point)
        errors, unreported = _errors(point, penalty), 0
        while errors.any():
            fresh = self.model is None or not self._covers(point.risk, errors)
            if fresh:
                self._build(point, penalty)
            target = self._target(point, penalty)
            direction = target - point.params
            found = search(point, direction, penalty.l2, 0.5, penalty.l1)
            if found is None:
                self.model = None
                if fresh:
                    break
                continue
            decrement = _promised(point, target, penalty)
            before, (point, share) = errors, found
            errors = _errors(point, penalty)
            self._adapt_damping(point, direction, decrement, share, exact)
            if exact or errors[self.places].max() > _GOOD_PROGRESS * before[self.places].max():
                self.model = None
            # A shortened step leaves coefficients on their way to zero, which is no place to stop.
            unreported += 1
            if share == 1 or unreported > _MOST_UNREPORTED or not point.params[target == 0].any():
                unreported = 0
                yield Step(point, decrement)
        if unreported:
            yield Step(point, 0.0)

    def _covers(self, risk: EmpiricalRisk, errors: Array) -> bool:
        return len(self.places) == risk.width or errors[self.places].max(initial=0.0) >= errors.max()

    def _build(self, point: Point, penalty: NormPenalty) -> None:
        risk = point.risk
        self.columns = _working_set(point, penalty)
        self.places = np.append(self.columns, risk.n_columns) if risk.intercept else self.columns
        hessian = Hessian.at(point, columns=self.columns if len(self.columns) < risk.n_columns else None)
        if len(self.places) * risk.n_outputs <= _LARGEST_EXPLICIT:
            self.model = ActiveSet(hessian.matrix())
        else:
            self.model = AcceleratedDescent(hessian)

    def _target(self, point: Point, penalty: NormPenalty) -> Array:
        """The parameters that minimise the model."""
        assert self.model is not None
        start = point.params[:, self.places]
        penalised = np.zeros(start.shape)
        penalised[:, : len(self.columns)] = 1.0
        ridge = 2 * penalty.l2 * penalised
        gradient = point.gradient[:, self.places] + ridge * start
        if self.damping:
            ridge += self.damping * self._moments(point.risk)[self.places]
        target = point.params.copy()
        target[:, self.places] = self.model.minimiser(
            start.ravel(), gradient.ravel(), penalty.l1 * penalised.ravel(), ridge.ravel(), 0.05
        ).reshape(start.shape)
        return target

    def _adapt_damping(
        self, point: Point, direction: Array, decrement: float, share: float, exact: bool
    ) -> None:
        """Levenberg and Marquardt's rule: add the curvature that a short step shows the model to lack."""
        if share < 0.5:
            length = float(np.vdot(direction, self._moments(point.risk) * direction))
            self.damping += min(1 / share - 1, 1e12) * decrement / max(length, 1e-300) / 4
        elif share == 1:
            self.damping = self.damping / 10 if exact or self.damping * natural_width(point) > 1e-6 else 0.0

    def _moments(self, risk: EmpiricalRisk) -> Array:
        if self.moments is None:
            self.moments = risk.shards.sum(_second_moments)
        return self.moments


def _errors(point: Point, penalty: NormPenalty) -> Array:
    """How far each column, and the intercept, is from the conditions for optimality."""
    coef, errors = point.coef, point.gradient.copy()
    pull = point.risk.coef(errors)
    pull += 2 * penalty.l2 * coef
    pull += np.where(coef, penalty.l1 * np.sign(coef), -np.clip(pull, -penalty.l1, penalty.l1))
    return np.abs(errors).max(axis=0)


def _promised(point: Point, target: Array, penalty: NormPenalty) -> float:
    """The fall in the objective if the risk were linear."""
    rise = np.vdot(point.gradient, target - point.params) + penalty.value(point.risk.coef(target))
    return max(penalty.value(point.coef) - float(rise), 0.0)


def _working_set(point: Point, penalty: NormPenalty) -> Array:
    """The columns in use, and as many again of those that pull hardest."""
    priority = np.abs(point.risk.coef(point.gradient)).max(axis=0)
    in_use = point.coef.any(axis=0)
    priority[in_use] = math.inf
    used = np.count_nonzero(in_use)
    size = min(2 * used, np.count_nonzero(priority > 0.9 * penalty.l1)) + _FEWEST_CANDIDATES
    if size >= len(priority):
        return np.arange(len(priority))
    return np.sort(np.argpartition(-priority, size)[:size])


def _second_moments(shard: Shard) -> Array:
    return shard.design.square_sums(shard.terms.weights.mean(axis=0, keepdims=True))[0]
