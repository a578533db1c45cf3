import math
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from riskbound import complexity as cx


def distances(table, p):
    if p == np.inf:
        return cdist(table, table, "chebyshev")
    return cdist(table, table, "minkowski", p=p) / table.shape[1] ** (1 / p)


def covering_number(table, epsilon, p):
    near = distances(table, p) <= epsilon
    sizes = range(1, len(table) + 1)
    return next(
        k for k in sizes for net in combinations(range(len(table)), k) if near[list(net)].any(0).all()
    )


@pytest.mark.parametrize("p", [1, 1.5, 2, 2.7, 3, 13.5, 15, 40, np.inf])
@pytest.mark.parametrize("shape", [(60, 3), (120, 600)])
def test_nets_are_those_of_the_plain_greedy_rule(shape, p):
    table = np.random.default_rng(0).normal(size=shape)
    between = distances(table, p)
    for epsilon in np.quantile(between, [0.03, 0.2, 0.7]) * (1 + 1e-9):
        expected = []
        for row in range(len(table)):
            if not (between[row, expected] <= epsilon).any():
                expected.append(row)
        assert cx.epsilon_net(table, epsilon, p).tolist() == expected
        assert cx.epsilon_net(table * 1e200, epsilon * 1e200, p).tolist() == expected


def test_edges():
    table = cx.labelings("thresholds", range(10))
    assert len(cx.epsilon_net(table, 0.2, p=1)) == 6  # neighbours are exactly 0.2 apart
    assert cx.epsilon_net([[1, 2], [1, 2], [1, 2 + 1e-15]], 0).tolist() == [0, 2]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("p", [1, 2, 2.5, 3, 20, np.inf])
def test_a_bad_entry_is_found_even_in_a_row_that_the_rest_would_cover(p, bad):
    table = np.zeros((200, 600))
    table[150, -1] = bad
    with pytest.raises(ValueError, match="NaN or infinite"):
        cx.epsilon_net(table, 10, p)


def test_greedy_nets_bracket_covering_numbers_which_grow_with_p():
    table = np.random.default_rng(1).uniform(-1, 1, size=(10, 4))
    true = [covering_number(table, 0.7, p) for p in (1, 2, np.inf)]
    assert true == sorted(true)
    assert true[0] < true[2]
    for p, number in zip((1, 2, np.inf), true, strict=True):
        assert number <= len(cx.epsilon_net(table, 0.7, p)) <= covering_number(table, 0.35, p)


@pytest.mark.parametrize("epsilon", [0.21, 0.9, 2.5, 5.0])
def test_the_ball_bound_holds_where_the_usual_misprints_fail(epsilon):
    square = np.random.default_rng(2).uniform(-1, 1, size=(4000, 2))
    size = len(cx.epsilon_net(square, epsilon, np.inf))
    assert math.exp(cx.log_ball_covering(epsilon, 2)) == pytest.approx((1 + 2 / epsilon) ** 2)
    assert size <= (1 + 2 / epsilon) ** 2
    assert epsilon < 1.5 or size > (2 / epsilon) ** 2
    assert epsilon < 3 or size > (3 / epsilon) ** 2


@pytest.mark.parametrize("seed", range(10))
def test_bounds_exceed_the_exact_complexity(seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(rng.integers(1, 4), 14)).repeat(5, axis=0)
    table += rng.normal(scale=10.0 ** -rng.integers(3), size=table.shape)
    exact = cx.rademacher(table, absolute=True).estimate
    assert exact <= min(cx.massart(table), cx.discretisation(table), cx.chaining(table))


def test_formulas():
    assert cx.massart([[3, 4], [0, 1], [1, 1]]) == pytest.approx(5 * math.sqrt(2 * math.log(6)) / 2)
    n, d = 10**6, 5
    epsilon = np.geomspace(1e-6, 1, 10**4)
    least = np.min(epsilon + np.sqrt(2 * (math.log(2) + d * np.log(1 + 2 / epsilon)) / n))
    assert least <= cx.discretisation(lambda e: cx.log_ball_covering(e, d), n, 1) <= 1.002 * least
    logs = [0] + [d * math.log(1 + 2 ** (j + 1)) for j in range(1, 30)]
    links = [3 / 2**j * math.sqrt(2 * (math.log(2) + logs[j] + logs[j - 1]) / n) for j in range(1, 30)]
    assert cx.chaining(lambda e: cx.log_ball_covering(e, d), n, 1) == pytest.approx(sum(links), rel=1e-6)


def test_chaining_removes_the_logarithm():
    def scaled(bound):
        return [bound(lambda e: cx.log_ball_covering(e, 3), n, 1) * math.sqrt(n) for n in (10**6, 10**12)]

    coarse, chained = scaled(cx.discretisation), scaled(cx.chaining)
    assert coarse[1] > 1.3 * coarse[0]
    assert chained[1] == pytest.approx(chained[0], rel=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cx.epsilon_net([[1.0]], -1), "epsilon"),
        (lambda: cx.epsilon_net([[1.0]], 1, p=0.5), "from 1 to"),
        (lambda: cx.epsilon_net([[np.inf]], 1), "infinite"),
        (lambda: cx.chaining(lambda e: 1.0), "n must be"),
        (lambda: cx.chaining(lambda e: math.nan, 10, 1), "log covering number"),
        (lambda: cx.discretisation([[1.0]], n=5), "read from a table"),
        (lambda: cx.log_ball_covering(0, 2), "above 0"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
