import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from joblib import parallel_config
from scipy import sparse
from scipy.stats import beta
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from riskbound import CertifiedModel
from riskbound.estimators.folds import assign_folds, distinct_rows


class Spy(ClassifierMixin, BaseEstimator):
    """Keeps what it was trained with, and always answers its first class."""

    def __init__(self, costs=None):
        self.costs = costs

    def fit(self, X, y, sample_weight=None, sample_costs=None, cluster=None):
        self.X_, self.classes_ = X, np.unique(y)
        self.weights_, self.sample_costs_, self.cluster_ = sample_weight, sample_costs, cluster
        return self

    def predict(self, X):
        return np.repeat(self.classes_[:1], len(X))


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    return X, np.where(X[:, 0] + rng.normal(size=200) > 0.5, "bad", "good")


@pytest.fixture
def line():
    rng = np.random.default_rng(1)
    X = rng.uniform(size=(150, 1))
    return X, 10 * X[:, 0] + rng.uniform(size=150)


def clopper_pearson(errors, n, delta):
    return beta.ppf(1 - delta, errors + 1, n - errors)


def test_the_procedure_agrees_with_one_done_by_hand(data):
    X, y = data
    pipeline = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis())
    certified = CertifiedModel(pipeline).fit(X, y)
    folds = [certified.row_folds_ == fold for fold in range(5)]
    models = [sklearn.clone(pipeline).fit(X[~held], y[~held]) for held in folds]
    errors = np.array([(m.predict(X[held]) != y[held]).sum() for m, held in zip(models, folds, strict=True)])
    certificate, best = certified.certificate_, errors.argmin()
    assert certificate.upper == pytest.approx(clopper_pearson(errors[best], 40, 0.01))
    assert (certificate.n, certificate.delta, certificate.seed) == (40, 0.05, 0)
    assert certificate.empirical_risk == errors[best] / 40
    assert certificate.estimate == pytest.approx(errors.mean() / 40)
    assert (certified.held_out_predictions_ != y).sum() == errors.sum()
    assert (certified.best_constant_, certificate.baseline) == ("good", pytest.approx(np.mean(y == "bad")))
    np.testing.assert_array_equal(certified.predict_proba(X), models[best].predict_proba(X))


def test_one_holdout_spends_all_of_delta(data):
    X, y = data
    certified = CertifiedModel(Spy(), holdout=0.25).fit(X, y)
    held = certified.row_folds_ == 0
    np.testing.assert_array_equal(certified.estimator_.X_, X[~held])
    assert certified.certificate_.upper == pytest.approx(clopper_pearson((y[held] != "bad").sum(), 50, 0.05))
    assert certified.certificate_.estimate is None


def test_folds_do_not_depend_on_the_labels(data):
    X, y = data
    first, second = (CertifiedModel(Spy()).fit(X, labels).row_folds_ for labels in (y, np.sort(y)))
    np.testing.assert_array_equal(first, second)
    assert np.bincount(first).tolist() == [40] * 5
    assert (assign_folds(200, 5, None, seed=1) != first).any()


def test_folds_do_not_undo_a_shuffle_with_the_same_seed():
    original_place = np.random.default_rng(0).permutation(1000)
    assert 400 < original_place[assign_folds(1000, 5, 0.2, seed=0) == 0].mean() < 600


def test_a_model_that_was_trained_beforehand_is_refused(data):
    frozen = FrozenEstimator(DecisionTreeClassifier().fit(*data))
    for estimator in (frozen, CalibratedClassifierCV(frozen), make_pipeline(frozen)):
        with pytest.raises(ValueError, match="fresh rows"):
            CertifiedModel(estimator).fit(*data)


