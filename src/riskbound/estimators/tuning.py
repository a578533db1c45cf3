"""Trying one space on held-out rows, along a path from simple models to complex ones."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice

import numpy as np
from scipy import sparse

from riskbound import solvers
from riskbound.arrays import Array
from riskbound.estimators.training import Fit, Recipe
from riskbound.estimators.validation import Score, Split, Validation
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty
from riskbound.spaces import FeatureSpace, Kernel, Trees
from riskbound.spaces.base import Matrix

_PATH_STEPS = 16
_PATH_TOL = 1e-3
_PROGRESS = 1e-3
_NETWORK_ALPHAS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
_TREES_PER_LOOK, _MOST_TREES = 10, 2000
_COOLING, _LEAST_SCALE = 0.92, 0.3


@dataclass(frozen=True)
class Trial:
    """A recipe with its held-out score. ``finish`` fits it to all the rows."""

    recipe: Recipe
    score: Score
    finish: Callable[[], Fit]


def trials(recipe: Recipe, validation: Validation, alpha_is_free: bool = True) -> Iterator[Trial]:
    """Trials along the space's path, of alphas or of numbers of trees, until they stop improving."""
    if isinstance(recipe.space, Trees) and recipe.space.n_trees is None:
        return _tree_path(recipe, validation)
    if isinstance(recipe.space, FeatureSpace):
        return _alpha_path(recipe, validation, alpha_is_free)
    alphas = _NETWORK_ALPHAS if alpha_is_free else (recipe.alpha,)
    return _while_improving(_refitted(replace(recipe, alpha=alpha), validation) for alpha in alphas)


def best_of(tried: Iterable[Trial]) -> Trial:
    """The first trial with the best merit."""
    return min(tried, key=lambda trial: trial.score.merit)


def _while_improving(path: Iterable[Trial], patience: int = 2, fewest: int = 0) -> Iterator[Trial]:
    """Follow a path for ``fewest`` steps, and then until ``patience`` in a row bring no real progress."""
    mark, idle = math.inf, 0
    for count, trial in enumerate(path):
        yield trial
        idle += 1
        if trial.score.merit < mark * (1 - _PROGRESS):
            mark, idle = trial.score.merit, 0
        if idle >= patience and count >= fewest:
            return


def _from_scratch(recipe: Recipe, validation: Validation, scores: Iterable[Array]) -> Trial:
    return Trial(recipe, validation.judge(scores), lambda: recipe.train(validation.X, validation.targets))


def _refitted(recipe: Recipe, validation: Validation) -> Trial:
    X = validation.X
    scores = (
        recipe.train(X[split.train], split.train_targets).space.scores(X[split.held_out])
        for split in validation.splits
    )
    return _from_scratch(recipe, validation, scores)


def _alpha_path(recipe: Recipe, validation: Validation, alpha_is_free: bool) -> Iterator[Trial]:
    space, X, targets = copy.copy(recipe.space), validation.X, validation.targets
    assert isinstance(space, FeatureSpace)
    shared = None if space.reads_targets else recipe.features(space, X, targets)

    def features(split: Split) -> tuple[Matrix, Matrix]:
        if shared is not None:
            return shared[split.train], shared[split.held_out]
        return recipe.features(space, X[split.train], split.train_targets), space.transform(X[split.held_out])

    train, held_out = zip(*map(features, validation.splits), strict=True)
    risks = [recipe.risk(rows, s.train_targets) for rows, s in zip(train, validation.splits, strict=True)]

    def trial(alpha: float, solutions: Iterable[solvers.Solution]) -> Trial:
        chosen, pairs = replace(recipe, alpha=alpha), list(zip(held_out, solutions, strict=True))
        scores = (rows @ fit.coef.T.astype(rows.dtype) + fit.intercept for rows, fit in pairs)
        if shared is None:
            return _from_scratch(chosen, validation, scores)
        start = pairs[0][1]
        return Trial(chosen, validation.judge(scores), lambda: chosen.solve(space, shared, targets, start))

    if not alpha_is_free:
        settings, tol = (recipe.penalty, recipe.alpha, recipe.radius), _path_tol(recipe, risks[0])
        return iter(
            [trial(recipe.alpha, (solvers.solve(r, *settings, tol=tol, seed=recipe.seed) for r in risks))]
        )
    return alpha_trials(recipe, risks, unevenness(train[0]), trial)


