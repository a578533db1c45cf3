"""Proximal Newton steps on working sets, for a smooth loss with an L1 or elastic-net penalty.

Each step minimises the penalty plus a quadratic model of the risk, over the columns in use and the most
promising others. The model is kept for as long as it predicts well, even from one alpha to the next.
"""

import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Hessian, Point, Shard
from riskbound.objective.point import Scored
from riskbound.penalties import NormPenalty
from riskbound.solvers.accelerated import AcceleratedDescent
from riskbound.solvers.active_set import ActiveSet
from riskbound.solvers.compression import is_quadratic
from riskbound.solvers.lagrangian import natural_width
from riskbound.solvers.line_search import search
from riskbound.solvers.records import Goal, Step

_FEWEST_CANDIDATES = 40
_LARGEST_EXPLICIT = 2500
_LASTING_SPARSE, _BRIEF_SPARSE, _FEW_ENTRIES = 900, 64, 5000
_GOOD_PROGRESS = 0.02
_PROHIBITIVE = 1e100
_MOST_UNREPORTED = 8


class Model(Protocol):
    """A quadratic model of the risk on a working set. See `ActiveSet.minimiser`."""

    def minimiser(self, start: Array, gradient: Array, l1: Array, ridge: Array, accuracy: float) -> Array: ...


class ProximalNewton:
    """An engine. Calling it again for the same risk reuses its model.

    If the columns were ``screened``, most of them will be needed, and a model that lasts takes them all.
    Parameters that are not ``allowed`` stay at zero.
    """

    name = "proximal Newton"

    def __init__(self, goal: Goal, screened: bool = False, allowed: Array | None = None) -> None:
        self.goal, self.screened, self.allowed = goal, screened, allowed
        self.model: Model | None = None
        self.columns = self.places = np.arange(0)  # the working set, and its places among the parameters
        self.damping = 0.0
        self.moments: Array | None = None
        self.ill_conditioned = False

    def __call__(self, point: Point, penalty: NormPenalty, exact: bool = False) -> Iterator[Step]:
        """Ever lower points. With ``exact``, the Hessian is taken afresh at each, and may be singular."""
        if exact:
            self.model, self.damping = None, self.damping or 1e-3 / natural_width(point)
            self.ill_conditioned = True
        errors, unreported = self._errors(point, penalty), 0
        while worst := errors.max(initial=0.0):
            inside = errors[self.places].max(initial=0.0)
            fresh = self.model is None or inside < worst
            if fresh:
                self._build(point, penalty)
            target = self._target(point, penalty, worst)
            direction = target - point.params
            found = search(point, direction, penalty.l2, 0.5, penalty.l1)
            if found is None:
                self.model = None
                if fresh:
                    break
                continue
            decrement = _promised(point, target, penalty)
            point, share = found
            errors = self._errors(point, penalty)
            self._adapt_damping(point, direction, decrement, share, exact)
            self.ill_conditioned |= getattr(self.model, "stalled", False)
            if exact or errors[self.places].max() > _GOOD_PROGRESS * worst:
                self.model = None
            # A shortened step leaves coefficients on their way to zero, which is no place to stop.
            unreported += 1
            if share == 1 or unreported > _MOST_UNREPORTED or not point.params[target == 0].any():
                unreported = 0
                yield Step(point, decrement)
        if unreported:
            yield Step(point, 0.0)

    def _errors(self, point: Point, penalty: NormPenalty) -> Array:
        """How far each column, and the intercept, is from the conditions for optimality."""
        coef, errors = point.coef, point.gradient.copy()
        pull = point.risk.coef(errors)
        pull += 2 * penalty.l2 * coef
        pull += np.where(coef, penalty.l1 * np.sign(coef), -np.clip(pull, -penalty.l1, penalty.l1))
        return np.abs(errors if self.allowed is None else errors * self.allowed).max(axis=0)

    def _build(self, point: Point, penalty: NormPenalty) -> None:
        """Choose the working set, and the kind of model that suits it."""
        risk = point.risk
        take_all = (
            self.screened and (risk.sparse or is_quadratic(risk.loss)) and risk.n_columns <= _LARGEST_EXPLICIT
        )
        take_all |= self.allowed is not None
        self.columns = np.arange(risk.n_columns) if take_all else _working_set(point, penalty)
        size = (len(self.columns) + risk.intercept) * risk.n_outputs
        some = self.columns if len(self.columns) < risk.n_columns else None
        small = self.ill_conditioned or risk.n_entries < _FEW_ENTRIES
        explicit_up_to = _LARGEST_EXPLICIT if small else _LASTING_SPARSE if self.screened else _BRIEF_SPARSE
        if risk.sparse and risk.n_outputs == 1 and risk.whole is not None and size > explicit_up_to:
            from riskbound.solvers.coordinates import CoordinateDescent

            if self.screened:
                self.columns, some = np.arange(risk.n_columns), None
            design = risk.whole.design if some is None else risk.whole.design.columns(some)
            self.model = CoordinateDescent(design.by_columns(), np.hstack(point.parts.sum(_curvature))[0])
        elif size <= _LARGEST_EXPLICIT:
            self.model = ActiveSet(Hessian.at(point, columns=some).matrix())
        else:
            self.model = AcceleratedDescent(Hessian.at(point, columns=some))
        self.places = risk.places(self.columns)

    def _target(self, point: Point, penalty: NormPenalty, error: float) -> Array:
        """The parameters that minimise the model, as closely as the goal and the ``error`` warrant."""
        assert self.model is not None
        risk, start = point.risk, point.params[:, self.places]
        penalised = np.zeros(start.shape)
        penalised[:, : len(self.columns)] = 1.0
        ridge = 2 * penalty.l2 * penalised
        gradient = point.gradient[:, self.places] + ridge * start
        if self.damping:
            ridge += self.damping * self._moments(risk)[self.places]
        accuracy = _GOOD_PROGRESS / 2 * error
        if (
            penalty and is_quadratic(risk.loss) and len(self.columns) == risk.n_columns
        ):  # the model is the whole truth
            size = penalty.value(point.coef)
            accuracy = min(accuracy, self.goal.tol * penalty.l1 * min(1 + point.value / (size or 1), 10))
        l1 = penalty.l1 * penalised if self.allowed is None else _PROHIBITIVE * ~self.allowed
        target = point.params.copy()
        target[:, self.places] = self.model.minimiser(
            start.ravel(), gradient.ravel(), l1.ravel(), ridge.ravel(), accuracy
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


def _curvature(part: Scored) -> list[Array]:
    return [part.shard.terms.curvature(part.scores)]
