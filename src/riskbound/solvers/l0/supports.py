"""Fits that may use only some coefficients, their *support*: an (n_outputs, n_columns) array of booleans."""

from dataclasses import dataclass, replace

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty
from riskbound.solvers.penalised import minimise
from riskbound.solvers.records import Goal, Solution


@dataclass(frozen=True)
class Budget:
    """The ``price`` of each non-zero coefficient, and the ``most`` that there may be."""

    price: float
    most: int


@dataclass(frozen=True, eq=False)
class Restriction:
    """The ``risk`` on a support's columns, with the ``places`` and the ``allowed`` ones of its parameters."""

    risk: EmpiricalRisk
    places: Array
    allowed: Array

    @classmethod
    def of(cls, risk: EmpiricalRisk, support: Array) -> "Restriction":
        columns = np.flatnonzero(support.any(axis=0))
        places = risk.places(columns)
        allowed = np.ones((risk.n_outputs, len(places)), bool)
        allowed[:, : len(columns)] = support[:, columns]
        return cls(risk.columns(columns), places, allowed)

    def narrow(self, params: Array) -> Array:
        return np.where(self.allowed, params[:, self.places], 0.0)

    def widen(self, params: Array, width: int) -> Array:
        wide = np.zeros((len(params), width))
        wide[:, self.places] = params
        return wide

    def safe_start(self, params: Array) -> Array:
        """The allowed part of ``params``, unless it does worse than no coefficients at all."""
        origin, start = self.risk.at(self.risk.origin()), self.narrow(params)
        return start if origin.moved_to(start).value < origin.value else origin.params


def fit_support(risk: EmpiricalRisk, support: Array, budget: Budget, goal: Goal, start: Array) -> Solution:
    """The best model with this support. Its objective includes the price of its coefficients."""
    part = Restriction.of(risk, support)
    best = minimise(part.risk, NormPenalty(), goal, part.safe_start(start), part.allowed)
    coef = np.zeros(support.shape)
    coef[:, support.any(axis=0)] = best.coef
    return replace(best, coef=coef, objective=best.objective + budget.price * int(np.count_nonzero(coef)))
