"""Two ways to solve Newton's equations for risk + l2·‖w‖²: a factored matrix, or conjugate gradients."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from riskbound.arrays import Array
from riskbound.losses import Squared, SquaredMargin
from riskbound.objective import EmpiricalRisk, Hessian, Point
from riskbound.threads import parallel_map

Operator = Callable[[Array], Array]

LARGEST_FACTORED = 3000
_SINGLE_FROM_FLOPS = 2e7  # below this, converting to float32 costs more than it saves
_ROWS_PER_PARAMETER = 40
_MEMORY = 30
_USUAL_RENEWALS = 8
_FEW_ROWS = 4000
_ONE_SHOT_WIDTH = 300
_BLOCK_ENTRIES = 2**25
_STALE_BLOCKS = 0.2  # refactor once the products since last time cost this share of doing so
_MAX_PRODUCTS = 500


def ridge(risk: EmpiricalRisk, l2: float) -> Array:
    """The penalty's second derivative in each of one output's parameters."""
    curvature = np.zeros(risk.width)
    curvature[: risk.n_columns] = 2 * l2
    return curvature


def inverse(matrix: Array, damping: float) -> Operator:
    """Multiplication of a vector by the inverse of a symmetric matrix, damped just enough to factor."""
    diagonal, single = matrix.diagonal(), matrix.dtype == np.float32
    if not math.isfinite(diagonal.max(initial=0.0)):
        raise OverflowError
    factor_of, divide = (lapack.spotrf, blas.strsv) if single else (lapack.dpotrf, blas.dtrsv)
    scale = np.where(diagonal > (1e-28 if single else 1e-298), diagonal, 1) ** -0.5
    unit = matrix * scale
    unit *= scale[:, None]
    while True:
        unit.flat[:: len(unit) + 1] = 1 + damping
        factor, failed = factor_of(unit.T, lower=True, clean=False)
        if not failed:
            return lambda vector: (
                divide(factor, divide(factor, vector * scale, lower=1), lower=1, trans=1) * scale
            )
        if damping > len(unit):
            raise OverflowError
        damping *= 100


class _Finder:
    """Finds directions from a Hessian that starts cheap, and that `distrust` makes more exact."""

    def __init__(self, risk: EmpiricalRisk, l2: float, exact: bool) -> None:
        self.l2, self.exact = l2, exact
        self.ridge = ridge(risk, l2)
        self.rows = hessian_rows(risk) if l2 else math.inf
        self.single = not exact and risk.n_entries * risk.width * risk.n_outputs > _SINGLE_FROM_FLOPS
        self.risk_rows = risk.n_rows

    def direction(self, point: Point, gradient: Array) -> Array:
        if point.risk.intercept and point.value > 0:
            # With every row on a straight piece of the loss, nothing else would limit the intercept's step.
            objective = point.value + self.l2 * float(np.vdot(point.coef, point.coef))
            pull = max(float(gradient[:, -1] @ gradient[:, -1]), self.least_pull(point))
            self.ridge[-1] = 1e-3 * pull / objective
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                direction = self._direction(point, gradient)
            if math.isfinite(direction.sum()):
                return direction
        except OverflowError:
            pass
        if not self.single:
            raise ValueError("The squares of some values overflow. Rescale the columns or the target.")
        self.single = False
        self.distrust()
        return self.direction(point, gradient)

    def least_pull(self, point: Point) -> float:
        """The squared gradient of the intercept below which slopes of both signs have merely cancelled."""
        return 1e-6 * point.mean_square_slope() if self.exact else 0.0

    def distrust(self) -> bool:
        """Use more rows, or then more digits. False if there is nothing left to give."""
        if self.rows < 4 * self.risk_rows:
            self.rows *= 4
            return True
        was_exact = math.isinf(self.rows) and not self.single
        self.rows, self.single = math.inf, False
        return not was_exact

    def _direction(self, point: Point, gradient: Array) -> Array:
        raise NotImplementedError

    def _inverse(self, matrix: Array) -> Operator:
        matrix.flat[:: len(matrix) + 1] += np.resize(self.ridge, len(matrix))
        return inverse(matrix, 1e-6 if self.single else 1e-13)


class QuasiNewton(_Finder):
    """A factored Hessian, kept up to date by BFGS corrections until a fresh one is worth its cost."""

    def __init__(self, risk: EmpiricalRisk, l2: float, exact: bool) -> None:
        super().__init__(risk, l2, exact)
        self.cost = factoring_cost(risk, self.rows, risk.width * risk.n_outputs)
        self.pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
        self.solve: Operator | None = None
        self.age, self.scale = 0, 1.0
        self.decrement = math.inf
        self.renewals = 0

    def _direction(self, point: Point, gradient: Array) -> Array:
        if self.solve is not None and not self.exact:
            direction = self._corrected(self.solve, gradient)
            decrement = -float(np.vdot(gradient, direction))
            progress = decrement / self.decrement
            # Without convexity the Hessian's negative part is left out, and only the corrections recover it.
            if self.age < (self.cost if point.risk.loss.convex else _MEMORY) or progress < 0.03:
                self.decrement = max(decrement, 1e-300)
                return direction
            self.renewals += 1
            if self.renewals > _USUAL_RENEWALS or (progress > 0.1 and decrement < 1e-4 * abs(point.value)):
                self.distrust()  # by now the Hessian barely changes, so the sample is at fault
        self.solve = self._inverse(Hessian.at(point, self.rows, self.single, reused=False).matrix())
        self.cost = factoring_cost(point.risk, self.rows, gradient.size)
        self.pairs.clear()
        self.age, self.scale = 0, 1.0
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
            if self.solve is not None and not self.exact:
                # An old Hessian is mostly wrong by a common factor, which the last step measures.
                change = gradient_change.ravel()
                self.scale = bend / max(float(np.vdot(change, self.solve(change))), 1e-300)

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
        direction = self.scale * solve(residual.ravel()).reshape(gradient.shape)
        for (move, change, bend), amount in zip(self.pairs, reversed(amounts), strict=True):
            direction += (amount - np.vdot(change, direction) / bend) * move
        return direction


class ConjugateGradients(_Finder):
    """Hessian products, preconditioned by a factored block for each output, or else by the diagonal."""

    def __init__(self, risk: EmpiricalRisk, l2: float, exact: bool) -> None:
        super().__init__(risk, l2, exact)
        self.rows = math.inf if exact else 3 * risk.n_rows
        self.block_rows = max(2.5 * risk.width, risk.n_rows / max(risk.n_outputs, 4))
        self.block_cost = 2 * risk.n_outputs * factoring_cost(risk, self.block_rows, risk.width)
        # Costly blocks are built only once the products without them have cost about as much.
        self.blocks_after = 0.0 if self.block_cost < 150 else self.block_cost / 4
        if risk.n_outputs * risk.width**2 > _BLOCK_ENTRIES:
            self.blocks_after = math.inf
        self.shift_invariant = risk.loss.shift_invariant
        self.common_step = 1 / np.where(self.ridge > 0, self.ridge, np.inf)
        self.blocks: list[Operator] = []
        self.products = 0
        self.first_norm = 0.0

    def learn(self, move: Array, gradient_change: Array, share: float) -> None:
        if share < 0.1:
            self.distrust()

    def distrust(self) -> bool:
        self.blocks = []
        return super().distrust()

    def _direction(self, point: Point, gradient: Array) -> Array:
        hessian = Hessian.at(point, self.rows, self.single)
        if self.products < self.blocks_after:
            # Directions that no row sees share the ridge as one eigenvalue, which a full diagonal scatters.
            diagonal = 0.01 * hessian.diagonal() + self.ridge
            diagonal[diagonal < 1e-290] = 1.0
            return self._solve(hessian, lambda residual: residual / diagonal, gradient)
        if not self.blocks or self.products > _STALE_BLOCKS * self.block_cost:
            # Early on the outputs curve alike, so one block serves them all.
            blocks = hessian.diagonal_blocks(
                self.block_rows / max(hessian.n_rows, 1), pooled=not self.products
            )
            self.blocks = parallel_map(self._inverse, blocks) * (len(gradient) // len(blocks))
            self.products, self.blocks_after = 0, 0.0
        return self._solve(hessian, self._by_blocks, gradient)

    def _by_blocks(self, residual: Array) -> Array:
        if not self.shift_invariant:
            return self._each_block(residual)
        # Only the penalty resists a change common to all outputs, which the blocks cannot know.
        common = residual.mean(axis=0)
        solved = self._each_block(residual - common)
        return solved - solved.mean(axis=0) + common * self.common_step

    def _each_block(self, residual: Array) -> Array:
        size = np.abs(residual).max() or 1.0
        return size * np.array(
            [solve(row) for solve, row in zip(self.blocks, residual / size, strict=True)], float
        )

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
            self.products += 1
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


def hessian_rows(risk: EmpiricalRisk) -> float:
    """How many rows to sample: as many as cost about one pass, and enough for each parameter."""
    if risk.n_rows <= max(_FEW_ROWS, 2 * risk.width):
        return math.inf
    if isinstance(risk.loss, Squared | SquaredMargin) and risk.width * risk.n_outputs <= _ONE_SHOT_WIDTH:
        return math.inf  # the Hessian never changes, so an exact one ends the fit at once
    affordable = risk.n_rows / max(risk.width * risk.n_outputs / 16, 6)
    rows = max(_ROWS_PER_PARAMETER * risk.width * math.sqrt(risk.n_outputs), _FEW_ROWS, affordable)
    return 3 * risk.n_rows if rows > risk.n_rows / 2 or risk.spiky else rows


def factoring_cost(risk: EmpiricalRisk, rows: float, size: int) -> float:
    """Roughly how many passes over the rows it costs to build and factor a Hessian of this size."""
    seconds = min(rows, risk.n_rows) * size**2 / 1e11 + size**3 / 1e11 + size**2 / 2e8
    one_pass = risk.n_entries * (2 + risk.n_outputs / 3) / 5e9 + risk.n_rows * risk.n_outputs / 1e8
    return 0.5 + seconds / (one_pass + risk.latency)


def direction_finder(risk: EmpiricalRisk, l2: float, exact: bool) -> QuasiNewton | ConjugateGradients:
    """The cheaper way for this shape. ``exact`` asks for a fresh float64 Hessian at every step."""
    if risk.width * risk.n_outputs <= LARGEST_FACTORED:
        finder = QuasiNewton(risk, l2, exact)
        if finder.cost < (150 if exact else 25):
            return finder
    return ConjugateGradients(risk, l2, exact)
