"""A CertifiedModel's task on batches: the losses of a model's answers, and the best constant answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from riskbound.arrays import Array
from riskbound.certificates.evaluation import Scale
from riskbound.distributed.batches import Batch, places_among
from riskbound.distributed.parts import Parts
from riskbound.distributed.tallies import Columns, Declared
from riskbound.estimators.tasks import Regression, Task, row_masses

_SKETCH_CELLS = 4096


@dataclass(frozen=True, eq=False)
class Judge:
    """``model`` is an unfitted CertifiedModel. ``targets`` holds every label, or the least and greatest y."""

    model: Any
    targets: Array
    has_costs: bool

    def task(self, y: Array | None = None, costs: Array | None = None) -> Task:
        """The task on these rows followed by the ``targets``, so that each batch has every class."""
        rows = self.targets if y is None else np.concatenate([y, self.targets])
        if not self.has_costs:
            return self.model._task(rows, None)
        filler = np.full((len(self.targets),) * 2, (self.model.loss_range or (0,))[0])
        if costs is not None and costs.shape[1:] != filler.shape[1:]:
            raise ValueError(f"sample_costs needs a column for each of the {len(filler)} sorted labels.")
        return self.model._task(rows, filler if costs is None else np.vstack([costs, filler]))

    def scale(self, cap: float | None) -> Scale:
        return self.task().losses(slice(1), self.targets[:1], cap).scale

    def numbers(self, batch: Batch) -> Array:
        """Each row's target, or its label's place."""
        discrete = is_classifier(self.model)
        return places_among(self.targets.tolist(), batch.y) if discrete else batch.y.astype(float)

    def value(self, number: float) -> Array:
        """The target that one of the `numbers` stands for, as an array of one."""
        return self.targets[[int(number)]] if is_classifier(self.model) else np.array([number])

    def losses(self, batch: Batch, answer: Any, cap: float | None) -> Columns:
        """The "loss" of a model's answers, or of a constant `value`, and whether each is "above_cap"."""
        if not len(batch):
            return dict.fromkeys(("loss", "above_cap"), np.zeros(0))
        constant = isinstance(answer, np.ndarray)
        predicted = np.repeat(answer, len(batch)) if constant else answer.predict(batch.X)
        task, rows = self.task(batch.y, batch.costs), slice(len(batch))
        columns = {"loss": task.losses(rows, predicted, cap).values}
        if isinstance(task, Regression) and cap is not None:
            columns["above_cap"] = task.above_cap(rows, predicted, cap)
        return columns

    def best_constant(self, batches: Parts, declared: Declared, cap: float | None) -> tuple[Any, float]:
        """The one answer with the least mean loss, and that loss."""
        names = ["target", *map(str, range(len(self.targets) if self.has_costs else 0))]
        rows = declared.whole_clusters(batches.map(_columns, self, declared), names).map(_massed, declared)
        if is_classifier(self.model):
            masses, costs = rows.sum(_class_totals, len(self.targets), names[1:])
            means = np.clip(costs / masses.sum(), *self.model.loss_range) if self.has_costs else None
            task = self.model._task(self.targets, None if means is None else np.tile(means, (len(masses), 1)))
            return task.best_constant(masses / masses.sum(), cap)
        rows = rows.keep()
        sketch = rows.sum(_Sketch.of)
        mass = np.append(sketch.mass, np.zeros(len(self.targets))) / sketch.mass.sum()
        answer, _ = self.task(np.clip(sketch.values, *self.targets)).best_constant(mass, cap)
        return answer, rows.sum(_constant_loss, self, answer, cap) / float(sketch.mass.sum())


@dataclass(frozen=True, eq=False)
class _Sketch:
    """Weighted numbers, with neighbours replaced by their mean once they are many."""

    values: Array
    mass: Array

    @classmethod
    def of(cls, columns: Columns) -> "_Sketch":
        order = np.argsort(columns["target"])
        order = order[columns["mass"][order] > 0]
        values, mass = columns["target"][order], columns["mass"][order]
        if len(values) <= _SKETCH_CELLS:
            return cls(values, mass)
        starts = np.flatnonzero(np.diff(np.floor(mass.cumsum() * (_SKETCH_CELLS / mass.sum())), prepend=-1))
        totals = np.add.reduceat(mass, starts)
        return cls(np.add.reduceat(mass * values, starts) / totals, totals)

    def __add__(self, other: "_Sketch") -> "_Sketch":
        return self.of(
            {"target": np.append(self.values, other.values), "mass": np.append(self.mass, other.mass)}
        )


def _columns(batch: Batch, judge: Judge, declared: Declared) -> Columns:
    costs = {} if batch.costs is None else {str(k): column for k, column in enumerate(batch.costs.T)}
    return {"target": judge.numbers(batch)} | costs | declared.columns(batch)


def _massed(columns: Columns, declared: Declared) -> Columns:
    return columns | {"mass": row_masses(declared.sampling(columns), len(columns["target"]))}


def _class_totals(columns: Columns, n_classes: int, cost_names: list[str]) -> tuple[Array, Array]:
    mass = columns["mass"]
    costs = np.array([mass @ columns[name] for name in cost_names])
    return np.bincount(columns["target"].astype(np.intp), mass, n_classes), costs


def _constant_loss(columns: Columns, judge: Judge, answer: float, cap: float | None) -> float:
    return float(
        columns["mass"] @ judge.losses(Batch(None, columns["target"]), np.array([answer]), cap)["loss"]
    )
