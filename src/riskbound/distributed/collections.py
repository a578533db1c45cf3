"""From users' Dask arrays and data frames to batches, and from answers back to collections."""

import math
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.core import flatten
from scipy import sparse

from riskbound.arrays import Array, is_collection
from riskbound.distributed.batches import Batch, cluster_hashes
from riskbound.distributed.parts import Parts, current_client

_ROWS_PER_BUCKET = 2**21
# Dask would otherwise merge the partitions of a narrow selection, and y's would no longer be those of X.
_PARTITIONS_AS_GIVEN = {"optimization.tune.active": False}
_BY_POSITION = "Take them all from one Dask data frame, or pass arrays to pair the rows by position."


def read_batches(names: tuple[str, str], X: Any, y: Any, **others: Any) -> Parts:
    """A `Batch` for each partition. ``names`` are what the caller calls X and y.

    The ``others`` are further fields of a batch. Those in memory are cut to match the collections.
    """
    if y is None:
        raise ValueError(f"{names[1]} is None. Give one value for each row.")
    given = {field: values for field, values in {"X": X, "y": y, **others}.items() if values is not None}
    with dask.config.set(_PARTITIONS_AS_GIVEN):
        first, *rest = map(partitions, _aligned(list(given.values())))
    spoken = {"X": names[0], "y": names[1], "weights": "sample_weight", "costs": "sample_costs"}
    return first.zip(*rest).map(_batch, {field: spoken.get(field, field) for field in given})


def partitions(collection: Any) -> Parts:
    """The blocks of whole rows."""
    return Parts.of(list(np.ravel(_whole_rows(collection).to_delayed())))


def is_stored_matrix(X: Any) -> bool:
    """Whether X is an array of floats, in blocks of whole rows, that the cluster already holds."""
    if not (isinstance(X, da.Array) and X.numblocks[1:] == (1,) and current_client()):
        return False
    from distributed import futures_of

    stored = {future.key for future in futures_of(X)}.issuperset(flatten(X.__dask_keys__()))
    return stored and isinstance(X._meta, np.ndarray) and X.dtype in (np.float32, np.float64)


def answer_lazily(answer: Callable[[Any], Array], X: Any, blank: Array, columns: Any) -> Any:
    """The collection of ``answer(partition)``, shaped and typed like the empty array ``blank``.

    It is an array for an array. For a data frame it has the same index, and these ``columns`` if several.
    """
    X, opaque = _whole_rows(X), _Answer(answer, blank, columns)
    if not isinstance(X, da.Array):
        return X.map_partitions(opaque.for_frame, meta=opaque.for_frame(X._meta), enforce_metadata=False)
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, rows and columns, but has shape {X.shape}.")
    shape = {"drop_axis": 1} if blank.ndim == 1 else {"chunks": (X.chunks[0], blank.shape[1:])}
    return X.map_blocks(opaque.for_block, meta=blank, dtype=blank.dtype, **shape)


def regroup(parts: Parts, numbers: list[str], n_rows: int) -> Parts:
    """Dicts of columns, shuffled so that the rows with one hash under "cluster" share a part."""
    import dask.dataframe as dd
    import pandas as pd

    meta = pd.DataFrame({"cluster": np.zeros(0, np.uint64)} | dict.fromkeys(numbers, np.zeros(0)))
    frames = dd.from_delayed(parts.map(_as_frame, meta).tasks(regroup), meta, verify_meta=False)
    count = math.ceil(n_rows / _ROWS_PER_BUCKET)
    buckets = (
        frames.repartition(npartitions=1) if count == 1 else frames.shuffle("cluster", npartitions=count)
    )
    tasks = buckets.to_delayed()
    return Parts.of(tasks, ["the rows of some clusters"] * len(tasks)).map(_as_columns)


class _Answer:
    def __init__(self, answer: Callable[[Any], Array], blank: Array, columns: Any) -> None:
        self.answer, self.blank, self.columns = answer, blank, columns

    def for_block(self, X: Any) -> Array:
        return self.answer(X) if X.shape[0] else self.blank

    def for_frame(self, X: Any) -> Any:
        import pandas as pd

        values = self.for_block(X)
        if values.ndim == 2:
            return pd.DataFrame(values, X.index, self.columns)
        return pd.Series(values, X.index, object if values.dtype.kind in "OU" else None, "prediction")


