"""Named metrics: from truths and predictions to the rows that count, and the loss or score of each."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from ..tables.names import fold, listed, number_key, quoted
from . import evaluation
from .columns import Groups, encode, name_labels
from .costs import cost_matrix
from .evaluation import Labels, RowLosses, Scale

Metric = Literal[
    "error", "accuracy", "cost", "sensitivity", "specificity", "precision", "recall",
    "absolute", "squared", "brier",
]  # fmt: skip
REGRESSION_POWERS = {"absolute": 1, "squared": 2}
_CLASS_METRICS = ("sensitivity", "specificity", "precision", "recall")
_USED_BY = {
    "costs": ("cost",),
    "positive": (*_CLASS_METRICS, "brier"),
    "target_range": tuple(REGRESSION_POWERS),
    "cap": tuple(REGRESSION_POWERS),
}


@dataclass(frozen=True)
class Measured:
    """A metric's value on every row.

    Attributes
    ----------
    counted : ndarray of bool or None
        The rows that the metric is about, if not all.
    per_class : (names, places) or None
        The class of each row, where each class gets a bound of its own.
    baseline : float or None
        The metric of the best constant answer.
    """

    rows: RowLosses
    counted: NDArray[np.bool_] | None = None
    per_class: Groups | None = None
    baseline: float | None = None


def choose_metric(metric: str | None, wants_score: bool = False, **options: Any) -> str:
    """The metric named, or else the one that the options imply. Options that it would ignore are refused."""
    given = [name for name in _USED_BY if options.get(name) is not None]
    if metric is None:
        implied = [_USED_BY[name][0] for name in given if name != "positive"]
        metric = implied[0] if implied else "accuracy" if wants_score else "error"
    if metric not in get_args(Metric):
        raise ValueError(f"metric must be one of {', '.join(get_args(Metric))}; got {metric!r}.")
    for name in given:
        if metric not in _USED_BY[name]:
            raise ValueError(
                f"The metric {metric!r} has no use for {name}. Leave it out, or choose a metric that has: "
                f"{', '.join(_USED_BY[name])}."
            )
    if metric == "cost" and "costs" not in given:
        raise ValueError("The metric 'cost' needs the costs of the decisions.")
    return metric


def measure(
    y_true: Any,
    y_pred: Any,
    metric: str,
    *,
    costs: Any = None,
    positive: Any = None,
    classes: Any = None,
    target_range: Any = None,
    cap: float | None = None,
) -> Measured:
    """Evaluate a metric row by row. The arguments are those of :func:`riskbound.certify`."""
    if metric in REGRESSION_POWERS:
        power = REGRESSION_POWERS[metric]
        return Measured(evaluation.distance(y_true, y_pred, power=power, target_range=target_range, cap=cap))
    scored = np.ndim(y_pred) == 2 and np.shape(y_pred)[1] > 1
    if scored and classes is None and hasattr(y_pred, "columns"):
        classes = list(y_pred.columns) if set(y_pred.columns) >= set(encode(y_true, "y_true")[0]) else None
    if metric == "brier":
        return Measured(evaluation.brier(y_true, y_pred, classes, positive))
    labels = (evaluation.top_labels if scored else evaluation.pair_labels)(y_true, y_pred, classes)
    if classes is None and not scored:
        check_comparable(labels)
    if metric in _CLASS_METRICS:
        return _class_metric(labels, metric, positive, declared=classes is not None)
    shares = np.bincount(labels.truth, minlength=len(labels.classes)) / len(labels.truth)
    if metric == "cost":
        baseline = float((shares @ cost_matrix(costs, labels.classes)).min())
        return Measured(labels.costs(costs), baseline=baseline)
    if metric == "error":
        return Measured(labels.errors(), baseline=float(1 - shares.max()))
    return Measured(_score(labels.truth == labels.predicted, metric), baseline=float(shares.max()))


def check_comparable(labels: Labels) -> None:
    """Refuse predictions that would be counted as errors only for the way in which they are written."""
    true, predicted = (labels.present(places) for places in (labels.truth, labels.predicted))
    strangers = sorted(set(predicted).difference(true), key=repr)
    remedy = "Write both columns alike or, if they really differ, declare all the classes."
    fractions = [label for label in strangers if isinstance(label, float) and not label.is_integer()]
    if fractions:
        raise ValueError(
            f"Predictions such as {fractions[0]:g} look like scores, not labels. Turn them into labels, or "
            "choose the metric 'brier' for probabilities, or 'absolute' or 'squared' for regression."
        )
    if len(strangers) == len(predicted):
        raise ValueError(
            f"The predicted labels ({_typed(predicted)}) share no value with the true ones ({_typed(true)}). "
            f"{remedy}"
        )
    if twins := lookalikes(true, strangers):
        label, twin = twins.popitem()
        raise ValueError(
            f"The predicted label {_typed([label])} looks like the true label {_typed([twin])}, but would "
            f"count as an error. {remedy}"
        )


def lookalikes(true: list, predicted: list) -> dict:
    """Map each predicted label to the true one from which it differs only in case, spacing or notation."""
    known = set(true)
    strangers = [label for label in predicted if label not in known]
    by_meaning = {_meaning(label): label for label in true} if strangers else {}
    return {label: by_meaning[key] for label in strangers if (key := _meaning(label)) in by_meaning}


def _meaning(label: Any) -> object:
    text = fold(str(label))
    return number_key({"true": "1", "false": "0"}.get(text, text))


def _typed(labels: list) -> str:
    """Labels for a message, in which 1 must not look like "1"."""
    return ("" if isinstance(labels[0], str) else f"of type {type(labels[0]).__name__}: ") + listed(labels)


def _score(right: NDArray[np.bool_], quantity: str) -> RowLosses:
    return RowLosses(right.astype(float), Scale(quantity=quantity, percent=True, higher_is_better=True))


def _class_metric(labels: Labels, metric: str, positive: Any, declared: bool) -> Measured:
    given = labels.predicted if metric == "precision" else labels.truth
    several = len(labels.present(labels.truth)) > 2
    if positive is None and (metric == "recall" or (metric == "precision" and several)):
        # A label that is never true has no recall, unless it was declared to be a class.
        kept = np.arange(len(labels.classes)) if declared or metric == "precision" else np.unique(given)
        names = name_labels([labels.classes[place] for place in kept])
        rows = _score(labels.truth == labels.predicted, metric)
        return Measured(rows, per_class=(names, np.searchsorted(kept, given)))
    place = evaluation.positive_place(labels.classes, positive)
    name = quoted(labels.classes[place] if place >= 0 else 1)
    rows = _score((labels.truth == place) == (labels.predicted == place), f"{metric} (positive class {name})")
    about = {"precision": "predicted to be in", "specificity": "truly outside"}.get(metric, "truly in")
    scale = replace(rows.scale, assumptions=(f"Only the rows {about} the class {name} count.",))
    return Measured(RowLosses(rows.values, scale), counted=(given == place) != (metric == "specificity"))
