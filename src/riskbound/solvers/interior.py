"""Mehrotra's interior-point method, for small dense problems whose loss is straight on both sides of a kink.

The objective is Σ max(low·t, high·t) + l2·‖w‖² over arguments t = offset + matrix·params, one for each row
and, under L1, for each coefficient. Each t is split into two non-negative ``parts``, and its slope has some
``room`` to each end of [low, high]. At the optimum each part times its room is zero; the steps lower these
products together. About ten steps suffice whatever the conditioning, which wins where overhead rules.
"""

from collections.abc import Iterator

import numpy as np

from riskbound.arrays import Array
from riskbound.losses.multiclass import MarginForm
from riskbound.losses.piecewise import PiecewiseQuadratic
from riskbound.losses.terms import SeparableTerms
from riskbound.objective import EmpiricalRisk, Point
from riskbound.objective.point import point_with_slopes
from riskbound.penalties import NormPenalty
from riskbound.solvers.directions import Operator, inverse, ridge
from riskbound.solvers.records import Goal, Step

_STEP_MULTIPLICATIONS = 1e8
_MAX_STEPS = 60
_TO_BOUNDARY = 0.99
_SIDES = np.array([[1.0], [-1.0]])


def suits_interior_point(risk: EmpiricalRisk) -> bool:
    loss = risk.loss.margin_loss if isinstance(risk.loss, MarginForm) else risk.loss
    size = risk.width * risk.n_outputs
    return (
        isinstance(loss, PiecewiseQuadratic)
        and not loss.smooth
        and risk.whole is not None
        and not risk.sparse
        and 0 < (risk.n_rows * risk.n_outputs + size) * size * max(size, 100) <= _STEP_MULTIPLICATIONS
    )


def interior_point(risk: EmpiricalRisk, penalty: NormPenalty, goal: Goal) -> Iterator[Step]:
    """Steps that are close enough to the optimum for a proof to be worth trying."""
    path = _CentralPath(risk, penalty)
    # Which coefficients are exactly zero becomes plain only a little past the goal.
    closeness = 0.01 if penalty.l1 else 0.7
    reported = -1
    for count in range(1, _MAX_STEPS):
        if not path.advance():
            return
        objective = path.objective()
        if path.gap <= closeness * goal.allowance(risk, objective) or count == goal.max_iter:
            yield Step(path.point(), path.gap, skipped=count - reported - 1)
            reported = count
        if path.gap <= 1e-15 * objective:
            return


class _CentralPath:
    def __init__(self, risk: EmpiricalRisk, penalty: NormPenalty) -> None:
        assert risk.whole is not None
        design, terms = risk.whole.design, risk.whole.terms
        assert isinstance(terms, SeparableTerms)
        assert isinstance(terms.loss, PiecewiseQuadratic)
        self.risk, self.slopes = risk, terms.loss.slopes
        self.counted = terms.weights * np.ones(terms.targets.shape) > 0
        self.weights = (terms.weights * self.counted)[self.counted]

        rows = np.ones((risk.width, risk.n_rows))
        rows[: risk.n_columns] = design.matrix.T
        effects = [terms.forward(unit[:, None] * np.ones(risk.n_rows)) for unit in np.eye(risk.n_outputs)]
        # Transposed, so that a weight for each argument broadcasts.
        self.matrix = np.concatenate([(rows[:, None] * effect)[:, self.counted] for effect in effects])
        offset = terms.arguments(np.zeros(terms.targets.shape))[self.counted] - terms.loss.knot
        self.ends = np.outer(terms.loss.slopes[::-1], self.weights)
        self.sparse = np.concatenate([ridge(risk, penalty.l1) > 0] * risk.n_outputs)
        if penalty.l1:
            count = np.count_nonzero(self.sparse)
            self.matrix = np.hstack([self.matrix, np.eye(len(self.sparse))[:, self.sparse]])
            self.ends = np.hstack([self.ends, _SIDES * np.full(count, penalty.l1)])
            offset = np.append(offset, np.zeros(count))

        self.ridge = np.concatenate([ridge(risk, penalty.l2)] * risk.n_outputs)
        self.params = np.zeros(len(self.matrix))
        self.state = np.empty((4, len(offset)))
        self.parts, self.room = self.state[:2], self.state[2:]
        self.room[:] = (self.ends[0] - self.ends[1]) / 2
        self.parts[:] = np.maximum(_SIDES * offset, 0) + (np.abs(offset).mean() or 1.0)
        self.gap = float(np.vdot(self.parts, self.room))
        self.change = np.zeros_like(self.state)

    def objective(self) -> float:
        return float(np.vdot(np.abs(self.ends), self.parts) + self.ridge @ self.params**2 / 2)

    @np.errstate(all="ignore")
    def advance(self) -> bool:
        """One predictor and one corrector. False if the numbers have left float64's range."""
        ratios = self.parts / self.room
        stiffness = 1 / (ratios[0] + ratios[1])
        hessian = (self.matrix * stiffness) @ self.matrix.T
        hessian.flat[:: len(hessian) + 1] += self.ridge
        try:
            solve = inverse(hessian, 1e-14)
        except OverflowError:
            return False
        _, length = self._direction(solve, stiffness, ratios, -self.parts)
        reached = self.state + length * self.change
        product = (float(np.vdot(reached[:2], reached[2:])) / self.gap) ** 3 * self.gap / self.parts.size
        wanted = (product - self.change[:2] * self.change[2:]) / self.room - self.parts
        move, length = self._direction(solve, stiffness, ratios, wanted)
        self.params += length * move
        self.state += length * self.change
        self.gap = float(np.vdot(self.parts, self.room))
        return 0 < self.gap < np.inf

    def _direction(
        self, solve: Operator, stiffness: Array, ratios: Array, wanted: Array
    ) -> tuple[Array, float]:
        """Newton's move of the parameters and how far it may go; the state's is left in ``change``.

        ``wanted`` is how each part would change if its room did not.
        """
        drift = stiffness * (wanted[1] - wanted[0])
        move = solve(self.matrix @ (self.room[0] - self.ends[0] - drift) - self.ridge * self.params)
        np.add(drift, stiffness * (move @ self.matrix), out=self.change[3])
        np.negative(self.change[3], out=self.change[2])
        np.subtract(wanted, ratios * self.change[2:], out=self.change[:2])
        return move, _TO_BOUNDARY / max(-float((self.change / self.state).min()), _TO_BOUNDARY)

    def point(self) -> Point:
        count = len(self.weights)
        slopes = np.zeros(self.counted.shape)
        slopes[self.counted] = (self.ends[0] - self.room[0])[:count] / self.weights
        params = self.params.copy()
        if self.sparse.any():
            # Tapia's indicator: a coefficient is zero where both its parts fall faster than their room.
            rates = (self.change / self.state)[:, count:]
            params[np.flatnonzero(self.sparse)[(rates[:2] < rates[2:]).all(axis=0)]] = 0.0
        slopes = np.clip(slopes, *self.slopes)
        return point_with_slopes(self.risk, params.reshape(self.risk.n_outputs, -1), slopes)
