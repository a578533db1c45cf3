"""The record of a guarantee, and the sentence that states it."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from .wording import DOWN, NEAREST, UP, confidence, count, quote, quote_exactly, quote_range


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """With probability at least 1 − ``delta`` over the sample, the true risk lies in [lower, upper].

    ``str()`` gives one sentence to quote, :meth:`summary` adds everything that qualifies it, and
    :meth:`to_dict` gives JSON values. Derive a variant with :func:`dataclasses.replace`.

    Attributes
    ----------
    upper, lower : float
        The bounds. On a side that is not claimed, this is the end of ``loss_range``.
    empirical_risk : float
        The mean from which the bounds were computed; NaN if there were no rows.
    n : int
        The number of independent units behind the bounds.
    delta : float
        The probability that this certificate, or any in ``groups`` and ``related``, fails.
    method : str
        The name of the bound.
    assumptions : tuple of str
        What must be true for the claim to hold, in plain sentences.
    side : {"upper", "lower", "both"}
        Which bounds are claimed.
    quantity, subject : str
        The words in "the true *quantity* of *subject*".
    loss_range : tuple of float
        The declared or implied range of the loss.
    percent : bool
        Whether the quantity is a share, quoted as a percentage.
    unit : str
        What ``n`` counts: ``"row"``, ``"cluster"`` or ``"distinct row"``.
    weighting : str or None
        How the mean is weighted, if not plainly by row: ``"each cluster counting equally"``, say.
    n_rows, row_mean : int, float or None
        With clusters, the number of rows and their plain mean, which is not what is certified.
    estimate : float or None
        A better estimate of the risk than ``empirical_risk``, such as the mean over folds.
    baseline : float or None
        The empirical risk of the best constant answer.
    cap : float or None
        The value at which each loss was capped.
    target_range : tuple of float or None
        The range to which each prediction was clipped.
    identical_rows : int or None
        How many rows repeat an earlier one.
    seed : int or None
        The seed of any random choice.
    at_most, at_least : float or None
        A stated requirement.
    verdict : {"shown", "refuted", "undecided"} or None
        The verdict on the requirement; with ``groups``, on all of them together.
    terms : dict
        Named numbers from which the bound was made.
    groups, related : dict of Certificate
        Claims that hold together with this one: the same quantity in groups of rows, and other quantities.
    """

    upper: float
    lower: float = 0.0
    empirical_risk: float
    n: int
    delta: float
    method: str
    assumptions: tuple[str, ...] = ()
    side: str = "upper"
    quantity: str = "risk"
    subject: str = "this model"
    loss_range: tuple[float, float] = (0.0, 1.0)
    percent: bool = False
    unit: str = "row"
    weighting: str | None = None
    n_rows: int | None = None
    row_mean: float | None = None
    estimate: float | None = None
    baseline: float | None = None
    cap: float | None = None
    target_range: tuple[float, float] | None = None
    identical_rows: int | None = None
    seed: int | None = None
    at_most: float | None = None
    at_least: float | None = None
    verdict: str | None = None
    terms: dict[str, float] = field(default_factory=dict, hash=False)
    groups: dict[str, "Certificate"] = field(default_factory=dict, hash=False)
    related: dict[str, "Certificate"] = field(default_factory=dict, hash=False)

    @property
    def vacuous(self) -> bool:
        """Whether the bounds say no more than the range of the loss does."""
        return bool(self.lower <= self.loss_range[0] and self.upper >= self.loss_range[1])

    def quote(self, value: float, rounding: str = NEAREST) -> str:
        """Write a value of this quantity as the sentence would, finely enough to tell it from the bounds."""
        claimed = self.lower if self.side == "lower" else self.upper
        slack = abs(claimed - self.empirical_risk)
        return quote(value, self.percent, rounding, resolution=slack if slack > 1e-12 * abs(claimed) else 0)

    def interval(self) -> str:
        """The bounds in words, rounded outwards: "at most 15.2%"."""
        lower, upper = self.quote(self.lower, DOWN), self.quote(self.upper, UP)
        words = {"upper": f"at most {upper}", "lower": f"at least {lower}"}
        return words.get(self.side, f"between {lower} and {upper}")

    def claim(self) -> str:
        """The sentence without its confidence level."""
        capped = "" if self.cap is None else f", with each loss capped at {quote_exactly(self.cap)},"
        clipped = (
            f", with predictions clipped to {quote_range(self.target_range)}," if self.target_range else ""
        )
        weighting = f", {self.weighting}" if self.weighting else ""
        return (
            f"the true {self.quantity} of {self.subject}{capped}{clipped} is {self.interval()}{weighting} "
            f"({self._evidence()})"
        )

    def __str__(self) -> str:
        vacuous = " This bound is vacuous: it excludes no possible value." if self.vacuous else ""
        return f"With {confidence(self.delta)} confidence, {self.claim()}.{vacuous}"

    def notes(self) -> list[str]:
        """The sentences that belong beside the claim: related claims, the verdict and the baseline."""
        notes = [f"At the same time, {other.claim()}." for other in self.related.values()]
        if self.verdict:
            notes.append(f"Requirement ({self._requirement()}): {self.verdict}.")
        if self.baseline is not None:
            notes.append(f"The best constant answer has {self.quantity} {self.quote(self.baseline)}.")
        if self.row_mean is not None and self.n_rows is not None:
            notes.append(
                f"The plain mean over the {count(self.n_rows, 'row')} is {self.quote(self.row_mean)}; "
                "that figure is not certified."
            )
        if self.identical_rows:
            treatment = "count as independent" if self.unit == "row" else "are not dropped"
            notes.append(f"Rows identical to an earlier row: {self.identical_rows:,}. They {treatment}.")
        return notes

    def summary(self) -> str:
        """The sentence, its notes, any groups, the assumptions and the method, on several lines."""
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        """The lines of :meth:`summary`."""
        lines = [str(self), *self.notes()]
        if self.groups:
            lines.append(f"At the same time, the true {self._group_quantity()} in every group:")
            width = min(max(map(len, self.groups)), 40)
            for name, group in self.groups.items():
                verdict = f": {group.verdict}" if group.verdict else ""
                lines.append(f"  {name:<{width}}  {group.interval()} ({group._evidence()}){verdict}")
        if self.assumptions:
            lines += ["This assumes:", *(f"  - {assumption}" for assumption in self.assumptions)]
        seed = "" if self.seed is None else f"; seed {self.seed}"
        return [*lines, f"Method: {self.method}{seed}."]

    def to_dict(self) -> dict[str, Any]:
        """The fields, the sentence and the vacuous flag as strict JSON values."""
        stored = {item.name: to_json(getattr(self, item.name)) for item in fields(self)}
        return {"statement": str(self), **stored, "vacuous": self.vacuous}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Rebuild a certificate from :meth:`to_dict`. Keys that are not fields are ignored."""
        missing = [key for key in ("upper", "empirical_risk", "n", "delta", "method") if key not in stored]
        if missing:
            raise ValueError(f"This is not a stored certificate: it lacks {', '.join(missing)}.")
        values = {item.name: stored[item.name] for item in fields(cls) if item.name in stored}
        # JSON has no infinity or NaN, so null stands for whichever of them the field can hold.
        for name, blank in (("upper", math.inf), ("lower", -math.inf), ("empirical_risk", math.nan)):
            if values.get(name, 0) is None:
                values[name] = blank
        low, high = values.get("loss_range", (0.0, 1.0))
        values["loss_range"] = (-math.inf if low is None else low, math.inf if high is None else high)
        values["assumptions"] = tuple(values.get("assumptions", ()))
        if values.get("target_range"):
            values["target_range"] = tuple(values["target_range"])
        for name in ("groups", "related"):
            values[name] = {key: cls.from_dict(part) for key, part in values.get(name, {}).items()}
        return cls(**values)

    def _evidence(self) -> str:
        if self.estimate is not None:
            return f"estimate {self.quote(self.estimate)}"
        if self.n == 0:
            return "no rows"
        return f"observed {self.quote(self.empirical_risk)} on {count(self.n, self.unit)}"

    def _requirement(self) -> str:
        limits = {"at least": self.at_least, "at most": self.at_most}
        stated = [f"{words} {quote_exactly(x, self.percent)}" for words, x in limits.items() if x is not None]
        scope = " in every group" if self.groups else ""
        weighting = f", {self.weighting}" if self.weighting else ""
        capped = "" if self.cap is None else "capped "
        clipped = ", with predictions clipped" if self.target_range else ""
        return f"{capped}{self._group_quantity()} {' and '.join(stated)}{scope}{clipped}{weighting}"

    def _group_quantity(self) -> str:
        return next(iter(self.groups.values()), self).quantity


def to_json(value: Any) -> Any:
    """Turn records, tuples and NumPy scalars into JSON values, with null for a number that is not finite."""
    if isinstance(value, np.generic):
        value = value.item()
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, dict):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
