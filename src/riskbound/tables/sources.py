"""A file's bytes: where they come from, how they are unpacked, and which format they are in."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes

from ..files import STANDARD_STREAM, FilePath
from .options import MAX_BYTES, USE_SCHEDULER, Format

_BLOCK = 2**24
_SUFFIXES: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "xlsx"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".svm", ".libsvm", ".svmlight"), "libsvm"),
}
_SIGNATURES: dict[bytes, Format] = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
_UNREAD = {
    rb"BZh\d1AY&SY": "packed with bzip2",
    rb"\xfd7zXZ": "packed with xz",
    rb"\x28\xb5\x2f\xfd": "packed with Zstandard",
    rb"ARROW1": "in Arrow or Feather format",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"\x93NUMPY": "a NumPy array",
    rb"%PDF-": "a PDF document",
}
_OPENINGS: dict[bytes, Format] = {
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': "jsonl",
    rb"(#.*\n)*[-+.\d]+([ \t]+(qid|\d+):[-+.\deE]+)+[ \t]*(#|\r|\n|$)": "libsvm",
}


def read_bytes(path: FilePath) -> bytes:
    """The bytes of a local file, or of standard input for "-"."""
    if os.fspath(path) == STANDARD_STREAM:
        return _read_up_to(sys.stdin.buffer)
    file = Path(path).expanduser()
    if not file.exists():
        raise ValueError(f"There is no file '{path}'. Check its name and folder.")
    if file.is_dir():
        raise ValueError(f"'{path}' is a folder. Give the name of a file, or {USE_SCHEDULER}.")
    check_size(file.stat().st_size, MAX_BYTES)
    with file.open("rb") as stream:
        return stream.read() if file.is_file() else _read_up_to(stream)


def unpack(data: bytes) -> bytes:
    """The contents of a gzip file. Other bytes come back as they are."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    packed = io.BytesIO(data)
    try:
        return _read_up_to(gzip.GzipFile(fileobj=packed), lambda: unpacked_limit(packed.tell()))
    except (OSError, EOFError, zlib.error):
        raise ValueError("The gzip file is damaged or cut short. Copy or download it again.") from None


def unpacked_limit(packed: int) -> int:
    """How large a compressed file may become. The ratio stops a small file from filling the memory."""
    return min(MAX_BYTES, max(2**28, 500 * packed))


def check_size(size: int, limit: int) -> None:
    if size > limit:
        packed = " for a file that is packed this tightly" if limit < MAX_BYTES else ""
        raise ValueError(
            f"The file's contents are larger than the limit of {limit // 2**20:,} MiB{packed}. "
            f"Use a random sample of its rows, or {USE_SCHEDULER}."
        )


def format_by_name(path: FilePath) -> Format | None:
    return _SUFFIXES.get(Path(os.fspath(path).lower().removesuffix(".gz")).suffix)


def detect_format(data: bytes, path: FilePath) -> Format:
    """A binary signature decides first, then the file's name, then its first line."""
    for signature, what in _UNREAD.items():
        if re.match(signature, data):
            raise ValueError(f"The file is {what}. Save the table as CSV, gzipped CSV, xlsx or Parquet.")
    openings = (name for opening, name in _OPENINGS.items() if re.match(opening, data[:_BLOCK]))
    return _SIGNATURES.get(data[:4]) or format_by_name(path) or next(openings, "csv")


def decode(data: bytes, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (UnicodeError, LookupError):
            raise ValueError(f"The file is not in the encoding {encoding}. Check --encoding.") from None
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise ValueError(
            "The file is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with --encoding."
        )
    return str(match)


def _read_up_to(stream: IO[bytes] | gzip.GzipFile, limit: Callable[[], int] = lambda: MAX_BYTES) -> bytes:
    contents = io.BytesIO()
    while block := stream.read(_BLOCK):
        check_size(contents.tell() + len(block), limit())
        contents.write(block)
    return contents.getvalue()
