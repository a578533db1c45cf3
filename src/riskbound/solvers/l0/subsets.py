"""The L0 penalty: choosing which coefficients to use. Exact among few, and by local search among many."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty
from riskbound.solvers.l0.branching import branch_and_bound
from riskbound.solvers.l0.enumeration import SubsetTable
from riskbound.solvers.l0.supports import Budget, fit_support
from riskbound.solvers.l0.swaps import local_search
from riskbound.solvers.penalised import minimise
from riskbound.solvers.quadratic import is_quadratic
from riskbound.solvers.records import Goal, Solution

MOST_EXACT = 20


class SubsetSearch:
    """The best models of one risk. What it learns of the subsets serves every alpha."""

    def __init__(self, risk: EmpiricalRisk, goal: Goal) -> None:
        self.risk, self.goal = risk, goal

    def solve(self, alpha: float, radius: float | None, start: Array | None) -> Solution:
        """Minimise risk + alpha·count or, given a ``radius``, the risk subject to count ≤ radius."""
        risk, size = self.risk, self.risk.n_outputs * self.risk.n_columns
        budget = Budget(alpha, size) if radius is None else Budget(0.0, min(math.floor(radius), size))
        if not budget.price and budget.most == size:
            return minimise(risk, NormPenalty(), self.goal, start)
        if size <= MOST_EXACT and is_quadratic(risk.loss) and risk.n_outputs == 1:
            support, lower = self._table.best(budget)
            solution = fit_support(risk, support[None], budget, self.goal, risk.origin())
            return self._with_bound(replace(solution, engine="exact search of all subsets"), lower)
        solution = local_search(risk, budget, self.goal, start)
        if size > MOST_EXACT or not risk.loss.convex:
            return solution
        return self._with_bound(*branch_and_bound(risk, budget, self.goal, solution))

    @cached_property
    def _table(self) -> SubsetTable:
        return SubsetTable.of(self.risk)

    def _with_bound(self, solution: Solution, lower: float) -> Solution:
        """A finished search whose proof falls short, by rounding or for want of a conjugate, claims none."""
        gap = float(np.maximum(solution.objective - lower, 0.0)) + 1e-14 * solution.objective
        stands = solution.warning or gap <= self.goal.allowance(self.risk, solution.objective)
        return replace(solution, gap=gap if stands else math.nan)
