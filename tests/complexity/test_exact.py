import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from riskbound import complexity as cx


@pytest.mark.parametrize("name", ["thresholds", "signed_thresholds", "intervals", "stumps"])
def test_the_minimum_is_the_least_over_all_labelings(name):
    rng = np.random.default_rng(0)
    for _ in range(30):
        points = rng.integers(0, 7, size=(12, 3 if name == "stumps" else 1))
        signs, weights = rng.permutation([1] * 5 + [-1] * 7), rng.integers(0, 4, 12)
        least = min(np.average(row != signs, weights=weights) for row in cx.labelings(name, points))
        words = np.where(signs > 0, "yes", "no")
        model = cx.ExactClassifier(name).fit(points, words, sample_weight=weights)
        assert model.empirical_risk_ == pytest.approx(least)
        assert 1 - model.score(points, words, weights) == pytest.approx(least)


@pytest.mark.parametrize("x", [(1 + 2**-52, 1 + 2**-51), (1e308, 1.7e308), (0, 5e-324)])
def test_a_cut_separates_any_two_floats(x):
    points = np.array(x)[:, None]
    assert cx.ExactClassifier("thresholds").fit(points, [0, 1]).predict(points).tolist() == [0, 1]


def test_one_class_and_saved_state():
    assert cx.ExactClassifier("intervals").fit([[1], [2]], ["a", "a"]).predict([[9]]).tolist() == ["a"]
    model = cx.ExactClassifier("intervals").fit([[1], [2], [4]], ["out", "within", "out"])
    restored = cx.ExactClassifier.from_state(model.state())
    assert restored.predict([[1.4], [1.6], [2.9], [3.1]]).tolist() == ["out", "within", "within", "out"]


def test_finite_classes():
    table = [["a", "a", "a"], ["a", "b", "c"], ["c", "b", "b"]]
    assert cx.minimise_error(table, ["a", "b", "b"]) == (1, pytest.approx(1 / 3))
    assert cx.minimise_error(table, ["a", "b", "b"], sample_weight=[1, 1, 2]) == (2, 0.25)
    rules = [lambda X, k=k: np.asarray(X)[:, 0] % k for k in (2, 3, 4)]
    points = np.arange(12)[:, None]
    model = cx.ExactClassifier(rules).fit(points, points[:, 0] % 3)
    assert (model.rule_, model.empirical_risk_, model.predict([[14]]).tolist()) == (rules[1], 0, [2])


def test_it_is_a_scikit_learn_estimator():
    check_estimator(cx.ExactClassifier(), on_skip=None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cx.ExactClassifier("thresholds").fit(np.eye(2), [0, 1]), "one feature"),
        (lambda: cx.ExactClassifier("halfspaces").fit(np.eye(2), [0, 1]), "No quick exact"),
        (lambda: cx.ExactClassifier([]).fit(np.eye(2), [0, 1]), "list of functions"),
        (lambda: cx.ExactClassifier().fit(np.eye(2), [0, 1], [1, -1]), "none negative"),
        (lambda: cx.minimise_error([[0, 1]], [0, 1, 1]), "shape"),
        (lambda: cx.minimise_error([[0, 1]], [0, np.nan]), "NaN"),
        (lambda: cx.minimise_error([[0, 1]], ["0", "1"]), "share no label"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
