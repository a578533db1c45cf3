"""Plan a labelling effort before it starts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..inequalities import check_delta, invert_tail
from .certificate import to_json
from .power import MAX_CASES, MAX_LABELS, Trial
from .wording import DOWN, UP, confidence, count, quote, quote_exactly

DEFAULT_POWER = 0.8


@dataclass(frozen=True, kw_only=True)
class Plan:
    """If the true rate is ``expect``, then ``n`` labels show the requirement with probability ``power``.

    Attributes
    ----------
    n : int
        The number of independent rows to label.
    at_most, at_least : float or None
        The requirement, on an error rate or on a success rate.
    expect : float
        The rate supposed to be true.
    power : float
        The exact chance that :func:`riskbound.certify` will say "shown".
    delta : float
        The probability that the certificate fails.
    prevalence : float or None
        The share of rows that count towards the rate.
    max_errors : int or None
        The most errors with which the requirement is shown; −1 if even none is too many. None with a
        prevalence, where it depends on the number of cases found.
    """

    n: int
    at_most: float | None
    at_least: float | None
    expect: float
    power: float
    delta: float
    prevalence: float | None
    max_errors: int | None

    def __str__(self) -> str:
        if self.at_least is None:
            rate, requirement = "error rate", f"at most {self._limit(self.at_most, UP)}"
        else:
            rate, requirement = "success rate", f"at least {self._limit(self.at_least, DOWN)}"
        if self.max_errors is None:
            rate += " among cases"
            detail = f"Cases are {quote_exactly(self.prevalence or 1, True)} of the rows."
        elif self.max_errors < 0:
            detail = "Even a sample with no errors would not show it."
        else:
            detail = f"It is shown with up to {count(self.max_errors, 'error')}."
        return (
            f"If the true {rate} is {quote_exactly(self.expect, True)}, the chance that "
            f"{count(self.n, 'label')} will show it to be {requirement}, with {confidence(self.delta)} "
            f"confidence, is {quote(self.power, True, DOWN)}. {detail}"
        )

    def to_dict(self) -> dict[str, Any]:
        """The sentence and the fields as JSON values."""
        return to_json({"statement": str(self), **vars(self)})

    def _limit(self, value: Any, rounding: str) -> str:
        """The requirement as it was typed, or rounded outwards if it was computed."""
        typed = float(f"{value:.7g}") == value
        return quote_exactly(value, True) if typed else quote(value, True, rounding, abs(value - self.expect))


def plan(
    *,
    expect: float,
    at_most: float | None = None,
    at_least: float | None = None,
    n: int | None = None,
    power: float | None = None,
    delta: float = 0.05,
    prevalence: float | None = None,
    higher_is_better: bool = False,
) -> Plan:
    """Work out how many labels will show a requirement on a rate, or what a number of labels can show.

    Give a requirement to get ``n``; give ``n`` to get the strictest requirement; give both to get the power.

    Parameters
    ----------
    expect : float
        The rate that you believe to be true.
    at_most, at_least : float, optional
        The requirement, on an error rate or on a success rate such as accuracy or sensitivity.
    n : int, optional
        The number of labels. When it is worked out, every larger number has the power too.
    power : float
        The chance of success to plan for; 0.8 by default.
    delta : float
        The probability that the certificate fails.
    prevalence : float, optional
        The share of rows that count towards the rate: the positives, for sensitivity. The plan allows for
        their number being random.
    higher_is_better : bool
        With ``n`` alone, whether ``expect`` is a success rate.

    Examples
    --------
    >>> plan(at_most=0.10, expect=0.05, power=0.8).n
    203
    """
    check_delta(delta)
    _check_fractions(expect=expect, at_most=at_most, at_least=at_least, power=power, prevalence=prevalence)
    _check_question(at_most, at_least, n, power, prevalence)
    success = at_least is not None or (higher_is_better and at_most is None)
    expected, limit = (
        (1 - expect, None if at_least is None else 1 - at_least) if success else (expect, at_most)
    )
    wanted, share = power or DEFAULT_POWER, prevalence or 1.0
    if limit is None:
        assert n is not None
        limit = _strictest_limit(int(n), expected, wanted, delta, share)
        at_most, at_least = (None, 1 - limit) if success else (limit, None)
    trial = Trial(limit, expected, delta)
    if n is None and expected >= limit:
        raise ValueError(
            f"No number of labels can be expected to show that: the expected rate, {expect:g}, must be "
            f"{'above' if success else 'below'} the requirement."
        )
    n = trial.labels_needed(wanted, share) if n is None else int(n)
    return Plan(
        n=n,
        at_most=at_most,
        at_least=at_least,
        expect=expect,
        power=1.0 if limit == 1 else trial.power(n, share),
        delta=delta,
        prevalence=prevalence,
        max_errors=None if share < 1 else n if limit == 1 else int(trial.allowed_errors(n)[0]),
    )


def _strictest_limit(n: int, expected: float, power: float, delta: float, prevalence: float) -> float:
    def shortfall(limit: Any) -> float:
        return float(Trial(float(limit), expected, delta).power(n, prevalence) < power)

    # The last factor keeps the answer clear of the jump in power, even after 1 − limit is rounded.
    return min(float(invert_tail(shortfall, 0.5, low=1e-15, high=1.0)) * (1 + 1e-12) + 1e-15, 1.0)


def _check_fractions(**fractions: float | None) -> None:
    for name, value in fractions.items():
        ends = {"expect": (0, 1), "prevalence": (1,)}.get(name, ())
        if value is not None and not (0 < value < 1 or value in ends):
            raise ValueError(f"{name} must lie between 0 and 1; got {value:g}. Write 80% as 0.8.")


def _check_question(
    at_most: float | None,
    at_least: float | None,
    n: int | None,
    power: float | None,
    prevalence: float | None,
) -> None:
    requirements = (at_most is not None) + (at_least is not None)
    if requirements > 1:
        raise ValueError("Plan for one requirement: at most an error rate, or at least a success rate.")
    if n is None:
        if not requirements:
            raise ValueError("Give a requirement (at most, or at least), a number of labels (n), or both.")
        return
    if requirements and power is not None:
        raise ValueError("The requirement and n together fix the power. Leave one of the three out.")
    if not (1 <= n <= MAX_LABELS and n == np.floor(n)):
        raise ValueError(f"n must be a whole number from 1 to {MAX_LABELS:,}; got {n}.")
    if prevalence not in (None, 1) and n * (prevalence or 1) > MAX_CASES:
        raise ValueError(f"With a prevalence, the limit is {MAX_CASES:,} cases. Plan for the cases alone.")
