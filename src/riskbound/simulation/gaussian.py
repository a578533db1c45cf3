"""Classes whose inputs are Gaussian."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, softmax

from riskbound.arrays import Array
from riskbound.complexity.samples import as_points
from riskbound.simulation.classes import ClassDistribution, as_shares
from riskbound.simulation.distribution import covariance_root
from riskbound.simulation.linear import as_slab


class GaussianClasses(ClassDistribution):
    """Any number of classes, each a Gaussian with its own mean and covariance.

    The risk of a two-class linear model, threshold, interval or stump is exact. The Bayes risk is exact for
    two classes with one covariance or one feature, under any costs, and for more classes on one feature.

    Parameters
    ----------
    means : array of shape (n_classes, n_features) or (n_classes,)
    covariances : float or array, default=1
        One variance or one matrix for all classes, or a list with a variance or a matrix for each.
    priors : array of shape (n_classes,), optional
        By default they are equal.
    labels : sequence, optional
        In the order of ``means``. By default 0, 1 and so on.

    Examples
    --------
    >>> print(GaussianClasses([-1, 1]).bayes_risk())
    0.158655 (exact)
    """

    def __init__(
        self,
        means: ArrayLike,
        covariances: ArrayLike = 1.0,
        priors: ArrayLike | None = None,
        labels: ArrayLike | None = None,
    ) -> None:
        self.means = as_points(means)
        classes, features = self.means.shape
        super().__init__(features, classes, labels)
        self.priors = as_shares(priors, classes, "priors")
        if not self.priors.all():
            raise ValueError("Every prior must be positive. Leave out a class that never occurs.")
        given = np.asarray(covariances, dtype=float)
        each = [given] * classes if given.ndim in (0, 2) else given
        if len(each) != classes:
            raise ValueError(
                f"Give one covariance, or one for each of the {classes} classes; got {len(each)}."
            )
        self._roots = np.array([covariance_root(covariance, features) for covariance in each])
        self._whiteners = np.linalg.inv(self._roots)
        self.covariances = self._roots @ self._roots.transpose(0, 2, 1)

    def density(self, X: ArrayLike) -> Array:
        """The joint density p(x, k), of shape (n_rows, n_classes). A row's sum is the marginal p(x)."""
        return np.exp(self._log_density(self._points(X)))

    def _log_density(self, X: Array) -> Array:
        whitened = ((X - mean) @ matrix.T for mean, matrix in zip(self.means, self._whiteners, strict=True))
        squares = np.array([np.einsum("ij,ij->i", z, z) for z in whitened]).T
        log_volumes = np.log(self._roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return np.log(self.priors) - log_volumes - (squares + self.n_features * np.log(2 * np.pi)) / 2

    def _probabilities(self, X: Array) -> Array:
        return softmax(self._log_density(X), axis=1)

    def _inputs(self, n: int, rng: np.random.Generator) -> Array:
        components = rng.choice(len(self.priors), n, p=self.priors)
        X = rng.standard_normal((n, self.n_features))
        for k, (mean, root) in enumerate(zip(self.means, self._roots, strict=True)):
            X[components == k] = mean + X[components == k] @ root.T
        return X

    def _confusion(self, model: Any) -> Array | None:
        slab = as_slab(model, self._probes())
        if slab is None:
            return None
        spreads = np.linalg.norm(slab.direction @ self._roots, axis=1)
        masses = self._masses(np.array([slab.low, slab.high]), self.means @ slab.direction, spreads)
        return masses.T @ np.eye(len(self.classes))[self.indices(slab.labels)[[0, 1, 0]]]

    def _least_cost(self, costs: Array) -> float | None:
        classes = len(self.classes)
        if self.n_features == 1:
            centres, spreads = self.means[:, 0] - self.means.mean(), self._roots[:, 0, 0]
        elif classes == 2 and np.array_equal(*self._roots):
            # Only the position along Fisher's direction matters.
            distance = np.linalg.norm(self._whiteners[0] @ (self.means[1] - self.means[0]))
            centres, spreads = np.array([0.0, distance]), np.ones(2)
        else:
            return None
        # Where each class's errors all cost alike, the best decision changes only as two densities cross.
        stakes = (costs - costs.diagonal()[:, None])[~np.eye(classes, dtype=bool)].reshape(classes, -1)
        if classes > 2 and not ((stakes > 0).all() and np.allclose(stakes, stakes[:, :1], 1e-12, 0)):
            return None
        edges = _crossings(centres, spreads, self.priors * np.abs(stakes[:, 0]))
        return float((self._masses(edges, centres, spreads) @ costs).min(axis=1).sum())

    def _masses(self, edges: Array, centres: Array, spreads: Array) -> Array:
        """The joint probability of each stretch between ``edges``, and each class, along one direction."""
        z = (np.concatenate([[-np.inf], edges, [np.inf]])[:, None] - centres) / spreads
        # Each stretch is measured from its nearer tail, where small probabilities keep their digits.
        return self.priors * np.where(z[:-1] > 0, -np.diff(ndtr(-z), axis=0), np.diff(ndtr(z), axis=0))


def _crossings(centres: Array, spreads: Array, weights: Array) -> Array:
    """Points that include every place where two weighted normal densities are equal."""
    kept = weights > 0
    mean, spread = centres[kept], spreads[kept]
    constant = np.log(weights[kept] / spread) - (mean / spread) ** 2 / 2
    parabolas = np.column_stack([-0.5 / spread**2, mean / spread**2, constant])
    return np.sort([root.real for a, b in combinations(parabolas, 2) for root in np.roots(a - b)])
