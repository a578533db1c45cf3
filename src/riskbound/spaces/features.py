"""Spaces whose features are given outright: the columns, their monomials, or a user's own map."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_array

from riskbound.arrays import Array
from riskbound.spaces.base import FeatureSpace, Matrix, check_count

_MOST_FEATURE_CELLS = 2**30
_MOST_MONOMIALS = 2**26


class Linear(FeatureSpace):
    """The functions w·x + b."""

    def transform(self, X: Matrix) -> Matrix:
        return X

    def scores(self, X: Matrix) -> Array:
        if X.dtype == np.float32 and isinstance(X, np.ndarray):
            return super().scores(X)  # in blocks, since the product converts X to float64
        return X @ self.coef_.T + self.intercept_


class Polynomial(FeatureSpace):
    """Polynomials in the columns, with one coefficient for each monomial of degree 1 to ``degree``.

    Monomials are in the order of scikit-learn's ``PolynomialFeatures``. Sparse input stays sparse.
    """

    def __init__(self, degree: int = 2) -> None:
        self.degree = degree

    def check(self) -> None:
        check_count("degree", self.degree)

    def fit_transform(self, X: Matrix, y: Array, weights: Array, seed: int) -> Matrix:
        monomials = self._count(X.shape[1])
        sizes, rows = (
            np.unique(np.diff(X.tocsr().indptr), return_counts=True)
            if sparse.issparse(X)
            else ([X.shape[1]], [X.shape[0]])
        )
        cells = sum(self._count(int(size)) * int(count) for size, count in zip(sizes, rows, strict=True))
        if monomials > _MOST_MONOMIALS or cells > _MOST_FEATURE_CELLS:
            raise ValueError(
                f"{X.shape[1]:,} columns have {monomials:,} monomials up to degree {self.degree}: too many "
                f"to store for {X.shape[0]:,} rows. Use space=Kernel('polynomial', degree={self.degree})."
            )
        return self.transform(X)

    def transform(self, X: Matrix) -> Matrix:
        from sklearn.preprocessing import PolynomialFeatures

        rows = X.tocsr() if sparse.issparse(X) else X
        return PolynomialFeatures(self.degree, include_bias=False).fit_transform(rows)

    def _count(self, columns: int) -> int:
        return math.comb(columns + self.degree, self.degree) - 1


class FeatureMap(FeatureSpace):
    """The functions w·φ(x) + b for your own φ. Being code, it cannot go in a model file.

    Parameters
    ----------
    mapping : callable or scikit-learn transformer
        A function from a matrix of rows to a matrix of features, or a transformer, which is cloned and
        fitted to the training rows and their targets.
    """

    reads_targets = True

    def __init__(self, mapping: Any) -> None:
        self.mapping = mapping

    def check(self) -> None:
        if not (hasattr(self.mapping, "transform") or callable(self.mapping)):
            raise ValueError(f"A feature map must be a function or a transformer, not {self.mapping!r}.")

    def fit_transform(self, X: Matrix, y: Array, weights: Array, seed: int) -> Matrix:
        if not hasattr(self.mapping, "transform"):
            self.transformer_ = None
            return self.transform(X)
        self.transformer_ = clone(self.mapping)
        return _checked(self.transformer_.fit_transform(X, y), X)

    def transform(self, X: Matrix) -> Matrix:
        return _checked(self.mapping(X) if self.transformer_ is None else self.transformer_.transform(X), X)

    def scores(self, X: Matrix) -> Array:
        return self.transform(X) @ self.coef_.T + self.intercept_


def _checked(features: Any, X: Matrix) -> Matrix:
    features = check_array(
        features, accept_sparse="csr", dtype=[np.float64, np.float32], input_name="the feature map's output"
    )
    if features.shape[0] != X.shape[0]:
        raise ValueError(
            f"The feature map turned {X.shape[0]:,} rows into {features.shape[0]:,}. "
            "It must return one row of features for each row."
        )
    return features
