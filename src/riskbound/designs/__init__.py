"""Matrix storage. Dense and sparse input differ only here."""

from typing import Any

from scipy.sparse import issparse

from riskbound.designs.base import Design
from riskbound.designs.dense import DenseDesign
from riskbound.designs.sparse import SparseDesign

__all__ = ["DenseDesign", "Design", "SparseDesign", "as_design"]


def as_design(matrix: Any, intercept: bool) -> Design:
    """Wrap a float array or a SciPy sparse matrix, copying only what its layout forces."""
    return SparseDesign.of(matrix, intercept) if issparse(matrix) else DenseDesign.of(matrix, intercept)
