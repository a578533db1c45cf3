"""Fits that claim no gap: no penalty, a user's own loss, no convexity, and the perceptron rule."""

import math

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog, minimize
from scipy.special import logsumexp

from riskbound import losses
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty, named_penalty
from riskbound.solvers import solve
from tests.solvers.problems import LOSSES, STORAGES, Problem, reference_minimum

L2 = NormPenalty(l2=1.0)
OWN = {
    "logistic": losses.MarginLoss.from_function(lambda t: np.logaddexp(0, -t)),
    "hinge": losses.MarginLoss.from_function(lambda t: np.maximum(0, 1 - t)),
    "squared": losses.ResidualLoss.from_function(np.square, lambda t: 2 * t),
    "quantile": losses.ResidualLoss.from_function(lambda t: np.maximum(0.8 * t, -0.2 * t)),
    "softmax": losses.MulticlassLoss.from_function(
        lambda f, y: logsumexp(f, axis=1) - f[np.arange(len(y)), y]
    ),
}


def risk_of(X, y, loss):
    return EmpiricalRisk.of(X, loss.bind(np.asarray(y, float), np.full(len(y), 1 / len(y))))


def assert_near_minimum(problem, solution, penalty, alpha=0.0, radius=None):
    tol = 1e-6 if LOSSES[problem.loss_name][0].smooth else 1e-4
    assert (solution.warning, math.isnan(solution.gap)) == (None, True)
    minimum = reference_minimum(problem, penalty, alpha, radius)
    assert problem.objective(solution, penalty, alpha) == pytest.approx(minimum, rel=tol)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("loss", LOSSES)
def test_no_penalty(loss, storage):
    problem = Problem(loss, n_rows=150)
    assert_near_minimum(problem, solve(problem.risk(STORAGES[storage]), L2, 0.0), "l2")


@pytest.mark.parametrize("form", [{"alpha": 0.02}, {"radius": 0.6}], ids=["penalised", "constrained"])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("loss", OWN)
def test_a_one_line_loss_reaches_the_optimum(loss, penalty, form):
    problem = Problem(loss, weighted=True)
    assert_near_minimum(
        problem, solve(problem.risk(loss=OWN[loss]), named_penalty(penalty), **form), penalty, **form
    )


def test_a_declared_conjugate_brings_a_gap():
    loss = losses.ResidualLoss.from_function(np.square, conjugate_function=lambda u: u**2 / 4)
    assert 0 <= solve(Problem("squared").risk(loss=loss), L2, 0.02).gap < 1e-6


@pytest.mark.parametrize("x", [[-2, -1, 1, 2], [-2, 0, 0, 2]], ids=["separated", "but for a tie"])
@pytest.mark.parametrize("loss", [losses.Logistic(), losses.Exponential()], ids=repr)
def test_separable_classes_have_no_minimiser(loss, x):
    solution = solve(risk_of(np.array(x, float)[:, None], [-1, -1, 1, 1], loss), L2, 0.0)
    assert "No minimiser exists" in solution.warning
    assert solution.coef[0, 0] > 0


def test_collinear_columns_get_the_least_norm_solution():
    X, y, _ = Problem("squared").data()
    X = np.column_stack([X, 3 * X[:, 0] - X[:, 1] + 5])
    solution = solve(risk_of(X, y, losses.Squared()), L2, 0.0)
    np.testing.assert_allclose(solution.coef[0], np.linalg.pinv(X - X.mean(0), rcond=1e-10) @ y, atol=1e-7)


def test_the_sigmoid_loss_improves_on_its_convex_start_to_a_local_minimum():
    problem = Problem("logistic")
    X, y, _ = problem.data()

    def objective(params):
        return np.mean(1 - np.tanh(y * (X @ params[:-1] + params[-1]))) + 0.01 * params[:-1] @ params[:-1]

    start, end = (solve(problem.risk(loss=loss), L2, 0.01) for loss in (losses.Logistic(), losses.Sigmoid()))
    assert math.isnan(end.gap)
    assert end.objective < objective(np.append(start.coef, start.intercept)) - 0.01
    assert end.objective == pytest.approx(
        minimize(objective, np.append(end.coef, end.intercept)).fun, rel=1e-6
    )


def test_a_bounded_regression_loss_ignores_outliers():
    x = np.linspace(-1, 1, 100)
    y = 2 * x + 1 + 500 * (np.arange(100) % 10 == 0)
    loss = losses.ResidualLoss.from_function(lambda t: 1 - np.exp(-(t**2)))
    solution = solve(risk_of(x[:, None], y, loss), L2, 1e-6)
    np.testing.assert_allclose([solution.coef[0, 0], solution.intercept[0]], [2, 1], atol=1e-4)


@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_the_perceptron_rule_separates_what_can_be_separated(storage):
    X = np.random.default_rng(0).normal(size=(300, 4))
    signal = X @ [1, -2, 0.5, 0] + 1
    X, y = X[np.abs(signal) > 0.1], np.sign(signal[np.abs(signal) > 0.1])
    solution = solve(risk_of(storage(X), y, losses.Perceptron()), L2, 1e-4)
    assert (y * (X @ solution.coef[0] + solution.intercept) > 0).all()
    assert solution.engine == "perceptron rule"


def test_the_perceptron_rule_is_averaged_on_noisy_rows_sorted_by_class():
    random = np.random.default_rng(0)
    y = np.repeat([-1.0, 1.0], 2000)
    X = random.normal(size=(4000, 5)) + np.outer(y, [1, 0, 0, 0, 0])
    solution = solve(risk_of(X, y, losses.Perceptron()), L2, 1e-4)
    assert np.mean(y * (X @ solution.coef[0] + solution.intercept) <= 0) < 0.175  # the Bayes risk is 0.159
    assert "averaged" in solution.engine


@pytest.mark.parametrize(("penalty", "radius"), [("l1", None), ("l0", None), ("l2", 1.0)])
def test_the_perceptron_refuses_what_it_cannot_honour(penalty, radius):
    with pytest.raises(ValueError, match="Use loss='hinge'"):
        solve(Problem("hinge").risk(loss=losses.Perceptron()), named_penalty(penalty), 0.1, radius)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("seed", "columns"), [(0, [1, 3]), (7, [0, 2]), (7, [0, 2, 4]), (11, [0, 1, 4])])
def test_no_penalty_does_not_stop_where_no_row_is_at_the_kink(seed, columns, storage):
    problem = Problem("hinge", weighted=True, n_columns=5, seed=seed)
    X, y, weights = problem.data()
    margins = y[:, None] * np.column_stack([X[:, columns], np.ones(len(y))])
    free = [(None, None)] * margins.shape[1]
    costs, rows = np.append(np.zeros(len(free)), weights), -np.hstack([margins, np.eye(len(y))])
    minimum = linprog(costs, rows, -np.ones(len(y)), bounds=free + [(0, None)] * len(y)).fun
    solution = solve(problem.risk(STORAGES[storage]).columns(np.array(columns)), L2, 0.0)
    assert (solution.objective, solution.warning) == (pytest.approx(minimum, rel=1e-4), None)
