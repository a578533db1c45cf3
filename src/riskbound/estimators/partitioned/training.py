"""Fitting an ERMClassifier or an ERMRegressor to batches."""

import copy
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from riskbound import solvers
from riskbound.arrays import Array
from riskbound.certificates.columns import positions
from riskbound.designs import Design, as_design
from riskbound.distributed.batches import Batch, Census, Dataset, places_among
from riskbound.distributed.collections import is_stored_matrix, partitions, read_batches
from riskbound.distributed.parts import Parts, has_room
from riskbound.distributed.risk import spread_risk
from riskbound.estimators.decisions import cost_route
from riskbound.estimators.inputs import finite_numbers
from riskbound.estimators.partitioned.features import Features, weights_of
from riskbound.estimators.partitioned.survey import Survey
from riskbound.estimators.partitioned.tuning import choose_alpha, held_out_rows
from riskbound.estimators.targets import Labels, Numbers, Targets
from riskbound.estimators.training import Fit, Recipe, follows_perceptron_rule
from riskbound.losses import Loss
from riskbound.losses.names import classification_loss, regression_loss
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty
from riskbound.spaces import Kernel, Linear, Polynomial

_PILOT_TOL, _PILOT_STEPS = 1e-3, 100


def fit_collections(model: Any, X: Any, y: Any, weights: Any, costs: Any, cluster: Any) -> None:
    """Fit the model to Dask collections."""
    recipe, _ = checked_recipe(model)
    # Such an array is itself what the solver reads, so it is not stored for a second time.
    as_it_is = is_stored_matrix(X) and isinstance(recipe.space, Linear) and not model.standardize
    matrices = partitions(X) if as_it_is else None
    batches = read_batches(("X", "y"), X, y, weights=weights, costs=costs, cluster=cluster)
    fit_batches(model, batches, costs is not None, matrices)


def checked_recipe(model: Any) -> tuple[Recipe, Loss]:
    """The model's settings and loss, unless one of them needs all the rows in one place."""
    loss = (classification_loss if is_classifier(model) else regression_loss)(model.loss)
    recipe = model._recipe(loss)
    if model.space == "auto" or type(recipe.space) not in (Linear, Polynomial, Kernel):
        setting, remedy = f"space={model.space!r}", "a linear, polynomial or kernel space, such as 'rbf'"
    elif not isinstance(recipe.penalty, NormPenalty):
        setting, remedy = f"penalty={model.penalty!r}", "'l2', 'l1' or 'elasticnet'"
    elif follows_perceptron_rule(loss):
        setting, remedy = "The perceptron loss", "loss='hinge'"
    else:
        return recipe, loss
    raise ValueError(f"{setting} is not supported on Dask. Use {remedy}, or fit to a sample in memory.")


def fit_batches(
    model: Any, batches: Parts, has_costs: bool, matrices: Parts | None = None, known: Census | None = None
) -> None:
    """Fit the model. ``matrices`` are the batches' own X, if that is stored and needs no change.

    Costs follow the ``known`` labels, of which these rows may have only some.
    """
    recipe, loss = checked_recipe(model)
    dataset, survey = Dataset.survey(batches, Survey.of, is_classifier(model), model.encode == "auto")
    if not 0 < survey.weight < np.inf:
        raise ValueError("sample_weight must be above zero in some row, and its sum finite. Rescale it.")
    binder = _binder(model, loss, survey, has_costs, known)
    features = Features(_fit_columns(model, dataset, survey))
    if survey.weightless_rows:
        dataset, matrices = Dataset.survey(dataset.batches.map(_weighty), len)[0], None
    if model.standardize:
        features = features.standardised(dataset, recipe.fit_intercept)
    features = features.in_space(dataset, recipe, survey.weight)
    width, entries = (survey.n_columns, survey.entries) if matrices else features.size(dataset)

    described = partial(_described, binder=binder, seed=recipe.seed if model.alpha == "auto" else None)
    designed = partial(_designed, features=features, intercept=recipe.fit_intercept)
    if matrices:
        designs = matrices.select(dataset.origins).map(as_design, recipe.fit_intercept)
        targets = dataset.batches.map(described).keep()
    elif has_room(8 * entries):
        designs, targets = dataset.batches.map(_both, designed, described).keep_both()
    else:
        designs, targets = dataset.batches.map(designed), dataset.batches.map(described).keep()

    shape = dataset.n_rows, entries, (width + 1) * binder.template.terms().n_outputs
    recipe, solution = _solve(recipe, designs, targets, shape, binder.template, model.alpha == "auto")
    space = copy.copy(features.space) or Linear()
    space.adopt(solution.coef, binder.template.settled(solution.intercept))
    model.candidates_ = []
    fit = Fit(space, solution.objective, solution.gap, solution.n_iter, solution.engine, solution.warning)
    model._adopt(recipe, fit, features.scaling)


