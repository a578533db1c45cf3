import math
from itertools import combinations, product

import numpy as np
import pytest

from riskbound import complexity as cx
from riskbound.complexity import families, shattering


def patterns(table, columns):
    return len({tuple(row) for row in np.asarray(table)[:, list(columns)]})


@pytest.mark.parametrize(
    ("name", "d", "dimension"),
    [
        ("thresholds", 1, 1),
        ("signed_thresholds", 1, 2),
        ("intervals", 1, 2),
        ("boxes", 3, 6),
        ("halfspaces", 30, 31),
        *[("stumps", d, h) for d, h in [(1, 2), (2, 3), (3, 4), (4, 4), (5, 5), (10, 6), (17, 6), (18, 7)]],
    ],
)
def test_known_dimensions(name, d, dimension):
    assert cx.vc_dimension(name, n_features=d).dimension == dimension
    assert cx.growth(name, dimension, n_features=d) == 2**dimension
    assert cx.growth(name, dimension + 1, n_features=d) < 2 ** (dimension + 1)


@pytest.mark.parametrize("n", [1, 2, 5, 9])
def test_growth_on_a_line_is_the_number_of_labelings(n):
    x = np.random.default_rng(n).normal(size=n)
    for name, count in [
        ("thresholds", n + 1),
        ("signed_thresholds", 2 * n),
        ("intervals", n * (n + 1) // 2 + 1),
    ]:
        table = cx.labelings(name, x)
        assert cx.growth(name, n) == len(table) == patterns(table, range(n)) == count
        assert all(cx.realises(name, x, row) for row in table)


@pytest.mark.parametrize(("n", "count"), [(4, 14), (5, 22), (6, 32)])
def test_linear_programmes_find_covers_count(n, count):
    points = np.random.default_rng(n).normal(size=(n, 2))
    assert len(cx.labelings("halfspaces", points)) == cx.growth("halfspaces", n, n_features=2) == count


@pytest.mark.parametrize(("name", "n", "d"), [("stumps", 5, 3), ("stumps", 9, 2), ("boxes", 7, 2)])
def test_upper_bounds_on_growth_hold(name, n, d):
    for seed in range(5):
        table = cx.labelings(name, np.random.default_rng(seed).normal(size=(n, d)))
        assert n < len(table) <= cx.growth(name, n, n_features=d)


@pytest.mark.parametrize(("d", "n"), [(2, 3), (3, 4)])
def test_stumps_reach_their_dimension(d, n):
    candidates = np.random.default_rng(0).normal(size=(200, n, d))
    assert any(cx.shatters("stumps", points) for points in candidates)


def test_shattering_depends_on_the_points():
    triangle = np.array([[0, 0], [1, 0], [0, 1]])
    assert cx.shatters("halfspaces", triangle)
    assert cx.shatters("halfspaces", triangle * [1e-9, 1e9] + [1, 1e12])
    assert not cx.shatters("halfspaces", [[0, 0], [1, 1], [2, 2]])
    assert not cx.realises("halfspaces", [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1])
    assert cx.shatters("boxes", [[1, 0], [-1, 0], [0, 1], [0, -1]])
    assert not cx.shatters("boxes", [[0, 0], [0, 1], [1, 0], [1, 1]])
    assert cx.shatters("intervals", [1, 2])
    assert not cx.shatters("intervals", [1, 1])
    assert not cx.shatters("thresholds", [1, 2])


@pytest.mark.parametrize("seed", range(25))
def test_table_searches_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    table = rng.random((rng.integers(1, 40), 7)) < rng.uniform(0.1, 0.6)
    growth = [max(patterns(table, subset) for subset in combinations(range(7), n)) for n in range(1, 8)]
    found = cx.vc_dimension(table)
    assert [cx.growth(table, n) for n in range(1, 8)] == growth
    assert found.dimension == len(found.witness) == sum(g == 2**n for n, g in enumerate(growth, 1))
    assert patterns(table, found.witness) == 2**found.dimension
    assert cx.shatters(table, found.witness)
    assert cx.shatters(table) == (found.dimension == 7)
    assert all(g <= cx.sauer(n, found.dimension) for n, g in enumerate(growth, 1))


def test_structured_tables():
    assert cx.vc_dimension(cx.labelings("intervals", range(30))).dimension == 2
    assert cx.vc_dimension(list(product([-1, 1], repeat=10))).witness == tuple(range(10))
    assert cx.vc_dimension([[1, 0, 1]]).dimension == 0


@pytest.mark.parametrize(("n", "h"), [(1, 0), (5, 5), (5, 9), (40, 3), (300, 200), (5000, 31)])
def test_sauer(n, h):
    exact = sum(math.comb(n, i) for i in range(h + 1))
    assert cx.sauer(n, h) == exact
    assert families.log_sauer(n, h) == pytest.approx(math.log(exact))
    assert not 0 < h <= n or math.log(exact) <= h * math.log(math.e * n / h)


def test_exponential_searches_refuse_past_their_limits(monkeypatch):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="limited to 12 points"):
        cx.shatters("halfspaces", rng.normal(size=(30, 40)))
    with pytest.raises(ValueError, match="limited to 10,000 tests"):
        cx.labelings("halfspaces", rng.normal(size=(10**5, 5)))
    with pytest.raises(ValueError, match="limit of 500,000,000 entries"):
        cx.labelings("intervals", np.arange(10**4))
    monkeypatch.setattr(shattering, "SEARCH_BUDGET", 10**5)
    with pytest.raises(ValueError, match=r"limit of 100,000 entries.*at least \d and at most 9"):
        cx.vc_dimension(rng.random((1000, 200)) < 0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cx.vc_dimension("circles"), "choose from thresholds"),
        (lambda: cx.vc_dimension([[0.5, 1]]), "threshold other values"),
        (lambda: cx.vc_dimension([[0, -1, 1]]), "threshold other values"),
        (lambda: cx.vc_dimension([0, 1]), "shape"),
        (lambda: cx.vc_dimension("intervals", n_features=2), "one feature"),
        (lambda: cx.growth("stumps", 2.5), "whole number"),
        (lambda: cx.shatters("boxes", [[np.nan]]), "NaN"),
        (lambda: cx.shatters("boxes"), "pass the points"),
        (lambda: cx.shatters([[0, 1]], [5]), "column numbers"),
        (lambda: cx.realises("boxes", [1, 2], [1]), "one label for each"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
