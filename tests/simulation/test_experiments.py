from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDRegressor
from sklearn.tree import DecisionTreeClassifier

import riskbound as rb
from riskbound import simulation
from riskbound.simulation import FiniteDistribution, GaussianClasses, Memoriser, Regression
from tests.validity import misses_too_often

PAIR = GaussianClasses([-1, 1])
GRID = PAIR.discretised(40)
COIN = FiniteDistribution([0], [0.3])
CONSTANTS = [[0], [1]]
ours = partial(rb.bound, loss_range=(0, 1))


def wald(losses):
    return losses.mean() + 1.645 * losses.std() / np.sqrt(len(losses))


def assert_parts_add_up(result):
    parts = result["approximation"] + result["estimation"] + result["optimisation"]
    np.testing.assert_allclose(parts, result["excess"], rtol=0, atol=1e-14)
    np.testing.assert_allclose(result.samples.mean(axis=1), result["excess"])


def test_least_squares_has_its_textbook_estimation_error():
    # With an intercept and d Gaussian features, the excess is σ²·(1/n + (1 + 1/n)·d/(n − d − 2)).
    n = np.array([20, 80])
    result = simulation.decompose(LinearRegression(), Regression([1, 2, 3], noise=2), n, repeats=150)
    assert_parts_add_up(result)
    expected = 4 * (1 / n + (1 + 1 / n) * 3 / (n - 5))
    assert (np.abs(result["estimation"] - expected) < 3.5 * result["standard_error"]).all()
    np.testing.assert_allclose(result["approximation"], 0, atol=3e-3)
    np.testing.assert_allclose(result["optimisation"], 0, atol=1e-12)
    assert "only estimated" in str(result)


def test_approximation_error_of_stumps_on_gaussians():
    result = simulation.decompose(
        rb.complexity.ExactClassifier("stumps"), GaussianClasses([[0, 0], [2, 1.5]]), [30, 1000], repeats=10
    )
    assert_parts_add_up(result)
    np.testing.assert_allclose(result["approximation"], stats.norm.sf(1) - stats.norm.sf(1.25), atol=3e-4)
    assert result["estimation"][0] > 3 * result["estimation"][1] > 0


def test_optimisation_error_is_what_stopping_early_costs():
    slanted = GaussianClasses([[0, 0], [1, 0]], [[1, 0.95], [0.95, 1]])
    result = simulation.decompose(
        LogisticRegression(C=100),
        slanted,
        200,
        {"max_iter": [1, 100]},
        best_in_class=slanted.bayes_rule,
        repeats=4,
    )
    assert_parts_add_up(result)
    assert result["best_is"].tolist() == ["given", "given"]
    np.testing.assert_allclose(result["approximation"], 0, atol=1e-12)
    assert result["estimation"][0] == pytest.approx(result["estimation"][1], abs=1e-6)
    assert result["optimisation"][0] > 0.1
    assert abs(result["optimisation"][1]) < 1e-3


def test_convergence_can_be_spelled_out_and_boosting_rounds_are_left_alone():
    options = {"best_in_class": 0.0, "repeats": 2, "draws": 500}
    rounds = simulation.decompose(HistGradientBoostingClassifier(max_iter=2), PAIR, 100, **options)
    assert rounds["optimisation"] == 0
    hasty = SGDRegressor(max_iter=1, tol=None)
    result = simulation.decompose(hasty, Regression([3.0], 0.1), 30, converged={"max_iter": 200}, **options)
    assert result["optimisation"] > 10 * result["estimation"]


def test_a_small_class_is_consistent_and_the_memoriser_is_not():
    options = {"n": [2, 30, 1000], "best_in_class": PAIR.bayes_risk(), "repeats": 10, "draws": 2000}
    good = simulation.consistency(rb.ERMClassifier(), PAIR, **options)
    bad = simulation.consistency(Memoriser(), PAIR, **options)
    assert (np.diff(good["risk"]) < 0).all()
    assert good["risk"][-1] == pytest.approx(stats.norm.sf(1), abs=0.002)
    assert good["empirical_risk"][-1] == pytest.approx(stats.norm.sf(1), abs=0.015)
    np.testing.assert_allclose(bad["risk"], 0.5, atol=0.04)
    assert not bad["empirical_risk"].any()


