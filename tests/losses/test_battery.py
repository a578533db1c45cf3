"""One battery for every built-in loss. A wrong constant here would become a false certificate or gap."""

import math
import pickle

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, logsumexp
from sklearn.base import clone

from riskbound import losses
from riskbound.losses.multiclass import MarginForm
from riskbound.losses.names import CLASSIFICATION, REGRESSION, loss_from_state, loss_state

SCALAR = [
    (losses.Hinge(), lambda t: np.maximum(0, 1 - t)),
    (losses.SquaredHinge(), lambda t: np.maximum(0, 1 - t) ** 2),
    (losses.SquaredMargin(), lambda t: (1 - t) ** 2),
    (losses.Exponential(), lambda t: np.exp(-t)),
    (losses.Logistic(), lambda t: np.logaddexp(0, -t)),
    (losses.Sigmoid(), lambda t: 1 - np.tanh(t)),
    (losses.Perceptron(), lambda t: np.maximum(0, -t)),
    (losses.Squared(), np.square),
    (losses.Absolute(), np.abs),
    (losses.Huber(1.5), lambda t: np.where(np.abs(t) <= 1.5, t**2, 3 * np.abs(t) - 2.25)),
    (losses.Quantile(0.8), lambda t: np.where(t > 0, 0.8 * t, -0.2 * t)),
    *[(losses.Power(p), lambda t, p=p: np.abs(t) ** p) for p in (1, 1.2, 2, 3.5)],
]
SCALAR_LOSSES = [loss for loss, _ in SCALAR]
CONVEX = [loss for loss in SCALAR_LOSSES if loss.convex]
MULTICLASS = [
    (losses.Softmax(), lambda f, y, c: logsumexp(f) - f[y]),
    (losses.MulticlassHinge(), lambda f, y, c: max(0, 1 - f[y] + np.delete(f, y).max())),
    (losses.SumToZero("squared_hinge"), lambda f, y, c: c @ np.maximum(0, 1 + f - f.mean()) ** 2),
    (losses.SumToZero("hinge"), lambda f, y, c: c @ np.maximum(0, 1 + f - f.mean())),
    (losses.Pairwise(), lambda f, y, c: c @ np.exp(f - f[y])),
    (losses.OneVsRest("exponential"), lambda f, y, c: np.exp(-f[y]) + np.exp(np.delete(f, y)).sum()),
]
ALL = SCALAR_LOSSES + [loss for loss, _ in MULTICLASS]
T = np.linspace(-4, 4, 61) + 0.0123


def slope_of(function, t, step=1e-6):
    return (function(t + step) - function(t - step)) / (2 * step)


def test_every_named_loss_is_in_the_battery():
    assert {*CLASSIFICATION.values(), *REGRESSION.values()} == {type(loss) for loss in ALL}


def loss_id(value):
    """A function's repr holds its address, which differs between test workers."""
    return repr(value) if isinstance(value, losses.Loss) else "formula"


