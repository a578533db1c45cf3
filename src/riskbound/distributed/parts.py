"""A value for each partition, computed where the partition lives. All work reaches Dask through here.

Functions that are mapped over the parts only compose. They run inside the task that needs their result, so a
filtered or converted copy of a partition exists for the length of one task, unless it is kept on purpose.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, is_dataclass, replace
from functools import partial, reduce
from itertools import islice
from operator import itemgetter
from typing import Any
from uuid import uuid4

import dask
from dask.base import get_scheduler
from dask.delayed import delayed
from dask.sizeof import sizeof

_FAN_IN = 8


class _Held:
    """A value that Dask weighs, but neither hashes nor searches for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        return _size(self.value)


def _size(value: Any) -> int:
    if is_dataclass(value):
        return _size(tuple(vars(value).values()))
    if isinstance(value, tuple):
        return sum(map(_size, value))
    return int(value.estimated_size() if hasattr(value, "estimated_size") else sizeof(value))


def itself(value: Any) -> Any:
    return value


@dataclass(frozen=True, eq=False)
class Parts:
    """Part i is ``build`` of item i of each of the ``inputs``, and messages call it ``names[i]``."""

    names: Sequence[str]
    inputs: tuple[Sequence[Any], ...]
    build: Callable[..., Any] = itself

    @classmethod
    def of(cls, values: Sequence[Any], names: Sequence[str] | None = None) -> "Parts":
        """Parts from small values, or from Dask's delayed ones."""
        items = [value if dask.is_dask_collection(value) else _Held(value) for value in values]
        return cls(names or [f"partition {index}" for index in range(len(items))], (items,))

    def __len__(self) -> int:
        return len(self.names)

    def map(self, function: Callable[..., Any], *args: Any) -> "Parts":
        """The parts ``function(part, *args)``. Nothing is computed or stored."""
        return replace(self, build=compose(self.build, function, args))

    def zip(self, *others: "Parts") -> "Parts":
        """Tuples of this collection's part and the others'."""
        members = self, *others
        inputs = tuple(items for member in members for items in member.inputs)
        return Parts(self.names, inputs, partial(_build_each, [(m.build, len(m.inputs)) for m in members]))

    def select(self, indices: Sequence[int]) -> "Parts":
        inputs = tuple([items[index] for index in indices] for items in self.inputs)
        return Parts([self.names[index] for index in indices], inputs, self.build)

    def sum(self, function: Callable[..., Any], *args: Any) -> Any:
        """The total of ``function(part, *args)``, by `merge`, in an order that no timing changes."""
        return _total(*dask.compute(*_few(self.map(function, *args).tasks(function)), optimize_graph=False))

    def keep(self) -> "Parts":
        """The same parts, computed once and stored. A worker that is short of memory moves them to disk."""
        return Parts(self.names, (_start(_tasks("keep", self.map(_Held))),))

    def keep_both(self) -> tuple["Parts", "Parts"]:
        """The first and the second halves of pairs, stored apart so that either can be read alone."""
        pairs = Parts(self.names, (_tasks("pair", self.map(_Held)),))
        halves = [_tasks("keep", pairs.map(itemgetter(half)).map(_Held)) for half in (0, 1)]
        kept = _start([*halves[0], *halves[1]])
        return Parts(self.names, (kept[: len(self)],)), Parts(self.names, (kept[len(self) :],))

    def keep_sum(self, name: str) -> tuple["Parts", Any]:
        """For pairs, the stored first halves and the total of the second, in one round trip."""
        pairs = _tasks(name, self.map(_Held))
        started = _start([*pairs, *_few(_tasks("summand", Parts(self.names, (pairs,), itemgetter(1))))])
        sums, client = started[len(self) :], current_client()
        total = _total(*(client.gather(sums) if client else sums))
        return Parts(self.names, (started[: len(self)],), itemgetter(0)), total

    def together(self, function: Callable[..., Any], *args: Any) -> Any:
        """``function(list of the parts, *args)``, on one worker. The parts must be small."""
        call = _Held(compose(_listed, function, args))
        return _task("together", call, None, _tasks("piece", self.map(_Held))).compute(optimize_graph=False)

    def tasks(self, purpose: Callable[..., Any]) -> list[Any]:
        """The parts as Dask's delayed values, named after a function."""
        return _tasks(purpose.__name__, self)


def current_client() -> Any:
    """The client that Dask would compute on, or None if it would use this process."""
    return getattr(get_scheduler(), "__self__", None)


def has_room(size: float) -> bool:
    """Whether this many bytes may be kept. A cluster can spill them to disk, but this process cannot."""
    import psutil

    return current_client() is not None or size < psutil.virtual_memory().available / 4


def compose(first: Callable[..., Any], second: Callable[..., Any], args: tuple) -> Callable[..., Any]:
    """The function that gives ``second(first(...), *args)``, in a form that can be sent to a worker."""
    return partial(_in_turn, first, second, args)


def merge(left: Any, right: Any) -> Any:
    """Tuples add entry by entry and dicts key by key, None is nothing, and all else adds with +."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        return tuple(map(merge, left, right))
    if isinstance(left, dict):
        return left | {key: merge(left.get(key), value) for key, value in right.items()}
    return left + right


def _in_turn(first: Callable[..., Any], second: Callable[..., Any], args: tuple, *items: Any) -> Any:
    return second(first(*items), *args)


def _build_each(builders: list[tuple[Callable[..., Any], int]], *items: Any) -> tuple:
    remaining = iter(items)
    return tuple(build(*islice(remaining, count)) for build, count in builders)


def _listed(*values: Any) -> list:
    return list(values)


def _total(*values: Any) -> Any:
    return reduce(merge, values)


def _run(call: _Held, place: _Held, *items: Any) -> Any:
    try:
        return call.value(*(item.value if isinstance(item, _Held) else item for item in items))
    except ValueError as error:
        if place.value is None:
            raise
        raise ValueError(f"In {place.value}: {error}") from error


_delayed_run = delayed(_run, pure=False)


def _task(name: str, call: _Held, place: str | None, items: Iterable[Any]) -> Any:
    # The scheduler learns how long tasks take by the start of their keys.
    key = f"riskbound_{name.strip('_')}-{uuid4().hex}"
    return _delayed_run(call, _Held(place), *items, dask_key_name=key)


def _tasks(name: str, parts: Parts) -> list[Any]:
    call = _Held(parts.build)
    return [_task(name, call, place, items) for place, *items in zip(parts.names, *parts.inputs, strict=True)]


def _few(summands: list[Any]) -> list[Any]:
    """Partial totals, so that what reaches the client does not grow with the number of parts."""
    while len(summands) > _FAN_IN:
        runs = (summands[start : start + _FAN_IN] for start in range(0, len(summands), _FAN_IN))
        summands = [_task("total", _Held(_total), None, run) for run in runs]
    return summands


def _start(tasks: list[Any]) -> list[Any]:
    """Futures of the results, which the cluster recomputes if a worker is lost; or else the results."""
    if client := current_client():
        return client.compute(tasks, optimize_graph=False)
    return list(dask.compute(*tasks, optimize_graph=False))
