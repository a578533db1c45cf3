"""Each space against an independent answer, and one battery for them all."""

import builtins
import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC

import riskbound as rb
from riskbound import ERMClassifier, ERMRegressor
from riskbound.losses import Huber, MarginLoss, Power, Quantile, SumToZero
from riskbound.penalties import NormPenalty
from riskbound.spaces import AdaptiveKernel, Kernel, Network, Polynomial, RBFNetwork, Trees
from riskbound.spaces.base import Descent

RINGS, RING = make_circles(300, noise=0.07, factor=0.5, random_state=0)
rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(60, 3)), rng.normal(size=(20, 3))
Y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
SMALL_NETWORK = Network((16,), n_steps=300, learning_rate=0.05)
CURVED = [
    "polynomial",
    "rbf",
    "laplacian",
    "polynomial_kernel",
    "adaptive_kernel",
    Kernel("exponential", n_landmarks=40),
    Kernel(bandwidth=[0.4, 0.6], n_landmarks=40),
    Trees(40),
    SMALL_NETWORK,
]
RADIAL = [RBFNetwork(12, shape) for shape in ("spherical", "diagonal", "full")]


@pytest.mark.parametrize(
    ("space", "form"),
    [(space, np.array) for space in CURVED + RADIAL] + [(space, sparse.csc_array) for space in CURVED],
    ids=lambda value: getattr(value, "__name__", None) or str(value),
)
def test_every_space_learns_a_ring_and_survives_saving(space, form, tmp_path):
    model = ERMClassifier(space=space, standardize=True).fit(form(RINGS[:200]), RING[:200])
    assert model.score(form(RINGS[200:]), RING[200:]) >= 0.95
    scores = model.decision_function(form(RINGS))
    assert model.decision_function(RINGS[:1]) == pytest.approx(scores[:1], rel=1e-6)
    assert model.decision_function(sparse.csr_array(RINGS)) == pytest.approx(scores, rel=1e-5, abs=1e-5)
    rb.save(model, tmp_path / "model")
    for copy in rb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert (copy.decision_function(form(RINGS)) == scores).all()
    assert not any(name.endswith("_") for name in getattr(space, "__dict__", ()))


@pytest.mark.parametrize("space", ["rbf", Trees(40), SMALL_NETWORK], ids=["rbf", "trees", "network"])
@pytest.mark.parametrize(
    "loss",
    ["hinge", "squared_hinge", "exponential", "sigmoid", "multiclass_hinge", SumToZero("logistic"),
     MarginLoss.from_function(lambda t: np.logaddexp(0, 1 - t))],
    ids=str,
)  # fmt: skip
def test_every_loss_trains_in_every_kind_of_space(loss, space):
    y = np.where(RING == 1, 0, 1 + (RINGS[:, 0] > 0))
    model = ERMClassifier(loss, space=space, tol=1e-2).fit(RINGS[:150], y[:150])
    assert model.score(RINGS[150:], y[150:]) > 0.88


