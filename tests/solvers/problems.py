"""Small problems, stated once for riskbound and once, independently, for cvxpy."""

import warnings
from dataclasses import dataclass
from functools import cache

import cvxpy as cp
import numpy as np
from scipy import sparse

from riskbound import losses
from riskbound.objective import EmpiricalRisk

MARGIN = {
    "logistic": (losses.Logistic(), lambda t: cp.logistic(-t)),
    "exponential": (losses.Exponential(), lambda t: cp.exp(-t)),
    "hinge": (losses.Hinge(), lambda t: cp.pos(1 - t)),
    "squared_hinge": (losses.SquaredHinge(), lambda t: cp.square(cp.pos(1 - t))),
    "squared_margin": (losses.SquaredMargin(), lambda t: cp.square(1 - t)),
}
RESIDUAL = {
    "squared": (losses.Squared(), cp.square),
    "absolute": (losses.Absolute(), cp.abs),
    "huber": (losses.Huber(0.7), lambda t: cp.huber(t, 0.7)),
    "sharp_huber": (losses.Huber(0.01), lambda t: cp.huber(t, 0.01)),
    "quantile": (losses.Quantile(0.8), lambda t: cp.maximum(0.8 * t, -0.2 * t)),
    "power_1.5": (losses.Power(1.5), lambda t: cp.power(cp.abs(t), 1.5)),
    "power_3": (losses.Power(3), lambda t: cp.power(cp.abs(t), 3)),
}
COSTS = np.array([[0, 1, 3], [2, 0, 1], [5, 1, 0.0]])


def _true_score(f, truth):
    return cp.sum(cp.multiply(truth, f), axis=1, keepdims=True)


def _one_vs_rest(phi):
    return lambda f, truth: cp.sum(phi(cp.multiply(2 * truth - 1, f)), axis=1)


def _sum_to_zero(phi):
    return lambda f, truth: cp.sum(cp.multiply(truth @ COSTS, phi(f @ (1 / 3 - np.eye(3)))), axis=1)


def _pairwise(phi):
    return lambda f, truth: cp.sum(cp.multiply(truth @ COSTS, phi(_true_score(f, truth) - f)), axis=1)


MULTICLASS = {
    "softmax": (losses.Softmax(), lambda f, truth: cp.log_sum_exp(f - _true_score(f, truth), axis=1)),
    "multiclass_hinge": (
        losses.MulticlassHinge(),
        lambda f, truth: cp.max(f - _true_score(f, truth) + 1 - truth, axis=1),
    ),
    **{f"sum_to_zero_{k}": (losses.SumToZero(loss), _sum_to_zero(phi)) for k, (loss, phi) in MARGIN.items()},
    **{f"pairwise_{k}": (losses.Pairwise(k), _pairwise(MARGIN[k][1])) for k in ("exponential", "hinge")},
    **{f"one_vs_rest_{k}": (losses.OneVsRest(k), _one_vs_rest(MARGIN[k][1])) for k in ("logistic", "hinge")},
}
LOSSES = MARGIN | RESIDUAL | MULTICLASS
PENALTIES = {
    "l2": cp.sum_squares,
    "l1": lambda w: cp.sum(cp.abs(w)),
    "elasticnet": lambda w: 0.5 * cp.sum(cp.abs(w)) + 0.5 * cp.sum_squares(w),
}


@dataclass(frozen=True)
class Problem:
    loss_name: str
    weighted: bool = False
    intercept: bool = True
    n_rows: int = 60
    n_columns: int = 6
    seed: int = 0

    def data(self):
        random = np.random.default_rng(self.seed)
        shape = (self.n_rows, self.n_columns)
        X = (random.normal(size=shape) + 0.5) * (random.random(shape) < 0.6)
        signal = X[:, :3] @ [1.5, -1.0, 0.5] + random.logistic(size=self.n_rows)
        weights = random.integers(0, 4, self.n_rows) if self.weighted else np.ones(self.n_rows)
        if self.loss_name in MULTICLASS:
            signal = np.digitize(signal, [-0.5, 1.5])
        elif self.loss_name in MARGIN:
            signal = np.sign(signal)
        return X, signal, weights / weights.sum()

    def risk(self, storage=np.asarray, loss=None):
        X, y, weights = self.data()
        loss = loss or LOSSES[self.loss_name][0]
        if self.loss_name in MULTICLASS:
            terms = loss.bind(y, weights, 3, COSTS[y] if loss.takes_costs else None)
        else:
            terms = loss.bind(y, weights)
        return EmpiricalRisk.of(storage(X), terms, self.intercept)

    def mean_loss(self, coef, intercept):
        """A cvxpy expression, of variables or of constants."""
        X, y, weights = self.data()
        formula = LOSSES[self.loss_name][1]
        scores = X @ coef.T + np.ones((len(X), 1)) @ cp.reshape(intercept, (1, -1), order="C")
        if self.loss_name in MULTICLASS:
            return weights @ formula(scores, np.eye(3)[y])
        return weights @ formula(
            cp.multiply(y, scores[:, 0]) if self.loss_name in MARGIN else y - scores[:, 0]
        )

    def objective(self, solution, penalty, alpha=0.0):
        coef = cp.Constant(solution.coef)
        return (self.mean_loss(coef, solution.intercept) + alpha * PENALTIES[penalty](coef)).value


@cache
def reference_minimum(problem, penalty, alpha=0.0, radius=None):
    outputs = 3 if problem.loss_name in MULTICLASS else 1
    coef = cp.Variable((outputs, problem.n_columns))
    intercept = cp.Variable(outputs) if problem.intercept else np.zeros(outputs)
    size = PENALTIES[penalty](coef)
    stated = cp.Problem(
        cp.Minimize(problem.mean_loss(coef, intercept) + alpha * size),
        [] if radius is None else [size <= radius],
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return stated.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)


STORAGES = {"dense": np.asarray, "sparse": sparse.csr_array}
REFERENCE_ERROR = 2e-8


def assert_optimal(problem, solution, penalty, alpha=0.0, radius=None, tol=None):
    """The objective is as stated, within ``tol`` of cvxpy's, and no further above it than the gap allows."""
    tol = tol or (1e-6 if LOSSES[problem.loss_name][0].smooth else 1e-4)
    minimum = reference_minimum(problem, penalty, alpha, radius)
    assert solution.warning is None
    np.testing.assert_allclose(solution.objective, problem.objective(solution, penalty, alpha), rtol=1e-10)
    assert -REFERENCE_ERROR <= solution.objective - minimum <= solution.gap + REFERENCE_ERROR
    assert solution.gap <= tol * solution.objective * (1 + 1e-6)
    if radius is not None:
        assert PENALTIES[penalty](solution.coef).value <= radius * (1 + 1e-12)