def alpha_trials(
    recipe: Recipe,
    risks: list[EmpiricalRisk],
    uneven: float,
    trial: Callable[[float, Iterable[solvers.Solution]], Trial],
) -> Iterator[Trial]:
    """The ``trial`` of each alpha's solutions of the risks, from large alphas down, while they improve."""
    (alphas, flat, patience), tol = _alpha_grid(recipe, risks[0], uneven), _path_tol(recipe, risks[0])
    paths = zip(
        *(solvers.solve_path(risk, recipe.penalty, alphas, tol, recipe.max_iter) for risk in risks),
        strict=True,
    )
    return _while_improving(_changes(map(trial, alphas, paths)), patience, fewest=flat + 3)


def _path_tol(recipe: Recipe, risk: EmpiricalRisk) -> float:
    return max(recipe.tol or 0.0, _PATH_TOL * min(risk.n_outputs, 10))


def _alpha_grid(recipe: Recipe, risk: EmpiricalRisk, uneven: float) -> tuple[list[float], int, int]:
    """Falling alphas, how many of them may pass with no progress, and how many make a factor of ten."""
    per_decade = 2 if recipe.penalty == NormPenalty(l2=1.0) else 4
    # Columns in small units come into play only far down the path, perhaps after a long flat stretch.
    feels_units = isinstance(recipe.penalty, NormPenalty) and not isinstance(recipe.space, Kernel)
    flat = math.ceil(4 * math.log10(uneven)) if feels_units else 0
    top = solvers.largest_alpha(risk, recipe.penalty) or 1.0
    return (top / 10 ** (np.arange(flat + _PATH_STEPS) / per_decade)).tolist(), flat, per_decade


def _changes(path: Iterable[Trial]) -> Iterator[Trial]:
    """The first of each run of equal trials. Under L0, or at a kink, the fit moves only now and then."""
    return (next(run) for _, run in groupby(path, key=lambda trial: trial.score))


def unevenness(features: Matrix) -> float:
    """The ratio of the widest column's range to the narrowest's, in a sample of the rows."""
    rows = features[:: max(features.shape[0] // 500, 1)]
    ranges: Array = abs(rows).max(axis=0).toarray() if sparse.issparse(rows) else np.ptp(rows, axis=0)
    ranges = ranges[ranges > 0]
    return min(float(ranges.max() / ranges.min()), 1e12) if len(ranges) else 1.0


def _tree_path(recipe: Recipe, validation: Validation) -> Iterator[Trial]:
    X, trees = validation.X, recipe.space
    assert isinstance(trees, Trees)
    stages = [
        copy.copy(trees).staged_scores(
            X[split.train], recipe.descent(split.train_targets), X[split.held_out], _TREES_PER_LOOK
        )
        for split in validation.splits
    ]

    def trial(looks: int, scale: float, scores: tuple[Array, ...]) -> Trial:
        space = copy.copy(trees)
        space.n_trees, space.score_scale = looks * _TREES_PER_LOOK, scale
        return _from_scratch(replace(recipe, space=space), validation, (scale * part for part in scores))

    def path() -> Iterator[Trial]:
        scale = trees.score_scale
        for looks, scores in enumerate(zip(*stages, strict=True), 1):
            best = trial(looks, scale, scores)
            # Overconfidence only grows, so the scale need only fall.
            while validation.targets.discrete and scale > _LEAST_SCALE:
                cooler = trial(looks, scale * _COOLING, scores)
                if not cooler.score.merit < best.score.merit:
                    break
                best, scale = cooler, scale * _COOLING
            yield best

    return _while_improving(islice(path(), _MOST_TREES // _TREES_PER_LOOK), patience=3)
