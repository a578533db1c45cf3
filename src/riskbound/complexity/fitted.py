"""Each uniform bound, applied to a fitted model and its training rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from riskbound.certificates import Certificate, evaluation

from .averages import rademacher
from .bounds import FIXED_CLASS, finite_deviation, growth_deviation, rademacher_deviation, vc_deviation
from .claims import Claim, Deviation
from .exact import ExactClassifier
from .families import family, log_linear_growth
from .reading import NotApplicable, read_scores, steps_of
from .scale import Geometry, LipschitzLoss, Shell, fixed_features

LOG_FLOATS = 64 * math.log(2)
DRAWS = 128


@dataclass(frozen=True)
class Evidence:
    """What one bound needs beyond the claim: the class in words, and its deviation.

    ``fit`` replaces the empirical risk where the bound goes through a larger loss.
    """

    description: str
    deviation: Deviation
    fit: float | None = None


class Fitted:
    """A model and its losses on its training rows. ``regression`` is passed to `evaluation.distance`."""

    def __init__(self, model: Any, X: Any, y: Any, claim: Claim, **regression: Any) -> None:
        self.model, self.X, self.y, self.power = model, X, y, regression.get("power", 1)
        self.costs = getattr(steps_of(model)[-1], "costs", None)
        predictions = model.predict(X)
        self.labels = evaluation.pair_labels(y, predictions, model.classes_) if is_classifier(model) else None
        if self.labels is None:
            losses = evaluation.distance(y, predictions, **regression)
        elif self.costs is None:
            losses = evaluation.zero_one(self.labels.truth, self.labels.predicted)
        else:
            losses = evaluation.cost(y, predictions, self.costs, model.classes_)
        self.n, self.empirical_risk, self.scale = (
            len(losses.values),
            float(losses.values.mean()),
            losses.scale,
        )
        self.claim = replace(claim, loss_range=self.scale.loss_range, quantity=self.scale.quantity)

    def certify(self, method: str, evidence: Evidence) -> Certificate:
        assumptions = [f"{FIXED_CLASS}: {evidence.description}.", *self.scale.assumptions]
        if self.labels is not None:
            assumptions.append(f"No label can occur beyond the {len(self.labels.classes)} in these rows.")
        if getattr(steps_of(self.model)[-1], "column_means_", None) is not None:
            assumptions.append("No input is missing, as none is in these rows.")
        fit = self.empirical_risk if evidence.fit is None else evidence.fit
        certificate = self.claim.certify(fit, self.n, evidence.deviation, method, *assumptions)
        observed = certificate.empirical_risk if evidence.fit is None else self.empirical_risk
        certificate = replace(certificate, cap=self.scale.cap, target_range=self.scale.target_range)
        return replace(certificate, empirical_risk=observed, baseline=self._baseline())

    def _baseline(self) -> float | None:
        """The error of always giving the commonest label, where the claim is about error."""
        if self.labels is None or self.costs is not None or self.claim.kind != "risk":
            return None
        return float(1 - np.bincount(self.labels.truth).max() / self.n)

    def finite_of(self, description: str, log_size: float) -> Evidence:
        return Evidence(description, finite_deviation(self.n, log_size, self.claim.width))

    def vc_of(self, description: str, dimension: int) -> Evidence:
        if self.costs is not None or len(self.model.classes_) > 2:
            raise NotApplicable("It is for the error of a classifier with two classes.")
        return Evidence(f"{description}, of VC dimension {dimension:,}", vc_deviation(self.n, dimension))

    def growth_of(self, description: str, log_labelings: float) -> Evidence:
        return Evidence(description, growth_deviation(self.n, log_labelings, self.claim.width))


class FittedExact(Fitted):
    """An `ExactClassifier`. Each bound is a method, which may raise `NotApplicable`."""

    def __init__(self, model: Any, X: Any, y: Any, claim: Claim) -> None:
        if claim.kind != "risk":  # the model itself may have minimised a weighted error
            claim = replace(claim, minimum_empirical_risk=clone(model).fit(X, y).empirical_risk_)
        super().__init__(model, X, y, claim)

    def finite(self) -> Evidence:
        if not isinstance(self.model.hypotheses, str):
            size = len(self.model.hypotheses)
            return self.finite_of(f"a list of {size:,} functions", math.log(size))
        cuts = 2 if self._name == "intervals" else 1
        log_size = math.log(2 * self.model.n_features_in_) + cuts * LOG_FLOATS
        return self.finite_of(f"{self._name} whose cuts are 64-bit numbers", log_size)

    def vc(self) -> Evidence:
        return self.vc_of(self._name, family(self._name).vc_dimension(self.model.n_features_in_))

    def growth(self) -> Evidence:
        labelings = family(self._name).growth(self.n, self.model.n_features_in_)
        return self.growth_of(self._name, math.log(labelings))

    def rademacher(self) -> Evidence:
        if isinstance(self.model.hypotheses, str):
            complexity, description = rademacher(self._name, self.X, draws=DRAWS), self._name
        else:
            wrong = [np.ravel(rule(self.X)) != np.ravel(self.y) for rule in self.model.hypotheses]
            complexity = rademacher(np.where(wrong, np.int8(1), np.int8(-1)), draws=DRAWS)
            description = self.finite().description
        # Values of ±1 have twice the complexity of the 0-1 losses.
        return Evidence(description, rademacher_deviation(self.n, complexity, lipschitz=0.5))

    def sparse(self, *_: object) -> Evidence:
        raise NotApplicable("It is for linear scores.")

    l1 = covering = sparse

    @property
    def _name(self) -> str:
        if not isinstance(self.model.hypotheses, str):
            raise NotApplicable("For a list of functions, the finite-class bound takes its place.")
        return self.model.hypotheses


class FittedLinear(Fitted):
    """A model whose scores are linear in fixed features. Each bound may raise `NotApplicable`."""

    def __init__(self, model: Any, X: Any, y: Any, claim: Claim, **regression: Any) -> None:
        self.scores = scores = read_scores(model, X)
        super().__init__(model, X, y, claim, **regression)
        if self.labels is not None and self.costs is None:
            highest = scores.values[:, 0] > 0 if len(scores.coef) == 1 else scores.values.argmax(axis=1)
            if not np.array_equal(highest, self.labels.predicted):
                raise NotApplicable("The model does not predict the class with the highest score.")

    def finite(self) -> Evidence:
        fixed_features(self.scores)
        count = self.scores.coef.size + self.scores.intercept.size
        return self.finite_of(f"linear scores given by {count:,} numbers of 64 bits", count * LOG_FLOATS)

    def vc(self) -> Evidence:
        d = self._dimension()
        return self.vc_of(f"half-spaces in {d:,} features", d + 1)

    def growth(self) -> Evidence:
        d = self._dimension()
        log_labelings = log_linear_growth(self.n, d, len(self.model.classes_))
        return self.growth_of(f"linear rules in {d:,} features", log_labelings)

    def sparse(self, most: int | None = None) -> Evidence:
        """Rules on any ``most`` features. By default that number is read from the fit, and paid for."""
        d, used = self._dimension(), int(self.scores.coef.any(axis=0).sum())
        self._check_kind()
        if not self.scores.fixed_support:
            raise NotApplicable("The monomials are those of columns that were rescaled by these rows.")
        if most is None and used == d:
            raise NotApplicable("No feature has a coefficient of zero.")
        k, share = (used, 1 / ((used + 1) * (used + 2))) if most is None else (min(most, d), 1.0)
        if used > k:
            raise NotApplicable(f"The model uses {used} features, not at most {k}.")
        log_supports = math.lgamma(d + 1) - math.lgamma(k + 1) - math.lgamma(d - k + 1)
        log_labelings = log_supports + log_linear_growth(self.n, k, len(self.model.classes_))
        found = self.growth_of(f"linear rules in any {k:,} of {d:,} features", log_labelings)
        return replace(found, deviation=lambda delta: found.deviation(delta * share))

    def rademacher(self) -> Evidence:
        return self._best_shell(Geometry.euclidean(self.scores), LipschitzLoss.contraction)

    def l1(self) -> Evidence:
        return self._best_shell(Geometry.l1(self.scores), LipschitzLoss.contraction)

    def covering(self, bound: Callable[..., float]) -> Evidence:
        fixed_features(self.scores)
        return self._best_shell(Geometry.euclidean(self.scores), partial(LipschitzLoss.covering, bound=bound))

    def within(self, geometry: Geometry, radius: float) -> Evidence:
        """The margin bound at a radius that was fixed beforehand, so that only the intercept is paid for."""
        loss = self._loss()
        to_edge = radius / geometry.norm if geometry.norm else 1.0
        shells = (loss.shell(radius, 1.0, stretch) for stretch in (min(to_edge, 1.0), to_edge))
        return self._least(_in_shell(loss, geometry, shell, LipschitzLoss.contraction) for shell in shells)

    def _best_shell(self, geometry: Geometry, complexity: Callable[..., float]) -> Evidence:
        self._check_kind()
        loss = self._loss()
        return self._least(_in_shell(loss, geometry, shell, complexity) for shell in loss.shells(geometry))

    def _least(self, found: Iterable[Evidence]) -> Evidence:
        return min(found, key=lambda each: sum(each.deviation(self.claim.delta), each.fit or 0.0))

    def _check_kind(self) -> None:
        if self.claim.kind != "risk":
            raise NotApplicable("Its class is picked after the fit, so it has no fixed best member.")

    def _dimension(self) -> int:
        """The number of features, for the bounds that count labelings."""
        if self.labels is None:
            raise NotApplicable("It counts labelings, so it is for classifiers.")
        if self.scores.kernel_norm is not None:
            raise NotApplicable("A kernel space has no fixed finite dimension.")
        if self.costs is not None and len(self.scores.coef) > 1:
            raise NotApplicable("With costs and over two classes, decisions need not follow half-spaces.")
        return self.scores.coef.shape[1]

    def _loss(self) -> LipschitzLoss:
        if self.labels is None:
            # |y − f|^p is steepest where it reaches the top of its range, and clipping f steepens nothing.
            lipschitz = self.power * self.claim.width ** (1 - 1 / self.power)
            return LipschitzLoss(self.scores, lipschitz, self.claim.width, self.empirical_risk)
        if self.costs is not None:
            raise NotApplicable("A margin bounds the error, not a cost.")
        return LipschitzLoss.ramp(self.scores, self.labels.truth)


def _in_shell(
    loss: LipschitzLoss, geometry: Geometry, shell: Shell, complexity: Callable[..., float]
) -> Evidence:
    description = (
        f"scores with {geometry.name} at most {shell.radius:.4g} and an intercept of at most "
        f"{shell.intercept:.4g} in size, out of a fixed list of classes that share the failure probability"
    )
    return Evidence(description, loss.deviation(shell, complexity(loss, geometry, shell)), shell.fit)


def read_model(model: Any, X: Any, y: Any, claim: Claim, **regression: Any) -> FittedExact | FittedLinear:
    """The model with its class, or `NotApplicable` if that class was not fixed or is not known."""
    if isinstance(model, ExactClassifier):
        return FittedExact(model, X, y, claim)
    return FittedLinear(model, X, y, claim, **regression)
