"""Reaching a scheduler: one that is started on this machine, or the user's own."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

LOCAL = "local"
_CONNECT_SECONDS = 4


@contextmanager
def connected(scheduler: str, cores: int | None = None) -> Iterator[Any]:
    """Within this context Dask computes on the scheduler at this address, or on a new "local" one."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ValueError('A scheduler needs Dask. Install it with: pip install "riskbound[dask]"') from None
    from joblib import cpu_count

    if cores is not None and cores < 1:
        raise ValueError(f"--jobs must be at least 1; got {cores}.")
    with ExitStack() as stack:
        if scheduler == LOCAL:
            client = Client(stack.enter_context(local_cluster(n_workers=cores or cpu_count())))
        else:
            client = _reach(scheduler)
        try:
            with client:
                yield client
        except KilledWorker:
            raise ValueError(
                "Workers keep dying on one task, most likely for lack of memory. Give each more memory: "
                "with a local scheduler, fewer --jobs does that."
            ) from None


@contextmanager
def local_cluster(**settings: Any) -> Iterator[Any]:
    """Worker processes of one thread each. Every port is on loopback, and no web page is served."""
    import dask
    from distributed import LocalCluster

    no_pages: dict[str, list] = {f"distributed.{node}.http.routes": [] for node in ("scheduler", "worker")}
    with (
        tempfile.TemporaryDirectory(prefix="riskbound-") as scratch,
        # A stolen task would drag its partition along.
        dask.config.set({**no_pages, "distributed.scheduler.work-stealing": False}),
        LocalCluster(
            host="127.0.0.1",
            threads_per_worker=1,
            dashboard_address=None,
            # Even with no dashboard, the scheduler would otherwise open a web port on every interface.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
            local_directory=scratch,
            **settings,
        ) as cluster,
    ):
        yield cluster


def _reach(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError):
        raise ValueError(
            f"No Dask scheduler answers at {address!r}. Check that it is running and that the address is "
            f"like tcp://HOST:8786, or use --scheduler {LOCAL}."
        ) from None
