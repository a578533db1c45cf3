"""What a solver may ask of the input matrix."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from riskbound.arrays import Array, Rows


@dataclass(frozen=True, eq=False)
class Design:
    """A matrix, followed by an implicit column of ones if there is an ``intercept``.

    Parameters are (n_outputs, width) arrays: a coefficient for each column, then the intercept.
    """

    matrix: Any
    intercept: bool

    @property
    def n_rows(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def n_columns(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def width(self) -> int:
        return self.n_columns + self.intercept

    @property
    def entries(self) -> Array:
        """The stored values."""
        raise NotImplementedError

    def scores(self, params: Array) -> Array:
        """params·x for each output and row."""
        scores = self._times(params[:, : self.n_columns])
        if self.intercept:
            scores += params[:, -1:]
        return scores

    def correlate(self, pull: Array) -> Array:
        """Σ pull·x over the rows, for each output: the transpose of ``scores``."""
        return self._with_intercept(self._transposed_times(pull), pull)

    def square_sums(self, weights: Array) -> Array:
        """Σ weight·x² over the rows, for each row of ``weights`` and each column."""
        return self._with_intercept(self._square_sums(weights), weights)

    def grams(self, weights: Array) -> Array:
        """Σ weight·x·xᵀ over the rows, for each row of ``weights``, in the precision of ``weights``."""
        inner = self._grams(weights)
        if not self.intercept:
            return inner
        grams = np.empty((len(weights), self.width, self.width), inner.dtype)
        grams[:, :-1, :-1] = inner
        grams[:, -1] = grams[:, :, -1] = self.correlate(weights)
        return grams

    def rows(self, rows: Rows) -> Self:
        """Some of the rows. A slice shares memory."""
        return replace(self, matrix=self.matrix[rows])

    def single_precision(self, rows: Rows) -> Self:
        """A float32 copy of some of the rows, for steering a search."""
        raise NotImplementedError

    def columns(self, columns: Rows) -> Self:
        return replace(self, matrix=self.matrix[:, columns])

    def by_columns(self) -> "Design":
        """The same matrix, stored so that `columns` is cheap."""
        return self

    def blocks(self, n_outputs: int = 1) -> Iterator[tuple[slice, Self]]:
        """Runs of rows in float64, cached between two products. Each may overwrite the one before."""
        yield slice(None), self

    def spiky(self) -> bool:
        """Whether a few rows may hold most of some column, so that a sample of the rows would misjudge it."""
        return True

    def offsets(self) -> Array:
        """A typical value of each column that lies far from zero for its spread, and 0 for the others."""
        raise NotImplementedError

    def shifted(self, offsets: Array) -> Self:
        """A copy with ``offsets`` taken from the columns."""
        raise NotImplementedError

    def _times(self, coef: Array) -> Array:
        raise NotImplementedError

    def _transposed_times(self, pull: Array) -> Array:
        raise NotImplementedError

    def _square_sums(self, weights: Array) -> Array:
        raise NotImplementedError

    def _grams(self, weights: Array) -> Array:
        raise NotImplementedError

    def _with_intercept(self, sums: Array, weights: Array) -> Array:
        return np.concatenate([sums, weights.sum(axis=1, keepdims=True)], axis=1) if self.intercept else sums
