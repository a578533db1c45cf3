"""Miss rates of the best-fold procedure, on laws under which a linear model's true risk has a closed form."""

import numpy as np
import pytest
from scipy.special import ndtr
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

import riskbound as rb
from tests.validity import misses_too_often

DELTA, FOLDS = 0.05, 5
SHIFT = np.array([0.6, 0.3, 0.0])
SCALES = np.array([100.0, 1.0, 0.01])


class TunedRidge(RegressorMixin, BaseEstimator):
    """Scales its columns and picks alpha by leave-one-out, in far less time than a pipeline would take."""

    def fit(self, X, y):
        centre, scale = X.mean(axis=0), X.std(axis=0)
        U, s, Vt = np.linalg.svd((X - centre) / scale, full_matrices=False)
        shrink = s**2 / (s**2 + np.array([[0.1], [10], [1000]]))
        along = U.T @ (y - y.mean())
        left_out = (y - y.mean() - shrink * along @ U.T) / (1 - 1 / len(y) - shrink @ U.T**2)
        self.coef_ = shrink[(left_out**2).sum(axis=1).argmin()] * along / s @ Vt / scale
        self.intercept_ = y.mean() - centre @ self.coef_
        return self

    def predict(self, X):
        return X @ self.coef_ + self.intercept_


class TunedRidgeClassifier(ClassifierMixin, BaseEstimator):
    fit = TunedRidge.fit

    def predict(self, X):
        return np.where(X @ self.coef_ + self.intercept_ > 0, 1, -1)


def two_gaussians(rng, n):
    y = rng.choice([-1, 1], n)
    return (y[:, None] * SHIFT + rng.normal(size=(n, 3))) * SCALES, y


def true_cost(model, missed_positive=1.0):
    w, b = np.ravel(model.coef_) * SCALES, np.ravel(model.intercept_)[0]
    wrong = ndtr(-(w @ SHIFT + np.array([b, -b])) / np.linalg.norm(w))
    return (missed_positive * wrong[0] + wrong[1]) / 2


def count_misses(trials, learner, delta=DELTA):
    misses = 0
    for seed in range(trials):
        certified = rb.CertifiedModel(learner, FOLDS, delta).fit(
            *two_gaussians(np.random.default_rng(seed), 400)
        )
        misses += certified.certificate_.upper < true_cost(certified.estimator_)
    return misses


def test_the_miss_rate_is_within_delta():
    assert count_misses(1000, TunedRidgeClassifier()) <= 1000 * DELTA


def test_leaving_out_the_correction_misses_too_often():
    # Asking for K·δ gives every fold the whole of δ.
    assert misses_too_often(count_misses(300, TunedRidgeClassifier(), delta=FOLDS * DELTA), 300, DELTA)


@pytest.mark.slow
def test_the_miss_rate_is_within_delta_with_our_own_learner():
    misses = count_misses(1000, rb.ERMClassifier(alpha="auto", standardize=True))
    print(f"{misses} misses in 1,000")
    assert not misses_too_often(misses, 1000, DELTA)


@pytest.mark.parametrize("remedy", ["cluster", "duplicates", None])
def test_repeated_rows_miss_too_often_unless_kept_together(remedy):
    misses, trials = 0, 150
    for seed in range(trials):
        subject = np.repeat(np.arange(60), 20)
        X, y = two_gaussians(np.random.default_rng(seed), 60)
        duplicates = "cluster" if remedy == "duplicates" else "independent"
        certified = rb.CertifiedModel(TunedRidgeClassifier(), duplicates=duplicates)
        certified.fit(X[subject], y[subject], cluster=subject if remedy == "cluster" else None)
        misses += certified.certificate_.upper < true_cost(certified.estimator_)
    assert misses_too_often(misses, trials, DELTA) == (remedy is None)


@pytest.mark.slow
@pytest.mark.parametrize("route", ["costs", "sample_costs", "sample_weight"])
@pytest.mark.filterwarnings("ignore:.*not in training")
def test_costs_and_weights_keep_the_miss_rate(route):
    misses, trials = 0, 150
    for seed in range(trials):
        X, y = two_gaussians(np.random.default_rng(seed), 400)
        settings, values, divisor = {
            "costs": ({"costs": {(1, -1): 5}}, None, 1),
            "sample_costs": ({"loss_range": (0, 5)}, np.where(y[:, None] > 0, [5, 0], [0, 1]), 1),
            "sample_weight": ({"max_weight": 5}, np.where(y > 0, 5, 1), 3),
        }[route]
        arguments = {} if values is None else {route: values}
        certified = rb.CertifiedModel(TunedRidgeClassifier(), **settings).fit(X, y, **arguments)
        misses += certified.certificate_.upper < true_cost(certified.estimator_, missed_positive=5) / divisor
    assert not misses_too_often(misses, trials, DELTA)


def test_a_capped_loss_and_its_share_above_the_cap_hold_together():
    misses, trials, cap = 0, 200, 1.0
    levels = (np.arange(1000) + 0.5) / 1000 * cap
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 3))
        certified = rb.CertifiedModel(TunedRidge(), cap=cap).fit(X, X @ SHIFT + rng.normal(size=300))
        model, certificate = certified.estimator_, certified.certificate_
        # The residual is Gaussian, and a capped loss's mean is the integral of its tail up to the cap.
        spread, points = np.hypot(1, np.linalg.norm(model.coef_ - SHIFT)), np.r_[levels, cap]
        tail = ndtr((model.intercept_ - points) / spread) + ndtr((-model.intercept_ - points) / spread)
        share = certificate.related["share_above_cap"]
        misses += certificate.upper < cap * tail[:-1].mean() or share.upper < tail[-1]
    assert not misses_too_often(misses, trials, DELTA)
