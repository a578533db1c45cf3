"""Upper confidence bounds on a mean in [0, 1], from ascending distinct values and their counts."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincc, betainccinv, ndtri

from ..inequalities import Hoeffding, RelativeEntropy
from ..inequalities.tools import Floats
from .dirichlet import RandomMean

Counts = NDArray[np.int64]


def clopper_pearson(errors: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Any:
    """The largest rate at which at most ``errors`` in ``n`` has probability ``delta``. Takes arrays."""
    a, b = np.add(errors, 1.0), np.subtract(n, errors, dtype=float)
    upper, nudge = np.clip(np.fmin(betainccinv(a, b, delta), 1.0), 1e-300, 1.0), np.array(1e-14)
    # The inverse is only approximate, so move up until the forward function agrees.
    while True:
        upper = np.where(b > 0, np.minimum(upper * (1 + nudge), 1.0), 1.0)
        short = (upper < 1) & (betaincc(a, b, upper) > delta)
        if not short.any():
            return upper[()]
        nudge = np.where(short, 4 * nudge, 0.0)


def gaffke(values: Floats, counts: Counts, delta: float) -> float:
    """The 1 − δ quantile of the randomly weighted mean of the sample and one extra value of 1."""
    n, least = int(counts.sum()), float(values[0])
    if len(values) == 1 or values[1] == 1:
        return least + (1 - least) * float(clopper_pearson(counts[values == 1].sum(), n, delta))
    law = RandomMean(values, counts)
    target, spread = ndtri(delta), np.sqrt(law.variance / (n + 2))

    def excess(u: float) -> float:
        # On the normal scale the tail is nearly linear, so a few evaluations find the root.
        tail = law.tail(u)
        distance = abs(np.clip(ndtri(tail), -40, 9) - target)
        return distance + 1e-300 if tail > delta else -distance

    return safe_root(excess, law.mean - target * spread, spread / 4, least)


def safe_root(excess: Callable[[float], float], guess: float, step: float, least: float = 0.0) -> float:
    """The least point of [least, 1] at which a decreasing function was seen to be at most 0, or else 1."""
    from scipy.optimize import brentq

    safe = [1.0]

    @cache
    def watched(x: float) -> float:
        value = excess(x)
        if value <= 0:
            safe.append(x)
        return value

    near = min(max(guess, least), 1.0)
    rising, tolerance = watched(near) > 0, max(1e-10 * step, 1e-300)
    step = max(step, 1e-16)
    while near != (1.0 if rising else least):
        far = min(near + step, 1.0) if rising else max(near - step, least)
        if (watched(far) > 0) != rising:
            brentq(watched, near, far, xtol=tolerance, disp=False)
            break
        near, step = far, 2 * step
    return min(safe)


def hoeffding(values: Floats, counts: Counts, delta: float) -> float:
    """The mean plus √(ln(1/δ)/2n)."""
    return float(np.average(values, weights=counts) + Hoeffding().deviation(delta, counts.sum()))


def kl(values: Floats, counts: Counts, delta: float) -> float:
    """The largest r with n·kl(mean, r) ≤ ln(1/δ)."""
    mean = min(float(np.average(values, weights=counts)), 1.0)
    return float(RelativeEntropy.upper_limit(mean, delta, counts.sum()))


def empirical_bernstein(values: Floats, counts: Counts, delta: float) -> float:
    """Maurer and Pontil's bound: the mean plus √(2V·ln(2/δ)/n) + 7·ln(2/δ)/(3(n − 1))."""
    n, mean = int(counts.sum()), np.average(values, weights=counts)
    if n < 2:
        return 1.0
    variance, log_term = counts @ (values - mean) ** 2 / (n - 1), np.log(2) - np.log(delta)
    return float(mean + np.sqrt(2 * variance * log_term / n) + 7 * log_term / (3 * (n - 1)))


METHODS = {"gaffke": gaffke, "hoeffding": hoeffding, "kl": kl, "empirical-bernstein": empirical_bernstein}


def weighted_gaffke(values: Floats, weights: Floats, counts: Counts, delta: float) -> float:
    """Bound E[w·x]/E[w] for weights in [0, 1]; the pairs (value, weight) may come in any order.

    At the true ratio r, the variable r + w(x − r) lies in [0, 1] and has mean r. So r is rejected when
    Gaffke's bound on that variable is below r, and every larger r is then rejected too.
    """

    def excess(r: float) -> float:
        return gaffke(*tally(np.clip(r + weights * (values - r), 0, 1), counts), delta) - r

    mass = float(counts @ weights)
    if mass == 0:
        return 1.0
    mean = float(counts @ (weights * values)) / mass
    # The rounding of the inner bound is magnified by the inverse of the mean weight.
    return safe_root(lambda r: excess(r) + 1e-15, mean, 0.5 / np.sqrt(mass))


def tally(values: Floats, counts: Counts | None = None) -> tuple[Floats, Counts]:
    """The distinct values in ascending order, with their total counts."""
    if counts is None:
        return np.unique(values, return_counts=True)
    if (counts == 1).all():
        return tally(values)
    order = np.argsort(values)
    ordered = values[order]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    return ordered[starts], np.add.reduceat(counts[order], starts)
