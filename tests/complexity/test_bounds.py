"""Each formula is pinned to a value worked out apart from the code, and held against an exact supremum."""

import json
from math import log, sqrt

import numpy as np
import pytest

import riskbound as rb
from riskbound import complexity as cx
from tests.validity import misses_too_often


def slack(certificate):
    return certificate.terms["capacity"] + certificate.terms["confidence"]


def test_vc_reference_values():
    assert slack(cx.vc_bound(0, 1394, 31)) <= 1 < slack(cx.vc_bound(0, 1393, 31))
    assert cx.vc_bound(0, 1_230_161, 31).upper <= 0.05 < cx.vc_bound(0, 1_230_160, 31).upper
    both = cx.vc_bound(0.3, 1e6, cx.vc_dimension("halfspaces", n_features=30), side="both")
    deviation = sqrt(8 * (31 * (1 + log(2e6 / 31)) + log(80)) / 1e6)
    assert (both.lower, both.upper) == pytest.approx((0.3 - deviation, 0.3 + deviation))


@pytest.mark.parametrize(("n", "h"), [(1, 1), (10, 31), (31, 31), (5, 10**9), (1000, 31)])
def test_a_vacuous_bound_says_so(n, h):
    certificate = cx.vc_bound(0.0, n, h)
    assert certificate.upper == 1
    assert certificate.vacuous
    assert "vacuous" in str(certificate)
    assert sum(certificate.terms.values()) > 1


def test_finite_class_formula():
    assert cx.finite_class_bound(0.1, 5000, 40).upper == pytest.approx(0.1 + sqrt(log(800) / 10**4))
    assert slack(cx.finite_class_bound(0.1, 5000, 40, side="both")) == pytest.approx(sqrt(log(1600) / 10**4))
    lower = cx.finite_class_bound(3, 10**6, 2**5000, loss_range=(1, 6), side="lower")
    assert (lower.lower, lower.upper) == pytest.approx((3 - 5 * sqrt((5000 * log(2) + log(20)) / 2e6), 6))


def test_rademacher_formulas():
    n = 5000
    assert cx.rademacher_bound(0.1, 0.02, n).upper == pytest.approx(0.14 + 3 * sqrt(log(40) / 10**4))
    assert cx.rademacher_bound(0.1, 0.02, n, expected=True).upper == pytest.approx(
        0.14 + sqrt(log(20) / 10**4)
    )
    scaled = cx.rademacher_bound(1, 0.02, n, lipschitz=3, loss_range=(0, 4))
    assert scaled.upper == pytest.approx(1.12 + 12 * sqrt(log(40) / 10**4))
    drawn = cx.rademacher("thresholds", range(n), draws=10)
    expected = 0.1 + drawn.estimate + sqrt(2 * log(200) / (10 * n)) + 3 * sqrt(log(2 / 0.045) / 10**4)
    assert cx.rademacher_bound(0.1, drawn, lipschitz=0.5).upper == pytest.approx(expected)


def test_margin_formula_counts_ties_as_errors():
    certificate = cx.margin_bound(np.tile([-1, 0, 0.5, 2, 3], 1000), 0.02, margin=2)
    assert certificate.upper == pytest.approx(0.55 + 0.02 + 3 * sqrt(log(40) / 10**4))
    assert (certificate.empirical_risk, certificate.quantity) == (0.4, "error")
    assert cx.margin_bound(np.zeros(5000), 0.0).vacuous
    assert cx.margin_bound(np.ones(5000), 0.02, kind="best_in_class").quantity == "excess ramp loss"


def test_three_kinds():
    twice = 2 * sqrt(log(2 * 40 / 0.05) / 10**4)
    unknown = cx.finite_class_bound(0.2, 5000, 40, kind="best_in_class")
    known = cx.finite_class_bound(0.2, 5000, 40, kind="best_in_class", minimum_empirical_risk=0.19)
    bayes = cx.finite_class_bound(
        0.2, 5000, 40, kind="bayes", minimum_empirical_risk=0.2, approximation_error=0.03
    )
    assert (unknown.upper, known.upper, bayes.upper) == pytest.approx(
        (twice + 0.2, twice + 0.01, twice + 0.03)
    )
    assert "over the best in its class" in str(known)
    assert "over the Bayes rule" in str(bayes)
    assert rb.Certificate.from_dict(json.loads(json.dumps(bayes.to_dict()))) == bayes


LEVELS, ROWS, TRIALS = 64, 400, 200


@pytest.fixture(scope="module")
def samples():
    """Points on 64 levels with labels that are pure noise, the hardest case for a uniform bound.

    With each comes the weights for which Σ w·f(level) is R(f) − R̂(f), for any ±1 classifier f.
    """
    rng = np.random.default_rng(0)
    draws = [(rng.integers(LEVELS, size=ROWS), rng.choice([-1, 1], ROWS)) for _ in range(TRIALS)]
    return [(x, np.bincount(x, y, LEVELS) / (2 * ROWS)) for x, y in draws]


