"""The results of several models on the same items, gathered into columns whose rows match."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import refuse_collection
from ..tables.names import find_column, listed, quoted
from .columns import check_lengths, check_same_order, encode, positions

Columns = dict[Any, Any]


def gather(table: Any, id: Any = None, **shared: Any) -> tuple[Columns, Columns]:
    """One column for each model, and the ``shared`` columns, such as the cluster, in the same row order.

    ``id`` and each of ``shared`` may name a column of the table, which is then not a model. Several frames
    are joined by ``id``; several pandas series, or dicts, by their index.
    """
    named = {role: name for role, name in {**shared, "id": id}.items() if isinstance(name, str | int)}
    if isinstance(table, list | tuple) and table and all(map(_is_frame, table)):
        table = {f"table {number}": frame for number, frame in enumerate(table, 1)}
    if isinstance(table, Mapping) and table and all(map(_is_frame, table.values())):
        if id is None:
            raise ValueError("Several tables are joined by an id: name the column that holds it.")
        if any(shared[role] is not None for role in shared.keys() - named.keys()):
            raise ValueError(f"With several tables, give {' and '.join(shared)} as names of columns.")
        models, found = _join({source: _split(frame, named) for source, frame in table.items()})
    else:
        models, found = _split(table, named)
        if "id" in found:
            _item_order({"the table": found["id"]})
    for role in named.keys() - found.keys():
        find_column(str(named[role]), map(str, models))
        raise ValueError(f"There is no column {named[role]!r} for the {role}. Spell it exactly.")
    if not models:
        raise ValueError("The table has no column of losses. It needs one for each model.")
    described = {f"model {quoted(name)}": column for name, column in models.items()}
    check_lengths(**described)
    # Series that were matched by their index now follow the first one's.
    check_same_order(table=next(iter(table.values())) if isinstance(table, Mapping) else None, **shared)
    check_same_order(**described, **shared)
    return models, {role: found.get(role, given) for role, given in shared.items()}


def _is_frame(value: Any) -> bool:
    return hasattr(value, "columns")


def _split(table: Any, named: dict[str, Any]) -> tuple[Columns, Columns]:
    """A table's columns for models, and those that have a role."""
    refuse_collection(table, "The table")
    if _is_frame(table):
        names = list(getattr(table, "column_names", table.columns))
        if len(set(names)) < len(names):
            raise ValueError(f"Two columns are named {Counter(names).most_common(1)[0][0]!r}. Rename one.")
        columns = {name: table[name] for name in names}
    elif isinstance(table, Mapping):
        columns = _by_index(dict(table))
    else:
        array = np.asanyarray(table)
        if array.ndim != 2:
            raise ValueError(
                f"The table needs a row per item and a column per model, but has shape {array.shape}."
            )
        columns = dict(enumerate(array.T if np.ma.isMA(array) else np.ascontiguousarray(array.T)))
    roles = {role: columns[name] for role, name in named.items() if name in columns}
    return {name: column for name, column in columns.items() if name not in named.values()}, roles


def _by_index(columns: Columns) -> Columns:
    """Match up columns that carry their own ids."""
    if not columns or not all(hasattr(column, "keys") for column in columns.values()):
        return columns
    orders = _item_order({name: list(column.keys()) for name, column in columns.items()})
    return {name: np.array([x for _, x in column.items()])[orders[name]] for name, column in columns.items()}


def _join(sources: dict[Any, tuple[Columns, Columns]]) -> tuple[Columns, Columns]:
    for source, (models, roles) in sources.items():
        if "id" not in roles or not models:
            raise ValueError(f"{quoted(source)} needs both the id column and a column of results.")
    orders = _item_order({source: roles["id"] for source, (_, roles) in sources.items()})
    names = [name for models, _ in sources.values() for name in models]
    clash = len(set(names)) < len(names)
    joined: Columns = {}
    found: Columns = {}
    for source, (models, roles) in sources.items():
        for name, column in models.items():
            qualified = source if len(models) == 1 else f"{source}: {name}"
            joined[qualified if clash else name] = np.asarray(column)[orders[source]]
        for role, column in roles.items():
            values = np.asarray(column)[orders[source]]
            if values.tolist() != found.setdefault(role, values).tolist():
                raise ValueError(
                    f"{quoted(source)} disagrees with an earlier table on the {role} of an item."
                )
    return joined, found


def _item_order(ids: Columns) -> dict[Any, NDArray[np.intp]]:
    """For each source, its rows in the first one's order of items. A missing or repeated id is refused."""
    items = {}
    for source, column in ids.items():
        labels, codes = encode(column, f"The id in {quoted(source)}", "Give every item an id.")
        if len(labels) < len(codes):
            raise ValueError(
                f"The id {quoted(labels[np.bincount(codes).argmax()])} is repeated in {quoted(source)}. Each "
                "item needs one row; give repeated runs their own ids, and the item as their cluster."
            )
        items[source] = [labels[code] for code in codes]
    first = next(iter(items))
    for source in items:
        for has, lacks in ((first, source), (source, first)):
            if absent := sorted(set(items[has]).difference(items[lacks]), key=str):
                raise ValueError(
                    f"Ids in {quoted(has)} are missing from {quoted(lacks)}: {listed(absent)}. Every model "
                    "needs a result on every item; score a failed item as the worst result."
                )
    return {source: positions(items[first], found) for source, found in items.items()}
