"""The numerics of the default bound, against exact arithmetic."""

from decimal import Decimal, localcontext
from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multinomial

import riskbound as rb
from riskbound.certificates.dirichlet import _outlasts


def exact_tail(losses, u):
    """P(randomly weighted mean > u) for distinct losses, as a divided difference in 600 digits."""
    with localcontext(prec=600):
        knots, point = [Decimal(x) for x in [*losses, 1.0]], Decimal(u)
        return sum(
            (v - point) ** len(losses) / prod(v - w for w in knots if w != v) for v in knots if v > point
        )


def flags(errors, n):
    return np.arange(n) < errors


@pytest.mark.parametrize(
    ("errors", "n", "delta", "upper"),
    [
        (0, 100, 0.05, 0.0295130496),
        (5, 100, 0.05, 0.1022533776),
        (0, 40, 0.05, 0.0721575),
        (0, 2000, 1e-9, 0.01030814),
        (0, 50_000, 1e-12, 0.000552468),
        (5, 50_000, 1e-12, 0.000831889),
        (50, 50_000, 1e-12, 0.002366218),
        (7, 7, 0.05, 1),
    ],
)
def test_clopper_pearson_reference_values(errors, n, delta, upper):
    certificate = rb.bound(flags(errors, n), delta=delta)
    assert certificate.upper == pytest.approx(upper, rel=1e-6)
    assert certificate.method == "clopper-pearson"


def test_other_reference_values():
    assert rb.bound([0.1, 0.2, 0.3, 0.4], (0, 1)).upper == pytest.approx(0.649338612, abs=1e-9)
    assert rb.bound([0.3] * 50, (0, 1)).upper == pytest.approx(0.3 + 0.7 * (1 - 0.05 ** (1 / 50)))
    both = rb.bound(flags(0, 40), side="both")
    assert (both.lower, both.upper) == (0, pytest.approx(0.0880973, abs=1e-7))


SHAPES = {
    "spread out": lambda random, n: random.beta(2, 5, n),
    "skewed": lambda random, n: random.beta(0.2, 5, n),
    "bunched": lambda random, n: random.normal(0.3, 0.01, n),
    "near the top": lambda random, n: 1 - random.beta(0.5, 50, n),
    "two bunches": lambda random, n: random.normal(0.2, 1e-4, n) + 0.7 * (np.arange(n) < 40),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n", "delta"), [(2, 0.05), (30, 1e-6), (160, 0.4), (160, 0.05), (160, 1e-12)])
def test_numerical_error_is_tiny_and_upward(shape, n, delta):
    losses = SHAPES[shape](np.random.default_rng(n), n)
    upper = rb.bound(losses, (0, 1), delta).upper
    assert exact_tail(losses, upper) <= delta < exact_tail(losses, upper - 1e-9)


@pytest.mark.parametrize(("n", "errors"), [(3000, 1), (3000, 900), (10**6, 3), (10**6, 400_000)])
@pytest.mark.parametrize("delta", [0.9, 0.05, 1e-100])
def test_large_samples_agree_with_the_closed_form_that_they_nearly_have(n, errors, delta):
    exact = rb.bound(flags(errors, n), delta=delta).upper
    jitter = np.random.default_rng(0).random(n) * 1e-12
    upper = rb.bound(np.maximum(flags(errors, n), jitter), (0, 1), delta).upper
    assert exact <= upper <= exact + 1e-7 * abs(exact - errors / n) + 1e-12


def test_no_step_of_the_search_overflows_when_most_losses_are_at_the_top():
    for seed in range(40):
        losses = np.clip(1 + 1e-3 * np.random.default_rng(seed).standard_normal(150), 0, 1)
        upper = rb.bound(losses, (0, 1), 1e-40).upper
        gaps = np.append(losses, 1) - upper
        assert _outlasts(gaps[gaps > 0], -gaps[gaps < 0]) == pytest.approx(1e-40, rel=1e-5, abs=0)


def test_a_million_distinct_losses_approach_the_normal_limit():
    losses = np.random.default_rng(0).random(10**6)
    slack = rb.bound(losses, (0, 1)).upper - losses.mean()
    assert slack == pytest.approx(1.644854 * losses.std() / 1000, rel=2e-3)


@pytest.mark.parametrize("n", [3, 14])
@pytest.mark.parametrize("points", [(0, 0.2, 1), (0, 0.9, 1), (0.1, 0.5, 0.95)])
def test_enumerated_miss_rate_on_three_point_laws(n, points):
    samples = np.array([(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)])
    uppers = np.array([rb.bound(np.repeat(points, counts), (0, 1)).upper for counts in samples])
    laws = np.random.default_rng(0).dirichlet([0.5] * 3, 400)
    chances = multinomial.pmf(samples, n, laws[:, None, :])
    rates = (chances * (uppers < (laws @ points)[:, None])).sum(axis=1)
    assert 0.01 < rates.max() <= 0.05


@given(st.lists(st.floats(0, 1), min_size=1, max_size=200), st.sampled_from([0.2, 0.05, 1e-9]), st.randoms())
def test_bounds_enclose_the_mean_ignore_order_and_beat_hoeffding(losses, delta, random):
    certificate = rb.bound(losses, (0, 1), delta, side="both")
    assert certificate.lower <= certificate.empirical_risk <= certificate.upper
    assert certificate.upper <= rb.bound(losses, (0, 1), delta, side="both", method="hoeffding").upper
    random.shuffle(losses)
    assert rb.bound(losses, (0, 1), delta, side="both") == certificate
