import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import beta, binom, multinomial

import riskbound as rb
from tests.validity import misses_too_often


def paired(both, only_first, only_second, neither):
    return np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [both, only_first, only_second, neither], axis=0) == 1


def test_two_models_get_the_exact_paired_test():
    choice = rb.select(paired(150, 10, 1, 39), higher_is_better=True)
    assert (choice.winner, choice.ties, choice.comparison.verdict) == (0, (), "better")
    assert choice.comparison.p_value == pytest.approx(0.01171875, rel=1e-12)
    assert 0 < choice.comparison.difference.lower < 0.045 < choice.comparison.difference.upper
    reverse = rb.select(paired(150, 10, 1, 39), higher_is_better=True, baseline=0).comparison
    assert (reverse.model, reverse.verdict) == (1, "worse")


def test_models_that_always_agree_have_no_winner():
    choice = rb.select(paired(25, 0, 0, 5))
    assert (choice.winner, choice.ties, choice.comparison.verdict) == (None, (0, 1), "undecided")
    assert -choice.comparison.difference.lower == pytest.approx(choice.comparison.difference.upper)
    assert choice.comparison.difference.upper > 0.1


def test_enumerated_miss_rate_of_the_difference():
    n = 12
    tables = np.array([(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)])
    found = [rb.select(paired(0, a, b, rest), baseline=1).comparison for a, b, rest in tables]
    assert all((c.p_value < c.level) == (c.verdict != "undecided") for c in found)
    lower, upper = np.array([(c.difference.lower, c.difference.upper) for c in found]).T
    laws = np.random.default_rng(0).dirichlet([0.5] * 3, 300)
    truth = (laws[:, 0] - laws[:, 1])[:, None]
    rates = (multinomial.pmf(tables, n, laws[:, None]) * ((truth < lower) | (truth > upper))).sum(axis=1)
    assert 0.005 < rates.max() <= 0.025


@pytest.mark.parametrize(
    "options", [{}, pytest.param({"ranking": range(50)}, marks=pytest.mark.slow), {"split": True}]
)
def test_everything_holds_together_among_fifty_equal_models(options):
    random, trials, misses, naive = np.random.default_rng(0), 250, 0, 0
    for _ in range(trials):
        errors = random.random((200, 50)) < 0.3
        choice = rb.select(errors, baseline=7, **options)
        misses += (
            choice.certificate.upper < 0.3
            or len(choice.ties) < 49
            or choice.comparison.verdict != "undecided"
        )
        naive += rb.bound(errors[:, errors.sum(axis=0).argmin()]).upper < 0.3
    assert not misses_too_often(misses, trials, 0.05)
    assert misses_too_often(naive, trials, 0.05)


def test_each_claim_spends_its_stated_share():
    errors = np.arange(400)[:, None] < [40, 45, 49, 50, 120]
    choice = rb.select(errors, baseline=4)
    assert choice.certificate.upper == pytest.approx(beta.isf(0.025 / 5, 41, 360))
    assert 2.0**-11 < 0.0125 / 20 < 2.0**-10
    assert choice.ties == (1, 2, 3)
    assert rb.select(np.arange(400)[:, None] < [40, 45, 49, 51, 120], baseline=4).ties == (1, 2)
    assert choice.comparison.p_value == pytest.approx(2 * 4 * binom.cdf(0, 80, 0.5), rel=1e-9, abs=0)


def test_a_ranking_favours_its_leaders():
    errors = np.arange(400)[:, None] < [41, 40, *[80] * 18]
    choice = rb.select(errors, ranking=[0, 2, 3, 4])
    assert choice.winner == 0
    assert choice.certificate.upper == pytest.approx(beta.isf(0.025 * 0.5 * 21 / 20, 42, 359))
    assert choice.certificate.upper < rb.select(errors).certificate.upper


def test_clustered_scores_hold_and_ignore_row_order():
    random, ids, misses = np.random.default_rng(0), np.repeat(np.arange(15), 6), 0
    for _ in range(150):
        scores = 4 * (random.random((15, 8)) < 0.5)[ids] + random.random((90, 8))
        choice = rb.select(scores, (0, 5), higher_is_better=True, cluster=ids)
        misses += choice.certificate.lower > 2.5 or len(choice.ties) < 7
    assert not misses_too_often(misses, 150, 0.05)
    order = random.permutation(90)
    assert rb.select(scores[order], (0, 5), higher_is_better=True, cluster=ids[order]) == choice


def test_every_form_of_table_gives_one_answer():
    random = np.random.default_rng(0)
    wide = pd.DataFrame(random.random((60, 3)) * [1, 0.5, 0.9], columns=list("abc"))
    with_id = wide.reset_index(names="item")
    shuffled = {name: with_id.sample(frac=1, random_state=i) for i, name in enumerate("abc")}
    expected = rb.select(wide, (0, 1), baseline="a")
    assert expected.winner == "b"
    for table, id in [
        (pl.from_pandas(with_id), "item"),
        (wide.to_dict("list"), None),
        ({name: frame[name] for name, frame in shuffled.items()}, None),
        ([frame[["item", name]] for name, frame in shuffled.items()], "item"),
        ({name: frame[["item"]].assign(loss=frame[name]) for name, frame in shuffled.items()}, "item"),
    ]:
        assert rb.select(table, (0, 1), id=id, baseline="a") == expected
    assert json.loads(json.dumps(expected.to_dict()))["comparison"]["verdict"] == "better"


def test_predicted_labels_are_scored_against_the_truth():
    table = {"y": list("aabb") * 20, "p": list("aaab") * 20, "q": list("abbb") * 20}
    assert rb.select(table, truth="y", costs={("a", "b"): 5}).empirical_risks == {"p": 0.25, "q": 1.25}
    assert rb.select(table, truth="y", at_least=0.5).certificate.quantity == "accuracy"


FIRST = pd.DataFrame({"item": [1, 2, 3], "a": [True, False, True]})


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ([FIRST, FIRST[:2]], {"id": "item"}, "missing from 'table 2': '3'"),
        ([FIRST[1:], FIRST], {"id": "item"}, "missing from 'table 1': '1'"),
        (FIRST.assign(item=[1, 1, 2]), {"id": "item"}, "'1' is repeated"),
        ([FIRST, FIRST], {}, "joined by an id"),
        (FIRST, {"id": "itme"}, "Did you mean 'item'"),
        (FIRST, {"id": "item", "baseline": "b"}, "baseline names 'b'"),
        (FIRST, {"id": "item", "ranking": ["a", "a"]}, "twice"),
        (FIRST[["item"]], {"id": "item"}, "no column of losses"),
        ({"a": [0.1], "b": [np.nan]}, {"loss_range": (0, 1)}, "of 'b' is missing"),
        ({"a": [True], "b": [True, False]}, {}, "lengths differ"),
        (np.zeros((3, 2)), {}, "Declare the range"),
        (np.zeros((0, 2), bool), {}, "empty"),
        ([True, False], {}, "column per model"),
    ],
)
def test_bad_input_is_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        rb.select(table, **options)


def test_a_ranking_may_be_one_name():
    table = {"a": [True] * 20, "b": [True] * 20, "ab": [False] * 20}
    assert rb.select(table, ranking="ab").certificate == rb.select(table, ranking=["ab"]).certificate
