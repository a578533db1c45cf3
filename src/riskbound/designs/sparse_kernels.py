"""Compiled products of large sparse matrices, for which SciPy's general routines are several times slower."""

import numpy as np

from riskbound.arrays import Array
from riskbound.compiled import kernel

_VECTOR_FROM = 4  # outputs, from which one visit to an entry should serve them all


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
def correlate_columns(
    pointers: Array, rows: Array, values: Array, pulls: Array, products: Array, sums: Array
) -> None:
    """Put Σ pull·x over each stored column in ``products``, which is (n_outputs, n_columns).

    ``pulls`` is (n_rows, n_outputs), and ``sums`` holds zeros, as allocating here would compile slowly.
    """
    outputs = pulls.shape[1]
    for column in range(len(pointers) - 1):
        first, end = np.uint64(pointers[column]), np.uint64(pointers[column + 1])
        if outputs < _VECTOR_FROM:
            for output in range(outputs):
                total = 0.0
                for at in range(first, end):
                    total += values[at] * pulls[np.uint64(rows[at]), output]
                products[output, column] = total
            continue
        for at in range(first, end):
            row, value = np.uint64(rows[at]), values[at]
            for output in range(outputs):
                sums[output] += value * pulls[row, output]
        for output in range(outputs):
            products[output, column], sums[output] = sums[output], 0.0


@kernel
def add_columns(pointers: Array, rows: Array, values: Array, coef: Array, scores: Array) -> None:
    """Add the stored columns, each times its entry of ``coef``, to ``scores``."""
    for column in range(len(coef)):
        factor = coef[column]
        if factor != 0:
            for at in range(np.uint64(pointers[column]), np.uint64(pointers[column + 1])):
                scores[np.uint64(rows[at])] += factor * values[at]
