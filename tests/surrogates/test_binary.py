import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import entr, xlogy

import riskbound as rb
from riskbound.losses import MarginLoss

from_function = MarginLoss.from_function
ETA = np.array([0.001, 0.05, 0.3, 0.499, 0.501, 0.7, 0.9, 0.999])
THETA = np.array([0, 1e-4, 0.013, 0.4, 0.7777, 0.999, 1])
LOGIT, LESSER = np.log(ETA / (1 - ETA)), np.minimum(ETA, 1 - ETA)
# The loss, its best score, H, ψ, and whether it is strictly proper.
REFERENCE = {
    "hinge": (lambda t: np.maximum(1 - t, 0), np.sign(LOGIT), 2 * LESSER, THETA, False),
    "squared_hinge": (lambda t: np.maximum(1 - t, 0) ** 2, 2 * ETA - 1, 4 * ETA * (1 - ETA), THETA**2, True),
    "squared": (lambda t: (1 - t) ** 2, 2 * ETA - 1, 4 * ETA * (1 - ETA), THETA**2, True),
    "exponential": (
        lambda t: np.exp(-t),
        LOGIT / 2,
        2 * np.sqrt(ETA * (1 - ETA)),
        1 - np.sqrt(1 - THETA**2),
        True,
    ),
    "logistic": (
        lambda t: np.log(1 + np.exp(-t)),
        LOGIT,
        entr(ETA) + entr(1 - ETA),
        (xlogy(1 + THETA, 1 + THETA) + xlogy(1 - THETA, 1 - THETA)) / 2,
        True,
    ),
    "sigmoid": (lambda t: 1 - np.tanh(t), np.sign(LOGIT) * np.inf, 2 * LESSER, THETA, False),
    "perceptron": (lambda t: np.maximum(-t, 0), 0 * ETA, 0 * ETA, 0 * THETA, False),
}


def two_dips(t):
    """A loss whose gap between right and wrong signs is not convex in θ."""
    return np.interp(t, [-2, -1, -0.2, 0, 0.2, 1, 2], [6, 1.9, 1.5, 1.2, 0.2, 0.4, 0])


CALIBRATED = {
    "shifted far left": lambda t: np.logaddexp(0, -20 - t),
    "shifted far right": lambda t: np.logaddexp(0, 30 - t),
    "nearly the perceptron": lambda t: np.logaddexp(0, -1e6 * t) / 1e6,
    "flat until far out": lambda t: 1 - np.tanh(t - 500),
    "stretched": lambda t: np.logaddexp(0, -t / 1e4),
    "lifted": lambda t: 1e6 + np.logaddexp(0, -t),
    "ramp": lambda t: np.clip(1 - t, 0, 1),
    "zero-one": lambda t: 1.0 * (t <= 0),
    "savage": lambda t: 1 / (1 + np.exp(t)) ** 2,
    "overflowing sigmoid": lambda t: np.exp(-t) / (1 + np.exp(-t)),
    "slow tails": lambda t: np.pi / 2 - np.arctan(t),
    "barrier": lambda t: np.where(t < -2, np.inf, np.maximum(1 - t, 0)),
    "two dips": two_dips,
}
NOT_CALIBRATED = {
    "perceptron": lambda t: np.maximum(-t, 0),
    "squared perceptron": lambda t: np.maximum(-t, 0) ** 2,
    "slight kink": lambda t: np.logaddexp(0, -t) + 1e-4 * np.maximum(-t, 0),
    "reversed": lambda t: np.logaddexp(0, t),
    "constant": lambda t: 0 * t + 1,
    "zero counts as right": lambda t: 1.0 * (t < 0),
    "distant dip": lambda t: np.interp(t, [-8, -7, -6, 0, 1, 6, 7, 8], [1, 0, 1, 1, 0.5, 0.5, 0.3, 0.5]),
}
REPORTS = {name: rb.calibration(name) for name in REFERENCE if name != "perceptron"}
REPORTS |= {name: rb.calibration(from_function(function)) for name, function in CALIBRATED.items()}


@pytest.mark.parametrize("name", REFERENCE)
@pytest.mark.parametrize("built_in", [True, False])
def test_reference_table(name, built_in):
    function, link, least, psi, proper = REFERENCE[name]
    report = rb.calibration(name if built_in else from_function(function))
    np.testing.assert_allclose(report.link(ETA), link, rtol=0, atol=1e-6)
    np.testing.assert_allclose(report.least_risk(ETA), least, rtol=0, atol=1e-10)
    np.testing.assert_allclose(report.psi(THETA), psi, rtol=0, atol=1e-10)
    assert report.strictly_proper is proper
    assert report.calibrated is (name != "perceptron")
    if report.calibrated:
        assert report.basis == ("theorem" if built_in else "numerical evidence")
        np.testing.assert_allclose(report.psi_inverse(psi), THETA, rtol=0, atol=1e-6)
    if proper:
        np.testing.assert_allclose(report.inverse_link(link), ETA, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "eta", "expected"),
    [
        ("hinge", 0.5, [(-1, 1)]),
        ("hinge", 1, [(1, np.inf)]),
        ("squared_hinge", 0, [(-np.inf, -1)]),
        ("squared", 1, [(1, 1)]),
        ("logistic", 1, [(np.inf, np.inf)]),
        ("sigmoid", 0.5, [(-np.inf, np.inf)]),
        ("ramp", 0.5, [(-np.inf, -1), (1, np.inf)]),
        ("slow tails", 0.4, [(-np.inf, -np.inf)]),
        ("stretched", 0.75, [(1e4 * np.log(3),) * 2]),
    ],
)
def test_minimisers_are_a_set(name, eta, expected):
    np.testing.assert_allclose(REPORTS[name].minimisers(eta), expected, rtol=1e-7)


