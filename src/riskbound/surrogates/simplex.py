"""The search over class probabilities for a place where a wrong decision does as well as the right one."""

from dataclasses import dataclass

import numpy as np

from riskbound.arrays import Array
from riskbound.surrogates.conditional import CLEARLY
from riskbound.surrogates.vector import VectorRisk
from riskbound.surrogates.verdicts import CounterExample, Verdict

_RIVALS = 2  # the wrong decisions tried at each distribution, cheapest first
_CONFIRMATIONS = 3


@dataclass(frozen=True)
class Search:
    """What a search found, with a row for each pair of a distribution and a wrong decision.

    Attributes
    ----------
    probabilities, best_scores : array of shape (n_pairs, n_classes)
    excess : array
        How much more the wrong decision costs than the best one.
    gap : array
        How much more conditional risk the best scores with the wrong decision have than ``best_scores``.
    least_risk : array
        The conditional risk of ``best_scores``, the best that decide rightly.
    settled : array of bool
        Whether both minimisations converged.
    """

    probabilities: Array
    best_scores: Array
    excess: Array
    gap: Array
    least_risk: Array
    settled: Array


def search_simplex(risk: VectorRisk, costs: Array) -> Search:
    """Compare right and wrong decisions at round distributions, and just beside the decision boundaries."""
    probabilities = _distributions(costs)
    excess = _excess(probabilities, costs)
    wrong = np.where(excess > 0, excess, np.inf)
    rows, rivals = np.nonzero((wrong.argsort(axis=1).argsort(axis=1) < _RIVALS) & (excess > 0))
    count = len(probabilities)
    scores, risks, settled = risk.minimise(
        np.vstack([probabilities, probabilities[rows]]), np.append(excess.argmin(axis=1), rivals)
    )
    gap, both_settled = risks[count:] - risks[rows], settled[rows] & settled[count:]
    return Search(probabilities[rows], scores[rows], excess[rows, rivals], gap, risks[rows], both_settled)


def judge(search: Search, risk: VectorRisk, costs: Array) -> Verdict:
    """Not calibrated if a failure survives a second, more careful search; calibrated if none shows."""
    noise = risk.noise(search.least_risk)
    failing = search.gap <= noise
    # A calibrated loss's gap shrinks about as the square of the excess, so a small one may only look tied.
    expected = search.gap.max() * (search.excess / search.excess.max()) ** 2
    clear = (search.gap < -CLEARLY * noise) | (expected > CLEARLY * noise) | failing.all()
    suspects = np.flatnonzero(failing & clear)
    chances = search.probabilities[suspects]
    awkward = ((chances == 0) | (chances != chances.round(2))).any(axis=1)
    for place in suspects[np.lexsort((-search.excess[suspects], awkward))][:_CONFIRMATIONS]:
        if example := _confirm(search.probabilities[place], risk, costs):
            reason = "Scores that rank a costlier class first can minimise the conditional risk."
            return Verdict(False, "counter-example", reason, example)
    tried = f"{len(np.unique(search.probabilities, axis=0))} class distributions"
    if failing.any() or not search.settled.all():
        reason = f"At some of the {tried} tried, the search could not tell a wrong decision from the best."
        return Verdict(None, None, reason)
    reason = (
        f"Wrong decisions did worse at all {tried} tried, down to an excess of {search.excess.min():.2g}, "
        f"among scores up to ±{risk.reach:g}."
    )
    return Verdict(True, "numerical evidence", reason)


def shares_a_minimiser(search: Search, risk: VectorRisk) -> bool:
    """Whether the best scores at one distribution are also the best at a clearly different one."""
    chances, ceiling = search.probabilities, search.least_risk + risk.noise(search.least_risk)
    best = risk.losses(search.best_scores) @ chances.T <= ceiling
    return bool((best & (np.abs(chances[:, None] - chances).max(axis=2) > 0.02)).any())


def _confirm(probabilities: Array, risk: VectorRisk, costs: Array) -> CounterExample | None:
    scores, risks, settled = risk.by_decision(probabilities)
    excess = _excess(probabilities, costs)
    best = int(np.where(excess > 0, np.inf, risks).argmin())
    as_good = (excess > 0) & (risks <= risks.min() + risk.noise(risks.min()))
    if not (as_good.any() and settled[excess == 0].all()):
        return None
    wrong = int(np.argmax(excess * as_good))
    return CounterExample(
        probabilities=tuple(probabilities.tolist()),
        scores=tuple(scores[wrong].tolist()),
        decision=wrong,
        best_decision=best,
        excess=float(excess[wrong]),
        risk=float(risks[wrong]),
        best_risk=float(risks[best]),
    )


def _excess(probabilities: Array, costs: Array) -> Array:
    """How much more each decision costs than the best, with ties exactly zero."""
    expected = probabilities @ costs
    excess = expected - expected.min(axis=-1, keepdims=True)
    return np.where(excess > 1e-12 * np.abs(costs).max(), excess, 0.0)


def _distributions(costs: Array) -> Array:
    """Distributions with few digits. Each costs more with more classes, so there are fewer."""
    classes, rng = len(costs), np.random.default_rng(0)
    count = max(12, 1500 // classes**2)
    spread = rng.gamma(rng.choice([0.4, 1.0, 4.0], (2 * count, 1)), size=(2 * count, classes))
    inner, outer = np.split(spread / spread.sum(axis=1, keepdims=True), 2)

    # Walk from each point towards a class that it does not favour, and stop just short of a boundary.
    decisions = (outer @ costs).argmin(axis=1)
    target = np.eye(classes)[(decisions + rng.integers(1, classes, count)) % classes]
    start, end = ((p @ costs) - (p @ costs)[np.arange(count), decisions][:, None] for p in (outer, target))
    crossing = np.divide(start, start - end, out=np.ones_like(start), where=end < 0).min(axis=1)
    share = np.maximum(crossing - rng.choice([2e-2, 2e-3], count), 0)[:, None]
    coarse = _round(inner, 20 if classes <= 5 else 100)
    return np.unique(np.vstack([coarse, _round(outer + share * (target - outer), 10_000)]), axis=0)


def _round(probabilities: Array, parts: int) -> Array:
    return np.diff(np.round(probabilities.cumsum(axis=1) * parts), prepend=0) / parts
