"""Branch and bound for the columns of a two-valued table on which its rows differ in the most ways."""

from __future__ import annotations

from typing import Any

import numpy as np

from riskbound.compiled import helper, kernel


@helper
def _split(cells: Any, n_cells: int, column: Any, room: int, refined: Any, work: Any) -> tuple[int, int]:
    """Refine a partition of the rows by one column, into ``refined``.

    Returns the number of cells, and the most there could be if each split ``room`` ways again.
    """
    work[: 2 * n_cells] = 0
    for row in range(len(cells)):
        work[2 * cells[row] + column[row]] += 1
    found, reachable = 0, 0
    for half in range(2 * n_cells):
        size = work[half]
        reachable += min(size, room)
        work[half] = found
        found += size > 0
    for row in range(len(cells)):
        refined[row] = work[2 * cells[row] + column[row]]
    return found, reachable


@kernel
def richest_subset(columns: Any, size: int, to_beat: int, budget: int) -> tuple[int, Any, int]:
    """The most patterns on any ``size`` columns, if more than ``to_beat``; those columns; the budget left.

    Trying a column costs one unit of budget a row. A negative budget means the search was cut short.
    """
    n_columns, n_rows = columns.shape
    ceiling = min(n_rows, 2 ** min(size, 40))
    cells = np.zeros((size + 1, n_rows), np.uint32)
    n_cells = np.ones(size + 1, np.int64)
    work = np.zeros(2 * n_rows, np.int64)
    chosen, best = np.full(size, -1), np.full(size, -1)
    depth = 0
    while depth >= 0 and budget >= 0 and to_beat < ceiling:
        chosen[depth] += 1
        remaining = size - depth - 1
        if chosen[depth] + remaining >= n_columns:
            depth -= 1
            continue
        budget -= n_rows + 8
        room = 2 ** min(remaining, 40)
        found, reachable = _split(
            cells[depth], n_cells[depth], columns[chosen[depth]], room, cells[depth + 1], work
        )
        if reachable <= to_beat:
            continue
        if remaining == 0:
            to_beat, best = found, chosen.copy()
        else:
            depth += 1
            n_cells[depth], chosen[depth] = found, chosen[depth - 1]
    return to_beat, best, budget
