"""Networks of Gaussian bumps."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from riskbound.arrays import Array
from riskbound.spaces.base import FeatureSpace, Matrix, check_count, in_blocks
from riskbound.spaces.scaling import column_moments
from riskbound.spaces.similarity import squared_distances

_SHAPES = ("spherical", "diagonal", "full")
_CLUSTERED_ROWS = 20_000
_LLOYD_STEPS = 10
_OVERLAP = 2.0  # a typical member of a cluster then sits at exp(−1/4) of its bump's height
_MOST_COVARIANCE_CELLS = 2**27


class RBFNetwork(FeatureSpace):
    """The functions Σ w_j·exp(−½(x − μ_j)ᵀΣ_j⁻¹(x − μ_j)) + b.

    Parameters
    ----------
    centres : int or array of shape (n_centres, n_features)
        The μ_j, or how many to learn by k-means.
    covariances : {"spherical", "diagonal", "full"}, float or array
        The shape of the Σ_j to learn from the rows nearest each centre, or the Σ_j themselves: one variance
        for all, or an array of shape (n_centres,), (n_centres, n_features) or
        (n_centres, n_features, n_features).

    Attributes
    ----------
    centres_ : ndarray of shape (n_centres, n_features)
    covariances_ : ndarray
        A variance, a diagonal or a matrix for each centre.
    """

    learned = (*FeatureSpace.learned, "centres", "covariances")

    def __init__(self, centres: int | ArrayLike = 100, covariances: str | ArrayLike = "spherical") -> None:
        self.centres = centres
        self.covariances = covariances

    def check(self) -> None:
        if np.ndim(self.centres) == 0:
            check_count("The number of centres", self.centres)
        if isinstance(self.covariances, str) and self.covariances not in _SHAPES:
            raise ValueError(
                f"covariances must be one of {', '.join(_SHAPES)}, or numbers, not {self.covariances!r}."
            )

    def fit_transform(self, X: Matrix, y: Array, weights: Array, seed: int) -> Array:
        rng = np.random.default_rng(seed)
        chosen = rng.permutation(X.shape[0])[:_CLUSTERED_ROWS]
        rows, shares = _dense_only(X)[chosen].astype(float), weights[chosen] / weights[chosen].sum()
        if isinstance(self.centres, int | np.integer):
            self.centres_ = _k_means(rows, shares, int(self.centres), seed)
        else:
            self.centres_ = _given_centres(self.centres, X.shape[1])
        if isinstance(self.covariances, str):
            self.covariances_ = _learned_covariances(rows, shares, self.centres_, self.covariances)
        else:
            self.covariances_ = _given_covariances(self.covariances, *self.centres_.shape)
        return in_blocks(self.transform, X, len(self.centres_))

    def transform(self, X: Matrix) -> Array:
        X, centres, covariances = _dense_only(X), self.centres_, self.covariances_
        if covariances.ndim == 1:
            return np.exp(np.maximum(squared_distances(centres, 1.0)(X), 0) / (-2 * covariances))
        if covariances.ndim == 2:
            gaps = ((X - centre) / root for centre, root in zip(centres, np.sqrt(covariances), strict=True))
        else:
            roots = np.linalg.inv(np.linalg.cholesky(covariances))
            gaps = ((X - centre) @ root.T for centre, root in zip(centres, roots, strict=True))
        return np.exp(np.column_stack([np.vecdot(gap, gap) for gap in gaps]) / -2)


def _dense_only(X: Matrix) -> Array:
    if sparse.issparse(X):
        raise ValueError("An RBF network has dense centres, so it needs dense input. Use space='rbf'.")
    return X


def _nearest(rows: Array, centres: Array) -> Array:
    return squared_distances(centres, 1.0)(rows).argmin(axis=1)


def _k_means(rows: Array, shares: Array, count: int, seed: int) -> Array:
    from sklearn.cluster import KMeans

    count = min(count, len(np.unique(rows, axis=0)))
    clusters = KMeans(count, n_init=1, max_iter=_LLOYD_STEPS, random_state=seed)
    return clusters.fit(rows, sample_weight=shares).cluster_centers_


def _learned_covariances(rows: Array, shares: Array, centres: Array, shape: str) -> Array:
    """Each cluster's scatter, averaged with the pooled one, and widened until neighbours overlap."""
    count, columns = centres.shape
    if shape == "full" and count * columns**2 > _MOST_COVARIANCE_CELLS:
        raise ValueError(f"{count} full covariances of {columns:,} columns are too large. Use 'diagonal'.")
    members = _nearest(rows, centres)
    gaps = rows - centres[members]
    variances = column_moments(rows, shares)[1]
    # The spacing of the centres gives a width to clusters of one point, and to constant columns.
    variances = np.where(variances > 0, variances, variances.mean() or 1.0)
    spacing = np.sort(squared_distances(centres, 1.0)(centres), axis=1)[:, min(count - 1, 1)].mean()
    pooled = np.maximum(shares @ gaps**2, variances * max(spacing / variances.sum() / 2, 1e-6))
    scatters = []
    for index in range(count):
        own, weights = gaps[members == index], shares[members == index]
        weighted = own * (weights / weights.sum())[:, None]
        if shape == "full":
            scatters.append(weighted.T @ own + np.diag(pooled))
        else:
            scatters.append((weighted * own).sum(axis=0) + pooled)
    widened = np.array(scatters) / 2 * _OVERLAP * columns
    return widened.mean(axis=1) if shape == "spherical" else widened


def _given_centres(centres: ArrayLike, columns: int) -> Array:
    centres = np.array(centres, dtype=float)
    if centres.ndim != 2 or centres.shape[1] != columns or not (centres.size and np.isfinite(centres).all()):
        raise ValueError(f"centres must be finite, with a row of {columns} values for each centre.")
    return centres


def _given_covariances(covariances: ArrayLike, count: int, columns: int) -> Array:
    given = np.array(covariances, dtype=float)
    given = np.full(count, given) if given.ndim == 0 else given
    shapes = [(count,), (count, columns), (count, columns, columns)]
    if given.shape not in shapes:
        raise ValueError(f"covariances has shape {given.shape}. Give one number, or one of {shapes}.")
    valid = np.isfinite(given).all()
    if given.ndim == 3:
        valid = valid and np.allclose(given, given.mT) and np.linalg.eigvalsh(given).min() > 0
    if not (valid and (given.ndim == 3 or given.min() > 0)):
        raise ValueError("Every covariance must be finite, symmetric and positive definite.")
    return given
