"""Sparse matrices, stored by rows."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from riskbound.arrays import Array, Rows
from riskbound.designs.base import Design
from riskbound.designs.dense import DenseDesign

_DENSE_GRAM_FILL = 0.03  # fuller than this, BLAS on dense blocks beats the sparse product
_COMPILED_GRAM_FILL = 0.15
_COMPILED_FROM_ENTRIES = 5000
_GRAM_BLOCK_ROWS = 2048


class SparseDesign(Design):
    @classmethod
    def of(cls, matrix: Any, intercept: bool) -> Self:
        matrix = sparse.csr_array(matrix, dtype=np.float64)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return cls(matrix, intercept)

    @property
    def entries(self) -> Array:
        return self.matrix.data

    def rows(self, rows: Rows) -> Self:
        if not isinstance(rows, slice) or rows.step is not None:
            return super().rows(rows)
        start, stop, _ = rows.indices(self.n_rows)
        return self._view(sparse.csr_array((stop - start, self.n_columns)), start, stop)

    def _view(self, empty: Any, start: int, stop: int) -> Self:
        """Fill ``empty`` with a run of stored lines. SciPy's slicing and constructor would copy them."""
        pointers = self.matrix.indptr[start : stop + 1]
        stored = slice(pointers[0], pointers[-1])
        empty.data, empty.indices = self.matrix.data[stored], self.matrix.indices[stored]
        empty.indptr = pointers - pointers[0]
        return replace(self, matrix=empty)

    def single_precision(self, rows: Rows) -> Self:
        chosen = self.rows(rows)
        return chosen._with_entries(chosen.entries.astype(np.float32))

    def by_columns(self) -> Design:
        return SparseColumns(self.matrix.tocsc(), self.intercept)

    def offsets(self) -> Array:
        """Only a column with no implicit zero can be shifted in place, and only such a one needs it."""
        offsets = np.zeros(self.n_columns)
        if self.n_rows:
            sample = self.matrix[np.linspace(0, self.n_rows - 1, 32, dtype=np.intp)]
            candidates = sample[[0]].indices
            offsets[candidates] = DenseDesign(sample[:, candidates].toarray(), False).offsets()
        if offsets.any():
            stored = np.bincount(self.matrix.indices, minlength=self.n_columns)
            offsets[stored < self.n_rows] = 0.0
        return offsets

    def shifted(self, offsets: Array) -> Self:
        shifts = sparse.csr_array(np.ones((self.n_rows, 1))) @ sparse.csr_array(offsets[None])
        return replace(self, matrix=self.matrix - shifts)

    def _with_entries(self, entries: Array) -> Self:
        matrix = sparse.csr_array(self.matrix.shape)
        matrix.data, matrix.indices, matrix.indptr = entries, self.matrix.indices, self.matrix.indptr
        return replace(self, matrix=matrix)

    def _times(self, coef: Array) -> Array:
        return np.ascontiguousarray((self.matrix @ coef.T).T)

    def _transposed_times(self, pull: Array) -> Array:
        transposed = sparse.csc_array(self.matrix.shape[::-1])  # as in ``rows``, SciPy's own .T could copy
        transposed.data, transposed.indices = self.matrix.data, self.matrix.indices
        transposed.indptr = self.matrix.indptr
        return np.ascontiguousarray((transposed @ pull.T).T)

    def _square_sums(self, weights: Array) -> Array:
        return self._with_entries(np.square(self.entries))._transposed_times(weights)

    def _grams(self, weights: Array) -> Array:
        if self.matrix.nnz <= _DENSE_GRAM_FILL * self.n_rows * self.n_columns:
            by_column = self.matrix.T.tocsr()
            return np.array([((by_column * weight).tocsr() @ self.matrix).toarray() for weight in weights])
        grams = np.zeros((len(weights), self.n_columns, self.n_columns), weights.dtype)
        for start in range(0, self.n_rows, _GRAM_BLOCK_ROWS):
            rows = slice(start, start + _GRAM_BLOCK_ROWS)
            grams += DenseDesign(self.rows(rows).matrix.toarray(), False).grams(weights[:, rows])
        return grams


class SparseColumns(SparseDesign):
    """A sparse matrix stored by columns, for solvers that work on a few columns at a time."""

    def rows(self, rows: Rows) -> Self:
        return self if isinstance(rows, slice) and rows == slice(None) else Design.rows(self, rows)

    def columns(self, columns: Rows) -> Self:
        if not isinstance(columns, slice) or columns.step is not None:
            return super().columns(columns)
        start, stop, _ = columns.indices(self.n_columns)
        return self._view(sparse.csc_array((self.n_rows, stop - start)), start, stop)

    def _with_entries(self, entries: Array) -> Self:
        parts = entries, self.matrix.indices, self.matrix.indptr
        return replace(self, matrix=sparse.csc_array(parts, shape=self.matrix.shape))

    def _times(self, coef: Array) -> Array:
        matrix = self.matrix
        if matrix.nnz < _COMPILED_FROM_ENTRIES:
            return super()._times(coef)
        from riskbound.designs.sparse_kernels import add_columns

        scores = np.zeros((len(coef), self.n_rows))
        for row, sums in zip(np.ascontiguousarray(coef), scores, strict=True):
            add_columns(matrix.indptr, matrix.indices, matrix.data, row, sums)
        return scores

    def _transposed_times(self, pull: Array) -> Array:
        matrix = self.matrix
        if matrix.nnz < _COMPILED_FROM_ENTRIES:
            return np.ascontiguousarray((self._transposed @ pull.T).T)
        from riskbound.designs.sparse_kernels import correlate_columns

        pulls, products = np.ascontiguousarray(pull.T), np.empty((len(pull), self.n_columns))
        correlate_columns(matrix.indptr, matrix.indices, matrix.data, pulls, products, np.zeros(len(pull)))
        return products

    def _grams(self, weights: Array) -> Array:
        matrix = self._by_rows
        if not _COMPILED_FROM_ENTRIES <= matrix.nnz <= _COMPILED_GRAM_FILL * self.n_rows * self.n_columns:
            return SparseDesign(matrix, False).grams(weights)
        from riskbound.designs.sparse_kernels import add_upper_gram

        upper = np.zeros((len(weights), self.n_columns, self.n_columns))
        for gram, weight in zip(upper, np.ascontiguousarray(weights, dtype=float), strict=True):
            for start in range(0, self.n_rows, _GRAM_BLOCK_ROWS):  # short calls let Ctrl-C through
                some = weight[start : start + _GRAM_BLOCK_ROWS]
                add_upper_gram(matrix.indptr[start:], matrix.indices, matrix.data, some, gram)
            gram.flat[:: len(gram) + 1] /= 2
        return upper + upper.mT

    @cached_property
    def _by_rows(self) -> Any:
        return self.matrix.tocsr()

    @cached_property
    def _transposed(self) -> Any:
        return self.matrix.T
