"""Evaluation losses: from truths and predictions to one loss per row, with the range that the loss implies.

No range here is read from the losses themselves, which would make a certificate false.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inequalities.tools import Floats
from ..tables.names import listed
from .columns import (
    as_column,
    as_numbers,
    check_lengths,
    check_range,
    check_within,
    encode,
    positions,
    refuse_rows,
    sort_labels,
)
from .costs import cost_matrix, describe_costs
from .wording import quote_range


@dataclass(frozen=True)
class Scale:
    """What is measured on each row: its range, and the words for its mean."""

    loss_range: tuple[float, float] = (0.0, 1.0)
    quantity: str = "risk"
    percent: bool = False
    higher_is_better: bool = False
    assumptions: tuple[str, ...] = ()
    cap: float | None = None
    target_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class RowLosses:
    """One loss, or score, for each row. :func:`riskbound.bound` accepts this in place of an array."""

    values: Floats
    scale: Scale


@dataclass(frozen=True)
class Labels:
    """Truths and predictions as places in one list of classes."""

    classes: list
    truth: NDArray[np.intp]
    predicted: NDArray[np.intp]

    def present(self, places: NDArray[np.intp]) -> list:
        """The classes that occur in ``truth`` or ``predicted``."""
        return [self.classes[place] for place in np.flatnonzero(np.bincount(places))]

    def errors(self) -> RowLosses:
        """The 0-1 loss."""
        return RowLosses((self.truth != self.predicted).astype(float), Scale(quantity="error", percent=True))

    def costs(self, costs: Any) -> RowLosses:
        """The cost of each decision, in the range of the cost matrix."""
        matrix = cost_matrix(costs, self.classes)
        ends = (float(matrix.min()), float(matrix.max()))
        if ends[0] == ends[1]:
            raise ValueError(
                "Every decision costs the same, so there is nothing to certify. Check the costs."
            )
        words = (*describe_costs(matrix, self.classes), f"No cost outside {quote_range(ends)} can occur.")
        return RowLosses(matrix[self.truth, self.predicted], Scale(ends, "mean cost", assumptions=words))


def pair_labels(y_true: Any, y_pred: Any, classes: Any = None) -> Labels:
    """Encode both columns by ``classes``, which default to every label in either, sorted."""
    (true_labels, truth), (predicted_labels, predicted) = encode(y_true, "y_true"), encode(y_pred, "y_pred")
    check_lengths(y_true=truth, y_pred=predicted)
    known = sort_labels({*true_labels, *predicted_labels}) if classes is None else _class_list(classes)
    return Labels(known, _places(true_labels, known)[truth], _places(predicted_labels, known)[predicted])


def top_labels(y_true: Any, scores: Any, classes: Any = None) -> Labels:
    """Predict the class with the greatest score in each row; a tie goes to the first column."""
    known, truth, table = _class_scores(y_true, scores, classes)
    return Labels(known, truth, table.argmax(axis=1))


def declared(
    losses: Any, loss_range: Any = None, higher_is_better: bool = False, whose: str = ""
) -> RowLosses:
    """Check losses or scores that the caller computed. Only booleans imply their own range."""
    name = f"The {'score' if higher_is_better else 'loss'}{whose}"
    column = as_column(losses, f"The column of {'scores' if higher_is_better else 'losses'}{whose}")
    values = as_numbers(column, name)
    boolean = column.dtype == bool or (
        column.dtype == object and all(isinstance(value, bool | np.bool_) for value in column)
    )
    if loss_range is None and not boolean:
        raise ValueError(
            "Declare the range, as loss_range=(low, high) or --range LOW HIGH: the least and greatest "
            "values that could occur, not those that did. Only true/false values need no range."
        )
    ends = (0.0, 1.0) if loss_range is None else check_range(loss_range, "loss_range")
    if column.dtype == np.float32:  # its nearest value to an end such as 0.3 may lie just outside
        values = np.where(np.isin(column, np.array(ends, np.float32)), np.clip(values, *ends), values)
    check_within(values, ends, name)
    if boolean and ends == (0, 1):
        return RowLosses(
            values, Scale(ends, "accuracy" if higher_is_better else "error", True, higher_is_better)
        )
    quantity = "mean score" if higher_is_better else "mean loss"
    assumption = f"No value outside {quote_range(ends)} can occur."
    return RowLosses(values, Scale(ends, quantity, False, higher_is_better, (assumption,)))


def zero_one(y_true: Any, y_pred: Any) -> RowLosses:
    """1 where the predicted label differs from the true one."""
    return pair_labels(y_true, y_pred).errors()


def cost(y_true: Any, y_pred: Any, costs: Any, classes: Any = None) -> RowLosses:
    """The cost of each decision, in the range of the cost matrix."""
    return pair_labels(y_true, y_pred, classes).costs(costs)


def row_cost(y_pred: Any, sample_costs: Any, classes: Any, loss_range: Any) -> RowLosses:
    """The cost of each decision, from an (n, K) array whose columns follow ``classes``."""
    table, known = as_numbers(sample_costs, "sample_costs"), _class_list(classes)
    labels, predicted = encode(y_pred, "y_pred")
    if table.shape != (len(predicted), len(known)):
        raise ValueError(
            f"sample_costs has shape {table.shape}, but needs a row for each of the {len(predicted):,} rows "
            f"and a column for each of the classes {listed(known)}."
        )
    checked = declared(table[np.arange(len(table)), _places(labels, known)[predicted]], loss_range)
    scale = checked.scale
    return RowLosses(checked.values, Scale(scale.loss_range, "mean cost", assumptions=scale.assumptions))


def distance(
    y_true: Any,
    y_pred: Any,
    *,
    power: float = 1,
    norm: float = 2,
    target_range: Any = None,
    cap: float | None = None,
) -> RowLosses:
    """|y − f|^power, or ‖y − f‖^power in the given norm for vector targets.

    With a ``target_range``, predictions are clipped to it, and the range of the loss follows. With a ``cap``
    the loss is cut off there; ``values >= cap`` then marks the rows that reach it.
    """
    if not (1 <= power < np.inf and norm >= 1):
        raise ValueError(f"power and norm must be at least 1; got {power} and {norm}.")
    if (target_range is None) == (cap is None):
        raise ValueError(
            "A regression loss is unbounded, and has no guaranteed bound as it stands. Declare either the "
            "range in which every target lies (target_range or --target-range), or a cap on the loss (cap or "
            "--cap), but not both."
        )
    truth, predicted = _matrix(y_true, "y_true"), _matrix(y_pred, "y_pred")
    check_lengths(y_true=truth, y_pred=predicted)
    if truth.shape != predicted.shape:
        raise ValueError(f"y_true has {truth.shape[1]} columns, but y_pred has {predicted.shape[1]}.")
    words: tuple[str, ...] = ()
    if cap is None:
        low, high = target_range = check_range(target_range, "target_range")
        check_within(truth, target_range, "The target")
        predicted = np.clip(predicted, low, high)
        most = ((high - low) * truth.shape[1] ** (1 / norm)) ** power
        words = (
            f"Every target lies in {quote_range(target_range)}, and predictions are clipped to that range.",
        )
    else:
        most = check_range((0, cap), "The range (0, cap)")[1]
    with np.errstate(over="ignore"):
        gaps = np.abs(truth - predicted)
        values = (gaps[:, 0] if gaps.shape[1] == 1 else np.linalg.norm(gaps, norm, axis=1)) ** power
    names = {1.0: "mean absolute error", 2.0: "mean squared error"}
    quantity = names.get(power, f"mean error to the power {power:g}")
    if truth.shape[1] > 1:
        quantity += f" in the {norm:g}-norm"
    scale = Scale((0.0, most), quantity, assumptions=words, cap=cap, target_range=target_range)
    return RowLosses(np.minimum(values, most), scale)


def brier(y_true: Any, probabilities: Any, classes: Any = None, positive: Any = None) -> RowLosses:
    """The squared error of predicted probabilities.

    One column is the probability of ``positive``, and gives (p − y)² in [0, 1]. Several follow ``classes``
    and give Σ_k (p_k − y_k)² in [0, 2], which is halved for two classes so that both forms agree.
    """
    known, truth, table = _class_scores(y_true, probabilities, classes)
    check_within(table, (0, 1), "The probability")
    if table.shape[1] == 1:
        event = truth == positive_place(known, positive)
        return RowLosses((table[:, 0] - event) ** 2, Scale(quantity="Brier score"))
    # Probabilities saved to two decimals may each be off by half a hundredth.
    astray = np.abs(table.sum(axis=1) - 1) > min(0.0051 * len(known), 0.1)
    refuse_rows(astray, "The probabilities do not sum to 1", "Give one column for each class.")
    errors = table.copy()
    errors[np.arange(len(truth)), truth] -= 1
    most = 1.0 if len(known) == 2 else 2.0
    values = np.minimum((errors**2).sum(axis=1), 2) * most / 2
    return RowLosses(values, Scale((0.0, most), "Brier score"))


def positive_place(classes: list, positive: Any) -> int:
    """The place of the positive class, or −1 if it is 1 or True and has no rows."""
    if positive in (None, 1) and (set(classes) <= {0, 1} or set(classes) <= {-1, 1}):
        return int(positions([1], classes)[0])
    if positive not in classes:
        given = "Name the positive class" if positive is None else f"No row has the label {positive!r}"
        raise ValueError(
            f"{given}: positive (--positive) must be one of {listed(classes)}, or be declared in classes."
        )
    return classes.index(positive)


def _class_scores(y_true: Any, scores: Any, classes: Any) -> tuple[list, NDArray[np.intp], Floats]:
    labels, truth = encode(y_true, "y_true")
    table = _matrix(scores, "The probability")
    check_lengths(y_true=truth, y_pred=table)
    known = labels if classes is None else _class_list(classes)
    if table.shape[1] not in (1, len(known)):
        raise ValueError(
            f"There are {table.shape[1]} columns of probabilities, but {len(known)} classes: "
            f"{listed(known)}. Declare the classes, one for each column."
        )
    return known, _places(labels, known)[truth], table


def _class_list(classes: Any) -> list:
    known = as_column(classes, "classes").tolist()
    if len(set(known)) < len(known):
        raise ValueError(f"classes must name each class once; got {listed(known)}.")
    return known


def _places(labels: list, classes: list) -> NDArray[np.intp]:
    places = positions(labels, classes)
    if (places < 0).any():
        raise ValueError(f"The label {labels[places.argmin()]!r} is not among the classes {listed(classes)}.")
    return places


def _matrix(values: Any, name: str) -> Floats:
    numbers = as_numbers(values if np.ndim(values) == 2 else as_column(values, name), name)
    if numbers.size == 0:
        raise ValueError(f"{name} is empty. A certificate needs at least one row.")
    return numbers.reshape(len(numbers), -1)
