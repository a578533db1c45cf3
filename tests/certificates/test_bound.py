import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import brentq
from scipy.stats import beta, binom, entropy

import riskbound as rb
from riskbound.certificates.wording import DOWN, UP, confidence, quote
from tests.validity import misses_too_often

METHODS = ["gaffke", "hoeffding", "kl", "empirical-bernstein"]


def test_classical_bounds_match_their_formulas():
    x = np.random.default_rng(0).beta(2, 8, 300)
    mean, log = x.mean(), np.log(2 / 0.05)
    expected = {
        "hoeffding": mean + np.sqrt(np.log(20) / 600),
        "kl": brentq(lambda r: 300 * entropy([mean, 1 - mean], [r, 1 - r]) - np.log(20), mean, 0.99),
        "empirical-bernstein": mean + np.sqrt(2 * x.var(ddof=1) * log / 300) + 7 * log / (3 * 299),
    }
    for method, upper in expected.items():
        assert rb.bound(5 * x - 1, (-1, 4), method=method).upper == pytest.approx(5 * upper - 1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("side", ["upper", "lower", "both"])
def test_enumerated_miss_rate_on_coins(method, side):
    n, rates = 30, np.linspace(0.001, 0.999, 500)[:, None]
    found = [rb.bound(np.arange(n) < k, side=side, method=method) for k in range(n + 1)]
    lower, upper = np.array([(c.lower, c.upper) for c in found]).T
    worst = (binom.pmf(np.arange(n + 1), n, rates) * ((rates < lower) | (rates > upper))).sum(axis=1).max()
    assert (0.045 if method == "gaffke" else -1) < worst <= 0.05


def test_clusters_count_once_each():
    certificate = rb.bound([True] * 50, higher_is_better=True, cluster=np.repeat(list("abcdefghij"), 5))
    assert (certificate.n, certificate.lower) == (10, pytest.approx(0.05**0.1))
    assert "accuracy of this model is at least 74.1%, each cluster counting equally" in str(certificate)


def test_correlated_clusters_are_covered_only_when_declared():
    random, ids, misses = np.random.default_rng(0), np.repeat(np.arange(25), 8), np.zeros(2)
    for _ in range(400):
        errors = random.random(200) < random.beta(0.1, 0.4, 25)[ids]
        misses += [rb.bound(errors, cluster=ids).upper < 0.2, rb.bound(errors).upper < 0.2]
    assert [misses_too_often(count, 400, 0.05) for count in misses] == [False, True]


def test_the_risk_per_row_needs_the_largest_cluster_size():
    random, per_row, misses = np.random.default_rng(0), 5 / (5 + 1.8), np.zeros(2)
    for _ in range(200):
        large = random.random(30) < 0.1
        ids = np.repeat(np.arange(30), np.where(large, 50, 2))
        by_row, by_cluster = (rb.bound(large[ids], cluster=ids, max_cluster_size=most) for most in (50, None))
        misses += [by_row.upper < per_row, by_cluster.upper < per_row]
    assert [misses_too_often(count, 200, 0.05) for count in misses] == [False, True]
    assert by_cluster.row_mean == pytest.approx(by_row.empirical_risk)
    assert "not certified" in by_cluster.summary()


def test_rare_heavy_weights_are_covered():
    random, risk, misses = np.random.default_rng(0), 0.6 / (0.6 + 0.97), 0
    for _ in range(300):
        heavy = random.random(60) < 0.03
        found = rb.bound(heavy, sample_weight=np.where(heavy, 20, 1), max_weight=20)
        misses += found.upper < risk
    assert not misses_too_often(misses, 300, 0.05)


def test_weights_of_zero_and_the_maximum_select_rows():
    random = np.random.default_rng(0)
    losses, kept = random.random(80), random.random(80) < 0.5
    weighted = rb.bound(losses, (0, 1), side="both", sample_weight=3 * kept, max_weight=3)
    plain = rb.bound(losses[kept], (0, 1), side="both")
    assert (weighted.lower, weighted.upper) == pytest.approx((plain.lower, plain.upper), abs=1e-8)


def test_order_of_rows_changes_nothing():
    random = np.random.default_rng(0)
    columns = random.random(90), random.integers(0, 20, 90), random.integers(0, 2, 90), random.random(90)

    def certify(order):
        losses, ids, groups, weights = (column[order] for column in columns)
        return rb.bound(
            losses, (0, 1), cluster=ids, max_cluster_size=15, by=groups, sample_weight=weights, max_weight=1
        )

    assert certify(np.arange(90)) == certify(np.argsort(columns[0]))


def test_tiny_groups_hold_all_at_once():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(8), [2, 3, 5, 8, 12, 20, 30, 40])
    misses = np.zeros(2)
    for _ in range(400):
        errors = random.random(120) < 0.45
        found = rb.bound(errors, by=groups)
        alone = [
            beta.isf(0.05, g.n * g.empirical_risk + 1, g.n * (1 - g.empirical_risk))
            for g in found.groups.values()
        ]
        misses += [
            min(part.upper for part in (found, *found.groups.values())) < 0.45,
            np.nanmin(alone) < 0.45,
        ]
    assert [misses_too_often(count, 400, 0.05) for count in misses] == [False, True]


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series, lambda x: pd.Series(x, dtype="string")])
def test_missing_values_form_a_group(column):
    found = rb.bound([False] * 4, by=column(["a", None, "b", "a"]))
    assert {name: group.n for name, group in found.groups.items()} == {"a": 2, "b": 1, "(missing)": 1}
    assert found.groups["b"].upper == pytest.approx(1 - 0.045 / 3)
    assert found.upper == pytest.approx(1 - 0.005**0.25)


