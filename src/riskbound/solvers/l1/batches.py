"""Two ways to fit and prove a batch of alphas on the same few columns: all at once, or step by step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat, starmap, takewhile

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Point
from riskbound.objective.point import Scored
from riskbound.penalties import NormPenalty
from riskbound.solvers.gap import gap_estimate, prove, prove_each
from riskbound.solvers.l1.following import follow
from riskbound.solvers.l1.proximal import ProximalNewton
from riskbound.solvers.records import Goal, Step
from riskbound.threads import parallel_map

_MOST_STEPS = 100
_CACHED_SLOPES = 2**17
_FEWEST_PROVEN_TOGETHER = 8


@dataclass(frozen=True, eq=False)
class Fit:
    """A proven fit. ``pull`` is the proof's weighted slopes, divided by the L1 ``strength``."""

    params: Array
    strength: float
    objective: float
    gap: float
    n_iter: int
    pull: Array


def followed_fits(
    risk: EmpiricalRisk, known: Sequence[tuple[float, Array]], penalties: list[NormPenalty], goal: Goal
) -> list[Fit]:
    """The first few fits, from the compiled kernel. See `following.follow`."""
    assert risk.whole is not None
    terms = risk.whole.terms
    params, slopes = follow(risk, known, penalties, goal)

    def proven(run: slice) -> list[Fit]:
        some = penalties[: len(params)][run]
        objectives, gaps, proofs = prove_each(risk, params[run], slopes[run], some)
        strengths = np.array([penalty.l1 for penalty in some])
        pulls = terms.gradient(proofs) / strengths[:, None]
        records = zip(params[run, None], strengths, objectives, gaps, repeat(1), pulls[:, None])
        return list(starmap(Fit, records))

    size = max(_FEWEST_PROVEN_TOGETHER, _CACHED_SLOPES // risk.n_rows)
    fits = chain(*parallel_map(proven, [slice(at, at + size) for at in range(0, len(params), size)]))
    return list(takewhile(lambda fit: fit.gap <= goal.allowance(risk, fit.objective), fits))


def stepped_fits(
    engine: ProximalNewton, point: Point, penalties: list[NormPenalty], goal: Goal
) -> Iterator[Fit]:
    """The first few fits from ``point`` on, for any smooth loss."""
    for penalty in penalties:
        steps = islice(engine(point, penalty), min(goal.max_iter, _MOST_STEPS))
        for count, step in enumerate(chain(steps, [Step(point)]), 1):
            point = step.point
            objective = point.value + penalty.value(point.coef)
            allowance = goal.allowance(point.risk, objective)
            if gap_estimate(step, penalty) <= allowance:
                proof = prove(step, penalty, allowance)
                if proof.gap <= allowance:
                    pull = np.hstack(proof.parts.sum(_weighted_slopes, proof.share / penalty.l1))
                    yield Fit(point.params, penalty.l1, objective, proof.gap, count, pull)
                    break
        else:
            return


def _weighted_slopes(part: Scored, share: float) -> list[Array]:
    return [part.shard.terms.gradient(share * part.slopes)]
