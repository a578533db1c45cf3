"""Paths and large L1 fits: every engine's objective and gap, against independent optima."""

import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from operator import mul

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import ElasticNet, Ridge, lars_path

from riskbound import losses
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import named_penalty
from riskbound.solvers import largest_alpha, paths, solve, solve_path
from riskbound.solvers.l1 import models, proximal, pulls
from tests.solvers.problems import LOSSES, STORAGES, Problem, assert_optimal

L1 = named_penalty("l1")
QUICK = ("squared", "squared_margin", "logistic", "softmax", "hinge")


@pytest.fixture
def few_candidates(monkeypatch):
    """Screen even small problems, and so tightly that columns are missed."""
    monkeypatch.setattr(pulls, "_SPARE_COLUMNS", 3)
    monkeypatch.setattr(pulls, "_FEWEST_SPARE", 1)
    monkeypatch.setattr(pulls, "_LEAST_DRIFT", 1e-3)
    monkeypatch.setattr(proximal, "_SPARE_COLUMNS", 3)


@pytest.mark.usefixtures("few_candidates")
@pytest.mark.parametrize("penalty", ["l1", "elasticnet"])
@pytest.mark.parametrize(
    "loss", [k if k in QUICK else pytest.param(k, marks=pytest.mark.slow) for k in LOSSES]
)
def test_screened_path_matches_cvxpy(loss, penalty):
    problem = Problem(loss, weighted=True, n_rows=24, n_columns=60)
    alphas = [5.0, 0.2, 0.15, 0.03, 0.1]
    for storage in STORAGES.values():
        solutions = solve_path(problem.risk(storage), named_penalty(penalty), alphas)
        for alpha, solution in zip(alphas, solutions, strict=True):
            assert_optimal(problem, solution, penalty, alpha)


@pytest.mark.usefixtures("few_candidates")
def test_a_column_that_the_forecast_misses_is_caught():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 40)), random.normal(size=200)
    X[:, 0] = y + X[:, 1]
    X[:, 1] -= X[:, 1] @ y / (y @ y) * y  # of no use until column 0 is in
    X[:, 2:] += 0.1 * y[:, None]
    risk = squares_risk(X, y)
    (solution,) = solve_path(risk, L1, [0.3])
    peer = ElasticNet(0.15, l1_ratio=1, tol=1e-12).fit(X, y)
    assert peer.coef_[1] < 0
    np.testing.assert_allclose(solution.coef[0], peer.coef_, atol=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("loss", ["squared", "squared_margin"])
def test_path_on_compressed_rows_matches_cvxpy(loss, penalty, intercept):
    problem, alphas = Problem(loss, weighted=True, intercept=intercept), [5.0, 0.3, 0.02, 1e-9]
    for storage in STORAGES.values():
        solutions = solve_path(problem.risk(storage), named_penalty(penalty), alphas)
        for alpha, solution in zip(alphas, solutions, strict=True):
            assert_optimal(problem, solution, penalty, alpha)


@pytest.mark.usefixtures("few_candidates")
@pytest.mark.parametrize("explicit", [True, False])
@pytest.mark.parametrize("loss", ["squared", "logistic", "softmax"])
def test_rows_that_are_not_in_memory_give_the_same_optimum(loss, explicit, monkeypatch):
    if not explicit:
        monkeypatch.setattr(models, "LARGEST_EXPLICIT", 0)
    problem = Problem(loss, weighted=True, n_rows=24, n_columns=60)
    risk = replace(problem.risk(sparse.csr_array), whole=None)
    for alpha, solution in zip([0.2, 0.03], solve_path(risk, L1, [0.2, 0.03]), strict=True):
        assert_optimal(problem, solution, "l1", alpha)


def squares_risk(X, y):
    return EmpiricalRisk.of(X, losses.Squared().bind(y, np.full(len(y), 1 / len(y))))


def objective(X, y, coef, intercept, alpha, l1_ratio=1.0):
    size = l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) * coef @ coef
    return np.mean((y - X @ coef - intercept) ** 2) + alpha * size


def awkward(kind, X, random):
    rows, columns = X.shape
    if kind == "duplicate and constant":
        return np.column_stack([X, X[:, :9], -X[:, :3], np.zeros(rows), np.full(rows, 7.0)])
    if kind == "unscaled":
        return (X + 100 * random.random(columns)) * 10 ** random.uniform(-2, 2, columns)
    return X.astype(np.float32) if kind == "float32" else X


@pytest.mark.parametrize("kind", ["plain", "duplicate and constant", "unscaled", "float32"])
@pytest.mark.parametrize("shape", [(70, 1500), (600, 30)])
def test_lasso_path_follows_least_angle_regression(shape, kind):
    random = np.random.default_rng(0)
    X = random.normal(size=shape) + random.normal(size=(shape[0], 1))
    y = X[:, :8] @ random.normal(size=8) + random.normal(size=shape[0]) + 50
    X = awkward(kind, X, random)
    distinct = X[:, : shape[1]].astype(float)
    centred = distinct - distinct.mean(axis=0)
    knots, _, corners = lars_path(centred, y - y.mean(), method="lasso", max_iter=60)
    alphas = 2 * knots[:-1]
    risk = squares_risk(X, y)
    assert largest_alpha(risk, L1) == pytest.approx(alphas[0])
    for alpha, corner, solution in zip(alphas, corners.T, solve_path(risk, L1, alphas), strict=False):
        reached = objective(X.astype(float), y, solution.coef[0], solution.intercept, alpha)
        assert solution.objective == pytest.approx(reached, rel=1e-9)
        assert reached - objective(centred, y, corner, y.mean(), alpha) <= solution.gap + 1e-11 * reached
        assert solution.gap <= 1e-6 * reached
        assert np.count_nonzero(solution.coef) <= np.count_nonzero(corner) + 13


