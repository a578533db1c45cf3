"""What an experiment returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from riskbound.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A plain table that can plot itself. ``result["column"]`` is a NumPy array.

    Attributes
    ----------
    table : polars.DataFrame
    note : str
        What a reader of the table must know, such as which figures are only estimated.
    samples : array of shape (n_rows, repeats)
        The main quantity of each row, in each repeat.
    """

    table: pl.DataFrame
    note: str
    samples: Array
    _draw: Callable[[pl.DataFrame, "Axes | None"], "Axes"]

    def __getitem__(self, column: str) -> Array:
        if column not in self.table.columns:
            raise KeyError(f"There is no column {column!r}; the columns are {', '.join(self.table.columns)}.")
        return self.table[column].to_numpy()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the table on ``ax``, or on a new figure, and return the axes."""
        return self._draw(self.table, ax)

    def __repr__(self) -> str:
        rounded = self.table.with_columns(pl.col(pl.Float64).round(12).round_sig_figs(4) + 0.0)
        with pl.Config(
            tbl_rows=-1,
            tbl_cols=-1,
            tbl_width_chars=200,
            fmt_str_lengths=60,
            tbl_formatting="NOTHING",
            tbl_hide_column_data_types=True,
            tbl_hide_dataframe_shape=True,
        ):
            return f"{rounded}\n{self.note}"