@pytest.mark.parametrize(
    ("requirement", "verdict"),
    [
        ({"at_most": 0.26}, "shown"),
        ({"at_most": 0.2}, "undecided"),
        ({"at_most": 0.15}, "refuted"),
        ({"at_least": 0.15}, "shown"),
        ({"at_least": 0.26}, "refuted"),
        ({"at_least": 0.1, "at_most": 0.3}, "shown"),
    ],
)
def test_verdicts(requirement, verdict):
    assert rb.bound(np.arange(200) < 40, **requirement).verdict == verdict


def test_a_requirement_applies_to_every_group():
    errors, groups = np.arange(1000) < 30, np.arange(1000) < 40
    assert rb.bound(errors, at_most=0.1).verdict == "shown"
    assert rb.bound(errors, by=groups, at_most=0.1).verdict == "refuted"
    assert rb.bound(errors, by=np.arange(1000) > 996, at_most=0.1).verdict == "undecided"


@pytest.mark.parametrize(
    ("losses", "options", "message"),
    [
        ([0, 1, 5], {}, "Declare the range"),
        ([0, 1], {}, "Declare the range"),
        ([0.1, np.nan], {"loss_range": (0, 1)}, "NaN.*row 2"),
        ([True, None], {}, "NaN.*row 2"),
        (np.ma.array([0.1, 0.2], mask=[0, 1]), {"loss_range": (0, 1)}, "masked"),
        ([0.1, 1.2], {"loss_range": (0, 1)}, "outside the range"),
        ([0.1], {"loss_range": (0, np.inf)}, "cap it"),
        ([0.1], {"loss_range": 1}, "two numbers"),
        (["a"], {"loss_range": (0, 1)}, "number in every row"),
        ([], {}, "empty"),
        (np.zeros((3, 2), bool), {}, "one value for each row"),
        ([True], {"delta": 0}, "strictly between"),
        ([True], {"delta": 95}, "strictly between"),
        ([True], {"method": "t"}, "method must be"),
        ([True], {"at_most": 25}, "as a fraction"),
        ([True], {"at_most": 0.5, "side": "lower"}, "cannot be shown"),
        ([True], {"cluster": [1, 2]}, "lengths differ"),
        ([True], {"by": [1, 2]}, "lengths differ"),
        ([True, True], {"cluster": ["a", np.nan]}, "cluster is missing"),
        ([True, True], {"cluster": [1, 1], "max_cluster_size": 1}, "has 2 rows"),
        ([True], {"sample_weight": [1]}, "needs max_weight"),
        ([True], {"sample_weight": [3], "max_weight": 2}, "outside the range"),
        ([True], {"sample_weight": [1], "max_weight": 2, "cluster": [1]}, "max_cluster_size"),
        ([True], {"sample_weight": [1], "max_weight": 2, "method": "kl"}, "default method"),
        (np.ones(10_001, bool), {"by": np.arange(10_001)}, "limit is 10,000"),
    ],
)
def test_bad_input_is_refused(losses, options, message):
    with pytest.raises(ValueError, match=message):
        rb.bound(losses, **options)


def test_storage_types_do_not_show():
    assert rb.bound(np.float32([0, 0.3]), (0, 0.3)) == rb.bound([0, 0.3], (0, 0.3))
    days = pd.to_datetime(["2024-01-01", None]).as_unit("ns")
    assert list(rb.bound([True, False], by=days).groups) == ["2024-01-01 00:00:00", "(missing)"]


def test_a_certificate_survives_json():
    found = rb.bound(np.arange(60) < 9, by=np.arange(60) % 2, cluster=np.arange(60) // 3, at_most=0.5)
    share = replace(rb.bound([False]), upper=np.inf, loss_range=(0.0, np.inf))
    found = replace(found, related={"share": share}, seed=np.int64(3), cap=2.0)
    assert rb.Certificate.from_dict(json.loads(json.dumps(found.to_dict(), allow_nan=False))) == found


def test_words_never_claim_more_than_the_numbers():
    assert [quote(x, True, UP) for x in (0.15101, 0.00012301, 0.99991, 1)] == [
        "15.2%",
        "0.013%",
        "99.991%",
        "100%",
    ]
    assert [quote(x, rounding=DOWN) for x in (0.7419, 123456.7, -0.1231, 0)] == [
        "0.741",
        "123,456",
        "-0.124",
        "0",
    ]
    assert [confidence(delta) for delta in (0.05, 0.1, 1e-12)] == ["95%", "90%", "99.9999999999%"]
    assert rb.bound(np.full(100, 1e6 + 0.5), (1e6, 1e6 + 1)).interval() == "at most 1,000,000.515"
    assert "vacuous" in str(rb.bound([True]))
