"""The risk's quadratic model: when it is exact, and its matrix."""

import math

import numpy as np

from riskbound.arrays import Array
from riskbound.losses import Loss
from riskbound.losses.piecewise import PiecewiseQuadratic
from riskbound.objective import Hessian, Point

_SINGLE_ROUNDING = 1e-5


def is_quadratic(loss: Loss) -> bool:
    """Whether the risk is its own quadratic model."""
    return isinstance(loss, PiecewiseQuadratic) and loss.slopes == (-math.inf, math.inf)


def hessian_matrix(
    point: Point, columns: Array | None = None, rows: float = math.inf, single: bool = False
) -> Array:
    """The finite matrix of `Hessian.at`, as float64."""
    with np.errstate(over="ignore", invalid="ignore"):
        matrix = np.asarray(Hessian.at(point, rows, single, columns).matrix(), dtype=float)
    if np.isfinite(matrix.diagonal()).all():
        if single:  # rounding may have made a singular matrix indefinite
            matrix.flat[:: len(matrix) + 1] *= 1 + _SINGLE_ROUNDING
        return matrix
    if single:
        return hessian_matrix(point, columns, rows)
    raise ValueError("The squares of some values in X overflow. Rescale the columns.")
