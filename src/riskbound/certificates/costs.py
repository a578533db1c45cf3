"""Costs of decisions: ``costs[i, k]`` is the cost of predicting class k when the truth is class i."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..inequalities.tools import Floats
from .columns import as_numbers, positions
from .spelling import find_label
from .wording import listing, quote_exactly


def cost_matrix(costs: Any, classes: Any, *, ignore_unknown: bool = False) -> Floats:
    """Turn any form of ``costs`` into a matrix whose rows and columns follow ``classes``.

    Parameters
    ----------
    costs : array-like, dict or None
        A square array in the order of ``classes``, or ``{(truth, prediction): cost}``. Entries that a dict
        leaves out are 1 for an error and 0 otherwise, as are all for None. A pandas frame with labelled
        rows is read by its labels.
    classes : sequence
        The labels.
    ignore_unknown : bool
        Skip entries for other labels instead of refusing them, as when a fold lacks a rare class.
    """
    labels = _plain(classes)
    if hasattr(costs, "stack") and hasattr(costs, "index") and set(costs.index) == set(labels):
        costs = costs.stack().to_dict() if set(costs.columns) == set(labels) else costs
    if costs is not None and not isinstance(costs, Mapping):
        matrix = as_numbers(costs, "costs")
        if matrix.shape != (len(labels), len(labels)):
            raise ValueError(
                f"costs has shape {matrix.shape}, but there are {len(labels)} classes: {listing(labels)}. "
                "Give a row and a column for each, or a dict {(truth, prediction): cost}."
            )
        return matrix
    matrix = 1 - np.eye(len(labels))
    for pair, cost in (costs or {}).items():
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise ValueError(f"Each key of costs must be a pair (truth, prediction); got {pair!r}.")
        row, column = positions(list(pair), labels)
        if min(row, column) >= 0:
            matrix[row, column] = as_numbers(cost, f"The cost of {pair!r}").item()
        elif not ignore_unknown:
            raise ValueError(
                f"The costs name the label {pair[int(row >= 0)]!r}, but the classes are {listing(labels)}. "
                "Spell each label as the data do."
            )
    return matrix


def parse_costs(entries: Iterable[str], classes: Any) -> dict[tuple, float]:
    """Read entries typed as ``TRUTH:PREDICTION=COST``. Labels may themselves contain ``:`` and ``=``."""
    labels, costs = _plain(classes), {}
    for entry in entries:
        pair, _, amount = entry.rpartition("=")
        splits = [(pair[: colon.start()], pair[colon.end() :]) for colon in re.finditer(":", pair)]
        if not splits:
            raise ValueError(f"Write a cost as TRUTH:PREDICTION=COST, such as bad:good=5; got {entry!r}.")
        readings = {tuple(find_label(text, labels) for text in split) for split in splits}
        known = [reading for reading in readings if None not in reading]
        if len(known) != 1:
            raise ValueError(
                f"The cost {entry!r} must name exactly one pair of classes, as TRUTH:PREDICTION=COST. "
                f"The classes are {listing(labels)}."
            )
        if known[0] in costs:
            raise ValueError(f"The cost of {pair!r} is given twice. Give it once.")
        costs[known[0]] = as_numbers([amount], f"The cost in {entry!r}").item()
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


def _plain(classes: Any) -> list:
    return [label.item() if isinstance(label, np.generic) else label for label in classes]