@dataclass(frozen=True, eq=False)
class _Binder:
    """Makes the targets of any batch like the ``template``. ``labels`` are those that costs follow."""

    template: Targets
    total_weight: float
    labels: list
    classes: list

    def __call__(self, batch: Batch) -> Targets:
        template, weights = self.template, weights_of(batch) / self.total_weight
        if not isinstance(template, Labels):
            return replace(template, values=batch.y.astype(float), weights=weights)
        codes, costs = places_among(self.classes, batch.y), template.rule.costs
        row_costs = None if costs is None else costs[codes]
        if batch.costs is not None:
            row_costs = finite_numbers(batch.costs, "sample_costs")
            if row_costs.shape[1:] != (len(self.labels),):
                raise ValueError(f"sample_costs needs a column for each of the {len(self.labels)} labels.")
            row_costs = row_costs[:, positions(self.classes, self.labels)]
        return replace(template, values=codes, weights=weights, row_costs=row_costs)


def _binder(model: Any, loss: Any, survey: Survey, has_costs: bool, known: Census | None) -> _Binder:
    """Settle the classes and the decision rule, as a fit in memory would on two rows of each label."""
    if survey.census is None:
        return _Binder(Numbers(np.zeros(1), np.ones(1), loss), survey.weight, [], [])
    labels = (known or survey.census).labels
    route = cost_route(loss, model.cost_route, model.costs is not None, has_costs)
    shares = np.repeat(survey.census.totals(labels), 2) / (2 * survey.weight)
    row_costs = np.repeat(1 - np.eye(len(labels)), 2, axis=0) if has_costs else None
    template, _ = model._fit_labels(loss, route, np.repeat(labels, 2), shares, row_costs)
    return _Binder(template, survey.weight, labels.tolist(), model.classes_.tolist())


def _fit_columns(model: Any, dataset: Dataset, survey: Survey) -> Any:
    """Record how later rows are to be read, and return the encoder if there is one."""
    model.encoder_, model.column_means_, model.n_features_in_ = None, None, survey.n_columns
    vars(model).pop("feature_names_in_", None)
    if isinstance(survey.columns, tuple) and all(isinstance(name, str) for name in survey.columns):
        model.feature_names_in_ = np.array(survey.columns, dtype=object)
    if survey.sums is not None and np.isfinite(survey.sums).all():
        model.column_means_ = survey.sums / dataset.n_rows
    elif survey.sums is not None:
        from riskbound.distributed.encoding import fit_encoder

        model.encoder_ = fit_encoder(dataset, survey.n_columns)
    return model.encoder_


def _solve(
    recipe: Recipe, designs: Parts, targets: Parts, shape: tuple[int, int, int], template: Targets, tune: bool
) -> tuple[Recipe, solvers.Solution]:
    pilot = (
        None if tune or not template.loss.convex else partial(_pilot, recipe=replace(recipe, space=Linear()))
    )
    terms = targets.map(itemgetter(0)).map(methodcaller("terms"))
    risk, start = spread_risk(designs, terms, shape, recipe.seed, pilot)
    if tune:
        recipe, start = choose_alpha(recipe, risk, targets, template)
    limits: dict[str, Any] = {"tol": recipe.tol, "max_iter": recipe.max_iter}
    return recipe, solvers.solve(risk, recipe.penalty, recipe.alpha, recipe.radius, start=start, **limits)


def _pilot(risk: EmpiricalRisk, recipe: Recipe) -> solvers.Solution | None:
    """A rough fit to a sample, which saves the first passes over all the rows."""
    rough = solvers.solve(
        risk, recipe.penalty, recipe.alpha, recipe.radius, tol=_PILOT_TOL, max_iter=_PILOT_STEPS
    )
    return None if rough.warning else rough


def _weighty(batch: Batch) -> Batch:
    return batch.take(np.flatnonzero(weights_of(batch)))


def _designed(batch: Batch, features: Features, intercept: bool) -> Design:
    return as_design(features(batch), intercept)


def _described(batch: Batch, binder: _Binder, seed: int | None) -> tuple[Targets, Array | None]:
    return binder(batch), None if seed is None else held_out_rows(batch, seed)


def _both(batch: Batch, first: Any, second: Any) -> tuple:
    return first(batch), second(batch)