def test_a_nearly_exact_fit_is_proven_on_the_true_rows():
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(300, 4)), np.eye(3)[np.arange(300) % 3]])
    y = X @ np.arange(7.0) + 1e-4 * random.normal(size=300)
    alphas = np.geomspace(1, 1e-7, 8)
    for alpha, solution in zip(alphas, solve_path(squares_risk(X, y), L1, alphas), strict=True):
        reached = objective(X, y, solution.coef[0], solution.intercept, alpha)
        assert solution.objective == pytest.approx(reached, rel=1e-7)
        assert solution.gap <= 1e-6 * reached


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_large_sparse_working_sets_match_scikit_learn(l1_ratio, monkeypatch):
    monkeypatch.setattr(proximal, "_SPARSE_FROM_LASTING", 100)
    random = np.random.default_rng(0)
    X = sparse.random_array((1500, 3000), density=0.01, format="csr", rng=random)
    y = X[:, :300] @ random.normal(size=300) + 0.3 * random.normal(size=1500)
    risk, penalty = squares_risk(X, y), named_penalty("elasticnet", l1_ratio)
    alphas = largest_alpha(risk, penalty) * np.geomspace(1, 0.05, 12)
    strength = alphas[-1] * (1 - l1_ratio / 2)
    peer = ElasticNet(strength, l1_ratio=alphas[-1] * l1_ratio / 2 / strength, tol=1e-10).fit(X, y)
    least = objective(X, y, peer.coef_, peer.intercept_, alphas[-1], l1_ratio)
    for solution in list(solve_path(risk, penalty, alphas))[-1], solve(risk, penalty, alphas[-1]):
        reached = objective(X, y, solution.coef[0], solution.intercept, alphas[-1], l1_ratio)
        assert reached - least <= solution.gap + 1e-13 <= 1e-6 * reached
        assert np.count_nonzero(solution.coef) == pytest.approx(np.count_nonzero(peer.coef_), rel=0.01)


def test_softmax_survives_a_single_precision_hessian():
    problem = Problem("softmax", n_rows=1500, n_columns=40)
    for seed in range(3):
        solution = solve(replace(problem, seed=seed).risk(), L1, 1e-3)
        assert solution.warning is None
        assert solution.gap <= 1e-6 * solution.objective


@pytest.mark.slow
def test_short_dense_paths_and_tiny_ones_never_load_the_compiler():
    script = """
import sys, numpy as np, riskbound as rb
from scipy import sparse
X = np.random.default_rng(0).normal(size=(200, 2000))
rb.path(X, X[:, 0] > 0, "logistic", alphas=5)
rb.path(sparse.csr_array(X[:, :10]), X[:, 0], alphas=5)
rb.ERMRegressor(penalty="l0", radius=3).fit(X, X[:, 0])
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_slopes_that_overflow_do_not_pass_the_check_on_other_columns():
    random = np.random.default_rng(0)
    X = random.normal(size=(30, 800))
    y = X[:, 0] + random.normal(size=30)
    with np.errstate(all="ignore"):
        solution = next(solve_path(squares_risk(X, y), named_penalty("elasticnet", 1e-320), [10.0]))
    peer = Ridge(alpha=30 * 10.0).fit(X, y)
    assert (
        solution.objective - objective(X, y, peer.coef_, peer.intercept_, 10.0, 0.0) <= solution.gap + 1e-14
    )


def test_candidates_may_be_nearly_all_the_sparse_columns():
    y = np.r_[np.full(601, 2.0), np.ones(1202)]
    terms = losses.Squared().bind(y, np.full(len(y), 1 / len(y)))
    risk = EmpiricalRisk.of(sparse.eye_array(len(y), format="csr"), terms, fit_intercept=False)
    *_, solution = solve_path(risk, L1, 2 / len(y) * np.array([1.5, 0.1]))
    np.testing.assert_allclose(solution.coef[0], y - 0.1, atol=1e-4)


@pytest.mark.parametrize("n_alphas", [19, 20])
def test_gaps_allow_for_the_rounding_of_large_targets(n_alphas, monkeypatch):
    monkeypatch.setattr(paths, "_COMPILED_FROM_ENTRIES", 0)
    monkeypatch.setattr(paths, "_MOST_COMPRESSED", 0)
    random = np.random.default_rng(0)
    x = random.normal(size=64)
    y = 1e3 * x + random.normal(size=64)
    xx, xy, yy = (sum(map(mul, map(Fraction, a), map(Fraction, b))) / 64 for a, b in [(x, x), (x, y), (y, y)])
    risk = EmpiricalRisk.of(x[:, None], losses.Squared().bind(y, np.full(64, 1 / 64)), fit_intercept=False)
    alphas = np.geomspace(1e-3, 1e-4, n_alphas)
    for alpha, solution in zip(alphas, solve_path(risk, L1, alphas), strict=True):
        minimum = yy - (xy - Fraction(alpha) / 2) ** 2 / xx
        assert Fraction(solution.objective) - minimum <= Fraction(solution.gap)
