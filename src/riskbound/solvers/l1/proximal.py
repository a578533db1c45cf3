"""Proximal Newton steps on working sets, for a smooth loss with an L1 or elastic-net penalty.

Each step minimises the penalty plus a quadratic model of the risk, over the columns in use and the most
promising others. The model is kept for as long as it predicts well, even from one alpha to the next.
"""

import math
from collections.abc import Iterator

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Point
from riskbound.penalties import NormPenalty
from riskbound.solvers.l1.models import LARGEST_EXPLICIT, Model, quadratic_model
from riskbound.solvers.lagrangian import natural_width
from riskbound.solvers.line_search import search
from riskbound.solvers.quadratic import is_quadratic
from riskbound.solvers.records import Goal, Step

_SPARE_COLUMNS, _SPARE_SCREENED = 40, 10
_NEAR = 0.95  # a column pulled on this hard, relative to the penalty, may soon come into use
# Coordinate descent takes over from so many sparse columns. The longer a factor serves, the more it may cost.
_SPARSE_FROM, _SPARSE_FROM_SCREENED, _SPARSE_FROM_LASTING = 64, 500, 1200
_STAGE = 0.3
_GOOD_PROGRESS = 0.02
_POOR_PROGRESS = 0.7
_COLUMNS_PER_PASS = 40  # a Hessian this wide costs about as much as a pass over the rows
_PROHIBITIVE = 1e100
_MOST_UNREPORTED = 8


