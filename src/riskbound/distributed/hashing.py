"""64-bit hashes that are the same in every process, and the random choices that are drawn from them."""

from typing import Any

import numpy as np
from scipy import sparse

from riskbound.arrays import Array
from riskbound.certificates.columns import encode


def mixed(keys: Array, salt: int | Array = 0) -> Array:
    """The keys, scrambled by SplitMix64's output function. Each salt gives an unrelated scrambling."""
    return _scrambled(_scrambled(keys.astype(np.uint64)) + _scrambled(np.array(salt, np.uint64, ndmin=1)))


def uniform(keys: Array, salt: int) -> Array:
    """A draw from [0, 1) for each key."""
    return (mixed(keys, salt) >> np.uint64(11)) * 2.0**-53


def value_hashes(values: Array) -> Array:
    """A hash of each value. Numbers that are equal agree, whichever type a partition gave them."""
    if values.dtype.kind in "mM":
        return mixed(values.astype(f"{values.dtype.kind}8[us]").view(np.int64))
    if values.dtype.kind in "biu":
        return mixed(values)
    if values.dtype.kind == "f":
        numbers = np.where(np.isnan(values), np.nan, values).astype(np.float64)
        whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
        return mixed(np.where(whole, np.where(whole, numbers, 0).astype(np.int64), numbers.view(np.int64)))
    labels, codes = encode(values, "A column", missing_remedy=None)
    return label_hashes(labels)[codes]


def label_hashes(labels: list) -> Array:
    """The `value_hashes` of Python's own texts, numbers and None."""
    from pandas.util import hash_array

    hashes = hash_array(np.array([str(label) for label in labels], dtype=object), categorize=False)
    whole = [place for place, x in enumerate(labels) if isinstance(x, int) and -(2**63) <= x < 2**64]
    hashes[whole] = mixed(np.array([labels[place] % 2**64 for place in whole], np.uint64))
    real = [place for place, x in enumerate(labels) if isinstance(x, float | None)]
    hashes[real] = value_hashes(np.array([labels[place] for place in real], float))
    return hashes


def row_hashes(X: Any, y: Array) -> Array:
    """A hash of each row that its copies share: those equal in every input and in the target."""
    hashes = value_hashes(y.reshape(len(y), -1)[:, 0])
    if sparse.issparse(X):
        entries = X.tocoo()
        stored = entries.data != 0
        np.add.at(hashes, entries.row[stored], mixed(value_hashes(entries.data), entries.col)[stored])
    elif isinstance(X, np.ndarray):
        X = X.reshape(len(y), -1)
        step = max(2**16 // max(X.shape[1], 1), 1)
        for start in range(0, len(y), step):
            block = X[start : start + step]
            cells = value_hashes(block.ravel()).reshape(block.shape)
            hashes[start : start + step] += mixed(cells, np.arange(X.shape[1])).sum(axis=1)
    else:
        from riskbound.tables.frames import Frame

        frame = Frame(X)
        for place, name in enumerate(frame.names):
            hashes += mixed(value_hashes(frame.column(name).to_numpy()), place)
    return hashes


def _scrambled(bits: Array) -> Array:
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
