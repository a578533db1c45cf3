"""Dense matrices, in either memory order and either precision."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from riskbound.arrays import Array, Rows
from riskbound.designs.base import Design

_BLOCK_ENTRIES = 2**19
_ARRAYS_PER_OUTPUT = 12  # a loss's temporary arrays share the cache with the block
# Threads work side by side only on blocks of some length, but past this width such a block leaves the cache.
_MIN_BLOCK_ROWS, _MIN_WIDE_BLOCK_ROWS, _WIDE = 512, 256, 4096
_SMALL_PRODUCT = 10**6  # up to this many multiplications, OpenBLAS skips the packing that slows thin products
_SKETCH_ROWS = 128
# Past this ratio of a column's level to its spread, products lose too many digits unless it is centred.
_OFFSET_LIMIT = 30.0


class DenseDesign(Design):
    @classmethod
    def of(cls, matrix: Array, intercept: bool) -> Self:
        if matrix.dtype != np.float32:
            matrix = np.asarray(matrix, dtype=np.float64)
        if matrix.itemsize not in matrix.strides or min(matrix.strides) < 0:  # BLAS cannot read such a view
            matrix = np.ascontiguousarray(matrix)
        return cls(matrix, intercept)

    @property
    def entries(self) -> Array:
        return self.matrix

    def blocks(self, n_outputs: int = 1) -> Iterator[tuple[slice, Self]]:
        # A matrix that came over a network or from disk may be misaligned, and BLAS cannot read it so.
        ready = self.matrix.dtype == np.float64 and self.matrix.flags.aligned
        width = max(self.n_columns * (1 if ready else 2), _ARRAYS_PER_OUTPUT * n_outputs)
        runs = self._runs(self.n_rows, width)
        buffer = None if ready else np.empty_like(self.matrix[runs[0]], np.float64)
        for rows in runs:
            block = self.matrix[rows]
            if buffer is not None:
                buffer[: len(block)] = block
                block = buffer[: len(block)]
            yield rows, type(self)(block, self.intercept)

    def single_precision(self, rows: Rows) -> Self:
        if isinstance(rows, slice):
            return replace(self, matrix=np.asarray(self.matrix[rows], dtype=np.float32))
        copy = np.empty((len(rows), self.n_columns), np.float32)
        for run in self._runs(len(rows), 8 * self.n_columns):
            copy[run] = self.matrix[rows[run]]
        return replace(self, matrix=copy)

    def offsets(self) -> Array:
        sample = self._sketch()
        offsets = np.zeros(self.n_columns)
        if len(sample):
            first, far = sample[0], np.arange(self.n_columns)
            # In a wide matrix, a few rows first clear nearly all the columns.
            for rows in (sample[::8], sample) if self.n_columns > _SKETCH_ROWS else (sample,):
                spread = np.abs(rows[:, far] - first[far]).sum(axis=0)
                far = far[np.abs(first[far]) * len(sample) > _OFFSET_LIMIT * spread]
            offsets[far] = first[far]
        return offsets

    @np.errstate(over="ignore", invalid="ignore")
    def spiky(self) -> bool:
        sample = self._sketch()
        squares = np.square(sample - sample.mean(axis=0))
        return bool((squares.max(axis=0) >= 0.3 * squares.sum(axis=0)).any())

    def _sketch(self) -> Array:
        return self.matrix[:: max(1, self.n_rows // _SKETCH_ROWS)]

    def _stacked(self, n_outputs: int) -> Array | None:
        """The leading rows as a stack of small matrices, where that makes a product faster."""
        size = _SMALL_PRODUCT // max(n_outputs * self.n_columns, 1) // 8 * 8
        if (
            n_outputs == 1
            or not 32 <= size <= min(self.n_rows // 2, 512)
            or not self.matrix.flags.c_contiguous
        ):
            return None
        return self.matrix[: self.n_rows // size * size].reshape(-1, size, self.n_columns)

    def shifted(self, offsets: Array) -> Self:
        return replace(self, matrix=self.matrix - offsets)

    def _runs(self, n_rows: int, width: int = 0) -> list[slice]:
        width = max(width or self.n_columns, 16)
        size = max(_MIN_BLOCK_ROWS if width <= _WIDE else _MIN_WIDE_BLOCK_ROWS, _BLOCK_ENTRIES // width)
        return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]

    def _times(self, coef: Array) -> Array:
        if coef.dtype != self.matrix.dtype:
            return np.hstack([coef @ block.matrix.T for _, block in self.blocks()])
        stack = self._stacked(len(coef))
        if stack is None:
            return coef @ self.matrix.T
        rest = self.matrix[len(stack) * stack.shape[1] :]
        return np.hstack([*(coef @ stack.mT), coef @ rest.T])

    def _transposed_times(self, pull: Array) -> Array:
        if pull.dtype != self.matrix.dtype:
            return np.sum([pull[:, rows] @ block.matrix for rows, block in self.blocks()], axis=0)
        stack = self._stacked(len(pull))
        if stack is None:
            return pull @ self.matrix
        end = len(stack) * stack.shape[1]
        stacked_pull = pull[:, :end].reshape(len(pull), len(stack), -1).swapaxes(0, 1)
        return (stacked_pull @ stack).sum(axis=0) + pull[:, end:] @ self.matrix[end:]

    def _square_sums(self, weights: Array) -> Array:
        sums = np.zeros((len(weights), self.n_columns))
        for rows in self._runs(self.n_rows):
            sums += weights[:, rows] @ np.square(self.matrix[rows], dtype=weights.dtype)
        return sums

    def _grams(self, weights: Array) -> Array:
        columns = self.n_columns
        grams = np.zeros((len(weights), columns, columns), weights.dtype)
        if len(weights) > max(columns, 2):  # many weightings of few columns: one product serves them all
            left, right = np.triu_indices(columns)
            for rows in self._runs(self.n_rows, len(left)):
                block = np.ascontiguousarray(self.matrix[rows].T, dtype=weights.dtype)
                grams[:, left, right] += weights[:, rows] @ (block[left] * block[right]).T
            grams[:, right, left] = grams[:, left, right]
            return grams
        for rows in self._runs(self.n_rows, min(columns, 128)):
            for gram, weight in zip(grams, weights[:, rows], strict=True):
                gram += weighted_gram(self.matrix[rows], weight)
        return grams


def weighted_gram(block: Array, weights: Array) -> Array:
    """Σ weight·x·xᵀ. Weights of one sign allow BLAS's symmetric product, at half the cost."""
    if len(weights) and weights.dtype == block.dtype and (weights == weights[0]).all():
        return weights[0] * (block.T @ block)
    negative = weights.min(initial=0) < 0
    if negative and weights.max() > 0:
        return (block.T * weights) @ block
    scaled = np.multiply(block, np.sqrt(np.abs(weights))[:, None], dtype=weights.dtype)
    gram = scaled.T @ scaled
    return -gram if negative else gram
