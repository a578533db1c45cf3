"""The shortcuts that only large problems take: samples, float32, shards and conjugate gradients."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from riskbound import losses
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty
from riskbound.solvers import solve
from riskbound.solvers.directions import ConjugateGradients, QuasiNewton, direction_finder

L2 = NormPenalty(l2=1.0)
ALPHA = 1e-5


def classes(n_rows, n_columns, n_classes=2):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns)) + random.normal(size=(n_rows, 1))
    scores = X @ random.normal(size=(n_columns, n_classes)) * 2 / n_columns**0.5
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def risk_of(X, y, n_jobs=None):
    weights = np.full(len(y), 1 / len(y))
    if y.max() == 1:
        return EmpiricalRisk.of(X, losses.Logistic().bind(2.0 * y - 1, weights), n_jobs=n_jobs)
    return EmpiricalRisk.of(X, losses.Softmax().bind(y, weights, y.max() + 1), n_jobs=n_jobs)


def objective(X, y, coef, intercept, alpha):
    scores = X @ coef.T + intercept
    scores = np.hstack([0 * scores, scores]) if len(coef) == 1 else scores
    return np.mean(np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(y)), y]) + alpha * np.sum(
        coef**2
    )


def assert_matches_scikit_learn(X, y, alpha=ALPHA, storage=np.asarray, solver="newton-cholesky"):
    solution = solve(risk_of(storage(X), y), L2, alpha)
    peer = LogisticRegression(C=1 / (2 * alpha * len(y)), solver=solver, tol=1e-9, max_iter=500).fit(X, y)
    ours = objective(X, y, solution.coef, solution.intercept, alpha)
    assert solution.warning is None
    assert solution.objective == pytest.approx(ours, rel=1e-10)
    assert (
        ours - objective(X, y, peer.coef_, peer.intercept_, alpha) <= solution.gap + 1e-12 <= 1.001e-6 * ours
    )


def sorted_rows(X, y):
    return X[np.argsort(y)], np.sort(y)


def rare_categories(X, y):
    X[:, :10] = np.random.default_rng(1).random((len(X), 10)) < 3e-4
    return X, y


def unscaled(X, y):
    return (X + 3) * np.geomspace(1e-3, 1e3, X.shape[1]), y


def rare_class(X, y):
    y[60:] = 0
    return X, y


@pytest.mark.parametrize("twist", [sorted_rows, rare_categories, unscaled, rare_class])
def test_tall_problems(twist):
    assert_matches_scikit_learn(*twist(*classes(40_000, 30)))


@pytest.mark.parametrize("storage", [np.asfortranarray, np.float32, sparse.csr_array])
def test_every_storage_is_solved_in_double_precision(storage):
    X, y = classes(40_000, 30)
    assert_matches_scikit_learn(X.astype(np.float32).astype(float), y, storage=storage)


@pytest.mark.parametrize(
    ("shape", "finder"),
    [
        ((12_000, 12, 6), QuasiNewton),
        ((1500, 200, 8), ConjugateGradients),
        ((60, 3500, 3), ConjugateGradients),
    ],
)
def test_softmax_by_each_kind_of_direction(shape, finder):
    X, y = classes(*shape)
    assert isinstance(direction_finder(risk_of(X, y), 1e-3, exact=False), finder)
    assert_matches_scikit_learn(X, y, 1e-3, solver="newton-cg")


def test_the_result_does_not_depend_on_the_threads():
    X, y = classes(40_000, 30)
    one, two = (solve(risk_of(X, y, n_jobs), L2, ALPHA) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.coef, two.coef)


def test_values_too_large_for_float32_are_still_fitted():
    X, y = classes(40_000, 30)
    plain, huge = solve(risk_of(X, y), L2, ALPHA), solve(risk_of(X * 1e25, y), L2, ALPHA * 1e50)
    assert huge.objective == pytest.approx(plain.objective, rel=1e-6)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity"), (1e200, "overflow")])
@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [50, 40_000])
def test_unusable_values_are_named(n_rows, storage, value, message):
    X, y = classes(n_rows, 30)
    X[-3 if message != "overflow" else slice(None), 7] *= value
    with pytest.raises(ValueError, match=message):
        solve(risk_of(storage(X), y), L2, ALPHA)


@pytest.mark.parametrize("offset", [0.0, 1e6])
@pytest.mark.parametrize("loss", [losses.Logistic(), losses.Hinge(), losses.SquaredMargin()], ids=repr)
def test_a_fit_needs_about_one_more_copy_of_the_matrix_at_most(loss, offset):
    X, y = classes(30_000, 150)
    X += offset
    tracemalloc.start()
    solve(EmpiricalRisk.of(X, loss.bind(2.0 * y - 1, np.full(len(y), 1 / len(y)))), L2, ALPHA)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak <= (1.35 if offset else 1.0) * X.nbytes  # a centred copy, and blocks of rows


def test_a_softmax_fit_needs_less_than_one_more_copy_of_the_matrix():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200_000, 50))
    y = np.argmax(X[:, :5] + rng.gumbel(size=(len(X), 5)), axis=1)
    tracemalloc.start()
    solve(EmpiricalRisk.of(X, losses.Softmax().bind(y, np.full(len(y), 1 / len(y)), 5, None)), L2, ALPHA)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak <= X.nbytes
