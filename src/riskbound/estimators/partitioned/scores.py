"""scikit-learn's default scores, added up over partitions."""

from typing import Any

import numpy as np

from riskbound.distributed.batches import Batch, Dataset
from riskbound.distributed.collections import read_batches
from riskbound.estimators.inputs import finite_numbers
from riskbound.estimators.partitioned.features import Moments, weights_of


def accuracy(model: Any, X: Any, y: Any, weights: Any) -> float:
    _, (right, total) = Dataset.survey(read_batches(("X", "y"), X, y, weights=weights), _hits, model)
    return right / total


def determination(model: Any, X: Any, y: Any, weights: Any) -> float:
    """R². As in scikit-learn, a constant target scores 1 if it is fitted exactly, and otherwise 0."""
    _, (error, target) = Dataset.survey(read_batches(("X", "y"), X, y, weights=weights), _squares, model)
    spread = float(target.weight * target.variance[0])
    return 1 - error / spread if spread else float(error == 0)


def _hits(batch: Batch, model: Any) -> tuple[float, float]:
    weights = weights_of(batch)
    return float(weights @ (model.predict(batch.X) == batch.y)), float(weights.sum())


def _squares(batch: Batch, model: Any) -> tuple[float, Moments | None]:
    y, weights = finite_numbers(batch.y, "y"), weights_of(batch)
    error = float(weights @ np.square(model.predict(batch.X) - y))
    return error, Moments.of(y[:, None], weights) if weights.any() else None
