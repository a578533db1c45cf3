"""Least squares on many rows, restated exactly on about as many rows as there are columns.

The risk is a quadratic form in (intercept, coefficients, −1). The rows of that form's Cholesky factor are the
new problem, except for the first, which gives the best intercept.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from riskbound.arrays import Array
from riskbound.losses import Squared
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty
from riskbound.solvers.quadratic import hessian_matrix
from riskbound.solvers.records import Solution

_ROUNDING = 1e-14  # of an entry of the form, relative to the diagonal


@dataclass(frozen=True, eq=False)
class Compressed:
    """The ``small`` risk, with no intercept, that stands for a ``risk`` of one output and a quadratic loss.

    Attributes
    ----------
    intercept_rule : array
        The best intercept's change from the risk's origin, as a linear function of (coefficients, −1).
    sizes : array
        The root mean square of each column, and of the residuals at the origin.
    error : float
        How far an entry of the form may be off, relative to the product of two sizes.
    """

    risk: EmpiricalRisk
    small: EmpiricalRisk
    intercept_rule: Array
    sizes: Array
    error: float

    @classmethod
    def of(cls, risk: EmpiricalRisk) -> "Compressed":
        point, free = risk.at(risk.origin()), int(risk.intercept)
        hessian = hessian_matrix(point)
        form = np.empty((risk.width + 1, risk.width + 1))
        form[:-1, :-1] = np.roll(hessian, (free, free), axis=(0, 1)) / 2
        form[-1] = form[:, -1] = np.append(-np.roll(point.gradient[0], free) / 2, point.value)
        sizes = np.sqrt(form.diagonal())
        divisors = np.where(sizes > 1e-145, sizes, np.inf)
        form = form / divisors / divisors[:, None]
        jitter, failed = _ROUNDING / 10, True
        while failed:
            jitter *= 10
            np.fill_diagonal(form, 1 + jitter)
            factor, failed = lapack.dpotrf(form)
        factor *= sizes
        rule = -factor[0, 1:] / factor[0, 0] if free and sizes[0] else np.zeros(risk.n_columns + 1)
        rows = factor[free:, free:] * math.sqrt(risk.n_columns + 1)
        terms = Squared().bind(rows[:, -1].copy(), np.full(len(rows), 1 / len(rows)))
        small = EmpiricalRisk.of(rows[:, :-1], terms, False, risk.n_jobs)
        return cls(risk, small, rule, sizes[free:], jitter + _ROUNDING)

    def expand(self, solution: Solution) -> Solution:
        """The small problem's solution as the large one's, with the form's rounding added to its gap."""
        params, weights = self.risk.origin(), np.append(solution.coef, -1.0)
        self.risk.coef(params)[:] = solution.coef
        if self.risk.intercept:
            params[:, -1] += self.intercept_rule @ weights
        doubt = 8 * self.error * float(self.sizes @ np.abs(weights)) ** 2
        return replace(solution, intercept=self.risk.split(params)[1], gap=solution.gap + doubt)

    def resolves(self, penalty: NormPenalty) -> bool:
        """Whether this penalty rules out the huge coefficients at which the form's rounding would matter."""
        blur = 10 * math.sqrt(self.error) * self.sizes[:-1].max(initial=0.0)
        return bool(penalty.l1 > blur * self.sizes[-1] or penalty.l2 > blur**2)
