"""The compiled scan behind greedy ε-nets."""

from __future__ import annotations

from typing import Any

import numpy as np

from riskbound.compiled import helper, kernel

STRETCH = 256  # entries read between checks on whether a pair is already too far apart
TILE_BYTES = 2**18  # rows held in the cache while the centres stream past
MAX_WHOLE_POWER = 15


@helper
def _power_sum(a: Any, b: Any, scale: float, power: int) -> float:
    """Σ|scale·(a − b)|^power for a whole power up to 15. Power 0 counts the terms above 1 instead."""
    total = 0.0
    if power == 0:
        for i in range(len(a)):
            total += 1.0 if abs(a[i] - b[i]) * scale > 1 else 0.0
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
        if total > limit:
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
def extend_net(table: Any, start: int, stop: int, centres: Any, size: int, scale: float, p: float) -> int:
    """Append to ``centres[:size]`` each row from ``start`` to ``stop`` that is near no earlier centre."""
    covered = np.zeros(stop - start, np.bool_)
    waiting, position = stop - start, 0
    while waiting:
        if position == size:
            first = np.argmin(covered)
            centres[size], covered[first] = start + first, True
            size, waiting = size + 1, waiting - 1
        centre = table[centres[position]]
        for row in range(start, stop):
            if not covered[row - start] and _is_near(table[row], centre, scale, p):
                covered[row - start] = True
                waiting -= 1
        position += 1
    return size


def greedy_net(table: Any, scale: float, p: float) -> Any:
    """The rows, in order, that are farther than 1/scale from every row kept before them."""
    centres, size = np.empty(len(table), np.intp), 0
    tile = max(4, TILE_BYTES // table[0].nbytes)
    for start in range(0, len(table), tile):
        size = extend_net(table, start, min(start + tile, len(table)), centres, size, scale, p)
    return centres[:size]