@pytest.mark.parametrize("name", CALIBRATED)
def test_awkward_losses_are_calibrated_on_evidence(name):
    assert (REPORTS[name].calibrated, REPORTS[name].basis) == (True, "numerical evidence")


@pytest.mark.parametrize("name", NOT_CALIBRATED)
def test_counterexamples_survive_brute_force(name):
    phi = NOT_CALIBRATED[name]
    report = rb.calibration(from_function(phi))
    example = report.counterexample
    eta, score = example.probabilities[1], np.array(example.scores)
    scores = np.concatenate([np.linspace(-40, 40, 80_001), np.linspace(-1e-3, 1e-3, 2001)])
    risk = (eta * phi(score) + (1 - eta) * phi(-score)).item()
    assert report.calibrated is False
    assert eta > 0.5
    assert score <= 0
    assert risk == pytest.approx(example.risk)
    assert risk <= (eta * phi(scores) + (1 - eta) * phi(-scores)).min() + 1e-14
    assert report.psi(example.excess) == pytest.approx(0, abs=1e-12)
    assert str(example) in str(report)


def test_what_rounding_hides_is_undecided():
    # The true gap is of order θ⁸, which is positive but invisible beside φ(0) = 1.
    report = rb.calibration(
        from_function(lambda t: np.minimum(1 - np.clip(t, -2, 2) ** 7 + np.clip(t, -2, 2) ** 8, 9))
    )
    assert (report.calibrated, report.basis, report.counterexample) == (None, None, None)
    assert "undecided" in str(report)


def test_only_declared_facts_make_a_theorem_and_false_ones_are_caught():
    facts = {"is_convex": True, "is_smooth": True}
    assert rb.calibration(from_function(lambda t: np.logaddexp(0, 1 - t), **facts)).basis == "theorem"
    assert rb.calibration(from_function(NOT_CALIBRATED["perceptron"], **facts)).calibrated is False

    class Changed(rb.losses.Logistic):
        def value(self, t):
            return np.maximum(-t, 0)

    assert rb.calibration(Changed()).calibrated is False


def test_psi_is_the_convex_envelope():
    # The loss is piecewise linear, so some knot is best, and the envelope is a small linear programme.
    from scipy.optimize import linprog

    knots, theta = np.array([0, 0.2, 1, 2]), np.linspace(0, 1, 4001)
    right, wrong = (
        np.min(np.outer(eta, two_dips(knots)) + np.outer(1 - eta, two_dips(-knots)), axis=1)
        for eta in ((1 + theta) / 2, (1 - theta) / 2)
    )
    gaps, places = wrong - right, [400, 1500, 2600, 3500]
    hull = [linprog(gaps, A_eq=[theta, np.ones_like(theta)], b_eq=[theta[i], 1]).fun for i in places]
    assert (gaps[places] - hull).max() > 0.01
    np.testing.assert_allclose(REPORTS["two dips"].psi(theta[places]), hull, atol=1e-4)


@pytest.mark.parametrize("name", REPORTS)
@given(seed=st.integers(0, 2**32), points=st.integers(1, 5), spread=st.sampled_from([0, 1e-3, 0.3, 3]))
def test_psi_bounds_the_excess_error(name, seed, points, spread):
    report, rng = REPORTS[name], np.random.default_rng(seed)
    weights, eta = rng.dirichlet(np.ones(points)), rng.uniform(size=points)
    scores = spread * rng.standard_normal(points)
    excess = weights @ (np.abs(2 * eta - 1) * ((scores > 0) != (eta > 0.5)))
    surrogate = weights @ (report.conditional_risk(eta, scores) - report.least_risk(eta))
    assert report.psi(excess) <= surrogate + 1e-9 * report.conditional_risk(0.5, 0)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda t: np.where(t > 3, np.nan, 1.0), "nan"),
        (lambda t: 1 - t, "never negative"),
        (lambda t: 1 - t / 1000, "never negative"),
        (lambda t: np.sum(t**2), "shape"),
    ],
)
def test_bad_values_are_refused(function, message):
    class Subclass(MarginLoss):
        def value(self, t):
            return function(t)

    for make in (Subclass, lambda: from_function(function)):
        with pytest.raises(ValueError, match=message):
            rb.calibration(make())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rb.calibration("huber"), "not a classification loss"),
        (lambda: rb.calibration(np.exp), "from_function"),
        (lambda: rb.calibration("hinge", n_classes=1), "n_classes"),
        (lambda: REPORTS["hinge"].psi(1.5), "between 0 and 1"),
        (lambda: REPORTS["hinge"].least_risk(np.nan), "between 0 and 1"),
        (lambda: REPORTS["hinge"].psi_inverse(-1), "between 0"),
        (lambda: REPORTS["hinge"].inverse_link(0.3), "strictly proper"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
