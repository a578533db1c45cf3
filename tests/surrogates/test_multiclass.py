import numpy as np
import pytest
from scipy.special import entr

import riskbound as rb
from riskbound.losses import (
    MarginLoss,
    MulticlassHinge,
    MulticlassLoss,
    OneVsRest,
    Pairwise,
    Softmax,
    SumToZero,
)

P = np.array([0.4, 0.35, 0.25])
LOG_P = np.log(P) - np.log(P).mean()
ORDINAL = np.abs(np.subtract.outer(range(3), range(3)))
UNEVEN = np.array([[0, 1, 7], [3, 0, 0.5], [2, 4, 0]])
HINGE = MarginLoss.from_function(lambda t: np.maximum(1 - t, 0))
EXPONENTIAL = MarginLoss.from_function(lambda t: np.exp(-t))
CONVEX = ["hinge", "squared_hinge", "squared", "exponential", "logistic"]
HINGES = {
    "multiclass_hinge": MulticlassHinge(),
    "one_vs_rest_hinge": OneVsRest("hinge"),
    "pairwise_hinge": Pairwise("hinge"),
}
slow = pytest.mark.slow


def log_loss(scores, labels):
    return np.log(np.exp(scores).sum(axis=1) / np.exp(scores[np.arange(len(labels)), labels]))


def largest_violation(scores, labels):
    truth = np.eye(scores.shape[1])[labels]
    return (1 - truth + scores - (truth * scores).sum(axis=1, keepdims=True)).max(axis=1)


@pytest.mark.parametrize(
    ("loss", "basis", "proper", "scores", "value"),
    [
        (MulticlassHinge(), "counter-example", False, [0, 0, 0], 1),
        (SumToZero("hinge"), "theorem", False, [2, -1, -1], 1.8),
        (SumToZero(HINGE), "numerical evidence", False, [2, -1, -1], 1.8),
        (Pairwise(), "theorem", True, LOG_P / 2, np.sqrt(P).sum() ** 2 - 1),
        (Pairwise(EXPONENTIAL), "numerical evidence", True, LOG_P / 2, np.sqrt(P).sum() ** 2 - 1),
        (MulticlassLoss.from_function(log_loss), "numerical evidence", True, LOG_P, entr(P).sum()),
        (MulticlassLoss.from_function(largest_violation), "counter-example", False, [0, 0, 0], 1),
        (Softmax(), "theorem", True, LOG_P, entr(P).sum()),
        (OneVsRest(), "theorem", True, np.log(P / (1 - P)), entr(P).sum() + entr(1 - P).sum()),
    ],
)
def test_reference_table(loss, basis, proper, scores, value):
    report = rb.calibration(loss)
    assert (report.calibrated, report.basis) == (basis != "counter-example", basis)
    assert report.strictly_proper is proper
    np.testing.assert_allclose(report.link(P), scores, rtol=0, atol=1e-6)
    assert report.least_risk(P) == pytest.approx(value, abs=1e-10)


def test_pairwise_loss_picks_the_first_class_where_the_middle_is_best():
    scores = rb.calibration("pairwise", costs=ORDINAL).link([0.4, 0.3, 0.3])
    np.testing.assert_allclose(scores, np.log(4 / 3) * np.array([2, -1, -1]) / 6, atol=1e-6)


def written_out(name, cp, f, y, costs):
    """The loss for the true class y, in cvxpy."""
    others = [k for k in range(len(costs)) if k != y]
    return {
        "multiclass_hinge": lambda: cp.pos(1 - f[y] + cp.max(f[others])),
        "one_vs_rest_hinge": lambda: cp.pos(1 - f[y]) + cp.sum(cp.pos(1 + f[others])),
        "pairwise_hinge": lambda: cp.sum(cp.pos(1 - f[y] + f[others])),
        "pairwise": lambda: costs[y] @ cp.exp(f - f[y]),
    }[name]()


@pytest.mark.parametrize(
    ("name", "classes", "costs"),
    [
        *((name, classes, None) for name in HINGES for classes in (3, 13)),
        ("pairwise", 3, ORDINAL),
        ("pairwise", 3, 1 - np.eye(3) + 0.1 * UNEVEN),
        pytest.param("multiclass_hinge", 8, None, marks=slow),
    ],
)
def test_counterexamples_are_confirmed_by_cvxpy(name, classes, costs):
    import cvxpy as cp

    example = rb.calibration(HINGES.get(name, name), classes, costs).counterexample
    matrix, f = 1 - np.eye(classes) if costs is None else costs, cp.Variable(classes)
    risk = sum(p * written_out(name, cp, f, y, matrix) for y, p in enumerate(example.probabilities))
    least = cp.Problem(cp.Minimize(risk)).solve()
    f.value = np.array(example.scores)
    expected = example.probabilities @ matrix
    assert risk.value == pytest.approx(least, abs=1e-6)
    assert example.risk == pytest.approx(least, abs=1e-6)
    assert example.scores[example.decision] == max(example.scores)
    assert expected[example.decision] - expected.min() == pytest.approx(example.excess)
    assert example.excess > 1e-3


