"""How costs enter a classifier, and how its scores become probabilities and decisions."""

from dataclasses import dataclass

import numpy as np

from riskbound.arrays import Array
from riskbound.losses import MarginLoss, MulticlassLoss
from riskbound.losses.forms import multiclass_form

COST_ROUTES = ("auto", "probabilities", "surrogate")


def cost_route(loss: MarginLoss | MulticlassLoss, route: str, matrix: bool, per_row: bool) -> str | None:
    """The route that costs take, "probabilities" or "surrogate", or None if there are no costs."""
    if route not in COST_ROUTES:
        raise ValueError(f"cost_route must be one of {', '.join(COST_ROUTES)}, not {route!r}.")
    if matrix and per_row:
        raise ValueError("Give either costs or sample_costs, not both.")
    if not (matrix or per_row):
        return None
    if route == "auto":
        made_for_costs = isinstance(loss, MulticlassLoss) and loss.takes_costs
        route = "surrogate" if per_row or made_for_costs or not loss.proper else "probabilities"
    if route == "surrogate" and isinstance(loss, MulticlassLoss) and not loss.takes_costs:
        raise ValueError(
            f"{loss!r} has no place for costs. Use a margin loss such as 'logistic' or 'hinge', "
            "or SumToZero of one."
        )
    if route == "probabilities" and per_row:
        raise ValueError("The costs of new rows are unknown, so sample_costs needs cost_route='surrogate'.")
    if route == "probabilities" and not loss.proper:
        raise ValueError(f"{loss!r} gives no probabilities. Use loss='logistic', or cost_route='surrogate'.")
    return route


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """What a classifier does with its scores, which are (n_rows, n_outputs).

    Attributes
    ----------
    loss : MarginLoss or MulticlassLoss
        The loss that is minimised.
    route : {"probabilities", "surrogate"} or None
    costs : ndarray of shape (n_classes, n_classes) or None
    """

    loss: MarginLoss | MulticlassLoss
    route: str | None = None
    costs: Array | None = None

    @classmethod
    def of(
        cls, loss: MarginLoss | MulticlassLoss, n_classes: int, route: str | None, costs: Array | None
    ) -> "DecisionRule":
        """The rule for a loss as the caller named it."""
        return cls(loss if n_classes == 2 else multiclass_form(loss, route == "surrogate"), route, costs)

    @property
    def has_probabilities(self) -> bool:
        """Costs in the surrogate shift its minimiser, so that the link no longer gives probabilities."""
        return self.loss.proper and self.route != "surrogate"

    def probabilities(self, scores: Array) -> Array:
        if isinstance(self.loss, MulticlassLoss):
            return self.loss.probabilities(scores)
        return np.column_stack([self.loss.probability(-scores[:, 0]), self.loss.probability(scores[:, 0])])

    def decide(self, scores: Array) -> Array:
        """The index of the class to predict. A tie goes to the first."""
        if self.route == "probabilities":
            return (self.probabilities(scores) @ self.costs).argmin(axis=1)
        if scores.shape[1] == 1:
            return (scores[:, 0] > 0).astype(np.intp)
        return scores.argmax(axis=1)
