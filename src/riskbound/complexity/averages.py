"""Rademacher complexity: how well a class can agree with random signs on a sample."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg

from riskbound.inequalities import McDiarmid, check_delta

from .families import family
from .restrictions import Ball, BallOnSample, Floats, Restriction, Table
from .samples import as_points, check_count, check_finite

EXACT_BY_DEFAULT = 16
MAX_EXACT_POINTS = 24
MAX_SIGNS_AT_ONCE = 2**24
MAX_DRAWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Rademacher:
    """The Rademacher complexity of a class on a sample of ``n`` points.

    Attributes
    ----------
    estimate : float
        The mean supremum over the draws of signs.
    upper : float
        At least the complexity, with probability 1 − ``delta`` over the draws. Infinite for a lower estimate.
    method : {"exact", "monte_carlo", "lower_estimate"}
    """

    estimate: float
    n: int
    draws: int
    delta: float
    absolute: bool
    method: Literal["exact", "monte_carlo", "lower_estimate"]
    _sensitivity: float = 0.0  # root sum of squares of what each single sign can change in the estimate
    _rounding: float = 0.0
    _closed_form: float = math.inf

    @property
    def upper(self) -> float:
        return self.upper_at(self.delta)

    def upper_at(self, delta: float) -> float:
        """``upper`` at another failure probability."""
        if self.method == "lower_estimate":
            return math.inf
        sampling = float(McDiarmid(self._sensitivity).deviation(delta))
        return min(self.estimate + self._rounding + sampling, self._closed_form)

    def __repr__(self) -> str:
        return (
            f"Rademacher(estimate={self.estimate:.6g}, upper={self.upper:.6g}, n={self.n}, "
            f"draws={self.draws}, method={self.method!r})"
        )


def rademacher(
    hypotheses: Any,
    X: Any = None,
    *,
    draws: int | Literal["all"] | None = None,
    absolute: bool = False,
    delta: float = 0.05,
    random_state: int | np.random.Generator | None = 0,
) -> Rademacher:
    """The Rademacher complexity E sup_f (1/n)·Σ σᵢ·f(xᵢ) of a class on a sample.

    Parameters
    ----------
    hypotheses : array of shape (n_functions, n_points), str, ball or estimator
        A table of values; "thresholds", "signed_thresholds", "intervals" or "stumps", with values ±1; or an
        `L1Ball`, `L2Ball` or `KernelBall`. All these have exact suprema. A scikit-learn estimator is fitted
        to the signs instead, which may miss the supremum: the result is a lower estimate and cannot certify.
    X : array of shape (n_points, n_features), optional
        The sample. Not needed for a table.
    draws : int or "all", optional
        "all" goes through the 2ⁿ sign vectors, and is limited to 24 points. The default is "all" up to 16
        points and 1,000 beyond; for an estimator it is 20.
    absolute : bool
        Take the supremum of the absolute value.
    delta : float
        The probability, over the draws, that ``upper`` is too small.
    random_state : int, Generator or None

    Examples
    --------
    >>> rademacher("thresholds", [1, 2, 3, 4]).estimate
    0.59375
    """
    check_delta(delta)
    generator = np.random.default_rng(random_state)
    if hasattr(hypotheses, "fit"):
        draws = check_count(20 if draws is None else draws, "draws")
        n, estimate = _fit_random_signs(hypotheses, X, draws, absolute, generator)
        return Rademacher(estimate, n, draws, delta, absolute, "lower_estimate")

    sample = restrict(hypotheses, X)
    n = sample.n
    exact = draws == "all" or (draws is None and n <= EXACT_BY_DEFAULT)
    if exact and n > MAX_EXACT_POINTS:
        raise ValueError(
            f"Going through all 2^n signs is limited to {MAX_EXACT_POINTS} points; got {n:,}. "
            "Pass a number of draws."
        )
    draws = 2**n if exact else check_count(1000 if draws is None else draws, "draws")
    blocks = _every_sign(n) if exact else _random_signs(n, draws, generator)
    estimate = math.fsum(sample.suprema(signs, absolute).sum() for signs in blocks) / (n * draws)
    found = Rademacher(estimate, n, draws, delta, absolute, "exact", _rounding=sample.rounding)
    if exact:
        return found
    sensitivity = 2 * float(linalg.norm(sample.envelope)) / (n * math.sqrt(draws))
    return replace(found, method="monte_carlo", _sensitivity=sensitivity, _closed_form=sample.closed_form)


def supremum(hypotheses: Any, X: Any = None, *, weights: ArrayLike, absolute: bool = False) -> Any:
    """The exact sup_f Σ wᵢ·f(xᵢ), for any class that `rademacher` certifies.

    ``weights`` of shape (n_points,) gives a float, and of shape (n_vectors, n_points) an array.
    With the differences between true and observed probabilities as weights, this is a uniform deviation.

    Examples
    --------
    >>> supremum("intervals", [1, 2, 3, 4], weights=[-1, 2, 1, -1])
    5.0
    """
    sample, vectors = restrict(hypotheses, X), np.asarray(weights, dtype=np.float64)
    if vectors.ndim not in (1, 2) or vectors.shape[-1] != sample.n:
        raise ValueError(f"weights needs one entry for each of {sample.n} points; got shape {vectors.shape}.")
    check_finite(vectors, "weights")
    found = sample.suprema(np.atleast_2d(vectors).T, absolute)
    return float(found[0]) if vectors.ndim == 1 else found


def restrict(hypotheses: Any, X: Any) -> Restriction:
    """Any class with an exact supremum, on its sample."""
    if isinstance(hypotheses, str):
        return family(hypotheses).restrict(as_points(X))
    if isinstance(hypotheses, Ball):
        return BallOnSample(hypotheses, X)
    if X is not None:
        raise ValueError("A table already holds the values on its points: leave X out.")
    return Table(hypotheses)


def _every_sign(n: int) -> Iterator[NDArray[np.int8]]:
    for start in range(0, 2**n, MAX_DRAWS_AT_ONCE):
        codes = np.arange(start, min(start + MAX_DRAWS_AT_ONCE, 2**n), dtype="<u4")
        bits = np.unpackbits(codes.view(np.uint8).reshape(-1, 4), axis=1, count=n, bitorder="little")
        yield 2 * bits.T.view(np.int8) - 1


def _random_signs(n: int, draws: int, generator: np.random.Generator) -> Iterator[NDArray[np.int8]]:
    """Blocks of signs, with one row a point and one column a draw."""
    step = min(MAX_DRAWS_AT_ONCE, max(32, MAX_SIGNS_AT_ONCE // n // 32 * 32))
    for start in range(0, draws, step):
        size = n * min(step, draws - start)
        bits = np.unpackbits(np.frombuffer(generator.bytes(size // 8 + 1), np.uint8), count=size)
        yield 2 * bits.view(np.int8).reshape(n, -1) - 1


def _fit_random_signs(
    estimator: Any, X: Any, draws: int, absolute: bool, generator: np.random.Generator
) -> tuple[int, float]:
    from sklearn.base import clone

    if X is None:
        raise ValueError("An estimator is fitted to random signs on a sample: pass the points as X.")
    n = check_count(X.shape[0] if hasattr(X, "shape") else len(X), "The number of points", 2)

    def agreement(signs: Floats) -> float:
        labels = signs.copy()
        if abs(signs.sum()) == n:  # most classifiers refuse a single class; any member gives a lower estimate
            labels[0] *= -1
        return float(signs @ np.ravel(clone(estimator).fit(X, labels).predict(X))) / n

    every = generator.choice([-1, 1], size=(draws, n))
    found = [max(abs(agreement(s)), abs(agreement(-s))) if absolute else agreement(s) for s in every]
    return n, float(np.mean(found))
