"""Many close alphas on a few columns, in one compiled call. It only steers: `gap.prove_each` judges."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from riskbound.arrays import Array
from riskbound.designs import Design, SparseDesign
from riskbound.losses.terms import MarginTerms, ResidualTerms, SeparableTerms
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty
from riskbound.solvers.dual_rule import COMPILABLE
from riskbound.solvers.quadratic import is_quadratic
from riskbound.solvers.records import Goal

_MOST_ENTRIES = 2**19  # past the cache, BLAS on whole matrices is faster
_MOST_COLUMNS, _MOST_MEMBERS = 2500, 400
_CAUTION = 0.8  # the share of the allowed gap that the kernel aims for, since it only estimates its own


def can_follow(risk: EmpiricalRisk) -> bool:
    """Whether the kernel knows the loss."""
    return (
        risk.whole is not None
        and isinstance(risk.whole.terms, MarginTerms | ResidualTerms)
        and (is_quadratic(risk.loss) or type(risk.loss) in COMPILABLE)
    )


def follow(
    risk: EmpiricalRisk, known: Sequence[tuple[float, Array]], penalties: Sequence[NormPenalty], goal: Goal
) -> tuple[Array, Array]:
    """Parameters, and slopes that should prove them, with a row for each of the first few penalties.

    ``known`` holds the L1 strength and the parameters of the last one or two points of the path.
    """
    assert risk.whole is not None
    design, terms = risk.whole.design, risk.whole.terms
    assert isinstance(terms, SeparableTerms)
    start, penalised = known[-1][1][0], np.arange(risk.width) < risk.n_columns
    signs = np.where(penalised, np.sign(start), 1.0)
    size = int(np.count_nonzero(signs))
    if size > 0.9 * _MOST_MEMBERS or risk.width > _MOST_COLUMNS or risk.n_entries > _MOST_ENTRIES:
        return np.empty((0, risk.width)), np.empty((0, risk.n_rows))
    from riskbound.compiled import compiled_formula
    from riskbound.solvers.l1 import following_kernels as kernels

    loss, weights = terms.loss, np.ascontiguousarray(terms.weights[0])
    previous, t = terms.arguments(design.scores(np.vstack([known[0][1], start])))
    lines = kernels.Lines(
        weights, t, previous, loss.derivative(t), loss.curvature(t), *np.empty((3, risk.n_rows))
    )
    # Small coefficients are likeliest to leave, which is cheapest from the end.
    members = np.argsort(np.where(penalised, -np.abs(start), -np.inf))
    gram, lower = (np.empty((side, side)) for side in (risk.width, min(risk.width, _MOST_MEMBERS)))
    support = kernels.Support(
        start.copy(), signs, penalised, members, gram, lower, *np.zeros((3, risk.width))
    )
    methods = type(loss).derivative, type(loss).curvature
    formulas = tuple(0 if is_quadratic(loss) else compiled_formula(method).address for method in methods)
    objective = float(weights @ loss.value(t)) + penalties[0].value(start[penalised])
    plan = _plan([known[0][0], known[-1][0]], penalties, _CAUTION * goal.allowance(risk, objective))
    params, slopes = np.empty((len(plan), risk.width)), np.empty((len(plan), risk.n_rows))
    count = kernels.follow(*_columns(design, terms), formulas, lines, support, size, plan, params, slopes)
    return params[:count], slopes[:count]


@np.errstate(divide="ignore", invalid="ignore")
def _plan(reached: list[float], penalties: Sequence[NormPenalty], allowance: float) -> Array:
    """Each point's l1 and l2, its distance as a multiple of the one before, and the gap that it may have."""
    l1, l2 = np.array([(penalty.l1, penalty.l2) for penalty in penalties]).T
    distances = np.diff(np.log([*reached, *l1]))
    strides = distances[1:] / distances[:-1]
    # The objective falls no faster than alpha does.
    allowances = allowance * np.minimum(l1 / l1[0], 1.0)
    return np.column_stack([l1, l2, np.where((strides > 0) & (strides < 2), strides, 0.0), allowances])


def _columns(design: Design, terms: SeparableTerms) -> tuple[Any, ...]:
    """The kernel's matrix, which is what each parameter adds to each row's argument, and its transpose."""
    signs = terms.forward(np.ones((1, design.n_rows)))[0]
    if not isinstance(design, SparseDesign):
        values = np.empty((design.width, design.n_rows))
        np.multiply(design.matrix.T, signs, out=values[: design.n_columns])
        values[design.n_columns :] = signs
        return values.ravel(), None, design.n_rows * np.arange(design.width + 1, dtype=np.uint64), None
    matrix, ones = design.matrix, np.arange(design.n_rows * design.intercept, dtype=np.int32)
    rows = np.concatenate([matrix.indices, ones])
    pointers = np.append(matrix.indptr, len(rows))[: design.width + 1]
    values = np.concatenate([matrix.data, np.ones(len(ones))]) * signs[rows]
    signed = sparse.csc_array((values, rows, pointers), shape=(design.n_rows, design.width))
    return *_unsigned(signed), _unsigned(signed.tocsr())


def _unsigned(matrix: Any) -> tuple[Array, Array, Array]:
    return matrix.data, matrix.indices.astype(np.uint32), matrix.indptr.astype(np.uint64)
