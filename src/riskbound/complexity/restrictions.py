"""A class of functions restricted to a sample, with its exact supremum against any weights."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse

from riskbound.arrays import Array
from riskbound.inequalities.tools import Floats
from riskbound.threads import own_threads, parallel_map

from .samples import as_points, as_table, check_finite, check_non_negative

# Blocks of a table: large enough for BLAS to run at full speed, with short sums so that rounding stays small.
BLOCK_FUNCTIONS = 1024
BLOCK_POINTS = 2048
SINGLE_PRECISION_FROM = 10**9


class Restriction(ABC):
    """The vectors (f(x₁), …, f(xₙ)) as f runs over a class.

    Attributes
    ----------
    envelope : ndarray of shape (n_points,)
        The largest |f(xᵢ)| at each point.
    closed_form : float
        A proven bound on the Rademacher complexity in either form, or infinity.
    rounding : float
        A bound on how far reduced precision has moved any supremum against signs, divided by n.
    """

    envelope: Floats
    closed_form: float = np.inf
    rounding: float = 0.0

    @property
    def n(self) -> int:
        return len(self.envelope)

    @abstractmethod
    def suprema(self, weights: Array, absolute: bool) -> Floats:
        """sup Σᵢ wᵢ·f(xᵢ), or of its absolute value, for each column w of ``weights``."""


class Table(Restriction):
    """A finite class, given by its values: one row a function."""

    def __init__(self, values: ArrayLike) -> None:
        self.values = as_table(values)
        self.envelope = self._greatest(_largest_sizes)
        check_finite(self.envelope, "values")

    def suprema(self, weights: Array, absolute: bool) -> Floats:
        weights = weights.astype(self._precision(weights), copy=False)

        def best_of(rows: Array) -> Array:
            sums = np.zeros((len(rows), weights.shape[1]), weights.dtype)
            for first in range(0, self.n, BLOCK_POINTS):
                points = slice(first, first + BLOCK_POINTS)
                sums += rows[:, points].astype(weights.dtype, copy=False) @ weights[points]
            return (np.abs(sums) if absolute else sums).max(axis=0)

        return self._greatest(best_of)

    def _greatest(self, of_rows: Callable[[Array], Array]) -> Floats:
        """The maximum over blocks of rows. Threads take whole blocks, so conversions run in parallel too."""
        blocks = np.array_split(self.values, -(-len(self.values) // BLOCK_FUNCTIONS))
        with own_threads(None) if len(blocks) > 1 else nullcontext():
            return np.max(parallel_map(of_rows, blocks), axis=0).astype(np.float64)

    def _precision(self, weights: Array) -> type:
        """float32 for large products against signs, with its worst rounding error recorded."""
        large = self.values.size * weights.shape[1] >= SINGLE_PRECISION_FROM
        if not (large and weights.dtype == np.int8 and 1e-20 < self.envelope.max() < 1e20):
            return np.float64
        # An entry is rounded once on conversion, and then once in each addition that it passes through.
        worst = (min(self.n, BLOCK_POINTS) + self.n // BLOCK_POINTS + 2) * 2.0**-24
        self.rounding = worst / (1 - worst) * float(self.envelope.mean())
        return np.float32


def row_norms(points: Any, order: float = 2) -> Floats:
    """The norm of each row of a dense or sparse matrix."""
    if sparse.issparse(points):
        return np.asarray(sparse.linalg.norm(points, order, axis=1))
    if order == 2:
        return np.sqrt(np.einsum("ij,ij->i", points, points))
    return np.linalg.norm(points, order, axis=1)


@dataclass(frozen=True)
class Ball(ABC):
    """Scores whose norm is at most ``radius``, plus an intercept of size at most ``intercept``."""

    radius: float = 1.0
    intercept: float = 0.0

    def __post_init__(self) -> None:
        check_non_negative(self.radius, "radius")
        check_non_negative(self.intercept, "intercept")

    @abstractmethod
    def unit(self, X: Any) -> tuple[Floats, float, Callable[[Floats], Floats]]:
        """For radius 1 and no intercept: the envelope, the closed-form bound, and the suprema."""


class L2Ball(Ball):
    """The scores w·x + b with ‖w‖₂ ≤ ``radius`` and |b| ≤ ``intercept``.

    ``radius`` bounds the norm itself: an estimator with ``penalty="l2", radius=r`` lies in ``L2Ball(√r)``.
    """

    def unit(self, X: Any) -> tuple[Floats, float, Callable[[Floats], Floats]]:
        points = as_points(X, allow_sparse=True)
        norms = row_norms(points)
        return norms, hilbert_bound(norms), lambda weights: _dual_norms(points, weights, 2)


class L1Ball(Ball):
    """The scores w·x + b with ‖w‖₁ ≤ ``radius`` and |b| ≤ ``intercept``."""

    def unit(self, X: Any) -> tuple[Floats, float, Callable[[Floats], Floats]]:
        points = as_points(X, allow_sparse=True)
        n, d = points.shape
        # The supremum is reached at a corner of the ball, so Massart's lemma applies to the columns.
        bound = massart_lemma(row_norms(points.T).max(), np.log(d), n)
        return row_norms(points, np.inf), bound, lambda weights: _dual_norms(points, weights, np.inf)


class KernelBall(Ball):
    """The scores f(x) + b with kernel norm ‖f‖ ≤ ``radius`` and |b| ≤ ``intercept``.

    Its sample ``X`` is the kernel matrix of the points, of shape (n_points, n_points).
    """

    def unit(self, X: Any) -> tuple[Floats, float, Callable[[Floats], Floats]]:
        gram = as_points(X)
        _check_kernel_matrix(gram)
        norms = np.sqrt(np.maximum(gram.diagonal(), 0))

        def suprema(weights: Floats) -> Floats:
            return np.sqrt(np.maximum(np.einsum("it,it->t", weights, gram @ weights), 0))

        return norms, hilbert_bound(norms), suprema


class BallOnSample(Restriction):
    """A ball is symmetric, so its signed and absolute suprema agree: both are dual norms."""

    def __init__(self, ball: Ball, X: Any) -> None:
        self.ball = ball
        envelope, bound, self.unit_suprema = ball.unit(X)
        self.envelope = ball.radius * envelope + ball.intercept
        self.closed_form = ball.radius * bound + ball.intercept / np.sqrt(self.n)

    def suprema(self, weights: Array, absolute: bool) -> Floats:
        weights = weights.astype(np.float64, copy=False)
        offsets = np.abs(weights.sum(axis=0))
        return self.ball.radius * self.unit_suprema(weights) + self.ball.intercept * offsets


def massart_lemma(norm: float, log_size: float, n: int) -> float:
    """norm·√(2·ln(2M))/n: the bound, in either form, for M vectors of Euclidean length at most ``norm``."""
    return float(norm * np.sqrt(2 * (np.log(2) + log_size)) / n)


def hilbert_bound(norms: Floats) -> float:
    """E‖Σσᵢxᵢ‖/n ≤ √(Σ‖xᵢ‖²)/n, by Jensen's inequality."""
    return float(np.linalg.norm(norms) / len(norms))


