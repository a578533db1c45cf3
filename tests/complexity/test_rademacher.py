import math
import tracemalloc
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from riskbound import complexity as cx
from riskbound.complexity import restrictions
from tests.validity import misses_too_often


def by_definition(table, absolute=False):
    table = np.asarray(table, dtype=float)
    means = table @ np.array(list(product([-1, 1], repeat=table.shape[1]))).T / table.shape[1]
    return (np.abs(means) if absolute else means).max(axis=0).mean()


def written_out(name, points):
    """Every member of a class on small whole numbers, from its definition."""
    cuts = np.arange(-0.5, points.max() + 1)
    above = [column > cut for column in points.T for cut in cuts]
    inside = [(low < points[:, 0]) & (points[:, 0] < high) for low in cuts for high in cuts]
    table = {"thresholds": above, "intervals": inside}.get(name, above + [~row for row in above])
    return np.where(table, 1, -1)


@pytest.mark.parametrize(
    ("n", "constants", "thresholds", "absolute"),
    [(2, 1 / 2, 3 / 4, 1), (3, 1 / 2, 2 / 3, 5 / 6), (4, 3 / 8, 19 / 32, 3 / 4), (5, 3 / 8, 11 / 20, 7 / 10)],
)
def test_reference_values(n, constants, thresholds, absolute):
    assert cx.rademacher([[1] * n, [-1] * n]).estimate == pytest.approx(constants)
    for arguments in [("thresholds", range(n)), (cx.labelings("thresholds", range(n)),)]:
        signed = cx.rademacher(*arguments)
        assert signed.method == "exact"
        assert signed.estimate == signed.upper == pytest.approx(thresholds)
        assert cx.rademacher(*arguments, absolute=True).estimate == pytest.approx(absolute)


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("name", ["thresholds", "signed_thresholds", "intervals", "stumps"])
def test_scans_match_the_written_out_class_with_ties(name, absolute):
    rng = np.random.default_rng(0)
    for _ in range(10):
        points = rng.integers(0, 6, size=(9, 3 if name == "stumps" else 1))
        table, weights = written_out(name, points), rng.normal(size=(20, 9))
        sums = np.abs(weights @ table.T) if absolute else weights @ table.T
        assert cx.supremum(name, points, weights=weights, absolute=absolute) == pytest.approx(
            sums.max(axis=1)
        )
        assert cx.supremum(table, weights=weights[0], absolute=absolute) == pytest.approx(sums[0].max())
        assert cx.rademacher(name, points, absolute=absolute).estimate == pytest.approx(
            by_definition(table, absolute)
        )
        assert set(map(tuple, cx.labelings(name, points))) == set(map(tuple, table))


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_balls_match_their_extreme_points(storage):
    points = np.random.default_rng(1).normal(size=(8, 2))
    angles = np.linspace(0, 2 * np.pi, 2000)
    circle, corners = np.column_stack([np.cos(angles), np.sin(angles)]), np.vstack([np.eye(2), -np.eye(2)])
    for ball, X, directions in [
        (cx.L2Ball(3, 0.5), storage(points), circle),
        (cx.L1Ball(3, 0.5), storage(points), corners),
        (cx.KernelBall(3, 0.5), points @ points.T, circle),
    ]:
        table = np.vstack([3 * directions @ points.T + b for b in (-0.5, 0.5)])
        exact = by_definition(table)
        assert cx.rademacher(ball, X).estimate == pytest.approx(exact, rel=1e-5)
        # With one draw the Monte Carlo error is large, so the closed form is what is reported.
        assert exact <= cx.rademacher(ball, X, draws=1, delta=1e-9).upper < 2 * exact


def test_closed_forms():
    points = np.array([[3.0, 4.0], [0.0, 12.0], [0.0, 0.0], [0.0, 0.0]])
    loose = {"draws": 1, "delta": 1e-12}
    assert cx.rademacher(cx.L2Ball(2, 1), points, **loose).upper == pytest.approx(2 * 13 / 4 + 1 / 2)
    assert cx.rademacher(cx.L1Ball(2), points, **loose).upper == pytest.approx(
        2 * math.sqrt(160) * math.sqrt(2 * math.log(4)) / 4
    )


