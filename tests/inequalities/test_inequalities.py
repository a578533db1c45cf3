import itertools

import numpy as np
import pytest
from scipy.stats import binom, gamma

from riskbound.inequalities import (
    Chebyshev,
    Chernoff,
    ChernoffMethod,
    Hoeffding,
    Markov,
    McDiarmid,
    RelativeEntropy,
    expectation_from_tail,
    invert_tail,
    split_delta,
    union_bound,
)

SIDES = ["upper", "lower", "both"]
COINS = list(itertools.product([1, 7, 60, 500], [0.002, 0.1, 0.5, 0.93]))


def exact_tail(n, p, side):
    """Every deviation that a binomial average can have, and the chance of one at least as large."""
    deviations, chances = np.arange(n + 1) / n - p, binom.pmf(np.arange(n + 1), n, p)
    sizes = {"upper": deviations, "lower": -deviations, "both": abs(deviations)}[side]
    epsilons = sizes[sizes > 0]
    return epsilons * (1 - 1e-12), (sizes >= epsilons[:, None] - 1e-13) @ chances * (1 - 1e-9) - 1e-300


def coin_moment(p):
    return lambda t: np.logaddexp(np.log(1 - p), np.log(p) + t) - t * p


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize(("n", "p"), COINS)
def test_tails_cover_the_exact_binomial_tail(n, p, side):
    epsilons, exact = exact_tail(n, p, side)
    for inequality in (
        Hoeffding(side=side),
        RelativeEntropy(p, side),
        Chebyshev(p * (1 - p)),
        ChernoffMethod(coin_moment(p), side=side),
    ):
        assert (inequality.tail(epsilons, n) >= exact).all(), inequality
    assert (Chernoff(p, side).tail(epsilons / p, n) >= exact).all()


@pytest.mark.parametrize(("n", "p"), COINS)
def test_markov_covers_the_exact_tail(n, p):
    epsilons, exact = exact_tail(n, p, "upper")
    assert (Markov(p).tail(p + epsilons, n) >= exact).all()


def test_the_usual_chernoff_misprint_is_false_where_ours_holds():
    n, p, epsilon = 500, 0.002, 9
    exact = binom.sf(9, n, p)
    assert np.exp(-n * p * epsilon**2 / 3) < exact <= Chernoff(p).tail(epsilon, n)


@pytest.mark.parametrize(
    ("inequality", "epsilon", "n", "expected"),
    [
        (Markov(2), 8, None, 0.25),
        (Chebyshev(4), 4, None, 0.25),
        (Chebyshev(4), 1, 100, 0.04),
        (Hoeffding(2), 0.2, 100, np.exp(-2)),
        (Hoeffding(side="both"), 0.1, 100, 2 * np.exp(-2)),
        (Hoeffding.from_ranges([0, 0, -1], [1, 2, 1]), 1, None, np.exp(-2)),
        (McDiarmid.from_differences([3, 4]), 5, None, np.exp(-2)),
        (Chernoff(0.1), 2, 30, np.exp(-3)),
        (Chernoff(0.1, "lower"), 0.5, 80, np.exp(-1)),
        (RelativeEntropy(0.5), 0.5, 10, 2.0**-10),
        (ChernoffMethod(lambda t: t**2 / 2), 3, 2, np.exp(-9)),
        (Hoeffding(), 0, 5, 1),
    ],
)
def test_tails_match_values_worked_by_hand(inequality, epsilon, n, expected):
    assert inequality.tail(epsilon, n) == pytest.approx(expected, rel=1e-9)


def test_mcdiarmid_covers_an_enumerated_statistic_that_is_not_a_sum():
    steps = np.array([1, 1, 2, 2, 3, 1, 1, 2, 1, 1, 3, 2])
    statistic = np.abs(np.array(list(itertools.product([0, 1], repeat=12))) @ steps - 6)
    epsilons = np.linspace(0.1, 10, 50)
    exact = (statistic - statistic.mean() >= epsilons[:, None]).mean(axis=1)
    assert (McDiarmid.from_differences(steps).tail(epsilons) >= exact).all()


