"""L1 and elastic-net paths, a batch of alphas at a time.

A batch is solved, and each gap proven, on the few columns that may come into use. A proof holds for the
whole problem if its slopes pull on no other column harder than the penalty does. One product checks them all.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty
from riskbound.solvers.l1.batches import Fit, followed_fits, stepped_fits
from riskbound.solvers.l1.following import can_follow
from riskbound.solvers.l1.proximal import ProximalNewton
from riskbound.solvers.l1.pulls import Pulls
from riskbound.solvers.penalised import minimise, minimise_constant
from riskbound.solvers.records import Goal, Solution

_MOST_ALPHAS = 32
_MOST_SLOPES = 2**23
_WIDEST_RANGE = 4.0  # of a batch's alphas, since a caller may stop at any one


def screened_path(
    risk: EmpiricalRisk, penalty: NormPenalty, alphas: Sequence[float], goal: Goal, compiled: bool
) -> Iterator[Solution]:
    """Solutions for a smooth convex loss with a conjugate, on rows in memory, at positive alphas.

    Only a ``compiled`` path may load the kernel that follows it.
    """
    if not alphas:
        return
    with risk.threads():
        tracer = _Tracer(risk, goal, compiled and can_follow(risk))
    batch = max(1, min(_MOST_ALPHAS, _MOST_SLOPES // (risk.n_rows * risk.n_outputs)))
    solved: dict[int, Callable[[], Solution]] = {}  # made on demand, since each is as wide as X
    for index in range(len(alphas)):
        attempts = 0
        while index not in solved:
            waiting = list(islice((i for i in range(index, len(alphas)) if i not in solved), batch))
            with risk.threads():
                found = tracer.attempt([penalty.times(alphas[i]) for i in waiting], insist=attempts > 0)
            solved |= {i: solution for i, solution in zip(waiting, found, strict=False) if solution}
            attempts += 1
        yield solved.pop(index)()


class _Tracer:
    """Where a path has got to, and the ``part`` of the risk on its candidate ``columns``.

    ``known`` holds the L1 strength and the parameters of its last one or two points.
    """

    def __init__(self, risk: EmpiricalRisk, goal: Goal, compiled: bool) -> None:
        assert risk.whole is not None
        self.risk, self.goal, self.compiled = risk, goal, compiled
        design = risk.whole.design.by_columns()
        self.source = replace(risk, whole=replace(risk.whole, design=design))
        constant = minimise_constant(risk, goal)
        params = risk.join(constant.coef, constant.intercept)
        self.pulls = Pulls(design, risk.coef(risk.at(params).gradient))
        self.known = [(self.pulls.reached, params)]
        self.wanted = np.zeros(risk.n_columns, bool)
        self.columns = np.arange(0)

    def attempt(self, penalties: list[NormPenalty], insist: bool) -> list[Callable[[], Solution] | None]:
        """Solutions for the first few penalties, with None where a column was missed.

        To ``insist`` is to keep all the last candidates, so that attempts cannot go round in a circle.
        """
        self.wanted[self.columns] |= insist
        lowest = max(penalties[-1].l1, penalties[0].l1 / _WIDEST_RANGE)
        columns, lowest = self.pulls.candidates(self.wanted, lowest)
        if not np.array_equal(columns, self.columns):
            self.columns, self.part = columns, self.source.columns(columns)
            self.engine = ProximalNewton(self.goal, screened=True)
        fits = self._trace(penalties[: 1 + sum(penalty.l1 >= lowest for penalty in penalties[1:])])
        if not fits:  # the general solver tries harder, and explains any failure
            solution = minimise(self.risk, penalties[0], self.goal, self.known[-1][1])
            self.known = [(penalties[0].l1, self.risk.join(solution.coef, solution.intercept))]
            self.wanted[:] = solution.coef.any(axis=0)
            return [lambda: solution]
        sound = self._check(fits)
        missed = [fit for fit, passed in zip(fits, sound, strict=True) if not passed] or fits[-1:]
        latest = fits[: fits.index(missed[0]) + 1][-2:]
        self.known = [(fit.strength, self._widened(fit.params)) for fit in latest]
        self.wanted[:] = False
        self.wanted[columns] = np.any([self.part.coef(fit.params) for fit in missed], axis=(0, 1))
        return [
            partial(self._solution, self.part, columns, fit) if passed else None
            for fit, passed in zip(fits, sound, strict=True)
        ]

    def _trace(self, penalties: list[NormPenalty]) -> list[Fit]:
        """Fits on the candidates, for as long as they can be proven."""
        places = self.risk.places(self.columns)
        known = [(strength, params[:, places]) for strength, params in self.known]
        fits = followed_fits(self.part, known, penalties, self.goal) if self.compiled else []
        if len(fits) == len(penalties):
            return fits
        start = self.part.at(fits[-1].params if fits else known[-1][1])
        return [*fits, *stepped_fits(self.engine, start, penalties[len(fits) :], self.goal)]

    def _check(self, fits: list[Fit]) -> Array:
        """Whether each proof holds for the other columns too."""
        if len(self.columns) == self.risk.n_columns:
            return np.ones(len(fits), bool)
        return self.pulls.check(np.concatenate([fit.pull for fit in fits]), fits[-1].strength, self.columns)

    def _widened(self, params: Array) -> Array:
        """Parameters of the candidates as those of the whole risk."""
        wide = self.risk.origin()
        wide[:, self.risk.places(self.columns)] = params
        return wide

    def _solution(self, part: EmpiricalRisk, columns: Array, fit: Fit) -> Solution:
        some, intercept = part.split(fit.params)
        coef = np.zeros((self.risk.n_outputs, self.risk.n_columns))
        coef[:, columns] = some
        return Solution(coef, intercept, fit.objective, fit.gap, fit.n_iter, ProximalNewton.name)
