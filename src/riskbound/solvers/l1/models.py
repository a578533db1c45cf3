"""Quadratic models of the risk on a working set of columns, and the rule that picks the kind of model."""

import math
from typing import Protocol

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import Hessian, Point
from riskbound.objective.point import Scored
from riskbound.solvers.l1.accelerated import AcceleratedDescent
from riskbound.solvers.l1.active_set import ActiveSet
from riskbound.solvers.quadratic import hessian_matrix

LARGEST_EXPLICIT = 2500
_FEW_ENTRIES = 5000  # a fit this small should never wait for the compiler
_ROUGH_FROM_FLOPS = 5e6
_ROWS_PER_VARIABLE = 100


class Model(Protocol):
    """A Hessian, held in some way. It has ``stalled`` if its last minimisation had to be cut short."""

    stalled: bool

    def minimiser(self, start: Array, gradient: Array, l1: Array, ridge: Array, accuracy: float) -> Array:
        """The x that minimises gradient·d + ½·d·(Hessian + ridge)·d + Σ l1·|x|, where d = x − start.

        No variable should be further than ``accuracy`` from the conditions for optimality.
        """


def quadratic_model(point: Point, columns: Array, sparse_from: int, single: bool, sampled: bool) -> Model:
    """The model at a point, for these columns and the intercept.

    Coordinate descent takes sparse columns, if they are more than ``sparse_from``. Where it saves time, a
    dense Hessian may be in ``single`` precision, and then ``sampled`` from some of the rows.
    """
    risk = point.risk
    some = columns if len(columns) < risk.n_columns else None
    size = (len(columns) + risk.intercept) * risk.n_outputs
    many = size > (sparse_from if risk.n_entries >= _FEW_ENTRIES else LARGEST_EXPLICIT)
    if many and risk.sparse and risk.n_outputs == 1 and risk.whole is not None:
        from riskbound.solvers.l1.coordinates import CoordinateDescent

        design = risk.whole.design if some is None else risk.whole.design.columns(some)
        return CoordinateDescent(design.by_columns(), np.concatenate(point.parts.sum(_curvature)))
    if size > LARGEST_EXPLICIT:
        return AcceleratedDescent(Hessian.at(point, columns=some))
    single = single and not risk.sparse and risk.n_rows * size**2 > _ROUGH_FROM_FLOPS
    rows = _ROWS_PER_VARIABLE * size
    sampled = sampled and single and rows < risk.n_rows and not risk.spiky
    return ActiveSet(hessian_matrix(point, some, rows if sampled else math.inf, single))


def _curvature(part: Scored) -> list[Array]:
    return [part.shard.terms.curvature(part.scores)[0]]