def test_pandas_rows_in_different_orders_are_refused(data):
    X, y = pd.DataFrame(data[0]), pd.Series(data[1])
    with pytest.raises(ValueError, match="different order"):
        CertifiedModel(Spy()).fit(X[::-1], y[::-1], cluster=pd.Series(np.arange(200) // 3))


def test_a_rerun_is_the_same_even_with_a_random_learner(data):
    learner = make_pipeline(ExtraTreeClassifier())
    serial = CertifiedModel(learner).fit(*data)
    with parallel_config(backend="threading"):
        parallel = CertifiedModel(learner, n_jobs=2).fit(*data)
    assert serial.certificate_ == parallel.certificate_
    np.testing.assert_array_equal(serial.held_out_predictions_, parallel.held_out_predictions_)
    assert learner[-1].random_state is None


@pytest.mark.slow
def test_folds_can_run_in_other_processes(data):
    serial, parallel = (CertifiedModel(LogisticRegression(), n_jobs=jobs).fit(*data) for jobs in (1, 2))
    assert serial.certificate_ == parallel.certificate_


def test_progress_is_reported_for_each_fold(data):
    calls = []
    CertifiedModel(Spy(), folds=3).fit(*data, progress=lambda *call: calls.append(call))
    assert calls == [(0, 3), (1, 3), (2, 3), (3, 3)]


def test_clusters_stay_whole_and_count_equally():
    cluster = np.repeat(np.arange(20), [2, 8] * 10)
    y = cluster % 2  # The spy answers 0, and so is wrong on the large clusters.
    certified = CertifiedModel(Spy()).fit(cluster[:, None], y, cluster=[f"p{c}" for c in cluster])
    assert all(len(set(certified.row_folds_[cluster == c])) == 1 for c in range(20))
    assert len(set(certified.estimator_.cluster_)) == 16
    certificate = certified.certificate_
    assert (certificate.n, certificate.n_rows) == (4, 100)
    assert (certificate.estimate, certificate.row_mean, certificate.baseline) == pytest.approx(
        (0.5, 0.8, 0.5)
    )
    assert "each cluster counting equally" in str(certificate)


def test_copies_are_counted_and_can_be_kept_together():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(100, 2)), (4, 1)), np.tile(rng.integers(2, size=100), 4)
    apart = CertifiedModel(KNeighborsClassifier(1)).fit(X, y).certificate_
    together = CertifiedModel(KNeighborsClassifier(1), duplicates="cluster").fit(X, y).certificate_
    assert apart.identical_rows == together.identical_rows == 300
    assert apart.upper < 0.2 < 0.5 < together.upper  # The labels are coin tosses.
    assert together.n == 20
    assert "each distinct row counting equally" in str(together)


@pytest.mark.parametrize(
    "container", [np.array, sparse.csr_array, pd.DataFrame, pl.DataFrame, np.ndarray.tolist]
)
def test_identical_rows_are_found_in_any_container(container):
    X = np.array([[-1, 0], [-2, 0], [-1, 0], [-1, 0], [np.nan, 1], [np.nan, 1], [0, -1]])
    assert distinct_rows(container(X), np.array([0, 0, 0, 1, 1, 1, 0])).tolist() == [0, 1, 0, 2, 3, 3, 4]


@pytest.mark.parametrize("container", [sparse.coo_array, pd.DataFrame, pl.DataFrame, np.ndarray.tolist])
def test_every_container_gives_the_same_certificate(data, container):
    X, y = data
    expected = CertifiedModel(DecisionTreeClassifier(max_depth=2)).fit(X, y).certificate_
    labels = pd.Series(y, index=np.arange(1000, 1200))
    found = CertifiedModel(DecisionTreeClassifier(max_depth=2)).fit(container(X), labels).certificate_
    assert found == expected


def test_long_arrays_in_cells_are_compared_whole():
    cells = np.zeros((3, 2000))
    cells[1, 1000] = 1
    assert distinct_rows(pd.DataFrame({"signal": list(cells), "site": "a"}), np.zeros(3)).tolist() == [
        0,
        1,
        0,
    ]


def test_a_vocabulary_is_learned_from_training_rows_only():
    texts = [f"{'win' if row % 2 else 'hello'} word{row}" for row in range(50)]
    certified = CertifiedModel(make_pipeline(CountVectorizer(), MultinomialNB())).fit(texts, [0, 1] * 25)
    assert len(certified.estimator_[0].vocabulary_) == 2 + 40


def test_a_label_unseen_in_training_is_an_error():
    y = np.array(["a", "b"] * 25 + ["rare"])
    X = np.unique(y, return_inverse=True)[1][:, None]
    certified = CertifiedModel(DecisionTreeClassifier()).fit(X, y)
    fold = certified.fold_certificates_[certified.row_folds_[-1]]
    assert fold.empirical_risk == pytest.approx(1 / fold.n)


