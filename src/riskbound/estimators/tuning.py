"""Choosing how strongly to regularise one space, along a path from simple models to complex ones."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy import sparse

from riskbound import solvers
from riskbound.arrays import Array
from riskbound.estimators.training import Fit, Recipe
from riskbound.estimators.validation import Score, Validation
from riskbound.penalties import NormPenalty
from riskbound.spaces import FeatureSpace, Kernel, Trees
from riskbound.spaces.base import Matrix

_STEP = 10**0.5  # between the alphas of an L2 path; other penalties take half the step
_PATH_STEPS = 16
_PATH_TOL = 1e-3
_PATIENCE = 2
_PROGRESS = 1e-3
_NETWORK_ALPHAS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
_TREES_PER_LOOK, _MOST_TREES = 10, 2000


@dataclass(frozen=True)
class Trial:
    """A recipe with its held-out score. ``finish`` fits it to all the rows."""

    recipe: Recipe
    score: Score
    finish: Callable[[], Fit]


def tune(recipe: Recipe, validation: Validation, alpha_is_free: bool = True) -> Trial:
    """The best trial along the space's path: of alphas, or for trees of their number."""
    if isinstance(recipe.space, Trees) and recipe.space.n_trees is None:
        return _tree_path(recipe, validation)
    if isinstance(recipe.space, FeatureSpace):
        return _alpha_path(recipe, validation, alpha_is_free)
    alphas = _NETWORK_ALPHAS if alpha_is_free else (recipe.alpha,)
    return _best_along(_refitted(replace(recipe, alpha=alpha), validation) for alpha in alphas)


def _best_along(trials: Iterator[Trial], patience: int = _PATIENCE, fewest: int = 0) -> Trial:
    """Follow a path for ``fewest`` steps, and then until ``patience`` in a row bring no real progress."""
    best = next(trials)
    mark, idle = best.score.merit, 0
    for count, trial in enumerate(trials, 1):
        if trial.score.merit < best.score.merit:
            best = trial
        idle += 1
        if trial.score.merit < mark * (1 - _PROGRESS):
            mark, idle = trial.score.merit, 0
        if idle >= patience and count >= fewest:
            break
    return best


def _refitted(recipe: Recipe, validation: Validation) -> Trial:
    X = validation.X
    scores = [
        recipe.train(X[split.train], split.train_targets).space.scores(X[split.held_out])
        for split in validation.splits
    ]
    return Trial(recipe, validation.judge(scores), lambda: recipe.train(X, validation.targets))


def _alpha_path(recipe: Recipe, validation: Validation, alpha_is_free: bool) -> Trial:
    space, targets = copy.copy(recipe.space), validation.targets
    assert isinstance(space, FeatureSpace)
    features = recipe.features(space, validation.X, targets)
    risks = [recipe.risk(features[split.train], split.train_targets) for split in validation.splits]
    held_out = [features[split.held_out] for split in validation.splits]
    tol = max(recipe.tol or 0.0, _PATH_TOL)

    def trial(alpha: float, solutions: tuple[solvers.Solution, ...]) -> Trial:
        chosen, pairs = replace(recipe, alpha=alpha), zip(held_out, solutions, strict=True)
        score = validation.judge([rows @ s.coef.T.astype(rows.dtype) + s.intercept for rows, s in pairs])
        return Trial(chosen, score, lambda: chosen.solve(space, features, targets, solutions[0]))

    if not alpha_is_free:
        settings = recipe.penalty, recipe.alpha, recipe.radius
        return trial(
            recipe.alpha, tuple(solvers.solve(r, *settings, tol=tol, seed=recipe.seed) for r in risks)
        )
    # Columns in small units come into play only far down the path, perhaps after a long flat stretch.
    unevenness = 1.0 if isinstance(space, Kernel) else _unevenness(features)
    flat = math.ceil(2 * math.log(unevenness, _STEP))
    step = _STEP if recipe.penalty == NormPenalty(l2=1.0) else _STEP**0.5
    top = solvers.largest_alpha(risks[0], recipe.penalty) or 1.0
    alphas = (top / step ** np.arange(flat + _PATH_STEPS)).tolist()
    paths = zip(*(solvers.solve_path(risk, recipe.penalty, alphas, tol=tol) for risk in risks), strict=True)
    return _best_along(map(trial, alphas, paths), fewest=flat + 3)


def _unevenness(features: Matrix) -> float:
    """The ratio of the widest column's range to the narrowest's, in a sample of the rows."""
    rows = features[:: max(features.shape[0] // 500, 1)]
    ranges: Array = abs(rows).max(axis=0).toarray() if sparse.issparse(rows) else np.ptp(rows, axis=0)
    ranges = ranges[ranges > 0]
    return min(float(ranges.max() / ranges.min()), 1e12) if len(ranges) else 1.0


def _tree_path(recipe: Recipe, validation: Validation) -> Trial:
    X, targets, trees = validation.X, validation.targets, recipe.space
    assert isinstance(trees, Trees)
    stages = [
        copy.copy(trees).staged_scores(
            X[split.train], recipe.descent(split.train_targets), X[split.held_out], _TREES_PER_LOOK
        )
        for split in validation.splits
    ]

    def trial(looks: int, scores: tuple[Array, ...]) -> Trial:
        space = copy.copy(trees)
        space.n_trees = looks * _TREES_PER_LOOK
        chosen = replace(recipe, space=space)
        return Trial(chosen, validation.judge(scores), lambda: chosen.train(X, targets))

    trials = (trial(looks, scores) for looks, scores in enumerate(zip(*stages, strict=True), 1))
    return _best_along(islice(trials, _MOST_TREES // _TREES_PER_LOOK), patience=3)