INTERVALS = cx.labelings("intervals", range(LEVELS))
BOUNDS = {
    "finite": lambda x, **claim: cx.finite_class_bound(0, ROWS, len(INTERVALS), **claim),
    "vc": lambda x, **claim: cx.vc_bound(0, ROWS, 2, **claim),
    "rademacher": lambda x, **claim: cx.rademacher_bound(
        0, cx.rademacher("intervals", x, draws=20, random_state=x), lipschitz=0.5, **claim
    ),
    "worst case": lambda x, **claim: cx.rademacher_bound(
        0, sqrt(2 * log(len(INTERVALS)) / ROWS), ROWS, lipschitz=0.5, expected=True, **claim
    ),
}


@pytest.mark.parametrize("side", ["upper", "both"])
@pytest.mark.parametrize("name", BOUNDS)
def test_miss_rate_against_the_exact_supremum(samples, name, side):
    bounds = np.array([slack(BOUNDS[name](x, side=side)) for x, _ in samples])
    weights = [w for _, w in samples]
    suprema = cx.supremum("intervals", range(LEVELS), weights=weights, absolute=side == "both")
    assert not misses_too_often(np.sum(suprema > bounds), TRIALS, 0.05)
    assert misses_too_often(np.sum(suprema > bounds / 10), TRIALS, 0.05)


def test_the_bound_for_one_model_fails_on_a_class(samples):
    suprema = cx.supremum("intervals", range(LEVELS), weights=[w for _, w in samples])
    assert misses_too_often(np.sum(suprema > slack(cx.finite_class_bound(0, ROWS, 1))), TRIALS, 0.05)


def test_margin_bound_miss_rate(samples):
    # Scores with |f(level)| ≤ 1 can take any signs, and their ramp loss is at least their error. The worst
    # member has the majority sign on each level, so its error is ½ and its ramp loss is ½ − Σ|w|.
    misses = shrunk = 0
    for x, weights in samples:
        complexity = np.sqrt(np.bincount(x)).sum() / ROWS
        allowed = slack(cx.margin_bound(np.ones(ROWS), complexity))
        misses += np.abs(weights).sum() > allowed
        shrunk += np.abs(weights).sum() > allowed / 10
    assert not misses_too_often(misses, TRIALS, 0.05)
    assert misses_too_often(shrunk, TRIALS, 0.05)


def test_excess_risk_miss_rate():
    rng = np.random.default_rng(1)
    eta = np.where((np.arange(LEVELS) // 8) % 4 == 1, 0.56, 0.47)
    risks = np.where(INTERVALS > 0, 1 - eta, eta).mean(axis=1)
    approximation = risks.min() - np.minimum(eta, 1 - eta).mean()
    excess, bounds = [], []
    for _ in range(TRIALS):
        x = rng.integers(LEVELS, size=ROWS)
        best, least = cx.minimise_error(INTERVALS[:, x], np.where(rng.random(ROWS) < eta[x], 1, -1))
        claim = {"kind": "bayes", "minimum_empirical_risk": least, "approximation_error": approximation}
        excess.append(risks[best] - risks.min() + approximation)
        bounds.append(cx.finite_class_bound(least, ROWS, len(risks), **claim).upper)
    assert not misses_too_often(np.sum(np.array(excess) > bounds), TRIALS, 0.05)
    assert misses_too_often(np.sum(np.array(excess) > np.array(bounds) / 10), TRIALS, 0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cx.vc_bound(1.2, 100, 3), "range of the loss"),
        (lambda: cx.vc_bound(np.nan, 100, 3), "range of the loss"),
        (lambda: cx.vc_bound(0.1, 0, 3), "n must be"),
        (lambda: cx.vc_bound(0.1, 100, np.inf), "vc_dimension"),
        (lambda: cx.vc_bound(0.1, 100, 3, delta=95), "delta"),
        (lambda: cx.vc_bound(0.1, 100, 3, kind="bayes"), "you must state it"),
        (lambda: cx.vc_bound(0.1, 100, 3, kind="excess"), "kind must be"),
        (lambda: cx.vc_bound(0.1, 100, 3, kind="best_in_class", side="both"), "side must be"),
        (lambda: cx.vc_bound(0.1, 100, 3, kind="best_in_class", minimum_empirical_risk=0.2), "least in"),
        (lambda: cx.finite_class_bound(0.1, 100, 3, loss_range=(0, np.inf)), "unbounded"),
        (lambda: cx.rademacher_bound(0.1, 0.1), "n must be"),
        (lambda: cx.rademacher_bound(0.1, -0.1, 10), "complexity"),
        (lambda: cx.rademacher_bound(0.1, 0.1, 10, lipschitz=np.inf), "lipschitz"),
        (lambda: cx.rademacher_bound(0.1, cx.rademacher([[1, 1]]), 10), "measured on 2 points"),
        (lambda: cx.rademacher_bound(0.1, cx.rademacher([[1, 1]]), expected=True), "one sample"),
        (lambda: cx.margin_bound([1, 2], 0.1, margin=0), "above 0"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
