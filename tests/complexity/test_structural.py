from math import comb, log, sqrt

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import riskbound as rb
from riskbound.plots import style
from riskbound.spaces import Kernel
from tests.validity import misses_too_often

N = 3000


@pytest.fixture(scope="module")
def disc():
    X = np.random.default_rng(0).uniform(-1, 1, size=(N, 2))
    return X, np.where(((X**2).sum(axis=1) < 0.6) ^ (np.arange(N) % 20 == 0), "in", "out")


@pytest.fixture(scope="module")
def plane():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(N, 12))
    return X, X[:, 2] - X[:, 7] + 0.3 * rng.normal(size=N) > 0


def growth_penalty(labelings, delta):
    return sqrt(2 * log(labelings) / N) + sqrt(log(1 / delta) / (2 * N))


def cover(d):
    return 2 * sum(comb(N - 1, i) for i in range(d + 1))


def test_degree(disc):
    X, y = disc
    model = rb.SRMClassifier("degree", [1, 2, 3], prior=[2, 2, 1]).fit(X, y)
    table = model.table_
    assert table["class"][model.best_index_] == "degree 2"
    assert table["delta"] == pytest.approx([0.02, 0.02, 0.01])
    expected = [growth_penalty(cover(d), delta) for d, delta in [(2, 0.02), (5, 0.02), (9, 0.01)]]
    assert table["penalty"] == pytest.approx(expected)
    certificate = model.certificate_
    assert (certificate.delta, certificate.n) == (0.05, N)
    assert certificate.empirical_risk == np.mean(model.predict(X) != y)
    assert certificate.upper == pytest.approx(certificate.empirical_risk + expected[1])


def test_default_levels_stop_early_without_changing_the_choice_or_the_shares(disc):
    early, listed = rb.SRMClassifier().fit(*disc), rb.SRMClassifier(levels=[1, 2], delta=0.01).fit(*disc)
    assert len(early.table_["class"]) < 5
    assert early.certificate_.upper == pytest.approx(listed.certificate_.upper)


def test_a_wide_table_never_builds_monomials_that_cannot_win():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(500, 60))
    assert rb.SRMClassifier().fit(X, X[:, 0] + rng.normal(size=500) > 0).table_["class"].tolist() == [
        "degree 1"
    ]


def test_sparsity_pays_for_the_support(plane):
    model = rb.SRMClassifier("sparsity", [1, 2, 5]).fit(*plane)
    assert np.flatnonzero(model.estimator_.coef_).tolist() == [2, 7]
    expected = [growth_penalty(comb(12, k) * cover(k), 0.05 / 3) for k in (1, 2, 5)]
    assert model.table_["penalty"] == pytest.approx(expected)


def test_separable_rows_raise_no_warning(plane):
    X = plane[0][:300, :3]
    assert rb.SRMClassifier("sparsity").fit(X, X[:, 1] > 0).certificate_.empirical_risk == 0


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_radius(plane, penalty):
    X, y = plane
    template = rb.ERMClassifier("hinge", penalty, fit_intercept=False)
    model = rb.SRMClassifier("radius", [0.01, 2, 10_000], estimator=template).fit(X, y)
    assert model.best_index_ == 1
    columns = np.linalg.norm(X, axis=0)
    complexity = 2 * columns.max() * sqrt(2 * log(24)) if penalty == "l1" else sqrt(2) * np.linalg.norm(X)
    coef = model.estimator_.coef_
    stretch = 2 / np.abs(coef).sum() if penalty == "l1" else sqrt(2) / np.linalg.norm(coef)
    ramp = np.clip(1 - stretch * (2 * y - 1) * model.decision_function(X), 0, 1).mean()
    expected = ramp + 2 * complexity / N + 3 * sqrt(log(2 * 3 * 2 / 0.05) / (2 * N))
    assert model.certificate_.upper == pytest.approx(expected)


@pytest.mark.parametrize("unit", [1, 300])
def test_default_radii_suit_any_unit(plane, unit):
    assert rb.SRMClassifier("radius").fit(unit * plane[0], plane[1]).certificate_.upper < 0.8


