"""What commands print. Results go to standard output and notes to standard error, always as plain text."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, TextIO

from riskbound.printable import visible


class ExitStatus(IntEnum):
    """What a command returns to the shell. Returning None means success."""

    SUCCESS = 0
    NOT_SHOWN = 1
    BAD_INPUT = 2
    FAULT = 3
    INTERRUPTED = 130
    CLOSED_PIPE = 141


def status_of(verdict: str | None) -> ExitStatus:
    """Success, unless a requirement was stated and is not shown."""
    return ExitStatus.SUCCESS if verdict in (None, "shown") else ExitStatus.NOT_SHOWN


def say(*lines: object) -> None:
    """Print results, one argument to a line. A line break inside an argument is spelled out."""
    _write(lines, sys.stdout)


def note(*lines: object) -> None:
    """Print progress or remarks on standard error, one argument to a line."""
    _write(lines, sys.stderr)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, the first to the left and the others to the right. Nothing is cut short."""
    from rich.cells import cell_len

    lines = [[visible(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for first, *others in lines:
        cells = [
            " " * (width - cell_len(cell)) + cell for cell, width in zip(others, widths[1:], strict=True)
        ]
        say("  ".join(["", first + " " * (widths[0] - cell_len(first)), *cells]).rstrip())


def say_json(result: Mapping[str, Any]) -> None:
    """Print one strict JSON object. NumPy values become plain ones, and non-finite numbers become null."""
    print(json.dumps(_plain(result), indent=2, allow_nan=False, default=str))


@contextmanager
def progress(activity: str, step: str) -> Iterator[Callable[[int, int], object]]:
    """A function of (done, total) that moves a bar on a terminal, and elsewhere logs a line for each step."""
    if not sys.stderr.isatty():
        yield lambda done, total: note(f"{activity}: {done} of {total} {step}s done.")
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), activity, BarColumn(), MofNCompleteColumn(), f"{step}s", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(activity, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _write(lines: Iterable[object], stream: TextIO) -> None:
    text = "".join(f"{visible(line)}\n" for line in lines)
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
