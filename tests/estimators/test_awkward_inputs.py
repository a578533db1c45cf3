"""Small inputs on which other tools go wrong, with answers worked out independently."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from riskbound import ERMClassifier, ERMRegressor
from riskbound.losses import SumToZero

STEPS = np.arange(6.0)[:, None]
LABELS = np.array([0, 0, 1, 0, 1, 1])
ANSWER = 0.76705372, -1.9176343


def column(*values):
    return np.array(values, dtype=float)[:, None]


def line(model):
    return (*np.ravel(model.coef_), *np.ravel(model.intercept_))


def base_fit(X, y=LABELS):
    return ERMClassifier(alpha=1 / 12, tol=1e-13).fit(X, y)


def with_long_indices(X):
    matrix = sparse.csr_matrix(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


@pytest.mark.parametrize(
    "form", [np.asarray, np.ndarray.tolist, np.float32, np.int8, with_long_indices, sparse.coo_array]
)
def test_storage_does_not_change_the_answer(form):
    assert line(base_fit(form(STEPS))) == pytest.approx(ANSWER, rel=1e-6)


@pytest.mark.parametrize("names", [(1, 2), (-1, 1), (False, True), ("no", "yes"), (0.5, 1.5), (3, "x")])
def test_labels_come_back_as_given(names):
    names = sorted(names, key=repr)
    model = base_fit(STEPS, [names[label] for label in LABELS])
    assert line(model) == pytest.approx(ANSWER, rel=1e-6)
    predicted = model.predict(column(0, 5)).tolist()
    assert [(label, type(label)) for label in predicted] == [(name, type(name)) for name in names]


def test_one_hot_rows_stand_for_class_indices():
    assert line(base_fit(STEPS, np.eye(2)[LABELS])) == pytest.approx(ANSWER, rel=1e-6)


def test_timestamps():
    assert line(base_fit(1.7e9 + 86400 * STEPS)) == pytest.approx((1.4051245e-5, -23890.152), rel=1e-6)


@pytest.mark.parametrize("standardize", [False, True])
def test_a_vanishing_column(standardize):
    model = ERMClassifier(standardize=standardize).fit(column(0, 1e-200, *[0] * 6), [0] * 4 + [1] * 4)
    assert line(model) == pytest.approx((0, 0), abs=1e-9)


@pytest.mark.parametrize("alpha", [1e-6, 1e3])
def test_the_intercept_is_not_penalised(alpha):
    model = ERMClassifier(alpha=alpha, tol=1e-13).fit(np.zeros((10, 1)), [1] * 8 + [0] * 2)
    assert line(model) == pytest.approx((0, np.log(4)), abs=1e-6)


def test_hinge_far_from_the_origin():
    model = ERMClassifier("hinge", alpha=1 / 8, tol=1e-10).fit(column(100, 101, 103, 104), [0, 0, 1, 1])
    assert line(model) == pytest.approx((1, -102), rel=1e-5)


def test_separable_rows():
    X, y = column(-2, -1, 1, 2), [0, 0, 1, 1]
    assert line(ERMClassifier(alpha=5e-7, tol=1e-13).fit(X, y)) == pytest.approx((10.747694, 0), abs=1e-5)
    with pytest.warns(ConvergenceWarning, match="No minimiser exists"):
        ERMClassifier(alpha=0).fit(X, y)


def test_duplicate_columns_share_the_weight():
    u = column(0.1, 0.4, 0.5, 0.9, 1.3)
    model = ERMRegressor(alpha=0).fit(np.hstack([u, u + 7]), 2 * u[:, 0] + 1)
    assert line(model) == pytest.approx((1, 1, -6), rel=1e-6)


@pytest.mark.parametrize("standardize", [False, True])
def test_a_constant_column(standardize):
    model = ERMRegressor(alpha=0.1, standardize=standardize, tol=1e-13)
    assert line(model.fit(np.full((900, 1), 0.3), [1, 2, 6] * 300)) == pytest.approx((0, 3), abs=1e-7)


def test_weights_act_as_repeated_rows():
    X = sparse.csr_array(column(0, 1, 0, 3))
    model = ERMRegressor(alpha=0.1, tol=1e-13).fit(X, [10, 12, 11, 17], sample_weight=[1, 2, 3, 4])
    assert line(model) == pytest.approx((2.0103093, 10.6855670), rel=1e-6)


def test_a_class_of_zero_weight_is_never_predicted():
    X = column(0, 1, 4, 5, 8, 9)
    model = ERMClassifier("hinge", alpha=0.01).fit(X, list("aabbcc"), sample_weight=[0, 0, 1, 1, 1, 1])
    assert "".join(model.predict(X)) == "bbbbcc"


@pytest.mark.parametrize("space", ["linear", "auto"])
def test_tuning_with_a_class_of_one_row(space):
    X, y = column(*range(13)), ["a"] * 6 + ["b"] * 6 + ["c"]
    model = ERMClassifier(alpha="auto", space=space).fit(X, y)
    probabilities = model.predict_proba(X)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert probabilities[[0, 8]].argmax(axis=1).tolist() == [0, 1]
    assert probabilities[:, 2].argmax() == 12


@pytest.mark.parametrize("loss", ["logistic", SumToZero("hinge")])
def test_no_majority_class(loss):
    model = ERMClassifier(loss).fit(np.ones((100, 1)), np.repeat([0, 1, 2], [30, 30, 40]))
    assert model.predict([[1.0]]) == [2]
