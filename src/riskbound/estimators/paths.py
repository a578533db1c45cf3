"""Linear models along a sequence of alphas."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from riskbound import solvers
from riskbound.arrays import Array, Rows, refuse_collection
from riskbound.estimators.base import ERMEstimator
from riskbound.estimators.classifier import ERMClassifier
from riskbound.estimators.inputs import finite_numbers
from riskbound.estimators.regressor import ERMRegressor
from riskbound.estimators.targets import Targets
from riskbound.estimators.training import Recipe
from riskbound.losses import ResidualLoss
from riskbound.losses.names import CLASSIFICATION, REGRESSION
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty, Penalty
from riskbound.spaces.base import Matrix


@dataclass(frozen=True, eq=False)
class Path:
    """A fitted linear model for each alpha.

    Attributes
    ----------
    alphas : ndarray of shape (n_alphas,)
        In the order given; the default grid falls.
    coefs : ndarray of shape (n_alphas, n_features)
        With more than two classes, (n_alphas, n_classes, n_features).
    intercepts : ndarray of shape (n_alphas,)
        With more than two classes, (n_alphas, n_classes).
    objectives, gaps : ndarray of shape (n_alphas,)
        Each model's objective, and a proven bound on its excess over the minimum, or NaN.
    classes : ndarray or None
        The sorted labels. With two, a positive score stands for the second.
    feature_names : ndarray or None
        For a data frame, the name of each feature.
    """

    alphas: Array
    coefs: Array
    intercepts: Array
    objectives: Array
    gaps: Array
    classes: Array | None
    feature_names: Array | None

    @property
    def n_nonzero(self) -> Array:
        """The number of non-zero coefficients at each alpha."""
        return np.count_nonzero(self.coefs.reshape(len(self.alphas), -1), axis=1)


def path(
    X: Any,
    y: Any,
    loss: Any = "squared",
    penalty: str = "l1",
    alphas: Any = 100,
    *,
    min_ratio: float | None = None,
    l1_ratio: float = 0.5,
    sample_weight: Any = None,
    fit_intercept: bool = True,
    standardize: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    n_jobs: int | None = None,
) -> Path:
    """Fit a linear model for each alpha, far sooner than one at a time.

    Parameters that are not listed here are those of `ERMRegressor` and `ERMClassifier`.

    Parameters
    ----------
    loss : str or Loss, default="squared"
        A regression or a classification loss, which decides the task. For least squares on
        class labels, pass ``losses.SquaredMargin()``.
    alphas : int or array-like, default=100
        The values, in any order; or how many to space geometrically, from the alpha that leaves
        no coefficient down to ``min_ratio`` times that.
    min_ratio : float, optional
        By default 0.001, or 0.01 with fewer rows than features; for the L2 penalty, its square.

    Examples
    --------
    >>> fits = path([[0, 1], [1, 0], [2, 1], [3, 0]], [1, 3, 5, 7], alphas=[10, 1])
    >>> fits.coefs.round(6).tolist()
    [[0.0, 0.0], [1.6, 0.0]]
    """
    refuse_collection(X, "X")
    refuse_collection(y, "y")
    settings: dict[str, Any] = {"fit_intercept": fit_intercept, "standardize": standardize, "n_jobs": n_jobs}
    reader = _reader_for(loss)(loss, penalty, l1_ratio=l1_ratio, **settings).fit(X, y, sample_weight)
    risk, chosen = reader.risk, reader.recipe.penalty
    if alphas is None or isinstance(alphas, Integral):
        grid = _grid(risk, chosen, 100 if alphas is None else int(alphas), min_ratio)
    else:
        grid = _checked(alphas)
    order = np.argsort(-grid, kind="stable")
    solutions = solvers.solve_path(risk, chosen, grid[order].tolist(), tol, max_iter)
    return reader.collect(grid, zip(order.tolist(), solutions, strict=True))


def _grid(risk: EmpiricalRisk, penalty: Penalty, count: int, min_ratio: float | None) -> Array:
    if count < 1:
        raise ValueError(f"alphas must be a positive number of values, or a list of them, not {count}.")
    if min_ratio is None:
        min_ratio = (0.01 if risk.n_rows < risk.n_columns else 0.001) ** (1 + (penalty == NormPenalty(l2=1)))
    if not (isinstance(min_ratio, Real) and 0 < min_ratio <= 1):
        raise ValueError(f"min_ratio must be above 0 and at most 1, not {min_ratio!r}.")
    return (solvers.largest_alpha(risk, penalty) or 1.0) * np.geomspace(1, min_ratio, count)


def _checked(alphas: Any) -> Array:
    values = np.array(finite_numbers(alphas, "alphas"), ndmin=1)
    if values.ndim != 1 or not len(values) or values.min() < 0:
        raise ValueError("alphas must be a flat list of one or more numbers, none below zero.")
    return values


class _Reader(ERMEstimator):
    """An estimator whose ``fit`` reads the input as usual, and stops short of training."""

    def _train(self, recipe: Recipe, X: Matrix, targets: Targets, kept: Rows, cluster: Any) -> None:
        X, self.scaling = self._training_rows(recipe, X, targets, kept)
        self.recipe, self.risk = recipe, recipe.risk(X, targets)

    def collect(self, alphas: Array, solutions: Iterable[tuple[int, solvers.Solution]]) -> Path:
        """The path of these solutions, each with its place among the alphas. None is kept once it is read."""
        shape = np.shape(self._shaped(np.zeros(self.risk.n_outputs)))
        coefs, intercepts = (
            np.empty((len(alphas), *shape, self.risk.n_columns)),
            np.empty((len(alphas), *shape)),
        )
        objectives, gaps = np.empty((2, len(alphas)))
        missed = []
        for place, solution in solutions:
            model = solution.coef, solution.intercept
            model = model if self.scaling is None else self.scaling.absorb(*model)
            coefs[place], intercepts[place] = map(self._shaped, model)
            objectives[place], gaps[place] = solution.objective, solution.gap
            if solution.warning:
                missed.append((alphas[place], solution.warning))
        if missed:
            message = (
                f"{len(missed)} of {len(alphas)} fits fell short. At alpha={missed[0][0]:g}: {missed[0][1]}"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        if shape == (1,):
            coefs, intercepts = coefs[:, 0], intercepts[:, 0]
        names = (
            self.encoder_.get_feature_names_out() if self.encoder_ else vars(self).get("feature_names_in_")
        )
        return Path(alphas, coefs, intercepts, objectives, gaps, vars(self).get("classes_"), names)


class _RegressionReader(_Reader, ERMRegressor):
    pass


class _ClassificationReader(_Reader, ERMClassifier):
    pass


def _reader_for(loss: Any) -> type[_RegressionReader | _ClassificationReader]:
    if not isinstance(loss, str):
        return _RegressionReader if isinstance(loss, ResidualLoss) else _ClassificationReader
    if loss not in REGRESSION and loss not in CLASSIFICATION:
        raise ValueError(
            f"{loss!r} is not a loss. Choose one of {', '.join({**REGRESSION, **CLASSIFICATION})}."
        )
    return _RegressionReader if loss in REGRESSION else _ClassificationReader
