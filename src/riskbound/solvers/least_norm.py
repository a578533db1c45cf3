"""Picking one minimiser out of many, when columns are collinear and nothing is penalised."""

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import EmpiricalRisk, Shard
from riskbound.solvers.directions import LARGEST_FACTORED


def least_norm(risk: EmpiricalRisk, params: Array) -> Array:
    """The parameters with the same scores and the smallest coefficients, as a vanishing L2 penalty gives."""
    if not 0 < risk.n_columns <= LARGEST_FACTORED:
        return params
    gram = risk.shards.sum(_gram)
    scale = 1 / np.sqrt(np.where(gram.diagonal() > 1e-290, gram.diagonal(), 1.0))
    eigenvalues, eigenvectors = np.linalg.eigh(gram * scale * scale[:, None])
    idle = eigenvectors[:, eigenvalues <= 1e-15 * len(gram) * eigenvalues[-1]] * scale[:, None]
    if not idle.size:
        return params
    amounts = np.linalg.lstsq(idle[: risk.n_columns], risk.coef(params).T)[0]
    smaller = params - (idle @ amounts).T
    # Columns that are only nearly collinear do carry something, and must keep it.
    before, after = risk.at(params).value, risk.at(smaller).value
    return smaller if after <= before + 1e-12 * max(before, risk.floor) else params


def _gram(shard: Shard) -> Array:
    return shard.design.grams(shard.terms.weights.sum(axis=0, keepdims=True))[0]
