"""L1 and elastic-net paths, a batch of alphas at a time.

A batch is solved, and each gap proven, on the few columns that may come into use. A proof holds for the
whole problem if its slopes pull on no other column harder than the penalty does. One product checks them all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Point
from riskbound.objective.point import Scored
from riskbound.penalties import NormPenalty
from riskbound.solvers.gap import Proof, gap_estimate, prove
from riskbound.solvers.l1.proximal import ProximalNewton
from riskbound.solvers.l1.pulls import Pulls
from riskbound.solvers.penalised import minimise, minimise_constant
from riskbound.solvers.records import Goal, Solution, Step

_MOST_ALPHAS = 32
_MOST_SLOPES = 2**23
_WIDEST_RANGE = 4.0  # of a batch's alphas, since a caller may stop at any one
_MOST_STEPS = 100


@dataclass(frozen=True, eq=False)
class _Fit:
    """A proven fit on some of the columns."""

    point: Point
    penalty: NormPenalty
    proof: Proof
    n_iter: int


def screened_path(
    risk: EmpiricalRisk, penalty: NormPenalty, alphas: Sequence[float], goal: Goal
) -> Iterator[Solution]:
    """Solutions for a smooth convex loss with a conjugate, on rows in memory, at positive alphas."""
    if not alphas:
        return
    with risk.threads():
        tracer = _Tracer(risk, goal)
    batch = max(1, min(_MOST_ALPHAS, _MOST_SLOPES // (risk.n_rows * risk.n_outputs)))
    solved: dict[int, Solution] = {}
    for index in range(len(alphas)):
        attempts = 0
        while index not in solved:
            waiting = list(islice((i for i in range(index, len(alphas)) if i not in solved), batch))
            with risk.threads():
                found = tracer.attempt([penalty.times(alphas[i]) for i in waiting], insist=attempts > 0)
            solved |= {i: solution for i, solution in zip(waiting, found, strict=False) if solution}
            attempts += 1
        yield solved.pop(index)


class _Tracer:
    """Where a path has got to: its ``params``, and the ``part`` of the risk on its candidate ``columns``."""

    def __init__(self, risk: EmpiricalRisk, goal: Goal) -> None:
        assert risk.whole is not None
        self.risk, self.goal = risk, goal
        design = risk.whole.design.by_columns()
        self.source = replace(risk, whole=replace(risk.whole, design=design))
        constant = minimise_constant(risk, goal)
        self.params = risk.join(constant.coef, constant.intercept)
        self.pulls = Pulls(design, risk.coef(risk.at(self.params).gradient))
        self.wanted = np.zeros(risk.n_columns, bool)
        self.columns = np.arange(0)

    def attempt(self, penalties: list[NormPenalty], insist: bool) -> list[Solution | None]:
        """Solutions for the first few penalties, with None where a column was missed.

        To ``insist`` is to keep all the last candidates, so that attempts cannot go round in a circle.
        """
        self.wanted[self.columns] |= insist
        lowest = max(penalties[-1].l1, penalties[0].l1 / _WIDEST_RANGE)
        columns, lowest = self.pulls.candidates(self.wanted, lowest)
        if not np.array_equal(columns, self.columns):
            self.columns, self.part = columns, self.source.columns(columns)
            self.engine = ProximalNewton(self.goal, screened=True)
        fits = list(self._trace(penalties[: 1 + sum(penalty.l1 >= lowest for penalty in penalties[1:])]))
        if not fits:  # the general solver tries harder, and explains any failure
            solution = minimise(self.risk, penalties[0], self.goal, self.params)
            self.params = self.risk.join(solution.coef, solution.intercept)
            self.wanted[:] = solution.coef.any(axis=0)
            return [solution]
        sound = self._check(fits)
        missed = [fit for fit, passed in zip(fits, sound, strict=True) if not passed] or fits[-1:]
        self.params = np.zeros_like(self.params)
        self.params[:, self.risk.places(columns)] = missed[0].point.params
        self.wanted[:] = False
        self.wanted[columns] = np.any([fit.point.coef for fit in missed], axis=(0, 1))
        return [self._solution(fit) if passed else None for fit, passed in zip(fits, sound, strict=True)]

    def _trace(self, penalties: list[NormPenalty]) -> Iterator[_Fit]:
        """Fits on the candidates, for as long as they can be proven."""
        point = self.part.at(self.params[:, self.risk.places(self.columns)])
        for penalty in penalties:
            steps = islice(self.engine(point, penalty), min(self.goal.max_iter, _MOST_STEPS))
            for count, step in enumerate(chain(steps, [Step(point)]), 1):
                point = step.point
                allowance = self.goal.allowance(self.risk, point.value + penalty.value(point.coef))
                if gap_estimate(step, penalty) <= allowance:
                    proof = prove(step, penalty, allowance)
                    if proof.gap <= allowance:
                        yield _Fit(point, penalty, proof, count)
                        break
            else:
                return

    def _check(self, fits: list[_Fit]) -> Array:
        """Whether each proof holds for the other columns too."""
        if len(self.columns) == self.risk.n_columns:
            return np.ones(len(fits), bool)
        slopes = [fit.proof.parts.sum(_weighted_slopes, fit.proof.share / fit.penalty.l1) for fit in fits]
        return self.pulls.check(np.block(slopes), fits[-1].penalty.l1, self.columns)

    def _solution(self, fit: _Fit) -> Solution:
        some, intercept = self.part.split(fit.point.params)
        coef = np.zeros((self.risk.n_outputs, self.risk.n_columns))
        coef[:, self.columns] = some
        objective = fit.point.value + fit.penalty.value(some)
        return Solution(coef, intercept, objective, fit.proof.gap, fit.n_iter, ProximalNewton.name)


def _weighted_slopes(part: Scored, share: float) -> list[Array]:
    return [part.shard.terms.gradient(share * part.slopes)]
