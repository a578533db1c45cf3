"""Sharing the columns or row blocks of a long table among as many threads as polars may use.

`riskbound.threads` follows BLAS's limit instead, and loads SciPy and joblib to find it, which reading avoids.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")
_LONG_TABLE = 100_000


def map_in_threads(work: Callable[[Item], Result], items: Iterable[Item], rows: int) -> list[Result]:
    """The results in order. Threads pay only on a long table, where the time goes to polars and NumPy."""
    if rows < _LONG_TABLE:
        return list(map(work, items))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, items))
