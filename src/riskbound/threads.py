"""Running work on several cores without oversubscribing BLAS. No thread outlives its job: forks are safe."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_crew: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("crew", default=None)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  # SciPy brings its own BLAS, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread while any caller needs that. The limit is global, so callers are counted."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.restore = ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.holders:
                self.restore.enter_context(_blas().limit(limits=1))
            self.holders += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.restore.close()


_serial_blas = _SerialBlas()


def thread_count(n_jobs: int | None) -> int:
    """How many threads ``n_jobs`` allows. None means as many as BLAS may use, which joblib can limit."""
    from joblib import cpu_count

    if n_jobs is None:
        return min((library.num_threads for library in _blas().lib_controllers), default=1)
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return int(n_jobs) if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)


@contextmanager
def own_threads(n_jobs: int | None) -> Iterator[None]:
    """Within this context `parallel_map` uses the cores, and BLAS does not. An outer one prevails."""
    if _crew.get() is not None:
        yield
        return
    count = thread_count(n_jobs)
    with _serial_blas, ThreadPoolExecutor(max(1, count - 1)) as pool:
        token = _crew.set((pool, count))
        try:
            yield
        finally:
            _crew.reset(token)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``function`` of each item, in order, on the threads of the enclosing `own_threads`."""
    crew = _crew.get()
    if crew is None or crew[1] == 1 or len(items) < 2:
        return [function(item) for item in items]
    pool, count = crew
    waiting = iter(range(len(items)))
    results: list[Any] = [None] * len(items)

    def work() -> None:
        _crew.set((pool, 1))  # nested maps run in place, so that no thread waits on its own pool
        try:
            for index in waiting:
                results[index] = function(items[index])
        finally:
            for _ in waiting:  # after an error or Ctrl-C, leave nothing for the other threads
                pass

    others = [pool.submit(copy_context().run, work) for _ in range(min(count, len(items)) - 1)]
    copy_context().run(work)
    for other in others:
        if not other.cancel():
            other.result()
    return results
