"""What is done with any tail bound: share a failure probability, invert it, integrate it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def check_delta(delta: ArrayLike) -> Floats:
    """Return failure probabilities as an array, refusing any outside (0, 1)."""
    values = np.asarray(delta, dtype=float)
    if not ((values > 0) & (values < 1)).all():
        raise ValueError(
            f"delta is the probability that the guarantee fails, and must lie strictly between 0 and 1; "
            f"got {values}. For 95% confidence use delta=0.05."
        )
    return values


def at_least(name: str, value: ArrayLike, least: float = 0) -> Floats:
    """Return ``value`` as an array, refusing entries that are not finite or are below ``least``."""
    values = np.asarray(value, dtype=float)
    if not (np.isfinite(values) & (values >= least)).all():
        raise ValueError(f"{name} must be finite and at least {least}; got {values}.")
    return values


def union_bound(probabilities: ArrayLike) -> Any:
    """Bound the probability that any of several events happens: their sum on the last axis, at most 1."""
    return np.minimum(at_least("probabilities", probabilities).sum(axis=-1), 1.0)


def split_delta(delta: float, weights: ArrayLike) -> Floats:
    """Share a failure probability among claims, so that all hold together with probability 1 − δ.

    Parameters
    ----------
    delta : float
        The probability that any of the claims fails.
    weights : int or array-like
        The number of claims, for equal shares, or a weight for each, fixed before the data are seen.

    Examples
    --------
    >>> split_delta(0.06, [2, 1]).round(2).tolist()
    [0.04, 0.02]
    """
    shares = at_least("weights", weights)
    if shares.ndim == 0:
        shares = np.ones(int(np.ceil(shares)))
    if not shares.sum() > 0:
        raise ValueError("At least one claim needs a positive weight.")
    return check_delta(delta) * shares / shares.sum()


def invert_tail(
    tail: Callable[[Floats], ArrayLike], delta: ArrayLike, low: ArrayLike = 0.0, high: ArrayLike = np.inf
) -> Any:
    """Find the least x in [low, high] with ``tail(x) <= delta``, or ``high`` if there is none.

    Parameters
    ----------
    tail : callable
        A non-increasing function that takes and returns arrays.
    delta : array-like
        The level to reach.
    low, high : array-like
        Non-negative ends of the search.
    """
    level, start = check_delta(delta), at_least("low", low) + 0.0
    with np.errstate(all="ignore"):
        reached = np.asarray(tail(start)) <= level
        # Non-negative floats are ordered like their bit patterns, so 63 halvings isolate one at any scale.
        below, above = start.view(np.int64), np.where(reached, start, high).view(np.int64)
        while (above - below > 1).any():
            middle = np.asarray(above - (above - below) // 2)
            reached = np.asarray(tail(middle.view(np.float64))) <= level
            below, above = np.where(reached, below, middle), np.where(reached, middle, above)
    return above.view(np.float64)[()]


def expectation_from_tail(tail: Callable[[float], ArrayLike]) -> float:
    """Bound the mean of X ≥ 0 from a non-increasing bound on P(X > t), as E[X] = ∫ P(X > t) dt.

    The quadrature's error estimate is added. The answer is infinite if the integral does not settle.
    """
    from scipy.integrate import quad

    def probability(t: Any) -> float:
        return min(float(np.asarray(tail(float(t)))), 1.0)

    # Integrate in units of the tail's own scale, which quadrature on a half-line would not find.
    start = float(invert_tail(probability, 1 - 1e-12))
    height = probability(start)
    if not np.isfinite(start) or height == 0:
        return start
    scale = float(invert_tail(probability, height / 2, low=start)) - start
    if not np.isfinite(scale):
        return np.inf
    area, error, _, *trouble = quad(lambda x: probability(start + scale * x), 0, np.inf, full_output=True)
    return np.inf if trouble else start + scale * (area + error)
