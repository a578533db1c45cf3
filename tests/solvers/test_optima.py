"""Every convex loss, penalty, storage, weighting and form, against cvxpy."""

from itertools import product

import pytest

from riskbound.penalties import named_penalty
from riskbound.solvers import solve
from tests.solvers.problems import (
    LOSSES,
    PENALTIES,
    REFERENCE_ERROR,
    STORAGES,
    Problem,
    assert_optimal,
    reference_minimum,
)

FORMS = {"penalised": {"alpha": 0.02}, "constrained": {"radius": 0.6}}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("weighted", [pytest.param(False, marks=pytest.mark.slow), True])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_optimum_matches_cvxpy(loss, penalty, weighted, form):
    problem = Problem(loss, weighted)
    for storage in STORAGES.values():
        solution = solve(problem.risk(storage), named_penalty(penalty), **FORMS[form])
        assert_optimal(problem, solution, penalty, **FORMS[form])


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("loss", LOSSES)
def test_gap_bounds_the_true_gap_of_an_unfinished_fit(loss, penalty):
    problem = Problem(loss, weighted=True)
    minimum = reference_minimum(problem, penalty, 0.02, None)
    for steps, storage in product((1, 2, 3, 5, 8), STORAGES.values()):
        solution = solve(problem.risk(storage), named_penalty(penalty), 0.02, tol=1e-12, max_iter=steps)
        assert problem.objective(solution, penalty, 0.02) - minimum <= solution.gap + REFERENCE_ERROR
        assert (solution.warning is None) == (solution.gap <= 1e-12 * solution.objective)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared", "quantile", "softmax", "multiclass_hinge"])
@pytest.mark.parametrize(
    ("shape", "form"),
    [
        ({"intercept": False}, {"alpha": 0.02}),
        ({}, {"alpha": 1e-7}),
        ({}, {"alpha": 50.0}),
        ({}, {"radius": 1e3}),
        ({"n_rows": 20, "n_columns": 50}, {"alpha": 0.01}),
    ],
    ids=["no intercept", "weak penalty", "strong penalty", "idle constraint", "wide"],
)
def test_optimum_at_the_extremes(loss, penalty, shape, form):
    problem = Problem(loss, **shape)
    assert_optimal(problem, solve(problem.risk(), named_penalty(penalty), **form), penalty, **form)
