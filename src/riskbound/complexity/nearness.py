"""The compiled scan behind greedy ε-nets."""

from __future__ import annotations

from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np

from riskbound.arrays import Array
from riskbound.compiled import helper, kernel
from riskbound.threads import own_threads, parallel_map

from .samples import check_finite

STRETCH = 256  # entries read between checks on whether a pair is already too far apart
TILE_BYTES = 2**18  # centres held in the cache while the other rows stream past
THREADS_FROM = 2**20  # entries
SHARES = 8
MAX_WHOLE_POWER = 15


@helper
def _power_sum(a: Any, b: Any, scale: float, power: int) -> float:
    """Σ|scale·(a − b)|^power for a whole power up to 15. Power 0 counts the terms above 1 instead."""
    total = 0.0
    if power == 0:
        for i in range(len(a)):
            total += 0.0 if abs(a[i] - b[i]) <= 1 / scale else 1.0
    elif power == 1:
        for i in range(len(a)):
            total += abs(a[i] - b[i]) * scale
    elif power == 2:
        for i in range(len(a)):
            total += ((a[i] - b[i]) * scale) ** 2
    else:
        for i in range(len(a)):
            first = abs(a[i] - b[i]) * scale
            second = first * first
            fourth = second * second
            low = (first if power & 1 else 1.0) * (second if power & 2 else 1.0)
            total += low * (fourth if power & 4 else 1.0) * (fourth * fourth if power & 8 else 1.0)
    return total


@helper
def _stays_within(a: Any, b: Any, scale: float, power: int, limit: float) -> bool:
    total = 0.0
    for start in range(0, len(a), STRETCH):
        total += _power_sum(a[start : start + STRETCH], b[start : start + STRETCH], scale, power)
        if not total <= limit:
            return False
    return True


@helper
def _is_near(a: Any, b: Any, scale: float, p: float) -> bool:
    """Whether d_p(a, b) ≤ 1/scale."""
    n, whole = len(a), int(min(p, MAX_WHOLE_POWER))
    if p == np.inf:
        return _stays_within(a, b, scale, 0, 0.0)
    if not _stays_within(a, b, scale, whole, n):  # d_p grows with p
        return False
    if p == whole:
        return True
    # Fractional powers are slow. The sum is log-convex in p, so whole powers nearly always settle the matter.
    if whole + 2 <= MAX_WHOLE_POWER:
        below, above = _power_sum(a, b, scale, whole), _power_sum(a, b, scale, whole + 1)
        rest = whole + 1 - p
        if below**rest * above ** (1 - rest) <= n:
            return True
        if above * (above / _power_sum(a, b, scale, whole + 2)) ** rest > n:
            return False
    total = 0.0
    for i in range(n):
        total += (abs(a[i] - b[i]) * scale) ** p
        if total > n:
            return False
    return True


@kernel
def _drop_covered(table: Any, rows: Any, centres: Any, scale: float, p: float) -> Any:
    """The ``rows`` that are near none of the centres."""
    kept, size = np.empty_like(rows), 0
    for row in rows:
        for centre in centres:
            if _is_near(table[row], table[centre], scale, p):
                break
        else:
            kept[size] = row
            size += 1
    return kept[:size]


@kernel
def _net_of_few(table: Any, rows: Any, scale: float, p: float) -> Any:
    """The greedy net of these rows alone."""
    net, size = np.empty_like(rows), 0
    while len(rows):
        net[size] = rows[0]
        rows = _drop_covered(table, rows[1:], net[size : size + 1], scale, p)
        size += 1
    return net[:size]


def greedy_net(table: Array, scale: float, p: float) -> Array:
    """The rows, in order, that are farther than 1/scale from every row kept before them."""
    tile = max(4, TILE_BYTES // table[0].nbytes)
    waiting, net = np.arange(len(table)), []
    with own_threads(None) if table.size >= THREADS_FROM else nullcontext():
        while len(waiting):
            centres = _net_of_few(table, waiting[:tile], scale, p)
            # A row with NaN or infinity is near no other, so it is enough to check the rows that are kept.
            check_finite(table[centres], "values")
            net.append(centres)
            drop = partial(_drop_covered, table, centres=centres, scale=scale, p=p)
            waiting = np.concatenate(parallel_map(drop, np.array_split(waiting[tile:], SHARES)))
    return np.concatenate(net)
