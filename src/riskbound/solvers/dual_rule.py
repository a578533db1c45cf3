"""Which problems suit dual coordinate descent. Asking does not import numba, which small fits never need."""

import math
from dataclasses import dataclass

import numpy as np

from riskbound.losses import Exponential, Logistic
from riskbound.losses.piecewise import PiecewiseQuadratic
from riskbound.losses.terms import MarginTerms, ResidualTerms
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty

# The smooth losses that the kernel can compile: they have no parameters, and |φ‴| ≤ φ″.
_COMPILABLE = (Logistic, Exponential)
_WIDE = 500  # from this many columns, factoring a Hessian costs many passes
_WORTH_NUMBA_IF_WIDE = 2**15
_WORTH_NUMBA = 2**20
_SAMPLED_ENTRIES = 2**14
_SAMPLED_ROWS = 512


@dataclass(frozen=True)
class DualPlan:
    """How to run dual coordinate descent.

    Attributes
    ----------
    width : float
        The typical distance of a row's argument from the loss's corner, per unit of slope.
    patience : float
        Roughly how many passes over the rows the next best engine would cost.
    """

    width: float
    patience: float


def dual_plan(risk: EmpiricalRisk, penalty: NormPenalty) -> DualPlan | None:
    """A plan if dual coordinate descent is likely to be the fastest engine, or else None."""
    wide, kinked = risk.n_columns >= _WIDE, not risk.loss.smooth
    if not (
        risk.n_entries >= (_WORTH_NUMBA_IF_WIDE if wide else _WORTH_NUMBA)
        and (kinked or (risk.sparse and wide))
        and penalty.l2
        and not penalty.l1
        and (isinstance(risk.loss, PiecewiseQuadratic) or type(risk.loss) in _COMPILABLE)
        and risk.whole is not None
        and isinstance(risk.whole.terms, MarginTerms | ResidualTerms)
    ):
        return None
    width, square_norm = _typical_row(risk)
    # How far a row pulls its own argument, against the width. The sweeps needed grow with it, unless the
    # rows are few enough to be nearly independent. At a kink, that counts only the rows that sit on it.
    stiffness = square_norm / (2 * penalty.l2 * risk.n_rows * width)
    if kinked and (stiffness <= risk.n_columns / 15 or risk.n_rows <= 2 * risk.n_columns):
        return DualPlan(width, patience=max(300, min(risk.n_columns / 2, 3000)))
    if not kinked and (stiffness <= 1 or risk.n_rows <= 4 * risk.n_columns):
        return DualPlan(width, patience=100)
    return None


@np.errstate(all="ignore")
def _typical_row(risk: EmpiricalRisk) -> tuple[float, float]:
    """The width at the origin and the mean squared norm of a row, both from a sample."""
    assert risk.whole is not None
    terms = risk.whole.terms.take(slice(None, None, 1 + risk.n_rows // _SAMPLED_ROWS))
    origin = risk.origin()[:, -1:] + np.zeros_like(terms.targets)
    losses, slopes = terms.evaluate(origin)
    width = float(losses.sum() / np.sum(terms.weights * slopes**2))
    entries = risk.whole.design.entries[:: 1 + risk.n_entries // _SAMPLED_ENTRIES]
    square_norm = float(np.square(entries, dtype=float).mean()) * risk.n_entries / risk.n_rows
    return width if 0 < width < math.inf else 1.0, square_norm