def test_suprema_of_two_constants_follow_the_binomial():
    n, errors = 20, np.arange(21)
    chances, signs = stats.binom.pmf(errors, n, 0.3), np.abs(2 * errors - n) @ stats.binom.pmf(errors, n, 0.5)
    deviation = chances @ np.abs(errors / n - 0.3)
    uniform = simulation.uniform_deviation(CONSTANTS, COIN, n, repeats=20_000)
    assert uniform["mean"] == pytest.approx(deviation, rel=0.02)
    assert uniform["finite_class"] == pytest.approx(np.sqrt(np.log(2 / 0.05) / (2 * n)))
    # max(a, b) = (a + b)/2 + |a − b|/2, and a − b is a sum of n random signs.
    assert uniform["rademacher"] == pytest.approx(signs / n + np.sqrt(np.log(20) / (2 * n)), rel=0.02)

    apart = np.abs(errors[:, None] - errors) / n
    chain = simulation.symmetrisation(CONSTANTS, COIN, n, repeats=20_000)
    assert chain["deviation"] == pytest.approx(deviation, rel=0.02)
    assert chain["ghost"] == pytest.approx(chances @ apart @ chances, rel=0.02)
    ghost = simulation.ghost_sample(CONSTANTS, COIN, n, [0.12, 0.33], repeats=20_000)
    assert ghost["probability"][0] == pytest.approx(chances @ (np.abs(errors / n - 0.3) > 0.12), abs=0.015)
    assert ghost["ghost_bound"][1] == pytest.approx(2 * chances @ (apart > 0.165) @ chances, abs=0.03)
    assert ghost["applies"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("hypotheses", "distribution"),
    [
        ("thresholds", GRID),
        ("intervals", GRID.with_costs([[0, 5], [1, 0]])),
        ([lambda X, cut=cut: 1 * (X[:, 0] > cut) for cut in (-1, 0, 1)], GRID),
    ],
)
def test_each_inequality_holds(hypotheses, distribution):
    uniform = simulation.uniform_deviation(hypotheses, distribution, [10, 1000], repeats=550)
    for bound in {"finite_class", "rademacher", "vc"} & set(uniform.table.columns):
        misses = (uniform.samples > uniform[bound][:, None]).sum(axis=1)
        assert not any(misses_too_often(count, 550, 0.05) for count in misses)
    assert ("vc" in uniform.table.columns) == (hypotheses == "thresholds")
    chain = simulation.symmetrisation(hypotheses, distribution, [10, 1000])
    assert (chain["deviation"] < chain["ghost"]).all()
    assert (chain["ghost"] < chain["twice_rademacher"]).all()
    ghost = simulation.ghost_sample(hypotheses, distribution, 100)
    assert (ghost["probability"] <= ghost["ghost_bound"]).all()


def test_a_named_class_is_the_one_that_the_exact_classifier_searches():
    table = FiniteDistribution([0, 1, 2, 3], [0.9, 0.8, 0.3, 0.4], labels=["z", "a"])
    model = rb.complexity.ExactClassifier("thresholds").fit(*table.sample(3000, random_state=0))
    least = simulation.strict_consistency("thresholds", table, 10, [0])["least_risk"]
    assert least == pytest.approx(table.risk(model).value)
    assert least == pytest.approx(0.25)


def test_strict_consistency_holds_on_every_subclass():
    result = simulation.strict_consistency("thresholds", GRID, [10, 100_000])
    gaps = result["gap"].reshape(3, 2)
    assert (result["least_risk"] >= result["level"] - 1e-12).all()
    assert (result["gap"] <= result["uniform_deviation"]).all()
    assert (gaps[:, 0] > 0.01).all()
    assert (np.abs(gaps[:, 1]) < 1e-3).all()