class ProximalNewton:
    """An engine. Calling it again for the same risk reuses its model.

    If the columns were ``screened``, most will be needed, and they are cheap to gather. Parameters that are
    not ``allowed`` stay at zero.
    """

    name = "proximal Newton"

    def __init__(self, goal: Goal, screened: bool = False, allowed: Array | None = None) -> None:
        self.goal, self.screened, self.allowed = goal, screened, allowed
        self.model: Model | None = None
        self.places = np.arange(0)  # of the working set, among the parameters
        self.damping = 0.0
        self.ill_conditioned, self.converging = False, True

    def __call__(self, point: Point, penalty: NormPenalty, exact: bool = False) -> Iterator[Step]:
        """Ever lower points. With ``exact``, the Hessian is taken afresh at each, and may be singular."""
        if exact:
            self.model, self.ill_conditioned = None, True
            self.damping = self.damping or 1e-3 / natural_width(point)
        elif penalty.l1 and not point.risk.sparse and point.risk.n_rows < point.risk.n_columns:
            # Aiming straight at a weak penalty would fill the working set with columns that do not stay.
            stage = math.inf
            while (stage := min(stage / 2, _STAGE * _strongest_unused(point))) > penalty.l1:
                step = next(self._steps(point, NormPenalty(stage, penalty.l2), exact), None)
                if step is None:
                    break
                point = step.point
                yield Step(point)
        yield from self._steps(point, penalty, exact)

    def _steps(self, point: Point, penalty: NormPenalty, exact: bool) -> Iterator[Step]:
        errors, unreported = self._errors(point, penalty), 0
        while worst := errors.max(initial=0.0):
            fresh = self.model is None or errors[self.places].max(initial=0.0) < worst
            if fresh:
                self._build(point, penalty, worst)
            target = self._target(point, penalty, worst)
            direction = target - point.params
            found = search(point, direction, penalty.l2, 0.5, penalty.l1)
            if found is None:
                if fresh and (self.ill_conditioned or not self.converging):
                    break
                self.model, self.converging = None, False
                continue
            decrement = _promised(point, target, penalty)
            point, share = found
            errors = self._errors(point, penalty)
            decrement = self._adapt_damping(point, direction, decrement, share, exact)
            self._judge_model(point.risk, errors[self.places].max() / worst, fresh, exact)
            # A shortened step leaves coefficients on their way to zero, which is no place to stop.
            unreported += 1
            if share >= 1 or unreported > _MOST_UNREPORTED or not point.params[target == 0].any():
                unreported = 0
                yield Step(point, decrement)
        if unreported:
            yield Step(point, 0.0)

    def _errors(self, point: Point, penalty: NormPenalty) -> Array:
        """How far each column, and the intercept, is from the conditions for optimality."""
        coef, errors = point.coef, point.gradient.copy()
        pull, signs = errors[:, : coef.shape[1]], np.sign(coef)
        pull += penalty.l1 * signs + 2 * penalty.l2 * coef
        np.abs(errors, out=errors)
        pull -= penalty.l1 * (signs == 0)
        return (errors if self.allowed is None else errors * self.allowed).max(axis=0, initial=0.0)

    def _build(self, point: Point, penalty: NormPenalty, error: float) -> None:
        risk, quadratic = point.risk, is_quadratic(point.risk.loss)
        cheap = risk.n_outputs == 1 and (risk.sparse or (quadratic and risk.width <= LARGEST_EXPLICIT))
        if self.allowed is not None or (self.screened and cheap):
            columns = np.arange(risk.n_columns)
        else:
            columns = _working_set(point, penalty, _SPARE_SCREENED if self.screened else _SPARE_COLUMNS)
        sparse_from = _SPARSE_FROM
        if self.screened:
            sparse_from = _SPARSE_FROM_LASTING if quadratic else _SPARSE_FROM_SCREENED
        single = self.converging and not (self.ill_conditioned or (quadratic and self.screened))
        self.places = risk.places(columns)
        self.model = quadratic_model(
            point,
            columns,
            LARGEST_EXPLICIT if self.ill_conditioned else sparse_from,
            single,
            error > penalty.l1,
        )

    def _target(self, point: Point, penalty: NormPenalty, error: float) -> Array:
        """The parameters that minimise the model, as closely as the goal and the ``error`` warrant."""
        assert self.model is not None
        risk, start = point.risk, point.params[:, self.places]
        penalised = np.ones(start.shape)
        penalised[:, len(self.places) - risk.intercept :] = 0.0
        l1 = penalty.l1 * penalised if self.allowed is None else _PROHIBITIVE * ~self.allowed
        ridge = 2 * penalty.l2 * penalised
        gradient = point.gradient[:, self.places] + ridge * start
        if self.damping:
            ridge += self.damping * risk.second_moments[self.places]
        accuracy = _GOOD_PROGRESS / 2 * error
        if risk.sparse and penalty and is_quadratic(risk.loss) and len(self.places) == risk.width:
            # The model is the whole truth, so one step can finish. The gap is about the error times ‖w‖₁.
            leeway = min(1 + point.value / (penalty.value(point.coef) or 1.0), 10)
            accuracy = min(accuracy, leeway * self.goal.tol * penalty.l1)
        best = self.model.minimiser(start.ravel(), gradient.ravel(), l1.ravel(), ridge.ravel(), accuracy)
        self.ill_conditioned |= self.model.stalled
        target = point.params.copy()
        target[:, self.places] = best.reshape(start.shape)
        return target

    def _judge_model(self, risk: EmpiricalRisk, progress: float, fresh: bool, exact: bool) -> None:
        """Drop the model if its step left too large a share of the error, for what a new one would cost."""
        cost = (len(self.places) * risk.n_outputs) ** 2 / (_COLUMNS_PER_PASS * risk.width)
        if fresh:
            self.converging = progress < _POOR_PROGRESS
        if exact or progress > _GOOD_PROGRESS * min(max(cost, 1), 10):
            self.model = None

    def _adapt_damping(
        self, point: Point, direction: Array, decrement: float, share: float, exact: bool
    ) -> float:
        """Levenberg and Marquardt's rule: add the curvature that a short step shows the model to lack.

        Returns the step's decrement as it would be with no damping, since a timid step is no sign of the end.
        """
        if not decrement or not (self.damping or share < 0.5):
            return decrement
        length = float(np.vdot(direction, point.risk.second_moments * direction))
        undamped = max(1 - self.damping * length / decrement, 1e-6) if share >= 1 else 1.0
        if share < 0.5:
            self.damping += min(1 / share - 1, 1e12) * decrement / max(length, 1e-300) / 4
        elif share >= 1:
            self.damping = self.damping / 10 if exact or self.damping * natural_width(point) > 1e-12 else 0.0
        return decrement / undamped


def _promised(point: Point, target: Array, penalty: NormPenalty) -> float:
    """The fall in the objective if the risk were linear."""
    rise = np.vdot(point.gradient, target - point.params) + penalty.value(point.risk.coef(target))
    return max(penalty.value(point.coef) - float(rise), 0.0)


def _strongest_unused(point: Point) -> float:
    return float(np.abs(point.risk.coef(point.gradient)).max(where=point.coef == 0, initial=0.0))


def _working_set(point: Point, penalty: NormPenalty, spare: int) -> Array:
    """The columns in use, up to as many again of those that pull hardest, and some ``spare`` ones."""
    everything = np.arange(point.risk.n_columns)
    if spare >= len(everything):
        return everything
    priority = np.abs(point.risk.coef(point.gradient)).max(axis=0)
    in_use = point.coef.any(axis=0)
    priority[in_use] = math.inf
    size = min(2 * int(in_use.sum()), int(np.count_nonzero(priority > _NEAR * penalty.l1))) + spare
    return everything if size >= len(everything) else np.sort(np.argpartition(-priority, size)[:size])
