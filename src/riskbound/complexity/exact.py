"""Exact minimisation of the 0-1 loss, over classes small enough to search."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from .cuts import Rule
from .families import family
from .restrictions import Floats


def minimise_error(
    predictions: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> tuple[int, float]:
    """The first row of a table of predicted labels with the least 0-1 loss, and that loss.

    Parameters
    ----------
    predictions : array of shape (n_functions, n_points)
    y : array of shape (n_points,)
    sample_weight : array of shape (n_points,), optional

    Examples
    --------
    >>> minimise_error([[0, 0, 0, 0], [0, 1, 1, 1]], [0, 0, 1, 1])
    (1, 0.25)
    """
    table, labels = np.asarray(predictions), np.asarray(y)
    if table.ndim != 2 or table.size == 0 or table.shape[1:] != labels.shape:
        raise ValueError(
            f"predictions must have shape (n_functions, n_points) and y (n_points,); "
            f"got {table.shape} and {labels.shape}."
        )
    if np.any(labels != labels):
        raise ValueError("y holds NaN: remove those rows, or label them.")
    right = table == labels
    if not right.any() and not set(table.ravel().tolist()) & set(labels.tolist()):
        raise ValueError("The predictions share no label with y: write both with the same labels.")
    weights = _weights(sample_weight, len(labels))
    errors = np.einsum("ij,j->i", ~right, weights) / weights.sum()
    best = int(np.argmin(errors))
    return best, float(errors[best])


class ExactClassifier(ClassifierMixin, BaseEstimator):
    """The member of a small class that makes the fewest training errors.

    Parameters
    ----------
    hypotheses : str or list of callables
        "stumps"; on one feature, "thresholds", "signed_thresholds" or "intervals", which predict
        ``classes_[1]`` above the threshold or inside the interval. These take one sort of each column. Or a
        finite class: functions from ``X`` to labels, such as ``model.predict``, fixed before these rows.

    Attributes
    ----------
    rule_ : Rule or callable
        The minimiser. A `Rule` has ``feature``, ``low``, ``high`` and ``inside``.
    empirical_risk_ : float
        Its weighted training error, which is the least in the class.
    """

    def __init__(self, hypotheses: str | Sequence[Callable[[Any], ArrayLike]] = "stumps") -> None:
        self.hypotheses = hypotheses

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search the whole class."""
        if isinstance(self.hypotheses, str):
            X, labels = validate_data(self, X, y, dtype=np.float64)
        else:
            labels = column_or_1d(y)
            check_consistent_length(X, labels)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        weights = _weights(sample_weight, len(labels))
        self.rule_: Any
        if isinstance(self.hypotheses, str):
            self.rule_ = self._best_cut(self.hypotheses, X, labels, weights)
            self.empirical_risk_ = float(np.average(self._labels(X) != labels, weights=weights))
        else:
            functions = list(self.hypotheses)
            if not functions or not all(map(callable, functions)):
                raise ValueError(
                    "A finite class is a list of functions from X to labels, like model.predict."
                )
            table = np.array([np.ravel(function(X)) for function in functions])
            best, self.empirical_risk_ = minimise_error(table, labels, sample_weight=weights)
            self.rule_ = functions[best]
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The labels that the minimiser gives."""
        check_is_fitted(self, "rule_")
        if isinstance(self.rule_, Rule):
            return self._labels(validate_data(self, X, dtype=np.float64, reset=False))
        return np.ravel(self.rule_(X))

    def state(self) -> dict[str, Any]:
        """The fitted rule as plain values and arrays."""
        check_is_fitted(self, "rule_")
        if not isinstance(self.rule_, Rule):
            raise ValueError("A class of Python functions cannot be saved: a model file never holds code.")
        return {
            "hypotheses": self.hypotheses,
            "classes": self.classes_.tolist(),
            "n_features": self.n_features_in_,
            "feature_names": list(getattr(self, "feature_names_in_", [])),
            "feature": self.rule_.feature,
            "edges": np.array([self.rule_.low, self.rule_.high]),
            "inside": self.rule_.inside,
            "empirical_risk": self.empirical_risk_,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        model = cls(state["hypotheses"])
        model.classes_, model.n_features_in_ = np.array(state["classes"]), state["n_features"]
        if state["feature_names"]:
            model.feature_names_in_ = np.array(state["feature_names"], dtype=object)
        low, high = state["edges"].tolist()
        model.rule_ = Rule(state["feature"], low, high, state["inside"])
        model.empirical_risk_ = state["empirical_risk"]
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = not isinstance(self.hypotheses, str)
        tags.classifier_tags.poor_score = True
        return tags

    def _best_cut(self, name: str, points: Floats, labels: NDArray[Any], weights: Floats) -> Rule:
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported by {name}, and y has {len(self.classes_)} classes. "
                "Use ERMClassifier, or one class against the rest."
            )
        kept = weights > 0  # a row of no weight must not move a cut
        signed = np.where(labels == self.classes_[-1], weights, -weights)
        return family(name).restrict(points[kept]).best_rule(signed[kept])  # type: ignore[attr-defined]

    def _labels(self, points: Floats) -> NDArray[Any]:
        return self.classes_[np.where(self.rule_(points) > 0, -1, 0)]


def _weights(sample_weight: ArrayLike | None, n: int) -> Floats:
    weights = np.ones(n) if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n,) or not (np.all(weights >= 0) and 0 < weights.sum() < np.inf):
        raise ValueError(f"sample_weight must hold {n} finite weights, none negative and not all zero.")
    return weights
