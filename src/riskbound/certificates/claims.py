"""From a summarised sample to a certificate."""

from dataclasses import dataclass

import numpy as np

from ..inequalities.tools import Floats, check_delta
from ..tables.names import listed
from .certificate import Certificate
from .evaluation import Scale
from .methods import METHODS, Counts, weighted_gaffke
from .samples import Sample


@dataclass(frozen=True)
class Claim:
    """What is to be certified, fixed before the rows are seen. See :func:`riskbound.bound` for the fields."""

    delta: float = 0.05
    side: str | None = None
    method: str = "gaffke"
    at_most: float | None = None
    at_least: float | None = None

    def __post_init__(self) -> None:
        if check_delta(self.delta).ndim:
            raise ValueError(f"delta must be one number; got {self.delta}.")
        if self.side not in (None, "upper", "lower", "both"):
            raise ValueError(f"side must be 'upper', 'lower' or 'both'; got {self.side!r}.")
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {listed(list(METHODS))}; got {self.method!r}.")
        for limit in (self.at_most, self.at_least):
            if isinstance(limit, str):
                raise ValueError(f"A requirement is a number, such as 0.25 for 25%; got {limit!r}.")
        if self.at_most is not None and self.at_least is not None and self.at_least > self.at_most:
            raise ValueError(f"Nothing is both at least {self.at_least} and at most {self.at_most}.")
        if self._needed_side and self.side not in (None, "both", self._needed_side):
            raise ValueError(f"This requirement cannot be shown by the {self.side} bound. Leave side out.")

    def certify(self, sample: Sample, scale: Scale, share: float = 1.0) -> Certificate:
        """Bound the sample's mean, spending ``share`` of δ; the rest is left for claims made with it."""
        self.check_requirement(scale)
        side = self.side_for(scale)
        level = self.delta * share / (2 if side == "both" else 1)
        judged = self._needed_side is not None
        # A requirement is refuted from the other side. Only one of the two verdicts can be the wrong one.
        lower = self._limit(sample, scale, level, upper=False) if judged or side != "upper" else np.nan
        upper = self._limit(sample, scale, level, upper=True) if judged or side != "lower" else np.nan
        return Certificate(
            upper=scale.loss_range[1] if side == "lower" else upper,
            lower=scale.loss_range[0] if side == "upper" else lower,
            empirical_risk=sample.mean,
            n=int(sample.counts.sum()),
            delta=float(self.delta),
            method=self._method_name(sample, scale),
            assumptions=(*sampling_assumptions(sample.unit), *sample.assumptions, *scale.assumptions),
            side=side,
            quantity=scale.quantity,
            loss_range=scale.loss_range,
            percent=scale.percent,
            unit=sample.unit,
            weighting=sample.weighting,
            n_rows=sample.n_rows,
            row_mean=sample.row_mean,
            cap=scale.cap,
            target_range=scale.target_range,
            at_most=self.at_most,
            at_least=self.at_least,
            verdict=self.verdict(lower, upper),
            terms={} if share == 1 else {"delta_spent": self.delta * share},
        )

    def side_for(self, scale: Scale) -> str:
        """The side asked for, or else the one that the requirement needs, or else the pessimistic one."""
        return self.side or self._needed_side or ("lower" if scale.higher_is_better else "upper")

    def verdict(self, lower: float, upper: float) -> str | None:
        """Judge the requirement, if there is one, by a pair of bounds."""
        if self._needed_side is None:
            return None
        least = -np.inf if self.at_least is None else self.at_least
        most = np.inf if self.at_most is None else self.at_most
        if least <= lower and upper <= most:
            return "shown"
        return "refuted" if lower > most or upper < least else "undecided"

    def check_requirement(self, scale: Scale) -> None:
        """Refuse a requirement outside the range, such as 25 for 25%, which anything would meet or fail."""
        low, high = scale.loss_range
        for limit in (self.at_most, self.at_least):
            if limit is not None and not low <= limit <= high:
                raise ValueError(
                    f"The requirement {limit:g} is outside [{low:g}, {high:g}], the range of the "
                    f"{scale.quantity}. Write a percentage as a fraction: 0.25 for 25%."
                )

    @property
    def wants_score(self) -> bool:
        """Whether the only requirement is a floor, which suits the accuracy rather than the error."""
        return self._needed_side == "lower"

    @property
    def _needed_side(self) -> str | None:
        if self.at_least is None:
            return None if self.at_most is None else "upper"
        return "lower" if self.at_most is None else "both"

    def _limit(self, sample: Sample, scale: Scale, level: float, *, upper: bool) -> float:
        """One bound. A lower bound is the upper bound of the mirrored losses."""
        best, worst = scale.loss_range if upper else scale.loss_range[::-1]
        sample = sample.facing(upper)
        if len(sample.values) == 0:
            return worst
        order = slice(None, None, 1 if upper else -1)
        values = (sample.values[order] - best) / (worst - best)
        weights = None if sample.weights is None else sample.weights[order]
        fraction = self._unit_bound(values, sample.counts[order], weights, level)
        # A few units in the last place outweigh the rounding of the changes of scale.
        limit = np.nextafter(best + (worst - best) * fraction * (1 + 2e-15), worst)
        return float(np.clip(limit, *scale.loss_range))

    def _unit_bound(self, values: Floats, counts: Counts, weights: Floats | None, level: float) -> float:
        if weights is None:
            return METHODS[self.method](values, counts, level)
        if self.method != "gaffke":
            raise ValueError("Weights and per-row bounds on clusters need the default method, 'gaffke'.")
        return weighted_gaffke(values, weights, counts, level)

    def _method_name(self, sample: Sample, scale: Scale) -> str:
        two_valued = len(sample.values) <= 2 and all(value in scale.loss_range for value in sample.values)
        exact = self.method == "gaffke" and sample.weights is None and two_valued
        return "clopper-pearson" if exact else self.method


def sampling_assumptions(unit: str) -> tuple[str, ...]:
    """What every bound on held-out rows assumes, for independent units with this name."""
    return (
        f"The {unit}s are independent draws from one population. The claim is about that population, "
        "not about data that have drifted from it.",
        "The model was fixed before these rows were seen: it was not trained, tuned or chosen on them.",
    )
