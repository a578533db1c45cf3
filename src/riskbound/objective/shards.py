"""Rows in parts. Solvers see only sums over the parts, so the parts may live on threads or on a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, TypeVar

import numpy as np

from riskbound.designs import Design
from riskbound.losses.terms import Terms
from riskbound.threads import parallel_map

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Shard:
    """Some rows with their terms. ``seed`` differs between shards, and fixes their random samples."""

    design: Design
    terms: Terms
    seed: int

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


class Shards(Protocol):
    """A collection whose parts stay where they are. Functions given to it never change a part."""

    def map(self, function: Callable[..., Any], *args: Any) -> "Shards":
        """The collection of ``function(part, *args)``."""

    def sum(self, function: Callable[..., Any], *args: Any) -> Any:
        """The total of ``function(part, *args)``, by `add`."""

    def map_sum(self, function: Callable[..., tuple[Any, Any]], *args: Any) -> tuple["Shards", Any]:
        """Both at once, for a function that returns a new part and a summand."""


def ignores_matrix(function: Function) -> Function:
    """Mark a function of a part that never reads its design, which a cluster may then leave on disk."""
    vars(function)["ignores_matrix"] = True
    return function


def reads_matrix(function: Callable[..., Any]) -> bool:
    return not hasattr(function, "ignores_matrix")


def add(left: Any, right: Any) -> Any:
    """Numbers and arrays add, lists join, and tuples add entry by entry."""
    return tuple(map(add, left, right)) if isinstance(left, tuple) else left + right


@dataclass(frozen=True, eq=False)
class LocalShards:
    """Parts in this process's memory."""

    parts: Sequence[Any]

    def map(self, function: Callable[..., Any], *args: Any) -> "LocalShards":
        return LocalShards(parallel_map(lambda part: function(part, *args), self.parts))

    def sum(self, function: Callable[..., Any], *args: Any) -> Any:
        return reduce(add, self.map(function, *args).parts)

    def map_sum(self, function: Callable[..., tuple[Any, Any]], *args: Any) -> tuple["LocalShards", Any]:
        parts, summands = zip(*self.map(function, *args).parts, strict=True)
        return LocalShards(parts), reduce(add, summands)
