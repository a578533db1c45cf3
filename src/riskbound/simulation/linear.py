"""Recognising models whose risk on Gaussian inputs has a closed form.

Attributes such as ``coef_`` only suggest a form. The model's own predictions must confirm it.
"""

from typing import Any, NamedTuple

import numpy as np

from riskbound.arrays import Array
from riskbound.complexity.cuts import Rule
from riskbound.simulation.distribution import predictions


class Slab(NamedTuple):
    """Predicts ``labels[1]`` where low < direction·x ≤ high, and ``labels[0]`` elsewhere."""

    direction: Array
    low: float
    high: float
    labels: Array


def as_slab(model: Any, probes: Array) -> Slab | None:
    """A two-class linear classifier, threshold, interval or stump as a slab. None for any other model."""
    labels, rule = np.asarray(getattr(model, "classes_", ())), getattr(model, "rule_", None)
    if len(labels) != 2:
        return None
    if isinstance(rule, Rule):
        return Slab(np.eye(probes.shape[1])[rule.feature], rule.low, rule.high, labels[:: rule.inside])
    if (affine := _suggested(model, probes.shape[1])) is None or not affine[0].any():
        return None
    direction, intercept = affine
    # Points just beside the boundary expose a model that decides at another threshold.
    scores = probes @ direction + intercept
    beside = probes - np.outer(scores * (1 - 1e-6), direction / (direction @ direction))
    expected = labels[np.tile(scores > 0, 2).astype(int)]
    confirmed = np.array_equal(predictions(model, np.vstack([probes, beside])), expected)
    return Slab(direction, -intercept, np.inf, labels) if confirmed else None


def as_affine(model: Any, probes: Array) -> tuple[Array, float] | None:
    """The coefficients and intercept of a linear regressor. None for any other model."""
    if (affine := _suggested(model, probes.shape[1])) is None:
        return None
    far = np.vstack([probes, 10 * probes])  # a clipped or transformed prediction departs out here
    expected = far @ affine[0] + affine[1]
    return affine if np.allclose(predictions(model, far), expected, 1e-9, 1e-9 * expected.std()) else None


def _suggested(model: Any, n_features: int) -> tuple[Array, float] | None:
    coef, intercept = (np.ravel(getattr(model, name, ())) for name in ("coef_", "intercept_"))
    if len(coef) != n_features or len(intercept) != 1 or coef.dtype.kind != "f":
        return None
    return coef.astype(float), float(intercept[0])