def test_radii_of_a_kernel(disc):
    template = rb.ERMClassifier("hinge", space=Kernel(bandwidth=0.7, n_landmarks=30))
    assert not rb.SRMClassifier("radius", [4, 64], estimator=template).fit(*disc).certificate_.vacuous


def test_a_list_of_classes(disc):
    classes = ["stumps", rb.ERMClassifier(space="polynomial"), (DecisionTreeClassifier(max_depth=3), 40)]
    model = rb.SRMClassifier(classes).fit(*disc)
    assert model.best_index_ == 1
    assert model.table_["penalty"][2] == pytest.approx(
        growth_penalty(sum(comb(N, i) for i in range(41)), 0.05 / 3)
    )
    assert not hasattr(classes[1], "coef_")


def test_miss_rate_on_noise():
    rng, trials = np.random.default_rng(3), 150
    models = [
        rb.SRMClassifier(["thresholds", "intervals"]).fit(rng.random((500, 1)), y)
        for y in rng.integers(2, size=(trials, 500))
    ]
    fit, upper = np.array([(m.certificate_.empirical_risk, m.certificate_.upper) for m in models]).T
    assert not misses_too_often(np.sum(upper < 0.5), trials, 0.05)
    assert misses_too_often(np.sum(fit + (upper - fit) / 5 < 0.5), trials, 0.05)


def test_saving_summary_and_plot(disc, tmp_path):
    X, y = pd.DataFrame(disc[0], columns=["a", "b"]), disc[1]
    model = rb.SRMClassifier(levels=range(1, 4), estimator=rb.ERMClassifier("squared")).fit(X, y)
    rb.save(model, tmp_path / "srm.model")
    loaded = rb.load(tmp_path / "srm.model")
    assert loaded.certificate_ == model.certificate_
    assert loaded.summary() == model.summary() == clone(loaded).fit(X, y).summary()
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert [line.split()[:2] for line in model.summary().splitlines() if "chosen" in line] == [
        ["degree", "2"]
    ]
    drawn = {line.get_label(): line.get_ydata() for line in model.plot(style.detached_axes()).lines}
    assert drawn["bound"] == pytest.approx(drawn["empirical risk"] + drawn["penalty"])
    assert drawn["chosen"] == pytest.approx([model.certificate_.upper])


def test_an_exact_winner_saves_and_copied_rows_are_counted(tmp_path):
    X, y = np.arange(400.0).repeat(2)[:, None], np.arange(800) >= 200
    rb.save(rb.SRMClassifier(["thresholds", "intervals"]).fit(X, y), tmp_path / "srm.model")
    loaded = rb.load(tmp_path / "srm.model")
    assert np.array_equal(loaded.predict(X), y)
    assert (loaded.certificate_.identical_rows, loaded.certificate_.baseline) == (400, 0.25)


def test_it_is_a_scikit_learn_estimator():
    check_estimator(rb.SRMClassifier(levels=[1, 2], estimator=rb.ERMClassifier(alpha=0.01)), on_skip=None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"structure": "depth"}, "structure must be"),
        ({"structure": []}, "structure must be"),
        ({"levels": [2, 1]}, "increasing"),
        ({"levels": [1.5]}, "whole number"),
        ({"levels": [1, 2], "prior": [1, 0]}, "positive weight"),
        ({"delta": 1.5}, "delta"),
        ({"structure": ["stumps"], "levels": [1]}, "leave out levels"),
        ({"structure": [3]}, "Each class is"),
        ({"structure": [DecisionTreeClassifier()]}, "no known capacity"),
        ({"structure": "radius", "estimator": rb.ERMClassifier(standardize=True)}, "standardize off"),
        ({"structure": "radius", "estimator": rb.ERMClassifier(space="rbf")}, "bandwidth was fitted"),
    ],
)
def test_bad_settings(disc, settings, message):
    with pytest.raises(ValueError, match=message):
        rb.SRMClassifier(**settings).fit(disc[0][:50], disc[1][:50])


def test_text_columns_are_refused():
    with pytest.raises(ValueError, match="Fit a TableEncoder on other rows"):
        rb.SRMClassifier().fit(pd.DataFrame({"word": ["a", "b"] * 20}), [0, 1] * 20)
