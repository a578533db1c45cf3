"""Ordinary calls that must not end in a false claim."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

import riskbound as rb
from riskbound.certificates.wording import confidence

ROWS = pd.DataFrame({"wrong": np.arange(1000) < 40, "group": np.arange(1000) // 100, "weight": 1.0})
SHUFFLED = ROWS.sample(frac=1, random_state=1)
TRUTH, ALWAYS_GOOD = ["bad"] * 30 + ["good"] * 70, ["good"] * 100


@pytest.mark.parametrize("seed", [0, 42])
def test_a_split_does_not_undo_the_callers_own_shuffle(seed):
    hard_then_easy = np.tile([[True, True], [False, False]], (500, 1))
    table = hard_then_easy[np.random.default_rng(seed).permutation(1000)]
    assert rb.select(table, split=True, random_state=seed).certificate.empirical_risk == pytest.approx(
        0.5, abs=0.06
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda: rb.bound(SHUFFLED.wrong, by=ROWS.group),
        lambda: rb.bound(SHUFFLED.wrong, cluster=ROWS.group),
        lambda: rb.bound(SHUFFLED.wrong, sample_weight=ROWS.weight, max_weight=1),
        lambda: rb.certify(SHUFFLED.wrong, ROWS.wrong),
        lambda: rb.certify(SHUFFLED.wrong.to_numpy(), SHUFFLED.wrong, by=ROWS.group),
        lambda: rb.select(SHUFFLED[["wrong"]], cluster=ROWS.group),
        lambda: rb.select({"a": SHUFFLED.wrong, "b": ROWS.wrong}, truth=ROWS.wrong),
        lambda: rb.select({"a": SHUFFLED.wrong, "b": ROWS.wrong, "c": ROWS.wrong.to_numpy()}),
        lambda: rb.Monitor().update(SHUFFLED.wrong, ROWS.group),
    ],
)
def test_the_same_pandas_rows_in_another_order_are_refused(call):
    with pytest.raises(ValueError, match="same index in a different order"):
        call()


def test_pandas_rows_in_one_order_or_with_unrelated_indexes_pair_by_position():
    assert rb.bound(SHUFFLED.wrong, by=SHUFFLED.group).groups["0"].empirical_risk == 0.4
    test = SHUFFLED.wrong[:500]
    assert rb.certify(test, test.reset_index(drop=True)).empirical_risk == 0


@pytest.mark.parametrize(
    "costs",
    [
        pd.DataFrame([[0, 1], [5, 0]], index=["good", "bad"], columns=["say good", "say bad"]),
        pd.DataFrame([[0, 1], [5, 0]], index=["Good", "Bad"], columns=["Good", "Bad"]),
        pd.DataFrame({"good": [0, 5], "bad": [1, 0]}),
        pl.DataFrame({"good": [0, 5], "bad": [1, 0]}),
    ],
)
def test_a_labelled_frame_of_costs_is_never_read_against_its_labels(costs):
    with pytest.raises(ValueError, match="rows and its columns labelled"):
        rb.certify(TRUTH, ALWAYS_GOOD, costs=costs)


def test_an_unlabelled_frame_of_costs_is_an_array():
    assert rb.certify(TRUTH, ALWAYS_GOOD, costs=pd.DataFrame([[0, 5], [1, 0]])).empirical_risk == 1.5


def test_the_sentence_and_the_verdict_say_that_predictions_are_clipped():
    found = rb.certify(np.full(500, 9.9), np.full(500, 1e6), target_range=(0, 10), at_most=1)
    assert "of this model, with predictions clipped to [0, 10], is at most 0.16" in str(found)
    assert "Requirement (mean absolute error at most 1, with predictions clipped): shown." in found.notes()
    assert rb.Certificate.from_dict(json.loads(json.dumps(found.to_dict()))) == found


def test_a_uniform_bound_says_that_predictions_are_clipped():
    X = np.random.default_rng(0).normal(size=(1000, 1))
    y = np.clip(X[:, 0], -1, 1)
    found = rb.complexity.uniform_bounds(LinearRegression().fit(X, y), X, y, target_range=(-1, 1))
    assert "with predictions clipped to [-1, 1]" in str(found.certificate)


def test_clusters_that_span_groups_state_their_further_assumption():
    def states_it(by):
        return any("rare groups" in x for x in rb.bound(ROWS.wrong, by=by, cluster=ROWS.group).assumptions)

    assert states_it(ROWS.index % 2)
    assert not states_it(ROWS.group % 2)


def test_a_monitor_assumes_that_its_clusters_are_complete():
    assert any("complete" in x for x in rb.Monitor().update(ROWS.wrong, ROWS.group).assumptions)
    assert not any("complete" in x for x in rb.Monitor().update(ROWS.wrong).assumptions)


@pytest.mark.parametrize(("delta", "text"), [(0.1 / 3, "96.66666%"), (1 - 0.95, "95%"), (0.5, "50%")])
def test_confidence_is_rounded_down(delta, text):
    assert confidence(delta) == text


@pytest.mark.parametrize("ids", [[7, "7", 8, 8], ["7", "7.0", "8", "8"], [7.0, "7", "a", "a"]])
def test_one_subject_written_in_two_ways_is_not_two_clusters(ids):
    with pytest.raises(ValueError, match="may be one cluster"):
        rb.bound([True, True, False, False], cluster=ids)


def test_ids_that_only_look_like_equal_numbers_stay_apart():
    assert rb.bound([False] * 4, cluster=["7", "007", "1.1", "1.10"]).n == 4