@pytest.mark.parametrize("space", [Trees(n_leaves=2), SMALL_NETWORK], ids=["trees", "network"])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize(
    ("loss", "answer"),
    [
        ("squared", 1),
        ("absolute", np.log(2)),
        (Quantile(0.8), np.log(5)),
        (Power(1.0001), np.log(2)),
        ("huber", None),
    ],
)
def test_self_training_spaces_reach_the_minimiser_of_the_loss_in_any_unit(space, unit, loss, answer):
    if loss == "huber":
        loss, answer = Huber(0.01 * unit), np.log(2)
    group = np.arange(400) % 2
    y = -np.log((np.arange(400) // 2 + 0.5) / 200) * (1 + group) * unit
    predicted = ERMRegressor(loss, space=space).fit(group[:, None], y).predict([[0], [1]])
    assert predicted / unit == pytest.approx([answer, 2 * answer], rel=0.06)


@pytest.mark.parametrize("space", [Trees(), SMALL_NETWORK], ids=["trees", "network"])
def test_self_training_spaces_honour_weights_and_penalties(space):
    group, y = np.arange(200)[:, None] % 2, np.arange(200) % 4.0
    weights = 1 + 3 * (y > 1)
    model = ERMRegressor(space=space).fit(group, y, weights)
    assert model.predict([[0], [1]]) == pytest.approx([1.6, 2.6], abs=0.03)
    assert model.objective_ == pytest.approx(np.average((model.predict(group) - y) ** 2, weights=weights))
    assert np.isnan(model.gap_)
    flat = ERMRegressor(space=space, penalty="l1", alpha=10).fit(group, y, weights)
    assert flat.predict([[0], [1]]) == pytest.approx([2.1, 2.1], abs=0.01)


def gaussian(A, B):
    return np.exp(-cdist(A, B, "sqeuclidean") / 8)


@pytest.mark.parametrize(
    ("space", "kernel"),
    [
        (Kernel(bandwidth=2), gaussian),
        (Kernel(gaussian), gaussian),
        (Kernel("laplacian", 2), lambda A, B: np.exp(-cdist(A, B, "cityblock") / 2)),
        (Kernel("exponential", [1, 2, 3]), lambda A, B: np.exp(-cdist(A, B, "seuclidean", V=[1, 4, 9]))),
        (Kernel("polynomial", 2, degree=2), lambda A, B: (1 + A @ B.T / 4) ** 2),
    ],
)
def test_an_exact_kernel_fit_is_kernel_ridge_regression(space, kernel):
    rows, y = np.vstack([X, X[:5]]), np.append(Y, Y[:5] + 1)
    model = ERMRegressor(space=space, alpha=0.01, fit_intercept=False, tol=1e-12).fit(rows, y)
    theirs = KernelRidge(0.01 * len(y), kernel="precomputed").fit(kernel(rows, rows), y)
    assert model.predict(NEW) == pytest.approx(theirs.predict(kernel(NEW, rows)), abs=1e-5)
    norm = theirs.dual_coef_ @ kernel(rows, rows) @ theirs.dual_coef_
    assert model.coef_ @ model.coef_ == pytest.approx(norm, rel=1e-5)
    assert model.space_.transform(NEW) @ model.coef_ == pytest.approx(model.predict(NEW), abs=1e-5)


def test_hinge_loss_with_a_kernel_is_the_support_vector_machine():
    ours = ERMClassifier("hinge", alpha=1 / 120, space=Kernel(bandwidth=2), tol=1e-9).fit(X, Y > 0)
    theirs = SVC(gamma=1 / 8, tol=1e-9).fit(X, Y > 0)
    assert ours.decision_function(NEW) == pytest.approx(theirs.decision_function(NEW), abs=1e-3)


def test_landmarks_come_close_to_the_exact_fit_and_keep_the_norm():
    exact, rough = (ERMRegressor(space=Kernel(bandwidth=0.5, n_landmarks=count)) for count in (300, 150))
    assert rough.fit(RINGS, RING).objective_ == pytest.approx(exact.fit(RINGS, RING).objective_, rel=1e-3)
    space = rough.space_
    assert (exact.space_.exact_, space.exact_) == (True, False)
    norm = space.dual_coef_[0] @ space.gram(space.landmarks_) @ space.dual_coef_[0]
    assert rough.coef_ @ rough.coef_ == pytest.approx(norm)


@pytest.mark.parametrize("space", [Kernel(), Kernel("laplacian"), Kernel(n_landmarks=30), AdaptiveKernel()])
def test_the_default_bandwidth_follows_the_units_and_the_origin(space):
    plain = ERMRegressor(space=space, tol=1e-10).fit(X, Y).predict(NEW)
    moved = ERMRegressor(space=space, tol=1e-10).fit(1e9 + 1e3 * X, Y).predict(1e9 + 1e3 * NEW)
    assert moved == pytest.approx(plain, abs=0.01)


@pytest.mark.parametrize("count", [40, 300])
def test_one_wild_value_does_not_spoil_a_kernel(count):
    spoiled = RINGS[:150].copy()
    spoiled[3, 1] = 1e15
    model = ERMClassifier(space=Kernel(n_landmarks=count)).fit(spoiled, RING[:150])
    assert model.score(RINGS[150:], RING[150:]) >= 0.95


def test_an_adaptive_kernel_ignores_useless_columns():
    X = np.random.default_rng(0).normal(size=(1200, 8))
    y = np.sin(2 * X[:, 0]) + X[:, 1]
    plain, adaptive = (
        ERMRegressor(space=kind("exponential", n_landmarks=600), alpha=1e-6).fit(X[:600], y[:600])
        for kind in (Kernel, AdaptiveKernel)
    )
    assert adaptive.space_.bandwidth_[:2].max() < adaptive.space_.bandwidth_[2:].min()
    assert 1 - adaptive.score(X[600:], y[600:]) < 0.6 * (1 - plain.score(X[600:], y[600:]))


def test_without_its_pilot_an_adaptive_kernel_holds_kernel_ridge_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 4))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=150)
    model = ERMRegressor(space=AdaptiveKernel("rbf", pilot=False), alpha=0.3 / 150).fit(X, y)
    gram = np.exp(-cdist(X, X, "sqeuclidean") / (2 * model.space_.bandwidth_**2))
    centring = np.eye(150) - 1 / 150
    dual = np.linalg.solve(centring @ gram @ centring + 0.3 * np.eye(150), y - y.mean())
    assert model.predict(X) == pytest.approx(centring @ gram @ dual + y.mean(), abs=1e-3)


@pytest.mark.parametrize("space", [*CURVED[:6], "trees", "rbf_network", "auto"], ids=str)
def test_identical_rows_give_the_mean(space):
    model = ERMRegressor(space=space).fit(np.ones((12, 2)), [1, 2, 6] * 4)
    assert model.predict([[1, 1]]) == pytest.approx(3, abs=1e-2)


