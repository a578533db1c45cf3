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


@kernel
def correlate_columns(pointers: Array, rows: Array, values: Array, pulls: Array) -> Array:
    """Σ pull·x over each stored column, for (n_rows, n_outputs) ``pulls``, as (n_outputs, n_columns)."""
    outputs = pulls.shape[1]
    products, sums = np.empty((outputs, len(pointers) - 1)), np.zeros(outputs)
    for column in range(len(pointers) - 1):
        for at in range(np.uint64(pointers[column]), np.uint64(pointers[column + 1])):
            row, value = np.uint64(rows[at]), values[at]
            for output in range(outputs):
                sums[output] += value * pulls[row, output]
        for output in range(outputs):
            products[output, column] = sums[output]
            sums[output] = 0.0
    return products
