"""Fit a copy of an estimator without one fold, and score it on that fold."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from joblib import Parallel, delayed
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from ..certificates.costs import cost_matrix
from ..certificates.samples import Sample, Sampling
from .best_fold import FoldScore, in_unit
from .folds import Indices, take_rows
from .tasks import ALL_ROWS, Classification, Regression, Task

Progress = Callable[[int, int], object]


@dataclass(frozen=True)
class FoldFit:
    """One fold's model, or None if it had nothing to learn, with its held-out predictions and score."""

    model: Any
    predicted: NDArray
    score: FoldScore


@dataclass(frozen=True)
class FoldTrainer:
    """All that the folds have in common. ``row_arguments`` holds ``fit`` arguments with a value per row."""

    estimator: Any
    X: Any
    task: Task
    sampling: Sampling
    unit: str
    row_arguments: Mapping[str, Any]

    def fit_all(self, row_folds: Indices, n_jobs: int | None, progress: Progress | None) -> list[FoldFit]:
        """Fit and score every fold, in order."""
        total, fits = int(row_folds.max()) + 1, list[FoldFit]()
        report = progress or (lambda done, total: None)
        report(0, total)
        jobs = (delayed(self._run)(row_folds == fold, sklearn.get_config()) for fold in range(total))
        for fit in Parallel(n_jobs, return_as="generator")(jobs):
            fits.append(fit)
            report(len(fits), total)
        return fits

    def fit_and_score(self, held_out: NDArray[np.bool_]) -> FoldFit:
        """Train on the other rows alone, and score on these."""
        train, test = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        weights = self.sampling.weights
        targets = self.task.y[train if weights is None else train[weights[train] > 0]]
        if (targets[1:] != targets[:1]).any():
            model, cap = self._fit(train), self.task.cap(train)
            predicted = np.asarray(model.predict(take_rows(self.X, test)))
        else:
            model, cap = None, self.task.cap(ALL_ROWS)
            predicted = np.repeat(targets[:1] if len(targets) else self.task.y[:1], len(test))
        losses, above_cap = self.task.losses(test, predicted, cap), None
        if isinstance(self.task, Regression) and cap is not None:
            above_cap = self._summarise(test, self.task.above_cap(test, predicted, cap))
        score = FoldScore(self._summarise(test, losses.values), losses.scale, above_cap, model is not None)
        return FoldFit(model, predicted.reshape(len(test)), score)

    def _run(self, held_out: NDArray[np.bool_], config: dict[str, Any]) -> FoldFit:
        with sklearn.config_context(**config):  # Workers do not inherit the caller's configuration.
            return self.fit_and_score(held_out)

    def _summarise(self, rows: Indices, losses: NDArray) -> Sample:
        return in_unit(self.sampling.take(rows).summarise(losses), self.unit)

    def _fit(self, rows: Indices) -> Any:
        model = sklearn.clone(self.estimator)
        arguments = {name: take_rows(values, rows) for name, values in self.row_arguments.items()}
        if isinstance(self.task, Classification):
            seen = np.unique(self.task.codes[rows])
            if len(seen) < len(self.task.classes):
                _narrow_costs(model, arguments, self.task.classes, seen)
        model.fit(take_rows(self.X, rows), self.task.y[rows], **arguments)
        return model


def check_trainable(estimator: Any) -> None:
    """Refuse an estimator that cannot be trained afresh on some of the rows."""
    if not _predicts(estimator):
        raise ValueError(f"Give a classifier or a regressor; {type(estimator).__name__} is neither.")
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            "A precomputed kernel cannot be split by rows. Give the estimator a kernel function."
        )
    parts = estimator, *estimator.get_params().values()
    if any(isinstance(part, FrozenEstimator) and _predicts(part) for part in parts):
        raise ValueError(
            "A frozen model may have been trained on the rows that would test it. Pass it unfrozen, or "
            "certify its predictions on fresh rows with riskbound.certify."
        )


def groups_among(arguments: Mapping[str, Any]) -> Any:
    """The ``groups`` among ``fit`` arguments, if any: rows that an inner split must not part."""
    return next((values for key, values in arguments.items() if _last_part(key) == "groups"), None)


def settings_named(estimator: Any, name: str) -> dict[str, Any]:
    """The parameters with this name at any depth of an estimator, by their keys for ``set_params``."""
    return {key: value for key, value in estimator.get_params().items() if _last_part(key) == name}


def seeded(estimator: Any, seed: int) -> Any:
    """A copy in which every ``random_state`` that was left open is ``seed``."""
    unset = {key: seed for key, value in settings_named(estimator, "random_state").items() if value is None}
    return sklearn.clone(estimator).set_params(**unset)


def route(estimator: Any, **offered: Any) -> dict[str, Any]:
    """Of these ``fit`` arguments, those that the estimator or its last step takes, named as it needs."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        step, estimator = estimator.steps[-1]
        prefix += "" if sklearn.get_config()["enable_metadata_routing"] else f"{step}__"
    given = {name: values for name, values in offered.items() if values is not None}
    taken = {name for name in given if has_fit_parameter(estimator, name)}
    if "sample_weight" in given.keys() - taken:
        warnings.warn(
            f"{type(estimator).__name__}.fit has no sample_weight, so the weights count in the certificate "
            "but not in training.",
            stacklevel=3,
        )
    return {prefix + name: given[name] for name in taken}


def _narrow_costs(model: Any, arguments: dict[str, Any], classes: list, seen: Indices) -> None:
    """Cut costs that were given for all classes down to those in the training rows."""
    for key, costs in settings_named(model, "costs").items():
        if costs is not None:
            model.set_params(**{key: cost_matrix(costs, classes)[np.ix_(seen, seen)]})
    for key in arguments:
        if _last_part(key) == "sample_costs":
            arguments[key] = np.asarray(arguments[key])[:, seen]


def _predicts(estimator: Any) -> bool:
    return is_classifier(estimator) or is_regressor(estimator)


def _last_part(key: str) -> str:
    return key.rpartition("__")[2]