def test_a_fold_with_one_class_offers_no_model_but_pays_its_share():
    y = np.array([0] * 49 + [1])
    certified = CertifiedModel(LogisticRegression()).fit(np.zeros((50, 1)), y)
    assert certified.fold_certificates_[certified.row_folds_[-1]] is None
    assert certified.certificate_.upper == pytest.approx(clopper_pearson(0, 10, 0.01))
    assert certified.certificate_.estimate == pytest.approx(1 / 50)
    with pytest.raises(ValueError, match="nothing to learn"):
        CertifiedModel(LogisticRegression(), folds=2).fit(np.zeros((50, 1)), y, cluster=y)


@pytest.mark.parametrize("costs", [{("good", "bad"): 5}, [[0, 1], [5, 0]]])
def test_costs_come_from_the_estimator(data, costs):
    X, y = data
    wrapped = CertifiedModel(make_pipeline(StandardScaler(), Spy(costs))).fit(X, y).certificate_
    assert wrapped == CertifiedModel(Spy(), costs=costs).fit(X, y).certificate_
    assert wrapped.loss_range == (0, 5)
    assert wrapped.estimate == pytest.approx(5 * np.mean(y == "good"))
    assert wrapped.baseline == pytest.approx(np.mean(y == "bad"))


def test_costs_are_narrowed_for_a_fold_that_lacks_a_class():
    y = np.array(["a", "c"] * 5)
    held = assign_folds(10, 5, 0.1, seed=0) == 0
    y[held] = "b"
    matrix = np.array([[0, 1, 2], [7, 0, 4], [5, 6, 0]])
    certified = CertifiedModel(Spy(matrix), holdout=0.1).fit(np.zeros((10, 1)), y)
    assert certified.estimator_.costs.tolist() == [[0, 2], [5, 0]]
    assert certified.certificate_.empirical_risk == 7
    by_row = np.tile([3, 1, 2], (10, 1))
    certified = CertifiedModel(Spy(), holdout=0.1, loss_range=(0, 9)).fit(
        np.zeros((10, 1)), y, sample_costs=by_row
    )
    assert certified.estimator_.sample_costs_.tolist() == [[3, 2]] * 9
    assert (certified.certificate_.empirical_risk, certified.certificate_.loss_range) == (3, (0, 9))
    assert (certified.best_constant_, certified.certificate_.baseline) == ("b", pytest.approx(1))


def test_weights_reach_the_last_step_and_the_certificate(data):
    X, y = data
    weights = np.where(y == "bad", 3.0, 1.0)
    pipeline = make_pipeline(FunctionTransformer(), make_pipeline(Spy()))
    certified = CertifiedModel(pipeline, holdout=0.5, max_weight=3).fit(X, y, sample_weight=weights)
    held = certified.row_folds_ == 0
    np.testing.assert_array_equal(certified.estimator_[-1][-1].weights_, weights[~held])
    expected = np.average(y[held] != "bad", weights=weights[held])
    assert certified.certificate_.empirical_risk == pytest.approx(expected)
    with pytest.warns(UserWarning, match="not in training"):
        CertifiedModel(KNeighborsClassifier(), max_weight=3).fit(X, y, sample_weight=weights)


def test_the_groups_of_an_inner_search_are_clusters_too(data):
    search = GridSearchCV(DummyClassifier(), {"strategy": ["prior"]}, cv=GroupKFold(2))
    groups = np.arange(200) // 10
    assert CertifiedModel(search, folds=2).fit(*data, groups=groups).certificate_.n == 10


@pytest.mark.parametrize(("loss", "power"), [("absolute", 1), ("squared", 2)])
def test_the_cap_comes_from_the_training_targets(line, loss, power):
    X, y = line
    y[7] = 500
    certified = CertifiedModel(KNeighborsRegressor(1), loss=loss).fit(X, y)
    for fold, bound in enumerate(certified.fold_certificates_):
        held = certified.row_folds_ == fold
        losses = np.abs(certified.held_out_predictions_[held] - y[held]) ** power
        assert bound.cap == pytest.approx(np.ptp(y[~held]) ** power)
        assert bound.empirical_risk == pytest.approx(np.minimum(losses, bound.cap).mean())
        share = bound.related["share_above_cap"]
        assert share.upper == pytest.approx(clopper_pearson((losses > bound.cap).sum(), 30, 0.005))
    assert certified.certificate_.related["share_above_cap"].empirical_risk == pytest.approx(1 / 30)
    assert "capped at" in str(certified.certificate_)