def test_monte_carlo_error_is_the_stated_one_and_scales_with_the_values():
    table = np.random.default_rng(2).choice([-1, 1], size=(30, 200))
    found, scaled = (
        cx.rademacher(table, draws=500, delta=0.01),
        cx.rademacher(7 * table, draws=500, delta=0.01),
    )
    assert found.upper - found.estimate == pytest.approx(math.sqrt(2 * math.log(100) / (200 * 500)))
    assert scaled.upper == pytest.approx(7 * found.upper)


def test_monte_carlo_upper_bound_holds_where_the_estimate_does_not():
    n, trials = 25, 400
    heads = np.arange(n + 1)
    truth = binom.pmf(heads, n, 0.5) @ np.abs(2 * heads - n) / n
    runs = [cx.rademacher([[1] * n, [-1] * n], draws=3, random_state=seed) for seed in range(trials)]
    assert not misses_too_often(sum(run.upper < truth for run in runs), trials, 0.05)
    assert misses_too_often(sum(run.estimate < truth for run in runs), trials, 0.05)
    assert np.mean([run.estimate for run in runs]) == pytest.approx(truth, abs=0.015)


@pytest.mark.parametrize("scale", [1.0, 1e-60, 1e60])
def test_single_precision_never_lowers_the_upper_bound(monkeypatch, scale):
    table = scale * np.random.default_rng(3).normal(size=(1100, 2100))
    double = cx.rademacher(table, draws=8)
    monkeypatch.setattr(restrictions, "SINGLE_PRECISION_FROM", 0)
    single = cx.rademacher(table, draws=8)
    assert single.estimate == pytest.approx(double.estimate, rel=1e-5, abs=0)
    assert double.upper <= single.upper <= 1.01 * double.upper


def test_memory_does_not_grow_with_the_draws():
    table = np.ones((2, 64))
    peaks = []
    for draws in (10_000, 200_000):
        tracemalloc.start()
        cx.rademacher(table, draws=draws)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_contraction_costs_the_lipschitz_constant_only_in_the_signed_form():
    table = np.random.default_rng(4).normal(size=(6, 8))
    ramp = np.clip(1 - 2 * table, 0, 1)
    assert cx.rademacher(ramp).estimate <= 2 * cx.rademacher(table).estimate
    assert cx.rademacher(ramp - 1, absolute=True).estimate <= 4 * cx.rademacher(table, absolute=True).estimate
    assert (
        cx.rademacher(0 * table + 1, absolute=True).estimate
        > cx.rademacher(0 * table, absolute=True).estimate
    )


def test_an_estimator_gives_a_lower_estimate_that_cannot_certify():
    points = np.random.default_rng(5).normal(size=(60, 2))
    assert cx.rademacher(DecisionTreeClassifier(), points, draws=3).estimate == 1
    stump = cx.rademacher(DecisionTreeClassifier(max_depth=1), points, draws=40)
    assert 0.15 < stump.estimate < cx.rademacher("stumps", points).upper
    assert (stump.method, stump.upper) == ("lower_estimate", math.inf)
    assert cx.rademacher(LogisticRegression(), [[0], [1]], absolute=True).estimate <= 1
    with pytest.raises(ValueError, match="cannot certify"):
        cx.rademacher_bound(0.1, stump)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cx.rademacher(np.ones((2, 25)), draws="all"), "limited to 24 points"),
        (lambda: cx.rademacher([[1, np.nan]]), "NaN"),
        (lambda: cx.rademacher([[1, 2], [3]]), "rectangular"),
        (lambda: cx.rademacher(np.ones((0, 3))), "shape"),
        (lambda: cx.rademacher([[1, 2]], draws=0), "draws"),
        (lambda: cx.rademacher([[1, 2]], delta=1), "delta"),
        (lambda: cx.rademacher([[1, 2]], [1, 2]), "leave X out"),
        (lambda: cx.rademacher("halfspaces", [[1, 2]]), "labelings"),
        (lambda: cx.rademacher(cx.KernelBall(), np.ones((3, 2))), "square and symmetric"),
        (lambda: cx.rademacher(cx.KernelBall(), [[1, 2], [2, 1]]), "positive semi-definite"),
        (lambda: cx.L2Ball(np.inf), "radius"),
        (lambda: cx.supremum("stumps", [1, 2], weights=[1]), "one entry for each"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
