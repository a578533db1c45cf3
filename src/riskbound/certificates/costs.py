"""Costs of decisions: ``costs[i, k]`` is the cost of predicting class k when the truth is class i."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ..inequalities.tools import Floats
from ..tables.names import find_label, listed
from .columns import positions
from .wording import quote_exactly


def cost_matrix(costs: Any, classes: Any, *, ignore_unknown: bool = False) -> Floats:
    """Turn any form of ``costs`` into a matrix whose rows and columns follow ``classes``.

    Parameters
    ----------
    costs : array-like, dict or None
        A square array in the order of ``classes``, or ``{(truth, prediction): cost}``. Entries that a dict
        leaves out are 1 for an error and 0 otherwise, as are all for None. A pandas frame is read by the
        labels of its rows and columns, if it has any.
    classes : sequence
        The labels.
    ignore_unknown : bool
        Skip entries for other labels instead of refusing them, as when a fold lacks a rare class.
    """
    labels = _plain(classes)
    if hasattr(costs, "columns"):
        costs = _from_frame(costs, labels)
    if costs is not None and not isinstance(costs, Mapping):
        matrix = _finite(costs)
        if matrix.shape != (len(labels), len(labels)):
            raise ValueError(
                f"costs has shape {matrix.shape}, but there are {len(labels)} classes: {listed(labels)}. "
                "Give a row and a column for each, or a dict {(truth, prediction): cost}."
            )
        return matrix
    matrix = 1 - np.eye(len(labels))
    for pair, cost in (costs or {}).items():
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise ValueError(f"Each key of costs must be a pair (truth, prediction); got {pair!r}.")
        row, column = positions(list(pair), labels)
        if min(row, column) >= 0:
            matrix[row, column] = _finite(cost).item()
        elif not ignore_unknown:
            raise ValueError(
                f"The costs name the label {pair[int(row >= 0)]!r}, but the classes are {listed(labels)}. "
                "Spell each label as the data do."
            )
    return matrix


def parse_costs(entries: Iterable[str], classes: Any) -> dict[tuple, float]:
    """Read entries typed as ``TRUTH:PREDICTION=COST``. Labels may themselves contain ``:`` and ``=``."""
    labels, costs = _plain(classes), {}
    for entry in entries:
        text, _, amount = entry.rpartition("=")
        readings, problem = set(), "Write it as TRUTH:PREDICTION=COST, such as bad:good=5."
        for colon in re.finditer(":", text):
            try:
                readings.add(
                    tuple(find_label(part, labels) for part in (text[: colon.start()], text[colon.end() :]))
                )
                problem = "Its colons allow more than one pair of labels."
            except ValueError as error:
                problem = problem if readings else str(error)
        if len(readings) != 1:
            raise ValueError(f"Cannot read the cost {entry!r}. {problem}")
        pair = readings.pop()
        if pair in costs:
            raise ValueError(f"The cost of {text!r} is given twice. Give it once.")
        try:
            costs[pair] = float(amount)
        except ValueError:
            raise ValueError(f"The cost {entry!r} must end in a number, such as =5 or =2.5.") from None
    return costs


def describe_costs(costs: Any, classes: Any) -> list[str]:
    """Put costs into sentences, so that their direction is plain.

    Examples
    --------
    >>> describe_costs({("bad", "good"): 5}, ["bad", "good"])[0]
    "Predicting 'good' when the truth is 'bad' costs 5."
    """
    labels = _plain(classes)
    matrix, usual = cost_matrix(costs, labels), 1 - np.eye(len(labels))
    spelled_out = (matrix != usual) | ((usual == 1) & (len(labels) == 2))
    sentences = [
        f"Predicting {labels[k]!r} when the truth is {labels[i]!r} costs {quote_exactly(matrix[i, k])}."
        for i, k in np.argwhere(spelled_out)
    ]
    for entries, noun, cost in ((usual == 1, "error", 1), (usual == 0, "right answer", 0)):
        if (entries & ~spelled_out).any():
            sentences.append(f"Every {'other ' * bool((entries & spelled_out).any())}{noun} costs {cost}.")
    return sentences


def _from_frame(frame: Any, labels: list) -> Any:
    """The costs by their labels, or the frame itself if its rows and columns are merely numbered."""
    axes = list(getattr(frame, "index", ())), list(frame.columns)
    if all(set(axis) == set(labels) for axis in axes):
        return frame.stack().to_dict()
    if all(axis == list(range(len(frame))) for axis in axes):
        return frame
    raise ValueError(
        f"A frame of costs needs both its rows and its columns labelled with the classes, {listed(labels)}. "
        "Or give an array in that order, or a dict {(truth, prediction): cost}."
    )


def _plain(classes: Any) -> list:
    return [label.item() if isinstance(label, np.generic) else label for label in classes]


def _finite(costs: Any) -> Floats:
    with suppress(TypeError, ValueError):
        numbers = np.array(costs, dtype=float)
        if np.isfinite(numbers).all():
            return numbers
    raise ValueError(f"Every cost must be a finite number; got {costs!r}.")
