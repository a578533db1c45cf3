"""A known regression function with Gaussian noise."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf

from riskbound.arrays import Array
from riskbound.certificates.columns import as_numbers
from riskbound.complexity.samples import check_count, check_non_negative
from riskbound.simulation.distribution import (
    Distribution,
    InputSampler,
    covariance_root,
    draw_inputs,
    one_per_row,
)
from riskbound.simulation.linear import as_affine

RowFunction = Callable[[Array], ArrayLike]


class Regression(Distribution):
    """y = f(x) + noise·ε, where ε is standard normal, so that the Bayes rule is f.

    The Bayes risk is exact for constant noise. A linear model's risk is exact too, if f is linear and the
    inputs are Gaussian.

    Parameters
    ----------
    function : array of shape (n_features,) or callable
        The coefficients of a linear f, or a function from ``X`` to E[Y | x].
    noise : float or callable, default=1
        The standard deviation of the noise, or a function from ``X`` to it.
    intercept : float, default=0
        Added to f.
    inputs : int, matrix or callable, optional
        The number of standard normal features; the covariance of centred Gaussian ones; or a sampler
        ``inputs(n, rng)``. By default, one standard normal feature for each coefficient, or just one.
    loss : {"squared", "absolute"}, default="squared"

    Examples
    --------
    >>> print(Regression([1.0, 2.0], noise=0.5).bayes_risk())
    0.25 (exact)
    """

    def __init__(
        self,
        function: ArrayLike | RowFunction,
        noise: float | RowFunction = 1.0,
        *,
        intercept: float = 0.0,
        inputs: ArrayLike | InputSampler | None = None,
        loss: str = "squared",
    ) -> None:
        if loss not in ("squared", "absolute"):
            raise ValueError(f"loss must be 'squared' or 'absolute', not {loss!r}.")
        self.loss, self.intercept = loss, as_numbers(intercept, "intercept").item()
        self._function = function if callable(function) else as_numbers(function, "The coefficients")
        self._spread = noise if callable(noise) else check_non_negative(noise, "noise")
        if inputs is None:
            inputs = 1 if callable(self._function) else len(self._function)
        self._source = inputs if callable(inputs) else _input_root(inputs)
        self.n_features = self._inputs(2, np.random.default_rng(0)).shape[1]
        if not callable(self._function) and self._function.shape != (self.n_features,):
            raise ValueError(f"Give one coefficient for each of the {self.n_features} features.")

    def bayes_rule(self, X: ArrayLike) -> Array:
        points = self._points(X)
        if callable(self._function):
            return _evaluate(self._function, points, "The regression function") + self.intercept
        return points @ self._function + self.intercept

    def noise(self, X: ArrayLike) -> Array:
        return self._expected_loss(0.0, self._spreads(self._points(X)))

    def _spreads(self, X: Array) -> Array:
        if not callable(self._spread):
            return np.full(len(X), self._spread)
        spreads = _evaluate(self._spread, X, "The noise function")
        if (spreads < 0).any():
            raise ValueError("The noise function gave a negative number. It must give a standard deviation.")
        return spreads

    def _expected_loss(self, bias: Any, spread: Any) -> Any:
        """The mean loss of a normal residual."""
        if self.loss == "squared":
            return bias**2 + spread**2
        z = bias / np.maximum(spread, 1e-100) / np.sqrt(2)
        return spread * np.sqrt(2 / np.pi) * np.exp(-(z**2)) + bias * erf(z)

    def _inputs(self, n: int, rng: np.random.Generator) -> Array:
        if callable(self._source):
            return draw_inputs(self._source, n, rng)
        return rng.standard_normal((n, len(self._source))) @ self._source.T

    def _targets(self, X: Array, rng: np.random.Generator) -> Array:
        return self.bayes_rule(X) + self._spreads(X) * rng.standard_normal(len(X))

    def _losses(self, y: Array, predicted: Array) -> Array:
        return self._expected_loss(as_numbers(y, "y") - as_numbers(predicted, "A prediction"), 0.0)

    def _conditional_risk(self, X: Array, predicted: Array) -> Array:
        bias = as_numbers(predicted, "A prediction") - self.bayes_rule(X)
        return self._expected_loss(bias, self._spreads(X))

    def _exact_risk(self, model: Any) -> float | None:
        if callable(self._function) or callable(self._spread) or callable(self._source):
            return None
        if (affine := as_affine(model, self._probes())) is None:
            return None
        miss = np.linalg.norm((affine[0] - self._function) @ self._source)
        return float(self._expected_loss(affine[1] - self.intercept, np.hypot(miss, self._spread)))

    def _exact_bayes_risk(self) -> float | None:
        return None if callable(self._spread) else float(self._expected_loss(0.0, self._spread))


def _input_root(inputs: Any) -> Array:
    return covariance_root(inputs, len(inputs)) if np.ndim(inputs) else np.eye(check_count(inputs, "inputs"))


def _evaluate(function: RowFunction, X: Array, name: str) -> Array:
    return as_numbers(one_per_row(function(X), X, name), name)
