"""From a bound on the uniform deviation of a class to a certificate of any of the three kinds."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypedDict

from riskbound.certificates import Certificate
from riskbound.certificates.claims import sampling_assumptions
from riskbound.inequalities import check_delta

from .samples import check_non_negative

#: Maps δ to the capacity and confidence terms, whose sum bounds sup (R − R̂) with probability 1 − δ.
Deviation = Callable[[float], tuple[float, float]]

SUBJECTS = {
    "risk": "this model",
    "best_in_class": "this model over the best in its class",
    "bayes": "this model over the Bayes rule",
}
INDEPENDENT_ROWS, _ = sampling_assumptions("row")


class ClaimOptions(TypedDict, total=False):
    """The keywords that every uniform bound takes; `vc_bound` describes them."""

    side: str
    kind: str
    minimum_empirical_risk: float | None
    approximation_error: float | None


@dataclass(frozen=True)
class Claim:
    """What a uniform bound is asked to say."""

    delta: float
    loss_range: tuple[float, float] = (0.0, 1.0)
    quantity: str = "error"
    side: str = "upper"
    kind: str = "risk"
    minimum_empirical_risk: float | None = None
    approximation_error: float | None = None

    def __post_init__(self) -> None:
        check_delta(self.delta)
        if len(self.loss_range) != 2 or not 0 < self.width < math.inf:
            raise ValueError(
                f"loss_range must be a finite (low, high) with low < high; got {self.loss_range}. "
                "An unbounded loss has no uniform bound: cap it first."
            )
        if self.kind not in SUBJECTS:
            raise ValueError(f"kind must be one of {', '.join(SUBJECTS)}; got {self.kind!r}.")
        if self.side not in (("upper", "lower", "both") if self.kind == "risk" else ("upper",)):
            raise ValueError(
                f"side must be 'upper', or with kind='risk' also 'lower' or 'both'; got {self.side!r}."
            )
        if (self.kind == "bayes") != (self.approximation_error is not None):
            raise ValueError(
                "kind='bayes' and approximation_error go together. It is how far the best in the class lies "
                "above the Bayes risk, which no sample can bound, so you must state it."
            )
        if self.kind == "risk" and self.minimum_empirical_risk is not None:
            raise ValueError("minimum_empirical_risk serves only kind='best_in_class' and kind='bayes'.")

    @property
    def width(self) -> float:
        return self.loss_range[1] - self.loss_range[0]

    def certify(
        self, empirical_risk: float, n: int, deviation: Deviation, method: str, *assumptions: str
    ) -> Certificate:
        """The certificate of a member of the class. Its terms add up to the bound before clipping."""
        low, high = map(float, self.loss_range)
        if not low - 1e-12 * self.width <= empirical_risk <= high + 1e-12 * self.width:
            raise ValueError(
                f"empirical_risk is {empirical_risk}, outside the range of the loss, [{low:g}, {high:g}]."
            )
        one_sided = self.kind == "risk" and self.side != "both"
        capacity, confidence = map(float, deviation(self.delta if one_sided else self.delta / 2))
        terms = {"fit": float(empirical_risk), "capacity": capacity, "confidence": confidence}
        if self.kind != "risk":
            terms, low, high = self._excess_terms(terms), 0.0, self.width
        if self.kind == "bayes":
            assumptions += (
                f"The best in the class is within {self.approximation_error:g} of the Bayes risk, as stated.",
            )
        return Certificate(
            upper=high if self.side == "lower" else min(high, sum(terms.values())),
            lower=low if self.side == "upper" else max(low, terms["fit"] - capacity - confidence),
            empirical_risk=terms["fit"],
            n=n,
            delta=float(self.delta),
            method=method,
            assumptions=(INDEPENDENT_ROWS, *assumptions),
            side=self.side,
            quantity=self.quantity if self.kind == "risk" else f"excess {self.quantity}",
            subject=SUBJECTS[self.kind],
            loss_range=(low, high),
            percent=self.quantity == "error",
            terms=terms,
        )

    def _excess_terms(self, terms: dict[str, float]) -> dict[str, float]:
        """R(f) − inf R ≤ R̂(f) − min R̂ + 2·sup|R − R̂|."""
        low, fit = self.loss_range[0], terms["fit"]
        minimum = low if self.minimum_empirical_risk is None else self.minimum_empirical_risk
        if not low <= minimum <= max(fit, low):
            raise ValueError(
                f"minimum_empirical_risk is the least in the class, so it lies in [{low:g}, {fit:g}]; "
                f"got {minimum}."
            )
        excess = {
            "fit": fit - minimum,
            "capacity": 2 * terms["capacity"],
            "confidence": 2 * terms["confidence"],
        }
        if self.kind == "bayes":
            excess["approximation"] = check_non_negative(self.approximation_error, "approximation_error")
        return excess
