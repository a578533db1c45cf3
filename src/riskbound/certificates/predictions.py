"""Certify a model from its predictions."""

from dataclasses import replace
from typing import Any

import numpy as np

from .bounds import certify_samples, check_group_count, group_rows, summarise
from .certificate import Certificate
from .claims import Claim
from .columns import Groups, check_same_order
from .metrics import Metric, choose_metric, measure
from .samples import Sampling


def certify(
    y_true: Any,
    y_pred: Any,
    *,
    metric: Metric | None = None,
    costs: Any = None,
    positive: Any = None,
    classes: Any = None,
    target_range: tuple[float, float] | None = None,
    cap: float | None = None,
    delta: float = 0.05,
    side: str | None = None,
    method: str = "gaffke",
    by: Any = None,
    cluster: Any = None,
    max_cluster_size: int | None = None,
    sample_weight: Any = None,
    max_weight: float | None = None,
    at_most: float | None = None,
    at_least: float | None = None,
) -> Certificate:
    """Bound a metric of any model, from its predictions on rows that played no part in making it.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        The true labels or targets. Regression also takes vectors, and measures Euclidean distance.
    y_pred : array-like of shape (n,) or (n, K)
        Predicted labels or numbers, or a probability for each class, of which the first greatest decides.
    metric : str, optional
        ``"error"``, ``"accuracy"``, ``"cost"``, ``"sensitivity"``, ``"specificity"``, ``"precision"``,
        ``"recall"``, ``"absolute"``, ``"squared"`` or ``"brier"``. The default is the error;
        but the cost with ``costs``, the absolute error with ``target_range`` or ``cap``, and the accuracy
        with ``at_least`` alone.
    costs : dict or array-like of shape (K, K), optional
        ``{(truth, prediction): cost}``, or a matrix with a row for each true class.
    positive : label, optional
        The class that a class metric is about; 1 or True by default, where the labels are binary. Without
        it, recall is bounded for every class, in ``groups``, and so is precision among three or more.
    classes : sequence, optional
        Every class, in the order of the columns of ``y_pred`` or ``costs``. By default, the sorted labels.
    target_range : (float, float), optional
        For regression, the range in which every target must lie. Predictions are clipped to it.
    cap : float, optional
        For regression with no such range, the value at which each loss is capped.
    delta, side, method, by, cluster, max_cluster_size, sample_weight, max_weight, at_most, at_least
        As in :func:`riskbound.bound`.

    Examples
    --------
    >>> certify([1] * 40 + [0] * 60, [1] * 42 + [0] * 58, metric="sensitivity").interval()
    'at least 92.7%'
    """
    claim = Claim(delta, side, method, at_most, at_least)
    options = {"costs": costs, "positive": positive, "target_range": target_range, "cap": cap}
    name = choose_metric(metric, claim.wants_score, **options)
    check_same_order(y_true=y_true, y_pred=y_pred, by=by, cluster=cluster, sample_weight=sample_weight)
    measured = measure(y_true, y_pred, name, classes=classes, **options)
    values = measured.rows.values
    sampling = Sampling.declare(values, cluster, max_cluster_size, sample_weight, max_weight)
    groups = crossed(group_rows(by, values), measured.per_class)
    if (counted := measured.counted) is not None:
        values, sampling = values[counted], sampling.take(counted)
        groups = groups and (groups[0], groups[1][counted])
    certificate = certify_samples(claim, measured.rows.scale, *summarise(values, sampling, groups))
    if measured.per_class:
        return replace(certificate, quantity="accuracy")  # over all classes, recall and precision are this
    return certificate if certificate.weighting else replace(certificate, baseline=measured.baseline)


def crossed(groups: Groups | None, classes: Groups | None) -> Groups | None:
    """A group for each pair of a group and a class, where there are both."""
    if groups is None or classes is None:
        return groups or classes
    check_group_count(len(groups[0]) * len(classes[0]))
    names = [f"{group!r}, class {label!r}" for group in groups[0] for label in classes[0]]
    return names, np.add(groups[1] * len(classes[0]), classes[1])
