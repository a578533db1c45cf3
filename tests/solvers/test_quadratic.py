"""Each way to minimise a quadratic plus an L1 norm, against the conditions for optimality."""

import numpy as np
import pytest
from scipy import sparse

from riskbound import losses
from riskbound.designs import as_design
from riskbound.objective import EmpiricalRisk, Hessian
from riskbound.solvers.l1.accelerated import AcceleratedDescent
from riskbound.solvers.l1.active_set import ActiveSet, Factor
from riskbound.solvers.l1.coordinates import CoordinateDescent


def model_of(kind, X, weights, intercept):
    if kind == "coordinates":
        return CoordinateDescent(as_design(sparse.csr_array(X), intercept).by_columns(), 2 * weights)
    risk = EmpiricalRisk.of(X, losses.Squared().bind(np.zeros(len(X)), weights), intercept)
    hessian = Hessian.at(risk.at(risk.origin()))
    return ActiveSet(hessian.matrix()) if kind == "active set" else AcceleratedDescent(hessian)


def violation(x, start, gradient, hessian, l1):
    pull = gradient + hessian @ (x - start)
    return np.where(x, np.abs(pull + l1 * np.sign(x)), np.abs(pull) - l1).max()


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l2", [0.0, 0.05])
@pytest.mark.parametrize("kind", ["active set", "coordinates", "accelerated"])
def test_minimiser_is_optimal_from_any_start(kind, l2, intercept):
    random = np.random.default_rng(0)
    X = random.normal(0.5, size=(200, 90)) * (random.random((200, 90)) < 0.3)
    X[:, 5], X[:, 6] = 0.0, X[:, 7]
    weights = random.dirichlet(np.ones(200))
    full = np.column_stack([X, np.ones(200)]) if intercept else X
    penalised = np.arange(full.shape[1]) < 90
    hessian = 2 * (full.T * weights) @ full + np.diag(l2 * penalised)
    model = model_of(kind, X, weights, intercept)
    for strength in (0.1, 0.005, 0.03):
        start = random.normal(size=len(hessian)) * (random.random(len(hessian)) < 0.5)
        gradient = hessian @ start - 2 * (weights * random.normal(size=200)) @ full
        x = model.minimiser(start, gradient, strength * penalised, l2 * penalised, 1e-8)
        assert violation(x, start, gradient, hessian, strength * penalised) < 1e-7
        assert x[5] == 0


@pytest.mark.parametrize("seed", range(3))
def test_active_set_is_exact_when_columns_outnumber_rows(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(50, 300)) + random.normal(size=(50, 1))
    hessian, gradient = X.T @ X / 50, X.T @ random.normal(size=50) / 50
    zero, l1 = np.zeros(300), np.full(300, 1e-4)
    x = ActiveSet(hessian.copy()).minimiser(zero, gradient, l1, zero, 0.0)
    assert violation(x, zero, gradient, hessian, l1) < 1e-10
    assert np.count_nonzero(x) <= 50


def test_factor_follows_its_members():
    random = np.random.default_rng(0)
    root = random.normal(size=(200, 150))
    factor = Factor(root.T @ root)
    factor.upper[:] = np.nan
    for _ in range(12):
        factor.append(random.permutation(np.setdiff1d(np.arange(150), factor.members))[:25])
        factor.remove(np.isin(factor.members, random.choice(factor.members, random.integers(1, 20))))
        block, vector = factor.matrix[np.ix_(factor.members, factor.members)], random.normal(size=150)
        np.testing.assert_allclose(
            block @ factor.solve(vector[: len(block)]), vector[: len(block)], atol=1e-9
        )


@pytest.mark.parametrize("index_type", [np.int32, pytest.param(np.int64, marks=pytest.mark.slow)])
def test_storage_by_columns_gives_the_same_products(index_type):
    random = np.random.default_rng(0)
    matrix = sparse.random_array((3000, 60), density=0.05, format="csr", rng=random)
    matrix.indices, matrix.indptr = matrix.indices.astype(index_type), matrix.indptr.astype(index_type)
    design, dense = as_design(matrix, True).by_columns(), as_design(matrix.toarray(), True)
    for product, count in [("correlate", 1), ("correlate", 9), ("square_sums", 2), ("grams", 2)]:
        weights = random.random((count, 3000))
        np.testing.assert_allclose(getattr(design, product)(weights), getattr(dense, product)(weights))
