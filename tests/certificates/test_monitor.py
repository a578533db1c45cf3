import pickle

import numpy as np
import pytest

import riskbound as rb
from riskbound.certificates.monitoring import betting_bound
from tests.validity import misses_too_often


def chance_of_ever_missing(upper_bound, rate, labels):
    """Follow the exact law of the error count, removing the paths whose bound has fallen below the rate."""
    alive, safe = np.ones(1), 0
    for n in range(1, labels + 1):
        alive = np.convolve(alive, [1 - rate, rate])
        while upper_bound(np.arange(n) < safe) < rate:
            safe += 1
        alive[:safe] = 0
    return 1 - alive.sum()


@pytest.mark.parametrize("rate", [0.03, 0.3, 0.9])
def test_exact_miss_rate_when_looking_after_every_label(rate):
    anytime = chance_of_ever_missing(lambda errors: rb.Monitor().update(errors).upper, rate, 600)
    fixed = chance_of_ever_missing(lambda errors: rb.bound(errors).upper, rate, 600)
    assert 0.02 < anytime <= 0.05 < 0.1 < fixed


def test_both_sides_hold_for_skewed_losses():
    random, misses = np.random.default_rng(0), 0
    for _ in range(150):
        monitor = rb.Monitor((-1, 9), delta=0.2, side="both")
        looks = [monitor.update(batch) for batch in 10 * random.beta(0.1, 0.9, (10, 10)) - 1]
        misses += any(not look.lower <= 0 <= look.upper for look in looks)
    assert not misses_too_often(misses, 150, 0.2)


def test_batches_and_order_do_not_change_where_it_stands():
    losses = np.random.default_rng(0).beta(2, 18, 300)
    monitor = rb.Monitor((0, 1))
    for loss in np.sort(losses)[:20]:
        monitor.update(loss)
    monitor = pickle.loads(pickle.dumps(monitor))
    last, whole = monitor.update(np.sort(losses)[20:]), rb.Monitor((0, 1)).update(losses)
    assert (last.n, last.upper, last.empirical_risk) == pytest.approx((300, whole.upper, losses.mean()))


@pytest.mark.parametrize("shape", [(2, 18), (1, 500), (0.1, 0.1)])
def test_storing_losses_on_a_grid_costs_little_and_errs_upward(shape):
    losses = np.random.default_rng(0).beta(*shape, 5000)
    exact, stored = betting_bound(losses, np.ones(5000), 0.05), rb.Monitor((0, 1)).update(losses).upper
    assert exact <= stored <= exact + 0.01 * (exact - losses.mean())
    assert stored - losses.mean() < 2.3 * (rb.bound(losses, (0, 1)).upper - losses.mean())


def test_verdicts_and_the_state_before_any_label():
    monitor = rb.Monitor(higher_is_better=True, at_least=0.9)
    assert (monitor.certificate.lower, monitor.certificate.verdict) == (0, "undecided")
    assert monitor.update([True] * 50).verdict == "shown"
    assert rb.Monitor(at_most=0.1).update([True] * 5).verdict == "refuted"


def test_a_refused_batch_changes_nothing():
    monitor = rb.Monitor((0, 1))
    before = monitor.update([0, 1, 0], cluster=["a", "a", "b"])
    assert (before.n, before.empirical_risk) == (2, 0.25)
    for losses, cluster, message in [
        ([0], ["a"], "earlier batch"),
        ([0], None, "all or none"),
        ([2], ["c"], "outside the range"),
        ([np.nan], ["c"], "NaN"),
        ([], [], "empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            monitor.update(losses, cluster)
    assert monitor.certificate == before
