"""The perceptron rule: add each misclassified row to the coefficients, until no row is misclassified.

Where the classes cannot be separated the rule never settles, so the mean of its iterates is returned.
"""

import math

import numpy as np

from riskbound.arrays import Array
from riskbound.compiled import kernel
from riskbound.losses.terms import MarginTerms
from riskbound.objective import EmpiricalRisk
from riskbound.penalties import NormPenalty, Penalty
from riskbound.solvers.records import Solution

_MAX_EPOCHS = 1000
_LEAST_PATIENCE = 5
_PATIENT_ENTRIES = 2e6  # small tables can afford many epochs without progress, which thin margins need


def perceptron_rule(
    risk: EmpiricalRisk, penalty: Penalty, alpha: float, radius: float | None, max_iter: int | None, seed: int
) -> Solution:
    if radius is not None or not isinstance(penalty, NormPenalty) or penalty.l1:
        raise ValueError(
            "The perceptron loss trains by the perceptron rule, which has no place for a radius or a sparse "
            "penalty. Use loss='hinge' with this penalty, or keep the perceptron with penalty='l2'."
        )
    if risk.whole is None or not isinstance(risk.whole.terms, MarginTerms):
        raise ValueError(
            "The perceptron rule needs the rows in memory, and two classes or one against the rest. "
            "Use loss='hinge'."
        )
    risk.at(risk.origin())  # refuses values that are not finite
    runs = [_train(risk, output, max_iter or _MAX_EPOCHS, seed) for output in range(risk.n_outputs)]
    params, epochs, separated = zip(*runs, strict=True)
    point = risk.at(np.array(params))
    objective = point.value + alpha * penalty.value(point.coef)
    engine = (
        "perceptron rule" if all(separated) else "perceptron rule, averaged: the classes were not separated"
    )
    return Solution(*risk.split(point.params), objective, math.nan, max(epochs), engine)


def _train(risk: EmpiricalRisk, output: int, max_epochs: int, seed: int) -> tuple[Array, int, bool]:
    assert risk.whole is not None
    matrix, terms = risk.whole.design.matrix, risk.whole.terms
    if risk.sparse:
        layout = matrix.data, matrix.indices, matrix.indptr.astype(np.intp)
    else:
        layout = np.ravel(matrix), None, np.arange(risk.n_rows + 1) * risk.n_columns
    pulls = terms.targets[output] * terms.weights[0] * risk.n_rows
    rows, random = np.flatnonzero(pulls), np.random.default_rng(seed)
    params, delays = np.zeros((2, risk.n_columns + 1))
    patience = max(_LEAST_PATIENCE, _PATIENT_ENTRIES / max(risk.n_entries, 1))
    fewest, fewest_at = math.inf, 0
    for epoch in range(max_epochs):
        mistakes = _epoch(*layout, pulls, random.permutation(rows), risk.intercept, params, delays, epoch)
        if mistakes == 0:
            return params[: risk.width], epoch + 1, True
        if mistakes < 0.95 * fewest:
            fewest, fewest_at = mistakes, epoch
        if epoch - fewest_at >= patience:
            break
    return (params - delays / (epoch + 1))[: risk.width], epoch + 1, False


@kernel
def _epoch(
    values: Array,
    columns: Array | None,
    bounds: Array,
    pulls: Array,
    order: Array,
    intercept: bool,
    params: Array,
    delays: Array,
    epoch: int,
) -> int:
    """One visit to each row. ``delays`` sums each update times its time, from which the mean follows."""
    mistakes = 0
    for position, row in enumerate(order):
        start, stop, pull = bounds[row], bounds[row + 1], pulls[row]
        score = params[-1]
        for entry in range(start, stop):
            score += values[entry] * params[entry - start if columns is None else columns[entry]]
        if pull * score > 0:
            continue
        mistakes += 1
        time = epoch + position / len(order)
        for entry in range(start, stop):
            column = entry - start if columns is None else columns[entry]
            params[column] += pull * values[entry]
            delays[column] += time * pull * values[entry]
        params[-1] += pull * intercept
        delays[-1] += time * pull * intercept
    return mistakes
