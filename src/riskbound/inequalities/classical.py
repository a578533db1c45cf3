"""The classical inequalities, one definition each."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .base import Inequality
from .tools import Floats, at_least, invert_tail


def _check_side(side: str) -> str:
    if side not in ("upper", "lower", "both"):
        raise ValueError(f"side must be 'upper', 'lower' or 'both'; got {side!r}.")
    return side


def _check_rate(mean: ArrayLike) -> Floats:
    rate = at_least("mean", mean)
    if (rate > 1).any():
        raise ValueError(f"The draws lie in [0, 1], so their mean must too; got {rate}. Rescale them.")
    return rate


class Markov(Inequality):
    """P(X ≥ ε) ≤ E[X]/ε for X ≥ 0.

    An average of n draws has the same mean, so the bound does not improve with n.
    """

    def __init__(self, mean: ArrayLike) -> None:
        self.mean = at_least("mean", mean)

    def _tail(self, epsilon: Floats, n: Floats) -> Floats:
        return self.mean / epsilon * np.ones_like(n)


class Chebyshev(Inequality):
    """P(|average − mean| ≥ ε) ≤ σ²/(nε²) for uncorrelated draws: the weak law of large numbers.

    The bound covers both sides. With n = 1 it is Chebyshev's inequality.
    """

    def __init__(self, variance: ArrayLike) -> None:
        self.variance = at_least("variance", variance)

    def _tail(self, epsilon: Floats, n: Floats) -> Floats:
        return self.variance / (n * epsilon**2)


class McDiarmid(Inequality):
    """P(f − E f ≥ ε) ≤ exp(−2ε²/Σc_i²), if changing draw i moves f by at most c_i.

    Parameters
    ----------
    width : array-like
        Each c_i is ``width / n``, as for an average, or a supremum of averages, of values in an interval
        of this width. For other c_i use :meth:`from_differences`.
    side : {"upper", "lower", "both"}
        Both sides together double the bound.
    """

    def __init__(self, width: ArrayLike = 1.0, side: str = "upper") -> None:
        self.width = at_least("width", width)
        self.side = _check_side(side)
        self._sides = 2 if side == "both" else 1

    @classmethod
    def from_differences(cls, differences: ArrayLike, side: str = "upper") -> Self:
        """The inequality for one bounded difference c_i per draw, along the last axis."""
        steps = np.atleast_1d(at_least("differences", differences))
        if steps.size == 0:
            raise ValueError("There are no draws. Give one value for each.")
        inequality = cls(np.sqrt(steps.shape[-1] * (steps**2).sum(axis=-1)), side)
        inequality.fixed_n = steps.shape[-1]
        return inequality

    def _tail(self, epsilon: Floats, n: Floats) -> Floats:
        return self._sides * np.exp(-2 * n * (epsilon / self.width) ** 2)

    def _deviation(self, delta: Floats, n: Floats) -> Floats:
        # The closed form, as bounds call this in loops. The last factor outweighs its rounding.
        return self.width * np.sqrt((np.log(self._sides) - np.log(delta)) / (2 * n)) * (1 + 1e-15)


class Hoeffding(McDiarmid):
    """P(average − mean ≥ ε) ≤ exp(−2nε²/width²) for independent draws in an interval of that width.

    This is McDiarmid's inequality for an average, and takes the same parameters.
    """

    @classmethod
    def from_ranges(cls, low: ArrayLike, high: ArrayLike, side: str = "upper") -> Self:
        """The inequality exp(−2n²ε²/Σ(b_i − a_i)²), for draw i in ``[low[i], high[i]]``."""
        widths = np.atleast_1d(at_least("high - low", np.subtract(high, low, dtype=float)))
        return cls.from_differences(widths / widths.shape[-1], side)

    def log_moment(self, t: ArrayLike) -> Any:
        """Hoeffding's lemma: ln E exp(t(X − E X)) ≤ t²·width²/8 for one draw."""
        return (np.asarray(t, dtype=float) * self.width) ** 2 / 8


