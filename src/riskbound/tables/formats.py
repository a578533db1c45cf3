"""Loading Parquet, JSON Lines and LIBSVM files."""

import json
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

import polars as pl

from .layout import Cells, column_names
from .names import quoted
from .options import check_shape

_SPARSE_ROW = pl.List(pl.Struct({"index": pl.Int64, "value": pl.Float64}))
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def is_sparse(column: pl.Series) -> bool:
    """Whether a column holds the features of a LIBSVM file."""
    return isinstance(column.dtype, pl.List) and column.dtype == _SPARSE_ROW


def read_parquet(data: bytes) -> Cells:
    try:
        with _without_panic_text():
            scan = pl.scan_parquet(data)
            check_shape(len(scan.collect_schema()), scan.select(pl.len()).collect().item())
            frame = scan.collect()
    except POLARS_ERRORS:
        raise ValueError("The file is not Parquet, or is damaged or cut short. Save it again.") from None
    return _named(frame)


@contextmanager
def _without_panic_text() -> Iterator[None]:
    """Hold back standard error, where polars prints a panic, and pass it on unless there was one."""

    def pass_on(held: IO[bytes], original: IO[bytes]) -> None:
        os.dup2(original.fileno(), 2)
        held.seek(0)
        if b" panicked at " not in (text := held.read()):
            original.write(text)

    with ExitStack() as stack:
        # The stream is the whole process's, so only one thread may swap it. A read never fails for this.
        if threading.current_thread() is threading.main_thread():
            with suppress(OSError):
                original = stack.enter_context(open(os.dup(2), "wb"))
                held = stack.enter_context(tempfile.TemporaryFile())
                stack.callback(pass_on, held, original)
                os.dup2(held.fileno(), 2)
        yield


def read_json_lines(text: str) -> Cells:
    try:
        frame = pl.read_ndjson(text.encode(), infer_schema_length=None)
    except POLARS_ERRORS:
        frame = _json_by_record(text)
    check_shape(frame.width)
    if frame.height == 1 and all(dtype.is_nested() for dtype in frame.dtypes):
        raise ValueError(
            'The file holds whole columns. Write one object for each row, as to_json(orient="records") does.'
        )
    return _named(frame)


def _json_by_record(text: str) -> pl.DataFrame:
    """Python's parser also takes one array of objects and NaN, and can name the line that is at fault."""
    is_array = text.lstrip().startswith("[")
    records: list[Any] = []
    for number, line in enumerate([text] if is_array else text.split("\n"), 1):
        try:
            parsed = json.loads(line) if line.strip() else {}
        except (ValueError, RecursionError) as error:
            number += getattr(error, "lineno", 1) - 1
            raise ValueError(f"Line {number:,} is not valid JSON. Write one whole object a line.") from None
        records += parsed if is_array else [parsed]
        if not all(isinstance(record, dict) for record in (parsed if is_array else [parsed])):
            raise ValueError(f"Line {number:,} is not a JSON object. Write one object for each row.")
    records = [record for record in records if record]
    names = dict.fromkeys(name for record in records for name in record)
    check_shape(len(names), len(records))
    columns = {name: [record.get(name) for record in records] for name in names}
    return pl.DataFrame(
        pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
        for name, values in columns.items()
    )


def _named(frame: pl.DataFrame) -> Cells:
    frame.columns = column_names(frame.columns)
    return Cells(frame)


def read_libsvm(text: str) -> Cells:
    """The columns `label`, `features` (each row's entries, kept sparse) and, if the file has it, `qid`."""
    lines = pl.DataFrame({"text": text.splitlines()}, {"text": pl.String}).with_row_index("line", 1)
    fields = pl.col("text").str.replace("#.*", "").str.extract_all(r"\S+")
    rows = lines.select("line", fields=fields).filter(pl.col("fields").list.len() > 0)
    qid = pl.col("fields").list.get(1, null_on_oob=True).str.extract("^qid:(.+)")
    rows = rows.with_columns(label=pl.col("fields").list.first(), qid=qid)
    unlabelled = pl.col("label").str.contains(":", literal=True)
    rows = rows.with_columns(
        pl.col("fields").list.slice((~unlabelled).cast(pl.Int64) + pl.col("qid").is_not_null()),
        label=pl.when(~unlabelled).then("label"),
    )
    pair = pl.col("fields").str.splitn(":", 2).struct
    entries = (
        rows.select("line", "fields")
        .explode("fields", empty_as_null=False)
        .with_columns(
            index=pair[0].cast(pl.Int64, strict=False), value=pair[1].cast(pl.Float64, strict=False)
        )
    )
    valid = ((pl.col("index") >= 0) & pl.col("value").is_finite()).fill_null(False)
    faults = entries.filter(~valid | ~pl.struct("line", "index").is_first_distinct())
    if faults.height:
        raise ValueError(
            f"Line {faults[0, 'line']:,} has {quoted(faults[0, 'fields'])}, where LIBSVM format needs "
            "index:number, with each index once. Correct it, or name another format with --format."
        )
    features = entries.group_by("line").agg(features=pl.struct("index", "value"))
    rows = rows.join(features, on="line", how="left", maintain_order="left")
    rows = rows.with_columns(pl.col("features").fill_null(pl.lit([], _SPARSE_ROW)))
    names = ["label", "features"] + (["qid"] if rows["qid"].count() else [])
    return Cells(rows.select(names), rows["line"])
