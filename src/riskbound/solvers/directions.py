"""Two ways to solve Newton's equations for risk + l2·‖w‖²: a factored matrix, or conjugate gradients."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Hessian, Point

Operator = Callable[[Array], Array]

LARGEST_FACTORED = 3000
_SINGLE_FROM_FLOPS = 2e7  # below this, converting to float32 costs more than it saves
_ROWS_PER_PARAMETER = 40
_MEMORY = 30
_MAX_PRODUCTS = 500


def ridge(risk: EmpiricalRisk, l2: float) -> Array:
    """The penalty's second derivative in each of one output's parameters."""
    curvature = np.zeros(risk.width)
    curvature[: risk.n_columns] = 2 * l2
    return curvature


def inverse(matrix: Array, damping: float) -> Operator:
    """Multiplication of row vectors by the inverse of a symmetric matrix, damped just enough to factor."""
    diagonal = matrix.diagonal()
    scale = 1 / np.sqrt(np.where(diagonal > 1e-290, diagonal, 1.0))
    unit = matrix * scale * scale[:, None]
    while True:
        np.fill_diagonal(unit, 1 + damping)
        factor, failed = lapack.dpotrf(unit.T, lower=True, clean=False)
        if not failed:
            return lambda rows: lapack.dpotrs(factor, (rows * scale).T, lower=True)[0].T * scale
        if damping > len(unit):
            raise ValueError(
                "The loss's curvature overflows on these values. Rescale the columns or the target."
            )
        damping *= 100


class _Curvature:
    """Holds how carefully the Hessian is taken. It starts cheap, and `distrust` makes it more exact."""

    def __init__(self, risk: EmpiricalRisk, l2: float, exact: bool) -> None:
        self.ridge = ridge(risk, l2)
        self.rows = (
            math.inf if exact else max(_ROWS_PER_PARAMETER * risk.width * math.sqrt(risk.n_outputs), 4000)
        )
        self.single = not exact and risk.n_entries * risk.width * risk.n_outputs > _SINGLE_FROM_FLOPS
        self.risk_rows = risk.n_rows

    def distrust(self) -> bool:
        """Use more rows, or then more digits. False if there is nothing left to give."""
        if self.rows < 4 * self.risk_rows:
            self.rows *= 4
            return True
        was_exact = math.isinf(self.rows) and not self.single
        self.rows, self.single = math.inf, False
        return not was_exact

    def factored(self, point: Point, matrix_of: Callable[[Hessian], Array], rows: float) -> Operator:
        with np.errstate(over="ignore", invalid="ignore"):
            matrix = matrix_of(Hessian.at(point, rows, self.single))
        if not np.isfinite(matrix).all():
            if not self.single:
                raise ValueError("The squares of some values in X overflow. Rescale the columns.")
            self.single = False
            return self.factored(point, matrix_of, rows)
        matrix.flat[:: len(matrix) + 1] += np.tile(self.ridge, len(matrix) // len(self.ridge))
        return inverse(matrix, 1e-6 if self.single else 1e-13)


class QuasiNewton(_Curvature):
    """A factored Hessian, kept up to date by BFGS corrections until a fresh one is worth its cost."""

    def __init__(self, risk: EmpiricalRisk, l2: float, exact: bool) -> None:
        super().__init__(risk, l2, exact)
        self.always_fresh = exact
        self.cost = factoring_cost(risk, self.rows)
        self.pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
        self.solve: Operator | None = None
        self.age = 0
        self.decrement = math.inf

    def direction(self, point: Point, gradient: Array) -> Array:
        if self.solve is not None and not self.always_fresh:
            direction = self._corrected(self.solve, gradient)
            decrement = -float(np.vdot(gradient, direction))
            progress = decrement / self.decrement
            if self.age < self.cost or progress < 0.03:
                self.decrement = max(decrement, 1e-300)
                return direction
            if self.age > 2 and progress > 0.1 and decrement < 1e-3 * abs(point.value):
                self.distrust()  # near the minimum the Hessian barely changes, so the sample is at fault
        self.solve = self.factored(point, Hessian.matrix, self.rows)
        self.cost = factoring_cost(point.risk, self.rows)
        self.pairs.clear()
        self.age = 0
        direction = self._corrected(self.solve, gradient)
        self.decrement = max(-float(np.vdot(gradient, direction)), 1e-300)
        return direction

    def learn(self, move: Array, gradient_change: Array, share: float) -> None:
        if share < 0.3 and not self.age:
            self.distrust()
        self.age += 1
        bend = float(np.vdot(move, gradient_change))
        if bend > 1e-290:
            self.pairs.append((move, gradient_change, bend))

    def distrust(self) -> bool:
        stale = self.age > 0
        self.solve = None
        return super().distrust() or stale

    def _corrected(self, solve: Operator, gradient: Array) -> Array:
        """The two-loop recursion of limited-memory BFGS."""
        residual, amounts = -gradient, []
        for move, change, bend in reversed(self.pairs):
            amounts.append(np.vdot(move, residual) / bend)
            residual -= amounts[-1] * change
        direction = solve(residual.reshape(1, -1)).reshape(gradient.shape)
        for (move, change, bend), amount in zip(self.pairs, reversed(amounts), strict=True):
            direction += (amount - np.vdot(change, direction) / bend) * move
        return direction


class ConjugateGradients(_Curvature):
    """Hessian products, preconditioned by one block shared among the outputs, or else by the diagonal."""

    def __init__(self, risk: EmpiricalRisk, l2: float, exact: bool) -> None:
        super().__init__(risk, l2, exact)
        self.block_rows = min(self.rows, 5 * risk.width)
        self.rows = math.inf if exact else 3 * risk.n_rows
        self.shares_block = risk.width <= LARGEST_FACTORED and risk.width**2 <= 2 * risk.n_entries
        self.first_norm = 0.0

    def direction(self, point: Point, gradient: Array) -> Array:
        hessian = Hessian.at(point, self.rows, self.single)
        with np.errstate(over="ignore", invalid="ignore"):
            direction = self._solve(hessian, self._preconditioner(point, hessian), gradient)
        if self.single and not np.isfinite(direction).all():
            self.single = False
            return self.direction(point, gradient)
        return direction

    def learn(self, move: Array, gradient_change: Array, share: float) -> None:
        if share < 0.1:
            self.distrust()

    def _preconditioner(self, point: Point, hessian: Hessian) -> Operator:
        if self.shares_block:
            return self.factored(point, Hessian.shared_block, self.block_rows)
        diagonal = hessian.diagonal() + self.ridge
        diagonal[diagonal < 1e-290] = 1.0
        return lambda residual: residual / diagonal

    def _solve(self, hessian: Hessian, precondition: Operator, gradient: Array) -> Array:
        direction, residual = np.zeros_like(gradient), -gradient
        heading = precondition(residual)
        norm = float(np.vdot(residual, heading))
        self.first_norm = self.first_norm or norm
        if not norm > 0:
            return direction
        enough = norm * min(max(math.sqrt(norm / self.first_norm), 1e-3), 0.1)
        for count in range(_MAX_PRODUCTS):
            size = np.abs(heading).max()  # keeps float32 products in range
            bent = hessian.times(heading / size) * size + self.ridge * heading
            bend = float(np.vdot(heading, bent))
            if bend <= 1e-12 * norm:
                return direction if count else heading
            direction += norm / bend * heading
            residual -= norm / bend * bent
            preconditioned = precondition(residual)
            previous, norm = norm, float(np.vdot(residual, preconditioned))
            if not norm > enough:
                break
            heading = preconditioned + norm / previous * heading
        return direction


def factoring_cost(risk: EmpiricalRisk, rows: float) -> float:
    """Roughly how many passes over the rows it costs to build and factor the Hessian."""
    size = risk.width * risk.n_outputs
    seconds = min(rows, risk.n_rows) * size**2 / 1e11 + size**3 / 1e11 + size**2 / 2e8
    one_pass = risk.n_entries * (2 + risk.n_outputs / 3) / 5e9 + risk.n_rows * risk.n_outputs / 1e8 + 1e-4
    return seconds / one_pass


def direction_finder(risk: EmpiricalRisk, l2: float, exact: bool) -> QuasiNewton | ConjugateGradients:
    """The cheaper way for this shape. ``exact`` asks for true Newton steps, from every row in float64."""
    if risk.width * risk.n_outputs <= LARGEST_FACTORED:
        finder = QuasiNewton(risk, l2, exact)
        if finder.cost < (150 if exact else 25):
            return finder
    return ConjugateGradients(risk, l2, exact)
