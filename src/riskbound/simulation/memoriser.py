"""The learner that shows why a small training error proves nothing."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from riskbound.arrays import Array


class Memoriser(ClassifierMixin, BaseEstimator):
    """Repeats the commonest label of each input that it has seen, and says ``classes_[0]`` for any other.

    On continuous inputs its training error is 0, and its true error is the probability of the other classes.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Remember every row."""
        X, y = validate_data(self, X, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        points, rows = np.unique(X, axis=0, return_inverse=True)
        votes = np.zeros((len(points), len(self.classes_)), dtype=int)
        np.add.at(votes, (rows.ravel(), codes), 1)
        self.memory_ = dict(zip(map(tuple, points.tolist()), votes.argmax(axis=1), strict=True))
        return self

    def predict(self, X: Any) -> Array:
        """Look each row up."""
        check_is_fitted(self)
        rows = map(tuple, validate_data(self, X, reset=False).tolist())
        return self.classes_[[self.memory_.get(row, 0) for row in rows]]
