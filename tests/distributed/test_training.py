import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import riskbound as rb
from riskbound.distributed import encoding, parts
from tests.distributed.data import cut, problem, table

COSTS = [[0, 1, 4], [2, 0, 1], [6, 1, 0]]
CASES = {
    "logistic": (2, {}),
    "hinge": (2, {"loss": "hinge", "alpha": 1e-2}),
    "l1": (2, {"penalty": "l1", "alpha": 1e-2}),
    "softmax": (3, {"standardize": True}),
    "quantile": (0, {"loss": rb.losses.Quantile(0.8), "alpha": 1e-2}),
    "elastic net": (0, {"penalty": "elasticnet", "alpha": 0.1}),
    "squared hinge": (2, {"loss": "squared_hinge", "fit_intercept": False}),
    "exponential": (2, {"loss": "exponential"}),
    "hinge and l1": (2, {"loss": "hinge", "penalty": "l1", "alpha": 1e-2}),
    "costs": (3, {"costs": COSTS, "cost_route": "surrogate"}),
    "huber": (0, {"loss": "huber", "space": "polynomial"}),
    "radius": (2, {"radius": 0.5}),
    "no penalty": (0, {"alpha": 0}),
}


def never(*_, **__):
    pytest.fail("Something was computed.")


def learner(classes, **settings):
    return (rb.ERMClassifier if classes else rb.ERMRegressor)(**settings)


def assert_same_optimum(spread, whole):
    assert spread.objective_ == pytest.approx(whole.objective_, rel=1e-6 if whole.loss_.smooth else 1e-4)
    assert not spread.objective_ - spread.gap_ > whole.objective_ * (1 + 1e-12)


def check_case(name):
    classes, settings = CASES[name]
    X, y = problem(classes)
    spread, whole = learner(classes, **settings).fit(cut(X), cut(y)), learner(classes, **settings).fit(X, y)
    assert_same_optimum(spread, whole)
    np.testing.assert_allclose(spread.coef_, whole.coef_, atol=0.05)
    np.testing.assert_allclose(spread.intercept_, whole.intercept_, atol=0.05)


@pytest.mark.parametrize("name", list(CASES)[:6])
def test_worker_processes_reach_the_optimum(client, name):
    check_case(name)


@pytest.mark.parametrize("name", list(CASES)[6:])
def test_threads_reach_the_optimum(name):
    check_case(name)


def test_weights_and_row_costs():
    X, y = problem(3)
    rng = np.random.default_rng(0)
    weights, costs = rng.integers(0, 3, len(y)) * (y > 0), np.array(COSTS)[y] * rng.random((len(y), 1))
    X[weights == 0] = np.nan
    spread = rb.ERMClassifier().fit(cut(X), cut(y), sample_weight=weights, sample_costs=cut(costs))
    assert spread.classes_.tolist() == [1, 2]
    assert_same_optimum(spread, rb.ERMClassifier().fit(X, y, sample_weight=weights, sample_costs=costs))


@pytest.mark.parametrize(
    "change", [sparse.csr_array, lambda X: X + 1e7, np.float32, lambda X: (3 * X).astype(int), pd.DataFrame]
)
def test_kinds_of_matrix(change):
    X, y = problem()
    X = change(X)
    spread = rb.ERMClassifier().fit(cut(X), da.from_array(y, chunks=1000))
    assert_same_optimum(spread, rb.ERMClassifier().fit(X, y))


def test_columns_of_one_parquet_frame_keep_their_partitions(tmp_path):
    X, y = problem()
    dd.from_pandas(pd.DataFrame(X).add_prefix("x").assign(y=y), 5).to_parquet(tmp_path)
    rows = dd.read_parquet(tmp_path)
    spread = rb.ERMClassifier().fit(rows.drop(columns="y"), rows["y"])
    assert_same_optimum(spread, rb.ERMClassifier().fit(X, y))
    assert rb.certify(rows["y"], spread.predict(rows.drop(columns="y"))).n == len(y)


def test_many_columns_use_conjugate_gradients():
    rng = np.random.default_rng(0)
    X, y = sparse.random_array((3000, 3500), density=0.003, rng=rng, format="csr"), rng.random(3000) < 0.5
    assert_same_optimum(rb.ERMClassifier().fit(cut(X), cut(y)), rb.ERMClassifier().fit(X, y))


def test_without_a_cluster_large_features_are_not_kept(monkeypatch):
    monkeypatch.setattr("riskbound.estimators.partitioned.training.has_room", lambda size: False)
    monkeypatch.setattr(parts.Parts, "keep_both", None)
    check_case("softmax")


