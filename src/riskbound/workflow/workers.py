"""Run joblib's jobs in this process and in helper processes that start while this one is still importing.

Threads alone gain little on a small table, where the time goes to Python. Processes alone leave this one
idle, and take about as long to import the libraries as such a table takes to fit.
"""

import gc
import signal
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from joblib import parallel_config
from joblib.externals.loky import ProcessPoolExecutor
from joblib.parallel import ThreadingBackend

from ..threads import own_threads

Job = Callable[[], Any]
# A helper whose parent was killed leaves after this long without work.
_IDLE_SECONDS = 120


class _FirstFreeProcess(ThreadingBackend):
    """Each thread hands its job to the first free process. A helper counts only once it has started."""

    def __init__(self, helpers: Executor, count: int, threads: int) -> None:
        super().__init__()
        self.helpers, self.threads = helpers, threads
        self.free: SimpleQueue[Callable[[Job], Any]] = SimpleQueue()
        self.free.put(lambda job: job())
        for _ in range(count):
            helpers.submit(int).add_done_callback(self._enlist)

    def submit(self, func: Job, callback: Any = None) -> Any:
        return super().submit(partial(self._run, func), callback)

    def _enlist(self, started: Future) -> None:
        if not started.cancelled() and started.exception() is None:
            self.free.put(self._in_helper)

    def _run(self, job: Job) -> Any:
        process = self.free.get()
        try:
            return process(job)
        finally:
            self.free.put(process)

    def _in_helper(self, job: Job) -> Any:
        result, caught = self.helpers.submit(_work, job, self.threads).result()
        for warning in caught:
            warnings.warn(warning, stacklevel=1)
        return result


@contextmanager
def sharing(processes: int, threads: int, modules: tuple[str, ...]) -> Iterator[None]:
    """Within this context joblib uses so many processes, this one included. Helpers preload ``modules``."""
    if processes == 1:
        yield
        return
    helpers = ProcessPoolExecutor(
        processes - 1, timeout=_IDLE_SECONDS, initializer=_start, initargs=(modules,)
    )
    try:
        with parallel_config(backend=_FirstFreeProcess(helpers, processes - 1, threads)):
            yield
    finally:
        helpers.shutdown(kill_workers=True)


def _start(modules: tuple[str, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C, and ends its helpers.
    gc.disable()  # Imports make many objects and no garbage.
    for module in modules:
        import_module(module)
    gc.freeze()
    gc.enable()


def _work(job: Job, threads: int) -> tuple[Any, list]:
    with own_threads(threads), warnings.catch_warnings(record=True) as caught:
        result = job()
    return result, [warning.message for warning in caught]
