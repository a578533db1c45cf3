"""Newton's method for a smooth loss with an L2 penalty or none. It needs only NumPy and BLAS."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Point
from riskbound.penalties import NormPenalty
from riskbound.solvers.directions import direction_finder, hessian_rows, ridge
from riskbound.solvers.line_search import search
from riskbound.solvers.records import Step

_SAMPLE_ROWS_PER_PARAMETER = 60
_WORTH_SAMPLING_ENTRIES = 2**20


def newton(point: Point, penalty: NormPenalty, exact: bool = False) -> Iterator[Step]:
    """Ever lower points, until rounding error allows no more."""
    finder = direction_finder(point.risk, penalty.l2, exact or not penalty)
    shrinkage = ridge(point.risk, penalty.l2)
    gradient = point.gradient + shrinkage * point.params
    while gradient.any():
        direction = finder.direction(point, gradient)
        found = search(point, direction, penalty.l2, patience=0.2 if exact else 0.5)
        if found is None:
            if finder.distrust():
                continue
            return
        previous, (point, share) = gradient, found
        gradient = point.gradient + shrinkage * point.params
        finder.learn(share * direction, gradient - previous, share)
        yield Step(point, -float(np.vdot(previous, direction)))


def sampled_start(risk: EmpiricalRisk, penalty: NormPenalty) -> Array:
    """A rough fit on a sample of the rows, where that saves passes over them all."""
    share = max(_SAMPLE_ROWS_PER_PARAMETER * risk.width * risk.n_outputs / risk.n_rows, 1 / 32)
    if (
        share > 1 / 5
        or risk.n_entries < _WORTH_SAMPLING_ENTRIES
        or not penalty
        or hessian_rows(risk) > risk.n_rows
    ):
        return risk.origin()
    point = risk.sample(share).at(risk.origin())
    for step in islice(newton(point, penalty), 12):
        point = step.point
        if step.decrement < 0.02 * point.value:
            break
    return point.params if point.value < np.inf else risk.origin()
