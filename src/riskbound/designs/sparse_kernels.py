"""Compiled products of large sparse matrices, for which SciPy's general routines are several times slower."""

import numpy as np

from riskbound.arrays import Array
from riskbound.compiled import kernel


@kernel
def add_upper_gram(pointers: Array, columns: Array, values: Array, weights: Array, gram: Array) -> None:
    """Add Σ weight·x·xᵀ to the upper triangle of ``gram``, for rows whose columns are sorted."""
    for row in range(len(weights)):
        end = np.uint64(pointers[row + 1])
        for first in range(np.uint64(pointers[row]), end):
            line, factor = gram[np.uint64(columns[first])], weights[row] * values[first]
            for second in range(first, end):
                line[np.uint64(columns[second])] += factor * values[second]
