import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

import riskbound as rb
from riskbound.simulation import (
    FiniteDistribution,
    GaussianClasses,
    LabelNoise,
    Memoriser,
    Regression,
    Sampler,
)

SHARED = np.array([[2, 0.6], [0.6, 1]])
EQUAL = GaussianClasses([[0, 0], [1, 2]], SHARED, priors=[0.3, 0.7], labels=["yes", "no"])
UNEQUAL = GaussianClasses([[0, 0], [1, 2]], [SHARED, np.eye(2) / 2], priors=[0.3, 0.7])
LINE = GaussianClasses([0, 1, 3], [1, 4, 0.25], priors=[0.5, 0.3, 0.2])
TABLE = FiniteDistribution([[0, 0], [0, 1], [1, 1]], [0.1, 0.6, 0.8], weights=[0.5, 0.25, 0.25])
CLASSES = {
    "equal": EQUAL,
    "unequal": UNEQUAL,
    "line": LINE,
    "three in the plane": GaussianClasses([[0, 0], [2, 0], [0, 2]]),
    "costs": EQUAL.with_costs({("yes", "no"): 5}),
    "line with costs": LINE.with_costs([[0, 1, 4], [1, 0, 1], [9, 1, 0]]),
    "flipped": LabelNoise(LINE, 0.2),
    "unevenly flipped, with costs": LabelNoise(EQUAL, [[0.9, 0.1], [0.3, 0.7]]).with_costs([[0, 2], [1, 0]]),
    "mostly flipped": LabelNoise(EQUAL, 0.8),
    "table": TABLE,
    "sampler": Sampler(lambda n, rng: rng.uniform(size=n), lambda X: X[:, 0]),
}
REGRESSIONS = {
    "linear": Regression([1, -2], 0.5, intercept=3, inputs=SHARED),
    "absolute": Regression([1, -2], 0.5, loss="absolute"),
    "curved": Regression(np.sin, lambda X: 0.1 + np.abs(X), loss="absolute"),
}


@pytest.mark.parametrize("name", [*CLASSES, *REGRESSIONS])
def test_risks_agree_with_a_large_test_set(name):
    distribution = (CLASSES | REGRESSIONS)[name]
    learner = LogisticRegression() if name in CLASSES else LinearRegression()
    model = learner.fit(*distribution.sample(30, random_state=1))
    X, y = distribution.sample(100_000, random_state=2)
    for rule, risk in (
        (model, distribution.risk(model)),
        (distribution.bayes_rule, distribution.bayes_risk()),
    ):
        assert risk.value == pytest.approx(distribution.empirical_risk(rule, X, y), rel=0.025)
    assert distribution.risk(model).value >= distribution.bayes_risk().value
    assert distribution.noise(X).mean() == pytest.approx(distribution.bayes_risk().value, rel=0.015)


def test_sampled_classes_have_the_stated_moments():
    X, y = UNEQUAL.sample(100_000, random_state=0)
    assert y.mean() == pytest.approx(0.7, abs=0.006)
    np.testing.assert_allclose(X[y == 1].mean(axis=0), [1, 2], atol=0.015)
    np.testing.assert_allclose(np.cov(X[y == 0].T), SHARED, atol=0.06)
    np.testing.assert_allclose(
        UNEQUAL.density(X[:5])[:, 0], 0.3 * stats.multivariate_normal([0, 0], SHARED).pdf(X[:5])
    )


def test_bayes_risk_with_one_covariance_is_fishers():
    distance, odds = np.sqrt([1, 2] @ np.linalg.solve(SHARED, [1, 2])), np.log(0.7 / 0.3)
    below, above = stats.norm.cdf([-distance / 2 - odds / distance, -distance / 2 + odds / distance])
    risk = EQUAL.bayes_risk()
    assert risk.exact
    assert risk.value == pytest.approx(0.7 * below + 0.3 * above, abs=1e-14)
    assert LabelNoise(EQUAL, 0.1).bayes_risk().value == pytest.approx(0.1 + 0.8 * risk.value, abs=1e-14)
    assert GaussianClasses([1, 1], priors=[0.2, 0.8]).bayes_risk().value == pytest.approx(0.2)
    assert GaussianClasses([0, 20]).bayes_risk().value == pytest.approx(stats.norm.sf(10), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "distribution", [LINE, GaussianClasses([0, 1], [1, 9]).with_costs([[0, 1], [3, 0.5]])]
)
def test_bayes_risk_on_a_line_agrees_with_quadrature(distribution):
    x = np.linspace(-30, 30, 600_001)
    expected = integrate.trapezoid((distribution.density(x) @ distribution.costs).min(axis=1), x)
    assert distribution.bayes_risk().exact
    assert distribution.bayes_risk().value == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("distribution", [CLASSES["costs"], UNEQUAL, CLASSES["unevenly flipped, with costs"]])
