"""What solvers are asked for, and what they return."""

import math
from dataclasses import dataclass

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Point


@dataclass(frozen=True)
class Goal:
    """When to stop: at a gap of ``tol`` times the objective, or after ``max_iter`` steps."""

    tol: float
    max_iter: int

    def allowance(self, risk: EmpiricalRisk, objective: float) -> float:
        """The gap that is small enough."""
        return self.tol * max(objective, risk.floor)


@dataclass(frozen=True)
class Step:
    """An engine's progress.

    Attributes
    ----------
    point : Point
        Where it stands. The slopes there are the dual variables from which the gap is proven.
    decrement : float
        The fall in the objective that the step's linear model promised.
    smoothed : bool
        Whether the point belongs to the risk with its kinks rounded.
    skipped : int
        How many steps before this one were not reported.
    """

    point: Point
    decrement: float = math.inf
    smoothed: bool = False
    skipped: int = 0

    @property
    def value(self) -> float:
        """The true risk."""
        return self.point.unsmoothed[0] if self.smoothed else self.point.value

    @property
    def slack(self) -> float:
        """The part of the gap that is due to rounding the kinks."""
        return self.point.unsmoothed[1] if self.smoothed else 0.0


@dataclass(frozen=True, eq=False)
class Solution:
    """A fitted linear model.

    Attributes
    ----------
    coef : (n_outputs, n_columns) array
    intercept : (n_outputs,) array
    objective : float
        The mean loss, plus the penalty unless the form is constrained.
    gap : float
        A proven upper bound on ``objective`` less the minimum, or NaN where there is no proof.
    warning : str or None
        Why the goal was missed, and what to do.
    """

    coef: Array
    intercept: Array
    objective: float
    gap: float
    n_iter: int
    engine: str
    warning: str | None = None