def test_kernel_space_is_optimal_for_its_landmarks(client):
    X, y = problem()
    spread = rb.ERMClassifier(space=rb.spaces.Kernel(n_landmarks=30)).fit(cut(X), cut(y))
    assert_same_optimum(spread, rb.ERMClassifier().fit(spread.space_.transform(X), y))
    assert spread.score(X, y) > 0.7


def test_a_kernel_on_few_rows_is_exact():
    X, y = problem(rows=200)
    spread = rb.ERMClassifier(space=rb.spaces.Kernel(bandwidth=2.0)).fit(cut(X, (150, 50)), y)
    assert_same_optimum(spread, rb.ERMClassifier(space=rb.spaces.Kernel(bandwidth=2.0)).fit(X, y))


@pytest.mark.parametrize(
    ("classes", "settings"), [(0, {}), (2, {"costs": [[0, 1], [3, 0]], "penalty": "l1"})]
)
def test_automatic_alpha_shrinks_noise_and_then_fits_all_rows(classes, settings):
    X, y = problem(classes, rows=400)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(400, 150))])
    spread = learner(classes, alpha="auto", **settings).fit(cut(X, (100, 300)), y)
    assert 1e-3 < spread.alpha_ < 1
    assert_same_optimum(spread, learner(classes, alpha=spread.alpha_, **settings).fit(X, y))


@pytest.mark.parametrize("sample_rows", [400, 50_000])
def test_a_table_is_encoded_as_in_memory(client, monkeypatch, tmp_path, sample_rows):
    monkeypatch.setattr(encoding, "_SAMPLE_ROWS", sample_rows)
    X = table()
    y = X.pop("status")
    spread, whole = (rb.ERMClassifier(standardize=True).fit(*rows) for rows in ((cut(X), cut(y)), (X, y)))
    assert spread.encoder_.set_aside_ == whole.encoder_.set_aside_ != {}
    assert spread.encoder_.get_feature_names_out().tolist() == whole.encoder_.get_feature_names_out().tolist()
    assert_same_optimum(spread, whole)
    rb.save(spread, tmp_path / "model")
    assert spread.predict(cut(X)).compute().tolist() == rb.load(tmp_path / "model").predict(X).tolist()


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_answers_are_lazy(kind, classes):
    X, y = problem(classes)
    X = kind(X)
    model = learner(classes).fit(X, y)
    assert model.score(cut(X), cut(y)) == pytest.approx(model.score(X, y))
    for name in ("predict", "predict_proba", "decision_function") if classes else ("predict",):
        with dask.config.set(scheduler=never):
            lazy = getattr(model, name)(cut(X))
        np.testing.assert_allclose(lazy.compute(), getattr(model, name)(X))


def test_a_refit_leaves_earlier_lazy_answers_alone():
    X, y = problem()
    model = rb.ERMClassifier().fit(X, y)
    lazy, expected = model.predict(cut(X)), model.predict(X)
    model.fit(X, 1 - y)
    assert (lazy.compute() == expected).all()


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (rb.ERMClassifier(space="trees").fit, "space='trees'"),
        (rb.ERMClassifier(space="auto").fit, "space='auto'"),
        (rb.ERMClassifier(penalty="l0").fit, "penalty='l0'"),
        (rb.ERMClassifier(loss="perceptron").fit, "perceptron"),
        (rb.SRMClassifier().fit, "Dask collection"),
        (rb.TableEncoder().fit, "Dask collection"),
        (rb.path, "Dask collection"),
        (lambda X, y: rb.select(X, loss_range=(-9, 9)), "Dask collection"),
    ],
)
def test_what_is_not_supported_is_refused_before_any_work(call, named):
    X, y = problem()
    with dask.config.set(scheduler=never), pytest.raises(ValueError, match=named):
        call(cut(X), cut(y))


def test_bad_rows_are_named():
    X, y = problem()
    with pytest.raises(ValueError, match="lengths differ"):
        rb.ERMClassifier().fit(cut(X), y[1:])
    with pytest.raises(ValueError, match=r"In partition \d: The lengths differ"):
        rb.ERMClassifier().fit(cut(pd.DataFrame(X), (1000, 2000)), cut(y, (1001, 1999)))
    with pytest.raises(ValueError, match="only one class"):
        rb.ERMClassifier().fit(cut(X), 0 * y)
    with pytest.raises(ValueError, match="In partition 2: y is NaN"):
        rb.ERMRegressor().fit(cut(X), np.where(np.arange(3000) == 700, np.nan, y))
    X[2000, 1] = np.inf
    with pytest.raises(ValueError, match="NaN or infinity"):
        rb.ERMClassifier().fit(cut(X), y)
