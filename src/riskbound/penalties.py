"""Penalties on the coefficients. The intercept is never penalised."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from riskbound.arrays import Array

NAMES = ("l2", "l1", "elasticnet", "l0")


@dataclass(frozen=True)
class NormPenalty:
    """l1·‖w‖₁ + l2·‖w‖², which covers the ridge, the lasso and the elastic net."""

    l1: float = 0.0
    l2: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.l1 > 0 or self.l2 > 0)

    def times(self, alpha: float) -> "NormPenalty":
        return NormPenalty(alpha * self.l1, alpha * self.l2)

    def value(self, coef: Array) -> float:
        return float(self.l2 * np.vdot(coef, coef) + (self.l1 * np.abs(coef).sum() if self.l1 else 0.0))

    def prox(self, coef: Array, step: float | Array) -> Array:
        """The w that minimises the penalty plus Σ (w − coef)²/(2·step)."""
        return np.sign(coef) * np.maximum(np.abs(coef) - step * self.l1, 0.0) / (1 + 2 * step * self.l2)

    def conjugate(self, pull: Array) -> float:
        """The most that pull·w can exceed the penalty by."""
        excess = np.maximum(np.abs(pull) - self.l1, 0.0) if self.l1 else pull
        if self.l2:
            return float(np.vdot(excess, excess) / (4 * self.l2))
        return math.inf if excess.any() else 0.0

    def feasible_share(self, pull: Array) -> float:
        """The largest share of ``pull``, up to 1, at which the conjugate is finite."""
        strongest = 0.0 if self.l2 else float(np.abs(pull).max(initial=0.0))
        return 1.0 if strongest <= self.l1 else self.l1 / strongest * (1 - 1e-15)


@dataclass(frozen=True)
class CountPenalty:
    """‖w‖₀, the number of non-zero coefficients."""

    def value(self, coef: Array) -> float:
        return float(np.count_nonzero(coef))


Penalty = NormPenalty | CountPenalty


def named_penalty(name: object, l1_ratio: float = 0.5) -> Penalty:
    """The penalty that an estimator's ``penalty`` and ``l1_ratio`` stand for."""
    match name:
        case "l2":
            return NormPenalty(l2=1.0)
        case "l1":
            return NormPenalty(l1=1.0)
        case "l0":
            return CountPenalty()
        case "elasticnet":
            if not (isinstance(l1_ratio, Real) and 0 <= l1_ratio <= 1):
                raise ValueError(f"l1_ratio must be between 0 and 1, not {l1_ratio!r}.")
            return NormPenalty(float(l1_ratio), 1.0 - l1_ratio)
    raise ValueError(f"{name!r} is not a penalty. Choose one of {', '.join(NAMES)}; alpha=0 turns it off.")
