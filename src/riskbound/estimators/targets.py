"""Checked targets with their weights: what builds the loss's terms, and what judges held-out scores."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from riskbound.arrays import Array, Rows
from riskbound.certificates.columns import encode, two_numbers
from riskbound.estimators.decisions import DecisionRule
from riskbound.losses import Loss, MarginLoss, MulticlassLoss, ResidualLoss
from riskbound.losses.terms import Terms

_MOST_FRACTIONAL_CLASSES = 50
_ALWAYS_ALLOWED_CLASSES = 200
_MOST_CLASS_CELLS = 2**29


@dataclass(frozen=True, eq=False)
class Targets:
    """A value for each row, and weights that sum to one.

    Attributes
    ----------
    discrete : bool
        Whether the values are class indices.
    """

    discrete: ClassVar[bool]
    values: Array
    weights: Array
    loss: Loss

    def take(self, rows: Rows) -> Self:
        """The targets of some of the rows."""
        weights = self.weights[rows]
        return replace(self, values=self.values[rows], weights=weights / weights.sum())

    def terms(self) -> Terms:
        """The weighted loss of each row, as a function of its scores."""
        raise NotImplementedError

    def settled(self, intercept: Array) -> Array:
        """One fixed choice among the intercepts that have the same loss as these."""
        return intercept

    def mean_loss(self, scores: Array) -> float:
        """The mean of the loss that training minimises, at (n_rows, n_outputs) scores."""
        return float(self.terms().evaluate(scores.T)[0].sum())

    def risk(self, scores: Array) -> float:
        """The mean of the loss by which the user judges predictions."""
        return self.mean_loss(scores)

    def merit(self, risk: float, mean_loss: float) -> float:
        """One number by which to rank models, from these two measures on held-out rows."""
        return float(mean_loss)

    @property
    def measure(self) -> str:
        """A word for `risk`."""
        return "loss"


@dataclass(frozen=True, eq=False)
class Numbers(Targets):
    """The targets of a regression."""

    discrete = False
    loss: ResidualLoss

    def terms(self) -> Terms:
        return self.loss.bind(self.values, self.weights)


@dataclass(frozen=True, eq=False)
class Labels(Targets):
    """Class indices, with the cost of each prediction for each row if there are costs."""

    discrete = True
    loss: MarginLoss | MulticlassLoss
    n_classes: int
    rule: DecisionRule
    row_costs: Array | None = None

    def take(self, rows: Rows) -> Self:
        return replace(super().take(rows), row_costs=None if self.row_costs is None else self.row_costs[rows])

    def terms(self) -> Terms:
        loss, regrets = self.loss, None
        if self.rule.route == "surrogate" and self.row_costs is not None:
            # A cost that every answer incurs changes no decision, and without it none is negative.
            regrets = self.row_costs - self.row_costs.min(axis=1, keepdims=True)
        if not isinstance(loss, MarginLoss):
            return loss.bind(self.values, self.weights, self.n_classes, regrets)
        if regrets is None:
            return loss.bind(2.0 * self.values - 1.0, self.weights)
        # On scores (−f, f), the sum-to-zero surrogate is the margin loss of the cheaper answer, weighted.
        saving = regrets[:, 0] - regrets[:, 1]
        return loss.bind(np.where(saving > 0, 1.0, -1.0), self.weights * np.abs(saving))

    def settled(self, intercept: Array) -> Array:
        return intercept - intercept.mean() if self.loss.shift_invariant else intercept

    def risk(self, scores: Array) -> float:
        decisions = self.rule.decide(scores)
        if self.row_costs is None:
            return float(self.weights @ (decisions != self.values))
        return float(self.weights @ self.row_costs[np.arange(len(decisions)), decisions])

    def merit(self, risk: float, mean_loss: float) -> float:
        # Decisions are what counts, but a count of errors is noisy and often flat. The loss steadies it.
        least, spread = (0.0, 1.0) if self.row_costs is None else self._cost_scale
        return float(max(risk - least, 0.0) + spread / len(self.values)) ** 0.5 * float(mean_loss) ** 0.5

    @cached_property
    def _cost_scale(self) -> tuple[float, float]:
        """A floor under the mean cost of any rows, and the typical cost of a mistake."""
        assert self.row_costs is not None
        cheapest = self.row_costs.min(axis=1)
        return float(cheapest.min()), float(self.weights @ (self.row_costs.max(axis=1) - cheapest))

    @property
    def measure(self) -> str:
        return "error" if self.row_costs is None else "cost"


def from_one_hot(y: Any) -> Any:
    """Class indices for one-hot rows, and any other y as it is."""
    if isinstance(y, list | tuple) and not (y and np.ndim(y[0])):
        return y
    rows = np.asarray(y)
    if rows.ndim == 2 and rows.shape[1] > 1 and np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all():
        return rows.argmax(axis=1)
    return y


def encode_labels(y: Array) -> tuple[Array, Array]:
    """The sorted labels, in y's own type, and each row's index among them."""
    if pair := two_numbers(y):
        return pair
    labels, codes = encode(y, "y", "Fill in the missing (NaN) labels, or drop those rows.")
    classes = np.empty(len(labels), y.dtype)
    classes[codes] = y
    if y.dtype.kind == "f":
        fractional = (classes != np.round(classes)).any()
        many = len(classes) > min(max(len(y) / 2, 3), _MOST_FRACTIONAL_CLASSES)
        if (fractional and many) or np.isinf(classes).any():
            raise ValueError(
                "Unknown label type: continuous. y holds measurements or infinity, not classes. "
                "Use ERMRegressor, or bin the values."
            )
    if len(classes) > (most := min(max(len(y) // 2, _ALWAYS_ALLOWED_CLASSES), _MOST_CLASS_CELLS // len(y))):
        raise ValueError(
            f"y has {len(classes):,} classes, and the limit for {len(y):,} rows is {most:,}. "
            "Check that it is the right column, or merge rare classes."
        )
    return classes, codes
