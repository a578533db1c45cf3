"""Coordinate descent for a quadratic plus an L1 norm, on the sparse columns of a working set."""

import numpy as np
from scipy.linalg import lapack

from riskbound.arrays import Array
from riskbound.compiled import kernel
from riskbound.designs import Design

_MAX_SWEEPS = 100
_MEMORY = 6
_RELAXATION = 0.85  # slightly short steps extrapolate better
_ROUNDING = 1e-12


class CoordinateDescent:
    """A quadratic model of one output, with the Hessian Σ curvature·x·xᵀ, on a design stored by columns.

    The intercept is kept at its best throughout, which centres the columns without filling them in.
    """

    def __init__(self, design: Design, curvature: Array) -> None:
        matrix = design.matrix
        self.n_rows, self.intercept = design.n_rows, design.intercept
        # Unsigned indices spare the kernel a test for negative ones.
        self.pointers, self.rows = (
            matrix.indptr.astype(np.uint64),
            matrix.indices.view(f"u{matrix.indices.itemsize}"),
        )
        self.values, (self.sums, self.squares) = np.empty(matrix.nnz), np.empty((2, design.n_columns))
        _weigh(
            self.pointers, self.rows, matrix.data, np.sqrt(curvature), self.values, self.sums, self.squares
        )
        self.total = float(curvature.sum())
        self.stalled = False

    def minimiser(self, start: Array, gradient: Array, l1: Array, ridge: Array, accuracy: float) -> Array:
        """See `models.Model`."""
        size = len(self.sums)
        mass = (self.total + ridge[-1] or _ROUNDING) if self.intercept else np.inf
        bends = np.maximum(self.squares - self.sums**2 / mass, _ROUNDING * self.squares) + ridge[:size]
        bends[bends < 1e-290] = _ROUNDING * bends.max(initial=_ROUNDING)
        bends /= _RELAXATION
        model = start[:size], gradient[:size], l1[:size], ridge[:size]

        def value(state: Array) -> float:
            move, moved = state[:size] - start[:size], state[size + 1 :]
            rise = move @ (gradient[:size] + ridge[:size] * move / 2) + (moved @ moved) / 2
            rise += l1[:size] @ (np.abs(state[:size]) - np.abs(start[:size]))
            return float(rise - (mass * state[size] ** 2 / 2 if self.intercept else 0.0))

        # The state is the coefficients, the intercept's move, and the columns times the coefficients' move.
        state = np.concatenate([start[:size], [-gradient[-1] / mass], np.zeros(self.n_rows)])
        states, changes = np.zeros((_MEMORY, len(state))), np.zeros((_MEMORY, size))
        roots = np.sqrt(bends)
        for count in range(_MAX_SWEEPS):
            slot, held = count % _MEMORY, min(count + 1, _MEMORY)
            states[slot] = state
            error = _sweep(
                self.pointers, self.rows, self.values, self.sums, bends, mass, *model, states[slot]
            )
            self.stalled = error > accuracy
            if not self.stalled:
                break
            changes[slot] = (states[slot, :size] - state[:size]) * roots
            state = min(states[slot].copy(), _blend(changes[:held]) @ states[:held], key=value)
        x = states[slot, : len(start)].copy()
        x[size:] += start[size:]
        return x


def _blend(changes: Array) -> Array:
    """Anderson's extrapolation: the weights, summing to one, under which the latest changes nearly cancel."""
    products = changes @ changes.T
    products.flat[:: len(products) + 1] *= 1 + 1e-10
    weights = lapack.dposv(products, np.ones(len(products)))[1]
    return weights / weights.sum()


@kernel
def _weigh(
    pointers: Array, rows: Array, entries: Array, roots: Array, values: Array, sums: Array, squares: Array
) -> None:
    """Fill in the entries times their rows' ``roots``, and each column's weighted sum and sum of squares."""
    for column in range(len(sums)):
        total = square = 0.0
        for at in range(pointers[column], pointers[column + 1]):
            root = roots[rows[at]]
            values[at] = value = root * entries[at]
            total += root * value
            square += value * value
        sums[column], squares[column] = total, square


@kernel
def _sweep(
    pointers: Array,
    rows: Array,
    values: Array,
    sums: Array,
    bends: Array,
    mass: float,
    start: Array,
    gradient: Array,
    l1: Array,
    ridge: Array,
    state: Array,
) -> float:
    """Minimise over each coefficient in turn, and return the largest error of optimality met."""
    size = len(sums)
    error, moved = 0.0, state[size + 1 :]
    for column in range(size):
        old = state[column]
        pull = gradient[column] + ridge[column] * (old - start[column]) + sums[column] * state[size]
        for at in range(pointers[column], pointers[column + 1]):
            pull += values[at] * moved[rows[at]]
        free = bends[column] * old - pull
        state[column] = (free - min(max(free, -l1[column]), l1[column])) / bends[column]
        change = state[column] - old
        if change != 0:
            for at in range(pointers[column], pointers[column + 1]):
                moved[rows[at]] += change * values[at]
            state[size] -= sums[column] * change / mass
            error = max(error, abs(change) * bends[column])
    return error
