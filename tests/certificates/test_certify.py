import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import beta
from sklearn import metrics

import riskbound as rb
from riskbound.certificates import evaluation
from riskbound.certificates.costs import cost_matrix, describe_costs, parse_costs
from tests.validity import misses_too_often

TRUTH = np.repeat(["bad", "bad", "good", "good"], [25, 5, 10, 60])
PREDICTED = np.repeat(["bad", "good", "bad", "good"], [25, 5, 10, 60])


@pytest.mark.parametrize(
    ("metric", "right", "n"),
    [
        ("accuracy", 85, 100),
        ("sensitivity", 25, 30),
        ("recall", 25, 30),
        ("specificity", 60, 70),
        ("precision", 25, 35),
    ],
)
def test_class_metrics_are_exact_binomial_bounds_on_their_own_rows(metric, right, n):
    found = rb.certify(TRUTH, PREDICTED, metric=metric, positive=None if metric == "accuracy" else "bad")
    assert (found.n, found.lower, found.upper) == (n, pytest.approx(beta.ppf(0.05, right, n - right + 1)), 1)


@pytest.mark.parametrize("column", [list, pd.Series, pd.Categorical, pl.Series, pd.DataFrame])
def test_error_from_any_kind_of_column(column):
    found = rb.certify(column(TRUTH), column(PREDICTED))
    assert (found.upper, found.baseline) == pytest.approx((beta.isf(0.05, 16, 85), 0.3))


def test_a_floor_is_a_requirement_on_accuracy():
    found = rb.certify(TRUTH, PREDICTED, at_least=0.75)
    assert (found.quantity, found.verdict) == ("accuracy", "shown")


def test_costs_have_a_direction_and_imply_their_range():
    found = rb.certify(TRUTH, PREDICTED, costs={("bad", "good"): 5})
    assert (found.empirical_risk, found.baseline) == pytest.approx((0.35, 0.7))
    assert found.upper == rb.bound(np.repeat([0, 5, 1], [85, 5, 10]), (0, 5)).upper
    assert "Predicting 'good' when the truth is 'bad' costs 5." in found.assumptions
    assert rb.certify(TRUTH, PREDICTED, costs=[[0, 5], [1, 0]]) == found
    assert rb.certify(TRUTH, TRUTH, costs={("bad", "good"): 5}).loss_range == (0, 5)


def test_every_form_of_costs():
    frame = pd.DataFrame([[0, 1], [5, 0]], index=["good", "bad"], columns=["good", "bad"])
    assert cost_matrix(frame, ["bad", "good"]).tolist() == [[0, 5], [1, 0]]
    assert cost_matrix({("a", "z"): 9}, ["a", "b"], ignore_unknown=True).tolist() == [[0, 1], [1, 0]]
    assert parse_costs(["<=50K:a:b=2.5", "1.0:A:B=3"], ["<=50K", "a:b", 1]) == {
        ("<=50K", "a:b"): 2.5,
        (1, "a:b"): 3,
    }
    assert describe_costs({(0, 2): 4}, [0, 1, 2])[1:] == [
        "Every other error costs 1.",
        "Every right answer costs 0.",
    ]
    for entries in (["a=5"], ["a:z=5"], ["a:b=x"], ["a:b=1", "A:b=2"]):
        with pytest.raises(ValueError, match="cost"):
            parse_costs(entries, ["a", "b"])


def test_costs_by_row_need_a_range():
    rows = evaluation.row_cost(["b", "a"], [[0, 3], [2, 0]], ["a", "b"], (0, 4))
    assert (rows.values.tolist(), rows.scale.loss_range) == ([3, 2], (0, 4))
    with pytest.raises(ValueError, match="Declare the range"):
        evaluation.row_cost(["b", "a"], [[0, 3], [2, 0]], ["a", "b"], None)


@pytest.mark.parametrize(
    ("metric", "score"), [("recall", metrics.recall_score), ("precision", metrics.precision_score)]
)
def test_each_class_gets_a_bound(metric, score):
    random = np.random.default_rng(0)
    truth = random.integers(0, 4, 300)
    probabilities = random.dirichlet([1] * 4, 300) / 2 + np.eye(4)[truth] * random.random((300, 1)) / 4
    found = rb.certify(truth, probabilities, metric=metric)
    expected = score(truth, probabilities.argmax(axis=1), average=None)
    assert [group.empirical_risk for group in found.groups.values()] == pytest.approx(expected)
    crossed = rb.certify(truth, probabilities, metric=metric, by=np.arange(300) % 2)
    assert (len(crossed.groups), sum(group.n for group in crossed.groups.values())) == (8, 300)


def test_a_metric_with_no_rows_is_unknown():
    found = rb.certify([0, 1, 0], [0, 0, 0], metric="precision", side="both", cluster=[1, 1, 2], at_least=0.5)
    assert (found.n, found.lower, found.upper, found.verdict) == (0, 0, 1, "undecided")
    assert found.to_dict()["empirical_risk"] is None


