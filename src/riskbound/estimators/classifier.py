"""Classification by regularised empirical risk minimisation."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from riskbound.arrays import Array, Rows
from riskbound.certificates.costs import cost_matrix
from riskbound.estimators.base import DEFAULT_ALPHA, ERMEstimator, counted_rows
from riskbound.estimators.decisions import DecisionRule, cost_route
from riskbound.estimators.inputs import finite_numbers, row_weights, target_column
from riskbound.estimators.partitioned.answers import lazy_on_collections, scoring_collections
from riskbound.estimators.targets import Labels, encode_labels, from_one_hot
from riskbound.losses import MarginLoss, MulticlassLoss
from riskbound.losses.names import classification_loss, loss_from_state, loss_state


def _has_probabilities(model: "ERMClassifier") -> bool:
    if model.__sklearn_is_fitted__():
        available = model._rule.has_probabilities
    else:
        loss = classification_loss(model.loss)
        route = cost_route(loss, model.cost_route, model.costs is not None, per_row=False)
        available = DecisionRule(loss, route).has_probabilities
    if not available:
        raise AttributeError(
            "Probabilities need a proper loss, such as 'logistic', with no costs inside the surrogate."
        )
    return True


class ERMClassifier(ClassifierMixin, ERMEstimator):
    """A classifier that minimises the weighted mean loss plus ``alpha`` times a penalty.

    Parameters
    ----------
    loss : str, MarginLoss or MulticlassLoss, default="logistic"
        Also "hinge", "squared_hinge", "squared", "exponential", "sigmoid", "perceptron" and
        "multiclass_hinge". With more than two classes a margin loss takes a multiclass form: see ``loss_``.
    penalty : {"l2", "l1", "elasticnet", "l0"}, default="l2"
        ‖w‖², ‖w‖₁, ``l1_ratio``·‖w‖₁ + (1 − ``l1_ratio``)·‖w‖², or the number of non-zeros.
    alpha : float or "auto", default=1e-4
        The penalty's strength. "auto" chooses it, or the number of trees, on held-out training rows.
    l1_ratio : float, default=0.5
    radius : float, optional
        Minimise the mean loss subject to penalty ≤ ``radius`` instead. ``alpha`` is then unused.
    space : str, Space, transformer or function, default="linear"
        Also "polynomial", "rbf", "laplacian", "polynomial_kernel", "rbf_network", "network" and "trees".
        "auto" chooses among linear models, kernels and trees on held-out training rows.
    costs : array-like or dict, optional
        ``costs[i, k]`` is the cost of predicting class k when the truth is class i, in the order of the
        sorted labels; or ``{(truth, prediction): cost}``.
    cost_route : {"auto", "probabilities", "surrogate"}, default="auto"
        Predict the least expected cost under fitted probabilities, or put the costs in the loss.
    fit_intercept : bool, default=True
        The intercept is never penalised.
    standardize : bool, default=False
        Penalise as if each numeric column had unit variance. A linear ``coef_`` stays in the caller's units.
    encode : {"auto", "always"}, default="auto"
        Whether a data frame goes through `TableEncoder` only if it holds more than numbers or has missing
        values, or always, which also sets identifiers aside and finds columns by name.
    tol : float, optional
        The target for (objective − minimum) / objective: 1e-6 for smooth losses, 1e-4 for kinked ones.
    max_iter : int, optional
    n_jobs : int, optional
        Threads to use. By default, as many as BLAS may.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels of the rows with positive weight.
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    objective_ : float
        For trees and networks, the mean loss alone.
    gap_ : float
        A proven upper bound on ``objective_`` less the minimum, or NaN where there is no proof.
    alpha_ : float or None
    loss_ : Loss
        The loss that was minimised.
    space_ : Space
        The fitted space.
    candidates_ : list of Candidate
        How each candidate of ``space="auto"`` did.
    encoder_ : TableEncoder or None
    scaling_ : Scaling or None
        What ``standardize`` does to the columns before a non-linear space reads them.
    n_iter_ : int
    engine_ : str

    Examples
    --------
    >>> model = ERMClassifier(alpha=1 / 12).fit([[0], [1], [2], [3], [4], [5]], list("nnynyy"))
    >>> model.predict([[0.5], [4.5]]).tolist()
    ['n', 'y']
    """

    def __init__(
        self,
        loss: Any = "logistic",
        penalty: str = "l2",
        alpha: float | str = DEFAULT_ALPHA,
        *,
        l1_ratio: float = 0.5,
        radius: float | None = None,
        space: Any = "linear",
        costs: Any = None,
        cost_route: str = "auto",
        fit_intercept: bool = True,
        standardize: bool = False,
        encode: str = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.radius = radius
        self.space = space
        self.costs = costs
        self.cost_route = cost_route
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.encode = encode
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, sample_costs: Any = None, cluster: Any = None
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix, data frame or Dask collection of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,)
            Any labels. One-hot rows stand for the labels 0, 1, 2 and so on.
        sample_weight : array-like of shape (n_rows,), optional
        sample_costs : array-like of shape (n_rows, n_classes), optional
            The cost of each prediction for each row, in the order of the sorted labels.
        cluster : array-like of shape (n_rows,), optional
            The subject of each row. "auto" settings hold out whole subjects.
        """
        if self._fit_on_dask(X, y, sample_weight, sample_costs, cluster):
            return self
        loss = classification_loss(self.loss)
        recipe = self._recipe(loss)
        route = cost_route(loss, self.cost_route, self.costs is not None, sample_costs is not None)
        X = self._fit_columns(X)
        y, weights = target_column(from_one_hot(y), X.shape[0]), row_weights(sample_weight, X.shape[0])
        labels, kept = self._fit_labels(loss, route, y, weights, sample_costs)
        self._train(recipe, X, labels, kept, cluster)
        return self

    @lazy_on_collections
    def decision_function(self, X: Any) -> Array:
        """The score of each class. For two classes, one score, which is positive for ``classes_[1]``."""
        scores = self._scores(X)
        return self._shaped(scores.T)[0] if len(self.classes_) == 2 else scores

    @lazy_on_collections
    def predict(self, X: Any) -> Array:
        """The label with the highest score or, with costs, the one that is expected to cost least."""
        scores = self._scores(X)
        return self.classes_[self._rule.decide(scores)]

    @available_if(_has_probabilities)
    @lazy_on_collections
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, through the loss's link."""
        scores = self._scores(X)
        return self._rule.probabilities(scores)

    score = scoring_collections(ClassifierMixin.score)

    @property
    def loss_(self) -> MarginLoss | MulticlassLoss:
        """The loss that was minimised."""
        self._check_fitted()
        return self._rule.loss

    def state(self) -> dict[str, Any]:
        state = super().state()
        if not isinstance(self.costs, dict | None):
            state["settings"]["costs"] = self._all_costs
        rule = {"loss": loss_state(self.loss_), "route": self._rule.route, "costs": self._rule.costs}
        return state | {"classes": self.classes_, "rule": rule}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model, rule = super().from_state(state), state["rule"]
        model.classes_, model._all_costs = state["classes"], state["settings"]["costs"]
        model._rule = DecisionRule(
            classification_loss(loss_from_state(rule["loss"])), rule["route"], rule["costs"]
        )
        return model

    def _fit_labels(
        self, loss: MarginLoss | MulticlassLoss, route: str | None, y: Array, weights: Array, row_costs: Any
    ) -> tuple[Labels, Rows]:
        """Settle the classes and the decision rule. Return the rows that count, with their targets."""
        classes, codes = encode_labels(y)
        costs = self._all_costs = None if self.costs is None else cost_matrix(self.costs, classes)
        if row_costs is not None:
            row_costs = finite_numbers(row_costs, "sample_costs")
            if row_costs.shape != (len(y), len(classes)):
                raise ValueError(
                    f"sample_costs has shape {row_costs.shape}. Give a row for each of the {len(y):,} rows, "
                    f"and a column for each of the {len(classes)} sorted labels."
                )
        kept = counted_rows(weights)
        if not isinstance(kept, slice):
            present, codes = np.unique(codes[kept], return_inverse=True)
            classes, weights = classes[present], weights[kept]
            costs = None if costs is None else costs[np.ix_(present, present)]
            row_costs = None if row_costs is None else row_costs[np.ix_(kept, present)]
        if len(classes) < 2:
            raise ValueError(
                f"The rows with positive weight have only one class, {classes.tolist()[0]!r}. "
                "Add rows of at least one other class."
            )
        self.classes_, self._rule = classes, DecisionRule.of(loss, len(classes), route, costs)
        row_costs = row_costs if costs is None else costs[codes]
        if row_costs is not None and (row_costs == row_costs[:, :1]).all():
            raise ValueError(
                "Every prediction costs the same, so there is nothing to learn. Check the costs."
            )
        return Labels(codes, weights, self._rule.loss, len(classes), self._rule, row_costs), kept

    def _shaped(self, values: Array) -> Array:
        # A multiclass loss gives two classes the scores (−f, f).
        return (values[1:] - values[:1]) / 2 if len(values) == 2 else values
