"""What an analysis concludes, and what the binary and multiclass reports share."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from riskbound.arrays import Array
from riskbound.losses import Loss

Basis = Literal["theorem", "numerical evidence", "counter-example"]
_BISECTIONS = 40


@dataclass(frozen=True)
class CounterExample:
    """Class probabilities at which scores that make a wrong decision do as well as any others.

    Attributes
    ----------
    probabilities : tuple of float
        One for each class. For a margin loss they are (1 − η, η).
    scores : tuple of float
        One for each class; for a margin loss, the single score.
    decision, best_decision : int
        A class with the highest score, and the Bayes decision. A margin score of 0 decides for class 0.
    excess : float
        How much more ``decision`` costs on average than ``best_decision``.
    risk : float
        The conditional surrogate risk of ``scores``.
    best_risk : float
        The least conditional surrogate risk of any scores that rank ``best_decision`` first.
    """

    probabilities: tuple[float, ...]
    scores: tuple[float, ...]
    decision: int
    best_decision: int
    excess: float
    risk: float
    best_risk: float

    def __str__(self) -> str:
        return (
            f"At class probabilities {_listed(self.probabilities)} the best decision is class "
            f"{self.best_decision}. Scoring {_listed(self.scores)} can decide for class {self.decision}, "
            f"which costs {self.excess:.6g} more, yet its conditional risk is {self.risk:.6g}, "
            f"and no scoring that decides rightly gets below {self.best_risk:.6g}."
        )


@dataclass(frozen=True)
class Verdict:
    """Whether a loss is calibrated (None for undecided), and why."""

    calibrated: bool | None
    basis: Basis | None
    reason: str
    counterexample: CounterExample | None = None


class Calibration:
    """Whether minimising a surrogate loss leads to the best decisions, and how quickly.

    Attributes
    ----------
    loss : Loss
        The loss that was analysed.
    calibrated : bool or None
        None means undecided.
    basis : {"theorem", "numerical evidence", "counter-example"} or None
    reason : str
    counterexample : CounterExample or None
    largest_excess : float
        The most by which one decision can cost more than another: the end of ψ's domain.
    """

    largest_excess = 1.0

    def __init__(self, loss: Loss, verdict: Verdict) -> None:
        self.loss = loss
        self.calibrated = verdict.calibrated
        self.basis = verdict.basis
        self.reason = verdict.reason
        self.counterexample = verdict.counterexample

    @property
    def strictly_proper(self) -> bool | None:
        """Whether the best scores determine the class probabilities. None means undecided."""
        raise NotImplementedError

    def psi(self, excess: ArrayLike) -> Any:
        """The convex function ψ with ψ(excess error) ≤ excess surrogate risk, on every distribution."""
        return self._psi(within(excess, self.largest_excess, "The excess error"))[()]

    def psi_inverse(self, surrogate_excess: ArrayLike) -> Any:
        """The largest excess error that a model with this excess surrogate risk can have."""
        level = within(surrogate_excess, np.inf, "The excess surrogate risk")
        low, high = np.zeros_like(level), np.full_like(level, self.largest_excess)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            possible = self._psi(np.asarray(middle)) <= level
            low, high = np.where(possible, middle, low), np.where(possible, high, middle)
        return high[()]

    def __repr__(self) -> str:
        verdict = {True: "calibrated", False: "not calibrated", None: "undecided"}[self.calibrated]
        proper = {True: "yes", False: "no", None: "undecided"}[self.strictly_proper]
        lines = [f"{self._subject()}: {verdict}" + (f" ({self.basis})." if self.basis else "."), self.reason]
        if self.counterexample:
            lines.append(str(self.counterexample))
        return "\n".join([*lines, f"Strictly proper: {proper}."])

    def _subject(self) -> str:
        return repr(self.loss)

    def _psi(self, excess: Array) -> Array:
        raise NotImplementedError


def within(values: ArrayLike, top: float, name: str) -> Array:
    """The values as floats, refusing any outside [0, top]."""
    numbers = np.asarray(values, dtype=float)
    inside = (numbers >= 0) & (numbers <= top)
    if not inside.all():
        raise ValueError(f"{name} must lie between 0 and {top:g}; got {numbers[~inside][0]:g}.")
    return numbers


def _listed(numbers: tuple[float, ...]) -> str:
    text = ", ".join(f"{number:.6g}" for number in numbers)
    return f"({text})" if len(numbers) > 1 else text
