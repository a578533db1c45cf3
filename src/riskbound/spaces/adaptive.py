"""A kernel space that is shaped by the targets, so that thousands of landmarks stay cheap."""

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from riskbound.arrays import Array
from riskbound.spaces.base import Matrix, in_blocks
from riskbound.spaces.kernel import Kernel, landmark_order
from riskbound.spaces.similarity import squared_distances, typical_bandwidth

_RIDGES = (3.0, 0.3, 0.03)  # in rows, for a kernel with K(x, x) = 1
_PILOT_RIDGE, _PILOT_SHARE = 0.3, 4
_SLOPE_ROWS, _GRAM_ROWS = 400, 8192
_KERNELS = ("rbf", "exponential")


class AdaptiveKernel(Kernel):
    """The few directions of a kernel space that best predict the targets. ``space="auto"`` uses it.

    A rough least-squares fit gives each column a bandwidth, narrower where the fit is steeper, and favours
    badly fitted rows as landmarks. The space is then the span of kernel ridge regressions on the targets, or
    on each class's indicator, at several strengths. Any loss is minimised within that span.

    Parameters
    ----------
    kernel : {"rbf", "exponential"}
    n_landmarks : int
    pilot : bool
        Whether to make the rough fit. Without it the bandwidth is `Kernel`'s and the landmarks are random,
        which is steadier on few noisy rows.
    """

    learned = (*Kernel.learned, "basis")
    reads_targets = True
    bandwidth, degree = None, 1

    def __init__(self, kernel: str = "exponential", n_landmarks: int = 1000, pilot: bool = True) -> None:
        self.kernel = kernel
        self.n_landmarks = n_landmarks
        self.pilot = pilot

    def check(self) -> None:
        if self.kernel not in _KERNELS:
            raise ValueError(f"kernel must be one of {', '.join(_KERNELS)}, not {self.kernel!r}.")
        super().check()

    def fit_transform(self, X: Matrix, y: Array, weights: Array, seed: int) -> Array:
        X, goals = X.tocsr() if sparse.issparse(X) else X, _centred_goals(y, weights)
        sample = X[landmark_order(weights, seed + 1)[:_SLOPE_ROWS]]
        if self.pilot:
            landmarks, self.bandwidth_ = self._piloted(X, goals, weights, sample, seed)
        else:
            landmarks = self._landmarks(X, weights, seed)
            self.bandwidth_ = typical_bandwidth(str(self.kernel), sample)
        self.exact_ = False
        features = self._span(X, landmarks, np.float32)
        directions = _orthonormal(_ridge_fits(features, goals, weights, _RIDGES))
        self.basis_ = self._basis = self._basis @ directions
        return (features @ directions.astype(features.dtype)).astype(float)

    def transform(self, X: Matrix) -> Array:
        values = self._similarity(self.landmarks_)
        return in_blocks(lambda rows: values(rows) @ self.basis_, X, len(self.basis_))

    def _landmarks(self, X: Matrix, chances: Array, seed: int) -> Matrix:
        rows = landmark_order(chances, seed)[: self._count(X.shape[0])]
        return X if len(rows) == X.shape[0] else X[rows]

    def _piloted(
        self, X: Matrix, goals: Array, weights: Array, sample: Matrix, seed: int
    ) -> tuple[Matrix, float | Array]:
        """The landmarks and bandwidths that a rough fit suggests."""
        pilot, kernel = Kernel(n_landmarks=max(self._count(X.shape[0]) // _PILOT_SHARE, 2)), str(self.kernel)
        features = pilot.fit_transform(X, goals, weights, seed)
        coef = _ridge_fits(features, goals, weights, (_PILOT_RIDGE,))
        pilot.adopt(coef.T.astype(float), np.zeros(goals.shape[1]))
        misses = np.sum((features @ coef - goals) ** 2, axis=1)
        landmarks = self._landmarks(X, weights * (misses + (0.1 * misses.mean() or 1.0)), seed)
        if sparse.issparse(X):
            return landmarks, _bandwidth(kernel, sample, landmarks)
        relevance = _relevance(pilot, sample)
        return landmarks, _bandwidth(kernel, sample * relevance, landmarks * relevance) / relevance


def _centred_goals(y: Array, weights: Array) -> Array:
    """Measurements, or an indicator for each class, as columns of mean zero and overall size one."""
    goals = np.eye(y.max() + 1)[y] if y.dtype.kind == "i" else y[:, None]
    goals = goals - weights @ goals
    return (goals / (np.abs(goals).max() or 1.0)).astype(np.float32)


def _ridge_fits(features: Array, goals: Array, weights: Array, ridges: tuple[float, ...]) -> Array:
    """The coefficients of each goal at each strength, side by side."""
    shares = weights.astype(features.dtype)
    roots, mean = np.sqrt(shares * len(shares))[:, None], shares @ features
    gram, pull = np.zeros((len(mean), len(mean)), features.dtype), features.T @ (goals * roots**2)
    for start in range(0, len(features), _GRAM_ROWS):
        scaled = features[start : start + _GRAM_ROWS] * roots[start : start + _GRAM_ROWS]
        gram += scaled.T @ scaled
    # Rounding in the largest entries must not outweigh the ridge.
    least = 4 * np.finfo(gram.dtype).eps * gram.trace()
    gram -= np.outer(mean * len(weights), mean)
    diagonal, fits = gram.diagonal().copy(), []
    for ridge in ridges:
        np.fill_diagonal(gram, diagonal + max(ridge, least))
        fits.append(cho_solve(cho_factor(gram.T, check_finite=False), pull, check_finite=False))
    return np.hstack(fits)


def _bandwidth(kernel: str, sample: Matrix, landmarks: Matrix) -> float:
    """The usual bandwidth, but for the smooth kernel one that narrows as the landmarks crowd together."""
    usual = typical_bandwidth(kernel, sample)
    if kernel != "rbf":
        return usual
    squares = squared_distances(landmarks, 1.0)(sample)
    nearest = np.sqrt(np.where(squares > 1e-9 * usual**2, squares, np.inf).min(axis=1))
    return float(np.clip(1.4 * np.median(nearest), 0.6 * usual, 2 * usual))


def _relevance(pilot: Kernel, rows: Array) -> Array:
    """How steeply an RBF fit changes along each column, relative to the mean over columns."""
    values, middle = pilot.gram(rows, pilot.landmarks_), rows.mean(axis=0)
    rows, landmarks = rows - middle, pilot.landmarks_ - middle
    squares = np.zeros(rows.shape[1])
    for dual in pilot.dual_coef_:
        squares += np.sum(
            (values @ (dual[:, None] * landmarks) - rows * (values @ dual)[:, None]) ** 2, axis=0
        )
    return np.sqrt(squares / squares.mean() + 1e-6) if squares.any() else np.ones(len(squares))


def _orthonormal(vectors: Array) -> Array:
    """A basis of the span of the columns, less what is only rounding."""
    lengths = np.linalg.norm(vectors, axis=0)
    basis, sizes, _ = np.linalg.svd(vectors / np.where(lengths > 0, lengths, 1.0).astype(float), False)
    return basis[:, : max(np.count_nonzero(sizes > 1e-3), 1)]
