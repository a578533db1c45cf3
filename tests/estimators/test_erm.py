"""The estimators' contract: scikit-learn's rules, input forms, refusals and saving."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import riskbound as rb
from riskbound import ERMClassifier, ERMRegressor
from riskbound.losses import Quantile, Softmax

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 4)) * [1, 10, 100, 0.1] + [0, 5, -300, 2]
TARGET = X @ [1, 0.1, 0.01, 5] + rng.normal(size=120)
LABELS = np.median(TARGET) < TARGET


@parametrize_with_checks([ERMClassifier(alpha=1e-2, tol=1e-12), ERMRegressor(alpha=1e-2, tol=1e-12)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_softmax_matches_scikit_learn():
    X, y = load_wine(return_X_y=True)
    X = StandardScaler().fit_transform(X)
    ours = ERMClassifier(alpha=1 / (2 * len(y)), tol=1e-12).fit(X, y)
    theirs = LogisticRegression(tol=1e-12, solver="newton-cg").fit(X, y)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-5)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-6)


def test_a_multiclass_loss_on_two_classes_keeps_the_binary_shapes():
    model = ERMClassifier(Softmax(), alpha=0.02, tol=1e-12).fit(X, LABELS)
    binary = ERMClassifier(alpha=0.01, tol=1e-12).fit(X, LABELS)
    assert 2 * model.coef_ == pytest.approx(binary.coef_, rel=1e-4)
    assert model.decision_function(X) == pytest.approx(X @ model.coef_[0] + model.intercept_)
    assert model.predict_proba(X) == pytest.approx(binary.predict_proba(X), abs=1e-5)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.csc_matrix, pd.DataFrame])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_standardising_matches_a_scaler_and_keeps_raw_units(form, fit_intercept):
    weights, given = np.arange(120) % 4, form(X.copy())
    scaler = StandardScaler(with_mean=fit_intercept).fit(X, sample_weight=weights)
    theirs = Ridge(0.3 * weights.sum(), fit_intercept=fit_intercept).fit(scaler.transform(X), TARGET, weights)
    ours = ERMRegressor(alpha=0.3, standardize=True, fit_intercept=fit_intercept, tol=1e-13)
    ours.fit(given, TARGET, weights)
    assert X @ ours.coef_ + ours.intercept_ == pytest.approx(theirs.predict(scaler.transform(X)), rel=1e-5)
    assert ours.predict(given) == pytest.approx(X @ ours.coef_ + ours.intercept_)
    assert (given != X).sum().sum() == 0


def test_the_constrained_form():
    model = ERMRegressor(radius=0.01, tol=1e-9).fit(X, TARGET)
    assert model.coef_ @ model.coef_ == pytest.approx(0.01, rel=1e-4)
    assert model.objective_ == pytest.approx(np.mean((model.predict(X) - TARGET) ** 2))
    assert model.alpha_ is None


@pytest.mark.parametrize("library", [pd, pl])
def test_text_and_missing_values_are_encoded(library):
    table = library.DataFrame({"plan": ["a", "b", None, "b"] * 10, "age": [1.0, None, 3.0, 4.0] * 10})
    model = ERMClassifier().fit(table, ["stay", "go", "stay", "go"] * 10)
    new = library.DataFrame({"age": [None, 2.0, 1.0], "plan": ["b", "a", "unseen"]})
    assert model.predict(new)[:2].tolist() == ["go", "stay"]
    assert model.coef_.shape == (1, len(model.encoder_.get_feature_names_out()))


@pytest.mark.parametrize("library", [pd, pl])
def test_a_numeric_frame_is_its_array_and_accepts_later_gaps(library):
    table = library.DataFrame(dict(zip("abcd", X.T, strict=True)))
    model, plain = ERMRegressor().fit(table, TARGET), ERMRegressor().fit(X, TARGET)
    assert model.encoder_ is None
    assert model.coef_ == pytest.approx(plain.coef_)
    gappy = library.DataFrame({"a": [1.0, 1.0], "b": [None, 2.0], "c": [3.0, 3.0], "d": [4.0, 4.0]})
    assert model.predict(gappy)[0] == pytest.approx(plain.predict([[1, X[:, 1].mean(), 3, 4]])[0])
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[["b", "a", "c", "d"]])
    assert ERMRegressor(encode="always").fit(table, TARGET).predict(table[["b", "a", "c", "d"]]) == (
        pytest.approx(plain.predict(X))
    )


@pytest.mark.parametrize(
    ("settings", "exists"),
    [
        ({}, True),
        ({"loss": "exponential"}, True),
        ({"loss": "hinge"}, False),
        ({"loss": "sigmoid"}, False),
        ({"loss": "perceptron"}, False),
        ({"costs": [[0, 1], [3, 0]]}, True),
        ({"costs": [[0, 1], [3, 0]], "cost_route": "surrogate"}, False),
    ],
)
def test_probabilities_exist_only_with_a_proper_link(settings, exists):
    assert hasattr(ERMClassifier(**settings), "predict_proba") == exists


@pytest.mark.parametrize("loss", ["logistic", "exponential", "squared", "squared_hinge"])
@pytest.mark.parametrize("counts", [(30, 70), (20, 30, 50)])
def test_probabilities_recover_the_class_shares(loss, counts):
    model = ERMClassifier(loss, tol=1e-12).fit(np.zeros((100, 1)), np.repeat(range(len(counts)), counts))
    assert model.predict_proba([[0]])[0] == pytest.approx(np.array(counts) / 100, abs=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "absolute"}, "not a classification loss"),
        ({"penalty": "l3"}, "l1"),
        ({"alpha": -1}, "alpha"),
        ({"alpha": "best"}, "'auto'"),
        ({"alpha": "auto", "radius": 1}, "either radius or"),
        ({"space": "forest"}, "trees"),
        ({"space": "trees", "penalty": "l0"}, "space='linear'"),
        ({"space": "network", "radius": 1.0}, "with alpha"),
        ({"space": "trees", "loss": "perceptron"}, "loss='hinge'"),
        ({"space": rb.spaces.Kernel(bandwidth=0)}, "bandwidth"),
        ({"space": rb.spaces.Trees(n_leaves=1)}, "n_leaves"),
        ({"encode": "never"}, "always"),
        ({"loss": "hinge", "costs": {}, "cost_route": "probabilities"}, "loss='logistic'"),
        ({"loss": "multiclass_hinge", "costs": {}}, "SumToZero"),
    ],
)
def test_senseless_settings_are_refused_before_the_rows_are_read(settings, message):
    with pytest.raises(ValueError, match=message):
        ERMClassifier(**settings).fit("not even data", None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [1] * 120}, "only one class"),
        ({"y": [None, *"ab" * 59, "a"]}, "missing"),
        ({"y": np.where(LABELS, np.nan, 1)}, "missing"),
        ({"y": TARGET}, "ERMRegressor"),
        ({"y": LABELS[1:]}, "119"),
        ({"sample_weight": -np.ones(120)}, "negative"),
        ({"sample_weight": LABELS}, "only one class"),
        ({"sample_costs": np.ones((120, 3))}, "sorted labels"),
        ({"sample_costs": np.ones((120, 2))}, "costs the same"),
        ({"cluster": [1, 2]}, "cluster"),
    ],
)
def test_bad_rows_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        ERMClassifier().fit(X, **{"y": LABELS} | arguments)


@pytest.mark.parametrize("settings", [{}, {"standardize": True}, {"alpha": "auto"}, {"space": "trees"}])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_non_finite_values_are_refused_and_leave_no_model(settings, bad):
    spoiled, model = X.copy(), ERMClassifier(**settings).fit(X, LABELS)
    spoiled[77, 2] = bad
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        model.predict(spoiled)
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        model.fit(spoiled, LABELS)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_an_identifier_as_the_target_is_refused():
    with pytest.raises(ValueError, match="20,000 classes"):
        ERMClassifier().fit(np.zeros((20_000, 1)), np.arange(20_000).astype(str))


def test_a_missed_tolerance_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = ERMClassifier(max_iter=1).fit(X, LABELS)
    assert model.gap_ > 1e-6 * model.objective_


def test_the_parameters_of_losses_and_spaces_can_be_searched():
    model = ERMRegressor(Quantile(0.05), space=rb.spaces.Polynomial(1), standardize=True)
    search = GridSearchCV(model, {"loss__level": [0.05, 0.5], "space__degree": [1, 2]}, cv=2).fit(X, TARGET)
    assert search.best_params_ == {"loss__level": 0.5, "space__degree": 1}


def test_a_saved_model_keeps_its_settings(tmp_path):
    table = pd.DataFrame(X, columns=list("abcd"))
    model = ERMRegressor(Quantile(0.8), space=rb.spaces.Kernel(bandwidth=2.0), standardize=True)
    rb.save(model.fit(table, TARGET), tmp_path / "model")
    loaded = rb.load(tmp_path / "model")
    assert repr(loaded) == repr(model)
    assert (loaded.objective_, loaded.gap_) == (model.objective_, model.gap_)
    assert loaded.fit(table, TARGET).predict(table) == pytest.approx(model.predict(table))


def peak_bytes(call):
    call()  # imports and compilation are not the fit's own memory
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("standardize", "copies"), [(False, 0.6), (True, 1.6)])
def test_a_linear_fit_copies_dense_input_at_most_once(standardize, copies):
    X = np.random.default_rng(0).normal(size=(40_000, 60))
    y = X[:, 0] + np.sin(np.arange(len(X))) > 0
    assert peak_bytes(lambda: ERMClassifier(standardize=standardize).fit(X, y)) < copies * X.nbytes


def test_sparse_input_is_never_made_dense():
    X = sparse.random_array((1000, 8000), density=1e-3, format="csr", rng=0)
    model = ERMClassifier(alpha=0.1, standardize=True)
    assert peak_bytes(lambda: model.fit(X, np.arange(1000) % 2).predict(X)) < 1000 * 8000
