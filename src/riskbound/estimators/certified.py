"""Train and certify on one table, around any scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..arrays import is_collection
from ..certificates import Certificate
from ..certificates.claims import Claim
from ..certificates.columns import as_numbers, check_same_order
from ..certificates.samples import Sampling
from .best_fold import FoldScore, certify_folds, choose_fold
from .fold_training import (
    FoldFit,
    FoldTrainer,
    Progress,
    check_trainable,
    groups_among,
    route,
    seeded,
    settings_named,
)
from .folds import assign_folds, distinct_rows
from .inputs import as_target
from .partitioned.answers import lazy_on_collections, scoring_collections
from .tasks import ALL_ROWS, Classification, Regression, Task, row_masses


def _delegates(method: str) -> Callable[["CertifiedModel"], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class CertifiedModel(MetaEstimatorMixin, BaseEstimator):
    """Train an estimator, and certify the true risk of the model that is delivered.

    The rows are split at random into K folds. A copy of the estimator is fitted without each fold and
    bounded on it at δ/K, so that all K bounds hold together. The model with the smallest bound is kept, and
    is never refitted. Put all preprocessing and tuning inside ``estimator``: whatever has seen the held-out
    rows voids the certificate.

    Parameters
    ----------
    estimator : scikit-learn classifier or regressor
        Any estimator, pipeline or search. Each ``random_state`` that is None in it is set to the seed.
    folds : int, default=5
    delta : float, default=0.05
        The probability that the certificate fails.
    random_state : int, default=0
        The seed. Keeping the best of several seeds voids the certificate.
    holdout : float, optional
        Hold out this share of the rows once, instead of using folds. One fit, and a looser bound.
    at_most : float, optional
        A requirement on the risk, on which the certificate carries a ``verdict``.
    costs : array-like or dict, optional
        Certify the mean cost instead of the error. By default, the estimator's own ``costs``.
    loss_range : (float, float), optional
        The least and greatest cost that any row could have; required with ``sample_costs``.
    loss : {"absolute", "squared"}, default="absolute"
        The error that is certified for a regressor.
    target_range : (float, float), optional
        The range in which every target lies. Predictions are clipped to it, and the loss needs no cap.
    cap : float, optional
        Without ``target_range`` the loss is capped, by default at the loss across the range of the training
        targets. The share of losses above the cap is bounded too.
    duplicates : {"independent", "cluster"}, default="independent"
        Whether identical rows are natural repeats, or copies. Copies stay in one fold and count once.
    max_cluster_size : int, optional
        The most rows that any cluster could have. With it the mean per row is certified, and not per cluster.
    max_weight : float, optional
        The largest weight that any row could have; required with ``sample_weight``.
    n_jobs : int, optional
        How many folds to fit at once, through joblib.

    Attributes
    ----------
    estimator_ : estimator
        The delivered model.
    certificate_ : Certificate
        Its ``empirical_risk`` and ``n`` are the best fold's, and its ``estimate`` is the mean over folds.
    best_constant_ : label or float
        The answer whose risk on all rows is ``certificate_.baseline``.
    fold_certificates_ : list of Certificate
        One for each fold; None where the training rows had only one target value.
    best_fold_ : int
    source_ : dict
        What is known of the data, kept in a model file. ``riskbound fit`` records its input here.
    row_folds_ : ndarray of shape (n,)
        The fold that held out each row, or −1. Not kept in a model file.
    held_out_predictions_ : ndarray
        For each row that has a fold, in order, the prediction of that fold's model. Not kept in a model file.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    >>> certified = CertifiedModel(LinearDiscriminantAnalysis()).fit(*load_breast_cancer(return_X_y=True))
    >>> certified.certificate_.upper < 0.12
    True
    """

    def __init__(
        self,
        estimator: Any,
        folds: int = 5,
        delta: float = 0.05,
        random_state: int = 0,
        *,
        holdout: float | None = None,
        at_most: float | None = None,
        costs: Any = None,
        loss_range: tuple[float, float] | None = None,
        loss: Literal["absolute", "squared"] = "absolute",
        target_range: tuple[float, float] | None = None,
        cap: float | None = None,
        duplicates: Literal["independent", "cluster"] = "independent",
        max_cluster_size: int | None = None,
        max_weight: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.folds = folds
        self.delta = delta
        self.random_state = random_state
        self.holdout = holdout
        self.at_most = at_most
        self.costs = costs
        self.loss_range = loss_range
        self.loss = loss
        self.target_range = target_range
        self.cap = cap
        self.duplicates = duplicates
        self.max_cluster_size = max_cluster_size
        self.max_weight = max_weight
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        cluster: Any = None,
        sample_weight: Any = None,
        sample_costs: Any = None,
        progress: Progress | None = None,
        **row_arguments: Any,
    ) -> Self:
        """Fit a model for each fold, and keep the one with the smallest bound.

        Parameters
        ----------
        X : anything with one item per row that the estimator takes
        y : array-like of shape (n,)
        cluster : array-like of shape (n,), optional
            The subject of each row. A subject's rows stay in one fold, and each subject counts equally.
        sample_weight : array-like of shape (n,), optional
            Weights for training, and for the risk that is certified.
        sample_costs : array-like of shape (n, K), optional
            The cost of each answer for each row, in the order of the sorted labels.
        progress : callable, optional
            Called as ``progress(done, total)`` at the start and after each fold.
        **row_arguments
            Further arguments of the estimator's ``fit`` with one value per row. ``groups`` is one, and also
            stands for ``cluster`` if that is not given.
        """
        if is_collection(X) or is_collection(y):
            from .partitioned.folds import certify_collections

            if row_arguments:
                raise ValueError(f"{min(row_arguments)} is not supported on Dask collections. Leave it out.")
            certify_collections(self, X, y, sample_weight, sample_costs, cluster, progress)
            return self
        claim, seed = Claim(self.delta, "upper", at_most=self.at_most), self._seed()
        offered = {"sample_weight": sample_weight, "sample_costs": sample_costs}
        check_same_order(X=X, y=y, cluster=cluster, **offered, **row_arguments)
        cluster = groups_among(row_arguments) if cluster is None else cluster
        X, y, *_ = indexable(X, as_target(y), sample_costs, *row_arguments.values())
        task = self._task(y, sample_costs)
        # Scoring one row finds a fault in the declarations before any time is spent on training.
        claim.check_requirement(task.losses(slice(1), task.y[:1], task.cap(ALL_ROWS)).scale)
        distinct = distinct_rows(X, task.y)
        sampling, unit = self._sampling(distinct, cluster, sample_weight)
        units = np.arange(len(y)) if sampling.cluster is None else sampling.cluster
        row_folds = assign_folds(units.max() + 1, self.folds, self.holdout, seed, unit)[units]

        arguments = route(self.estimator, **offered, cluster=sampling.cluster) | row_arguments
        trainer = FoldTrainer(seeded(self.estimator, seed), X, task, sampling, unit, arguments)
        fits = trainer.fit_all(row_folds, self.n_jobs, progress)

        certificate = self._deliver([fit.model for fit in fits], [fit.score for fit in fits], claim)
        mass = row_masses(sampling, len(y))
        self.best_constant_, baseline = task.best_constant(mass / mass.sum(), certificate.cap)
        repeats = int(len(y) - distinct.max() - 1) if cluster is None else None
        self.certificate_ = replace(certificate, baseline=baseline, identical_rows=repeats, seed=seed)
        self.row_folds_, self.held_out_predictions_ = row_folds, _in_row_order(fits, row_folds)
        return self

    @lazy_on_collections
    def predict(self, X: Any) -> NDArray:
        """The delivered model's predictions, clipped to ``target_range`` if one was declared."""
        check_is_fitted(self)
        predicted = self.estimator_.predict(X)
        return predicted if self.target_range is None else np.clip(predicted, *self.target_range)

    @available_if(_delegates("predict_proba"))
    @lazy_on_collections
    def predict_proba(self, X: Any) -> NDArray:
        """The delivered model's class probabilities. The certificate is about ``predict`` alone."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(_delegates("decision_function"))
    @lazy_on_collections
    def decision_function(self, X: Any) -> NDArray:
        """The delivered model's scores. The certificate is about ``predict`` alone."""
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    @scoring_collections
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy for a classifier and R² for a regressor, as scikit-learn's tools expect."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    @property
    def classes_(self) -> NDArray:
        """The labels that the delivered model was trained on."""
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        """The number of input columns."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> NDArray:
        """The names of the input columns, if they had any."""
        return self.estimator_.feature_names_in_

    def state(self) -> dict[str, Any]:
        """The delivered model, its settings and its certificates, for a model file."""
        check_is_fitted(self)
        settings = self.get_params(deep=False)
        return {
            "settings": {name: settings[name] for name in settings if name not in ("estimator", "n_jobs")},
            "model": self.estimator_,
            "certificate": self.certificate_.to_dict(),
            "best_constant": self.best_constant_,
            "source": self.source_,
            "best_fold": self.best_fold_,
            "fold_certificates": [bound and bound.to_dict() for bound in self.fold_certificates_],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild a fitted model from :meth:`state`."""
        certified = cls(clone(state["model"]), **state["settings"])
        certified.estimator_, certified.best_fold_ = state["model"], state["best_fold"]
        certified.certificate_ = Certificate.from_dict(state["certificate"])
        certified.best_constant_, certified.source_ = state["best_constant"], state["source"]
        certified.fold_certificates_ = [c and Certificate.from_dict(c) for c in state["fold_certificates"]]
        return certified

    def __sklearn_tags__(self) -> Tags:
        inner = get_tags(self.estimator)
        target_tags = replace(inner.target_tags, multi_output=False)
        classifier_tags = inner.classifier_tags and replace(inner.classifier_tags, multi_label=False)
        return replace(inner, target_tags=target_tags, classifier_tags=classifier_tags, transformer_tags=None)

    def _deliver(self, models: list[Any], scores: list[FoldScore], claim: Claim) -> Certificate:
        """Keep the model of the best fold, and return its certificate."""
        bounds = certify_folds(scores, claim)
        self.best_fold_, certificate = choose_fold(scores, bounds)
        self.estimator_, self.fold_certificates_ = models[self.best_fold_], bounds
        self.source_: dict[str, Any] = {}
        return certificate

    def _seed(self) -> int:
        if not (isinstance(self.random_state, Integral) and 0 <= self.random_state < 2**32):
            raise ValueError(
                "The seed (random_state) must be a whole number from 0 to 2**32 − 1, so that the certificate "
                f"can record it; got {self.random_state!r}."
            )
        return int(self.random_state)

    def _task(self, y: NDArray, sample_costs: Any) -> Task:
        check_trainable(self.estimator)
        if is_regressor(self.estimator):
            if any(option is not None for option in (self.costs, sample_costs, self.loss_range)):
                raise ValueError(
                    "Costs are for classification. For regression, declare a target range or a cap."
                )
            return Regression(as_numbers(y, "y"), self.loss, self.target_range, self.cap)
        if self.target_range is not None or self.cap is not None or self.loss != "absolute":
            raise ValueError("A target range, a cap and squared error are for regression. Leave them out.")
        if self.costs is not None and sample_costs is not None:
            raise ValueError("Give either costs or sample_costs, not both.")
        choices = self.costs, *settings_named(self.estimator, "costs").values()
        costs = next((choice for choice in choices if choice is not None), None)
        return Classification(y, costs, sample_costs, self.loss_range)

    def _sampling(self, distinct: NDArray, cluster: Any, sample_weight: Any) -> tuple[Sampling, str]:
        if self.duplicates not in ("independent", "cluster"):
            raise ValueError(f"duplicates must be 'independent' or 'cluster'; got {self.duplicates!r}.")
        copies = self.duplicates == "cluster"
        if copies and cluster is not None:
            raise ValueError(
                "Cluster either by subject or by duplicates, not both. Copies of a row that have the same "
                "subject already stay together."
            )
        limits = self.max_cluster_size, sample_weight, self.max_weight
        sampling = Sampling.declare(distinct, distinct if copies else cluster, *limits)
        return sampling, "distinct row" if copies else "row" if cluster is None else "cluster"


def _in_row_order(fits: list[FoldFit], row_folds: NDArray) -> NDArray:
    by_fold = np.argsort(row_folds[row_folds >= 0], kind="stable")
    return np.concatenate([fit.predicted for fit in fits])[np.argsort(by_fold)]
