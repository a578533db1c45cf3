"""Choosing among linear models, kernels and trees, on held-out training rows.

Each candidate is a sequence of ever costlier trials, with a guess of the best merit that the rest of the
sequence could reach. The most hopeful candidate goes next, and one with no hope of leading is dropped.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from riskbound.estimators.training import Recipe
from riskbound.estimators.tuning import Trial, best_of, trials
from riskbound.estimators.validation import Validation
from riskbound.penalties import NormPenalty
from riskbound.spaces import AdaptiveKernel, Linear, Space, Trees
from riskbound.spaces.kernel import FEATURE_CELLS

_MOST_LANDMARKS, _FEWEST_LANDMARKS, _LANDMARK_GROWTH = 3200, 100, 4
_CHEAP_LANDMARKS, _KERNEL_FLOPS = 1000, 2e11
_DEEP_FROM_TREES = 200
_FEW_ROWS = 1000
_DOUBT = 0.02  # what noise, or a change of settings, might be worth

Attempt = Callable[[Space], Iterator[Trial]]
Stages = Iterator[tuple[Trial, float]]
"""Trials, each with the hope for those that follow it. After the last, the hope is infinite."""


@dataclass(frozen=True)
class Candidate:
    """How one candidate did in the search.

    Attributes
    ----------
    space : {"linear", "kernel", "trees"}
    settings : str
        Its best settings, in words.
    risk : float
        Its ``measure`` on the held-out training rows. This guides the choice, and certifies nothing.
    measure : {"error", "cost", "loss"}
    outcome : {"chosen", "beaten", "dropped early"}
    """

    space: str
    settings: str
    risk: float
    measure: str
    outcome: str


def search(recipe: Recipe, validation: Validation, alpha_is_free: bool) -> tuple[Trial, list[Candidate]]:
    """The best trial, and a record of each candidate."""

    def attempt(space: Space) -> Iterator[Trial]:
        return trials(replace(recipe, space=space), validation, alpha_is_free)

    n_rows, linear = validation.X.shape[0], best_of(attempt(Linear()))
    stages: dict[str, Stages] = {
        "linear": iter([(_favoured(linear) if n_rows <= _FEW_ROWS else linear, math.inf)])
    }
    if isinstance(recipe.penalty, NormPenalty):  # a count of non-zeros is about the caller's own columns
        stages["kernel"] = _kernel_stages(attempt, n_rows)
    if not replace(recipe, space=Trees()).obstacle(validation.targets.loss):
        stages["trees"] = _tree_stages(attempt)
    bests, hopes = _race(stages)
    winner = best_of(bests.values())

    def record(name: str, trial: Trial) -> Candidate:
        outcome = "chosen" if trial is winner else "beaten" if math.isinf(hopes[name]) else "dropped early"
        return Candidate(name, _settings(trial.recipe), trial.score.risk, validation.targets.measure, outcome)

    return winner, [record(name, trial) for name, trial in bests.items()]


def _race(stages: dict[str, Stages]) -> tuple[dict[str, Trial], dict[str, float]]:
    """Each candidate's best trial, and the hope that it had left."""
    bests: dict[str, Trial] = {}
    hopes = dict.fromkeys(stages, -math.inf)
    while True:
        name = min(hopes, key=hopes.__getitem__)
        if bests and hopes[name] >= best_of(bests.values()).score.merit:
            return bests, hopes
        trial, hopes[name] = next(stages[name])
        bests[name] = best_of([bests.get(name, trial), trial])


def _extrapolated(before: float, now: float, steps: float) -> float:
    """The merit after ``steps`` more improvements like the last, with the benefit of the doubt.

    A first trial has an infinite merit before it, and so every hope.
    """
    return min(before, now) * (now / before if now < before else 1.0) ** steps * (1 - _DOUBT)


def _favoured(simple: Trial) -> Trial:
    """On few rows the best of many settings is partly lucky, so a simple model wins a near tie."""
    return replace(simple, score=replace(simple.score, merit=simple.score.merit * (1 - _DOUBT)))


def _kernel_stages(attempt: Attempt, n_rows: int) -> Stages:
    """Ever more landmarks. The two kernels are compared just before the last and costliest step."""
    if n_rows <= _FEW_ROWS:
        yield _favoured(best_of(attempt(AdaptiveKernel("rbf", n_rows, pilot=False)))), -math.inf
    affordable = min(_MOST_LANDMARKS, math.isqrt(int(_KERNEL_FLOPS / n_rows)), FEATURE_CELLS // n_rows + 1)
    counts = [min(n_rows, max(n_rows // 2, _CHEAP_LANDMARKS), affordable)]
    while counts[0] >= _FEWEST_LANDMARKS * _LANDMARK_GROWTH:
        counts.insert(0, counts[0] // _LANDMARK_GROWTH)
    kernels, before = ["exponential"], math.inf
    for left, count in zip(reversed(range(len(counts))), counts, strict=True):
        if left == 1 or len(counts) == 1:
            kernels.append("rbf")
        tried = {kernel: best_of(attempt(AdaptiveKernel(kernel, count))) for kernel in kernels}
        kernels = [min(tried, key=lambda kernel: tried[kernel].score.merit)]
        trial = tried[kernels[0]]
        yield trial, _extrapolated(before, trial.score.merit, left) if left else math.inf
        before = trial.score.merit


def _tree_stages(attempt: Attempt) -> Stages:
    """Trees of middling size, then larger ones if those took many rounds, or else smaller ones."""
    tried: list[Trial] = []
    for trial in attempt(Trees(n_leaves=31, column_share=0.5)):
        tried.append(trial)
        halfway = tried[len(tried) // 2 - 1].score.merit if len(tried) > 1 else math.inf
        yield trial, _extrapolated(halfway, trial.score.merit, 2)
    first = best_of(tried)
    assert isinstance(first.recipe.space, Trees)
    deeper = (first.recipe.space.n_trees or 0) >= _DEEP_FROM_TREES
    yield best_of(attempt(Trees(n_leaves=127 if deeper else 6, column_share=0.5))), math.inf


def _settings(recipe: Recipe) -> str:
    space = recipe.space
    if isinstance(space, Trees):
        return f"{space.n_trees} trees of {space.n_leaves} leaves"
    strength = f"alpha {recipe.alpha:.2g}" if recipe.radius is None else f"radius {recipe.radius:g}"
    if isinstance(space, AdaptiveKernel):
        return f"{space.kernel}, {space.n_landmarks:,} landmarks, {strength}"
    return strength
