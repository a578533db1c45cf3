"""Branch and bound over supports, for any convex loss.

A node has coefficients that are *taken*, and paid for, and others still *open*. No model below it has less
risk than the fit with all of both. The search takes the open ones in order of importance, and tries the rest
without each.
"""

import math
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Hessian
from riskbound.penalties import NormPenalty
from riskbound.solvers.engines import choose_engine
from riskbound.solvers.l0.free_bound import unpenalised_bound
from riskbound.solvers.l0.supports import Budget, Restriction, fit_support
from riskbound.solvers.records import Goal, Solution, Step

_STEPS_PER_ITER = 100
_MOST_STEPS = 200
_PATIENCE = 20  # steps for which a settled fit may go on in search of its proof


@dataclass(frozen=True, eq=False)
class _Fit:
    """A fit on a support, where the risk is at least ``proven``, and is taken to be ``least`` or more."""

    step: Step
    part: Restriction
    proven: float
    least: float


@dataclass(frozen=True, eq=False)
class _Node:
    """``proven`` bounds the risk of every model below the node, and ``start`` is a guess at its fit."""

    taken: Array
    support: Array
    start: Array
    proven: float = 0.0
    least: float = 0.0


def branch_and_bound(
    risk: EmpiricalRisk, budget: Budget, goal: Goal, incumbent: Solution
) -> tuple[Solution, float]:
    """The best model, and a proven lower bound on its objective."""
    search = _Search(risk, budget, replace(goal, tol=goal.tol / 4), incumbent)
    everything = np.ones(incumbent.coef.shape, bool)
    waiting = [_Node(~everything, everything & (budget.most > 0), risk.origin())]
    while waiting and search.n_steps < _STEPS_PER_ITER * goal.max_iter:
        waiting += search.expand(waiting.pop())
    lower = min([search.lower, *(node.proven + search.paid(node) for node in waiting)])
    best = replace(search.best, n_iter=search.n_fits, engine="exact branch and bound")
    if waiting:
        warning = f"The search of subsets was cut short after {search.n_fits:,} fits: raise max_iter."
        best = replace(best, engine="unfinished branch and bound", warning=warning)
    return best, lower if risk.loss.has_conjugate else math.nan


class _Search:
    def __init__(self, risk: EmpiricalRisk, budget: Budget, goal: Goal, incumbent: Solution) -> None:
        self.risk, self.budget, self.goal, self.best = risk, budget, goal, incumbent
        self.lower, self.n_fits, self.n_steps = math.inf, 0, 0

    def paid(self, node: _Node) -> float:
        return self.budget.price * int(np.count_nonzero(node.taken))

    def expand(self, node: _Node) -> list[_Node]:
        """The nodes into which this one splits, the most promising last."""
        if self._closes(node):
            return []
        fit = self._fit(node)
        params = fit.part.widen(fit.step.point.params, self.risk.width)
        node = replace(node, start=params, proven=max(node.proven, fit.proven), least=fit.least)
        count = int(node.support.sum())
        if count <= self.budget.most and fit.step.value + self.budget.price * count < self._cutoff():
            found = fit_support(self.risk, node.support, self.budget, self.goal, params)
            self.best = min(self.best, found, key=lambda solution: solution.objective)
        if self._closes(node, settled=(node.taken == node.support).all() or self._is_free(count)):
            return []
        children = []
        for entry, start in self._by_importance(fit, node):
            support, taken = node.support.copy(), node.taken.copy()
            support[entry], taken[entry] = False, True
            children.append(replace(node, support=support, start=start))
            node = replace(node, taken=taken)
            if np.count_nonzero(taken) >= self.budget.most:
                break
        return [*children, replace(node, support=node.taken)]

    def _is_free(self, count: int) -> bool:
        return not self.budget.price and count <= self.budget.most

    def _cutoff(self) -> float:
        return self.best.objective - self.goal.allowance(self.risk, self.best.objective)

    def _closes(self, node: _Node, settled: bool = False) -> bool:
        """Whether nothing better lies below the node. If so, its bound counts towards the proof."""
        closes = settled or node.least + self.paid(node) >= self._cutoff()
        if closes:
            self.lower = min(self.lower, node.proven + self.paid(node))
        return closes

    def _fit(self, node: _Node) -> _Fit:
        """Fit the node's support, but only until it is shown to be of no use."""
        self.n_fits += 1
        part, useless = Restriction.of(self.risk, node.support), self._cutoff() - self.paid(node)
        steps = choose_engine(part.risk, NormPenalty(), part.safe_start(node.start), self.goal, part.allowed)[
            1
        ]
        proven, calm = 0.0, 0
        allowance = self.goal.allowance(self.risk, self.best.objective)
        for step in islice(steps, _MOST_STEPS):
            self.n_steps += 1
            remaining = step.slack + step.decrement / 10
            if self.risk.loss.has_conjugate and remaining <= max(step.value - useless, allowance):
                proven = max(proven, unpenalised_bound(step, part.allowed))
            if proven >= min(useless, step.value - allowance):
                return _Fit(step, part, proven, proven)
            calm = calm + 1 if step.slack + 100 * step.decrement <= allowance else 0
            if calm >= (_PATIENCE if self.risk.loss.has_conjugate else 3):
                break
        else:
            if self.risk.loss.has_conjugate:
                proven = max(proven, unpenalised_bound(step, part.allowed))
        return _Fit(step, part, proven, step.value)

    def _by_importance(self, fit: _Fit, node: _Node) -> list[tuple[tuple[int, int], Array]]:
        """The open coefficients, dearest to lose first, each with a guess at the fit without it."""
        point, allowed = fit.step.point, fit.part.allowed
        hessian = Hessian.at(point).matrix()[np.ix_(allowed.ravel(), allowed.ravel())]
        scale = np.sqrt(np.where(hessian.diagonal() > 1e-290, hessian.diagonal(), 1.0))
        inverse = (
            np.linalg.inv(hessian / scale / scale[:, None] + 1e-7 * np.eye(len(scale)))
            / scale
            / scale[:, None]
        )
        values, (outputs, places) = point.params[allowed], np.nonzero(allowed)
        columns, ranked = fit.part.places[places], []
        for index in np.argsort(-(values**2) / inverse.diagonal()):
            entry = int(outputs[index]), int(columns[index])
            if entry[1] < self.risk.n_columns and not node.taken[entry]:
                start = np.zeros_like(node.start)
                start[outputs, columns] = values - values[index] / inverse[index, index] * inverse[index]
                ranked.append((entry, start))
        return ranked
