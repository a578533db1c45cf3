"""The L0 penalty, against enumeration with independent fits."""

import math
import warnings
from functools import cache
from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize

from riskbound import losses
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import CountPenalty
from riskbound.solvers import solve
from riskbound.solvers.l0 import stepwise, subsets
from tests.solvers.problems import LOSSES, MULTICLASS, REFERENCE_ERROR, STORAGES, Problem

L0 = CountPenalty()
QUICK = ("squared", "logistic", "hinge", "quantile", "huber", "softmax")
FORMS = [{"alpha": 0.002}, {"alpha": 0.04}, {"alpha": 9.0}, {"radius": 0}, {"radius": 1}, {"radius": 2.5}]


@cache
def least_risks(problem):
    """The least risk with each number of coefficients, by cvxpy on every support."""
    shape = (3 if problem.loss_name in MULTICLASS else 1, problem.n_columns)
    coef, barred = cp.Variable(shape), cp.Parameter(shape)
    intercept = cp.Variable(shape[0]) if problem.intercept else np.zeros(shape[0])
    stated = cp.Problem(cp.Minimize(problem.mean_loss(coef, intercept)), [cp.multiply(barred, coef) == 0])

    def fit(support):
        barred.value = np.isin(np.arange(coef.size), support, invert=True).reshape(shape).astype(float)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return stated.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)

    return np.array([min(map(fit, combinations(range(coef.size), k))) for k in range(coef.size + 1)])


def minimum(risks, alpha=0.0, radius=math.inf):
    return min(risk + alpha * size for size, risk in enumerate(risks) if size <= radius)


class TwoColumns(Problem):
    def data(self):
        X, y, weights = Problem(self.loss_name, self.weighted).data()
        return X[:, :2], y, weights


@pytest.mark.parametrize(
    "loss", [k if k in QUICK else pytest.param(k, marks=pytest.mark.slow) for k in LOSSES]
)
def test_exact_search_matches_enumeration(loss):
    problem = TwoColumns(loss, True, n_columns=2) if loss in MULTICLASS else Problem(loss, True, n_columns=5)
    tol = 1e-6 if LOSSES[loss][0].smooth else 1e-4
    for form, storage in zip(FORMS, 3 * list(STORAGES.values()), strict=True):
        solution = solve(problem.risk(storage), L0, **form)
        count, best = np.count_nonzero(solution.coef), minimum(least_risks(problem), **form)
        assert solution.engine.startswith("exact")
        assert solution.warning is None
        assert count <= form.get("radius", math.inf)
        stated = problem.objective(solution, "l1") + form.get("alpha", 0) * count
        assert solution.objective == pytest.approx(stated, rel=1e-10)
        assert -REFERENCE_ERROR <= solution.objective - best <= tol * best + REFERENCE_ERROR
        assert not solution.objective - best > solution.gap + REFERENCE_ERROR
        assert solution.gap <= tol * solution.objective or loss not in QUICK


def correlated(n_rows, n_columns, seed, used=4):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns)) + 2 * random.normal(size=(n_rows, 2)) @ random.normal(
        size=(2, n_columns)
    )
    return X, X[:, :used] @ (-1.0) ** np.arange(used) + random.normal(size=n_rows)


def risk_of(X, y, loss=None, intercept=True):
    return EmpiricalRisk.of(X, (loss or losses.Squared()).bind(y, np.full(len(y), 1 / len(y))), intercept)


def least_squares(X, y, support, intercept=True):
    design = np.column_stack([X[:, list(support)], np.full(len(y), float(intercept))])
    design /= np.maximum(np.abs(design).max(axis=0), 1e-300)
    return np.mean((y - design @ np.linalg.lstsq(design, y)[0]) ** 2)


@pytest.mark.parametrize("intercept", [True, False])
def test_least_squares_is_exact_on_awkward_columns(intercept):
    X, y = correlated(40, 5, 0)
    one_hot = np.eye(3)[np.arange(40) % 3]
    X = np.column_stack([X * [1e-6, 1, 1e6, 1, 1], X[:, 1], np.zeros(40), np.full(40, 3.0), one_hot])
    y = y + one_hot @ [0, 2, 5]
    for size in (1, 3, 6, 9):
        best = min(least_squares(X, y, s, intercept) for s in combinations(range(X.shape[1]), size))
        solution = solve(risk_of(X, y, intercept=intercept), L0, radius=size)
        assert solution.objective == pytest.approx(best, rel=1e-9)
        assert solution.gap <= 1e-6 * best


