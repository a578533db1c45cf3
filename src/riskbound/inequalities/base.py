"""The three forms of an inequality, derived from its one definition."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .tools import Floats, at_least, check_delta, invert_tail


class Inequality(ABC):
    """A bound on the probability that a statistic of n independent draws deviates by ε or more.

    A subclass defines ``_tail``; the deviation and the sample size follow by inversion. Arguments and
    parameters broadcast against each other like NumPy arrays.
    """

    #: The number of draws, where the parameters describe each draw separately.
    fixed_n: int | None = None

    @abstractmethod
    def _tail(self, epsilon: Floats, n: Floats) -> Floats:
        """The bound, non-increasing in both arguments. It may exceed 1."""

    def _deviation(self, delta: Floats, n: Floats) -> Floats:
        return invert_tail(lambda epsilon: self._tail(epsilon, n), delta)

    def tail(self, epsilon: ArrayLike, n: ArrayLike | None = None) -> Any:
        """Bound the probability of a deviation of ``epsilon`` or more, with ``n`` draws (default 1)."""
        with np.errstate(all="ignore"):
            return np.fmin(self._tail(at_least("epsilon", epsilon), self._draws(n)), 1.0)

    def deviation(self, delta: ArrayLike, n: ArrayLike | None = None) -> Any:
        """The deviation that is exceeded with probability at most ``delta``, with ``n`` draws (default 1)."""
        return self._deviation(check_delta(delta), self._draws(n))

    def sample_size(self, epsilon: ArrayLike, delta: ArrayLike) -> Any:
        """The least n at which a deviation of ``epsilon`` has probability at most ``delta``."""
        if self.fixed_n is not None:
            raise ValueError(
                f"These parameters describe exactly {self.fixed_n} draws. "
                "To ask for a sample size, give one value that holds for every draw."
            )
        size = at_least("epsilon", epsilon)
        n = np.ceil(invert_tail(lambda n: self._tail(size, np.ceil(n)), delta, low=1.0))
        if (n >= 2.0**63).any():
            raise ValueError(
                f"No sample size below 2**63 makes this bound reach delta={delta!r} at epsilon={size}. "
                "Allow a larger epsilon or delta."
            )
        return n.astype(np.int64)

    def _draws(self, n: ArrayLike | None) -> Floats:
        draws = at_least("n", (self.fixed_n or 1) if n is None else n, 1)
        if self.fixed_n is not None and (draws != self.fixed_n).any():
            raise ValueError(f"These parameters describe {self.fixed_n} draws, not {draws}. Leave n out.")
        return draws
