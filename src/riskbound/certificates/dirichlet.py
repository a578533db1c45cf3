"""The upper tail of a mean of fixed values under uniformly random weights, never underestimated.

With distinct values v_j that occur c_j times, the mean exceeds u exactly when X = Σ Gamma(c_j)·(v_j − u)
is positive. X has the moment function M(s) = Π(1 − s(v_j − u))^(−c_j).
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincc, expit, log1p, logit

from ..inequalities.tools import Floats

_MAX_DUELS = 4096  # the exact recurrence is the quicker way up to this many steps
_SERIES_TERMS = 32  # even, so that the last term bounds the rest
_SERIES_RADIUS = 0.5
_MAX_REACH = 1e9  # beyond this the powers in the series would overflow
_MAX_BLOCK = 4096
_MAX_NODES = 2**18
_ACCURACY = 1e-11  # relative error aimed at, for aliasing and for truncation
_ROUNDING = 1e-10  # relative allowance for floating-point error


class RandomMean:
    """The mean of a sample of values up to 1 and one extra value of 1, under weights uniform on the simplex.

    Parameters
    ----------
    values, counts : ndarray
        The distinct values in ascending order, and how often each occurs.
    """

    def __init__(self, values: Floats, counts: NDArray[np.int64]) -> None:
        if values[-1] < 1:
            values, counts = np.append(values, 1.0), np.append(counts, 0)
        counts = np.append(counts[:-1], counts[-1] + 1)
        self.values, self.counts = values, counts
        self.size = float(counts.sum())
        self.mean = float(counts @ values) / self.size
        self.variance = float(counts @ (values - self.mean) ** 2) / self.size
        self._cumulative = np.concatenate([[0], np.cumsum(counts)])
        self._median = float(values[np.searchsorted(self._cumulative, self.size / 2) - 1])

    def tail(self, u: float) -> float:
        """An upper bound on P(mean > u), within about one part in a billion."""
        first, last = np.searchsorted(self.values, u, "left"), np.searchsorted(self.values, u, "right")
        below, above = float(self._cumulative[first]), self.size - float(self._cumulative[last])
        if above == 0 or below == 0:
            return float(above > 0)
        if first == 1 and last == len(self.values) - 1:
            share = (u - self.values[0]) / (self.values[-1] - self.values[0])
            return min(float(betaincc(above, below, share)) * (1 + 1e-13), 1.0)
        if above * below > _MAX_DUELS:
            with np.errstate(all="ignore"):  # an overflow ends as the trivial bound
                return float(np.fmin(self._invert_moments(u), 1.0))
        gains = np.repeat(self.values[last:] - u, self.counts[last:])
        shortfalls = np.repeat(u - self.values[:first], self.counts[:first])
        return min(_outlasts(gains.tolist(), shortfalls.tolist()) * (1 + _ROUNDING), 1.0)

    def _invert_moments(self, u: float) -> float:
        """Integrate M(s)/s up a vertical line by the trapezoid rule.

        By Poisson summation the full sum is P(X > 0) plus positive aliasing terms, so it errs upwards.
        Bounds on the nodes left out and on the error of each term are added.
        """
        abscissa, peak, step = self._contour(u)
        total, start, stop = 0.5 / abscissa, 1, 24
        while True:
            s = abscissa + 1j * step * np.arange(start, stop)
            logs, remainder = self._log_moment(s, u)
            terms = np.exp(logs - peak) / s
            total += terms.real.sum() + np.abs(terms) @ (np.expm1(remainder) + _ROUNDING)
            # ln|M| is concave in ln(Im s), so it keeps falling at least as fast as across this block.
            decay = (logs[0].real - logs[-1].real) / np.log((stop - 1) / start)
            left_out = np.exp(logs[-1].real - peak) / (decay * step) if decay > 0 else np.inf
            if not left_out > _ACCURACY * abs(total) or stop >= _MAX_NODES:
                return np.exp(peak) * (total + left_out) * step / np.pi * (1 + _ROUNDING)
            start, stop = stop, stop + min(stop // 2, _MAX_BLOCK)

    def _contour(self, u: float) -> tuple[float, float, float]:
        """Choose the line and the step, which affect accuracy but not safety. Also returns ln M there."""
        from scipy.optimize import minimize_scalar  # slow to import, and 0/1 losses do without it

        pole, shift = 1 / (self.values[-1] - u), u - self.mean

        def log_moment(s: float) -> float:
            return float(self._log_moment(np.array([s]), u)[0][0])

        def place(x: float) -> float:
            return pole * expit(min(x, 20.0))

        # The saddlepoint of M(s)/s avoids cancellation. Start from that of a normal law.
        spread = self.variance + shift**2
        normal = (shift + np.sqrt(shift**2 + 4 * spread / self.size)) / (2 * spread)
        start = logit(min(normal / pole, 0.5))
        saddle = minimize_scalar(
            lambda x: log_moment(place(x)) - np.log(place(x)), bracket=(start, start + 0.1), tol=1e-2
        )
        abscissa = place(saddle.x)
        peak = log_moment(abscissa)
        # Chernoff's bound gives the period at which the aliases on either side become negligible.
        margin, further = 4 - np.log(_ACCURACY) - peak, min(2 * abscissa, 0.8 * (pole - abscissa))
        period = max(margin / abscissa, (margin + log_moment(abscissa + further)) / further)
        return abscissa, peak, 2 * np.pi / period

    def _log_moment(self, s: NDArray, u: float) -> tuple[NDArray, Floats]:
        """ln M(s), and a bound on its error.

        With e = v − median and z = s/(1 + s(u − median)), a factor is (1 + s(u − median))·(1 − z·e). Small
        offsets e enter through a series in their power sums, which do not depend on u or s. Both
        z and e are in units of the values' span, which keeps their powers within floating-point range.
        """
        offsets, counts, ends, series = self._power_sums
        shifted = s * (u - self._median)
        z = s / (1 + shifted) * (self.values[-1] - self.values[0])
        reach = np.abs(z).max()
        small = np.abs(offsets[ends[1:] - 1]) * reach <= _SERIES_RADIUS
        level = int(small.sum()) if reach <= _MAX_REACH else 0
        far = slice(ends[level], None)
        powers = np.vander(z * (level > 0), _SERIES_TERMS + 1, increasing=True)
        logs = powers @ series[level] - log1p(-np.outer(z, offsets[far])) @ counts[far]
        remainder = np.abs(powers[:, -1]) * series[level, -1] * _SERIES_RADIUS / (1 - _SERIES_RADIUS)
        cancellation = 1e-14 * self.size * (np.abs(shifted) + np.abs(s) * np.sqrt(self.variance))
        return logs - self.size * log1p(shifted), remainder + cancellation

    @cached_property
    def _power_sums(self) -> tuple[Floats, Floats, NDArray[np.int64], Floats]:
        """Offsets in order of size, and the series of −Σ ln(1 − z·e) without the last 0, 1, 2, 4, ..."""
        offsets = (self.values - self._median) / (self.values[-1] - self.values[0])
        order = np.argsort(np.abs(offsets), kind="stable")
        offsets, counts = offsets[order], self.counts[order].astype(float)
        left_out = 2 ** np.arange((len(offsets) - 1).bit_length())[::-1]
        ends = np.concatenate([[0], len(offsets) - left_out, [len(offsets)]])
        series, powers = np.zeros((len(ends), _SERIES_TERMS + 1)), counts.copy()
        for k in range(1, _SERIES_TERMS + 1):
            powers *= offsets
            series[1:, k] = np.cumsum(np.add.reduceat(powers, ends[:-1])) / k
        return offsets, counts, ends, series


def _outlasts(gains: list[float], shortfalls: list[float]) -> float:
    """P(Σ gain·Exp > Σ shortfall·Exp), exactly.

    Exponentials have no memory, so the two sums race term by term, and the survivor starts afresh.
    """
    wins = [0.0] * len(shortfalls)
    for gain in gains:
        chance = 1.0
        for j, shortfall in enumerate(shortfalls):
            chance = wins[j] = (gain * chance + shortfall * wins[j]) / (gain + shortfall)
    return wins[-1]
