"""How to call riskbound and each peer.

An adapter takes a case and a number of threads, puts the data in the layout that its library prefers, and
returns the call to be timed. That call takes a tolerance, and gives what `Case.score` needs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from benchmarks.speed.problems import L1_RATIO, QUANTILE

OURS = "riskbound"
_MANY = 100_000  # iterations: only the tolerance or the time limit stops a peer


@dataclass(frozen=True)
class Contender:
    """An adapter, its tolerances from loose to tight, and the package it needs beyond riskbound's own.

    A ``threaded`` one takes the number of threads as an argument, and is timed with one and with all.
    """

    adapter: Callable
    tolerances: tuple = (None,)
    package: str | None = None
    threaded: bool = False


def ours(case, threads):
    import riskbound as rb

    problem, X = case.problem, case.table
    losses = {
        "softmax": "logistic",
        "sum_to_zero": rb.losses.SumToZero("exponential"),
        "quantile": rb.losses.Quantile(QUANTILE),
        "own": rb.losses.MarginLoss.from_function(lambda t: np.logaddexp(0, 1 - t)),
    }
    options = {"loss": losses.get(problem.loss, problem.loss), "penalty": problem.penalty}
    options["fit_intercept"] = problem.intercept
    extras = {
        "l1_ratio": L1_RATIO if problem.penalty == "elasticnet" else None,
        "radius": problem.radius,
        "costs": case.costs,
        "space": "rbf" if problem.job == "rbf" else None,
    }
    options |= {name: value for name, value in extras.items() if value is not None}

    def fit_path(tol):
        fits = rb.path(X, case.y, alphas=case.alphas, tol=tol, **options)
        return fits.coefs, fits.intercepts

    if problem.job == "path":
        return fit_path
    if problem.radius is None:
        options["alpha"] = "auto" if problem.job == "auto" else case.alpha
    return _estimator(case, partial(rb.ERMRegressor if problem.regression else rb.ERMClassifier, **options))


def _estimator(case, make, X=None):
    """The call for anything shaped like a scikit-learn estimator. A tolerance of None keeps its default."""
    X = case.table if X is None else X
    if case.problem.job.startswith("predict"):
        model = make().fit(X[:2000], case.y[:2000])
        rows = X[:1] if case.problem.job == "predict_one" else X
        return lambda _: model.predict(rows)
    weights = {} if case.sample_weight is None else {"sample_weight": case.sample_weight}

    def fit(tol):
        model = (make() if tol is None else make(tol=tol)).fit(X, case.y, **weights)
        return model if case.problem.held_out else (model.coef_, getattr(model, "intercept_", 0.0))

    return fit


def _by_columns(X):
    return X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)


def scikit_learn(case, threads, **options):
    """scikit-learn's estimator for the problem."""
    from sklearn import linear_model, svm

    problem, X = case.problem, None
    if problem.job == "auto" and problem.regression:
        make = (
            linear_model.LassoCV
            if problem.penalty == "l1"
            else partial(linear_model.RidgeCV, np.logspace(-2, 5, 15))
        )
    elif problem.job == "auto":
        make = linear_model.LogisticRegressionCV
    elif problem.loss in ("logistic", "softmax"):
        make = partial(linear_model.LogisticRegression, C=problem.C, max_iter=_MANY)
    elif problem.loss in ("hinge", "squared_hinge"):
        make = partial(svm.LinearSVC, loss=problem.loss, C=problem.C)
    elif problem.loss == "quantile":
        make = partial(linear_model.QuantileRegressor, quantile=QUANTILE, alpha=case.alpha)
    elif problem.penalty == "l1":
        make, X = partial(linear_model.Lasso, alpha=case.alpha / 2, max_iter=_MANY), _by_columns(case.X)
    else:
        make = partial(linear_model.Ridge, alpha=case.n * case.alpha)
    return _estimator(case, partial(make, fit_intercept=problem.intercept, **options), X)


def intelex(case, threads):
    from sklearnex.linear_model import LogisticRegression

    options = {"C": case.problem.C, "fit_intercept": case.problem.intercept, "max_iter": _MANY}
    return _estimator(case, partial(LogisticRegression, **options))