def test_the_audit_flags_wald_and_measures_its_exact_miss_rate():
    result = simulation.audit(wald, n=30)
    errors = np.arange(31)
    misses = [wald(1.0 * (np.arange(30) < k)) < 0.1 for k in errors]
    row = result.table.filter(law="error rate 0.1")
    assert not result.passed
    assert row["verdict"].item() == "invalid"
    assert row["miss_rate"].item() == pytest.approx(stats.binom.pmf(errors, 30, 0.1) @ misses, abs=0.04)


@pytest.mark.parametrize("trials", [100, pytest.param(1000, marks=pytest.mark.slow)])
def test_the_audit_passes_our_bound(trials):
    result = simulation.audit(ours, n=[20, 100], trials=trials)
    assert result.passed
    assert (result["slack"] > 0).all()


def test_the_audit_reads_pairs_and_slack():
    law = {"uniform": stats.uniform(0, 2)}
    assert simulation.audit(lambda losses: 1.25, law, 5, trials=10)["slack"] == pytest.approx(0.25)
    assert simulation.audit(lambda losses: (1.1, 2), law, 5, trials=10)["miss_rate"] == 1


def test_the_audit_tells_honest_training_from_reused_rows():
    def reuse(X, y):
        model = DecisionTreeClassifier().fit(X, y)
        return model, rb.certify(y, model.predict(X))

    certified = rb.CertifiedModel(DecisionTreeClassifier(), folds=2)
    assert simulation.audit_training(certified, GRID, 60, trials=20).passed
    assert not simulation.audit_training(reuse, PAIR, 60, trials=20, draws=2000).passed


@pytest.mark.parametrize(
    "experiment",
    [
        partial(
            simulation.decompose, RandomForestClassifier(3), GRID, [20, 40], repeats=3, reference_size=50
        ),
        partial(simulation.uniform_deviation, "intervals", GRID, repeats=250),
        partial(simulation.audit, wald, n=10, trials=250),
    ],
    ids=lambda call: call.func.__name__,
)
@pytest.mark.parametrize("backend", ["threading", pytest.param("loky", marks=pytest.mark.slow)])
def test_workers_do_not_change_the_result(experiment, backend):
    from joblib import parallel_config

    alone = experiment()
    with parallel_config(backend):
        assert experiment(n_jobs=2).table.equals(alone.table)
    assert not experiment(random_state=1).table.equals(alone.table)


def test_progress_goes_to_standard_error_when_asked(capsys):
    simulation.symmetrisation(CONSTANTS, COIN, 5)
    assert tuple(capsys.readouterr()) == ("", "")
    simulation.symmetrisation(CONSTANTS, COIN, 5, progress=True)
    out, err = capsys.readouterr()
    assert out == ""
    assert "100%" in err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simulation.decompose(Memoriser(), PAIR, 0), "whole number"),
        (lambda: simulation.decompose(wald, PAIR, 10), "scikit-learn estimator"),
        (lambda: simulation.decompose(LogisticRegression(), PAIR, [5, 9], {"C": [1]}), "Vary either"),
        (lambda: simulation.decompose(Memoriser(), PAIR, 9, best_in_class=[0.1, 0.2]), "2 entries"),
        (lambda: simulation.uniform_deviation("thresholds", PAIR), "discretised"),
        (lambda: simulation.uniform_deviation([[0, 1]], GRID), "each of the 40 points"),
        (lambda: simulation.strict_consistency("thresholds", GRID, levels=[2]), "levels up to"),
        (lambda: simulation.audit(lambda losses: np.nan), "must be a number"),
        (lambda: simulation.audit(ours, delta=0.1), "same delta"),
        (lambda: simulation.audit(wald, [0.1]), "SciPy distributions"),
        (lambda: simulation.audit(wald, {"no mean": stats.cauchy()}), "finite mean"),
        (lambda: simulation.audit_training(Memoriser(), GRID), "certificate_"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_class_in_place_of_an_estimator():
    with pytest.raises(ValueError, match=r"write LogisticRegression\(\)"):
        simulation.decompose(LogisticRegression, PAIR, n=[20, 40], repeats=2)
