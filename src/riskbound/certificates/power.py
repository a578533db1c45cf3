"""The exact chance that a Clopper-Pearson bound will show a requirement.

Power is not monotone in the number of labels: it jumps up when one more error is allowed, then sags.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincc, ndtri, rel_entr

from ..inequalities import invert_tail
from ..inequalities.tools import Floats

MAX_LABELS = 10**8
MAX_CASES = 200_000  # with a prevalence, the power is tabulated for every number of cases

Integers = NDArray[np.int64]


def binomial_cdf(k: ArrayLike, n: ArrayLike, rate: float) -> Any:
    """P(at most k events in n)."""
    events, rest = np.add(k, 1.0), np.subtract(n, k, dtype=float)
    return np.where(events <= 0, 0.0, np.where(rest <= 0, 1.0, betaincc(events, rest, rate)))


def most_events(n: ArrayLike, rate: float, level: float) -> Integers:
    """The largest k with P(at most k events in n) ≤ level, or −1."""
    sizes, z = np.atleast_1d(n), ndtri(level)
    guess = sizes * rate + z * np.sqrt(sizes * rate * (1 - rate)) + (z * z - 1) * (1 - 2 * rate) / 6 - 0.5
    k = np.clip(np.floor(guess), -1, sizes - 1).astype(np.int64)
    for step in (-1, 1):
        moving = np.arange(len(k))
        while len(moving):
            passes = binomial_cdf(k[moving] + (step > 0), sizes[moving], rate) <= level
            moving = moving[passes == (step > 0)]
            k[moving] += step
    return k


def case_counts(labels: int, prevalence: float) -> tuple[Integers, Floats]:
    """The likely numbers of cases among some labels, and their binomial probabilities."""
    if prevalence == 1:
        return np.array([labels]), np.ones(1)
    mean = labels * prevalence
    reach = 8 * np.sqrt(mean * (1 - prevalence)) + 30
    cases = np.arange(max(int(mean - reach), 0), min(int(mean + reach), labels) + 1)
    ratios = (labels - cases[:-1]) / cases[1:] * (prevalence / (1 - prevalence))
    logs = np.append(0, np.cumsum(np.log(ratios)))
    chances = np.exp(logs - logs.max())
    return cases, chances / chances.sum()


@dataclass(frozen=True)
class Trial:
    """A test that the error rate is at most ``limit``, when it is really ``expected``."""

    limit: float
    expected: float
    delta: float

    def allowed_errors(self, n: ArrayLike) -> Integers:
        """The most errors in n labels with which the requirement is shown, or −1."""
        # Bounds are rounded up, so a tail that only just reaches δ does not pass.
        return most_events(n, self.limit, self.delta * (1 - 1e-10))

    def power(self, labels: int, prevalence: float = 1.0) -> float:
        """The chance of showing the requirement, when each label is a case with this probability."""
        cases, chances = case_counts(labels, prevalence)
        return min(float(chances @ self._power(cases)), 1.0)

    def labels_needed(self, power: float, prevalence: float = 1.0) -> int:
        """The least n from which on the power never falls below ``power``."""
        needed = self._cases_needed(power) if prevalence == 1 else self._labels_for_cases(power, prevalence)
        if needed > MAX_LABELS:
            raise _too_many(f"{MAX_LABELS:,} labels")
        return needed

    def _power(self, n: Integers) -> Floats:
        return binomial_cdf(self.allowed_errors(n), n, self.expected)

    def _horizon(self, power: float) -> float:
        """A size from which on Chernoff's bound guarantees the power, by a cut-off between the two rates."""
        cuts = np.linspace(self.expected, self.limit, 65)[:-1]
        with np.errstate(divide="ignore"):
            sizes = [
                -np.log(risk) / np.maximum(rel_entr(cuts, rate) + rel_entr(1 - cuts, 1 - rate), 0)
                for rate, risk in ((self.limit, self.delta / 2), (self.expected, 1 - power))
            ]
        return float(np.maximum(*sizes).min()) + 1

    def _cases_needed(self, power: float) -> int:
        """Find the last size that falls short, by halving every range of sizes that might hold one."""
        horizon = self._horizon(power)
        if horizon > 10 * MAX_LABELS:
            raise _too_many(f"{MAX_LABELS:,} labels")
        last_short, starts, ends = 0, np.array([1]), np.array([int(horizon)])
        while len(starts):
            allowed = self.allowed_errors(starts)
            short = binomial_cdf(allowed, starts, self.expected) < power
            last_short = int(starts[short].max(initial=last_short))
            if last_short > MAX_LABELS:
                break
            # Within a range, the allowance is least at the start and errors are most numerous at the end.
            doubtful = (binomial_cdf(allowed, ends, self.expected) < power) & (
                ends > np.maximum(starts, last_short)
            )
            starts, ends = starts[doubtful], ends[doubtful]
            middles = (starts + ends) // 2
            starts, ends = np.append(starts, middles + 1), np.append(middles, ends)
        return last_short + 1

    def _labels_for_cases(self, power: float, prevalence: float) -> int:
        """Walk down from a size that surely suffices, in steps too short to pass over a shortfall."""
        higher = power + min(0.01, (1 - power) / 2)
        enough = self._cases_needed(higher)
        if enough > MAX_CASES:
            raise _too_many(f"{MAX_CASES:,} cases, the limit with a prevalence")

        def too_few_cases(labels: Floats) -> Floats:
            return binomial_cdf(enough - 1, np.ceil(labels), prevalence)

        labels = int(np.ceil(invert_tail(too_few_cases, 1 - power / higher, 1.0, 10.0 * MAX_LABELS)))
        table = np.full(case_counts(labels, prevalence)[0][-1] + 2, np.nan)
        while labels > 0:
            cases, chances = case_counts(labels, prevalence)
            unknown = cases[np.isnan(table[cases])]
            table[unknown] = self._power(unknown)
            margin = float(chances @ table[cases]) - power
            if margin < 0:
                break
            # One label fewer loses a case with probability `prevalence`, which costs at most the largest
            # jump in power. The second limit keeps the likely counts among those just looked at.
            jump = float(np.diff(table[cases]).max(initial=1e-12))
            labels -= max(int(min(margin / jump, len(cases) / 32) / prevalence), 1)
        return max(labels, 0) + 1


def _too_many(limit: str) -> ValueError:
    return ValueError(
        f"That takes more than {limit}. Leave more room between the requirement and the expectation."
    )
