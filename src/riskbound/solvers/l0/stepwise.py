"""Stepwise regression on the risk's quadratic model, which prices every addition, removal and swap."""

import numpy as np
from scipy.linalg import blas

from riskbound.arrays import Array
from riskbound.objective import Hessian, Point
from riskbound.objective.hessian import Curved
from riskbound.solvers.l0.supports import Budget

_COLLINEAR = 1e-10  # a variable with so small a share of its curvature left adds nothing
_MOST_ENTRIES = 2**23  # of the table, which limits the pool of columns
_MOST_FETCHED_ENTRIES = 2**22
_FETCHED = 24

Move = tuple[int, int]  # the flat places of the parameters that leave and join, or −1


class Stepwise:
    """The model's minimiser over its ``members``, among the flattened parameters of a pool of columns.

    Attributes
    ----------
    table : array
        A row for each member: its coefficient in the regression of every variable on the members.
    inverse : array
        The inverse of the members' block of the Hessian.
    x, gradient, left : array
        Each variable's value, the model's gradient, and the curvature that the members leave unexplained.
    complete : bool
        Whether the pool holds every column.
    """

    def __init__(self, point: Point, most_moves: int) -> None:
        risk, self.point = point.risk, point
        self.hessian = Hessian.at(point)
        diagonal = self.hessian.diagonal()
        capacity = int(np.count_nonzero(point.coef)) + risk.n_outputs + most_moves
        columns = _pool(point, diagonal, max(_MOST_ENTRIES // (capacity * risk.n_outputs), 2 * capacity))
        self.complete, self.places = len(columns) == risk.n_columns, risk.places(columns)
        if not self.complete:
            self.hessian = Hessian.at(point, columns=columns)
        self.x, self.gradient, self.left = (
            a[:, self.places].ravel() for a in (point.params, point.gradient, diagonal)
        )
        self.flat = (np.arange(risk.n_outputs)[:, None] * risk.width + self.places).ravel()
        self.counted = self.flat % risk.width < risk.n_columns
        self.negligible = _COLLINEAR * self.left + 1e-290
        capacity = min(capacity, len(self.x))
        self.table, self.inverse = np.empty((capacity, len(self.x))), np.zeros((capacity, capacity))
        self.members: list[int] = []
        self.rows: dict[int, Array] = {}
        self.at_once = int(np.clip(_MOST_FETCHED_ENTRIES // (risk.n_rows * risk.n_outputs), 1, _FETCHED))
        first = np.append(np.flatnonzero(~self.counted), np.flatnonzero(self.counted & (self.x != 0)))
        for index, variable in enumerate(first.tolist()):
            if self.left[variable] > self.negligible[variable]:
                self._add(variable, first[index:])

    def support(self) -> Array:
        support = np.zeros(self.point.params.shape, bool)
        support.flat[self.flat[self.members]] = True
        return self.point.risk.coef(support)

    def params(self) -> Array:
        params = np.zeros(self.point.params.shape)
        params.flat[self.flat[self.members]] = self.x[self.members]
        return params

    def improve(self, budget: Budget, least_gain: float, most_moves: int, refused: list[Move]) -> list[Move]:
        """Make moves that each gain at least ``least_gain``, other than those ``refused``, and list them."""
        moves: list[Move] = []
        while len(moves) < most_moves and (found := self._next_move(budget, least_gain, refused)):
            row, variable, merits = found
            leaving = self.flat[self.members[row]] if row >= 0 else -1
            moves.append((int(leaving), int(self.flat[variable]) if variable >= 0 else -1))
            if row >= 0:
                self._remove(row)
            if variable >= 0:
                likely = np.argpartition(-merits, min(3 * self.at_once, len(merits) - 1))[: 3 * self.at_once]
                self._add(variable, likely[np.argsort(-merits[likely])])
        return moves

    def _next_move(
        self, budget: Budget, least_gain: float, refused: list[Move]
    ) -> tuple[int, int, Array] | None:
        """The member's row to remove and the variable to add, or −1, and each variable's merit."""
        size, rows = len(self.members), np.flatnonzero(self.counted[self.members])
        spreads, values = self.inverse.diagonal()[:size], self.x[self.members]
        costs, outside = values**2 / (2 * spreads), self.counted.copy()
        outside[self.members] = False
        barred: dict[int, list[int]] = {}
        for leaving, joining in refused:
            barred.setdefault(leaving, []).append(joining)

        def gains(gradient: Array, left: Array, leaving: int) -> Array:
            merits = (
                gradient**2 / np.maximum(2 * left, self.negligible) * (outside & (left > self.negligible))
            )
            if leaving in barred:
                merits[np.isin(self.flat, barred[leaving])] = 0.0
            return merits

        rows = rows[np.argsort(costs[rows])]  # the cheapest to lose are the likeliest to go
        for row in rows[costs[rows] < budget.price - least_gain]:
            if -1 not in barred.get(self.flat[self.members[row]], []):
                return int(row), -1, costs
        if len(rows) < budget.most:
            merits = gains(self.gradient, self.left, -1)
            if merits.max(initial=0.0) > budget.price + least_gain:
                return -1, int(merits.argmax()), merits
        for row in rows:
            line = self.table[row]
            gradient, left = (
                self.gradient - values[row] / spreads[row] * line,
                self.left + line**2 / spreads[row],
            )
            merits = gains(gradient, left, self.flat[self.members[row]])
            if merits.max() > costs[row] + least_gain:
                return int(row), int(merits.argmax()), merits
        return None

    def _add(self, variable: int, likely: Array) -> None:
        """Make ``variable`` a member. If its Hessian row must be fetched, so are the ``likely`` next."""
        if variable not in self.rows:
            others = [other for other in likely.tolist() if other not in self.rows and other != variable]
            wanted = [variable, *others[: self.at_once - 1]]
            if len(self.rows) * len(self.x) > _MOST_ENTRIES:
                self.rows.clear()
            fetched = self.hessian.parts.sum(_hessian_rows, np.array(wanted))
            self.rows |= zip(wanted, fetched, strict=True)
        size, row = len(self.members), self.rows[variable]
        residual = row - row[self.members] @ self.table[:size]
        pivot = max(residual[variable], self.negligible[variable])
        weights = np.append(self.table[:size, variable], -1.0)
        self.members.append(variable)
        self.table[size] = self.inverse[size] = self.inverse[:, size] = 0.0
        self._update(weights, residual, pivot, -self.gradient[variable] / pivot)

    def _remove(self, row: int) -> None:
        last = len(self.members) - 1
        weights = self.inverse[row, : last + 1] / self.inverse[row, row]
        pivot = 1 / self.inverse[row, row]
        self._update(weights, -pivot * self.table[row], -pivot, self.x[self.members[row]])
        self.x[self.members[row]] = 0.0
        self.table[row], self.inverse[row] = self.table[last], self.inverse[last]
        self.inverse[:, row] = self.inverse[:, last]
        self.members[row] = self.members[last]
        self.members.pop()

    def _update(self, weights: Array, residual: Array, pivot: float, amount: float) -> None:
        """The rank-one change that a variable makes by joining or, with a negative ``pivot``, by leaving."""
        size = len(weights)
        self.x[self.members] -= amount * weights
        self.gradient += amount * residual
        self.left -= residual**2 / pivot
        self.inverse[:size, :size] += np.outer(weights, weights / pivot)
        blas.dger(-1 / pivot, residual, weights, a=self.table[:size].T, overwrite_a=True)


def _pool(point: Point, diagonal: Array, size: int) -> Array:
    """The columns in use, and those that promise most on their own."""
    risk = point.risk
    if size >= risk.n_columns:
        return np.arange(risk.n_columns)
    promise = risk.coef(point.gradient**2 / np.maximum(diagonal, 1e-290)).max(axis=0)
    promise[point.coef.any(axis=0)] = np.inf
    return np.sort(np.argpartition(-promise, size)[:size])


def _hessian_rows(part: Curved, variables: Array) -> Array:
    design, outputs = part.design, part.terms.n_outputs
    which, places = np.divmod(variables, design.width)
    values, stored = np.ones((len(variables), design.n_rows)), places < design.n_columns
    if stored.any():
        count = int(stored.sum())
        values[stored] = design.columns(places[stored]).scores(np.eye(count, count + design.intercept))
    units = np.eye(outputs)[:, :, None]
    bent = [
        part.terms.bend(part.curvature, units[k] * column) for k, column in zip(which, values, strict=True)
    ]
    return design.correlate(np.vstack(bent)).reshape(len(variables), -1)
