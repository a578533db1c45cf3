import numpy as np
import pytest
from scipy.stats import binom

import riskbound as rb


def powers(limit, expected, delta, largest):
    """The power at every n from 0, by brute force."""
    n = np.arange(1, largest)
    first_failure = binom.ppf(delta, n, limit)
    return np.append(0, binom.cdf(first_failure - 1, n, expected))


def test_the_plan_allows_for_dips_in_power():
    found = rb.plan(at_most=0.10, expect=0.05, power=0.8)
    assert found.n == 203
    assert (
        rb.plan(at_most=0.10, expect=0.05, n=179).power
        > 0.8
        > rb.plan(at_most=0.10, expect=0.05, n=202).power
    )
    assert rb.plan(at_least=0.90, expect=0.95).n == 203
    verdicts = [rb.bound(np.arange(203) < found.max_errors + k, at_most=0.1).verdict for k in (0, 1)]
    assert verdicts == ["shown", "undecided"]


@pytest.mark.parametrize(("limit", "expected"), [(0.02, 0.0), (0.02, 0.005), (0.3, 0.24), (0.95, 0.7)])
@pytest.mark.parametrize(("power", "delta"), [(0.3, 0.2), (0.8, 0.05), (0.99, 1e-4)])
def test_sizes_match_brute_force(limit, expected, power, delta):
    found = rb.plan(at_most=limit, expect=expected, power=power, delta=delta)
    exact = powers(limit, expected, delta, 4 * found.n + 50)
    assert found.n == np.flatnonzero(exact < power)[-1] + 1
    assert found.power == pytest.approx(exact[found.n])


@pytest.mark.parametrize("prevalence", [0.1, 0.6, 0.995])
def test_prevalence_makes_the_number_of_cases_random(prevalence):
    found = rb.plan(at_least=0.8, expect=0.92, prevalence=prevalence)
    cases = np.arange(260)
    exact = binom.pmf(cases, np.arange(2 * found.n)[:, None], prevalence) @ powers(0.2, 0.08, 0.05, 260)
    assert found.n == np.flatnonzero(exact < 0.8)[-1] + 1
    assert found.power == pytest.approx(exact[found.n])


@pytest.mark.parametrize("prevalence", [None, 0.3])
@pytest.mark.parametrize("success", [False, True])
def test_the_inverse_is_the_strictest_requirement_with_the_power(prevalence, success):
    setting = {"n": 500, "expect": 0.95 if success else 0.05, "prevalence": prevalence}
    found = rb.plan(**setting, higher_is_better=success)
    stricter = {"at_least": found.at_least + 1e-8} if success else {"at_most": found.at_most - 1e-8}
    assert found.power >= 0.8 > rb.plan(**setting, **stricter).power


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_most": 0.05}, "must be below"),
        ({"at_least": 0.9}, "must be above"),
        ({"at_most": 0.1, "power": 80}, "Write 80% as 0.8"),
        ({"at_most": 0.1, "delta": 1}, "strictly between"),
        ({"at_most": 0.1, "n": 10, "power": 0.8}, "Leave one"),
        ({"at_most": 0.0500001}, "more than 100,000,000"),
        ({"at_most": 0.1, "prevalence": 1e-12}, "more than 100,000,000"),
        ({"n": 2.5}, "whole number"),
        ({}, "Give a requirement"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        rb.plan(expect=0.05, **options)
