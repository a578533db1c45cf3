"""The inner loops that follow an L1 path. A matrix is flat ``values`` by columns, with ``rows`` if sparse.

The loss's slopes are replaced by lines through the arguments that the last two points foretell, and the
quadratic problem that results is solved exactly. The lines' slopes then meet the conditions for optimality to
rounding error, so they prove a gap as small as the *square* of their distance from the true slopes. One step
usually suffices, even with old curvatures. Where it does not come easily, the kernel just stops.
"""

from typing import Any, NamedTuple

import numpy as np

from riskbound.arrays import Array
from riskbound.compiled import call, helper, kernel, section

_MOST_STEPS = 12
_MOST_ROUNDS = 30
_MOST_JOINING = 16
_VIOLATION = 1 + 1e-9  # keeps out the duplicates of a column in use
_JITTER = 1e-12
_MEMBERS_PER_STEP = 60  # new curvatures for so many members cost about as much as a step


class Lines(NamedTuple):
    """For each row, a line that stands for the loss's derivative near the row's argument ``t``."""

    weights: Array
    t: Array
    previous: Array  # t at the last point of the path
    slopes: Array  # the line's value at t
    curvatures: Array
    anchor: Array  # where the line meets the derivative
    tangents: Array  # the derivative there
    work: Array


class Support(NamedTuple):
    """The parameters ``x``, with a Hessian and its factor for the leading ``members``, which are used."""

    x: Array
    signs: Array  # zero unless a member
    penalised: Array
    members: Array
    gram: Array  # by column
    lower: Array  # by place among the members
    residuals: Array  # of the conditions for optimality
    moves: Array  # of x, since t was last brought up to date
    step: Array


@kernel
def follow(
    values: Array,
    rows: Any,
    pointers: Array,
    transpose: Any,
    formulas: tuple[int, int],
    lines: Lines,
    support: Support,
    size: int,
    plan: Array,
    fitted_params: Array,
    fitted_slopes: Array,
) -> int:
    """Fill in the parameters and slopes for each (l1, l2, stride, allowance) of a ``plan``; return how many.

    A sparse matrix comes with its ``transpose``, and ``size`` counts the members. ``formulas`` holds the
    addresses of the loss's two derivatives, or zeros if it is quadratic, when the lines are exact.
    """
    derivative, curvature = formulas
    t, anchor, tangents = lines.t, lines.anchor, lines.tangents
    known = repeats = 0  # members whose Hessian is up to date; extra steps that its age has cost
    for point in range(len(plan)):
        l1, l2, stride, allowance = plan[point, 0], plan[point, 1], plan[point, 2], plan[point, 3]
        for row in range(len(t)):
            anchor[row], lines.previous[row] = t[row] + stride * (t[row] - lines.previous[row]), t[row]
        if derivative:
            _apply(derivative, anchor, tangents)
        for steps in range(_MOST_STEPS):
            if derivative:
                if steps > 1 or repeats * _MEMBERS_PER_STEP > size:
                    _apply(curvature, anchor, lines.curvatures)
                    known = repeats = 0
                for row in range(len(t)):
                    lines.slopes[row] = tangents[row] + lines.curvatures[row] * (t[row] - anchor[row])
            known = size = _minimise(values, rows, pointers, transpose, lines, support, size, known, l1, l2)
            if size < 0:
                return point
            if not derivative:
                break
            _copy(t, anchor)
            _apply(derivative, anchor, tangents)
            if _gap_estimate(lines) <= allowance:
                break
            repeats += 1
        else:
            return point
        _copy(support.x, fitted_params[point])
        _copy(lines.slopes, fitted_slopes[point])
    return len(plan)


@section
def _minimise(
    values: Array,
    rows: Any,
    pointers: Array,
    transpose: Any,
    lines: Lines,
    support: Support,
    size: int,
    known: int,
    l1: float,
    l2: float,
) -> int:
    """Solve the problem that the lines state. Return the new number of members, or −1 on giving up."""
    work, moves, factored = lines.work, support.moves, 0 if l2 else known
    for row in range(len(work)):
        work[row] = lines.weights[row] * lines.slopes[row]
    for place in range(size):
        column = support.members[place]
        tilt = support.penalised[column] * (l1 * support.signs[column] + 2 * l2 * support.x[column])
        support.residuals[column] = _dot(values, rows, pointers, column, work) + tilt

    for _ in range(_MOST_ROUNDS):
        for place in range(known, size):
            _gram_row(values, rows, pointers, transpose, lines, support, place)
        while True:  # until a whole step changes no sign
            for place in range(factored, size):
                _factor_row(support, place, l2)
            _solve(support, size)
            before = size
            size, factored = _advance(support, size)
            if size == before:
                break

        for row in range(len(work)):
            work[row] = 0.0
        for column in range(len(moves)):
            if moves[column]:
                _add(values, rows, pointers, column, moves[column], work)
                moves[column] = 0.0
        for row in range(len(work)):
            lines.t[row] += work[row]
            lines.slopes[row] += lines.curvatures[row] * work[row]
            work[row] = lines.weights[row] * lines.slopes[row]

        known, size = size, _enrol(values, rows, pointers, work, support, size, l1)
        if size == known:
            return size
        if size > len(support.lower):
            break
    return -1


