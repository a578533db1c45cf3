"""The speed benchmark's judging: its objectives, and its search for a peer's loosest tolerance."""

from functools import partial

import numpy as np
import pytest

from benchmarks.speed import contest, data
from benchmarks.speed.contenders import CONTENDERS, ours
from benchmarks.speed.problems import Case, Problem
from benchmarks.speed.results import Result
from benchmarks.speed.rows import CHOLESKY, LBFGS, ROWS, Row


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    for module in (data, contest):
        monkeypatch.setattr(module, "CACHE", tmp_path)


@pytest.mark.parametrize(
    ("target", "options", "peer"),
    [
        ("sign", {"weighting": "rows"}, CHOLESKY),
        (3, {"loss": "softmax"}, CHOLESKY),
        (3, {"loss": "sum_to_zero", "weighting": "costs"}, "SciPy"),
        ("sign", {"radius": 0.5}, "SciPy"),
        ("heavy", {"loss": "huber"}, "SciPy"),
        ("heavy", {"loss": "quantile", "penalty": "l1"}, "scikit-learn HiGHS"),
        ("normal", {"loss": "squared", "penalty": "elasticnet", "job": "path"}, "scikit-learn enet_path"),
    ],
)
def test_both_sides_are_given_the_same_problem(target, options, peer):
    case = Case.of(Problem(partial(data.dense, 80, 5, target), **options))
    theirs = CONTENDERS[peer].adapter(case, 1)(CONTENDERS[peer].tolerances[-1])
    np.testing.assert_allclose(case.score(ours(case, 1)(1e-8)), case.score(theirs), rtol=1e-7)


@pytest.mark.parametrize(("excess_per_tolerance", "loosest"), [(0.02, 3e-5), (0.05, 1e-5), (1e-9, 0.1)])
def test_search_finds_the_loosest_sufficient_tolerance_once(monkeypatch, excess_per_tolerance, loosest):
    calls = []

    def run(row, name, tolerance, limit):
        calls.append(tolerance)
        return {"work": 1.0, "score": [1 + excess_per_tolerance * tolerance]}

    monkeypatch.setattr(contest.worker, "run", run)
    row = Row("logistic", "", ROWS["logistic"].problem, (LBFGS,))
    for _ in range(2):
        assert contest.Contest(row).search()[LBFGS]["tolerance"] == loosest
    assert len(calls) == len(set(calls))


def test_ratio_needs_accuracy_and_uses_the_fastest_accurate_peer():
    peers = {"slow": {"seconds": 9.0}, "quick": {"seconds": 3.0}, "wrong": {"inaccurate": 0.1}}
    assert Result(ROWS["logistic"], {"seconds": 1.0, "excess": 0.0}, peers).ratio == 3
    assert np.isnan(Result(ROWS["logistic"], {"seconds": 1.0, "excess": 1e-5}, peers).ratio)