@pytest.mark.parametrize("kernel", [lambda A, B: 1 + cdist(A, B), lambda A, B: A.sum()])
def test_a_function_that_is_no_kernel_is_refused(kernel):
    with pytest.raises(ValueError, match="kernel"):
        ERMRegressor(space=Kernel(kernel)).fit(X, Y)


@pytest.mark.parametrize(
    "covariances", [2.0, [1, 2], [[1, 2, 3], [4, 5, 6]], [np.eye(3), np.eye(3) + 0.5]], ids=np.shape
)
def test_given_bumps_are_recovered(covariances):
    given = np.broadcast_to(covariances, 2) if np.ndim(covariances) == 0 else np.array(covariances)
    inverses = [np.linalg.inv(c if c.ndim == 2 else np.eye(3) * c) for c in given]
    distances = [cdist(X, X[[j]], "mahalanobis", VI=inverses[j])[:, 0] for j in range(2)]
    y = np.exp(-np.square(distances) / 2).T @ [3, -2] + 1
    model = ERMRegressor(alpha=0, space=RBFNetwork(X[:2], covariances)).fit(X, y)
    assert (*model.coef_, model.intercept_) == pytest.approx((3, -2, 1))


@pytest.mark.parametrize(
    "space", [RBFNetwork(X[:2, :2]), RBFNetwork(X[:2], [1, -1]), RBFNetwork(X[:2], np.ones((2, 3, 3)))]
)
def test_bad_bumps_are_refused(space):
    with pytest.raises(ValueError, match=r"centres|covariance"):
        ERMRegressor(space=space).fit(X, Y)


def test_polynomial_coefficients():
    model = ERMRegressor(alpha=0, space=Polynomial(3)).fit(X[:, :1], 1 - 2 * X[:, 0] + X[:, 0] ** 3)
    assert (model.intercept_, *model.coef_) == pytest.approx((1, -2, 0, 1), abs=1e-8)
    with pytest.raises(ValueError, match="Kernel"):
        ERMRegressor(space=Polynomial(9)).fit(np.ones((50, 200)), np.arange(50))


def test_a_function_is_a_space_but_cannot_be_saved(tmp_path):
    model = ERMRegressor(alpha=0, space=lambda X: np.column_stack([np.sin(X[:, 0]), X[:, 1] * X[:, 2]]))
    assert model.fit(X, Y).coef_ == pytest.approx([1, 1])
    with pytest.raises(ValueError, match="your own code"):
        rb.save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_transformer_never_sees_the_rows_that_tune_it():
    noise = np.random.default_rng(1).normal(size=(50, 2001))
    model = ERMRegressor(space=SelectKBest(f_regression, k=10), alpha="auto").fit(noise[:, 1:], noise[:, 0])
    assert model.alpha_ > 1


def test_stumps_lower_the_objective_of_adaboost():
    def fit(count):
        return ERMClassifier("exponential", space=Trees(count, n_leaves=2, learning_rate=1)).fit(RINGS, RING)

    few, many = fit(5), fit(50)
    assert many.objective_ == pytest.approx(np.exp(-(2 * RING - 1) * many.decision_function(RINGS)).mean())
    assert 1 - many.score(RINGS, RING) <= many.objective_ < few.objective_ / 5


def test_tuned_trees_scale_their_scores_back():
    y = RING ^ (np.arange(300) % 7 == 0)
    tuned = ERMClassifier(space=Trees(learning_rate=1), alpha="auto").fit(RINGS, y)
    plain = ERMClassifier(space=Trees(tuned.space_.n_trees, learning_rate=1)).fit(RINGS, y)
    scores = tuned.decision_function(RINGS)
    assert tuned.space_.score_scale < 0.6
    assert scores == pytest.approx(tuned.space_.score_scale * plain.decision_function(RINGS))
    assert tuned.objective_ == pytest.approx(np.logaddexp(0, -(2 * y - 1) * scores).mean())


def test_staged_scores_are_those_of_the_finished_trees():
    descent = Descent(rb.losses.Squared().bind(Y, np.full(60, 1 / 60)), np.ones(1), NormPenalty(l2=0.01), 0)
    stages, finished = Trees().staged_scores(X, descent, NEW, every=3), Trees(6)
    finished.train(X, descent)
    assert [next(stages) for _ in range(2)][1] == pytest.approx(finished.scores(NEW))


def test_a_missing_openmp_runtime_is_explained(monkeypatch):
    def failing_import(name, *arguments, real=builtins.__import__, **options):
        if name == "lightgbm":
            raise OSError("libgomp.so.1: cannot open shared object file")
        return real(name, *arguments, **options)

    monkeypatch.setattr(builtins, "__import__", failing_import)
    with pytest.raises(OSError, match=r"OpenMP.*libgomp1"):
        ERMRegressor(space="trees").fit(X, Y)