def _as_frame(columns: dict[str, Array], meta: Any) -> Any:
    return type(meta)({name: columns[name].astype(dtype) for name, dtype in meta.dtypes.items()})


def _as_columns(frame: Any) -> dict[str, Array]:
    return {name: frame[name].to_numpy() for name in frame}


def _whole_rows(collection: Any) -> Any:
    if isinstance(collection, da.Array):
        if collection.ndim not in (1, 2):
            raise ValueError(f"A Dask array needs one or two dimensions, but has shape {collection.shape}.")
        return collection.rechunk({1: -1}) if collection.numblocks[1:] > (1,) else collection
    if not type(collection).__module__.startswith("dask.dataframe"):
        raise ValueError(
            f"A Dask {type(collection).__name__} is not supported. Give a Dask array, data frame or series."
        )
    return collection


def _aligned(columns: list[Any]) -> list[Any]:
    """Collections with the partitions of the first that is one. Unknown lengths are trusted to match."""
    columns = [_whole_rows(column) if is_collection(column) else column for column in columns]
    lead = next(column for column in columns if is_collection(column))

    def matches(column: Any) -> bool:
        if not is_collection(column) or column.npartitions != lead.npartitions:
            return False
        lengths = _known_lengths(column), _known_lengths(lead)
        return None in lengths or lengths[0] == lengths[1]

    if all(map(matches, columns)):
        return columns
    if (
        len({is_collection(column) and column.npartitions for column in columns if hasattr(column, "loc")})
        > 1
    ):
        # Dask sorts a frame by its index, so the same rows may well be in two orders.
        raise ValueError(f"Series and data frames must have the same partitions. {_BY_POSITION}")
    lengths = _known_lengths(lead) or tuple(partitions(lead).sum(_length))
    return [column if matches(column) else _cut(column, lengths) for column in columns]


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    known = isinstance(collection, da.Array) and not math.isnan(collection.shape[0])
    return collection.chunks[0] if known else None


def _length(partition: Any) -> list[int]:
    return [partition.shape[0]]


def _cut(column: Any, lengths: tuple[int, ...]) -> Any:
    if not is_collection(column):
        if hasattr(column, "columns") or sparse.issparse(column):
            raise ValueError("A table in memory cannot go with Dask collections. Make it one of them too.")
        values = np.asarray(column)
        values = np.full(sum(lengths), values) if values.ndim == 0 else values
        column = da.from_array(values, chunks=-1, name=False)
    elif not isinstance(column, da.Array):
        column = column.to_dask_array(lengths=True)
    elif _known_lengths(column) is None:
        column = column.copy().compute_chunk_sizes()
    if len(column) != sum(lengths):
        raise ValueError(
            f"The lengths differ: {sum(lengths):,} and {len(column):,}. Give one value of each for every row."
        )
    return column.rechunk({0: lengths})


def _batch(values: tuple, names: dict[str, str]) -> Batch:
    if len({value.shape[0] for value in values}) > 1:
        found = ", ".join(f"{n} has {v.shape[0]:,}" for n, v in zip(names.values(), values, strict=True))
        raise ValueError(f"The lengths differ: {found}. Give collections that are partitioned alike.")
    fields = dict(zip(names, values, strict=True))
    indexes = [value.index for value in values if hasattr(value, "iloc")]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        raise ValueError(f"The indexes differ, so it is unclear which rows go together. {_BY_POSITION}")
    X = fields.pop("X")
    for field, value in fields.items():
        column = np.asarray(value)
        fields[field] = column[:, 0] if column.shape[1:] == (1,) and field != "costs" else column
    if "cluster" in fields:
        fields["cluster"] = cluster_hashes(fields["cluster"])
    return Batch(
        X if hasattr(X, "columns") else X.tocsr() if hasattr(X, "tocsr") else np.asarray(X), **fields
    )
