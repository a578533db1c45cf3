"""The zip that holds a model: its members, their checksums and the limits on their size."""

import hashlib
import io
import json
import math
import os
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ..files import FilePath, atomic_write
from .values import ARRAY_KINDS, from_json, to_json

FORMAT, VERSION = "riskbound-model", 1
MANIFEST, MODEL = "manifest.json", "model.json"
MAX_BYTES = 2 * 2**30
MAX_JSON_BYTES = 2**28
MAX_MEMBERS = 20_000


class _Refusal(ValueError):
    """A reason not to load a file, worded for the user."""


def save(model: Any, path: FilePath) -> None:
    """Save a fitted model, with its certificate if it has one.

    The file is replaced atomically, and the same model always gives the same bytes.

    Parameters
    ----------
    model : ERMClassifier, ERMRegressor, SRMClassifier, TableEncoder, or a CertifiedModel around one
    path : str or path
    """
    members: dict[str, bytes] = {}

    def store(array: np.ndarray) -> str:
        name, contents = f"arrays/{len(members)}.npy", io.BytesIO()
        np.lib.format.write_array(contents, array, version=(1, 0), allow_pickle=False)
        members[name] = contents.getvalue()
        return name

    tree = to_json(model, store)
    if not hasattr(model, "from_state"):
        raise ValueError(f"Expected a fitted model, not a {type(model).__name__}. Call save(model, path).")
    members[MODEL] = json.dumps(tree, allow_nan=False).encode()
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": version("riskbound"),
        "sha256": {name: hashlib.sha256(data).hexdigest() for name, data in members.items()},
    }
    members = {MANIFEST: json.dumps(manifest, indent=1).encode(), **members}
    if excess := _excess({name: len(data) for name, data in members.items()}):
        raise ValueError(f"The model is too large to save: {excess}. Train a smaller one.")
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            member = zipfile.ZipInfo(name)  # Its date is fixed.
            member.external_attr = 0o644 << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED if name == MODEL else zipfile.ZIP_STORED)


def load(path: FilePath) -> Any:
    """Load a model that `save` or `riskbound fit` wrote. No code from the file is ever run.

    Raises
    ------
    ValueError
        If the file is not a model, or is cut short, altered, too large or from a newer release.
    """
    if not Path(path).is_file():
        raise ValueError(f"There is no model file '{path}'. Check its name and folder.")
    with open(path, "rb") as file:
        try:
            members = _read_members(file)
            model = from_json(json.loads(members[MODEL]), lambda name: _read_array(members[name]))
            if not hasattr(model, "from_state"):
                raise ValueError("it holds no model")
        except _Refusal as refusal:
            raise ValueError(f"Cannot load '{path}': {refusal}") from None
        except ImportError:
            raise
        except Exception as error:  # Damage can surface as any error of the zip, JSON or array readers.
            raise ValueError(
                f"Cannot load '{path}': the file is damaged or has been altered ({str(error)[:100]!a}). "
                "Copy it again, or train the model again."
            ) from error
    return model


def _read_members(file: io.BufferedReader) -> dict[str, bytes]:
    """The archive's contents, once its version, sizes and checksums have passed."""
    not_a_model = _Refusal("it is not a riskbound model file. Give a file that `riskbound fit` wrote.")
    if file.read(2) != b"PK":
        raise not_a_model
    if excess := _excess({"": os.fstat(file.fileno()).st_size - MAX_JSON_BYTES}):
        raise _Refusal(f"it is too large: {excess}.")
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        raise _Refusal("the file is cut short or damaged. Copy it again.") from None
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    if excess := _excess(sizes):
        raise _Refusal(f"it is too large: {excess}.")
    if MANIFEST not in sizes:
        raise not_a_model

    def read(name: str) -> bytes:
        if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is compressed in an unknown way")
        with archive.open(name) as member:
            return member.read(sizes[name] + 1)  # Never unpack more than was declared.

    manifest = json.loads(read(MANIFEST))
    if manifest.get("format") != FORMAT:
        raise not_a_model
    if manifest["version"] > VERSION:
        raise _Refusal(
            f"it is in format version {manifest['version']}, from a newer riskbound, and this release reads "
            f"up to version {VERSION}. Upgrade riskbound."
        )
    if manifest["version"] != VERSION or sorted(archive.namelist()) != sorted(
        [MANIFEST, *manifest["sha256"]]
    ):
        raise ValueError("it does not match its manifest")
    members = {name: read(name) for name in manifest["sha256"]}
    for name, data in members.items():
        if hashlib.sha256(data).hexdigest() != manifest["sha256"][name]:
            raise ValueError(f"the checksum of {name} does not match")
    return members


def _excess(sizes: dict[str, int]) -> str | None:
    """The limit that members of these sizes pass, if any."""
    if len(sizes) > MAX_MEMBERS:
        return f"the limit is {MAX_MEMBERS:,} arrays"
    if sum(sizes.values()) > MAX_BYTES:
        return f"the limit is {MAX_BYTES // 2**20:,} MiB when unpacked"
    if max(sizes.get(MODEL, 0), sizes.get(MANIFEST, 0)) > MAX_JSON_BYTES:
        return f"the limit is {MAX_JSON_BYTES // 2**20:,} MiB of JSON"
    return None


def _read_array(data: bytes) -> np.ndarray:
    """Read a .npy member, but only if it is as long as its header says, since the header sets the memory."""
    contents = io.BytesIO(data)
    np.lib.format.read_magic(contents)
    shape, _, dtype = np.lib.format.read_array_header_1_0(contents)
    if dtype.kind not in ARRAY_KINDS or math.prod(shape) * dtype.itemsize != len(data) - contents.tell():
        raise ValueError("an array does not match its header")
    contents.seek(0)
    return np.lib.format.read_array(contents, allow_pickle=False)
