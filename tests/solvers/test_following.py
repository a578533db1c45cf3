"""The compiled follower of long L1 paths, and the proof that judges many fits at once."""

import numpy as np
import pytest
from scipy import sparse

from riskbound.objective.point import point_with_slopes
from riskbound.penalties import named_penalty
from riskbound.solvers import largest_alpha, paths, solve, solve_path
from riskbound.solvers.gap import prove_each, proven_gap
from riskbound.solvers.l1 import batches, following, pulls, screening
from riskbound.solvers.records import Step
from tests.solvers.problems import REFERENCE_ERROR, STORAGES, Problem, assert_optimal, reference_minimum

LOSSES = ["squared", "squared_margin", "logistic", "exponential"]


@pytest.fixture
def stepped(monkeypatch):
    """Compile even small paths, screen them tightly, and record the penalties left to the general engine."""
    monkeypatch.setattr(paths, "_COMPILED_FROM_ENTRIES", 0)
    monkeypatch.setattr(pulls, "_SPARE_COLUMNS", 6)
    monkeypatch.setattr(pulls, "_FEWEST_SPARE", 1)
    left = []

    def recorded(engine, point, penalties, goal):
        left.extend(penalties)
        return batches.stepped_fits(engine, point, penalties, goal)

    monkeypatch.setattr(screening, "stepped_fits", recorded)
    return left


def check_path(problem, penalty, storage=np.asarray):
    alphas = largest_alpha(problem.risk(), named_penalty(penalty)) * np.geomspace(1.1, 0.02, 40)
    solutions = list(solve_path(problem.risk(storage), named_penalty(penalty), alphas))
    for index in (0, 9, 24, 39):
        assert_optimal(problem, solutions[index], penalty, alphas[index])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("penalty", ["l1", "elasticnet"])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_kernel_alone_matches_cvxpy(loss, penalty, intercept, stepped):
    for storage in STORAGES.values():
        check_path(Problem(loss, True, intercept, n_rows=24, n_columns=60), penalty, storage)
    assert not stepped


def test_the_general_engine_takes_over_past_the_kernels_limit(stepped, monkeypatch):
    monkeypatch.setattr(following, "_MOST_MEMBERS", 5)
    check_path(Problem("logistic", True, n_rows=24, n_columns=60), "l1", sparse.csr_array)
    assert stepped


def test_a_wrong_answer_from_the_kernel_is_not_believed(stepped, monkeypatch):
    def spoiled(*arguments):
        params, slopes = following.follow(*arguments)
        return 1.02 * params, slopes

    monkeypatch.setattr(batches, "follow", spoiled)
    check_path(Problem("logistic", True, n_rows=24, n_columns=60), "l1")
    assert stepped


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("penalty", ["l1", "elasticnet"])
@pytest.mark.parametrize("loss", LOSSES)
def test_gaps_of_poor_fits_hold_and_equal_the_single_proofs(loss, penalty, intercept):
    problem, alphas = Problem(loss, True, intercept), [0.02, 0.05, 0.1]
    risk, penalties = problem.risk(), [named_penalty(penalty).times(alpha) for alpha in alphas]
    optima = [solve(risk, named_penalty(penalty), alpha, tol=1e-13) for alpha in (0.03, 0.04, 0.1)]
    points = [risk.at(risk.join(optimum.coef, optimum.intercept)) for optimum in optima]
    params, slopes = np.vstack([0.9 * p.params for p in points]), np.vstack([p.slopes() for p in points])
    terms = risk.whole.terms
    if intercept:
        totals = terms.gradient(slopes).sum(axis=1)
        slopes = terms.rebalanced(slopes, totals / (np.abs(slopes) @ terms.weights[0]))
    objectives, gaps, _ = prove_each(risk, params, slopes, penalties)
    for index, alpha in enumerate(alphas):
        excess = objectives[index] - reference_minimum(problem, penalty, alpha)
        assert 1e-5 < excess <= gaps[index] + REFERENCE_ERROR
        single = Step(point_with_slopes(risk, params[[index]], slopes[[index]]))
        assert gaps[index] == pytest.approx(proven_gap(single, penalties[index]), rel=1e-8)


@pytest.mark.parametrize("fault", ["unbalanced", "outside the conjugate's domain", "not a number"])
def test_slopes_that_prove_nothing_give_no_gap(fault):
    risk = Problem("logistic", intercept=fault == "unbalanced").risk()
    slopes = np.full((1, risk.n_rows), -0.5)
    slopes[0, 0] = {"unbalanced": -0.4, "not a number": np.nan}.get(fault, 0.1)
    assert prove_each(risk, risk.origin(), slopes, [named_penalty("l1")])[1] == np.inf
