"""What every known distribution offers: samples, the Bayes rule, and true risks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from riskbound.arrays import Array
from riskbound.complexity.samples import as_points, check_count

#: Takes a count and a NumPy generator, and gives that many rows of inputs.
InputSampler = Callable[[int, np.random.Generator], ArrayLike]
DRAWS = 100_000
_ENTRIES_AT_ONCE = 2**20
# Monte Carlo inputs have a stream of their own, so that no seed makes them a model's training rows.
_OWN_STREAM = (2**32 - 1,)


@dataclass(frozen=True)
class Risk:
    """A true risk: exact, or a Monte Carlo mean over ``draws`` inputs with its standard error."""

    value: float
    standard_error: float = 0.0
    draws: int = 0

    @property
    def exact(self) -> bool:
        return self.draws == 0

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        if self.exact:
            return f"{self.value:.6g} (exact)"
        return f"{self.value:.4g} (standard error {self.standard_error:.1g}, from {self.draws:,} draws)"


class Distribution:
    """A joint law of inputs and targets, with the loss by which predictions are judged.

    A *model* is anything with a ``predict`` method, or a function from ``X`` to predictions.
    """

    n_features: int

    def sample(self, n: int, random_state: Any = None) -> tuple[Array, Array]:
        """``n`` independent rows, as ``X`` and ``y``."""
        rng = np.random.default_rng(random_state)
        X = self._inputs(check_count(n, "n"), rng)
        return X, self._targets(X, rng)

    def bayes_rule(self, X: ArrayLike) -> Array:
        """The prediction with the least conditional risk at each point."""
        raise NotImplementedError

    def noise(self, X: ArrayLike) -> Array:
        """The conditional risk of the Bayes rule at each point, whose mean is the Bayes risk."""
        raise NotImplementedError

    def bayes_risk(self, draws: int = DRAWS, random_state: int = 0) -> Risk:
        """R*, the least risk of any model: in closed form where one is known, else by Monte Carlo."""
        exact = self._exact_bayes_risk()
        return self._monte_carlo(self.noise, draws, random_state) if exact is None else Risk(exact)

    def risk(self, model: Any, draws: int = DRAWS, random_state: int = 0) -> Risk:
        """The true risk of a model: in closed form where one is known, else by Monte Carlo.

        Only inputs are drawn, and the loss is averaged exactly over the target. Where R* is exact, only the
        excess over it is estimated. Both make the error smaller than that of a test set.
        """
        exact = self._exact_risk(model)
        if exact is not None:
            return Risk(exact)
        floor = self._exact_bayes_risk()

        def unbiased(X: Array) -> Array:
            risks = self._conditional_risk(X, predictions(model, X))
            return risks if floor is None else floor + (risks - self.noise(X))

        return self._monte_carlo(unbiased, draws, random_state)

    def empirical_risk(self, model: Any, X: ArrayLike, y: ArrayLike) -> float:
        """The mean loss of a model on some rows."""
        points, targets = self._points(X), np.ravel(y)
        if len(targets) != len(points):
            raise ValueError(f"X has {len(points):,} rows and y has {len(targets):,}. Give one target a row.")
        return float(self._losses(targets, predictions(model, points)).mean())

    def _points(self, X: ArrayLike) -> Array:
        points = as_points(X)
        if points.shape[1] != self.n_features:
            raise ValueError(f"X must have shape (n_rows, {self.n_features}); got {points.shape}.")
        return points

    def _monte_carlo(self, function: Callable[[Array], Array], draws: int, random_state: int) -> Risk:
        count, block = check_count(draws, "draws", 2), 1 + _ENTRIES_AT_ONCE // self.n_features
        rng = np.random.default_rng(np.random.SeedSequence(random_state, spawn_key=_OWN_STREAM))
        sizes = (min(block, count - start) for start in range(0, count, block))
        values = np.concatenate([function(self._inputs(size, rng)) for size in sizes])
        return Risk(float(values.mean()), float(values.std(ddof=1) / np.sqrt(count)), count)

    def _probes(self) -> Array:
        """A few inputs on which to try a model."""
        return self._inputs(64, np.random.default_rng(0))

    def _inputs(self, n: int, rng: np.random.Generator) -> Array:
        raise NotImplementedError

    def _targets(self, X: Array, rng: np.random.Generator) -> Array:
        raise NotImplementedError

    def _losses(self, y: Array, predicted: Array) -> Array:
        raise NotImplementedError

    def _conditional_risk(self, X: Array, predicted: Array) -> Array:
        raise NotImplementedError

    def _exact_risk(self, model: Any) -> float | None:
        raise NotImplementedError

    def _exact_bayes_risk(self) -> float | None:
        raise NotImplementedError


def predictions(model: Any, X: Array) -> Array:
    """What a model predicts for each row."""
    predict = getattr(model, "predict", model)
    if not callable(predict):
        raise ValueError(
            f"A model needs a predict method, or is a function of X; got {type(model).__name__}."
        )
    return one_per_row(predict(X), X, "The model")


def one_per_row(values: ArrayLike, X: Array, source: str) -> Array:
    """A user's function's answer as a vector, which may have come as a column."""
    column = np.asarray(values)
    if column.shape not in ((len(X),), (len(X), 1)):
        raise ValueError(
            f"{source} gave shape {column.shape} for {len(X):,} rows. It must give one value a row."
        )
    return column.ravel()


def draw_inputs(sampler: InputSampler, n: int, rng: np.random.Generator) -> Array:
    """``n`` checked rows from a user's sampler."""
    X = as_points(sampler(n, rng))
    if len(X) != n:
        raise ValueError(f"The sampler gave {len(X):,} rows when asked for {n:,}. It takes (n, rng).")
    return X


def covariance_root(covariance: ArrayLike, n_features: int) -> Array:
    """The Cholesky factor of a covariance matrix, or of one variance times the identity."""
    matrix = np.asarray(covariance, dtype=float)
    matrix = matrix * np.eye(n_features) if matrix.ndim == 0 else matrix
    if matrix.shape != (n_features, n_features) or not np.allclose(matrix, matrix.T, atol=0):
        raise ValueError(f"A covariance must be a variance, or a symmetric {n_features}×{n_features} matrix.")
    if not (np.isfinite(matrix).all() and np.linalg.eigvalsh(matrix)[0] > 0):
        raise ValueError("A covariance must be finite and positive definite. Drop any redundant feature.")
    return np.linalg.cholesky(matrix)
