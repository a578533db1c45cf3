"""What a certified model is judged by: the cost of its decisions, or its distance from the target."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..certificates import evaluation
from ..certificates.columns import as_numbers, check_range, check_within, encode
from ..certificates.costs import cost_matrix
from ..certificates.evaluation import RowLosses
from ..certificates.samples import Sampling
from ..inequalities.tools import Floats
from .folds import Indices

POWERS = {"absolute": 1, "squared": 2}
ALL_ROWS = slice(None)
Rows = Indices | slice


class Classification:
    """Errors, a matrix of costs, or costs that differ by row. Cost columns follow all the sorted labels."""

    def __init__(self, y: NDArray, costs: Any, sample_costs: Any, loss_range: Any) -> None:
        self.y, self.costs, self.loss_range = y, costs, loss_range
        self.classes, self.codes = encode(y, "y", "Leave out the rows that have no label.")
        if len(self.classes) < 2:
            raise ValueError(
                f"The target has only one class, {self.classes[0]!r}. Add rows of at least one other class."
            )
        if (sample_costs is None) != (loss_range is None):
            raise ValueError(
                "sample_costs and loss_range=(low, high) go together: declare the least and greatest cost "
                "that any row could have. Errors and cost matrices imply their own range."
            )
        self.sample_costs = None if sample_costs is None else as_numbers(sample_costs, "sample_costs")
        if self.sample_costs is not None:
            check_within(self.sample_costs, check_range(loss_range, "loss_range"), "A cost")

    def cap(self, rows: Rows) -> None:
        """Costs are bounded, and need no cap."""

    def losses(self, rows: Rows, predicted: Any, cap: float | None) -> RowLosses:
        """The loss on each of these rows. A label that the model never saw is a mistake like any other."""
        if self.sample_costs is not None:
            return evaluation.row_cost(predicted, self.sample_costs[rows], self.classes, self.loss_range)
        if self.costs is not None:
            return evaluation.cost(self.y[rows], predicted, self.costs, self.classes)
        return evaluation.zero_one(self.y[rows], predicted)

    def best_constant(self, mass: Floats, cap: float | None) -> tuple[Any, float]:
        """The one answer with the least mean loss, and that loss, when rows have these shares."""
        if self.sample_costs is None:
            risks = np.bincount(self.codes, mass) @ cost_matrix(self.costs, self.classes)
        else:
            risks = mass @ self.sample_costs
        return self.classes[risks.argmin()], float(risks.min())


@dataclass(frozen=True)
class Regression:
    """Absolute or squared error, bounded by a declared range of the target or else by a cap."""

    y: Floats
    loss: str
    target_range: Any
    declared_cap: float | None

    def __post_init__(self) -> None:
        if self.loss not in POWERS:
            raise ValueError(f"The certified loss must be 'absolute' or 'squared'; got {self.loss!r}.")
        if np.ptp(self.y) == 0:
            rows = "every row" if len(self.y) > 1 else "the one sample given"
            raise ValueError(f"The target is {self.y[0]:g} in {rows}. Add rows in which it differs.")
        if self.target_range is not None:
            check_within(self.y, check_range(self.target_range, "target_range"), "The target")

    def cap(self, rows: Rows) -> float | None:
        """The cap of a model trained on these rows: unless declared, the loss across their targets' range."""
        if self.target_range is None and self.declared_cap is None:
            return float(np.ptp(self.y[rows])) ** POWERS[self.loss]
        return self.declared_cap

    def losses(self, rows: Rows, predicted: Any, cap: float | None) -> RowLosses:
        """The loss on each of these rows, in the target's units or their square."""
        power = POWERS[self.loss]
        return evaluation.distance(
            self.y[rows], predicted, power=power, target_range=self.target_range, cap=cap
        )

    def above_cap(self, rows: Rows, predicted: Any, cap: float) -> Floats:
        """1 for each row whose loss exceeds the cap, and 0 for the others."""
        return (self.losses(rows, predicted, 2 * cap).values > cap).astype(float)

    def best_constant(self, mass: Floats, cap: float | None) -> tuple[Any, float]:
        """The one answer with the least mean loss, and that loss, when rows have these shares."""
        # The mean or the median is best, unless a declared cap makes a denser part of the range better.
        levels = [0.5] if self.declared_cap is None else np.linspace(0, 1, 101)
        answers = [mass @ self.y, *np.quantile(self.y, levels, weights=mass, method="inverted_cdf")]
        risks = [mass @ self.losses(ALL_ROWS, np.full(len(mass), answer), cap).values for answer in answers]
        return float(answers[np.argmin(risks)]), float(min(risks))


Task = Classification | Regression


def row_masses(sampling: Sampling, rows: int) -> Floats:
    """What each row counts for in the certified mean, up to a common factor."""
    mass = np.ones(rows) if sampling.weights is None else sampling.weights
    if sampling.cluster is not None and sampling.max_cluster_size is None:
        return mass / np.bincount(sampling.cluster)[sampling.cluster]
    return mass
