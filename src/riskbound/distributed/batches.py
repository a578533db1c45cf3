"""The rows of one partition with all that goes with them, and a data set of such batches."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self
from zlib import crc32

import numpy as np

from riskbound.arrays import Array
from riskbound.certificates.columns import encode, positions, sort_labels
from riskbound.distributed.hashing import label_hashes, mixed, row_hashes, uniform
from riskbound.distributed.parts import Parts

MAX_LABELS = 10_000
_DIGEST_ROWS = 32
_PLAIN_NUMBER = re.compile(r"(-?[0-9]{1,40})(\.[0-9]*)?")


@dataclass(frozen=True, eq=False)
class Batch:
    """Inputs or predictions ``X`` and truths ``y``. ``start`` is the first row's place among all the rows.

    ``cluster`` holds the hash of each row's cluster, and ``by`` the label of its group.
    """

    X: Any
    y: Array
    weights: Array | None = None
    costs: Array | None = None
    cluster: Array | None = None
    by: Array | None = None
    start: int = 0

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array) -> Self:
        """Some rows, by their indices."""
        columns = {name: values for name, values in vars(self).items() if hasattr(values, "shape")}
        return replace(self, **{name: getattr(v, "iloc", v)[rows] for name, v in columns.items()})

    def draws(self, seed: int, purpose: str) -> Array:
        """A draw from [0, 1) for each row's cluster, or else its place. Each purpose has its own."""
        keys = np.arange(self.start, self.start + len(self)) if self.cluster is None else self.cluster
        return uniform(keys, (seed + (crc32(purpose.encode()) << 32)) % 2**64)

    def sample(self, share: float) -> Self:
        """About this share of the rows, the same ones however they are partitioned."""
        return self.take(np.flatnonzero(replace(self, cluster=None).draws(0, "sample") < share))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Batches that are not empty and know their places. ``origins`` gives the partition of each."""

    batches: Parts
    n_rows: int
    origins: list[int]

    @classmethod
    def survey(cls, batches: Parts, function: Callable[..., Any], *args: Any) -> tuple[Self, Any]:
        """Count the rows, and in the same pass add up ``function(batch, *args)``."""
        marks, total = batches.sum(_survey, function, args)
        sizes = np.array([size for size, _ in marks])
        if not sizes.any():
            raise ValueError("The collection is empty. It needs at least one row.")
        origins, starts = np.flatnonzero(sizes).tolist(), (np.cumsum(sizes) - sizes).tolist()
        placed = batches.zip(Parts.of(list(zip(starts, marks, strict=True)))).map(_placed)
        return cls(placed.select(origins), int(sizes.sum()), origins), total


@dataclass(frozen=True, eq=False)
class Census:
    """The total weight of each label. ``blank`` is an empty array of the labels' type."""

    weights: dict[Any, float]
    blank: Array

    @classmethod
    def of(cls, values: Array, name: str, weights: Array | None = None, **missing: Any) -> Self:
        labels, codes = encode(values, name, **missing)
        _check_count(len(labels))
        return cls(dict(zip(labels, np.bincount(codes, weights).tolist(), strict=True)), values[:0].copy())

    def __add__(self, other: Self) -> "Census":
        weights = self.weights | {key: self.weights.get(key, 0) + w for key, w in other.weights.items()}
        _check_count(len(weights))
        return Census(weights, np.concatenate([self.blank, other.blank]))

    @property
    def labels(self) -> Array:
        """In sorted order."""
        return np.array(sort_labels(set(self.weights)), object if None in self.weights else self.blank.dtype)

    def totals(self, labels: Array) -> Array:
        return np.array([self.weights.get(label, 0.0) for label in labels.tolist()], dtype=float)


def places_among(labels: list, y: Array) -> Array:
    """The place of each row's label."""
    found, codes = encode(y, "y")
    return positions(found, labels)[codes]


def cluster_hashes(ids: Array) -> Array:
    """A hash for each row's cluster. Partitions may write one id as 7, "007" and "7.0", so these agree."""
    if ids.dtype.kind in "biu" or not len(ids):
        return mixed(ids)
    labels, codes = encode(ids, "The cluster", "Give every row the id of its cluster.")
    return label_hashes([x if isinstance(x, int | float) else _plain_id(x) for x in labels])[codes]


def _plain_id(label: object) -> int | float | str:
    text = label.decode("latin-1") if isinstance(label, bytes) else str(label).removesuffix(" 00:00:00")
    number = _PLAIN_NUMBER.fullmatch(text)
    return text if number is None else float(text) if (number[2] or "").strip(".0") else int(number[1])


def _check_count(labels: int) -> None:
    if labels > MAX_LABELS:
        raise ValueError(
            f"A column of classes or groups has more than {MAX_LABELS:,} different values. Check that it "
            "holds labels, and not measurements, scores or identifiers."
        )


def _mark(batch: Batch) -> tuple[int, int]:
    """The number of rows, and a digest of some of them that any other order would change."""
    if not len(batch):
        return 0, 0
    some = batch.take(np.arange(0, len(batch), len(batch) // _DIGEST_ROWS + 1))
    return len(batch), int(mixed(row_hashes(some.X, some.y), np.arange(len(some))).sum())


def _survey(batch: Batch, function: Callable[..., Any], args: tuple) -> tuple[list, Any]:
    total = function(batch, *args) if len(batch) else None
    return [_mark(batch)], total


def _placed(pair: tuple[Batch, tuple[int, tuple[int, int]]]) -> Batch:
    batch, (start, mark) = pair
    if _mark(batch) != mark:  # rows that moved between folds would void a certificate
        raise ValueError(
            "The rows, or their order, changed between two passes, as they can after a shuffle or a merge. "
            "Call persist() on the collection, or write it to Parquet and read that."
        )
    return replace(batch, start=start)
