"""Wide problems under L2, solved in the span of their rows.

The minimiser is a combination of the rows, so any matrix with the same inner products between rows poses the
same problem. The Cholesky factor of those inner products is one, with no more columns than rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk
from riskbound.objective.point import point_with_slopes
from riskbound.penalties import NormPenalty
from riskbound.solvers.gap import gap_estimate
from riskbound.solvers.records import Goal, Step
from riskbound.threads import parallel_map

_MOST_ROWS = 800  # past this, the inner products cost more than the passes that they save
_PROOFS = 3
_MOST_STEPS = 200


def suits_row_space(risk: EmpiricalRisk, penalty: NormPenalty) -> bool:
    return (
        risk.whole is not None
        and not risk.sparse
        and risk.loss.has_conjugate
        and penalty.l2 > 0
        and not penalty.l1
        and risk.n_rows <= min(_MOST_ROWS, risk.n_columns / 3)
    )


def in_row_space(
    risk: EmpiricalRisk, penalty: NormPenalty, goal: Goal, engine: Callable[[EmpiricalRisk], Iterator[Step]]
) -> Iterator[Step]:
    """The steps of ``engine`` on the reduced problem that seem good enough, as steps on the true one."""
    assert risk.whole is not None
    design = risk.whole.design
    products = sum(parallel_map(_inner_products, np.array_split(design.matrix, 2, axis=1)))
    if not np.isfinite(products).all():
        return  # the next engine copes, or names the fault
    factor, pivots, rank, _ = lapack.dpstrf(products, lower=True)
    factor, order = np.tril(factor[:, :rank]), pivots - 1
    if rank == 0:
        return
    reduced = risk.with_design(replace(design, matrix=factor[np.argsort(order)]))
    proofs, count, reported = 0, -1, -1
    for step in engine(reduced):
        count += 1 + step.skipped
        allowance = goal.allowance(risk, step.value + penalty.value(step.point.coef))
        if gap_estimate(step, penalty) > allowance / 2 and count < min(goal.max_iter, _MOST_STEPS):
            continue
        amounts = np.zeros((risk.n_outputs, risk.n_rows))
        amounts[:, order[:rank]] = solve_triangular(factor[:rank], step.point.coef.T, lower=True, trans="T").T
        params = np.hstack([risk.coef(design.correlate(amounts)), step.point.params[:, rank:]])
        yield Step(point_with_slopes(risk, params, step.point.slopes()), skipped=count - reported - 1)
        proofs, reported = proofs + 1, count
        if proofs == _PROOFS:
            return


@np.errstate(over="ignore", invalid="ignore")
def _inner_products(columns: Array) -> Array:
    columns = np.asarray(columns, dtype=float)
    return columns @ columns.T
