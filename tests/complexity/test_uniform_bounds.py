import json
import re
from itertools import product
from math import comb, e, log, sqrt

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

import riskbound as rb
from riskbound import complexity as cx
from riskbound.complexity.reading import LinearScores
from riskbound.complexity.scale import Geometry, LipschitzLoss, round_up
from riskbound.spaces import Kernel, Network, RBFNetwork
from tests.validity import misses_too_often

N = 4000
SHARE = 0.05 / 8
COUNTING = {"vc", "growth"}
BY_NORM = {"rademacher", "rademacher-l1", "discretisation", "chaining"}
ALL = COUNTING | BY_NORM | {"finite-class"}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 3))
    return X, X[:, 0] + 0.3 * rng.normal(size=N) > 0.2


def slack(certificate):
    return certificate.terms["capacity"] + certificate.terms["confidence"]


def named_class(certificate):
    """The radius and intercept that a certificate names, exactly, and the weight of that class."""
    quoted = re.search(
        r"at most (\S+) and an intercept of at most (\S+)", certificate.assumptions[1]
    ).groups()
    steps = [round(4 * np.log2(float(value))) for value in quoted]
    ranks = [2 * k + 1 if k > 0 else 2 - 2 * k for k in steps]
    return *(2 ** (k / 4) for k in steps), np.prod([1 / (r * (r + 1)) for r in ranks])


def test_counting_bounds_are_pinned(rows):
    X, y = rows
    model = rb.ERMClassifier(standardize=True).fit(X, y)
    table, error = cx.uniform_bounds(model, X, y), np.mean(model.predict(X) != y)
    cover = 2 * sum(comb(N - 1, i) for i in range(4))
    expected = {
        "finite-class": sqrt((4 * 64 * log(2) - log(SHARE)) / (2 * N)),
        "vc": 2 * sqrt(2 / N * (4 * log(2 * e * N / 4) + log(2 / SHARE))),
        "growth": sqrt(2 * log(cover) / N) + sqrt(-log(SHARE) / (2 * N)),
    }
    for name, deviation in expected.items():
        assert table.bounds[name].upper == pytest.approx(error + deviation)
    assert all((c.delta, c.n, c.empirical_risk) == (0.05, N, error) for c in table.bounds.values())
    assert table.certificate.upper == min(c.upper for c in table.bounds.values())
    assert "Not applicable (sparse-growth)" in str(table)
    assert json.loads(json.dumps(table.to_dict()))["bounds"]["vc"]["upper"] == table.bounds["vc"].upper


def test_a_support_read_from_the_fit_is_paid_for(rows):
    X, y = rows
    model = rb.ERMClassifier(penalty="l1", alpha=0.05).fit(X, y)
    assert np.count_nonzero(model.coef_) == 1
    expected = sqrt(2 * log(3 * 2 * N) / N) + sqrt(log(2 * 3 / SHARE) / (2 * N))
    assert slack(cx.uniform_bounds(model, X, y).bounds["sparse-growth"]) == pytest.approx(expected)


@pytest.mark.parametrize("name", sorted(BY_NORM))
def test_a_norm_read_from_the_fit_is_paid_for(rows, name):
    X, y = rows
    model = LogisticRegression().fit(X, y)
    certificate = cx.uniform_bounds(model, X, y).bounds[name]
    radius, intercept, weight = named_class(certificate)
    stretch = radius / np.linalg.norm(model.coef_[0], 1 if name == "rademacher-l1" else 2)
    if stretch * abs(model.intercept_[0]) > intercept:
        stretch = 1
    assert stretch * abs(model.intercept_[0]) <= intercept
    ramp = np.clip(1 - stretch * (2 * y - 1) * model.decision_function(X), 0, 1).mean()
    reach = radius * np.linalg.norm(X) / sqrt(N) + intercept

    def log_covering(epsilon):
        return 4 * log(1 + 2 * reach / epsilon)

    complexity = {
        "rademacher": reach / sqrt(N),
        "rademacher-l1": radius * np.linalg.norm(X, axis=0).max() * sqrt(2 * log(6)) / N
        + intercept / sqrt(N),
        "discretisation": cx.discretisation(log_covering, N, 0.5),
        "chaining": cx.chaining(log_covering, N, 0.5),
    }[name]
    expected = ramp + 2 * complexity + 3 * sqrt(log(2 / (SHARE * weight)) / (2 * N))
    assert sum(certificate.terms.values()) == pytest.approx(expected)


def test_the_grid_rounds_up_and_its_weights_sum_to_at_most_one():
    values = [0, *np.geomspace(1e-60, 1e60, 5000), 1, 2**0.25, np.nextafter(2, 3)]
    weights = dict(map(round_up, values))
    assert 0.999 < sum(weights.values()) <= 1
    assert all(value <= round_up(value)[0] <= 1.19 * value for value in values)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_the_kernel_norm_of_a_linear_kernel_is_the_norm_of_the_coefficients(rows, storage):
    X, y = rows
    linear = rb.ERMClassifier(alpha=0.01, tol=1e-10).fit(storage(X), y)
    kernel = rb.ERMClassifier(alpha=0.01, tol=1e-10, space=Kernel(lambda A, B: A @ B.T, n_landmarks=20)).fit(
        X, y
    )
    by_kernel = cx.uniform_bounds(kernel, X, y)
    assert set(by_kernel.bounds) == {"rademacher"}
    expected = cx.uniform_bounds(linear, storage(X), y).bounds["rademacher"].upper
    assert by_kernel.certificate.upper == pytest.approx(expected, rel=1e-3)