def _largest_sizes(rows: Array) -> Floats:
    """The largest magnitude in each column, with no copy of the rows."""
    return np.maximum(rows.max(axis=0).astype(np.float64), -rows.min(axis=0).astype(np.float64))


def _dual_norms(points: Any, weights: Floats, order: float) -> Floats:
    step = max(1, 2**24 // points.shape[1])
    sums = (points.T @ weights[:, start : start + step] for start in range(0, weights.shape[1], step))
    return np.concatenate([np.linalg.norm(block, order, axis=0) for block in sums])


def _check_kernel_matrix(gram: Floats) -> None:
    advice = "KernelBall needs the kernel matrix K[i, j] = k(x_i, x_j) as X, and this matrix is not"
    scale = np.abs(gram.diagonal()).sum()
    if gram.shape[0] != gram.shape[1] or not linalg.issymmetric(gram, atol=1e-6 * scale / len(gram)):
        raise ValueError(f"{advice} square and symmetric.")
    shifted = gram.copy()
    shifted[np.diag_indices_from(gram)] += 1e-7 * scale + np.finfo(np.float64).tiny
    try:
        linalg.cholesky(shifted.T, overwrite_a=True, check_finite=False)
    except linalg.LinAlgError:
        raise ValueError(f"{advice} positive semi-definite.") from None