def test_hoeffdings_lemma_covers_coins_and_is_tight_for_a_fair_one():
    t = np.linspace(-20, 20, 80)
    assert all((Hoeffding().log_moment(t) >= coin_moment(p)(t)).all() for p in (0.01, 0.3, 0.5))
    assert Hoeffding().log_moment(0.01) == pytest.approx(coin_moment(0.5)(0.01), rel=1e-4)


def test_chernoffs_method_recovers_the_classical_bounds():
    epsilons = np.array([0.01, 0.1, 0.5])
    for moment, classical in (
        (Hoeffding().log_moment, Hoeffding()),
        (coin_moment(0.2), RelativeEntropy(0.2)),
    ):
        assert ChernoffMethod(moment).tail(epsilons, 50) == pytest.approx(classical.tail(epsilons, 50))
    exponential = ChernoffMethod(lambda t: -t - np.log1p(-t), t_max=1).tail(1, 10)
    assert gamma.sf(20, 10) < exponential == pytest.approx((2 / np.e) ** 10)


@pytest.mark.parametrize(
    "inequality",
    [
        Chebyshev(0.3),
        Hoeffding(2, "both"),
        Chernoff(0.2),
        Chernoff(0.2, "both"),
        RelativeEntropy(0.3, "lower"),
    ],
)
def test_the_three_forms_agree(inequality):
    deltas, sizes = np.array([[0.3], [1e-9]]), np.array([400, 10**6])
    epsilons = inequality.deviation(deltas, sizes)
    assert (inequality.tail(epsilons, sizes) <= deltas).all()
    assert (inequality.tail(epsilons * (1 - 1e-6), sizes) > deltas).all()
    needed = inequality.sample_size([0.01, 0.1], deltas)
    assert (inequality.tail([0.01, 0.1], needed) <= deltas).all()
    assert (inequality.tail([0.01, 0.1], needed - 1) > deltas).all()


def test_parameters_broadcast():
    assert Chebyshev([1, 4]).deviation(0.25) == pytest.approx([2, 4])
    assert Hoeffding([1, 2]).sample_size(0.05, 0.05).tolist() == [600, 2397]


def test_tools():
    assert split_delta(0.06, [2, 1]) == pytest.approx([0.04, 0.02])
    assert union_bound(split_delta(0.05, 5)) == pytest.approx(0.05)
    assert union_bound([0.7, 0.7]) == 1
    assert invert_tail(lambda x: np.exp(-x), [0.5, 1e-200]) == pytest.approx(np.log([2, 1e200]))
    assert invert_tail(lambda x: 1.0, 0.5) == np.inf


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_mean_is_the_integral_of_its_tail(scale):
    assert scale <= expectation_from_tail(lambda t: np.exp(-t / scale)) == pytest.approx(scale, rel=1e-5)
    assert expectation_from_tail(Chebyshev(scale**2).tail) == pytest.approx(2 * scale, rel=1e-5)
    assert expectation_from_tail(Markov(scale).tail) == np.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hoeffding().deviation(1.5, 10), "strictly between"),
        (lambda: Hoeffding().tail(-1, 10), "epsilon"),
        (lambda: Hoeffding().tail(0.1, 0), "n must"),
        (lambda: Hoeffding(side="two"), "side"),
        (lambda: Chernoff(2), "Rescale"),
        (lambda: Markov(1).sample_size(2, 0.05), "No sample size"),
        (lambda: McDiarmid.from_differences([1, 2]).tail(1, n=5), "2 draws"),
        (lambda: McDiarmid.from_differences([1, 2]).sample_size(1, 0.05), "2 draws"),
        (lambda: split_delta(0.05, [0, 0]), "positive weight"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