def test_the_multiclass_complexity_exceeds_that_of_many_members():
    rng = np.random.default_rng(1)
    X, truth = rng.normal(size=(10, 30)), rng.integers(3, size=10)
    members = []
    for signs in product([-1, 1], repeat=10):  # for each sign vector, a member of norm 1 that follows it
        coef = ((1 / 3 - np.eye(3)[truth]) * np.array(signs)[:, None]).T @ X
        scores = LinearScores(X @ coef.T / np.linalg.norm(coef), coef, np.zeros(3), X)
        loss = LipschitzLoss.ramp(scores, truth)
        members.append(-loss.margins)
    bound = loss.contraction(Geometry.euclidean(scores), loss.shell(1.0, 1.0))
    assert bound == pytest.approx(2 * sqrt(3) * np.linalg.norm(X) / 10)
    assert bound / 5 < cx.rademacher(members).estimate <= bound


def test_multiclass_and_costs(rows):
    X, y = rows
    three = np.array(["low", "middle", "top"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    table = cx.uniform_bounds(rb.ERMClassifier().fit(X, three), X, three)
    assert set(table.bounds) == ALL - {"vc", "rademacher-l1"}
    cover = 2 * sum(comb(N - 1, i) for i in range(4))
    assert table.bounds["growth"].terms["capacity"] == pytest.approx(sqrt(2 * 3 * log(cover) / N))
    costly = rb.ERMClassifier(costs={(True, False): 5}).fit(X, y)
    table, predicted = cx.uniform_bounds(costly, X, y), costly.predict(X)
    assert set(table.bounds) == {"finite-class", "growth"}
    expected = np.mean(5 * (y & ~predicted) + (~y & predicted))
    expected += 5 * sqrt(2 * log(cover) / N) + 5 * sqrt(-log(SHARE) / (2 * N))
    assert table.bounds["growth"].upper == pytest.approx(expected)
    costly = rb.ERMClassifier(costs={("low", "top"): 9}).fit(X, three)
    assert set(cx.uniform_bounds(costly, X, three).bounds) == {"finite-class"}


@pytest.mark.parametrize(
    ("settings", "top", "lipschitz"),
    [({"cap": 2}, 2, 1), ({"cap": 4, "loss": "squared"}, 4, 4), ({"target_range": (-1, 2)}, 3, 1)],
)
def test_regression_needs_a_bounded_loss(rows, settings, top, lipschitz):
    X, y = rows[0], np.tanh(rows[0][:, 1]) + 0.5
    model = rb.ERMRegressor().fit(X, y)
    with pytest.raises(ValueError, match="unbounded"):
        cx.uniform_bounds(model, X, y)
    table = cx.uniform_bounds(model, X, y, **settings)
    assert set(table.bounds) == ALL - COUNTING
    certificate = table.bounds["rademacher"]
    radius, intercept, weight = named_class(certificate)
    assert radius / 1.19 < np.linalg.norm(model.coef_) <= radius
    complexity = lipschitz * (radius * np.linalg.norm(X) / N + intercept / sqrt(N))
    assert slack(certificate) == pytest.approx(
        2 * complexity + 3 * top * sqrt(log(2 / SHARE / weight) / (2 * N))
    )
    assert certificate.cap == settings.get("cap")


def test_exact_classifiers_in_three_kinds(rows):
    X, y = rows
    model = cx.ExactClassifier().fit(X, y, sample_weight=1 + 9 * y)
    least = cx.ExactClassifier().fit(X, y).empirical_risk_
    risk = cx.uniform_bounds(model, X, y)
    assert set(risk.bounds) == COUNTING | {"finite-class", "rademacher"}
    excess = cx.uniform_bounds(model, X, y, kind="bayes", approximation_error=0.01).bounds["vc"]
    both = cx.vc_bound(0, N, 4, SHARE, side="both")
    assert excess.upper == pytest.approx(risk.certificate.empirical_risk - least + 2 * both.upper + 0.01)
    linear = cx.uniform_bounds(LogisticRegression().fit(X, y), X, y, kind="best_in_class")
    assert set(linear.bounds) == COUNTING | {"finite-class"}
    listed = cx.ExactClassifier([lambda X, t=t: X[:, 0] > t for t in np.linspace(0, 1, 9)]).fit(X, y)
    table = cx.uniform_bounds(listed, X, y)
    assert slack(table.bounds["finite-class"]) == pytest.approx(sqrt(log(9 / SHARE) / (2 * N)))
    assert set(table.bounds) == {"finite-class", "rademacher"}


@pytest.mark.parametrize(
    ("model", "applies"),
    [
        (rb.ERMClassifier(space="polynomial"), ALL),
        (rb.ERMClassifier(space="polynomial", standardize=True), COUNTING),
        (rb.ERMClassifier(space=np.tanh), ALL),
        (rb.ERMClassifier("multiclass_hinge", space=Kernel(bandwidth=1.0, n_landmarks=30)), {"rademacher"}),
        (rb.ERMClassifier(space=RBFNetwork(np.eye(3), 1.0)), ALL),
        (
            make_pipeline(PolynomialFeatures(), StandardScaler(), LogisticRegression()),
            COUNTING | {"sparse-growth"},
        ),
        (make_pipeline(FrozenEstimator(PCA(2).fit(np.eye(3))), LogisticRegression()), ALL),
    ],
)
def test_spaces_fixed_beforehand(rows, model, applies):
    X, y = rows[0][:500], rows[1][:500]
    assert set(cx.uniform_bounds(model.fit(X, y), X, y).bounds) == applies


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (rb.ERMClassifier(space="rbf"), "bandwidth was fitted to these rows"),
        (rb.ERMClassifier(space=Kernel(bandwidth=1.0), standardize=True), "scaling ahead of the space"),
        (make_pipeline(StandardScaler(), rb.ERMClassifier(space=np.tanh)), "scaling ahead of the space"),
        (rb.ERMClassifier(space=RBFNetwork(5)), "centres or covariances"),
        (rb.ERMClassifier(space=Network((3,), n_steps=5)), "features of Network"),
        (rb.ERMClassifier(space=PCA(1)), "PCA was fitted"),
        (rb.ERMClassifier(space=lambda X: X - X.mean(axis=0)), "that row alone"),
        (make_pipeline(PCA(1), StandardScaler(), LogisticRegression()), "PCA was fitted"),
        (make_pipeline(MinMaxScaler(clip=True), LogisticRegression()), "MinMaxScaler was fitted"),
        (RandomForestClassifier(2), "no known capacity"),
    ],
)
def test_spaces_fitted_to_the_rows_are_refused(rows, model, reason):
    X, y = rows[0][:100], rows[1][:100]
    table = cx.uniform_bounds(model.fit(X, y), X, y)
    assert not table.bounds
    with pytest.raises(ValueError, match=f"{reason}.*CertifiedModel"):
        _ = table.certificate