def test_no_gap_is_claimed_where_rounding_hides_a_better_subset():
    random = np.random.default_rng(0)
    x, y, other = random.normal(size=(3, 50))
    X = np.column_stack([x, x + 1e-8 * y, y + other])
    solution = solve(risk_of(X, y), L0, radius=2)
    assert not solution.objective - least_squares(X, y, [0, 1]) > solution.gap


def test_twenty_columns_are_searched_exactly():
    X, y = correlated(30, 20, 1)
    solution = solve(risk_of(X, y), L0, radius=3)
    assert solution.objective == pytest.approx(
        min(least_squares(X, y, s) for s in combinations(range(20), 3))
    )
    assert solution.gap <= 1e-6 * solution.objective


def test_branch_and_bound_finds_a_pair_that_local_search_misses(monkeypatch):
    random = np.random.default_rng(0)
    shared, signal, *noise = random.normal(size=(6, 200))
    X = np.column_stack([10 * shared, 10 * shared + signal, *(signal + 1.5 * np.array(noise))])
    y = np.sign(3 * signal + random.logistic(size=200))

    def least_log_loss(pair):
        return minimize(lambda w: np.logaddexp(0, -y * (X[:, pair] @ w[:2] + w[2])).mean(), np.zeros(3)).fun

    best = min(map(least_log_loss, combinations(range(6), 2)))
    risk = risk_of(X, y, losses.Logistic())
    exact = solve(risk, L0, radius=2)
    assert exact.objective == pytest.approx(best, rel=1e-6)
    assert np.flatnonzero(exact.coef).tolist() == [0, 1]
    monkeypatch.setattr(subsets, "MOST_EXACT", 0)
    assert solve(risk, L0, radius=2).objective > 1.1 * best


def test_an_unfinished_search_says_so_and_its_gap_holds():
    X, y = correlated(100, 16, 2, used=0)
    risk = risk_of(X, np.sign(y), losses.Logistic())
    cut, finished = solve(risk, L0, radius=8, max_iter=1), solve(risk, L0, radius=8)
    assert "max_iter" in cut.warning
    assert cut.objective - finished.objective <= cut.gap
    assert finished.gap <= 1e-6 * finished.objective < cut.gap


@pytest.mark.parametrize("storage", STORAGES.values())
@pytest.mark.parametrize("form", [{"radius": 5}, {"alpha": 0.05}])
def test_no_single_move_improves_a_local_search(storage, form):
    X, y = correlated(50, 30, 3, used=7)
    solution = solve(risk_of(storage(X), y), L0, **form)
    assert solution.engine.startswith("local search")
    assert math.isnan(solution.gap)
    used, price = set(np.flatnonzero(solution.coef)), form.get("alpha", 0)
    assert solution.objective == pytest.approx(least_squares(X, y, used) + price * len(used))
    neighbours = [(used - {out}) | ({new} - {None}) for out in [*used, None] for new in [*range(30), None]]
    rivals = [least_squares(X, y, s) + price * len(s) for s in neighbours if len(s) <= form.get("radius", 30)]
    assert solution.objective <= min(rivals) * (1 + 2e-6)


@pytest.mark.parametrize("loss", ["squared", "absolute", "logistic", "hinge", "sigmoid", "softmax"])
def test_local_search_recovers_a_clear_support(loss, monkeypatch):
    monkeypatch.setattr(stepwise, "_MOST_ENTRIES", 200)  # so that only some columns are in the pool
    random = np.random.default_rng(4)
    X = random.normal(size=(300, 500)) * (random.random((300, 500)) < 0.7)
    y = X[:, [3, 77, 400]] @ [3, -3, 3] + 1.5 * random.normal(size=300)
    weights = np.full(300, 1 / 300)
    if loss == "softmax":
        terms, size = losses.Softmax().bind(np.digitize(y, [-2, 2]), weights, 3, None), 6
    elif loss == "sigmoid":
        terms, size = losses.Sigmoid().bind(np.sign(y), weights), 3
    else:
        kind = LOSSES[loss][0]
        terms, size = kind.bind(np.sign(y) if isinstance(kind, losses.MarginLoss) else y, weights), 3
    solution = solve(EmpiricalRisk.of(sparse.csr_array(X), terms), L0, radius=size)
    assert np.count_nonzero(solution.coef) == size
    assert np.flatnonzero(solution.coef.any(axis=0)).tolist() == [3, 77, 400]


def test_a_separating_column_is_found_and_has_no_minimiser():
    X, _ = correlated(40, 6, 5)
    solution = solve(risk_of(X, np.sign(X[:, 2]), losses.Logistic()), L0, 0.01)
    assert np.flatnonzero(solution.coef).tolist() == [2]
    assert "No minimiser" in solution.warning
