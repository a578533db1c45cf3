"""Boosted trees. LightGBM grows each tree, from the slopes and curvature of our own loss."""

from collections.abc import Iterator
from itertools import islice
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from riskbound.arrays import Array
from riskbound.losses.terms import Terms
from riskbound.spaces.base import Descent, Matrix, NonlinearSpace, check_count, check_positive
from riskbound.threads import thread_count

_USUAL_TREES = 100
_LONGEST_STEP = 8.0  # of a leaf, in units of the first Newton steps, before the learning rate


class Trees(NonlinearSpace):
    """Sums of decision trees, added one at a time to lower the loss.

    The penalty applies to the leaf values of each new tree. It is measured against the loss's curvature, so
    that L2 acts as ``alpha``·n further rows in every leaf that ask for no change. The exponential loss with
    ``n_leaves=2`` has AdaBoost's objective.

    Parameters
    ----------
    n_trees : int, optional
        For each output. By default 100, or chosen on held-out rows where ``alpha="auto"``.
    n_leaves : int
        The most leaves in a tree.
    learning_rate : float
        The share of each tree's Newton step that is taken.
    min_leaf_rows : int, optional
        The fewest rows in a leaf. By default 20, or fewer in a small table.
    column_share : float
        The share of the columns, drawn at random, that each split may use.
    random_splits : bool
        Try one random threshold in each column instead of all, which gives smoother functions.
    score_scale : float
        A factor on the finished scores. Long boosting goes on removing errors while it grows overconfident,
        and a factor below 1 undoes that. A classifier that chooses ``n_trees`` chooses this too.

    Attributes
    ----------
    text_ : str
        The trees, in LightGBM's text format.
    constant_ : ndarray of shape (n_outputs,)
    unit_ : float
        Before ``score_scale``, the scores are ``constant_`` plus ``unit_`` times the sum of the trees.
    """

    engine = "boosting"
    learned = ("text", "constant", "unit", "n_steps")
    _booster: Any = None

    def __init__(
        self,
        n_trees: int | None = None,
        n_leaves: int = 31,
        learning_rate: float = 0.1,
        min_leaf_rows: int | None = None,
        column_share: float = 1.0,
        random_splits: bool = False,
        score_scale: float = 1.0,
    ) -> None:
        self.n_trees = n_trees
        self.n_leaves = n_leaves
        self.learning_rate = learning_rate
        self.min_leaf_rows = min_leaf_rows
        self.column_share = column_share
        self.random_splits = random_splits
        self.score_scale = score_scale

    def check(self) -> None:
        for name in ("n_trees", "min_leaf_rows"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        check_count("n_leaves", self.n_leaves, 2)
        check_positive("learning_rate", self.learning_rate)
        check_positive("column_share", self.column_share, 1)
        check_positive("score_scale", self.score_scale)
        _lightgbm()

    def train(self, X: Matrix, descent: Descent) -> float:
        self.n_steps_ = self.n_trees or _USUAL_TREES
        *_, booster = islice(self._grow(X, descent), self.n_steps_)
        self.text_, self._booster = "" if booster is None else booster.model_to_string(), None

        def mean_loss(raw: Array, _: Any = None) -> tuple[str, float, bool]:
            scores = self.score_scale * (descent.start() + self.unit_ * raw.T)
            return "loss", float(descent.terms.evaluate(scores)[0].sum()), False

        # LightGBM still holds the training rows' scores, which spares a walk through every tree.
        return mean_loss(np.zeros(1))[1] if booster is None else booster.eval_train(mean_loss)[0][2]

    def staged_scores(self, X: Matrix, descent: Descent, held_out: Matrix, every: int) -> Iterator[Array]:
        """Train without end, and give the unscaled scores of other rows after each ``every`` trees."""
        held_out, total, done = _readable(held_out), np.zeros((held_out.shape[0], len(descent.constant))), 0
        for booster in islice(self._grow(X, descent), every - 1, None, every):
            if booster is not None and booster.current_iteration() > done:
                total += _sum_of_trees(booster, held_out, descent.n_jobs, done)
                done = booster.current_iteration()
            yield self.constant_ + self.unit_ * total

    def scores(self, X: Matrix) -> Array:
        if not self.text_:
            return np.tile(self.score_scale * self.constant_, (X.shape[0], 1))
        if self._booster is None:
            self._booster = _lightgbm().Booster(model_str=self.text_)
        return self.score_scale * (self.constant_ + self.unit_ * _sum_of_trees(self._booster, _readable(X)))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_booster": None}

    def _grow(self, X: Matrix, descent: Descent) -> Iterator[Any]:
        """The booster after each new tree, or None for ever if no column can be split."""
        lightgbm, terms, start = _lightgbm(), descent.terms, descent.start()
        gradient, curvature = _newton_parts(terms, start)
        # LightGBM's thresholds are absolute, so hand it curvatures and steps of about one.
        typical = float(curvature.mean()) or 1.0
        self.constant_, self.unit_ = descent.constant, float(np.sqrt(np.mean(gradient**2))) / typical or 1.0

        def objective(raw: Array, _: Any) -> tuple[Array, Array]:
            gradient, curvature = _newton_parts(terms, start + self.unit_ * raw.T)
            return (gradient / (typical * self.unit_)).T.squeeze(), (curvature / typical).T.squeeze()

        settings = self._settings(X.shape[0], descent)
        rows = lightgbm.Dataset(_readable(X), np.zeros(X.shape[0]), params=settings).construct()
        splittable = any(rows.feature_num_bin(column) > 1 for column in range(X.shape[1]))
        booster = lightgbm.Booster(settings, rows) if splittable else None
        while True:
            if booster is not None:
                booster.update(fobj=objective)
            yield booster

    def _settings(self, n_rows: int, descent: Descent) -> dict[str, Any]:
        return {
            "objective": "none",
            "num_class": descent.terms.n_outputs,
            "num_leaves": self.n_leaves,
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": self.min_leaf_rows or min(max(n_rows // 50, 1), 20),
            "min_data_in_bin": 1 if n_rows < 1000 else 3,
            "feature_fraction_bynode": self.column_share,
            "extra_trees": self.random_splits,
            "lambda_l1": n_rows * descent.penalty.l1 / 2,
            "lambda_l2": n_rows * descent.penalty.l2,
            "max_delta_step": _LONGEST_STEP * descent.terms.n_outputs,
            "seed": descent.seed,
            "num_threads": thread_count(descent.n_jobs),
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }


def _newton_parts(terms: Terms, scores: Array) -> tuple[Array, Array]:
    """The gradient in each score, and a curvature by which to divide it."""
    values, slopes = terms.evaluate(scores)
    gradient = terms.gradient(slopes)
    curved = terms.loss.convex and terms.loss.corner_width > 0
    curvature = terms.hessian_diagonal(terms.curvature(scores)) if curved else np.zeros_like(gradient)
    straight = (curvature == 0) & (gradient != 0) if curved else np.True_
    if straight.any() and (risk := values.sum()) > 0:
        # Where the loss has no curvature to go by, take Polyak's step: the risk over the squared slope.
        weights = terms.weights.mean(axis=0)
        steepness = np.sum(gradient**2 / np.where(weights > 0, weights, 1.0))
        curvature = np.where(straight, weights * (steepness / risk), curvature)
    return gradient, curvature


def _sum_of_trees(booster: Any, X: Matrix, n_jobs: int | None = None, first: int = 0) -> Array:
    raw = booster.predict(X, start_iteration=first, raw_score=True, num_threads=thread_count(n_jobs))
    return raw.reshape(X.shape[0], -1)


def _readable(X: Matrix) -> Matrix:
    return sparse.csr_matrix(X) if sparse.issparse(X) else X


def _lightgbm() -> ModuleType:
    try:
        import lightgbm
    except OSError as error:
        raise OSError(
            f"Trees need LightGBM, which could not load ({error}). It needs the system's OpenMP runtime: "
            "`apt install libgomp1` on Debian or Ubuntu, `brew install libomp` on macOS. "
            "The spaces 'linear' and 'rbf' work without it."
        ) from error
    return lightgbm
