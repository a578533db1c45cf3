"""Writing files so that nothing is lost: no half-written output, and no output over an input."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]
STANDARD_STREAM = "-"


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only once the block has ended without an error."""
    _check_destination(Path(path))
    if _is_stream(Path(path)):
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()  # Write through a link, rather than over it.
    draft = target.with_name(f".riskbound-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[FilePath | None], inputs: Iterable[FilePath | None]) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would destroy another file in use.

    `None` stands for an option that was not given, and "-" for a standard stream.
    """
    taken = {_identity(path): "an input" for path in inputs if path is not None}
    for path in outputs:
        if path is None or os.fspath(path) == STANDARD_STREAM or _is_stream(Path(path)):
            continue
        _check_destination(Path(path))
        identity = _identity(path)
        if identity in taken:
            raise ValueError(f"Writing to '{path}' would overwrite {taken[identity]}. Choose another name.")
        taken[identity] = "another output"


def _identity(path: FilePath) -> object:
    """Something equal for all names of one file, including links and redirected standard input."""
    try:
        status = os.stat(sys.stdin.fileno() if os.fspath(path) == STANDARD_STREAM else path)
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _check_destination(path: Path) -> None:
    if _is_stream(path):
        return
    if path.is_dir():
        raise ValueError(f"Cannot write to '{path}': it is a folder. Give a file name.")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"Cannot write to '{path}': its folder does not exist. Create the folder first.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(f"Cannot write to '{path}': permission denied. Choose another place.")
