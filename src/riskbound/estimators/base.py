"""What the classifier and the regressor share: settings, columns, the fit itself, scores and saving."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils.validation import validate_data

from riskbound.arrays import Array, Rows, is_collection
from riskbound.certificates.columns import encode
from riskbound.estimators.inputs import FLOATS, frame_numbers, is_frame, is_plain, one_per_row
from riskbound.estimators.leave_one_out import leave_one_out_alpha
from riskbound.estimators.search import Candidate, search
from riskbound.estimators.targets import Targets
from riskbound.estimators.training import Fit, Recipe, follows_perceptron_rule
from riskbound.estimators.tuning import best_of, trials
from riskbound.estimators.validation import Validation
from riskbound.losses import Loss
from riskbound.losses.names import loss_from_state, loss_state
from riskbound.penalties import named_penalty
from riskbound.spaces import FeatureSpace, Linear, Space
from riskbound.spaces.base import Matrix, check_positive
from riskbound.spaces.names import named_space, space_from_state, space_state
from riskbound.spaces.scaling import Scaling

DEFAULT_ALPHA = 1e-4
_SAVED = ("alpha", "objective", "gap", "n_iter", "engine", "encoder", "column_means", "n_features_in")


class ERMEstimator(BaseEstimator):
    """Regularised empirical risk minimisation. A subclass turns y into `Targets`, and scores into answers."""

    loss: Any
    penalty: str
    alpha: float | str
    l1_ratio: float
    radius: float | None
    space: Any
    fit_intercept: bool
    standardize: bool
    encode: str
    tol: float | None
    max_iter: int | None
    n_jobs: int | None
    random_state: Any

    @property
    def coef_(self) -> Array:
        """The coefficient of each feature of the space: for a linear model, of each column as given."""
        return self._shaped(self._feature_space().coef_)

    @property
    def intercept_(self) -> Any:
        """The constant term."""
        return self._shaped(self._feature_space().intercept_)

    def state(self) -> dict[str, Any]:
        """The fitted model as JSON values and arrays, for a model file."""
        self._check_fitted()
        settings = self.get_params(deep=False)
        if isinstance(self.loss, Loss):
            settings["loss"] = loss_state(self.loss)
        fitted_space = space_state(self.space_)
        if isinstance(self.space, Space):
            settings["space"] = space_state(self.space, fitted=False)
        if not isinstance(self.random_state, Integral):
            settings["random_state"] = None
        return {
            "settings": settings,
            "space": fitted_space,
            "scaling": self.scaling_ and asdict(self.scaling_),
            "candidates": [asdict(candidate) for candidate in self.candidates_],
            "feature_names_in": getattr(self, "feature_names_in_", None),
        } | {name: getattr(self, f"{name}_") for name in _SAVED}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild a fitted model from `state`."""
        model = cls(**state["settings"])
        builders: dict[str, Callable[[Any], Any]] = {"loss": loss_from_state, "space": space_from_state}
        for name, build in builders.items():
            if isinstance(getattr(model, name), dict):
                setattr(model, name, build(getattr(model, name)))
        model.space_ = space_from_state(state["space"])
        model.scaling_ = state["scaling"] and Scaling(**state["scaling"])
        model.candidates_ = [Candidate(**candidate) for candidate in state["candidates"]]
        if state["feature_names_in"] is not None:
            model.feature_names_in_ = state["feature_names_in"]
        for name in _SAVED:
            setattr(model, f"{name}_", state[name])
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return "space_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _recipe(self, loss: Loss) -> Recipe:
        """The settings, checked before any row is read."""
        self.__dict__.pop("space_", None)  # a refit that fails must not leave half of each model
        if self.encode not in ("auto", "always"):
            raise ValueError(f"encode must be 'auto' or 'always', not {self.encode!r}.")
        if not _is_auto(self.alpha):
            check_positive("alpha, unless it is 'auto',", self.alpha, zero=True)
        elif self.radius is not None:
            raise ValueError("radius takes the place of alpha, so give either radius or alpha='auto'.")
        seed = self.random_state
        if not (isinstance(seed, Integral) and int(seed) >= 0):
            seed = check_random_state(seed).randint(2**31)
        recipe = Recipe(
            Linear() if _is_auto(self.space) else named_space(self.space),
            named_penalty(self.penalty, self.l1_ratio),
            DEFAULT_ALPHA if _is_auto(self.alpha) else float(self.alpha),
            self.radius,
            bool(self.fit_intercept),
            self.tol,
            self.max_iter,
            self.n_jobs,
            int(seed) % 2**31,  # the range that every library takes
        )
        if obstacle := recipe.obstacle(loss):
            raise ValueError(obstacle)
        return recipe

    def _fit_on_dask(self, X: Any, y: Any, weights: Any, costs: Any, cluster: Any) -> bool:
        """Fit where the rows are, if they are a Dask collection. Return whether they were."""
        if not (is_collection(X) or is_collection(y)):
            return False
        from riskbound.estimators.partitioned.training import fit_collections

        fit_collections(self, X, y, weights, costs, cluster)
        return True

    def _fit_columns(self, X: Any) -> Matrix:
        """X as a matrix of floats, with a record of how to read later rows in the same way."""
        self.encoder_: Any = None
        self.column_means_: Array | None = None
        if is_plain(X):
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
            return X
        if not is_frame(X):
            return self._checked_matrix(X, reset=True)
        validate_data(self, X, skip_check_array=True)
        numbers = None if self.encode == "always" else frame_numbers(X)
        if numbers is not None and numbers.size:
            means = numbers.mean(axis=0, dtype=float)
            if np.isfinite(means).all():
                self.column_means_ = means
                return numbers
        from riskbound.tables import TableEncoder

        self.encoder_ = TableEncoder()
        return self.encoder_.fit_transform(X)

    def _read_columns(self, X: Any) -> Matrix:
        """New rows, read as the training rows were."""
        if self.encoder_ is not None:
            return self.encoder_.transform(X)
        if is_plain(X) and X.shape[1] == self.n_features_in_ and "feature_names_in_" not in vars(self):
            return X
        if not is_frame(X) or (numbers := frame_numbers(X)) is None:
            return self._checked_matrix(X, reset=False)
        validate_data(self, X, skip_check_array=True, reset=False)
        if self.column_means_ is not None and (missing := np.isnan(numbers)).any():
            return np.where(missing, self.column_means_, numbers)  # as the encoder would have
        return numbers

    def _checked_matrix(self, X: Any, reset: bool) -> Matrix:
        formats = ("csr", "csc")
        return validate_data(
            self, X, reset=reset, accept_sparse=formats, dtype=FLOATS, ensure_all_finite=False
        )

    def _train(self, recipe: Recipe, X: Matrix, targets: Targets, kept: Rows, cluster: Any) -> None:
        """Fit to the ``kept`` rows of X, whose targets these are."""
        if cluster is not None:
            codes = encode(cluster, "cluster", "Give every row a cluster.")[1]
            cluster = one_per_row(codes, "cluster", X.shape[0])[kept]
        X, scaling = self._training_rows(recipe, X, targets, kept)
        self.candidates_: list[Candidate] = []
        self._adopt(*self._best_fit(recipe, X, targets, cluster), scaling)

    def _best_fit(self, recipe: Recipe, X: Matrix, targets: Targets, cluster: Any) -> tuple[Recipe, Fit]:
        """The recipe with its "auto" settings chosen, and its fit."""
        searches = _is_auto(self.space)
        tunes = _is_auto(self.alpha) and not follows_perceptron_rule(targets.loss)
        if tunes and not searches and cluster is None and (alpha := leave_one_out_alpha(recipe, X, targets)):
            recipe, tunes = replace(recipe, alpha=alpha), False
        validation = Validation.of(X, targets, cluster, recipe.seed, searches) if tunes or searches else None
        if validation is None:
            return recipe, recipe.train(X, targets)
        if searches:
            trial, self.candidates_ = search(recipe, validation, tunes)
        else:
            trial = best_of(trials(recipe, validation))
        return trial.recipe, trial.finish()

    def _training_rows(
        self, recipe: Recipe, X: Matrix, targets: Targets, kept: Rows
    ) -> tuple[Matrix, Scaling | None]:
        """The rows that count, standardised if that was asked for."""
        X = X if isinstance(kept, slice) else X[kept]
        if _is_auto(self.space) or not isinstance(recipe.space, Linear):  # a linear solver checks for itself
            assert_all_finite(X, input_name="X")
        if not self.standardize:
            return X, None
        numbers = self.encoder_ and self.encoder_.feature_kinds_ == "number"
        scaling = Scaling.of(X, targets.weights, recipe.fit_intercept, numbers)
        return scaling.apply(X, overwrite=self.encoder_ is not None or not isinstance(kept, slice)), scaling

    def _adopt(self, recipe: Recipe, fit: Fit, scaling: Scaling | None) -> None:
        """Keep a finished fit, whose space reads columns under ``scaling``."""
        if scaling is not None and isinstance(fit.space, Linear):
            fit.space.adopt(*scaling.absorb(fit.space.coef_, fit.space.intercept_))
            scaling = None
        self.space_, self.scaling_ = fit.space, scaling
        self.alpha_ = recipe.alpha if recipe.radius is None else None
        self.objective_, self.gap_, self.n_iter_, self.engine_ = (
            fit.objective,
            fit.gap,
            fit.n_iter,
            fit.engine,
        )
        if fit.warning:
            warnings.warn(fit.warning, ConvergenceWarning, stacklevel=4)

    def _scores(self, X: Any) -> Array:
        """The fitted function at each row, as (n_rows, n_outputs)."""
        self._check_fitted()
        X = self._read_columns(X)
        if not isinstance(self.space_, Linear):
            assert_all_finite(X, input_name="X")
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self.space_.scores(X if self.scaling_ is None else self.scaling_.apply(X))
        if not np.isfinite(scores).all():
            raise ValueError(
                "X contains NaN, infinity or a value so large that a score overflows. Correct it."
            )
        return scores

    def _shaped(self, values: Array) -> Any:
        """Coefficients or intercepts, with a row for each output, in scikit-learn's shape."""
        raise NotImplementedError

    def _feature_space(self) -> FeatureSpace:
        self._check_fitted()
        if not isinstance(self.space_, FeatureSpace):
            raise AttributeError(f"{type(self.space_).__name__} has no coefficients. See space_.")
        return self.space_

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")


def counted_rows(weights: Array) -> Rows:
    """The rows that count. One of zero weight is treated as absent."""
    return slice(None) if weights.all() else np.flatnonzero(weights)


def _is_auto(setting: object) -> bool:
    return isinstance(setting, str) and setting == "auto"
