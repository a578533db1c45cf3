"""Run joblib's jobs in this process and in helper processes that start while this one is still importing.

Threads alone gain little on a small table, where the time goes to Python. Processes alone leave this one
idle, and take about as long to import the libraries as such a table takes to fit.
"""

import gc
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from multiprocessing import resource_tracker
from queue import SimpleQueue
from typing import Any

from joblib import parallel_config
from joblib.externals.loky import ProcessPoolExecutor
from joblib.parallel import ThreadingBackend

from ..threads import own_threads

Job = Callable[[], Any]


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
    helpers = ProcessPoolExecutor(processes - 1, initializer=_start, initargs=(os.getpid(), modules))
    try:
        with _interrupts_deferred():
            backend = _FirstFreeProcess(helpers, processes - 1, threads)
        with parallel_config(backend=backend):
            yield
    finally:
        helpers.shutdown(kill_workers=True)


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """A process started in this context never sees Ctrl-C, which its parent answers for all of them."""
    with ExitStack() as restore:
        if os.name == "posix":
            resource_tracker.ensure_running()  # Its own start would lift the block.
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _leave_with(parent: int) -> None:
    """A parent that is killed cannot end its helpers."""
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)


def _start(parent: int, modules: tuple[str, ...]) -> None:
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()
    gc.disable()  # Imports make many objects and no garbage.
    for module in modules:
        import_module(module)
    gc.freeze()
    gc.enable()


def _work(job: Job, threads: int) -> tuple[Any, list]:
    with own_threads(threads), warnings.catch_warnings(record=True) as caught:
        result = job()
    return result, [warning.message for warning in caught]
