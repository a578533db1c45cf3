"""Structural risk minimisation: choose among nested classes by their bounds, with no held-out rows."""

import math
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted

from riskbound.arrays import Array, refuse_collection
from riskbound.certificates import Certificate
from riskbound.complexity.claims import Claim
from riskbound.complexity.comparison import OTHERWISE, aligned, term_cells
from riskbound.complexity.reading import NotApplicable
from riskbound.estimators.folds import distinct_rows
from riskbound.estimators.inputs import is_frame, target_column
from riskbound.estimators.structures import Level, nested_classes
from riskbound.estimators.targets import from_one_hot
from riskbound.inequalities import split_delta
from riskbound.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _offers(method: str) -> Any:
    def check(model: "SRMClassifier") -> bool:
        searcher = getattr(model, "estimator_", model.estimator)
        return searcher is None or hasattr(searcher, method)

    return available_if(check)


class SRMClassifier(ClassifierMixin, BaseEstimator):
    """Fits one model in each of some nested classes, and keeps the one whose uniform bound is least.

    The classes share ``delta``, so their bounds hold together and the least certifies the chosen model. All
    rows are used for training. The classes must not depend on those rows, so X must already be numbers.

    Parameters
    ----------
    structure : {"degree", "radius", "sparsity"} or list, default="degree"
        Polynomials by degree; balls by the bound on the penalty, as in ``ERMClassifier(radius=...)``; or
        linear rules by their number of features. Or your own classes, each of which is an estimator that
        `uniform_bounds` can read, a pair (estimator, VC dimension), or a name such as "stumps".
    levels : increasing numbers, optional
        The degrees, radii or numbers of features, all of which are fitted. The default is a long fixed list,
        which is left as soon as no later class can win, or the monomials would pass 2 GB.
    estimator : ERMClassifier, optional
        The other settings of each fit, such as the loss, the penalty "l1" or a kernel.
    prior : array-like, optional
        A positive weight for each class, by which they share ``delta``. Equal by default.
    delta : float, default=0.05

    Attributes
    ----------
    estimator_ : estimator
        The chosen model, which makes the predictions.
    certificate_ : Certificate
    table_ : dict of ndarray
        The columns "class", "delta", "empirical_risk", "penalty" and "bound", with an entry for each class
        that was fitted. For a ball the empirical risk is that of the ramp loss. Bounds are not clipped.
    best_index_ : int
        The chosen entry of ``table_``.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-1, 1, size=(5000, 2))
    >>> model = SRMClassifier("degree").fit(X, (X**2).sum(axis=1) < 0.6)
    >>> model.estimator_.space
    Polynomial()
    """

    def __init__(
        self,
        structure: Any = "degree",
        levels: Any = None,
        *,
        estimator: Any = None,
        prior: Any = None,
        delta: float = 0.05,
    ) -> None:
        self.structure = structure
        self.levels = levels
        self.estimator = estimator
        self.prior = prior
        self.delta = delta

    def fit(self, X: Any, y: Any) -> Self:
        """Fit each class to all rows, and choose one."""
        self.__dict__.pop("estimator_", None)  # a refit that fails must not keep the old certificate
        refuse_collection(X, "X")
        X = X if is_frame(X) else check_array(X, accept_sparse="csr", estimator=self, input_name="X")
        y = target_column(from_one_hot(y), X.shape[0])
        classes = nested_classes(self.structure, self.levels, self.estimator, *X.shape)
        may_stop = isinstance(self.structure, str) and self.levels is None
        self._names: list[str] = []
        self._bounds: list[Certificate] = []
        self._delta = self.delta
        least, floor, width = math.inf, 0.0, 1.0
        for level, delta in zip(classes, self._shares(len(classes)), strict=True):
            hopeless = max(floor, width * level.least_penalty) >= min(least, width)
            if may_stop and self._bounds and (hopeless or level.too_large):
                break
            model, bound = _fit_level(level, X, y, delta)
            if sum(bound.terms.values()) < least:
                least, chosen, self.best_index_ = sum(bound.terms.values()), model, len(self._bounds)
            self._names.append(level.name)
            self._bounds.append(bound)
            floor, width = bound.terms["capacity"], bound.loss_range[1] - bound.loss_range[0]
        repeats = int(len(y) - distinct_rows(X, y).max() - 1)
        self._bounds[self.best_index_] = replace(self._bounds[self.best_index_], identical_rows=repeats)
        self.estimator_ = chosen
        return self

    @property
    def certificate_(self) -> Certificate:
        check_is_fitted(self)
        name, bound = self._names[self.best_index_], self._bounds[self.best_index_]
        choice = f"The list of classes was fixed beforehand, and the bound pays for choosing {name} from it."
        return replace(
            bound, delta=self._delta, method=f"srm, {bound.method}", assumptions=(*bound.assumptions, choice)
        )

    @property
    def table_(self) -> dict[str, Array]:
        check_is_fitted(self)
        bounds = self._bounds
        fit = np.array([bound.terms["fit"] for bound in bounds])
        penalty = np.array([bound.terms["capacity"] + bound.terms["confidence"] for bound in bounds])
        return {
            "class": np.array(self._names),
            "delta": np.array([bound.delta for bound in bounds]),
            "empirical_risk": fit,
            "penalty": penalty,
            "bound": fit + penalty,
        }

    @property
    def classes_(self) -> Array:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.estimator_.feature_names_in_

    def predict(self, X: Any) -> Array:
        """The chosen model's labels."""
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @_offers("decision_function")
    def decision_function(self, X: Any) -> Array:
        """The chosen model's scores."""
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    @_offers("predict_proba")
    def predict_proba(self, X: Any) -> Array:
        """The chosen model's class probabilities. The certificate is about ``predict`` alone."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    def summary(self) -> str:
        """The certificate's sentence, and the table with the chosen class marked."""
        certificate = self.certificate_
        rows = [[name, *term_cells(bound), ""] for name, bound in zip(self._names, self._bounds, strict=True)]
        rows[self.best_index_][-1] = "chosen"
        return f"{certificate}\n{aligned([['class', *certificate.terms, 'bound', ''], *rows])}"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each class's empirical risk, penalty and bound, and mark the chosen class."""
        table, certificate, ax = self.table_, self.certificate_, style.axes(ax)
        positions = np.arange(len(table["class"]))
        for index, column in enumerate(("bound", "empirical_risk", "penalty")):
            ax.plot(positions, table[column], marker=".", label=column.replace("_", " "), **style.line(index))
        best = (self.best_index_, table["bound"][self.best_index_])
        ax.plot(*best, "o", markersize=11, fillstyle="none", color=style.BLACK, label="chosen")
        if table["bound"].max() >= certificate.loss_range[1]:
            ax.axhline(certificate.loss_range[1], color=style.GREY, linestyle=":", label="vacuous above")
        ax.set_xticks(positions, map(style.literal, table["class"]), rotation=30, ha="right")
        ax.set_ylim(bottom=min(0, certificate.loss_range[0]))
        return style.finish(ax, "class", certificate.quantity, "Structural risk minimisation")

    def state(self) -> dict[str, Any]:
        """The chosen model and the table, for a model file. A list of your own classes is not kept."""
        check_is_fitted(self)
        return {
            "structure": self.structure if isinstance(self.structure, str) else None,
            "levels": None if self.levels is None else np.asarray(self.levels).tolist(),
            "prior": None if self.prior is None else np.asarray(self.prior).tolist(),
            "delta": self._delta,
            "has_template": self.estimator is not None,
            "estimator": self.estimator_,
            "names": self._names,
            "bounds": [bound.to_dict() for bound in self._bounds],
            "best_index": self.best_index_,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild a fitted model from `state`."""
        model = cls(state["structure"], state["levels"], prior=state["prior"], delta=state["delta"])
        model.estimator_, model.best_index_ = state["estimator"], state["best_index"]
        model._delta, model._names = state["delta"], state["names"]
        model._bounds = [Certificate.from_dict(bound) for bound in state["bounds"]]
        if state["has_template"]:
            model.estimator = clone(model.estimator_)
            if model.structure == "degree":
                model.estimator.set_params(space="linear")
        return model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _shares(self, count: int) -> Array:
        if self.prior is not None and (
            np.shape(self.prior) != (count,) or not np.all(np.greater(self.prior, 0))
        ):
            raise ValueError(f"prior must hold a positive weight for each of the {count} classes.")
        return split_delta(self.delta, count if self.prior is None else self.prior)


def _fit_level(level: Level, X: Any, y: Array, delta: float) -> tuple[Any, Certificate]:
    with warnings.catch_warnings():
        # Separating the rows leaves the surrogate without a minimiser, but is all that the bound asks for.
        warnings.filterwarnings("ignore", "No minimiser exists", ConvergenceWarning)
        model = level.estimator.fit(X, y)
    try:
        return model, level.certify(model, X, y, Claim(delta))
    except NotApplicable as reason:
        raise ValueError(f"The class '{level.name}' has no uniform bound. {reason} {OTHERWISE}") from None
