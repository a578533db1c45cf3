"""A lower bound on a risk with no penalty, for the proofs of branch and bound.

With no penalty, Fenchel's bound holds only for slopes that pull on no parameter at all. The slopes that
Newton's model predicts at its own minimiser are such, and they count if the loss has them.
"""

import numpy as np

from riskbound.arrays import Array
from riskbound.losses.terms import SeparableTerms
from riskbound.objective import Hessian
from riskbound.objective.point import Scored
from riskbound.solvers.directions import inverse
from riskbound.solvers.records import Step

_BALANCED = 1e-12  # a pull this small, relative to its terms, is rounding error


def unpenalised_bound(step: Step, allowed: Array) -> float:
    """A lower bound on the true risk over the ``allowed`` parameters; zero where there is no better one."""
    point, direction = step.point, np.zeros(allowed.shape)
    if allowed.any():
        hessian = Hessian.at(point).matrix()[np.ix_(allowed.ravel(), allowed.ravel())]
        direction[allowed] = -inverse(hessian, 1e-13)(point.gradient[allowed])
    with np.errstate(all="ignore"):
        bound, pull, squares = point.parts.sum(_predicted, direction)
    leftover = np.abs(pull[allowed])
    if not (
        np.isfinite(bound) and (leftover <= _BALANCED * np.sqrt(point.risk.n_rows * squares[allowed])).all()
    ):
        return 0.0
    return max(bound - float(leftover @ np.abs(point.params[allowed])), 0.0)


def _predicted(part: Scored, direction: Array) -> tuple[float, Array, Array]:
    """For the predicted slopes: the affine lower bound here, its gradient, and its terms' squares."""
    design, terms = part.shard.design, part.shard.terms
    curvature, change = terms.curvature(part.scores), design.scores(direction)
    bent = (
        curvature * terms.forward(change)
        if isinstance(terms, SeparableTerms)
        else terms.bend(curvature, change)
    )
    slopes = part.slopes + bent / np.where(terms.weights > 0, terms.weights, np.inf)
    pulls = terms.gradient(slopes)
    return (
        terms.smoothed(None).minorant(part.scores, slopes),
        design.correlate(pulls),
        design.square_sums(pulls**2),
    )