@pytest.mark.parametrize(("loss", "formula"), SCALAR, ids=loss_id)
def test_value_and_derivatives(loss, formula):
    np.testing.assert_allclose(loss.value(T), formula(T), atol=1e-14)
    np.testing.assert_allclose(loss.derivative(T), slope_of(formula, T), rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(loss.curvature(T), slope_of(loss.derivative, T), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(("loss", "formula"), SCALAR, ids=loss_id)
def test_declared_shape_agrees_with_the_values(loss, formula):
    judged = losses.MarginLoss.from_function(formula)
    assert judged.convex == loss.convex
    assert judged.smooth == loss.smooth or loss == losses.Power(1.2)  # too sharp to tell from a kink


@pytest.mark.parametrize("loss", SCALAR_LOSSES, ids=loss_id)
def test_extreme_arguments_give_no_nan(loss):
    t = np.array([-1e30, -800.0, 0.0, 800.0, 1e30])
    assert (loss.value(t) >= 0).all()
    assert np.isfinite([loss.derivative(t), loss.curvature(t)]).all()


@pytest.mark.parametrize("loss", CONVEX, ids=loss_id)
def test_conjugate_is_the_supremum(loss):
    slopes = np.concatenate([loss.derivative(T), 0.37 * loss.derivative(T)])
    grid = np.concatenate([np.linspace(-12, 12, 48_001), T])
    supremum = [np.max(slope * grid - loss.value(grid)) for slope in slopes]
    np.testing.assert_allclose(loss.conjugate(slopes), supremum, atol=2e-5)


@pytest.mark.parametrize("loss", [loss for loss in CONVEX if loss.lipschitz() < math.inf], ids=loss_id)
def test_conjugate_is_infinite_past_the_steepest_slope(loss):
    assert np.isinf(loss.conjugate(np.array([-1.001, 1.001]) * loss.lipschitz())).all()


@pytest.mark.parametrize("loss", CONVEX, ids=loss_id)
def test_envelope_is_the_augmented_lagrangian(loss):
    t, width = T[::6], 0.3
    anchor = loss.derivative(t[::-1]) / 2
    values, slopes = loss.envelope(t, anchor, width)
    for value, at, pull in zip(values, t, anchor, strict=True):
        least = minimize_scalar(
            lambda z, at=at, pull=pull: loss.value(np.array(z)) + (at - z) * (pull + (at - z) / (2 * width)),
            bounds=(-40, 40),
            options={"xatol": 1e-10},
        )
        assert value == pytest.approx(least.fun, abs=1e-6)
    np.testing.assert_allclose(slopes, slope_of(lambda s: loss.envelope(s, anchor, width)[0], t), atol=1e-6)
    bends = slope_of(lambda s: loss.envelope(s, anchor, width)[1], t)
    np.testing.assert_allclose(loss.envelope_curvature(t, anchor, width), bends, rtol=1e-2, atol=1e-6)


@pytest.mark.parametrize("radius", [0.3, 1.0, 5.0, math.inf])
@pytest.mark.parametrize("loss", SCALAR_LOSSES, ids=loss_id)
def test_lipschitz_constant_and_range_hold(loss, radius):
    grid = np.linspace(-1, 1, 20_001) * min(radius, 60)
    values = loss.value(grid)
    steepest = np.abs(np.diff(values) / np.diff(grid)).max()
    low, high = loss.range(radius)
    assert steepest <= loss.lipschitz(radius) * (1 + 1e-9)
    assert low <= values.min()
    assert values.max() <= high * (1 + 1e-12)
    if radius < math.inf:
        assert (steepest, values.max()) == pytest.approx((loss.lipschitz(radius), high), rel=1e-2)


@pytest.mark.parametrize(
    ("loss", "link"),
    [
        (losses.Logistic(), expit),
        (losses.Exponential(), lambda s: expit(2 * s)),
        (losses.SquaredHinge(), lambda s: np.clip((1 + s) / 2, 0, 1)),
        (losses.SquaredMargin(), lambda s: np.clip((1 + s) / 2, 0, 1)),
    ],
    ids=loss_id,
)
def test_links(loss, link):
    scores = np.append(T, [-1e4, 1e4])
    assert loss.proper
    np.testing.assert_allclose(loss.probability(scores), link(scores), atol=1e-14)


@pytest.mark.parametrize("loss", [losses.Hinge(), losses.Sigmoid(), losses.Perceptron()], ids=loss_id)
def test_losses_without_a_link(loss):
    assert not loss.proper


def multiclass_rows(loss):
    random = np.random.default_rng(0)
    costs = random.random((9, 4)) if loss.takes_costs else None
    return random.normal(size=(9, 4)), random.integers(0, 4, 9), costs


@pytest.mark.parametrize(("loss", "formula"), MULTICLASS, ids=loss_id)
def test_multiclass_values(loss, formula):
    scores, labels, costs = multiclass_rows(loss)
    expected = [formula(scores[i], labels[i], None if costs is None else costs[i]) for i in range(9)]
    np.testing.assert_allclose(loss.value(scores, labels, costs), expected)
    np.testing.assert_allclose(loss.value(scores, np.eye(4)[labels], costs), expected)
    assert np.allclose(loss.value(scores + 3, labels, costs), expected) == loss.shift_invariant


@pytest.mark.parametrize("loss", [loss for loss, _ in MULTICLASS], ids=loss_id)
def test_multiclass_gradient_and_hessian(loss):
    scores, labels, costs = multiclass_rows(loss)
    scores, terms = scores.T, loss.bind(labels, np.linspace(0, 2 / 9, 9), 4, costs)
    if not loss.smooth:
        terms = terms.smoothed(terms.evaluate(scores[::-1])[1], 1.5)

    def gradient(at):
        return terms.gradient(terms.evaluate(at)[1])

    curvature = terms.curvature(scores)
    for k, unit in enumerate(np.eye(4)[:, :, None]):
        slope = slope_of(lambda h, unit=unit: terms.evaluate(scores + h * unit)[0].sum(axis=0), 0.0)
        bend = slope_of(lambda h, unit=unit: gradient(scores + h * unit), 0.0)
        np.testing.assert_allclose(gradient(scores)[k], slope, atol=1e-7)
        np.testing.assert_allclose(terms.bend(curvature, unit), bend, atol=1e-7)
        np.testing.assert_allclose(terms.hessian_diagonal(curvature)[k], bend[k], atol=1e-7)


@pytest.mark.parametrize(
    "loss",
    [losses.Softmax(), losses.Pairwise(), losses.SumToZero("logistic"), losses.OneVsRest("squared")],
    ids=loss_id,
)
def test_multiclass_links_return_the_true_distribution(loss):
    from scipy.optimize import minimize

    truth = np.array([0.5, 0.3, 0.2])
    best = minimize(lambda f: truth @ loss.value(np.tile(f, (3, 1)), np.arange(3)), np.zeros(3), tol=1e-10)
    assert loss.proper
    np.testing.assert_allclose(loss.probabilities(best.x[None])[0], truth, atol=1e-5)


@pytest.mark.parametrize("loss", ALL, ids=loss_id)
def test_copies_are_equal(loss):
    assert clone(loss) == pickle.loads(pickle.dumps(loss)) == loss_from_state(loss_state(loss)) == loss


def test_parameters_can_be_searched():
    assert losses.Quantile().set_params(level=0.9).slopes == pytest.approx((-0.1, 0.9))
    form = losses.SumToZero("logistic").set_params(base="hinge")
    assert isinstance(form, MarginForm)
    assert not form.smooth
    with pytest.raises(ValueError, match="between 0 and 1"):
        losses.Quantile().set_params(level=2)
    with pytest.raises(ValueError, match="no parameter 'tau'"):
        losses.Quantile().set_params(tau=0.2)


@pytest.mark.parametrize(
    ("function", "facts", "message"),
    [
        (lambda t: -t, {}, "never negative"),
        (np.log, {}, "never NaN"),
        (lambda t: np.sum(t**2), {}, "one value for each entry"),
        (lambda t: max(0, 1 - t), {}, "must accept a NumPy array"),
        (lambda t: 1 / np.abs(t), {}, "must be finite"),
        (np.square, {"derivative": np.abs}, "does not match"),
        (np.abs, {"lipschitz_constant": 0.5}, "above its declared Lipschitz"),
        (np.abs, {"maximum": 3}, "above its declared maximum"),
        (lambda t: 1 - np.tanh(t), {"is_convex": True}, "slope falls"),
    ],
)
def test_a_faulty_function_is_refused(function, facts, message):
    with pytest.raises(ValueError, match=message):
        losses.MarginLoss.from_function(function, **facts)


def test_a_function_has_no_constants_unless_they_are_declared():
    loss = losses.ResidualLoss.from_function(np.abs)
    assert (loss.lipschitz(1.0), loss.range(1.0), loss.has_conjugate) == (math.inf, (0, math.inf), False)
    assert losses.ResidualLoss.from_function(np.abs, lipschitz_constant=1).range(2.0) == (0, 2)
