"""Distributions of class labels, known through the probability of each class at each point."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from riskbound.arrays import Array
from riskbound.certificates.columns import encode, positions
from riskbound.certificates.costs import cost_matrix
from riskbound.complexity.samples import as_points, check_count
from riskbound.simulation.distribution import Distribution, InputSampler, draw_inputs, predictions


class ClassDistribution(Distribution):
    """Labels with known conditional probabilities, judged by the 0-1 loss or by costs.

    Attributes
    ----------
    classes : array
        The labels, in the order of every per-class axis.
    costs : array of shape (n_classes, n_classes)
    """

    def __init__(self, n_features: int, n_classes: int, labels: ArrayLike | None) -> None:
        self.n_features = n_features
        self.classes = np.arange(n_classes) if labels is None else np.asarray(labels)
        if n_classes < 2 or self.classes.shape != (n_classes,) or len(set(self.classes)) != n_classes:
            raise ValueError(
                f"There must be two classes or more, with one distinct label each; got {n_classes} classes "
                f"and the labels {self.classes.tolist()}."
            )
        self.costs = cost_matrix(None, self.classes)

    def with_costs(self, costs: Any) -> Self:
        """The same law, with its Bayes rule and all risks taken under these costs.

        As everywhere, an array follows the sorted labels, and a dict is ``{(truth, prediction): cost}``.
        """
        labels, ranks = encode(self.classes, "labels")
        costed = copy(self)
        costed.costs = cost_matrix(costs, labels)[np.ix_(ranks, ranks)]
        return costed

    def probabilities(self, X: ArrayLike) -> Array:
        """P(Y = k | x), of shape (n_rows, n_classes)."""
        return self._probabilities(self._points(X))

    def eta(self, X: ArrayLike) -> Array:
        """η(x), the probability of the second of two classes."""
        if len(self.classes) != 2:
            raise ValueError(
                f"η is for two classes, and there are {len(self.classes)}. Use probabilities(X)."
            )
        return self.probabilities(X)[:, 1]

    def bayes_rule(self, X: ArrayLike) -> Array:
        return self.classes[(self.probabilities(X) @ self.costs).argmin(axis=1)]

    def noise(self, X: ArrayLike) -> Array:
        return (self.probabilities(X) @ self.costs).min(axis=1)

    def discretised(self, points: int = 200, random_state: Any = 0) -> "FiniteDistribution":
        """A finite distribution on that many sampled inputs, with the same η and costs."""
        X = self._inputs(check_count(points, "points"), np.random.default_rng(random_state))
        X, counts = np.unique(X, axis=0, return_counts=True)
        finite = FiniteDistribution(X, self._probabilities(X), counts / counts.sum(), self.classes)
        finite.costs = self.costs
        return finite

    def indices(self, labels: Array) -> Array:
        """The place of each label in ``classes``."""
        found, codes = encode(labels, "A label", "Give a label for every row.")
        places = positions(found, self.classes.tolist())
        if (places < 0).any():
            raise ValueError(
                f"Got the label {found[places.argmin()]!r}, but the classes are {self.classes.tolist()}. "
                "A model must predict labels, not scores."
            )
        return places[codes]

    def _targets(self, X: Array, rng: np.random.Generator) -> Array:
        cumulative = self._probabilities(X).cumsum(axis=1)
        return self.classes[(rng.random((len(X), 1)) * cumulative[:, -1:] >= cumulative[:, :-1]).sum(axis=1)]

    def _losses(self, y: Array, predicted: Array) -> Array:
        return self.costs[self.indices(y), self.indices(predicted)]

    def _conditional_risk(self, X: Array, predicted: Array) -> Array:
        return (self._probabilities(X) @ self.costs)[np.arange(len(X)), self.indices(predicted)]

    def _exact_risk(self, model: Any) -> float | None:
        confusion = self._confusion(model)
        return None if confusion is None else float(np.sum(confusion * self.costs))

    def _exact_bayes_risk(self) -> float | None:
        return self._least_cost(self.costs)

    def _probabilities(self, X: Array) -> Array:
        raise NotImplementedError

    def _confusion(self, model: Any) -> Array | None:
        """P(truth i, prediction k), if it has a closed form."""
        return None

    def _least_cost(self, costs: Array) -> float | None:
        """The Bayes risk under any costs, if it has a closed form."""
        return None


class FiniteDistribution(ClassDistribution):
    """A table of points. Every risk is an exact sum.

    Parameters
    ----------
    points : array of shape (n_points, n_features) or (n_points,)
        Distinct inputs.
    eta : array of shape (n_points,) or (n_points, n_classes)
        The probability of the second class at each point, or of each class.
    weights : array of shape (n_points,), optional
        The probability of each point. By default they are equal.
    labels : sequence, optional
        By default 0, 1 and so on.

    Attributes
    ----------
    joint : array of shape (n_points, n_classes)
        P(X = x, Y = k).
    priors : array of shape (n_classes,)

    Examples
    --------
    >>> print(FiniteDistribution([0, 1, 2], eta=[0.1, 0.4, 0.9]).bayes_risk())
    0.2 (exact)
    """

    def __init__(
        self,
        points: ArrayLike,
        eta: ArrayLike,
        weights: ArrayLike | None = None,
        labels: ArrayLike | None = None,
    ) -> None:
        self.points = as_points(points)
        self._rows = {point: row for row, point in enumerate(map(tuple, self.points.tolist()))}
        if len(self._rows) != len(self.points):
            raise ValueError("The points must be distinct. Merge repeats, and give them more weight.")
        self._table = _class_probabilities(eta, len(self.points))
        self.weights = as_shares(weights, len(self.points), "weights")
        self.joint = self.weights[:, None] * self._table
        self.priors = self.joint.sum(axis=0)
        super().__init__(self.points.shape[1], self._table.shape[1], labels)

    def _inputs(self, n: int, rng: np.random.Generator) -> Array:
        return rng.choice(self.points, n, p=self.weights)

    def _probabilities(self, X: Array) -> Array:
        try:
            return self._table[[self._rows[point] for point in map(tuple, X.tolist())]]
        except KeyError as error:
            raise ValueError(f"The point {error} is not in this distribution's table of points.") from None

    def _confusion(self, model: Any) -> Array:
        return self.joint.T @ np.eye(len(self.classes))[self.indices(predictions(model, self.points))]

    def _least_cost(self, costs: Array) -> float:
        return float((self.joint @ costs).min(axis=1).sum())


class Sampler(ClassDistribution):
    """Your own distribution, given by a sampler of inputs and by η. Risks are found by Monte Carlo.

    Parameters
    ----------
    inputs : callable
        ``inputs(n, rng)`` gives n rows, using the NumPy generator ``rng`` for all its randomness.
    eta : callable
        ``eta(X)`` gives the probability of the second class for each row, or a column for each class.
    labels : sequence, optional
    """

    def __init__(
        self, inputs: InputSampler, eta: Callable[[Array], ArrayLike], labels: ArrayLike | None = None
    ) -> None:
        self._sampler, self._eta = inputs, eta
        trial = self._inputs(5, np.random.default_rng(0))
        super().__init__(trial.shape[1], self._probabilities(trial).shape[1], labels)

    def _inputs(self, n: int, rng: np.random.Generator) -> Array:
        return draw_inputs(self._sampler, n, rng)

    def _probabilities(self, X: Array) -> Array:
        return _class_probabilities(self._eta(X), len(X))


class LabelNoise(ClassDistribution):
    """Another distribution with its labels changed at random. Closed forms carry over.

    Parameters
    ----------
    clean : a distribution of classes
    flip : float or array of shape (n_classes, n_classes)
        The probability that a label becomes one of the others, or ``flip[i, j]`` that class i is seen as j.
    """

    def __init__(self, clean: ClassDistribution, flip: ArrayLike) -> None:
        if not isinstance(clean, ClassDistribution):
            raise ValueError("Label noise needs a distribution of classes, such as GaussianClasses.")
        classes = len(clean.classes)
        super().__init__(clean.n_features, classes, clean.classes)
        rates = np.asarray(flip, dtype=float)
        if rates.ndim == 0:
            rates = np.where(np.eye(classes), 1 - rates, rates / (classes - 1))
        if rates.shape != (classes, classes):
            raise ValueError(f"flip must be one probability, or a {classes}×{classes} matrix of them.")
        self.clean, self.flip, self.costs = clean, _normalised(rates, "Each row of flip"), clean.costs

    def _inputs(self, n: int, rng: np.random.Generator) -> Array:
        return self.clean._inputs(n, rng)

    def _probabilities(self, X: Array) -> Array:
        return self.clean._probabilities(X) @ self.flip

    def _confusion(self, model: Any) -> Array | None:
        confusion = self.clean._confusion(model)
        return None if confusion is None else self.flip.T @ confusion

    def _least_cost(self, costs: Array) -> float | None:
        return self.clean._least_cost(self.flip @ costs)


def as_shares(values: ArrayLike | None, count: int, name: str) -> Array:
    """``count`` probabilities that sum to one; equal ones for None."""
    shares = np.full(count, 1 / count) if values is None else np.asarray(values, dtype=float)
    if shares.shape != (count,):
        raise ValueError(f"{name} must hold {count} probabilities; got shape {shares.shape}.")
    return _normalised(shares, name)


def _class_probabilities(eta: ArrayLike, n_rows: int) -> Array:
    table = np.asarray(eta, dtype=float)
    if table.ndim not in (1, 2) or len(table) != n_rows:
        raise ValueError(f"eta must give a probability, or a row of them, for each of {n_rows:,} points.")
    return _normalised(np.column_stack([1 - table, table]) if table.size == n_rows else table, "eta")


def _normalised(shares: Array, name: str) -> Array:
    totals = shares.sum(axis=-1, keepdims=True)
    if not ((shares >= 0).all() and (np.abs(totals - 1) <= 1e-6).all()):
        raise ValueError(f"{name} must hold probabilities: between 0 and 1, never NaN, and summing to 1.")
    return shares / totals
