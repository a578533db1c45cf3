"""Calibration of a margin loss on two classes."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from riskbound.arrays import Array
from riskbound.losses import Loss, MarginLoss, Sigmoid
from riskbound.losses.custom import FunctionMarginLoss
from riskbound.losses.names import CLASSIFICATION
from riskbound.surrogates.conditional import CLEARLY, ConditionalRisk
from riskbound.surrogates.envelope import convex_envelope
from riskbound.surrogates.verdicts import Calibration, CounterExample, Verdict, within

# Values of θ = 2η − 1. A loss that fails only just, fails near θ = 0.
_EVEN = np.arange(201) / 200
_SMALL = np.outer(10.0 ** np.arange(-6, -1), [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8]).round(7)
_THETAS = np.union1d(_SMALL, _EVEN[1:])


def is_built_in(loss: Loss) -> bool:
    """Whether the loss's properties are proved. Those of a subclass or a function are not."""
    return type(loss) in CLASSIFICATION.values()


class MarginCalibration(Calibration):
    """The analysis of a margin loss φ, where η is the probability of the positive class.

    Every method but `minimisers` takes arrays. The verdict's attributes are described in `Calibration`.
    """

    loss: MarginLoss

    def __init__(self, loss: MarginLoss) -> None:
        # Wrapping a subclass checks its values, and judges its convexity and smoothness from them.
        checked = is_built_in(loss) or isinstance(loss, FunctionMarginLoss)
        self._risk = ConditionalRisk(loss if checked else MarginLoss.from_function(loss.value))
        self._scores, self._risks = self._risk.half_minimum(_both_sides(_THETAS))
        super().__init__(loss, self._judge())

    @property
    def reach(self) -> float:
        """The size of the largest score examined."""
        return self._risk.reach

    def conditional_risk(self, eta: ArrayLike, score: ArrayLike) -> Any:
        """η·φ(s) + (1 − η)·φ(−s)."""
        return self._risk(within(eta, 1, "η"), np.asarray(score, dtype=float))[()]

    def least_risk(self, eta: ArrayLike) -> Any:
        """H(η), the infimum of the conditional risk over all scores."""
        chances = within(eta, 1, "η")
        return self._risk.half_minimum(np.array([chances, 1 - chances]))[1].min(axis=0)

    def minimisers(self, eta: float) -> list[tuple[float, float]]:
        """All best scores at one η, as intervals: (s, s) is a point, and (inf, inf) a limit."""
        return self._risk.minimisers(float(within(eta, 1, "η")))

    def link(self, eta: ArrayLike) -> Any:
        """The best score at each η; of several, the one nearest to zero. It may be infinite."""

        def nearest(chance: float) -> float:
            return min((min(max(0.0, low), high) for low, high in self.minimisers(chance)[::-1]), key=abs)

        return np.vectorize(nearest, otypes=[float])(eta)[()]

    def inverse_link(self, score: ArrayLike) -> Any:
        """The η at which each score is best. Needs a strictly proper loss."""
        if not self.strictly_proper:
            raise ValueError(
                f"{self.loss!r} is not known to be strictly proper, so its scores do not determine a "
                "probability. Use a smooth loss, such as 'logistic'."
            )
        return self.loss.probability(np.asarray(score, dtype=float))[()]

    @cached_property
    def strictly_proper(self) -> bool | None:
        """Whether the best score determines η, which holds exactly when H is strictly concave."""
        loss = self._risk.loss
        if not self.calibrated:
            return self.calibrated
        if loss.convex and loss.smooth:
            return True
        least = self._risks.min(axis=0)[np.isin(_THETAS, _EVEN)]
        if (np.diff(least, 2) >= -4 * self._risk.rounding(least.max())).any():
            return False
        return True if loss.smooth else None  # a slight kink can hide between two values of η

    def _psi(self, excess: Array) -> Array:
        # The envelope's chords lie above ψ only where ψ is the gap itself.
        return np.minimum(self._gap(excess), np.interp(excess, *self._envelope))

    def _gap(self, theta: Array) -> Array:
        """How much the best score of the wrong sign loses to the best of all."""
        right, wrong = self._risk.half_minimum(_both_sides(theta))[1]
        return np.maximum(wrong - right, 0.0)

    @cached_property
    def _envelope(self) -> tuple[Array, Array]:
        gaps = np.maximum(self._risks[1] - self._risks[0], 0.0)
        noise = CLEARLY * float(self._risk.rounding())
        return convex_envelope(self._gap, np.append(0.0, _THETAS), np.append(0.0, gaps), noise)

    def _judge(self) -> Verdict:
        risk, loss = self._risk, self._risk.loss
        gaps, noise = self._risks[1] - self._risks[0], risk.rounding(self._risks[1])
        flaw = _flaw_at_zero(risk)
        failure = _clear_failure(gaps, noise)
        if failure is not None:
            cause = f"The loss is convex, but {flaw}. " if loss.convex and flaw else ""
            reason = (
                f"{cause}Among scores up to ±{risk.reach:g}, one that is not positive can be best at η > ½."
            )
            return Verdict(False, "counter-example", reason, self._counterexample(failure))
        if isinstance(loss, Sigmoid):
            return Verdict(True, "theorem", "φ(t) + φ(−t) is constant and φ falls, so ψ is linear.")
        if loss.convex and not flaw:
            return _convex_verdict(loss)
        if (gaps > noise).all():
            reason = (
                f"Scores of the wrong sign did worse at all {len(gaps)} values of η tried, down to "
                f"|2η − 1| = {_THETAS[0]:g}, among scores up to ±{risk.reach:g}."
            )
            return Verdict(True, "numerical evidence", reason)
        reason = (
            f"At |2η − 1| = {_THETAS[gaps <= noise].max():g}, scores of the wrong sign come within rounding "
            "error of the best, and values alone cannot tell whether they tie. Compute the loss in "
            "float64, and drop any large constant from it."
        )
        return Verdict(None, None, reason)

    def _counterexample(self, place: int) -> CounterExample:
        theta = float(_THETAS[place])
        eta, score = round((1 + theta) / 2, 12), -float(self._scores[1, place]) + 0.0
        at_zero, at_score = self._risk(eta, np.array([0.0, score]))
        if at_zero <= at_score + self._risk.rounding():
            score, at_score = 0.0, at_zero
        best = float(self._risks[0, place])
        return CounterExample((round(1 - eta, 12), eta), (score,), 0, 1, theta, float(at_score), best)


