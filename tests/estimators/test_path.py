"""`riskbound.path`, as users call it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import riskbound as rb

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 6)) * [1, 10, 1, 1, 0.1, 1] + 2
Y = X @ [2, 0.1, 0, 0, 5, 0] + RANDOM.normal(size=80)
TWO = np.where(np.median(Y) < Y, "yes", "no")
THREE = np.array(["low", "middle", "high"])[np.argsort(np.argsort(Y)) % 80 // 27]


@pytest.mark.parametrize("penalty", ["l1", "l2", "elasticnet", "l0"])
@pytest.mark.parametrize(
    ("estimator", "loss", "y"),
    [
        (rb.ERMRegressor, "squared", Y),
        (rb.ERMRegressor, rb.losses.Quantile(0.8), Y),
        (rb.ERMClassifier, "logistic", TWO),
        (rb.ERMClassifier, "logistic", THREE),
        (rb.ERMClassifier, rb.losses.SquaredMargin(), THREE),
    ],
)
def test_each_point_is_the_estimators_fit(estimator, loss, y, penalty):
    alphas, weights, columns = [0.03, 0.3, 0.1], np.arange(80) % 4, X[:, :2] if y is THREE else X[:, :4]
    settings = {"l1_ratio": 0.7, "standardize": True}
    fits = rb.path(columns, y, loss, penalty, alphas, sample_weight=weights, **settings)
    assert fits.alphas.tolist() == alphas
    for index, alpha in enumerate(alphas):
        model = estimator(loss, penalty, alpha, **settings).fit(columns, y, sample_weight=weights)
        assert fits.objectives[index] == pytest.approx(model.objective_, rel=2e-4)
        assert fits.coefs[index].shape == model.coef_.squeeze().shape
        if loss == "squared" or y is TWO:
            np.testing.assert_allclose(fits.coefs[index], model.coef_.squeeze(), atol=5e-3)
            np.testing.assert_allclose(fits.intercepts[index], model.intercept_, atol=2e-2)


@pytest.mark.parametrize(("loss", "y"), [("squared", Y), ("logistic", TWO), ("absolute", Y), ("hinge", TWO)])
def test_default_grid_starts_where_the_first_coefficient_is_about_to_enter(loss, y):
    fits = rb.path(X, y, loss, alphas=12, min_ratio=0.01)
    assert fits.coefs.shape == (12, 6)
    assert fits.alphas[-1] == pytest.approx(0.01 * fits.alphas[0])
    assert fits.n_nonzero[0] == 0 < fits.n_nonzero[1]
    assert (fits.gaps <= 1e-4 * fits.objectives).all()


def test_a_loss_that_is_not_convex_still_gets_a_useful_grid():
    fits = rb.path(X, TWO, "sigmoid", alphas=5, standardize=True)
    assert fits.n_nonzero[0] < 3 <= fits.n_nonzero[-1]
    assert np.mean((X @ fits.coefs[-1] + fits.intercepts[-1] > 0) == (TWO == "yes")) > 0.8
    assert np.isnan(fits.gaps).all()


def test_sparse_input_and_no_intercept():
    dense, stored = (rb.path(matrix, Y, fit_intercept=False) for matrix in (X, sparse.csc_matrix(X)))
    assert dense.coefs.shape == (100, 6)
    assert not stored.intercepts.any()
    np.testing.assert_allclose(stored.coefs, dense.coefs, atol=1e-7)


def test_a_data_frame_names_its_features():
    frame = pd.DataFrame({"size": X[:, 0], "colour": np.where(Y > 6, "red", "blue")})
    fits = rb.path(frame, TWO, "logistic", alphas=3)
    assert fits.classes.tolist() == ["no", "yes"]
    assert len(fits.feature_names) == fits.coefs.shape[1]
    assert rb.path(frame[["size"]], Y, alphas=3).feature_names.tolist() == ["size"]


def test_zero_alpha_is_least_squares():
    fits = rb.path(X, Y, alphas=[1.0, 0.0])
    expected = np.linalg.lstsq(np.column_stack([X, np.ones(80)]), Y)[0]
    np.testing.assert_allclose([*fits.coefs[1], fits.intercepts[1]], expected, rtol=1e-6)
    assert np.isnan(fits.gaps).tolist() == [False, True]


@pytest.mark.parametrize("penalty", ["l1", "l2", "l0"])
def test_a_constant_target_needs_no_coefficient(penalty):
    fits = rb.path(X, np.full(80, 3.0), penalty=penalty, alphas=4)
    assert not fits.coefs.any()
    np.testing.assert_allclose(fits.intercepts, 3.0)


def test_missed_points_give_one_warning():
    with pytest.warns(ConvergenceWarning, match="2 of 2 fits fell short.*max_iter") as caught:
        rb.path(X, TWO, "logistic", alphas=[0.01, 0.001], max_iter=1)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alphas": []}, "one or more"),
        ({"alphas": [1, -1]}, "below zero"),
        ({"alphas": [[1.0]]}, "flat list"),
        ({"alphas": [np.nan]}, "NaN"),
        ({"alphas": 0}, "positive number"),
        ({"min_ratio": 2}, "min_ratio"),
        ({"loss": "logit"}, "logistic.*squared.*huber|squared.*huber.*logistic"),
        ({"penalty": "lasso"}, "not a penalty"),
        ({"tol": -1}, "tol"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        rb.path(X, Y, **settings)


@pytest.mark.parametrize("penalty", ["l1", "l0"])
@pytest.mark.parametrize("rows", [4, 80])
def test_missing_values_are_refused(rows, penalty):
    broken = X[:rows].copy()
    broken[2, 3] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        rb.path(broken, Y[:rows], penalty=penalty, alphas=[0.1])
