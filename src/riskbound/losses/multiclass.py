"""Losses of one score per class. A model predicts the class with the highest score."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from riskbound.arrays import Array
from riskbound.losses.base import Loss
from riskbound.losses.margin import Exponential
from riskbound.losses.multiclass_terms import (
    MulticlassHingeTerms,
    NumericalTerms,
    PairwiseTerms,
    SoftmaxTerms,
    SumToZeroTerms,
    softmax,
)
from riskbound.losses.scalar import MarginLoss
from riskbound.losses.terms import MarginTerms, Terms


class MulticlassLoss(Loss):
    """A loss of a row's scores and its true class. A subclass writes ``value``.

    Attributes
    ----------
    takes_costs : bool
        Whether the loss has a place for the cost of each prediction.
    """

    takes_costs = False

    @staticmethod
    def from_function(function: Callable[[Array, Array], Array]) -> "MulticlassLoss":
        """Make a smooth loss from a function of (n_rows, n_classes) scores and class indices.

        It trains from the softmax fit, by numerical derivatives, and claims no gap.
        """
        from riskbound.losses.custom import FunctionMulticlassLoss

        return FunctionMulticlassLoss(function)

    def bind(self, labels: Array, weights: Array, n_classes: int, costs: Array | None = None) -> Terms:
        """The weighted loss of each row, as a function of its scores.

        ``labels`` are class indices, and ``costs[i, k]`` is the cost of predicting class k for row i.
        """
        if costs is not None and not self.takes_costs:
            raise ValueError(f"{self!r} has no place for costs. Use SumToZero, which has.")
        truth = (np.arange(n_classes)[:, None] == labels).astype(float)
        if not self.takes_costs:
            return self._terms(truth, weights[None])
        return self._terms(truth, weights * (1 - truth if costs is None else np.ascontiguousarray(costs.T)))

    def value(self, scores: ArrayLike, labels: ArrayLike, costs: ArrayLike | None = None) -> Array:
        """The loss of each row.

        ``scores`` and ``costs`` are (n_rows, n_classes). ``labels`` are class indices or one-hot rows.
        """
        scores, labels = checked_rows(scores, labels)
        row_costs = None if costs is None else np.broadcast_to(np.asarray(costs, dtype=float), scores.shape)
        terms = self.bind(labels, np.ones(len(labels)), scores.shape[1], row_costs)
        return terms.evaluate(scores.T)[0].sum(axis=0)

    def probabilities(self, scores: Array) -> Array:
        """Class probabilities from (n_rows, n_classes) scores. Needs a proper loss, fitted without costs."""
        raise NotImplementedError

    def _terms(self, truth: Array, weights: Array) -> Terms:
        if type(self).value is MulticlassLoss.value:
            raise NotImplementedError(f"{type(self).__name__} must define value(scores, labels, costs).")
        return NumericalTerms(self, truth, weights)


class Softmax(MulticlassLoss):
    """ln Σ exp(f_k) − f_y, the negative log-likelihood of multinomial logistic regression."""

    convex = has_conjugate = proper = shift_invariant = True
    attains_minimum = False

    def probabilities(self, scores: Array) -> Array:
        return softmax(scores.T)[0].T

    def _terms(self, truth: Array, weights: Array) -> Terms:
        return SoftmaxTerms(self, truth, weights)


class MulticlassHinge(MulticlassLoss):
    """(1 − f_y + max over k ≠ y of f_k)₊. It is not calibrated where no class has a majority."""

    convex = has_conjugate = shift_invariant = True
    smooth = False

    def _terms(self, truth: Array, weights: Array) -> Terms:
        return MulticlassHingeTerms(self, truth, weights)


class MarginForm(MulticlassLoss):
    """A multiclass loss built from a margin loss φ, given by name or as an object."""

    def __init__(self, base: MarginLoss | str = "logistic") -> None:
        from riskbound.losses.names import classification_loss

        self.base = base
        margin_loss = classification_loss(base)
        if not isinstance(margin_loss, MarginLoss):
            raise ValueError(
                f"{type(self).__name__} is built from a margin loss such as 'hinge', not {base!r}."
            )
        self.margin_loss = margin_loss
        self.convex = margin_loss.convex
        self.smooth = margin_loss.smooth
        self.attains_minimum = margin_loss.attains_minimum

    @property
    def has_conjugate(self) -> bool:
        return self.margin_loss.has_conjugate


class OneVsRest(MarginForm):
    """φ(f_y) + Σ over k ≠ y of φ(−f_k): a two-class problem for each class."""

    @property
    def proper(self) -> bool:
        return self.margin_loss.proper

    def probabilities(self, scores: Array) -> Array:
        return _normalised(self.margin_loss.probability(scores))

    def _terms(self, truth: Array, weights: Array) -> Terms:
        return MarginTerms(self.margin_loss, 2 * truth - 1, weights)


class SumToZero(MarginForm):
    """Σ cost(k, y)·φ(−f_k), on scores centred to sum to zero. With a built-in convex φ other than the
    perceptron loss, it is calibrated for any costs.
    """

    takes_costs = shift_invariant = True

    @property
    def proper(self) -> bool:
        return self.margin_loss.proper and not self.margin_loss.attains_minimum

    def probabilities(self, scores: Array) -> Array:
        # At the minimum (1 − p_k)·φ′(−f_k) is the same for every class.
        steepness = np.maximum(
            -self.margin_loss.derivative(scores.mean(axis=1, keepdims=True) - scores), 1e-300
        )
        return _normalised(1 - (scores.shape[1] - 1) * _normalised(1 / steepness))

    def _terms(self, truth: Array, weights: Array) -> Terms:
        return SumToZeroTerms(self.margin_loss, truth, weights)


class Pairwise(MarginForm):
    """Σ cost(k, y)·φ(f_y − f_k). With the exponential loss it is calibrated for 0-1 costs, not for all."""

    takes_costs = shift_invariant = True

    def __init__(self, base: MarginLoss | str = "exponential") -> None:
        super().__init__(base)

    @property
    def proper(self) -> bool:
        return isinstance(self.margin_loss, Exponential)

    def probabilities(self, scores: Array) -> Array:
        return Softmax().probabilities(2 * scores)

    def _terms(self, truth: Array, weights: Array) -> Terms:
        return PairwiseTerms(self.margin_loss, truth, weights)


def checked_rows(scores: ArrayLike, labels: ArrayLike) -> tuple[Array, Array]:
    """Scores as a matrix of floats, and labels as class indices."""
    scores, labels = np.asarray(scores, dtype=float), np.asarray(labels)
    if labels.shape == scores.shape and np.isin(labels, (0, 1)).all() and (labels.sum(axis=-1) == 1).all():
        labels = labels.argmax(axis=-1)
    if (
        scores.ndim != 2
        or labels.shape != scores.shape[:1]
        or not np.isin(labels, range(scores.shape[1])).all()
    ):
        raise ValueError("Give a row of scores, and a class index or a one-hot row, for each example.")
    return scores, labels.astype(np.intp)


def _normalised(shares: Array) -> Array:
    shares = np.maximum(shares, 1e-300)
    return shares / shares.sum(axis=1, keepdims=True)
