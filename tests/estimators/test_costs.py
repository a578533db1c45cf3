"""Costs, by every route, against the Bayes decision and against cvxpy."""

import cvxpy as cp
import numpy as np
import pytest

import riskbound as rb
from riskbound import ERMClassifier
from riskbound.losses import Pairwise, SumToZero

NEAR_AND_FAR = np.array([[0, 1, 10], [1, 0, 1], [10, 1, 0]])
SPLIT_VOTE = np.repeat([0, 1, 2], [45, 10, 45])
BLANK = np.zeros((100, 1))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cost_route": "surrogate"},
        {"loss": "hinge"},
        {"loss": "squared_hinge"},
        {"loss": SumToZero("exponential")},
        {"loss": SumToZero("squared")},
        {"space": "trees"},
        {"space": "auto", "alpha": "auto"},
    ],
    ids=str,
)
def test_the_unlikely_middle_class_is_cheapest(settings):
    predicted = ERMClassifier(costs=NEAR_AND_FAR, **settings).fit(BLANK, SPLIT_VOTE).predict(BLANK)
    assert NEAR_AND_FAR[SPLIT_VOTE, predicted].mean() == pytest.approx(0.9)


def test_the_pairwise_surrogate_finds_its_known_minimiser():
    costs = np.abs(np.subtract.outer(range(3), range(3)))
    model = ERMClassifier(Pairwise(), costs=costs, tol=1e-12).fit(BLANK, np.repeat([0, 1, 2], [40, 30, 30]))
    assert model.decision_function([[0]])[0] == pytest.approx([0.0959, -0.0479, -0.0479], abs=1e-4)


@pytest.mark.parametrize(
    "settings", [{}, {"cost_route": "surrogate"}, {"loss": "hinge"}, {"loss": Pairwise()}]
)
@pytest.mark.parametrize(("cost", "answer"), [(5, "bad"), (3, "good")])
def test_the_direction_of_a_dict(settings, cost, answer):
    y = ["bad"] * 20 + ["good"] * 80
    assert ERMClassifier(costs={("bad", "good"): cost}, **settings).fit(BLANK, y).predict([[0]]) == [answer]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_row_costs_match_cvxpy(n_classes):
    rng = np.random.default_rng(n_classes)
    X, y, weights = rng.normal(size=(40, 2)), np.arange(40) % n_classes, rng.uniform(size=40)
    costs = rng.uniform(0, 4, (40, n_classes)) * (1 - np.eye(n_classes)[y])
    model = ERMClassifier("hinge", alpha=0.05, tol=1e-7).fit(X, y, weights, sample_costs=costs)
    coef, intercept = cp.Variable((2, n_classes)), cp.Variable((1, n_classes))
    losses = cp.sum(cp.multiply(costs, cp.pos(1 + X @ coef + intercept)), axis=1)
    penalty = cp.sum_squares(coef if n_classes > 2 else coef[:, 1])
    centred = [cp.sum(coef, axis=1) == 0, cp.sum(intercept) == 0]
    least = cp.Problem(cp.Minimize(losses @ weights / weights.sum() + 0.05 * penalty), centred).solve(
        "CLARABEL"
    )
    assert model.objective_ == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("space", ["linear", "rbf", "trees", "network", "auto"])
def test_row_costs_move_the_decision_where_the_stakes_are(space):
    stake, y = np.tile([[0.0], [1.0]], (100, 1)), np.arange(200) % 10 < 2
    costs = np.where(y[:, None], stake * [19, 0] + [1, 0], [0, 1]) - 7  # a common gain changes nothing
    model = ERMClassifier(space=space).fit(stake, y, sample_costs=costs)
    assert model.predict([[0], [1]]).tolist() == [False, True]
    assert not hasattr(model, "predict_proba")


def test_tuning_is_judged_by_cost():
    model = ERMClassifier(space="auto", alpha="auto", costs=NEAR_AND_FAR).fit(BLANK, SPLIT_VOTE)
    assert {(c.measure, round(c.risk, 6)) for c in model.candidates_} == {("cost", 0.9)}


def test_costs_of_a_class_with_no_weight_are_set_aside():
    model = ERMClassifier(costs=[[0, 9, 9], [9, 0, 10], [9, 1, 0]]).fit(BLANK, SPLIT_VOTE, SPLIT_VOTE > 0)
    assert model.predict([[0]]) == [1]


def test_a_misspelt_label_is_refused():
    with pytest.raises(ValueError, match="Bad"):
        ERMClassifier(costs={("Bad", "good"): 5}).fit(BLANK, ["bad", "good"] * 50)


@pytest.mark.parametrize("costs", [NEAR_AND_FAR.tolist(), {(0, 2): 10, (2, 0): 10}])
def test_costs_survive_saving(costs, tmp_path):
    rb.save(ERMClassifier(costs=costs).fit(BLANK, SPLIT_VOTE), tmp_path / "model")
    loaded = rb.load(tmp_path / "model")
    assert loaded.predict([[0]]) == loaded.fit(BLANK, SPLIT_VOTE).predict([[0]]) == [1]


def test_german_credit_beats_refusing_everyone(shared_data):
    table = rb.read_table(shared_data / "german_credit_labelled.csv")
    model = ERMClassifier(space="auto", alpha="auto", standardize=True, costs={("bad", "good"): 5})
    fits = (
        rb.CertifiedModel(model, random_state=s).fit(table.drop("class"), table["class"]) for s in range(3)
    )
    assert np.mean([fit.certificate_.upper for fit in fits]) < 0.70
