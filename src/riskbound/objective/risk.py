"""The empirical risk: a loss, a design, targets and weights."""

import copy
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from riskbound.arrays import Array
from riskbound.designs import Design, SparseDesign, as_design
from riskbound.designs.sparse import SparseColumns
from riskbound.losses import Loss, ResidualLoss
from riskbound.losses.terms import Terms
from riskbound.objective.point import Point, first_point
from riskbound.objective.shards import LocalShards, Shard, Shards
from riskbound.threads import own_threads

_SMALL_ENTRIES = 2**14  # below this, BLAS starts no threads, and limiting it would cost more than the fit
# Each of these sizes doubles the number of shards. It never depends on the cores, so neither does the result.
_SHARD_DOUBLINGS = (2**19, 2**25, 2**26, 2**27)
_SKETCH_ROWS = 512
_EXACT_FIT = 1e-6


@dataclass(frozen=True, eq=False)
class EmpiricalRisk:
    """The weighted mean loss of a linear model, as a function of its parameters.

    Parameters are an (n_outputs, width) array: the coefficients, then the intercept if there is one.
    Columns far from zero are stored less their ``offsets``, and regression targets less a ``baseline``. That
    saves digits, and changes only the meaning of the intercept: `split` and `join` translate.

    Attributes
    ----------
    whole : Shard or None
        All the rows at once, for engines that visit single rows or columns. None if they are not in memory.
    """

    shards: Shards
    whole: Shard | None
    loss: Loss
    n_rows: int
    n_outputs: int
    n_entries: int
    sparse: bool
    intercept: bool
    offsets: Array
    baseline: float
    n_jobs: int | None = None

    @classmethod
    def of(
        cls, matrix: Any, terms: Terms, fit_intercept: bool = True, n_jobs: int | None = None, seed: int = 0
    ) -> Self:
        """The risk on rows in memory. The weights in ``terms`` sum to one."""
        design = as_design(matrix, bool(fit_intercept))
        with np.errstate(all="ignore"):
            offsets = design.offsets() if fit_intercept else np.zeros(design.n_columns)
        whole = Shard(design.shifted(offsets) if offsets.any() else design, terms, seed)
        baseline = typical_target(LocalShards([whole])) if centres_targets(terms.loss, fit_intercept) else 0.0
        return cls._in_memory(less_baseline(whole, baseline), offsets, baseline, n_jobs)

    @classmethod
    def _in_memory(cls, whole: Shard, offsets: Array, baseline: float, n_jobs: int | None) -> Self:
        design, terms = whole.design, whole.terms
        work = design.entries.size + 8 * terms.targets.size
        count = (
            1 if isinstance(design, SparseColumns) else 2 ** sum(work >= size for size in _SHARD_DOUBLINGS)
        )
        edges = [design.n_rows * index // count for index in range(count + 1)]
        runs = [slice(start, stop) for start, stop in pairwise(edges) if start < stop]
        parts = (
            [whole]
            if count == 1
            else [Shard(design.rows(r), terms.take(r), whole.seed + r.start) for r in runs]
        )
        return cls(
            shards=LocalShards(parts),
            whole=whole,
            loss=terms.loss,
            n_rows=design.n_rows,
            n_outputs=terms.n_outputs,
            n_entries=design.entries.size,
            sparse=isinstance(design, SparseDesign),
            intercept=design.intercept,
            offsets=offsets,
            baseline=baseline,
            n_jobs=n_jobs,
        )

    @property
    def n_columns(self) -> int:
        return len(self.offsets)

    @property
    def width(self) -> int:
        return self.n_columns + self.intercept

    @property
    def latency(self) -> float:
        """The seconds that a pass over the rows takes beyond its arithmetic."""
        return 1e-4

    def threads(self) -> AbstractContextManager[None]:
        """The context in which shards are worked on side by side."""
        return nullcontext() if self.n_entries < _SMALL_ENTRIES else own_threads(self.n_jobs)

    def at(self, params: Array) -> Point:
        """The value and gradient at ``params``, in float64, in one pass over the rows."""
        return first_point(self, params)

    def coef(self, params: Array) -> Array:
        """A view of the penalised part of parameters, or of a gradient."""
        return params[:, : self.n_columns]

    def split(self, params: Array) -> tuple[Array, Array]:
        """Coefficients and intercepts for the caller's own columns."""
        coef = self.coef(params).copy()
        return coef, params[:, -1] - coef @ self.offsets + self.baseline if self.intercept else np.zeros(
            self.n_outputs
        )

    def join(self, coef: Array, intercept: Array) -> Array:
        """The inverse of `split`."""
        return (
            np.column_stack([coef, intercept - self.baseline + coef @ self.offsets])
            if self.intercept
            else coef.copy()
        )

    def origin(self) -> Array:
        """Where to start: no coefficients, and the baseline as the intercept."""
        return np.zeros((self.n_outputs, self.width))

    @cached_property
    def floor(self) -> float:
        """The least divisor of a relative gap. An objective this small counts as an exact fit."""
        return _EXACT_FIT * self.shards.sum(_rough_risk_at_origin)

    @cached_property
    def second_moments(self) -> Array:
        """The weighted mean square of each column, then 1 for the intercept."""
        return self.shards.sum(_second_moments)

    @cached_property
    def spiky(self) -> bool:
        """Whether a sample of the rows would misjudge some column, as it does a rare category."""
        return bool(self.shards.sum(_spiky))

    def places(self, columns: Array) -> Array:
        """Where the parameters of `columns`'s risk lie among this one's."""
        return np.append(columns, self.n_columns) if self.intercept else columns

    def columns(self, columns: Array) -> "EmpiricalRisk":
        """The risk of models that use only these columns."""
        if self.whole is not None:
            return self._in_memory(
                _with_columns(self.whole, columns), self.offsets[columns], self.baseline, self.n_jobs
            )
        shards = self.shards.map(_with_columns, columns)
        entries = self.n_entries * len(columns) // max(self.n_columns, 1)
        return replace(self, shards=shards, offsets=self.offsets[columns], n_entries=entries)

    def with_design(self, design: Design) -> "EmpiricalRisk":
        """The same terms, of rows in memory, on other columns."""
        assert self.whole is not None
        whole = replace(self.whole, design=design)
        return self._in_memory(whole, np.zeros(design.n_columns), self.baseline, self.n_jobs)

    def with_loss(self, loss: Loss) -> "EmpiricalRisk":
        """The same rows under another loss of the same family."""
        whole = None if self.whole is None else _with_loss(self.whole, loss)
        return replace(self, shards=self.shards.map(_with_loss, loss), whole=whole, loss=loss)

    def with_shards(self, shards: Shards) -> "EmpiricalRisk":
        """The same risk with its kinks rounded anew. What has been learned of the rows still holds."""
        whole = self.whole
        if whole is not None and isinstance(shards, LocalShards):
            anchor = np.hstack([part.terms.anchor for part in shards.parts])
            whole = replace(whole, terms=whole.terms.smoothed(anchor, shards.parts[0].terms.width))
        rounded = copy.copy(self)
        vars(rounded).update(shards=shards, whole=whole)
        return rounded

    def sample(self, share: float) -> "EmpiricalRisk":
        """The risk on a random share of the rows."""
        rows, entries = int(share * self.n_rows), int(share * self.n_entries)
        return replace(
            self, shards=self.shards.map(_sample, share), whole=None, n_rows=rows, n_entries=entries
        )


def centres_targets(loss: Loss, fit_intercept: bool) -> bool:
    return fit_intercept and isinstance(loss, ResidualLoss)


def typical_target(shards: Shards) -> float:
    medians = sorted(shards.sum(_rough_median)) or [0.0]
    return medians[len(medians) // 2]


def less_baseline(shard: Shard, baseline: float) -> Shard:
    return (
        replace(shard, terms=replace(shard.terms, targets=shard.terms.targets - baseline))
        if baseline
        else shard
    )


def _with_columns(shard: Shard, columns: Array) -> Shard:
    return replace(shard, design=shard.design.columns(columns))


def _with_loss(shard: Shard, loss: Loss) -> Shard:
    return replace(shard, terms=replace(shard.terms, loss=loss))


def _sample(shard: Shard, share: float) -> Shard:
    rows = np.flatnonzero(shard.random().random(shard.design.n_rows) < share)
    terms = shard.terms.take(rows)
    return Shard(shard.design.rows(rows), replace(terms, weights=terms.weights / share), shard.seed + 1)


def _second_moments(shard: Shard) -> Array:
    return shard.design.square_sums(shard.terms.weights.mean(axis=0, keepdims=True))[0]


def _spiky(shard: Shard) -> int:
    return shard.design.n_rows and shard.design.spiky()


def _sketch(shard: Shard) -> tuple[Terms, int]:
    stride = max(1, shard.design.n_rows // _SKETCH_ROWS)
    return shard.terms.take(slice(None, None, stride)).smoothed(None), stride


def _rough_median(shard: Shard) -> list[float]:
    terms, _ = _sketch(shard)
    targets = np.sort(terms.targets[terms.weights > 0])
    return [float(targets[len(targets) // 2])] if len(targets) else []


def _rough_risk_at_origin(shard: Shard) -> float:
    terms, stride = _sketch(shard)
    return stride * float(terms.evaluate(np.zeros(terms.targets.shape))[0].sum())
