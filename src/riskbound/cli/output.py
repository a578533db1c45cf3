"""What commands print. Results go to standard output and notes to standard error, always as plain text."""

import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, TextIO

# Characters that a terminal would obey rather than show: controls, line breaks and changes of direction.
_OBEYED = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class ExitStatus(IntEnum):
    """What a command returns to the shell. Returning None means success."""

    SUCCESS = 0
    NOT_SHOWN = 1
    BAD_INPUT = 2
    FAULT = 3
    INTERRUPTED = 130
    CLOSED_PIPE = 141


def visible(text: object) -> str:
    """The text with each control character spelled out, as in a Python string."""
    return _OBEYED.sub(lambda match: ascii(match[0])[1:-1], str(text))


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


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _write(lines: Iterable[object], stream: TextIO) -> None:
    text = "\n".join(map(visible, lines))
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)
