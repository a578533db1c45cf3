"""What a contender is asked to do, and how the benchmark scores the answer without riskbound's help."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logsumexp

from benchmarks.speed import data

QUANTILE = 0.8
L1_RATIO = 0.5


@dataclass(frozen=True)
class Problem:
    """Minimise mean loss + alpha × penalty, or the mean loss within a ``radius``.

    Attributes
    ----------
    C : float
        LIBLINEAR's constant, so that alpha = 1/(2nC). It applies to the L2 penalty.
    fraction : float
        For other penalties, alpha as a share of the least alpha that zeroes all coefficients.
    job : str
        "fit"; "path", for 100 alphas down to ``fraction``; "rbf" and "auto", which are scored on a held-out
        third of the rows; or "predict" and "predict_one", which time predictions.
    form : str
        How X is handed over: "array" (dense or sparse float64), "float32" or "frame".
    weighting : str
        "equal", "rows" for sample weights, or "costs" for unequal costs of errors.
    """

    recipe: partial
    loss: str = "logistic"
    penalty: str = "l2"
    C: float = 1.0
    fraction: float = 0.01
    radius: float | None = None
    intercept: bool = True
    job: str = "fit"
    form: str = "array"
    weighting: str = "equal"

    @property
    def kinked(self) -> bool:
        return self.loss in ("hinge", "absolute", "quantile")

    @property
    def regression(self) -> bool:
        return self.loss in ("squared", "absolute", "quantile", "huber")

    @property
    def held_out(self) -> bool:
        return self.job in ("rbf", "auto")

    @property
    def key(self) -> str:
        """A name that changes with the problem, for what is cached about it."""
        return "-".join([data.recipe_name(self.recipe), *map(str, list(vars(self).values())[1:])])


@dataclass(frozen=True)
class Case:
    """A problem with its data."""

    problem: Problem
    X: Any
    y: np.ndarray
    test: tuple | None = None

    @classmethod
    def of(cls, problem: Problem) -> "Case":
        X, y = data.load(problem.recipe)
        X = X.astype(np.float32) if problem.form == "float32" else X
        if not problem.held_out:
            return cls(problem, X, y)
        n = 2 * len(y) // 3
        return cls(problem, X[:n], y[:n], (X[n:], y[n:]))

    def thumbnail(self) -> "Case":
        """A small case of the same kind, on which a contender can finish its imports and compilation."""
        rows = slice(None, None, max(1, self.n // 300))
        return replace(self, X=self.X[rows][:, :100].copy(), y=self.y[rows].copy())

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def table(self):
        """X in the problem's form."""
        if self.problem.form != "frame":
            return self.X
        import pandas as pd

        return pd.DataFrame({f"x{j}": column for j, column in enumerate(self.X.T)})

    @cached_property
    def sample_weight(self) -> np.ndarray | None:
        """Weights with a mean of one, or None."""
        if self.problem.weighting != "rows":
            return None
        weights = 0.1 + (np.arange(self.n) * 0.618034 % 1) ** 2
        return weights / weights.mean()

    @cached_property
    def costs(self) -> np.ndarray | None:
        """Errors cost their distance between the classes, or None."""
        classes = np.unique(self.y)
        return np.abs(classes[:, None] - classes).astype(float) if self.problem.weighting == "costs" else None

    @cached_property
    def l1_share(self) -> float:
        return {"l1": 1.0, "elasticnet": L1_RATIO}.get(self.problem.penalty, 0.0)

    @cached_property
    def alphas(self) -> np.ndarray:
        problem = self.problem
        if problem.radius is not None:
            return np.zeros(1)
        if problem.penalty == "l2":
            return np.array([1 / (2 * self.n * problem.C)])
        if problem.loss == "logistic":
            best_constant = np.log((1 + self.y.mean()) / (1 - self.y.mean()))
        else:
            best_constant = np.quantile(self.y, QUANTILE) if problem.kinked else self.y.mean()
        slopes = self.losses(np.full((self.n, 1), best_constant * problem.intercept))[1]
        largest = np.abs(self.X.T @ slopes).max() / (self.n * self.l1_share)
        return largest * (
            np.geomspace(1, problem.fraction, 100) if problem.job == "path" else np.array([problem.fraction])
        )

    @property
    def alpha(self) -> float:
        return float(self.alphas[0])

    def losses(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's loss, and its derivative in the scores, which have a column for each model or class."""
        y = self.y[:, None]
        if self.problem.loss == "softmax":
            totals, truth = logsumexp(scores, axis=1, keepdims=True), y == np.arange(scores.shape[1])
            return totals - scores[truth][:, None], np.exp(scores - totals) - truth
        if self.problem.loss == "sum_to_zero":
            pulls = self.costs[self.y] * np.exp(scores - scores.mean(axis=1, keepdims=True))
            return pulls.sum(axis=1, keepdims=True), pulls - pulls.mean(axis=1, keepdims=True)
        values, slopes = _FORMULAS[self.problem.loss](y - scores if self.problem.regression else y * scores)
        return values, -slopes if self.problem.regression else y * slopes

    def score(self, answer) -> np.ndarray:
        """How bad an answer is: the held-out error of a model, or the objective of each (coef, intercept)."""
        problem = self.problem
        if problem.job.startswith("predict"):
            return np.ones(1)
        if problem.held_out:
            errors = answer.predict(self.test[0]) - self.test[1]
            return np.array([np.mean(errors**2 if problem.regression else errors != 0)])
        coef = np.atleast_2d(answer[0].toarray() if sparse.issparse(answer[0]) else answer[0]).astype(float)
        if problem.radius is not None:
            coef = self._within_radius(coef)
        values, _ = self.losses(self.X @ coef.T + np.ravel(answer[1]))
        penalties = self.l1_share * np.abs(coef).sum(axis=1) + (1 - self.l1_share) * (coef**2).sum(axis=1)
        penalty = penalties if problem.job == "path" else penalties.sum()
        return np.average(values, axis=0, weights=self.sample_weight) + self.alphas * penalty

    def _within_radius(self, coef):
        radius, penalty = self.problem.radius, self.problem.penalty
        if penalty == "l0":
            return coef if np.count_nonzero(coef) <= radius else 0 * coef
        excess = np.abs(coef).sum() / radius if penalty == "l1" else np.sqrt((coef**2).sum() / radius)
        return coef / max(1.0, excess)


def _huber(t):
    slope = 2 * np.clip(t, -1, 1)
    return slope * (t - slope / 4), slope


def _exponential(t):
    values = np.exp(-t)
    return values, -values


_FORMULAS = {
    "logistic": lambda t: (np.logaddexp(0, -t), -expit(-t)),
    "own": lambda t: (np.logaddexp(0, 1 - t), -expit(1 - t)),
    "exponential": _exponential,
    "hinge": lambda t: (np.maximum(1 - t, 0), -1.0 * (t < 1)),
    "squared_hinge": lambda t: (np.maximum(1 - t, 0) ** 2, -2 * np.maximum(1 - t, 0)),
    "squared": lambda t: (t**2, 2 * t),
    "absolute": lambda t: (np.abs(t), np.sign(t)),
    "quantile": lambda t: (t * (QUANTILE - (t < 0)), QUANTILE - (t < 0)),
    "huber": _huber,
}
