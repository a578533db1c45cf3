"""What every benchmark shares: medians of timings, a line on the hardware, and Markdown tables."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path


def race(
    calls: Mapping[str, Callable[[], object]], repeats: int = 5, budget: float = 5.0
) -> dict[str, float]:
    """The median seconds of each call.

    The calls take turns, so that a busy spell of the machine slows them alike. A call stops repeating once
    it has used ``budget`` seconds. Its first run is a warm-up, unless that is its only one.
    """
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(repeats + 1):
        for name, call in calls.items():
            if sum(times[name]) < budget:
                start = time.perf_counter()
                call()
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(runs[1:] or runs) for name, runs in times.items()}


def median_seconds(call: Callable[[], object], repeats: int = 5, budget: float = 5.0) -> float:
    """The median seconds of one call, as in `race`."""
    return race({"call": call}, repeats, budget)["call"]


def duration(seconds: float) -> str:
    """Three significant digits, in a unit that suits them."""
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def hardware() -> str:
    """The cores, processor, system and Python version that the figures belong to."""
    description = Path("/proc/cpuinfo")
    lines = description.read_text().splitlines() if description.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    processor = next(names, platform.processor() or platform.machine())
    python = ".".join(platform.python_version_tuple()[:2])
    return f"{os.cpu_count()} cores of {processor}, {platform.system()}, Python {python}"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table with one line for each row."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, cells)) + " |" for cells in lines)