@helper
def _gram_row(
    values: Array, rows: Any, pointers: Array, transpose: Any, lines: Lines, support: Support, place: int
) -> None:
    """The Hessian's entries between the member at ``place`` and those up to it, at least."""
    column = support.members[place]
    start, entries = pointers[column], support.gram[column]
    if rows is None:
        for at in range(start, pointers[column + 1]):
            lines.work[at - start] = lines.weights[at - start] * lines.curvatures[at - start] * values[at]
        for earlier in range(place + 1):
            other = support.members[earlier]
            entries[other] = _dot(values, rows, pointers, other, lines.work)
    if transpose is not None:  # numba drops a branch on such a test, but not on an "else"
        for other in range(len(entries)):
            entries[other] = 0.0
        for at in range(start, pointers[column + 1]):
            factor = lines.weights[rows[at]] * lines.curvatures[rows[at]] * values[at]
            _add(transpose[0], transpose[1], transpose[2], rows[at], factor, entries)


@helper
def _factor_row(support: Support, place: int, l2: float) -> None:
    """One more row of the Cholesky factor. A column that depends on the others gets a tiny pivot."""
    column, lower = support.members[place], support.lower
    for earlier in range(place + 1):
        rest = support.gram[column, support.members[earlier]]
        for inner in range(earlier):
            rest -= lower[place, inner] * lower[earlier, inner]
        if earlier < place:
            lower[place, earlier] = rest / lower[earlier, earlier]
        else:
            rest += 2 * l2 * support.penalised[column]
            lower[place, place] = np.sqrt(abs(rest) + _JITTER * support.gram[column, column])


@helper
def _solve(support: Support, size: int) -> None:
    """Newton's step for each member, in their order."""
    lower, step = support.lower, support.step
    for place in range(size):
        rest = -support.residuals[support.members[place]]
        for inner in range(place):
            rest -= lower[place, inner] * step[inner]
        step[place] = rest / lower[place, place]
    for place in range(size - 1, -1, -1):
        step[place] = solved = step[place] / lower[place, place]
        for inner in range(place):
            step[inner] -= lower[place, inner] * solved


@helper
def _advance(support: Support, size: int) -> tuple[int, int]:
    """Take the step as far as the first change of sign, and drop the members that stop it.

    Returns the number that remain, and the place of the first that left, or else ``size``.
    """
    x, members, share = support.x, support.members, 1.0
    for place in range(size):
        share = min(share, _reach(support, place))
    kept, first_gone = 0, size
    for place in range(size):
        column, move = members[place], share * support.step[place]
        if _reach(support, place) <= share:
            move, support.signs[column], first_gone = -x[column], 0.0, min(first_gone, place)
        else:
            members[kept] = column
            kept += 1
        x[column] += move
        support.moves[column] += move
        support.residuals[column] *= 1 - share
    return kept, first_gone


@helper
def _reach(support: Support, place: int) -> float:
    """The share of the step at which this member's sign would change."""
    column, step = support.members[place], support.step[place]
    return (
        abs(support.x[column] / step)
        if support.penalised[column] * support.signs[column] * step < 0
        else np.inf
    )


@helper
def _enrol(
    values: Array, rows: Any, pointers: Array, pull: Array, support: Support, size: int, l1: float
) -> int:
    """Add the columns that are pulled on harder than ``l1``, strongest first, and return the new size."""
    signs, residuals = support.signs, support.residuals
    for column in range(len(signs)):
        residuals[column] = 0.0 if signs[column] else _dot(values, rows, pointers, column, pull)
    for _ in range(_MOST_JOINING):
        strongest, most = -1, _VIOLATION * l1
        for column in range(len(signs)):
            if abs(residuals[column]) > most and not signs[column]:
                strongest, most = column, abs(residuals[column])
        if strongest < 0:
            break
        signs[strongest] = -1.0 if residuals[strongest] > 0 else 1.0
        residuals[strongest] += l1 * signs[strongest]
        support.members[size] = strongest
        size += 1
    return size


@helper
def _gap_estimate(lines: Lines) -> float:
    """About the gap that the slopes prove, once the tangents are those at t. It needs φ″ ≤ |φ′|."""
    gap, flipped = 0.0, 0
    for row in range(len(lines.t)):
        error, steepness = abs(lines.slopes[row] - lines.tangents[row]), abs(lines.tangents[row])
        gap += lines.weights[row] * error**2 / (2 * min(lines.curvatures[row], steepness) + error + 1e-300)
        flipped += error > steepness
    return np.inf if flipped else gap


@helper
def _dot(values: Array, rows: Any, pointers: Array, column: int, vector: Array) -> float:
    start, total = pointers[column], 0.0
    for at in range(start, pointers[column + 1]):
        total += values[at] * vector[at - start if rows is None else rows[at]]
    return total


@helper
def _add(values: Array, rows: Any, pointers: Array, column: int, factor: float, vector: Array) -> None:
    start = pointers[column]
    for at in range(start, pointers[column + 1]):
        vector[at - start if rows is None else rows[at]] += factor * values[at]


@helper
def _apply(formula: int, arguments: Array, results: Array) -> None:
    for row in range(len(arguments)):
        results[row] = call(formula, arguments[row])


@helper
def _copy(source: Array, target: Array) -> None:
    """Slice assignment would take seconds to compile."""
    for index in range(len(source)):
        target[index] = source[index]