def test_a_declared_range_clips_predictions_and_needs_no_cap(line):
    certified = CertifiedModel(LinearRegression(), target_range=(0, 11)).fit(*line)
    assert certified.predict([[-5], [5]]).tolist() == [0, 11]
    certificate = certified.certificate_
    assert (certificate.cap, certificate.related, certificate.loss_range) == (None, {}, (0, 11))
    assert certificate.baseline == pytest.approx(np.abs(line[1] - np.median(line[1])).mean())


def test_the_best_constant_for_squared_error_is_the_mean(line):
    certified = CertifiedModel(DummyRegressor(), loss="squared", target_range=(0, 11)).fit(*line)
    assert certified.certificate_.baseline == pytest.approx(line[1].var())


def test_a_cap_of_zero_never_wins():
    y = np.r_[np.zeros(49), 3.0]
    assert CertifiedModel(DummyRegressor()).fit(np.zeros((50, 1)), y).certificate_.cap == 3


@pytest.mark.parametrize(("at_most", "verdict"), [(0.6, "shown"), (0.25, "undecided"), (0.01, "refuted")])
def test_a_requirement_gets_a_verdict(data, at_most, verdict):
    assert CertifiedModel(LogisticRegression(), at_most=at_most).fit(*data).certificate_.verdict == verdict


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"folds": 1}, {}, "set holdout"),
        ({"folds": 500}, {}, "at least 500 rows"),
        ({"holdout": 20}, {}, "between 0 and 1"),
        ({"delta": 5}, {}, "delta"),
        ({"random_state": None}, {}, "seed"),
        ({"at_most": 25}, {}, "0.25 for 25%"),
        ({"cap": 1}, {}, "for regression"),
        ({"duplicates": "drop"}, {}, "'independent' or 'cluster'"),
        ({"duplicates": "cluster"}, {"cluster": range(200)}, "not both"),
        ({"costs": {("Bad", "good"): 5}}, {}, "'Bad'"),
        ({"estimator": KMeans()}, {}, "classifier or a regressor"),
        ({"estimator": SVC(kernel="precomputed")}, {}, "precomputed"),
        ({}, {"cluster": [1, 2] * 100}, "at least 5 clusters"),
        ({}, {"sample_weight": np.ones(200)}, "max_weight"),
        ({}, {"sample_costs": np.ones((200, 2))}, "loss_range"),
        ({"loss_range": (0, 1)}, {"sample_costs": np.tile([0, 2], (200, 1))}, "outside the range"),
        ({"loss_range": (0, 1)}, {"sample_costs": np.ones((9, 2))}, "inconsistent"),
        ({"loss_range": (0, 1)}, {"sample_costs": np.ones((200, 3))}, "a column for each"),
        ({}, {"y": ["a"] * 200}, "only one class"),
        ({}, {"y": ["a", None] * 100}, "missing"),
        ({}, {"y": ["a", "b"]}, "inconsistent"),
        ({"estimator": DummyRegressor()}, {"y": [1, np.inf] * 100}, "infinite"),
        ({"estimator": DummyRegressor()}, {"y": [1, 1] * 100}, "in every row"),
        ({"estimator": DummyRegressor(), "target_range": (0, 1)}, {"y": [0, 2] * 100}, "outside the range"),
    ],
)
def test_bad_input_is_refused(data, settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        CertifiedModel(**{"estimator": Spy(), **settings}).fit(**{"X": data[0], "y": data[1], **arguments})


def test_it_takes_on_the_kind_of_its_estimator(data):
    certified = CertifiedModel(SVC()).fit(*data)
    assert sklearn.base.is_classifier(certified)
    assert not hasattr(certified, "predict_proba")
    assert certified.classes_.tolist() == ["bad", "good"]
    assert certified.score(*data) == certified.estimator_.score(*data)


def test_the_state_rebuilds_the_model(line):
    certified = CertifiedModel(LinearRegression(), target_range=(0, 11), at_most=5).fit(*line)
    rebuilt = CertifiedModel.from_state(certified.state())
    assert rebuilt.certificate_ == certified.certificate_
    assert rebuilt.fold_certificates_ == certified.fold_certificates_
    assert rebuilt.predict([[9]]).tolist() == [11]


@pytest.mark.parametrize("estimator", [LogisticRegression(), LinearRegression()])
def test_only_the_scikit_learn_checks_that_give_weights_fail(estimator):
    results = check_estimator(CertifiedModel(estimator, folds=2), on_fail=None, on_skip=None)
    failed = [result["check_name"] for result in results if result["status"] == "failed"]
    assert len(results) > 40
    assert not [name for name in failed if "sample_weight" not in name]
