"""Calibration of a loss with one score for each class, under any cost matrix."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from riskbound.arrays import Array
from riskbound.losses import (
    Exponential,
    Hinge,
    Logistic,
    MulticlassHinge,
    MulticlassLoss,
    OneVsRest,
    Pairwise,
    Softmax,
    SumToZero,
)
from riskbound.losses.multiclass import MarginForm
from riskbound.surrogates.binary import MarginCalibration, is_built_in
from riskbound.surrogates.conditional import FIRST_REACH
from riskbound.surrogates.simplex import Search, judge, search_simplex, shares_a_minimiser
from riskbound.surrogates.vector import MOST_CLASSES, VectorRisk
from riskbound.surrogates.verdicts import Calibration, CounterExample, Verdict, within


class MulticlassCalibration(Calibration):
    """The analysis of a multiclass loss. The verdict's attributes are described in `Calibration`.

    `psi` is a lower bound on the best possible ψ, made from the two-class one. It is proved where the
    verdict is a theorem, and otherwise kept below every point of `search`. Without calibration it is zero.

    Attributes
    ----------
    n_classes : int
    costs : array of shape (n_classes, n_classes)
        ``costs[i, k]`` is the cost of deciding for class k when the truth is class i.
    """

    loss: MulticlassLoss

    def __init__(self, loss: MulticlassLoss, costs: Array) -> None:
        self.loss, self.costs, self.n_classes = loss, costs, len(costs)
        self.largest_excess = float(np.ptp(costs, axis=1).max())
        self._zero_one = np.array_equal(costs, 1 - np.eye(len(costs)))
        # On two classes, each built-in form is a margin loss of the difference between the scores.
        two_class = Hinge() if isinstance(loss, MulticlassHinge) else Logistic()
        self._binary = MarginCalibration(loss.margin_loss if isinstance(loss, MarginForm) else two_class)
        super().__init__(loss, self._theorem() or self._judge_by_search())

    def conditional_risk(self, probabilities: ArrayLike, scores: ArrayLike) -> Any:
        """Σ p_y·loss(scores, y). Classes run along the last axis of both."""
        values = np.asarray(scores, dtype=float)
        if values.shape[-1:] != (self.n_classes,):
            raise ValueError(f"Give one score for each of the {self.n_classes} classes; got {values.shape}.")
        return self._risk(self._checked(probabilities), values)[()]

    def least_risk(self, probabilities: ArrayLike) -> Any:
        """H, the infimum of the conditional risk over all scores."""
        return self.conditional_risk(probabilities, self.link(probabilities))

    def link(self, probabilities: ArrayLike) -> Array:
        """One vector of best scores, centred unless the loss depends on their level.

        Where the best score is infinite, this one is far enough out to reach H within rounding error.
        """
        return np.apply_along_axis(self._risk.best_scores, -1, self._checked(probabilities))

    @cached_property
    def search(self) -> Search:
        """The distributions tried, with the excess cost and the surrogate gap of wrong decisions at each."""
        return search_simplex(self._risk, self.costs)

    @cached_property
    def strictly_proper(self) -> bool | None:
        """Whether the best scores determine the class probabilities."""
        if self._zero_one and (self.loss.proper or not self.calibrated):
            return self.calibrated
        if self.n_classes == 2 and isinstance(self.loss, MarginForm):
            return self._binary.strictly_proper if self.costs[0, 1] * self.costs[1, 0] else False
        if self.n_classes > MOST_CLASSES:
            return None
        if shares_a_minimiser(self.search, self._risk):
            return False
        # Under costs the scores may determine only the expected costs, which a search is unlikely to see.
        return True if self._zero_one and self.loss.smooth else None

    def _subject(self) -> str:
        return f"{self.loss!r} on {self.n_classes} classes{'' if self._zero_one else ', with costs'}"

    def _psi(self, excess: Array) -> Array:
        if not self.calibrated:
            return np.zeros_like(excess)
        width, height = self._stretch
        return height * self._binary.psi(np.minimum(excess / width, 1.0))

    @cached_property
    def _risk(self) -> VectorRisk:
        costs = None if self._zero_one else self.costs
        return VectorRisk(self.loss, self.n_classes, costs, max(FIRST_REACH, self._binary.reach))

    @cached_property
    def _stretch(self) -> tuple[float, float]:
        """The width and height that fit the two-class ψ to what is gained by setting two scores right."""
        width = self.largest_excess
        if isinstance(self.loss, SumToZero):
            width = float(np.sort(self.costs, axis=1)[:, -2:].sum(axis=1).max())
        height = 2 * width if isinstance(self.loss, OneVsRest) else width
        if self.basis != "theorem":
            search = self.search
            gaps = search.gap + self._risk.noise(search.least_risk)
            overshoot = np.max(height * self._binary.psi(np.minimum(search.excess / width, 1.0)) / gaps)
            if overshoot > 1:
                height /= 2 * overshoot  # with a margin for the distributions that were not tried
        return width, height

    def _theorem(self) -> Verdict | None:
        form, base = type(self.loss), self._binary.loss
        if not (is_built_in(self.loss) and self._binary.basis == "theorem"):
            return None
        sound_base = is_built_in(base) and base.convex
        if form is Softmax:
            reason = "Its excess conditional risk is the Kullback–Leibler divergence from the truth."
        elif form is not OneVsRest and self.n_classes == 2 and not self.costs.diagonal().any():
            reason = f"On two classes it is a margin loss, weighted by class. {self._binary.reason}"
        elif form is SumToZero and sound_base:
            reason = (
                "With φ convex, differentiable up to 0 and φ′(0) < 0, only a class of least expected cost "
                "can have the highest best score, whatever the costs."
            )
        elif form is OneVsRest and sound_base and base.smooth:
            reason = "With φ strictly proper, each best score is an increasing function of its probability."
        elif form is Pairwise and type(base) is Exponential and self._zero_one:
            reason = "Under 0-1 costs the best scores are ½·ln p, up to a constant."
        else:
            return None
        return Verdict(True, "theorem", reason)

    def _judge_by_search(self) -> Verdict:
        if self.n_classes > MOST_CLASSES:
            if self._zero_one and is_built_in(self.loss) and type(self._binary.loss) is Hinge:
                return self._hinge_failure()
            reason = (
                f"No theorem applies, and the search covers at most {MOST_CLASSES} classes. "
                "A smaller n_classes shows how the loss behaves."
            )
            return Verdict(None, None, reason)
        verdict = judge(self.search, self._risk, self.costs)
        if verdict.calibrated and not self._binary.calibrated:
            reason = (
                "The search found no failure, but the margin loss is not shown calibrated on two classes."
            )
            return Verdict(None, None, reason)
        return verdict

    def _hinge_failure(self) -> Verdict:
        """The counter-example that serves each hinge loss but `SumToZero`, for any number of classes."""
        chances, scores = np.zeros(self.n_classes), np.full(self.n_classes, -1.0)
        chances[:3] = 0.4, 0.35, 0.25
        if isinstance(self.loss, Pairwise):
            scores[:3] = 1, 1, 0
        risk = float(chances[:3] @ self.loss.value(np.tile(scores, (3, 1)), range(3)))
        example = CounterExample(tuple(chances.tolist()), tuple(scores.tolist()), 1, 0, 0.05, risk, risk)
        return Verdict(False, "counter-example", "Where no class has a majority, a tie can be best.", example)

    def _checked(self, probabilities: ArrayLike) -> Array:
        chances = within(probabilities, 1, "A probability")
        if chances.shape[-1:] != (self.n_classes,) or not np.allclose(chances.sum(axis=-1), 1, 0, 1e-6):
            raise ValueError(
                f"Give {self.n_classes} probabilities that sum to 1, or ask with another n_classes."
            )
        return chances
