"""Regression by regularised empirical risk minimisation."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from riskbound.arrays import Array
from riskbound.estimators.base import DEFAULT_ALPHA, ERMEstimator, counted_rows
from riskbound.estimators.inputs import finite_numbers, row_weights, target_column
from riskbound.estimators.partitioned.answers import lazy_on_collections, scoring_collections
from riskbound.estimators.targets import Numbers
from riskbound.losses import ResidualLoss
from riskbound.losses.names import regression_loss


class ERMRegressor(RegressorMixin, ERMEstimator):
    """A regressor that minimises the weighted mean loss plus ``alpha`` times a penalty.

    The other parameters and attributes are those of `ERMClassifier`, without the classes and costs.

    Parameters
    ----------
    loss : str or ResidualLoss, default="squared"
        Also "absolute", "huber", "quantile" and "power", or an object such as ``losses.Quantile(0.8)``.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float

    Examples
    --------
    >>> model = ERMRegressor(alpha=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(6).tolist()
    [7.0]
    """

    def __init__(
        self,
        loss: Any = "squared",
        penalty: str = "l2",
        alpha: float | str = DEFAULT_ALPHA,
        *,
        l1_ratio: float = 0.5,
        radius: float | None = None,
        space: Any = "linear",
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
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.encode = encode
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, cluster: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix, data frame or Dask collection of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
        cluster : array-like of shape (n_rows,), optional
            The subject of each row. "auto" settings hold out whole subjects.
        """
        if self._fit_on_dask(X, y, sample_weight, None, cluster):
            return self
        loss = regression_loss(self.loss)
        recipe = self._recipe(loss)
        X = self._fit_columns(X)
        y, weights = finite_numbers(target_column(y, X.shape[0]), "y"), row_weights(sample_weight, X.shape[0])
        kept = counted_rows(weights)
        self._train(recipe, X, Numbers(y[kept], weights[kept], loss), kept, cluster)
        return self

    @lazy_on_collections
    def predict(self, X: Any) -> Array:
        """The fitted function at each row."""
        return self._scores(X)[:, 0]

    score = scoring_collections(RegressorMixin.score)

    @property
    def loss_(self) -> ResidualLoss:
        """The loss that was minimised."""
        self._check_fitted()
        return regression_loss(self.loss)

    def _shaped(self, values: Array) -> Any:
        return values[0]
