"""Running an experiment's repeats, with one result whatever the number of workers."""

import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypedDict, Unpack

import numpy as np
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track
from threadpoolctl import ThreadpoolController

from riskbound.arrays import Array
from riskbound.complexity.samples import check_count


class RunOptions(TypedDict, total=False):
    """The options that every experiment takes. They are described in `repeat`."""

    n_jobs: int | None
    random_state: int | None
    progress: bool | None


def repeat(
    task: Callable[[Any, np.random.Generator], Any],
    settings: Sequence[Any],
    repeats: int,
    *,
    n_jobs: int | None = None,
    random_state: int | None = 0,
    progress: bool | None = None,
) -> Array:
    """The results of ``task(setting, rng)``, in an array of shape (n_settings, repeats, ...).

    A repeat has the same seed in every setting, so that settings differ by more than chance.

    Parameters
    ----------
    n_jobs : int, optional
        Worker processes, as in joblib.
    random_state : int or None, default=0
    progress : bool, optional
        Whether to show a bar on standard error. By default, in a terminal or a notebook.
    """
    seeds = np.random.SeedSequence(random_state).spawn(repeats)
    calls = (delayed(_run)(task, setting, seed) for setting in settings for seed in seeds)
    console = Console(stderr=True)
    shown = console.is_terminal or console.is_jupyter if progress is None else progress
    finished = track(
        Parallel(n_jobs, return_as="generator")(calls),
        "Simulating",
        total=len(settings) * repeats,
        console=console,
        transient=progress is None,
        disable=not shown,
    )
    results = np.array(list(finished), dtype=float)
    return results.reshape(len(settings), repeats, *results.shape[1:])


def repeat_in_batches(
    task: Callable[[Any, int, np.random.Generator], Array],
    settings: Sequence[Any],
    repeats: int,
    **options: Unpack[RunOptions],
) -> Array:
    """`repeat` for quick tasks: ``task(setting, count, rng)`` gives the results of ``count`` repeats."""
    batches = -(-check_count(repeats, "The number of repeats", 2) // 100)
    count = -(-repeats // batches)
    results = repeat(lambda setting, rng: task(setting, count, rng), settings, batches, **options)
    return results.reshape(len(settings), batches * count, *results.shape[3:])[:, :repeats]


def sample_sizes(n: Any) -> list[int]:
    """One sample size or several, in ascending order."""
    sizes = sorted({check_count(size, "n") for size in np.ravel(n).tolist()})
    if not sizes:
        raise ValueError("n must hold at least one sample size.")
    return sizes


def _run(task: Callable[[Any, np.random.Generator], Any], setting: Any, seed: np.random.SeedSequence) -> Any:
    # Sums are rounded differently on different numbers of threads.
    with _thread_pools(len(sys.modules)).limit(limits=1):
        return task(setting, np.random.default_rng(seed))


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the pools takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