class Chernoff(Inequality):
    """The multiplicative Chernoff bounds for independent draws in [0, 1], where ε is relative to the mean R.

    Above, P(average ≥ (1 + ε)R) ≤ exp(−nRε²/(2 + ε)), for every ε ≥ 0.
    Below, P(average ≤ (1 − ε)R) ≤ exp(−nRε²/2). Both sides together add the two.
    """

    def __init__(self, mean: ArrayLike, side: str = "upper") -> None:
        self.mean = _check_rate(mean)
        self.side = _check_side(side)

    def _tail(self, epsilon: Floats, n: Floats) -> Floats:
        expected = n * self.mean * epsilon
        above, below = np.exp(-expected * (epsilon / (2 + epsilon))), np.exp(-expected * epsilon / 2)
        return above * (self.side != "lower") + below * (self.side != "upper")


class RelativeEntropy(Inequality):
    """P(average ≥ R + ε) ≤ exp(−n·kl(R + ε, R)) for independent draws in [0, 1] with mean R.

    kl is the relative entropy between two coins. The lower side has R − ε, and both sides add the two.
    """

    def __init__(self, mean: ArrayLike, side: str = "upper") -> None:
        self.mean = _check_rate(mean)
        self.side = _check_side(side)

    @classmethod
    def upper_limit(cls, average: ArrayLike, delta: ArrayLike, n: ArrayLike) -> Any:
        """The largest mean under which so low an ``average`` keeps a tail bound above ``delta``."""
        seen, draws = _check_rate(average), at_least("n", n, 1)
        return invert_tail(lambda mean: cls._reaching(seen, mean, draws), delta, low=seen, high=1.0)

    @staticmethod
    def _reaching(average: Floats, mean: Floats, n: Floats) -> Floats:
        from scipy.special import rel_entr

        return np.exp(-n * (rel_entr(average, mean) + rel_entr(1 - average, 1 - mean)))

    def _tail(self, epsilon: Floats, n: Floats) -> Floats:
        above, below = (self._reaching(self.mean + step, self.mean, n) for step in (epsilon, -epsilon))
        return above * (self.side != "lower") + below * (self.side != "upper")


class ChernoffMethod(Inequality):
    """P(average − mean ≥ ε) ≤ exp(−n·sup_t (tε − ψ(t))), from any bound ψ on the log moment function.

    Parameters
    ----------
    log_moment : callable
        ψ(t) ≥ ln E exp(t(X − E X)) for one draw and 0 < t < ``t_max``. It takes and returns arrays.
    t_max : float
        Where the bound ends.
    side : {"upper", "lower", "both"}
        The lower side evaluates ψ at −t, so the bound must hold there too.
    """

    def __init__(
        self, log_moment: Callable[[Floats], ArrayLike], t_max: float = np.inf, side: str = "upper"
    ) -> None:
        if not t_max > 0:
            raise ValueError(f"t_max must be positive; got {t_max}.")
        self.log_moment = log_moment
        self.t_max = t_max
        self.side = _check_side(side)

    def _tail(self, epsilon: Floats, n: Floats) -> Floats:
        signs = {"upper": [1], "lower": [-1], "both": [1, -1]}[self.side]
        return np.sum([np.exp(-n * self._rate(epsilon, sign)) for sign in signs], axis=0)

    def _rate(self, epsilon: Floats, sign: int) -> Floats:
        """Maximise over ever finer grids of ln t. Every t gives a valid bound, so stopping early is safe."""
        top = min(np.log(self.t_max), 60.0)
        centre, reach = np.full((*np.shape(epsilon), 1), top - 60), 60.0
        for _ in range(7):
            grid = np.minimum(centre + reach * np.linspace(-1, 1, 41), top)
            t = np.exp(grid)
            # The shaved factor keeps rounding from posing as a gain where the two terms cancel.
            gains = t * np.expand_dims(epsilon, -1) * (1 - 1e-14) - np.asarray(self.log_moment(sign * t))
            gains = np.where(np.isfinite(gains), gains, -np.inf)
            centre, reach = np.take_along_axis(grid, gains.argmax(axis=-1, keepdims=True), -1), reach / 20
        return np.maximum(gains.max(axis=-1), 0)
