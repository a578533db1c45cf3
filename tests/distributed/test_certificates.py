import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import riskbound as rb
from riskbound.distributed import collections, tallies
from riskbound.distributed.batches import Batch, cluster_hashes
from riskbound.estimators.partitioned import folds
from tests.distributed.data import cut, problem, table
from tests.validity import misses_too_often

RNG = np.random.default_rng(0)
TRUTH = np.sort(RNG.choice(["ant", "bee", "cat"], 3000))
GUESS = np.where(RNG.random(3000) < 0.8, TRUTH, RNG.choice(["ant", "bee", "cat"], 3000))
CHANCES, AMOUNTS = RNG.dirichlet([1, 1, 1], 3000), RNG.beta(2, 18, 3000)
SUBJECTS, WEIGHTS = RNG.integers(400, size=3000), 2 * RNG.random(3000)
REGIONS = np.where(np.arange(3000) < 50, None, RNG.choice(["north", "south"], 3000))


def assert_same(left, right):
    if isinstance(left, dict):
        assert left.keys() == right.keys()
        for key in left:
            assert_same(left[key], right[key])
    else:
        assert left == (pytest.approx(right, rel=1e-7, nan_ok=True) if isinstance(left, float) else right)


@pytest.mark.parametrize(
    ("truth", "guess", "options"),
    [
        (TRUTH, GUESS, {"at_most": 0.2, "by": REGIONS}),
        (TRUTH, GUESS, {"costs": {("cat", "ant"): 5}}),
        (TRUTH, GUESS, {"metric": "recall"}),
        (TRUTH, GUESS, {"metric": "sensitivity", "positive": "cat", "cluster": SUBJECTS.astype(str)}),
        (TRUTH, GUESS, {"cluster": SUBJECTS, "max_cluster_size": 30, "by": REGIONS}),
        (TRUTH, GUESS, {"sample_weight": WEIGHTS * (TRUTH != "ant"), "max_weight": 2}),
        (TRUTH, CHANCES, {"metric": "accuracy"}),
        (TRUTH, pd.DataFrame(CHANCES, columns=["cat", "ant", "bee"]), {"metric": "brier"}),
        (AMOUNTS, AMOUNTS[::-1], {"target_range": (0, 1), "side": "both", "cluster": SUBJECTS}),
    ],
)
def test_certify_agrees_with_memory(monkeypatch, truth, guess, options):
    monkeypatch.setattr(collections, "_ROWS_PER_BUCKET", 1000)
    spread = rb.certify(cut(truth), cut(guess), **options)
    assert_same(spread.to_dict(), rb.certify(truth, guess, **options).to_dict())


def test_clusters_meet_across_workers(client, monkeypatch):
    monkeypatch.setattr(collections, "_ROWS_PER_BUCKET", 1000)
    spread = rb.bound(cut(pd.Series(AMOUNTS)), (0, 1), cluster=cut(pd.Series(SUBJECTS)))
    assert_same(spread.to_dict(), rb.bound(AMOUNTS, (0, 1), cluster=SUBJECTS).to_dict())
    with pytest.raises(ValueError, match="max_cluster_size is 9"):
        rb.bound(cut(AMOUNTS), (0, 1), cluster=SUBJECTS, max_cluster_size=9)


@pytest.mark.parametrize("options", [{}, {"sample_weight": WEIGHTS, "max_weight": 2}, {"method": "kl"}])
@pytest.mark.parametrize("limit", [40, 1000])
def test_rounded_losses_only_widen_the_interval(monkeypatch, options, limit):
    monkeypatch.setattr(tallies, "_MOST_VALUES", limit)
    losses = 3 * AMOUNTS - 1
    rounded, exact = (rb.bound(x, (-1, 2), side="both", **options) for x in (cut(losses), losses))
    assert rounded.lower < exact.lower < exact.upper < rounded.upper
    assert (rounded.n, rounded.empirical_risk) == (exact.n, pytest.approx(exact.empirical_risk))
    if limit == 1000 and not options:
        assert rounded.upper - exact.upper < 0.005


def test_one_id_in_several_types_is_one_cluster():
    spellings = [7, 8], [7.0, 8.0], ["7", "8"], ["007", "8.00"], np.array([7, "8"], object)
    assert len({tuple(cluster_hashes(np.array(ids))) for ids in spellings}) == 1
    assert len(set(cluster_hashes(np.array(["7", "70", "7.5", "-7", "x7", str(2**60), str(2**60 + 1)])))) == 7


def test_one_day_in_several_units_is_one_cluster():
    day = np.array(["2024-05-01"], "M8[D]")
    assert cluster_hashes(day) == cluster_hashes(day.astype("M8[ns]")) == cluster_hashes(day.astype(str))


def test_series_in_another_order_are_refused():
    rows = pd.DataFrame({"loss": AMOUNTS, "subject": SUBJECTS}).sample(frac=1, random_state=0)
    losses = dd.from_pandas(rows, 2)["loss"]  # sorted by the index
    for cluster in (rows, dd.from_pandas(rows, 2, sort=False), dd.from_pandas(rows, 3, sort=False)):
        with pytest.raises(ValueError, match="one Dask data frame"):
            rb.bound(losses, (0, 1), cluster=cluster["subject"])


def test_bad_predictions_are_refused():
    with pytest.raises(ValueError, match="look like scores"):
        rb.certify(cut(TRUTH == "ant"), cut(AMOUNTS))
    with pytest.raises(ValueError, match="outside the range"):
        rb.bound(cut(np.append(AMOUNTS[1:], 2)), (0, 1))
    with pytest.raises(ValueError, match="cluster is missing"):
        rb.certify(cut(TRUTH), cut(GUESS), cluster=REGIONS)
    with pytest.raises(ValueError, match="needs max_weight"):
        rb.certify(cut(TRUTH), cut(GUESS), sample_weight=WEIGHTS)


