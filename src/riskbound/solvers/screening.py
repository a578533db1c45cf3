"""L1 and elastic-net paths, a batch of alphas at a time.

A batch is solved, and each gap proven, on the few columns that may come into use. A proof holds for the
whole problem if its slopes pull on no other column harder than the penalty does. One product checks them all.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise

import numpy as np

from riskbound.arrays import Array
from riskbound.designs import Design
from riskbound.objective import EmpiricalRisk, Point
from riskbound.objective.point import Scored
from riskbound.penalties import NormPenalty
from riskbound.solvers.gap import Proof, gap_estimate, prove
from riskbound.solvers.penalised import minimise, minimise_constant
from riskbound.solvers.proximal import ProximalNewton
from riskbound.solvers.records import Goal, Solution, Step
from riskbound.threads import parallel_map

_MOST_ALPHAS = 16
_WIDEST_RANGE = 4.0
_SPARE_COLUMNS = 300
_FEWEST_SPARE = 20
_DRIFT = 0.1
_BLOCK_COLUMNS = 2560
_MOST_STEPS = 100
_MOST_SLOPES = 2**23


@dataclass(frozen=True, eq=False)
class _Fit:
    """A proven fit on some of the columns."""

    point: Point
    proof: Proof
    n_iter: int


def screened_path(
    risk: EmpiricalRisk, penalty: NormPenalty, alphas: Sequence[float], goal: Goal
) -> Iterator[Solution]:
    """Solutions for a smooth convex loss with a conjugate, on rows in memory, at positive alphas."""
    if not alphas:
        return
    with risk.threads():
        tracer = _Tracer(risk, penalty, goal)
    batch = max(1, min(_MOST_ALPHAS, _MOST_SLOPES // (risk.n_rows * risk.n_outputs)))
    solved: dict[int, Solution] = {}
    for index in range(len(alphas)):
        attempts = 0
        while index not in solved:
            waiting = list(islice((i for i in range(index, len(alphas)) if i not in solved), batch))
            with risk.threads():
                found = tracer.attempt([alphas[i] for i in waiting], insist=attempts > 0)
            solved |= {i: solution for i, solution in zip(waiting, found, strict=False) if solution}
            attempts += 1
        yield solved.pop(index)


class _Tracer:
    """Where a path has got to.

    Attributes
    ----------
    params, reached : array, float
        The latest fit, and its L1 strength.
    pulls, rates : array
        How hard the slopes pull on each column there, and how fast that falls with the strength.
    """

    def __init__(self, risk: EmpiricalRisk, penalty: NormPenalty, goal: Goal) -> None:
        assert risk.whole is not None
        self.risk, self.penalty, self.goal = risk, penalty, goal
        design = risk.whole.design.by_columns()
        self.source = replace(risk, whole=replace(risk.whole, design=design))
        count = 2 * math.ceil(risk.n_columns / (2 * _BLOCK_COLUMNS)) if risk.n_entries > 2**18 else 1
        edges = [risk.n_columns * index // count for index in range(count + 1)]
        bare = replace(design, intercept=False)
        self.blocks = [(slice(*run), bare.columns(slice(*run))) for run in pairwise(edges) if run[0] < run[1]]
        constant = minimise_constant(risk, goal)
        self.params = risk.join(constant.coef, constant.intercept)
        self.gradient = risk.coef(risk.at(self.params).gradient)
        self.reached = float(np.abs(self.gradient).max())
        self.rates = np.zeros(risk.n_columns)
        self.excess = np.zeros(risk.n_columns)
        self.kept = np.zeros(risk.n_columns, bool)
        self.columns = np.arange(0)

    def attempt(self, alphas: list[float], insist: bool) -> list[Solution | None]:
        """Solutions for the first few alphas, with None where a column was missed."""
        penalties = [self.penalty.times(alpha) for alpha in alphas]
        columns, lowest = self._candidates(max(penalties[-1].l1, penalties[0].l1 / _WIDEST_RANGE), insist)
        penalties = penalties[: 1 + sum(penalty.l1 >= lowest for penalty in penalties[1:])]
        if not np.array_equal(columns, self.columns):
            self.columns, self.part = columns, self.source.columns(columns)
            self.engine = ProximalNewton(self.goal, screened=True)
        places = self.risk.places(columns)
        fits = list(self._trace(self.part.at(self.params[:, places]), penalties))
        if not fits:  # the general engine tries harder, and explains any failure
            solution = minimise(self.risk, penalties[0], self.goal, self.params)
            self.params = self.risk.join(solution.coef, solution.intercept)
            return [solution]
        penalties = penalties[: len(fits)]
        sound = self._check(fits, penalties) if len(columns) < self.risk.n_columns else [True] * len(fits)
        self.kept[:] = False
        for fit in (fit for fit, passed in zip(fits, sound, strict=True) if not passed):
            self.kept[columns] |= fit.point.coef.any(axis=0)
        resume = fits[-1] if all(sound) else fits[list(sound).index(False)]
        self.params = np.zeros_like(self.params)
        self.params[:, places] = resume.point.params
        return [
            self._solution(fit, penalty) if passed else None
            for fit, penalty, passed in zip(fits, penalties, sound, strict=True)
        ]

    def _candidates(self, lowest: float, insist: bool) -> tuple[Array, float]:
        """The columns for the next batch, and the least L1 strength for which they should be enough."""
        kept = self.kept | self.risk.coef(self.params).any(axis=0)
        if insist:
            kept[self.columns] = True
        used = np.count_nonzero(kept)
        size = used + max(_SPARE_COLUMNS, used // 2)
        if size >= len(kept) / 2:
            return np.arange(len(kept)), lowest
        # How far the strength can fall before a column's pull, on its present course and drifting, meets it.
        room = (self.reached - np.abs(self.gradient).max(axis=0)) / np.maximum(
            1 + _DRIFT - self.rates, _DRIFT
        )
        room = np.where(self.excess > 0, -self.excess, np.maximum(room, 0.0))
        room[kept] = -np.inf
        size = min(
            size, np.count_nonzero(room <= max(self.reached - lowest, 0.0)) + _FEWEST_SPARE + used // 10
        )
        order = np.argpartition(room, size)
        return np.sort(order[:size]), max(lowest, self.reached - room[order[size]])

    def _trace(self, point: Point, penalties: list[NormPenalty]) -> Iterator[_Fit]:
        """Fits on the candidates, for as long as they can be proven."""
        for penalty in penalties:
            steps = islice(self.engine(point, penalty), min(self.goal.max_iter, _MOST_STEPS))
            for count, step in enumerate(chain([Step(point)], steps)):
                point = step.point
                allowance = self.goal.allowance(self.risk, point.value + penalty.value(point.coef))
                if gap_estimate(step, penalty) <= allowance:
                    proof = prove(step, penalty, allowance)
                    if proof.gap <= allowance:
                        yield _Fit(point, proof, count)
                        break
            else:
                return

    def _check(self, fits: list[_Fit], penalties: list[NormPenalty]) -> Array:
        """Whether each proof holds for the other columns too. It also notes how their pulls are changing."""
        limits = np.array([penalty.l1 for penalty in penalties])
        slopes = [np.hstack(fit.proof.parts.sum(_weighted_slopes, fit.proof.share)) for fit in fits]
        stacked, outputs = np.asfortranarray(np.vstack(slopes)), self.risk.n_outputs
        outside = np.ones(self.risk.n_columns, bool)
        outside[self.columns] = False

        def check(block: tuple[slice, Design]) -> tuple[Array, Array, Array]:
            pulls = block[1].correlate(stacked).reshape(len(fits), outputs, -1)
            excess = np.abs(pulls).max(axis=1) - limits[:, None]
            excess *= outside[block[0]]
            return pulls[-1], excess.max(axis=0), excess.max(axis=1)

        gradients, by_column, by_fit = zip(*parallel_map(check, self.blocks), strict=True)
        gradient, fall = np.hstack(gradients), self.reached - limits[-1]
        if fall > 0:
            strongest = np.abs(gradient).argmax(axis=0)[None]
            now, before = (np.take_along_axis(g, strongest, axis=0)[0] for g in (gradient, self.gradient))
            self.rates = np.sign(now) * (before - now) / fall
        self.gradient, self.reached, self.excess = gradient, limits[-1], np.concatenate(by_column)
        return np.max(by_fit, axis=0) <= 0

    def _solution(self, fit: _Fit, penalty: NormPenalty) -> Solution:
        some, intercept = self.part.split(fit.point.params)
        coef = np.zeros((self.risk.n_outputs, self.risk.n_columns))
        coef[:, self.columns] = some
        return Solution(
            coef,
            intercept,
            fit.point.value + penalty.value(some),
            fit.proof.gap,
            fit.n_iter,
            self.engine.name,
        )


def _weighted_slopes(part: Scored, share: float) -> list[Array]:
    return [part.shard.terms.gradient(share * part.slopes)]