def _both_sides(theta: Array) -> Array:
    return np.array([1 + theta, 1 - theta]) / 2


def _convex_verdict(loss: MarginLoss) -> Verdict:
    rule = "A convex loss is calibrated exactly when φ′(0) exists and is negative"
    if is_built_in(loss):
        return Verdict(True, "theorem", f"{rule}, and here it is {loss.derivative(np.zeros(1))[0]:g}.")
    if isinstance(loss, FunctionMarginLoss) and loss.is_convex and loss.is_smooth:
        return Verdict(True, "theorem", f"{rule}. This one is declared convex and smooth, and falls at 0.")
    reason = f"{rule}. Judged by its values, this one is convex, and falls through 0 without a kink."
    return Verdict(True, "numerical evidence", reason)


def _clear_failure(gaps: Array, noise: Array) -> int | None:
    """The place of a θ at which the wrong sign wins, or ties in a way that rounding does not explain."""
    failing = np.flatnonzero(gaps < -CLEARLY * noise)
    if not failing.size:
        # A gap that merely fades below the rounding error does so gradually, and proves nothing.
        tied, near_clear = gaps <= noise, np.convolve(gaps > CLEARLY * noise, np.ones(5), "same") > 0
        abrupt = tied & (near_clear | tied.all())
        runs = np.cumsum(~tied)
        failing = np.flatnonzero(tied & np.isin(runs, runs[abrupt]))
    if not failing.size:
        return None
    thetas = _THETAS[failing]
    return int(failing[np.abs(thetas - (thetas[0] + thetas[-1]) / 2).argmin()])


def _flaw_at_zero(risk: ConditionalRisk) -> str:
    """Why φ′(0) is not a negative number, or nothing if it is one."""
    noise = CLEARLY * risk.rounding()
    if _is_first_order(risk.grid, risk.wrong + risk.right - 2 * risk.at_zero, noise):
        return "it has a kink at 0"
    if not _is_first_order(risk.grid, risk.wrong - risk.right, noise):
        return "it does not fall at 0"
    return ""


def _is_first_order(steps: Array, changes: Array, noise: Array) -> bool:
    """Whether change/step keeps a positive size as the step shrinks, as far as rounding lets it be seen."""
    visible = np.flatnonzero(changes[1:] > noise) + 1
    if not visible.size:
        return False
    small = visible[0]
    large = min(np.searchsorted(steps, 2 * steps[small]), len(steps) - 1)
    return bool(changes[small] / steps[small] > 0.9 * changes[large] / steps[large])
