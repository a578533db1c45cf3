"""A folder of Parquet files as one table. Workers read it in pieces, with the reader that files get.

A sample of the rows settles each column's type and each label's spelling, so that all pieces agree.
"""

import hashlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

import numpy as np
import polars as pl
from dask.utils import natural_sort_key

from riskbound.arrays import Array
from riskbound.distributed.batches import MAX_LABELS, cluster_hashes
from riskbound.distributed.encoding import sample_share
from riskbound.distributed.parts import Parts
from riskbound.tables import ReadOptions, Table
from riskbound.tables.columns import simple_dtype
from riskbound.tables.formats import POLARS_ERRORS
from riskbound.tables.layout import Cells, column_names
from riskbound.tables.names import fold, listed
from riskbound.tables.options import ColumnType, check_shape

_PIECE_CELLS = 2**22
_STORED_INDEXES = ("__index_level_", "__null_dask_index__")
_VERSION_LOGS = ("_delta_log", ".hoodie")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class _Rows(Table):
    """Parquet rows that are already loaded. ``place`` tells where the row with an index came from."""

    def __init__(
        self, frame: pl.DataFrame, name: str, options: ReadOptions, place: Callable[[int], str] = str
    ) -> None:
        self.name, self._options, self._format, self._place = name, options, "parquet", place
        self._adopt(Cells(frame))

    def where(self, index: int) -> str:
        return self._place(index)


@dataclass(frozen=True)
class Piece:
    """Some rows of the file at ``path``, whose place in the folder is ``name``."""

    path: Path
    name: str
    start: int = 0
    length: int | None = None

    def scan(self) -> pl.LazyFrame:
        """The rows, with a column for each folder above the file that is named like year=2024."""
        rows = pl.scan_parquet(self.path, glob=False, hive_partitioning=False).slice(self.start, self.length)
        stored = [name for name in rows.collect_schema() if not name.startswith(_STORED_INDEXES)]
        pairs = [unquote(part).split("=", 1) for part in Path(self.name).parts[:-1] if "=" in part]
        above = {key: None if text == _NO_VALUE else text for key, text in pairs if key not in stored}
        rows = rows.with_columns(**{key: pl.lit(text, pl.String) for key, text in above.items()})
        names = [*stored, *above]
        return rows.select(map(pl.col, names)).rename(dict(zip(names, column_names(names), strict=True)))

    def table(self, options: ReadOptions, columns: Sequence[str]) -> Table:
        with _readable():
            frame = self.scan().select(pl.selectors.by_name(*columns)).collect()
        return _Rows(frame, self.name, options, lambda index: f"row {self.start + index + 1:,}")


@dataclass(frozen=True, eq=False)
class Typing:
    """How a column was read in the sample. For labels, ``written`` has every spelling of the ``labels``."""

    dtype: Any
    written: pl.Series | None = None
    labels: pl.Series | None = None

    def read(self, table: Table, name: str) -> pl.Series:
        if self.written is not None:
            cells = _cells(table.raw(name)).cast(self.written.dtype)
            return cells.replace_strict(self.written, self.labels, default=None, return_dtype=self.dtype)
        textual = self.dtype in (pl.String, pl.Categorical)
        kind: ColumnType = "text" if textual else "date" if self.dtype.is_temporal() else "number"
        values = table.read([name], types={name: kind}).to_series()
        return values.cast(self.dtype) if self.dtype in (pl.Boolean, pl.Categorical) else values