def glum(case, threads):
    from glum import GeneralizedLinearRegressor

    X, labels = _by_columns(case.X), (case.y + 1) / 2

    def fit(tol):
        model = GeneralizedLinearRegressor(family="binomial", alpha=2 * case.alpha, gradient_tol=tol)
        model.fit(X, labels, sample_weight=case.sample_weight)
        return model.coef_, model.intercept_

    return fit


def snapml(case, threads):
    from snapml import LogisticRegression, SupportVectorMachine

    loss = case.problem.loss
    make = LogisticRegression if loss == "logistic" else partial(SupportVectorMachine, loss=loss)
    options = {"regularizer": 1 / case.problem.C, "max_iter": _MANY, "n_jobs": threads}
    return _estimator(case, partial(make, **options), case.X.astype(np.float32))


def liblinear(case, threads, solvers):
    from liblinear.liblinearutil import train

    X, problem = sparse.csr_matrix(case.X), case.problem
    options = f"-q -s {solvers[problem.loss]} -c {problem.C}" + " -B 1 -R" * problem.intercept

    def fit(tol):
        model = train(case.y, X, f"{options} -e {tol}")
        coef = model.get_labels()[0] * np.ctypeslib.as_array(model.w, (X.shape[1] + problem.intercept,))
        return (coef[:-1], coef[-1]) if problem.intercept else (coef, 0.0)

    return fit


def rehline(case, threads):
    from rehline import plqERM_Ridge

    hinge = case.problem.loss == "hinge"
    loss = {"name": "hinge"} if hinge else {"name": "QR", "qt": 0.5}  # half the absolute loss
    return _estimator(
        case, partial(plqERM_Ridge, loss, C=case.problem.C * (1 if hinge else 2), max_iter=_MANY)
    )


def _glmnet_penalty(case):
    """The strengths and L1 share of a library that halves the squared loss and the squared norm."""
    total = 2 - case.l1_share
    return case.alphas * total / (2 if case.problem.regression else 1), case.l1_share / total


def adelie(case, threads):
    import adelie as ad

    X, (strengths, share) = _by_columns(case.X), _glmnet_penalty(case)
    wrap = ad.matrix.sparse if sparse.issparse(X) else ad.matrix.dense
    options = {"lmda_path": strengths, "alpha": share, "early_exit": False, "progress_bar": False}

    def fit(tol):
        family = ad.glm.gaussian(case.y) if case.problem.regression else ad.glm.binomial((case.y + 1) / 2)
        state = ad.grpnet(
            wrap(X, n_threads=threads), family, tol=tol, irls_tol=tol, n_threads=threads, **options
        )
        return state.betas, state.intercepts

    return fit


def glmnet(case, threads):
    from glmnet import ElasticNet, LogitNet

    X, (strengths, share) = _by_columns(case.X), _glmnet_penalty(case)
    make = ElasticNet if case.problem.regression else LogitNet
    options = {"alpha": share, "standardize": False, "n_splits": 0, "max_iter": 100 * _MANY}

    def fit(tol):
        model = make(lambda_path=strengths.copy(), tol=tol, **options).fit(X, case.y)
        return model.coef_path_.reshape(X.shape[1], -1).T, model.intercept_path_

    return fit


def _centred_path(case, solve):
    """Path functions fit no intercept, so the call centres the data; implicitly, if they are sparse."""
    X = _by_columns(case.X)

    def fit(tol):
        means, offset = np.ravel(X.mean(axis=0)), case.y.mean()
        implicit = {"X_offset": means, "X_scale": np.ones_like(means)} if sparse.issparse(X) else {}
        coefs = solve(X if implicit else X - means, case.y - offset, tol=tol, **implicit)[1].T
        return coefs, offset - coefs @ means

    return fit


def enet_path(case, threads):
    from sklearn.linear_model import enet_path

    strengths, share = _glmnet_penalty(case)
    return _centred_path(case, partial(enet_path, alphas=strengths, l1_ratio=share, max_iter=_MANY))


def celer(case, threads):
    from celer import celer_path

    strengths, share = _glmnet_penalty(case)
    options = {"pb": "lasso", "alphas": strengths, "l1_ratio": share, "prune": 1, "max_iter": 100}
    return _centred_path(case, partial(celer_path, **options))


def abess(case, threads):
    from abess import LinearRegression

    return _estimator(case, partial(LinearRegression, support_size=int(case.problem.radius), thread=threads))


