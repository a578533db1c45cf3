"""Dual coordinate descent: its optima against cvxpy, and the rule that chooses it."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from riskbound import ERMClassifier, ERMRegressor
from riskbound.penalties import named_penalty
from riskbound.solvers import dual_descent, dual_kernels, engines, solve
from riskbound.solvers.dual_rule import DualPlan
from tests.solvers.problems import (
    MARGIN,
    REFERENCE_ERROR,
    STORAGES,
    Problem,
    assert_optimal,
    reference_minimum,
)

L2 = named_penalty("l2")
DUAL = "dual coordinate descent"
LOSSES = [*MARGIN, "squared", "absolute", "huber", "sharp_huber", "quantile"]
LOSSES += ["one_vs_rest_logistic", "one_vs_rest_hinge", "pairwise_hinge", "pairwise_exponential"]


def force(monkeypatch, patience):
    for rival in ("suits_row_space", "suits_interior_point"):
        monkeypatch.setattr(engines, rival, lambda *_: False)
    monkeypatch.setattr(
        engines, "dual_plan", lambda *_: DualPlan(width=1.0, stiffness=2.0, patience=patience)
    )
    monkeypatch.setattr(dual_descent, "_SWEEP_OVERHEAD", 10)


@pytest.fixture
def dual_only(monkeypatch):
    """Small problems go to dual descent too, and no other engine may finish them."""
    force(monkeypatch, patience=10_000)
    monkeypatch.setattr(engines, "_primal_engine", lambda *_: pytest.fail("dual descent gave up"))


def texts(n_rows=300, n_columns=3000):
    random = np.random.default_rng(0)
    X = sparse.random_array((n_rows, n_columns), density=0.04, format="csr", rng=random) / 6
    return X, X @ random.normal(size=n_columns) + 0.3 * random.normal(size=n_rows)


@pytest.mark.usefixtures("dual_only")
@pytest.mark.parametrize(
    "shape",
    [{"weighted": True}, {"intercept": False}, {"n_rows": 20, "n_columns": 50}],
    ids=["weights with zeros", "no intercept", "wide"],
)
@pytest.mark.parametrize("loss", LOSSES)
def test_optimum_matches_cvxpy(loss, shape):
    problem = Problem(loss, **shape)
    for storage in STORAGES.values():
        assert_optimal(problem, solve(problem.risk(storage), L2, 0.02), "l2", 0.02)


@pytest.mark.usefixtures("dual_only")
@pytest.mark.parametrize("loss", ["logistic", "hinge", "quantile"])
def test_strong_penalty_leaves_the_intercept_free(loss):
    problem = Problem(loss)
    assert_optimal(problem, solve(problem.risk(), L2, 50.0), "l2", 50.0)


@pytest.mark.usefixtures("dual_only")
@pytest.mark.parametrize("earlier_alpha", [1e-3, 0.021, 5.0])
@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared", "one_vs_rest_hinge", "pairwise_hinge"])
def test_warm_start_reaches_the_same_optimum(loss, earlier_alpha):
    problem = Problem(loss, weighted=True)
    earlier = solve(problem.risk(), L2, earlier_alpha)
    assert_optimal(problem, solve(problem.risk(), L2, 0.02, start=earlier), "l2", 0.02)


@pytest.mark.usefixtures("dual_only")
@pytest.mark.parametrize("loss", ["logistic", "hinge", "huber"])
@pytest.mark.parametrize("call_entries", [50, 10**6])
def test_sweeps_that_are_shared_and_cut_into_calls(loss, call_entries, monkeypatch):
    monkeypatch.setattr(dual_descent, "_SHARED_FROM_ENTRIES", 0)
    monkeypatch.setattr(dual_descent, "_CALL_ENTRIES", call_entries)
    problem = Problem(loss, weighted=True)
    assert_optimal(problem, solve(problem.risk(), L2, 0.02), "l2", 0.02)


@pytest.mark.parametrize("loss", LOSSES)
def test_gap_bounds_the_true_gap_of_an_unfinished_fit(loss, monkeypatch):
    problem = Problem(loss, weighted=True)
    minimum = reference_minimum(problem, "l2", 0.02, None)
    for patience in (1, 10, 30):
        force(monkeypatch, patience)
        solution = solve(problem.risk(), L2, 0.02, tol=1e-12, max_iter=1)
        assert problem.objective(solution, "l2", 0.02) - minimum <= solution.gap + REFERENCE_ERROR


@pytest.mark.parametrize("loss", ["logistic", "exponential", "hinge", "squared"])
def test_another_engine_finishes_what_stalls(loss, monkeypatch):
    force(monkeypatch, patience=100)
    problem = Problem(loss)
    assert_optimal(problem, solve(problem.risk(), L2, 1e-7), "l2", 1e-7)


@pytest.mark.parametrize(
    "model",
    [ERMClassifier(), ERMClassifier(loss="hinge"), ERMRegressor(), ERMRegressor(loss="absolute")],
    ids=repr,
)
def test_wide_sparse_fits_use_it_and_agree_with_the_primal_engines(model, monkeypatch):
    X, y = texts()
    y = y > 0 if isinstance(model, ERMClassifier) else y
    model.set_params(alpha=1e-3).fit(X, y)
    assert model.engine_ == DUAL
    objective, gap = model.objective_, model.gap_
    monkeypatch.setattr(engines, "dual_plan", lambda *_: None)
    model.fit(X, y)
    assert -model.gap_ <= objective - model.objective_ <= gap


def test_result_is_independent_of_threads_and_of_layout(monkeypatch):
    monkeypatch.setattr(dual_descent, "_SHARED_FROM_ENTRIES", 0)
    monkeypatch.setattr(dual_descent, "_SHARED_TO_STIFFNESS", np.inf)
    monkeypatch.setattr(engines, "suits_row_space", lambda *_: False)
    X, y = texts()
    expected = ERMClassifier(loss="hinge", n_jobs=1).fit(X, y > 0)
    np.testing.assert_array_equal(ERMClassifier(loss="hinge", n_jobs=2).fit(X, y > 0).coef_, expected.coef_)
    for layout in (X.tocsc(), X.toarray(order="F")):
        model = ERMClassifier(loss="hinge").fit(layout, y > 0)
        assert model.engine_ == DUAL
        assert model.objective_ == pytest.approx(expected.objective_, rel=1e-4)


def test_an_unscaled_column_beside_text_goes_to_newton():
    X, y = texts()
    X = sparse.hstack([X, np.arange(len(y))[:, None] % 100], format="csr")
    assert ERMClassifier().fit(X, y > 0).engine_ == "Newton"


def test_empty_rows_on_the_kink():
    X, y = texts()
    X, y = sparse.vstack([X, sparse.csr_array((3, X.shape[1]))]), np.append(y, [0.0, 1.0, -1.0])
    model = ERMRegressor(loss="absolute", fit_intercept=False).fit(X, y)
    assert model.engine_ == DUAL
    assert model.gap_ <= 1e-4 * model.objective_


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_non_finite_entries_are_refused(fault):
    X, y = texts()
    X.data[1234] = fault
    with pytest.raises(ValueError, match=r"NaN|infinit"):
        ERMClassifier().fit(X, y > 0)


def test_shuffle_gives_every_order_equally_often():
    counts = {}
    for seed in np.random.default_rng(0).integers(2**63, size=3000).tolist():
        order = np.arange(3)
        dual_kernels.shuffle(order, seed)
        counts[tuple(order)] = counts.get(tuple(order), 0) + 1
    assert len(counts) == 6
    assert min(counts.values()) > 420


def test_small_fits_do_not_import_numba():
    script = """
