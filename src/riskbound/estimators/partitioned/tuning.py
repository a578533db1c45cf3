"""Choosing alpha on a held-out fifth of the rows, which sit out by having no weight."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from riskbound import solvers
from riskbound.arrays import Array
from riskbound.designs import Design
from riskbound.distributed.batches import Batch
from riskbound.distributed.parts import Parts
from riskbound.distributed.risk import DaskRisk, stacked
from riskbound.estimators.targets import Labels, Targets
from riskbound.estimators.training import Recipe
from riskbound.estimators.tuning import Trial, alpha_trials, best_of, unevenness
from riskbound.estimators.validation import Score
from riskbound.losses.terms import Terms
from riskbound.spaces.base import Matrix

_HELD_OUT_SHARE = 0.2
_SKETCH_ROWS = 500

Marked = tuple[Targets, Array]
"""The targets of a batch, and the indices of its held-out rows."""


def held_out_rows(batch: Batch, seed: int) -> Array:
    return np.flatnonzero(batch.draws(seed, "tuning") < _HELD_OUT_SHARE)


def choose_alpha(
    recipe: Recipe, risk: DaskRisk, marked: Parts, template: Targets
) -> tuple[Recipe, solvers.Solution]:
    """The recipe with the best alpha, and its fit to the other rows."""
    weight, count, cost_scales = marked.sum(_held_out_totals)
    if count in (0, risk.n_rows):
        raise ValueError("There are too few rows or clusters to hold some out. Give alpha a number.")
    judge, starts = _judge(template, risk.n_rows, cost_scales), {}

    def trial(alpha: float, solutions: Iterable[solvers.Solution]) -> Trial:
        [starts[alpha]] = solutions
        params = risk.join(starts[alpha].coef, starts[alpha].intercept)
        error, loss = np.divide(risk.designs.zip(marked).sum(_measures, params, risk.baseline), weight)
        merit = judge.merit(error, loss)
        score = Score(float(error), merit if math.isfinite(merit) else math.inf)
        unfinished: Any = None  # the caller fits to all the rows
        return Trial(replace(recipe, alpha=alpha), score, unfinished)

    uneven = risk.designs.map(_sketch, risk.n_rows // _SKETCH_ROWS + 1).together(_unevenness)
    training = risk.with_terms(marked.map(_training_terms, 1 - weight), recipe.seed)
    chosen = best_of(alpha_trials(recipe, [training], uneven, trial)).recipe
    return chosen, starts[chosen.alpha]


def _judge(template: Targets, n_rows: int, cost_scales: list[tuple[float, float]]) -> Targets:
    """Targets whose `merit` is that of all the rows: it reads only their number and the costs' scale."""
    judge = replace(template, values=np.broadcast_to(0, n_rows), weights=np.ones(1))
    if not cost_scales:
        return judge
    assert isinstance(judge, Labels)
    least, spread = min(least for least, _ in cost_scales), sum(spread for _, spread in cost_scales)
    return replace(judge, row_costs=np.array([[least, least + spread]]))


def _held_out_totals(marked: Marked) -> tuple[float, int, list[tuple[float, float]]]:
    targets, rows = marked
    scales = [targets._cost_scale] if isinstance(targets, Labels) and targets.row_costs is not None else []
    return float(targets.weights[rows].sum()), len(rows), scales


def _training_terms(marked: Marked, weight: float) -> Terms:
    targets, rows = marked
    weights = targets.weights / weight
    weights[rows] = 0.0
    return replace(targets, weights=weights).terms()


@np.errstate(over="ignore", invalid="ignore")
def _measures(pair: tuple[Design, Marked], params: Array, baseline: float) -> Array:
    design, (targets, rows) = pair
    if not len(rows):
        return np.zeros(2)
    held_out, scores = targets.take(rows), design.rows(rows).scores(params).T + baseline
    return targets.weights[rows].sum() * np.array([held_out.risk(scores), held_out.mean_loss(scores)])


def _sketch(design: Design, stride: int) -> Matrix:
    return design.matrix[::stride].copy()


def _unevenness(sketches: list[Matrix]) -> float:
    return unevenness(stacked(sketches))