@dataclass(frozen=True, eq=False)
class Folder:
    """``heading`` is a table with no rows, that has the name, the columns and the hash of the whole."""

    heading: Table
    options: ReadOptions
    pieces: Parts
    n_rows: int

    @classmethod
    def open(cls, path: Path, options: ReadOptions) -> Self:
        """Every file below the folder, or the one file, in the order of their names."""
        files = _files(path.expanduser().absolute())
        facts = Parts.of(files, [file.name for file in files]).sum(_inspect)
        columns = facts[0][0]
        check_shape(len(columns))
        pieces, usual = [], max(_PIECE_CELLS // len(columns), 1000)
        for file, (names, rows, _) in zip(files, facts, strict=True):
            if odd := set(names) ^ set(columns):
                raise ValueError(
                    f"Only one of {files[0].name} and {file.name} has the columns {listed(sorted(odd))}. "
                    "Give every file the same columns."
                )
            step = rows // max(round(rows / usual), 1) + 1
            pieces += [replace(file, start=start, length=step) for start in range(0, rows, step)]
        if not pieces:
            raise ValueError("The table is empty: it has no rows of data.")
        heading = _Rows(pl.DataFrame(schema=columns), os.fspath(path), options)
        digests = "".join(f"{digest}\n" for *_, digest in facts)
        heading.sha256 = hashlib.sha256(digests.encode()).hexdigest()
        return cls(heading, options, Parts.of(pieces, [p.name for p in pieces]), sum(f[1] for f in facts))

    def tables(self, columns: Sequence[str] | None = None) -> Parts:
        """A `Table` of these columns for each piece."""
        return self.pieces.map(Piece.table, self.options, self._with_declared(columns))

    def study(
        self,
        read: Callable[[Table], tuple[Any, Mapping[str, pl.Series]]],
        labels: list[str],
        columns: Any = None,
    ) -> tuple[Any, dict[str, Typing]]:
        """Call ``read`` on a sample of the rows, on one worker. It returns a result and the columns it read.

        The sample has every value of those ``labels`` columns that have few enough to be labels.
        """
        columns = self._with_declared(columns)
        share, seeds = sample_share(self.n_rows, len(columns)), Parts.of(range(len(self.pieces)))
        values = self.tables(labels).sum(_distinct, labels) if labels else {}
        spellings = {name: found.values for name, found in values.items() if found.values is not None}
        samples = self.pieces.zip(seeds).map(_sample, self.options, columns, share)
        result, typings, notes = samples.together(_study, self.heading.name, self.options, spellings, read)
        self.heading.notes.extend(notes)
        return result, typings

    def _with_declared(self, columns: Sequence[str] | None) -> list[str]:
        named = (
            self.heading.columns if columns is None else [*columns, *self.options.text, *self.options.number]
        )
        return list(dict.fromkeys(map(self.heading.find, named)))


def cluster_keys(ids: pl.Series, options: ReadOptions) -> Array:
    """The hash of each row's cluster, which must not depend on how its piece usually spells the id."""
    if ids.dtype in (pl.String, pl.Categorical):
        ids = ids.cast(pl.String)
        tidy = str.strip if options.letter_case == "keep" else fold
        ids = ids.replace({text: tidy(text) for text in ids.unique()})
    return cluster_hashes(ids.to_numpy())


@contextmanager
def new_folder(path: Path, source: Path) -> Iterator[Path]:
    """A draft that becomes the folder ``path`` only once the block has ended without an error."""
    target = path.expanduser().resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise ValueError(f"'{path}' already exists. Name a new folder for the output.")
    if not target.parent.is_dir() or target.is_relative_to(source.expanduser().resolve()):
        raise ValueError(
            f"Cannot write to '{path}'. Name a new folder in one that exists, outside the input."
        )
    draft = target.with_name(f".riskbound-{secrets.token_hex(8)}.tmp")
    draft.mkdir()
    try:
        yield draft
        os.replace(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except POLARS_ERRORS:
        raise ValueError(
            "The file is not Parquet, is damaged, or is out of a worker's reach. With a scheduler, every "
            "file must be Parquet, at the same path on every worker."
        ) from None


def _files(root: Path) -> list[Piece]:
    files = [Piece(root, root.name)] if root.is_file() else _files_below(root, root, set())
    if not files:
        raise ValueError(f"There are no files in '{root}'. Give a folder of Parquet files.")
    return files


def _files_below(folder: Path, root: Path, seen: set[str]) -> list[Piece]:
    """In natural order, so that part.2 comes before part.10. Links are followed."""
    files = []
    for path in sorted(folder.iterdir(), key=lambda path: natural_sort_key(path.name)):
        if path.name in _VERSION_LOGS:
            raise ValueError(
                f"'{folder}' has a {path.name}, so it also holds outdated copies of its rows. Export the "
                "current rows to plain Parquet files."
            )
        if path.name[0] in "._" and "=" not in path.name:  # writers keep their own records under such names
            continue
        if (real := os.path.realpath(path)) in seen:
            raise ValueError(
                f"A link leads to '{real}' for a second time. Remove it, so that rows count once."
            )
        seen.add(real)
        name = path.relative_to(root).as_posix()
        files += _files_below(path, root, seen) if path.is_dir() else [Piece(path, name)]
    return files


def _inspect(file: Piece) -> list[tuple[list[str], int, str]]:
    with _readable(), file.path.open("rb") as stream:
        rows, digest = file.scan(), hashlib.file_digest(stream, "sha256").hexdigest()
        return [(rows.collect_schema().names(), rows.select(pl.len()).collect().item(), digest)]


def _cells(column: pl.Series) -> pl.Series:
    column = simple_dtype(column)
    return column.cast(pl.String) if column.dtype == pl.Categorical else column


def _stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="vertical_relaxed")


@dataclass(frozen=True, eq=False)
class _Distinct:
    """The values of a column, or None if they are too many to be labels."""

    values: pl.Series | None

    @classmethod
    def of(cls, column: pl.Series) -> "_Distinct":
        values = column.drop_nulls().unique().sort()
        return cls(values if len(values) <= MAX_LABELS else None)

    def __add__(self, other: "_Distinct") -> "_Distinct":
        if self.values is None or other.values is None:
            return _Distinct(None)
        return self.of(_stacked([self.values.to_frame(), other.values.to_frame()]).to_series())


def _distinct(table: Table, names: list[str]) -> dict[str, _Distinct]:
    return {name: _Distinct.of(_cells(table.raw(name))) for name in names}


def _sample(pair: tuple[Piece, int], options: ReadOptions, columns: list[str], share: float) -> tuple:
    piece, seed = pair
    table = piece.table(options, columns)
    size = min(max(round(share * len(table)), 1), len(table))
    rows = np.sort(np.random.default_rng(seed).choice(len(table), size, replace=False))
    places = [f"row {piece.start + row + 1:,} of {piece.name}" for row in rows.tolist()]
    return pl.DataFrame({name: table.raw(name).gather(rows) for name in columns}), places


def _study(
    samples: list[tuple[pl.DataFrame, list[str]]],
    name: str,
    options: ReadOptions,
    spellings: dict[str, pl.Series],
    read: Callable[[Table], tuple[Any, Mapping[str, pl.Series]]],
) -> tuple[Any, dict[str, Typing], list[str]]:
    frame = _stacked([rows.with_columns(_cells(rows[name]) for name in spellings) for rows, _ in samples])
    places = [place for _, some in samples for place in some]
    fullest = frame[int(frame.select(pl.sum_horizontal(pl.all().is_null())).to_series().arg_min() or 0)]
    for column, values in spellings.items():
        unseen = values.filter(~values.is_in(frame[column].cast(values.dtype).implode()))
        frame = _stacked([frame, fullest[[0] * len(unseen)].with_columns(unseen)])
    places += ["one of the files"] * (len(frame) - len(places))
    table = _Rows(frame, name, options, places.__getitem__)
    result, columns = read(table)
    typings = {column: Typing(values.dtype) for column, values in columns.items()}
    for column in spellings.keys() & columns.keys():
        firsts = (frame[column].is_first_distinct() & frame[column].is_not_null()).arg_true()
        labels = _cells(columns[column]).gather(firsts)
        typings[column] = Typing(labels.dtype, frame[column].gather(firsts), labels)
    return result, typings, table.notes
