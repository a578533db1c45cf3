"""Letting a fitted model's methods take Dask collections. Nothing here imports Dask until one is given."""

import copy
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from riskbound.arrays import Array, is_collection

Method = TypeVar("Method", bound=Callable[..., Any])


def lazy_on_collections(method: Method) -> Method:
    """Make `predict`, `predict_proba` or `decision_function` answer a collection with a lazy one."""

    @wraps(method)
    def answer(model: Any, X: Any) -> Any:
        if not is_collection(X):
            return method(model, X)
        from riskbound.distributed.collections import answer_lazily

        check_is_fitted(model)
        classes, name = getattr(model, "classes_", None), method.__name__
        frozen = copy.copy(model)  # a later fit must not change answers that are yet to be computed
        return answer_lazily(partial(_answer, frozen, name), X, _blank(name, classes), classes)

    return cast(Method, answer)


def scoring_collections(method: Method) -> Method:
    """Make `score` add up the accuracy or R² over the partitions of collections."""

    @wraps(method)
    def score(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        if not (is_collection(X) or is_collection(y)):
            return method(model, X, y, sample_weight)
        from riskbound.estimators.partitioned.scores import accuracy, determination

        check_is_fitted(model)
        return (accuracy if is_classifier(model) else determination)(model, X, y, sample_weight)

    return cast(Method, score)


def _answer(model: Any, name: str, X: Any) -> Array:
    return getattr(model, name)(X)


def _blank(method: str, classes: Array | None) -> Array:
    """The answer for no rows."""
    if classes is None or (method == "decision_function" and len(classes) == 2):
        return np.zeros(0)
    return classes[:0] if method == "predict" else np.zeros((0, len(classes)))
