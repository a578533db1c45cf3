"""Which problems suit dual coordinate descent. Asking does not import numba, which small fits never need."""

import math
from dataclasses import dataclass

import numpy as np

from riskbound.losses import Exponential, Logistic
from riskbound.losses.multiclass_terms import PairwiseTerms
from riskbound.losses.piecewise import PiecewiseQuadratic
from riskbound.losses.terms import MarginTerms, ResidualTerms
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty
from riskbound.solvers.quadratic import is_quadratic

# The smooth losses that the kernel can compile: they have no parameters, and |φ‴| ≤ φ″.
COMPILABLE = (Logistic, Exponential)
_WIDE = 500  # from this many columns, factoring a Hessian costs many passes
_WORTH_NUMBA_IF_WIDE = 2**15
_WORTH_NUMBA = 2**20
_SAMPLED_ROWS = 128
_FEW_COLUMNS = 10


@dataclass(frozen=True)
class DualPlan:
    """How to run dual coordinate descent.

    Attributes
    ----------
    width : float
        The typical distance of a row's argument from the loss's corner, per unit of slope.
    stiffness : float
        How far a row pulls its own argument, in widths. The sweeps needed grow with it.
    patience : float
        Roughly how many passes over the rows the next best engine would cost.
    """

    width: float
    stiffness: float
    patience: float


def dual_plan(risk: EmpiricalRisk, penalty: NormPenalty) -> DualPlan | None:
    """A plan if dual coordinate descent is likely to be the fastest engine, or else None."""
    wide, kinked = risk.n_columns >= _WIDE, not risk.loss.smooth
    # Where every row can be fitted, Newton's method is slow to learn which rows lie past a corner.
    cornered = (
        risk.loss.corner_width < math.inf and not is_quadratic(risk.loss) and risk.n_rows <= risk.n_columns
    )
    if not (
        risk.n_entries >= (_WORTH_NUMBA_IF_WIDE if wide else _WORTH_NUMBA)
        and (kinked or (wide and (risk.sparse or cornered)))
        and penalty.l2
        and not penalty.l1
        and (isinstance(risk.loss, PiecewiseQuadratic) or type(risk.loss) in COMPILABLE)
        and risk.whole is not None
        and isinstance(risk.whole.terms, MarginTerms | ResidualTerms | PairwiseTerms)
    ):
        return None
    width, square_norm, spread = _typical_row(risk)
    stiffness = square_norm / (2 * penalty.l2 * risk.n_rows * width)
    if stiffness > 1 and spread < _FEW_COLUMNS:
        return None  # a few large columns, as in unscaled numbers beside text, make all rows nearly parallel
    # Stiffness does little harm where rows are few enough to be nearly independent. At a kink, only the rows
    # that sit on it count, and they are fewer than the columns.
    size = risk.n_columns * (risk.n_outputs if wide else 1)  # Newton's method takes all outputs at once
    if kinked and (stiffness <= size / 15 or risk.n_rows <= 2 * size):
        return DualPlan(width, stiffness, patience=max(300, min(size / 2, 3000)))
    if not kinked and (stiffness <= 1 or risk.n_rows <= 4 * risk.n_columns):
        return DualPlan(width, stiffness, patience=100)
    return None


@np.errstate(all="ignore")
def _typical_row(risk: EmpiricalRisk) -> tuple[float, float, float]:
    """From a sample: the width at the origin, a row's mean squared norm, and how many columns carry it."""
    assert risk.whole is not None
    sample = slice(None, None, 1 + risk.n_rows // _SAMPLED_ROWS)
    terms, design = risk.whole.terms.take(sample), risk.whole.design.rows(sample)
    losses, slopes = terms.evaluate(risk.origin()[:, -1:] + np.zeros_like(terms.targets))
    width = float(losses.sum() / np.sum(terms.weights * slopes**2))
    squares = risk.coef(design.square_sums(np.full((1, design.n_rows), 1 / design.n_rows)))
    spread = float(squares.sum() ** 2 / np.vdot(squares, squares))
    return width if 0 < width < math.inf else 1.0, float(squares.sum()), spread
