"""One fit with fixed settings: from a space, rows and targets to a fitted space."""

import copy
import math
from dataclasses import dataclass

import numpy as np

from riskbound import solvers
from riskbound.estimators.targets import Targets
from riskbound.losses import Loss, Perceptron
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty, Penalty
from riskbound.spaces.base import Descent, FeatureSpace, Matrix, NonlinearSpace, Space
from riskbound.threads import own_threads


@dataclass(frozen=True)
class Fit:
    """A fitted space, with what the optimiser has to say of it."""

    space: Space
    objective: float
    gap: float
    n_iter: int
    engine: str
    warning: str | None = None


@dataclass(frozen=True)
class Recipe:
    """All the settings of a fit, but for the loss, which travels with the targets."""

    space: Space
    penalty: Penalty
    alpha: float
    radius: float | None = None
    fit_intercept: bool = True
    tol: float | None = None
    max_iter: int | None = None
    n_jobs: int | None = None
    seed: int = 0

    def obstacle(self, loss: Loss) -> str | None:
        """Why this space cannot be trained with this loss and penalty, if it cannot."""
        if isinstance(self.space, FeatureSpace):
            return None
        name = type(self.space).__name__
        if self.radius is not None or not isinstance(self.penalty, NormPenalty):
            return (
                f"{name} has no fixed set of coefficients to count or constrain. Use penalty 'l2', 'l1' or "
                "'elasticnet' with alpha, or keep this penalty with space='linear' or 'rbf'."
            )
        if follows_perceptron_rule(loss):
            return (
                f"The zero function minimises the perceptron loss, and its rule cannot train {name}. "
                "Use loss='hinge', or space='linear' or 'rbf'."
            )
        return None

    def train(self, X: Matrix, targets: Targets) -> Fit:
        """Fit a copy of the space."""
        space = copy.copy(self.space)
        if isinstance(space, FeatureSpace):
            return self.solve(space, self.features(space, X, targets), targets)
        assert isinstance(space, NonlinearSpace)
        objective = space.train(X, self.descent(targets))
        return Fit(space, objective, math.nan, space.n_steps_, space.engine)

    def features(self, space: FeatureSpace, X: Matrix, targets: Targets) -> Matrix:
        """Fit the space's feature map, and apply it."""
        if self.n_jobs is None:
            return space.fit_transform(X, targets.values, targets.weights, self.seed)
        with own_threads(self.n_jobs):
            return space.fit_transform(X, targets.values, targets.weights, self.seed)

    def solve(
        self, space: FeatureSpace, features: Matrix, targets: Targets, start: solvers.Solution | None = None
    ) -> Fit:
        """Find the coefficients of these features, and leave them in the space."""
        solution = solvers.solve(
            self.risk(features, targets),
            self.penalty,
            self.alpha,
            self.radius,
            tol=self.tol,
            max_iter=self.max_iter,
            start=start,
            seed=self.seed,
        )
        space.adopt(solution.coef, targets.settled(solution.intercept))
        return Fit(
            space, solution.objective, solution.gap, solution.n_iter, solution.engine, solution.warning
        )

    def risk(self, features: Matrix, targets: Targets) -> EmpiricalRisk:
        """The empirical risk of linear models of these features."""
        return EmpiricalRisk.of(features, targets.terms(), self.fit_intercept, self.n_jobs, self.seed)

    def descent(self, targets: Targets) -> Descent:
        """The problem for a space that trains itself, starting from the best constant."""
        assert isinstance(self.penalty, NormPenalty)
        terms = targets.terms()
        constant = np.zeros(terms.n_outputs)
        if self.fit_intercept and terms.loss.convex:
            blank = self.risk(np.zeros((len(targets.values), 1)), targets)
            constant = solvers.solve(blank, NormPenalty(l2=1.0), 1.0, tol=1e-4).intercept
        elif self.fit_intercept and not targets.discrete:
            constant += np.median(targets.values)
        return Descent(terms, constant, self.penalty.times(self.alpha), self.seed, self.n_jobs)


def follows_perceptron_rule(loss: Loss) -> bool:
    """Whether the loss is the perceptron's, in any multiclass form."""
    return isinstance(getattr(loss, "margin_loss", loss), Perceptron)