def test_sensitivity_uses_only_clusters_that_have_positives():
    found = rb.certify([1, 1, 0, 0, 1], [1, 0, 0, 1, 1], metric="sensitivity", cluster=list("aabbc"))
    assert (found.n, found.empirical_risk) == (2, 0.75)


def test_precision_is_covered_although_its_rows_are_few_and_random():
    random, misses = np.random.default_rng(0), 0
    for _ in range(600):
        flagged = random.random(60) < 0.2
        truth = random.random(60) < np.where(flagged, 0.6, 0.1)
        misses += rb.certify(truth, flagged, metric="precision").lower > 0.6
    assert not misses_too_often(misses, 600, 0.05)


def test_regression_clips_or_caps():
    clipped = rb.certify([1, 5, 9], [2, 5, 30], metric="squared", target_range=(0, 10))
    assert (clipped.empirical_risk, clipped.loss_range) == (pytest.approx(2 / 3), (0, 100))
    capped = rb.certify([1, 5, 9], [2, 5, 30], cap=4, at_most=3)
    assert capped.empirical_risk == pytest.approx(5 / 3)
    assert "capped at 4" in str(capped)
    assert "Requirement (capped" in capped.summary()


@pytest.mark.parametrize(("norm", "length", "most"), [(1, 7, 10), (2, 5, 50**0.5), (np.inf, 4, 5)])
def test_vector_targets(norm, length, most):
    rows = evaluation.distance([[0, 0]], [[3, 4]], power=3, norm=norm, target_range=(0, 5))
    assert (rows.values[0], rows.scale.loss_range[1]) == pytest.approx((length**3, most**3))


@pytest.mark.parametrize("classes", [2, 3])
def test_brier_agrees_with_scikit_learn(classes):
    random = np.random.default_rng(0)
    truth, probabilities = random.integers(0, classes, 50), random.dirichlet([1] * classes, 50)
    expected = metrics.brier_score_loss(truth, probabilities)
    forms = [
        probabilities,
        pd.DataFrame(probabilities).iloc[:, ::-1],
        *[probabilities[:, 1]] * (classes == 2),
    ]
    for form in forms:
        found = rb.certify(truth, form, metric="brier")
        assert (found.empirical_risk, found.loss_range[1]) == pytest.approx((expected, classes - 1))


@pytest.mark.parametrize(
    ("truth", "predicted", "options", "message"),
    [
        (["a", "b"], [0, 1], {}, "share no value"),
        (["0", "1"], [0, 1], {}, "type int"),
        (["yes", "no"], ["Yes ", "no"], {}, "looks like the true label"),
        (["1", "x"], ["1.0", "x"], {}, "looks like the true label"),
        ([0, 1], [0.0, 0.7], {}, "look like scores"),
        ([0, 1], [0], {}, "lengths differ"),
        ([], [], {}, "empty"),
        (["a", "b"], ["a", None], {}, "y_pred is missing"),
        (TRUTH, PREDICTED, {"metric": "sensitivity"}, "Name the positive class"),
        (TRUTH, PREDICTED, {"metric": "sensitivity", "positive": "Bad"}, "No row has the label"),
        (TRUTH, PREDICTED, {"positive": "bad"}, "no use for positive"),
        (TRUTH, PREDICTED, {"metric": "f1"}, "metric must be"),
        (TRUTH, PREDICTED, {"costs": {("bda", "good"): 5}}, "'bda'"),
        (TRUTH, PREDICTED, {"costs": np.ones((3, 3))}, "2 classes"),
        (TRUTH, PREDICTED, {"costs": {("bad", "good"): np.inf}}, "finite"),
        ([1.5], [2.5], {"metric": "absolute"}, "unbounded"),
        ([11], [2], {"target_range": (0, 10)}, "outside the range"),
        ([0, 1], [0.2, 70], {"metric": "brier"}, "outside the range"),
        ([0, 1], [[0.2, 0.2], [0.5, 0.5]], {"metric": "brier"}, "sum to 1"),
    ],
)
def test_bad_input_is_refused(truth, predicted, options, message):
    with pytest.raises(ValueError, match=message):
        rb.certify(truth, predicted, **options)


def test_declared_classes_may_look_alike():
    assert rb.certify(["a", "b"], ["A", "b"], classes=["a", "A", "b"]).empirical_risk == 0.5


def test_a_column_name_in_place_of_the_column():
    with pytest.raises(ValueError, match=r"Pass the column itself, such as table\['region'\]"):
        rb.certify([0, 1], [0, 1], by="region")


def test_a_requirement_written_as_text():
    with pytest.raises(ValueError, match=r"0\.25 for 25%"):
        rb.certify([0, 1], [0, 1], at_most="25%")