def spgl1(case, threads):
    from spgl1 import spg_lasso

    return lambda tol: (spg_lasso(case.X, case.y, case.problem.radius, opt_tol=tol, iter_lim=_MANY)[0], 0.0)


def nystroem(case, threads):
    """Its "tolerance" is the number of landmarks."""
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.pipeline import make_pipeline

    X = case.X.astype(np.float32)
    linear = (
        Ridge(alpha=case.n * case.alpha) if case.problem.regression else LogisticRegression(C=case.problem.C)
    )
    return lambda size: make_pipeline(Nystroem(n_components=size, random_state=0), linear).fit(X, case.y)


def scipy_minimize(case, threads):
    """What people write when no library has their loss or constraint: L-BFGS-B, or SLSQP within a ball."""
    from scipy.optimize import minimize

    radius = case.problem.radius
    shape = (1 if case.costs is None else len(case.costs), case.X.shape[1] + 1)
    penalised = np.resize(np.arange(shape[1]) < shape[1] - 1, np.prod(shape))
    ball = {"type": "ineq", "fun": lambda w: radius - w**2 @ penalised, "jac": lambda w: -2 * w * penalised}
    method = {"method": "L-BFGS-B"} if radius is None else {"method": "SLSQP", "constraints": ball}

    def objective(w):
        table = w.reshape(shape)
        values, slopes = case.losses(case.X @ table[:, :-1].T + table[:, -1])
        gradient = np.column_stack([slopes.T @ case.X, slopes.sum(axis=0)]).ravel() / case.n
        return values.mean() + case.alpha * w**2 @ penalised, gradient + 2 * case.alpha * w * penalised

    def fit(tol):
        found = minimize(
            objective, np.zeros(penalised.size), jac=True, tol=tol, options={"maxiter": _MANY}, **method
        )
        table = found.x.reshape(shape)
        return table[:, :-1], table[:, -1]

    return fit


def _ladder(loosest, tightest):
    """Powers of ten, and a step between each two."""
    return tuple(float(f"{10 ** (half / 2):.0e}") for half in range(2 * loosest, 2 * tightest - 1, -1))


_LIBLINEAR = "liblinear-official"
CONTENDERS = {
    OURS: Contender(ours),
    "scikit-learn": Contender(scikit_learn),
    "scikit-learn Lasso": Contender(scikit_learn, _ladder(-1, -10)),
    "scikit-learn enet_path": Contender(enet_path, _ladder(-1, -10)),
    "scikit-learn HiGHS": Contender(partial(scikit_learn, solver="highs-ipm")),
    **{
        f"scikit-learn {solver}": Contender(partial(scikit_learn, solver=solver), _ladder(-1, -10))
        for solver in ("lbfgs", "newton-cg", "newton-cholesky", "sparse_cg")
    },
    "scikit-learn Nystroem": Contender(nystroem, tuple(round(100 * 2 ** (step / 4)) for step in range(21))),
    "scikit-learn-intelex": Contender(intelex, _ladder(-1, -10), "scikit-learn-intelex"),
    "SciPy": Contender(scipy_minimize, _ladder(-2, -14)),
    "glum": Contender(glum, _ladder(-1, -9), "glum"),
    "snapml": Contender(snapml, _ladder(0, -11), "snapml", threaded=True),
    "LIBLINEAR dual": Contender(
        partial(liblinear, solvers={"logistic": 7, "hinge": 3, "squared_hinge": 1}),
        _ladder(1, -5),
        _LIBLINEAR,
    ),
    "LIBLINEAR primal": Contender(
        partial(liblinear, solvers={"logistic": 0, "squared_hinge": 2}), _ladder(-1, -8), _LIBLINEAR
    ),
    "ReHLine": Contender(rehline, _ladder(2, -6), "rehline"),
    "adelie": Contender(adelie, _ladder(-5, -15), "adelie", threaded=True),
    "glmnet": Contender(glmnet, _ladder(-5, -15), "python-glmnet"),
    "celer": Contender(celer, _ladder(-2, -10), "celer"),
    "abess": Contender(abess, package="abess", threaded=True),
    "spgl1": Contender(spgl1, _ladder(-1, -10), "spgl1"),
}