def test_an_encoding_and_a_link_are_refused(rows):
    X, y = rows
    frame = pd.DataFrame({"x": X[:, 0], "word": np.where(X[:, 1] > 0, "a", "b")})
    assert "encoding" in cx.uniform_bounds(rb.ERMClassifier().fit(frame, y), frame, y).refusals["vc"]
    assert "not the linear" in str(cx.uniform_bounds(PoissonRegressor().fit(X, y), X, y, cap=1))


def test_miss_rates_against_the_exact_supremum():
    # On a line, linear rules are signed thresholds. The labels are noise, so every rule has error ½.
    rng, n, trials = np.random.default_rng(2), 300, 40
    suprema, slacks = [], []
    for _ in range(trials):
        x, y = rng.normal(size=(n, 1)), rng.choice([-1, 1], n)
        X = np.column_stack([x, np.zeros(n)])
        tables = [cx.uniform_bounds(m.fit(X, y), X, y) for m in (rb.ERMClassifier(), cx.ExactClassifier())]
        assert len(tables[0].bounds) == 8
        slacks.append([slack(c) for table in tables for c in table.bounds.values()])
        suprema.append([cx.supremum("signed_thresholds", x, weights=y / (2 * n))])
    assert not misses_too_often(np.greater(suprema, slacks).any(axis=1).sum(), trials, 0.05)
    for misses in np.greater(suprema, np.divide(slacks, 20)).sum(axis=0):
        assert misses_too_often(misses, trials, 0.05)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_interpolated_noise_is_not_certified(unit):
    rng = np.random.default_rng(3)
    X, y = unit * rng.normal(size=(200, 600)), rng.choice([-1, 1], 200)
    model = rb.ERMClassifier("squared", alpha=1e-3 * unit**2).fit(X, y)
    certificate = cx.uniform_bounds(model, X, y).certificate
    assert certificate.empirical_risk == 0
    assert certificate.vacuous


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X, y: cx.uniform_bounds(LogisticRegression(), X, y), "not fitted"),
        (lambda m, X, y: cx.uniform_bounds(m, X, y[:-1]), "3,?999"),
        (lambda m, X, y: cx.uniform_bounds(m, X[:, :2], y), "features"),
        (lambda m, X, y: cx.uniform_bounds(m, X, y + 5), "not among the classes"),
        (lambda m, X, y: cx.uniform_bounds(m, X, y, delta=2), "delta"),
        (lambda m, X, y: cx.uniform_bounds(m, X, y, cap=1), "for regressors"),
        (lambda m, X, y: cx.uniform_bounds(LinearRegression().fit(X, y), X, y, loss="huber"), "absolute"),
    ],
)
def test_bad_input(rows, call, message):
    with pytest.raises(ValueError, match=message):
        call(LogisticRegression().fit(*rows), *rows)
