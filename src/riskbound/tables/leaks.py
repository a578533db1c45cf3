"""Naming columns that predict the target almost perfectly by themselves."""

from typing import Any

import numpy as np
import polars as pl

from .columns import as_text, simple_dtype
from .formats import is_sparse
from .frames import Frame, from_array
from .names import quoted

_FEWEST_ROWS, _MOST_ROWS = 30, 20_000
_MOST_CLASSES = 20  # A numeric target with more values than this is compared by distance.
_LEFT_OVER = 0.05  # A leak leaves less than this share of the error of a guess that ignores the column.


def likely_leaks(X: Any, y: Any) -> list[str]:
    """A warning for each column that predicts `y` almost perfectly by itself.

    Each row is predicted by its neighbour in the column's sorted order, so copies, recodings, thresholds and
    smooth functions of the target are all found, while a column of unique keys is not. Nothing is dropped:
    a choice made from all rows would void a certificate, and only the user knows when a column is recorded.
    """
    frame = Frame(X)
    target = simple_dtype(y if isinstance(y, pl.Series) else from_array("target", np.asarray(y)))
    # Shuffling stops a file that is sorted by its target from making tied values look informative.
    rows = np.random.default_rng(0).permutation(target.is_not_null().arg_true().to_numpy())[:_MOST_ROWS]
    target = target.gather(rows)
    if len(rows) < _FEWEST_ROWS or target.n_unique() < 2:
        return []
    by_distance = target.dtype.is_numeric() and target.n_unique() > _MOST_CLASSES
    answers = _ranks(target, "average" if by_distance else "dense")

    def disagreement(ordered: np.ndarray) -> float:
        steps = np.diff(ordered)
        return float(np.abs(steps).sum() if by_distance else np.count_nonzero(steps))

    chance = disagreement(answers)
    # Even a perfect column disagrees with its neighbour once at each change of answer.
    best = disagreement(np.sort(answers))
    if chance - best < 10:
        return []
    warnings = []
    for name in frame.names:
        column = frame.column(name)
        if is_sparse(column):
            continue
        keys = column.to_numpy()[rows] if column.dtype.is_numeric() else _ranks(column.gather(rows), "dense")
        order = np.argsort(keys, kind="stable")
        if disagreement(answers[order]) - best <= _LEFT_OVER * (chance - best):
            warnings.append(
                f"Column {quoted(name)} predicts the target almost perfectly by itself, "
                "so it is a likely leak. Drop it unless it will be known when predictions are made."
            )
    return warnings


def _ranks(values: pl.Series, method: Any) -> np.ndarray:
    values = as_text(values) if values.dtype == pl.Categorical else values
    return values.rank(method).fill_null(0).to_numpy().astype(np.float64)