def held_out(model, y, cluster=None):
    """The rows of the delivered model's fold."""
    batch = Batch(None, y, cluster=None if cluster is None else cluster_hashes(cluster))
    return folds._Split(model.folds, model.holdout, model.random_state)(batch) == model.best_fold_


def test_the_certificate_is_that_of_the_fold_and_the_model_never_saw_it(client):
    X = table()
    y = X.pop("status")
    learner = rb.ERMClassifier(standardize=True, costs={("left", "stayed"): 4})
    model = rb.CertifiedModel(learner, folds=3).fit(cut(X), cut(y), cluster=SUBJECTS)
    rows = held_out(model, y, SUBJECTS)
    assert not set(SUBJECTS[rows]) & set(SUBJECTS[~rows])
    options = {"costs": learner.costs, "cluster": SUBJECTS[rows], "delta": 0.05 / 3}
    assert model.certificate_.upper == pytest.approx(
        rb.certify(y[rows], model.predict(X[rows]), **options).upper
    )
    assert model.estimator_.objective_ == pytest.approx(learner.fit(X[~rows], y[~rows]).objective_, rel=1e-6)
    in_memory = rb.CertifiedModel(learner, folds=2).fit(X, y, cluster=SUBJECTS)
    assert model.certificate_.baseline == pytest.approx(in_memory.certificate_.baseline)


def test_held_out_rows_change_nothing_in_the_model():
    X, y = problem(0)
    model = rb.CertifiedModel(rb.ERMRegressor(alpha="auto", standardize=True), holdout=0.3)
    rows = held_out(model.fit(cut(X), cut(y)), y)
    coef, certificate = model.estimator_.coef_, model.certificate_
    assert certificate.cap == np.ptp(y[~rows])
    assert certificate.baseline == pytest.approx(np.abs(y - np.median(y)).mean(), rel=1e-5)
    X[rows], y[rows] = 100 * X[rows], y[rows] + 50
    model.fit(cut(X), cut(y))
    assert (model.estimator_.coef_ == coef).all()
    assert model.certificate_.cap == certificate.cap
    assert model.certificate_.related["share_above_cap"].empirical_risk > 0.5


def test_partitions_do_not_change_the_certificate():
    X, y = problem()
    X[:40], model = X[0], rb.CertifiedModel(rb.ERMClassifier(), folds=2)
    y[:40] = y[0]
    first = model.fit(cut(X), cut(y)).certificate_
    assert_same(first.to_dict(), model.fit(cut(X, (3000,)), y).certificate_.to_dict())
    assert first.identical_rows == 39
    distinct = model.set_params(duplicates="cluster").fit(cut(X), cut(y))
    assert distinct.certificate_.unit == "distinct row"
    assert sum(certificate.n for certificate in distinct.fold_certificates_) == 3000 - 39


def test_a_class_of_one_row_and_costs_by_row():
    X, y = problem()
    y[0] = -1
    costs = 2.0 * (y[:, None] != [-1, 0, 1])
    model = rb.CertifiedModel(rb.ERMClassifier(), folds=2, loss_range=(0, 2), max_weight=2)
    model.fit(cut(X), cut(y), sample_costs=cut(costs), sample_weight=WEIGHTS)
    assert model.certificate_.empirical_risk < model.certificate_.upper < model.certificate_.baseline
    assert model.certificate_.baseline == pytest.approx(np.average(costs, 0, WEIGHTS).min())


def test_rows_that_move_between_passes_are_refused():
    X, y = problem()
    shifts = iter(range(1000))
    block = dask.delayed(lambda: np.roll(X, next(shifts), axis=0))()
    with pytest.raises(ValueError, match="order, changed"):
        rb.CertifiedModel(rb.ERMClassifier()).fit(da.from_delayed(block, X.shape, float), y)


def test_other_estimators_are_refused():
    with pytest.raises(ValueError, match="LogisticRegression is not supported"):
        rb.CertifiedModel(LogisticRegression()).fit(*map(cut, problem()))


@pytest.mark.slow
def test_certificates_hold_on_sorted_rows():
    """Noise columns let each model overfit, so a leak into the held-out rows would show."""
    misses, trials, delta = 0, 150, 0.2
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(80, 40)), np.sort(rng.random(80) < 0.5)
        model = rb.CertifiedModel(rb.ERMClassifier("squared"), folds=3, delta=delta, random_state=seed)
        with dask.config.set(scheduler="synchronous"):
            misses += model.fit(cut(X, (30, 50)), y).certificate_.upper < 0.5
    assert not misses_too_often(misses, trials, delta)


def test_folds_searches_and_simulations_spread_through_joblib(client):
    X, y = problem(rows=300)

    def run(n_jobs):
        model = rb.CertifiedModel(rb.ERMClassifier(), n_jobs=n_jobs).fit(X, y)
        search = GridSearchCV(rb.ERMClassifier(), {"alpha": [1e-3, 1]}, cv=2, n_jobs=n_jobs).fit(X, y)
        draws = repeat(lambda size, rng: rng.random(size).mean(), [5], 4, n_jobs=n_jobs)
        return model.certificate_, search.best_score_, draws.tolist()

    from riskbound.simulation.repeats import repeat

    before = client.cluster.scheduler.n_tasks
    with joblib.parallel_config("dask", client=client):
        spread = run(-1)
    assert client.cluster.scheduler.n_tasks >= before + 3
    assert spread == run(1)
