"""Putting the features of all columns side by side, in a dense array or a CSR matrix."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from .features import Entries, Slot
from .threads import map_in_threads

_BLOCK_CELLS = 2**18


def assemble(
    parts: list[list[Slot] | Entries], starts: list[int], shape: tuple[int, int], as_sparse: bool
) -> np.ndarray | sparse.csr_array:
    """The matrix in which each part's features begin at its start."""
    placed = list(zip(starts, parts, strict=True))
    slots = [(start, slot) for start, part in placed if isinstance(part, list) for slot in part]
    entries = [(start, part) for start, part in placed if isinstance(part, Entries)]
    if not as_sparse and not entries:
        return _dense(slots, shape)
    matrix = _sparse(slots, shape)
    for start, (rows, offsets, values) in entries:
        places = rows.astype(matrix.indices.dtype), start + offsets.astype(matrix.indices.dtype)
        matrix = matrix + sparse.csr_array((values, places), shape)
    return matrix if as_sparse else matrix.toarray()


def _in_blocks(fill: Callable[[slice], None], rows: int, width: int) -> None:
    """Fill a few rows at a time, which keeps writes that go down columns in the cache."""
    step = max(1024, _BLOCK_CELLS // max(width, 1))
    map_in_threads(fill, (slice(first, first + step) for first in range(0, rows, step)), rows)


def _dense(slots: list[tuple[int, Slot]], shape: tuple[int, int]) -> np.ndarray:
    matrix = np.zeros(shape)

    def fill(rows: slice) -> None:
        block = matrix[rows]
        row_starts = np.arange(0, block.size, shape[1])
        for start, slot in slots:
            if slot.dtype.kind == "f":
                block[:, start] = slot[rows]
            else:
                block.ravel()[(row_starts + slot[rows])[slot[rows] >= 0] + start] = 1

    _in_blocks(fill, *shape)
    return matrix


def _sparse(slots: list[tuple[int, Slot]], shape: tuple[int, int]) -> sparse.csr_array:
    index_type = np.int32 if max(shape[0] * len(slots), *shape) < 2**31 else np.int64
    indices = np.empty((shape[0], len(slots)), index_type)
    data = np.empty(indices.shape)

    def fill(rows: slice) -> None:
        for place, (start, slot) in enumerate(slots):
            if slot.dtype.kind == "f":
                indices[rows, place], data[rows, place] = start, slot[rows]
            else:
                indices[rows, place], data[rows, place] = start + np.maximum(slot[rows], 0), slot[rows] >= 0

    _in_blocks(fill, *indices.shape)
    row_starts = np.arange(shape[0] + 1, dtype=index_type) * len(slots)
    matrix = sparse.csr_array((data.ravel(), indices.ravel(), row_starts), shape)
    matrix.eliminate_zeros()
    return matrix
