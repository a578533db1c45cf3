"""alpha="auto" and space="auto" on distributions whose best model is known."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeCV

import riskbound as rb
from riskbound import ERMClassifier, ERMRegressor
from riskbound.estimators.targets import Numbers
from riskbound.estimators.validation import Validation


def gaussian_rows(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, n_columns)), rng


@pytest.mark.parametrize("unit", [1e-4, 1.0, 1e4])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_ridge_lands_near_the_bayes_alpha_in_any_unit(unit, form):
    X, rng = gaussian_rows(150, 100)
    y = X @ rng.normal(0, 0.15, 100) + rng.normal(size=150)
    bayes = unit**2 / (150 * 0.15**2)
    assert bayes / 4 < ERMRegressor(alpha="auto").fit(form(X * unit), y).alpha_ < bayes * 4


@pytest.mark.parametrize("n_columns", [15, 60])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_small_ridge_regression_minimises_leave_one_out_error(n_columns, fit_intercept):
    X, rng = gaussian_rows(40, n_columns)
    y, weights = X[:, :10].sum(axis=1) + 2 * rng.normal(size=40) + 1, rng.uniform(size=40)
    alpha = ERMRegressor(alpha="auto", fit_intercept=fit_intercept).fit(X, y, weights).alpha_
    grid = alpha * 10 ** (np.arange(-4, 5) / 3)
    theirs = RidgeCV(grid, fit_intercept=fit_intercept).fit(X, y, weights / weights.sum())
    assert theirs.alpha_ == pytest.approx(alpha)


def test_a_useful_column_in_tiny_units_is_found():
    X, rng = gaussian_rows(400, 5)
    y = X[:, 0] + 0.1 * rng.normal(size=400) > 0
    X *= [1e-3, 1e3, 1e3, 1e3, 1e3]
    assert ERMClassifier(alpha="auto").fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("penalty", ["l1", "l0"])
def test_sparse_penalties_keep_the_true_columns(penalty):
    X, rng = gaussian_rows(200, 12)
    y = X[:, :3] @ [10, -1, 0.5] + 0.3 * rng.normal(size=200)
    coef = ERMRegressor(penalty=penalty, alpha="auto").fit(X, y).coef_
    assert coef == pytest.approx([10, -1, 0.5] + [0] * 9, abs=0.1)


def test_the_tuned_model_is_the_fit_at_its_alpha_on_all_rows():
    X, rng = gaussian_rows(7000, 5)
    y, weights = X[:, 0] + rng.logistic(size=7000) > 0, rng.uniform(0.9, 1, 7000)
    tuned = ERMClassifier(alpha="auto", tol=1e-12).fit(X, y, weights)
    assert tuned.coef_ == pytest.approx(
        ERMClassifier(alpha=tuned.alpha_, tol=1e-12).fit(X, y, weights).coef_, abs=1e-5
    )


SIGNALS = {
    "linear": lambda X: X @ np.linspace(1, 2, 6),
    "kernel": lambda X: 3 * np.sin(X[:, :4].sum(axis=1) * 0.8),
    "trees": lambda X: 4.0 * (X[:, 0] > 0.3) - 3.0 * (X[:, 1] > -0.5) * (X[:, 2] < 0.2),
}


@pytest.mark.parametrize("space", SIGNALS)
def test_the_search_finds_the_space_that_holds_the_truth(space, tmp_path):
    X, rng = gaussian_rows(700, 6)
    y = SIGNALS[space](X) + 0.3 * rng.normal(size=700)
    model = ERMRegressor(space="auto", alpha="auto").fit(X[:400], y[:400])
    assert [c.space for c in model.candidates_] == list(SIGNALS)
    assert [c.space for c in model.candidates_ if c.outcome == "chosen"] == [space]
    assert model.score(X[400:], y[400:]) > 0.85
    rb.save(model, tmp_path / "model")
    loaded = rb.load(tmp_path / "model")
    assert loaded.candidates_ == model.candidates_
    assert (loaded.predict(X) == model.predict(X)).all()


def test_a_hopeless_candidate_is_dropped_early():
    X, rng = gaussian_rows(7000, 6)
    model = ERMRegressor(space="auto", alpha="auto").fit(X, np.sign(X[:, 0]) + 0.1 * rng.normal(size=7000))
    assert [c.outcome for c in model.candidates_] == ["beaten", "dropped early", "chosen"]


def test_memorising_subjects_earns_nothing_when_clusters_are_given():
    X, rng = gaussian_rows(30, 4)
    subject = np.repeat(np.arange(30), 6)
    X, y = X[subject], rng.normal(size=30)[subject]

    def least_risk(**arguments):
        model = ERMRegressor(space="auto", alpha="auto").fit(X, y, **arguments)
        return min(candidate.risk for candidate in model.candidates_) / y.var()

    assert least_risk() < 0.1
    assert least_risk(cluster=subject) > 0.6


@pytest.mark.parametrize("n_rows", [50, 20_000])
def test_splits_part_the_rows_and_keep_clusters_whole(n_rows):
    rows = np.arange(n_rows)
    targets = Numbers(rows.astype(float), np.full(n_rows, 1 / n_rows), rb.losses.Squared())
    validation = Validation.of(rows[:, None], targets, rows // 2, seed=0)
    for split in validation.splits:
        train, held_out = validation.X[split.train, 0], validation.X[split.held_out, 0]
        assert sorted([*train, *held_out]) == rows.tolist()
        assert not set(train // 2) & set(held_out // 2)
        assert (split.held_out_targets.values == held_out).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "hinge"},
        {"loss": "perceptron"},
        {"penalty": "l0", "radius": 2},
        {"penalty": "l1", "alpha": "auto"},
    ],
    ids=str,
)
def test_the_search_keeps_to_what_suits_the_loss_and_penalty(settings):
    X, _ = gaussian_rows(80, 3)
    y = (X[:, 0] > 0) ^ (np.arange(80) < 2)
    assert ERMClassifier(space="auto", **settings).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("loss", ["squared", "exponential", "hinge"])
def test_tuning_with_several_classes(loss):
    X, _ = gaussian_rows(90, 3)
    assert ERMClassifier(loss, alpha="auto").fit(X, X.argmax(axis=1)).score(X, X.argmax(axis=1)) > 0.9


def test_the_search_on_sparse_rows():
    X = sparse.random_array((150, 30), density=0.3, format="csc", rng=0)
    y = X[:, [0]].toarray()[:, 0] > 0
    assert ERMClassifier(space="auto", alpha="auto").fit(X, y).score(X, y) > 0.97


def test_with_no_row_to_spare_the_defaults_stand():
    model = ERMClassifier(space="auto", alpha="auto").fit([[0], [1]], ["a", "b"])
    assert (model.alpha_, model.candidates_, model.predict([[0], [1]]).tolist()) == (1e-4, [], ["a", "b"])


def test_the_default_seed_is_fixed():
    X, rng = gaussian_rows(100, 3)
    y = np.sin(2 * X[:, 0]) + rng.normal(size=100) > 0
    first, second = (ERMClassifier(space="auto", alpha="auto").fit(X, y) for _ in range(2))
    assert first.candidates_ == second.candidates_
    assert (first.decision_function(X) == second.decision_function(X)).all()