import sys, numpy as np, riskbound as rb
X = np.random.default_rng(0).normal(size=(2000, 20))
for loss in ("logistic", "hinge"):
    rb.ERMClassifier(loss=loss, alpha=0.1).fit(X, X[:, 0] > 0)
sys.exit("numba" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_kernels_compile_where_no_cache_can_be_written(monkeypatch, tmp_path):
    from numba import config

    from riskbound.compiled import kernel

    blocked = tmp_path / "__pycache__"
    blocked.write_text("a file where each cache folder would go")
    monkeypatch.setattr(config, "CACHE_DIR", str(blocked))
    for variable in ("XDG_CACHE_HOME", "HOME"):
        monkeypatch.setenv(variable, str(blocked))
    source, names = tmp_path / "module.py", {}
    source.write_text("def double(x): return 2 * x")
    exec(compile(source.read_text(), source, "exec"), names)
    double = kernel(names["double"])
    assert double(21) == 42
    assert double.stats.cache_path is None


@pytest.mark.parametrize("intercept", [True, False])
def test_a_hard_margin_is_not_lost_to_single_precision(intercept, monkeypatch):
    monkeypatch.setattr(engines, "_primal_engine", lambda *_: pytest.fail("dual descent gave up"))
    random = np.random.default_rng(0)
    X, y = random.normal(size=(900, 2000)), random.random(900) < 0.4
    model = ERMClassifier("hinge", alpha=1e-5, fit_intercept=intercept).fit(X, y)
    assert model.engine_ == DUAL
    assert model.gap_ <= 1e-4 * model.objective_
