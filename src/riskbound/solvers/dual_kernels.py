"""The inner loops of dual coordinate descent. A matrix is its flat ``values``, with ``columns`` if sparse.

Indices are unsigned, which spares numba a test for negative ones at every entry.
"""

from typing import Any

import numpy as np

from riskbound.arrays import Array
from riskbound.compiled import call, helper, kernel, prefetch

# Rows are visited in random order, so all that a visit needs lies side by side in memory.
ROW = np.dtype(
    [
        ("start", np.uint64),  # the row's entries are values[start:stop]
        ("stop", np.uint64),
        ("shift", np.float64),  # the loss's argument is shift + sign·score
        ("sign", np.float64),
        ("weight", np.float64),
        ("reach", np.float64),  # how far the row's own argument falls when its slope rises by one
        ("slope", np.float64),  # the dual variable
        ("velocity", np.float64),  # its change at the last visit
    ]
)
# A piecewise quadratic loss's facts, or else the addresses of a smooth one's compiled formulas.
LOSS = np.dtype(
    [(fact, np.float64) for fact in ("low", "high", "knot", "softness")]
    + [(formula, np.uintp) for formula in ("derivative", "curvature")]
)

_CACHED_ENTRIES = 2**17  # a smaller matrix stays in the processor's cache
_ROWS_AHEAD = 3
_LINES_AHEAD = 24  # the processor follows longer rows by itself
_NEWTON_STEPS = 60
_OVERSHOOT = 0.4  # going past the best slope speeds up the rows that are stiffly tied to others


@kernel
def square_norms(values: Array, bounds: Array) -> Array:
    norms = np.empty(len(bounds) - 1)
    for row in range(len(norms)):
        total = 0.0
        for entry in range(bounds[row], bounds[row + 1]):
            total += np.float64(values[entry]) ** 2
        norms[row] = total
    return norms


@kernel
def shuffle(order: Array, seed: int) -> None:
    """Fisher and Yates's shuffle from a linear congruential generator: several times quicker than NumPy's."""
    state = np.uint64(seed)
    for last in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32)
        order[last], order[other] = order[other], order[last]


@kernel
def sweep(
    values: Array,
    columns: Any,
    rows: Array,
    pairs: Any,
    losses: Array,
    order: Array,
    table: Array,
    scale: float,
    bias: float,
    clearance: float,
    momentum: float,
    crowd: int,
) -> tuple[int, float, float]:
    """Improve the slope of each row in ``order``, keeping params = −scale·Σ weight·sign·slope·x.

    The last parameter is the intercept, on a constant column whose square is ``bias``. Rows that rest on a
    bound, further than ``clearance`` from leaving it, are dropped, and the others move up in ``order``. If a
    ``crowd`` of sweeps run side by side, each acts as if the others made the same change as it does, so that
    the mean of their parameters is right and no worse than before.

    The parameters are the first line of ``table``. With ``pairs``, a row's score is instead that of one line
    less that of another, and it moves them both.

    Returns the number kept, the sum of the gaps met, and the mean distance of the rows that moved.
    """
    loss, last = losses[0], len(order) - 1
    params = rival = table[0]
    kept, gap, unrest, moved = 0, 0.0, 0.0, 0
    for position in range(len(order)):
        if len(values) > _CACHED_ENTRIES:
            prefetch(rows, order[min(position + 4 * _ROWS_AHEAD, last)])
            coming = rows[order[min(position + _ROWS_AHEAD, last)]]
            _prefetch_entries(values, coming.start, coming.stop)
            if columns is not None:
                _prefetch_entries(columns, coming.start, coming.stop)

        row = rows[order[position]]
        if pairs is not None:
            params, rival = table[pairs[order[position], 0]], table[pairs[order[position], 1]]
        score = _score(values, columns, row, params)
        if pairs is not None:
            score -= _score(values, columns, row, rival)
        argument = row.shift + row.sign * score
        reach, push = crowd * row.reach, momentum * row.velocity
        if loss.derivative:
            slope, row_gap, distance = _smooth_move(loss, argument, row.slope, reach, push)
        else:
            slope, row_gap, distance = _piecewise_move(loss, argument, row.slope, reach, push)
        gap += row.weight * row_gap
        row.velocity = slope - row.slope

        if row.velocity or distance <= clearance:
            order[kept] = order[position]
            kept += 1
        if row.velocity:
            step = -crowd * scale * row.weight * row.sign * row.velocity
            row.slope, unrest, moved = slope, unrest + distance, moved + 1
            _add_row(values, columns, row, step, bias, params)
            if pairs is not None:
                _add_row(values, columns, row, -step, bias, rival)
    return kept, gap, unrest / max(moved, 1)


@helper
def _score(values: Array, columns: Any, row: Any, params: Array) -> float:
    start, score = row.start, params[-1]
    for entry in range(start, row.stop):
        score += values[entry] * params[entry - start if columns is None else columns[entry]]
    return score


@helper
def _add_row(values: Array, columns: Any, row: Any, step: float, bias: float, params: Array) -> None:
    start = row.start
    for entry in range(start, row.stop):
        params[entry - start if columns is None else columns[entry]] += step * values[entry]
    params[-1] += step * bias


@helper
def _prefetch_entries(entries: Array, start: Any, stop: Any) -> None:
    line = np.uint64(64 // entries.itemsize)
    for entry in range(start, min(stop, start + np.uint64(_LINES_AHEAD) * line) + line, line):
        prefetch(entries, entry)


@helper
def _piecewise_move(
    loss: Any, argument: float, slope: float, reach: float, push: float
) -> tuple[float, float, float]:
    """The row's next slope, its present gap, and how far its argument is from suiting its slope."""
    excess = argument - loss.knot
    tangent = min(max(excess / max(loss.softness, 1e-300), loss.low), loss.high)
    gap = (tangent - slope) * (excess - loss.softness * (tangent + slope) / 2)
    distance, resistance = excess - loss.softness * slope, loss.softness + reach
    best = distance / resistance
    wanted = slope + best + (_OVERSHOOT * best + push) * reach / resistance
    return min(max(wanted, loss.low), loss.high), gap, abs(distance)


@helper
def _smooth_move(
    loss: Any, argument: float, slope: float, reach: float, push: float
) -> tuple[float, float, float]:
    """The same by Newton's method on the argument at which the row lands. It needs |φ‴| ≤ φ″.

    Then a step damped to log(1 + step) is safe, and a slope within φ″ of φ′ is one that the loss has.
    """
    landing, gap = argument, 0.0
    for count in range(_NEWTON_STEPS):
        tangent, curvature = call(loss.derivative, landing), call(loss.curvature, landing)
        if count == 0:
            gap = (tangent - slope) ** 2 / (2 * curvature + abs(tangent - slope) + 1e-300)
        resistance = 1 + reach * curvature
        step = (landing - argument + reach * (tangent - slope)) / resistance
        if abs(step) < 0.25:
            best = tangent - curvature * step
            beyond = (_OVERSHOOT * (best - slope) + push) * (1 - 1 / resistance)
            return best + min(max(beyond, -curvature / 2), curvature / 2), gap, 0.0
        landing -= np.sign(step) * np.log1p(abs(step))
    return slope, gap, 0.0