@pytest.mark.parametrize(
    ("loss", "classes", "costs"),
    [
        (Softmax(), 3, None),
        (Pairwise(), 3, None),
        (Pairwise("hinge"), 2, [[0, 1], [5, 0]]),
        (MulticlassHinge(), 2, None),
        (SumToZero("sigmoid"), 2, [[0, 2], [0.5, 0]]),
        (SumToZero("logistic"), 3, UNEVEN),
        (OneVsRest("squared_hinge"), 3, None),
        *(
            pytest.param(SumToZero(base), 3, costs, marks=slow)
            for base in CONVEX
            for costs in (None, ORDINAL)
        ),
        *(pytest.param(OneVsRest(base), 4, None, marks=slow) for base in CONVEX[1:]),
    ],
    ids=str,
)
def test_the_search_agrees_with_each_theorem(loss, classes, costs):
    report = rb.calibration(loss, classes, costs)
    search = report.search
    assert report.basis == "theorem"
    assert (search.gap > 0).all()
    assert (report.psi(search.excess) <= search.gap + 1e-9).all()
    assert (report.psi(search.excess) / search.gap).max() > 0.4, "ψ is needlessly small"


EVERY_KIND = [
    (Softmax(), None),
    (Pairwise(), None),
    (Pairwise("logistic"), None),
    (OneVsRest(MarginLoss.from_function(lambda t: np.logaddexp(0, 1 - t))), None),
    *((OneVsRest(base), None) for base in CONVEX[1:]),
    *((SumToZero(base), UNEVEN) for base in CONVEX),
]


@pytest.mark.parametrize(("loss", "costs"), EVERY_KIND, ids=str)
def test_psi_bounds_the_excess_cost_on_random_finite_distributions(loss, costs):
    report, rng = rb.calibration(loss, 3, costs), np.random.default_rng(1)
    chances = rng.dirichlet([0.7] * 3, size=4)
    best = report.link(chances)
    # Near a tie with a rival class, a wrong decision costs the least surrogate risk.
    scores = best + rng.choice([0.03, 0.3, 1], (300, 4, 1)) * rng.standard_normal((300, 4, 3))
    weights, expected = rng.dirichlet([0.3] * 4, size=300), chances @ report.costs
    excess = (weights * (expected[range(4), scores.argmax(axis=2)] - expected.min(axis=1))).sum(axis=1)
    risks = report.conditional_risk(chances, scores) - report.conditional_risk(chances, best)
    assert report.calibrated
    assert report.psi(excess).max() > 0
    assert (report.psi(excess) <= (weights * risks).sum(axis=1) + 1e-10).all()


@pytest.mark.parametrize("name", ["logistic", "exponential", "squared_hinge"])
@pytest.mark.parametrize("costs", [None, ORDINAL])
def test_the_analysed_loss_is_the_trained_one(name, costs):
    labels = np.repeat(range(3), [8, 7, 5])
    model = rb.ERMClassifier(loss=name, costs=costs, cost_route="surrogate", tol=1e-10)
    model.fit(np.zeros((20, 1)), labels)
    report = rb.calibration(name, 3, costs)
    assert report.loss == model.loss_
    assert report.least_risk(P) == pytest.approx(model.objective_, abs=1e-6)


def test_costs_as_a_dict_and_with_a_constant_in_a_row():
    np.testing.assert_array_equal(rb.calibration("hinge", costs={(0, 2): 2, (2, 0): 2}).costs, ORDINAL)
    np.testing.assert_array_equal(rb.calibration("hinge", costs=ORDINAL - [[1], [0], [-4]]).costs, ORDINAL)


def test_many_classes_need_a_theorem():
    assert rb.calibration("softmax", 1000).psi(0.4) == rb.calibration("logistic").psi(0.4)
    report = rb.calibration(Pairwise("logistic"), 26)
    assert report.calibrated is None
    assert "at most 12 classes" in str(report)


class Brier(MulticlassLoss):
    def __init__(self, spoil=lambda values: values):
        self.spoil = spoil

    def value(self, scores, labels, costs=None):
        return self.spoil(((scores - np.eye(scores.shape[1])[labels]) ** 2).sum(axis=1))


def test_a_kink_that_two_classes_never_meet_breaks_three():
    # With g(s) = φ(−s), two top scores can share the kink at 0.1 while the third stays on the smooth part.
    loss = MarginLoss.from_function(lambda t: np.exp(-t) + np.maximum(-0.1 - t, 0))
    assert rb.calibration(loss).calibrated
    np.testing.assert_allclose(
        sorted(rb.calibration(SumToZero(loss)).counterexample.scores), [-0.2, 0.1, 0.1]
    )


def test_a_new_multiclass_loss_is_analysed_from_its_values():
    report = rb.calibration(Brier())
    assert (report.calibrated, report.basis, report.strictly_proper) == (True, "numerical evidence", True)
    np.testing.assert_allclose(report.link(P), P, atol=1e-6)
    assert 0 < report.psi(0.4) <= 0.4**2 / 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rb.calibration(Brier(lambda values: values * np.nan)), "never NaN"),
        (lambda: rb.calibration(Brier(lambda values: values - 0.5)), "never negative"),
        (lambda: rb.calibration(Brier(np.sum)), "shape"),
        (lambda: rb.calibration("softmax", costs=ORDINAL), "no place for costs"),
        (lambda: rb.calibration("hinge", 4, ORDINAL), "4 classes"),
        (lambda: rb.calibration("hinge", costs=np.ones((3, 3))), "as good as any other"),
        (lambda: rb.calibration("softmax").link([0.5, 0.5]), "3 probabilities"),
        (lambda: rb.calibration("softmax", 20).link(np.full(20, 0.05)), "at most 12"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