@pytest.mark.parametrize(
    "learner", [rb.ERMClassifier(), LinearDiscriminantAnalysis(), rb.complexity.ExactClassifier("stumps")]
)
def test_closed_forms_agree_with_monte_carlo(distribution, learner):
    model = learner.fit(*distribution.sample(40, random_state=0))
    exact, simulated = distribution.risk(model), distribution.risk(model.predict)
    assert exact.exact
    assert not simulated.exact
    assert abs(exact.value - simulated.value) < 4 * simulated.standard_error < 0.01


def test_the_stated_error_is_the_real_one():
    risks = [CLASSES["sampler"].bayes_risk(draws=500, random_state=seed) for seed in range(400)]
    errors = [(risk.value - 0.25) / risk.standard_error for risk in risks]
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(1, abs=0.12)


def test_many_features_are_drawn_in_blocks():
    risk = Regression(np.ones(50), noise=1).risk(lambda X: 0 * X[:, 0], draws=50_000)
    assert risk.draws == 50_000
    assert risk.value == pytest.approx(51, abs=4 * 50 * np.sqrt(2 / 50_000))


def test_coefficients_alone_do_not_make_a_model_linear():
    model = rb.ERMClassifier(costs=[[0, 1], [1.01, 0]]).fit(*UNEQUAL.sample(100, random_state=0))
    assert not UNEQUAL.risk(model).exact
    regression = Regression([0.1], noise=0.1, intercept=3)
    X, y = regression.sample(100, random_state=0)
    assert regression.risk(LinearRegression().fit(X, y)).exact
    assert not regression.risk(PoissonRegressor().fit(X, y)).exact
    assert not regression.risk(TransformedTargetRegressor(func=np.log, inverse_func=np.exp).fit(X, y)).exact


def test_a_finite_table_is_exact():
    assert TABLE.bayes_risk().value == pytest.approx(0.05 + 0.1 + 0.05)
    assert TABLE.risk(lambda X: X[:, 0]).value == pytest.approx(0.05 + 0.15 + 0.05)
    assert TABLE.with_costs({(0, 1): 2}).bayes_rule(TABLE.points).tolist() == [0, 0, 1]
    np.testing.assert_allclose(TABLE.priors, [0.6, 0.4])


def test_a_cost_array_follows_the_sorted_labels():
    np.testing.assert_array_equal(EQUAL.with_costs([[0, 1], [5, 0]]).costs, CLASSES["costs"].costs)
    assert EQUAL.costs.max() == 1


def test_the_memoriser_has_no_training_error_and_learns_nothing():
    X, y = UNEQUAL.sample(5000, random_state=0)
    model = Memoriser().fit(X, y)
    risk = UNEQUAL.risk(model, draws=5000, random_state=0)  # the same seed must not give the same rows
    assert UNEQUAL.empirical_risk(model, X, y) == 0
    assert risk.value == pytest.approx(0.7, abs=4 * risk.standard_error)
    assert TABLE.risk(Memoriser().fit(*TABLE.sample(2000, 0))).value == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GaussianClasses([0]), "two classes or more"),
        (lambda: GaussianClasses([0, 1], priors=[0.5, 0.6]), "summing to 1"),
        (lambda: GaussianClasses([0, 1], [1, 2, 3]), "one for each"),
        (lambda: GaussianClasses([[0, 0], [1, 1]], np.ones((2, 2))), "positive definite"),
        (lambda: GaussianClasses([0, 1], labels=["a", "a"]), "distinct label"),
        (lambda: FiniteDistribution([0, 0], [0.1, 0.2]), "distinct"),
        (lambda: FiniteDistribution([0, 1], [0.1, 1.2]), "between 0 and 1"),
        (lambda: TABLE.eta([[5, 5]]), "not in this distribution"),
        (lambda: LINE.eta([0]), "two classes"),
        (lambda: LabelNoise(EQUAL, 1.5), "between 0 and 1"),
        (lambda: Sampler(lambda n, rng: rng.random(3), lambda X: X), "asked for"),
        (lambda: Sampler(lambda n, rng: rng.random(n), lambda X: X * np.nan), "never NaN"),
        (lambda: EQUAL.risk(lambda X: X[:, 0]), "labels, not scores"),
        (lambda: EQUAL.risk(lambda X: X), "one value a row"),
        (lambda: EQUAL.risk("model"), "predict method"),
        (lambda: EQUAL.eta([1, 2, 3]), "shape"),
        (lambda: Regression([1, 2], inputs=3), "one coefficient for each"),
        (lambda: Regression([1], noise=-1), "at least 0"),
        (lambda: Regression([1], loss="huber"), "'squared' or 'absolute'"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
