"""The first pass over the rows: it checks them, and finds the columns, the classes and the total weight."""

from dataclasses import dataclass

import numpy as np

from riskbound.arrays import Array
from riskbound.distributed.batches import Batch, Census
from riskbound.distributed.parts import merge
from riskbound.estimators.inputs import finite_numbers, frame_numbers, is_frame, row_weights, target_column
from riskbound.estimators.partitioned.features import weights_of


@dataclass(frozen=True, eq=False)
class Survey:
    """What some batches hold.

    Attributes
    ----------
    columns : tuple or int
        The names of a data frame's columns, or an array's width.
    sums : ndarray or None
        Of each column of a data frame. They are not finite if it needs an encoder.
    """

    columns: tuple | int
    entries: int
    weight: float
    weightless_rows: int
    sums: Array | None
    census: Census | None

    @classmethod
    def of(cls, batch: Batch, discrete: bool, numeric: bool) -> "Survey":
        """``numeric`` says whether a data frame of plain numbers may go without an encoder."""
        X, y = batch.X, target_column(batch.y, len(batch))
        if batch.weights is not None and batch.weights.any():
            row_weights(batch.weights, len(batch))
        weights = weights_of(batch)
        census = Census.of(y, "y", weights) if discrete else None
        if not discrete:
            finite_numbers(y, "y")
        totals = float(weights.sum()), int(np.count_nonzero(weights == 0))
        if not is_frame(X):
            if X.ndim != 2 or not X.shape[1]:
                raise ValueError(f"X must have rows and at least one column, but has shape {X.shape}.")
            return cls(X.shape[1], X.size, *totals, None, census)
        numbers = frame_numbers(X) if numeric else None
        sums = np.full(X.shape[1], np.nan) if numbers is None else numbers.sum(axis=0, dtype=float)
        return cls(tuple(X.columns), X.shape[0] * X.shape[1], *totals, sums, census)

    def __add__(self, other: "Survey") -> "Survey":
        if self.columns != other.columns:
            raise ValueError("The partitions have different columns. Give them the same, in the same order.")
        return Survey(**merge(vars(self), vars(other) | {"columns": None}))

    @property
    def n_columns(self) -> int:
        return self.columns if isinstance(self.columns, int) else len(self.columns)
