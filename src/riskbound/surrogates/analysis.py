"""The way in: from a loss as a classifier takes it, to the analysis of the loss that it minimises."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

from riskbound.certificates.costs import cost_matrix
from riskbound.losses import MarginLoss, MulticlassLoss
from riskbound.losses.forms import multiclass_form
from riskbound.losses.names import classification_loss
from riskbound.surrogates.binary import MarginCalibration
from riskbound.surrogates.multiclass import MulticlassCalibration

_LARGEST_COST_MATRIX = 2000


def calibration(
    loss: str | MarginLoss | MulticlassLoss, n_classes: int | None = None, costs: Any = None
) -> MarginCalibration | MulticlassCalibration:
    """Find out whether a loss is calibrated: whether minimising it leads to the Bayes decision.

    Parameters
    ----------
    loss : str, MarginLoss or MulticlassLoss
        Anything that `ERMClassifier` takes. With more than two classes or with costs, a margin loss stands
        for the multiclass form that the classifier trains (with ``cost_route="surrogate"``).
    n_classes : int, optional
        By default, the size of ``costs``; without one, 2 for a margin loss and 3 for a multiclass loss.
    costs : array-like or dict, optional
        ``costs[i, k]`` is the cost of predicting class k when the truth is class i, counting from 0. As in
        training, each row's least cost is subtracted, which changes no decision.

    Returns
    -------
    MarginCalibration or MulticlassCalibration
        ``calibrated`` is True, False, or None for undecided. Print it for the reason or the counter-example.

    Examples
    --------
    >>> report = calibration("squared_hinge")
    >>> report.calibrated, report.basis, round(float(report.psi(0.4)), 9)
    (True, 'theorem', 0.16)
    >>> calibration("multiclass_hinge").calibrated
    False
    """
    surrogate = classification_loss(loss)
    classes = _count_classes(surrogate, n_classes, costs)
    if isinstance(surrogate, MarginLoss) and classes == 2 and costs is None:
        return MarginCalibration(surrogate)
    form = multiclass_form(surrogate, costs is not None)
    if costs is not None and not form.takes_costs:
        raise ValueError(
            f"{form!r} has no place for costs; SumToZero has. Or analyse it without them: if it is strictly "
            "proper, its probabilities give the best decision under any costs."
        )
    matrix = cost_matrix(costs, range(classes))
    matrix = matrix - matrix.min(axis=1, keepdims=True)
    if not matrix.any():
        raise ValueError(
            "Under these costs every decision is as good as any other. Make some errors cost more."
        )
    return MulticlassCalibration(form, matrix)


def _count_classes(loss: MarginLoss | MulticlassLoss, n_classes: Any, costs: Any) -> int:
    if n_classes is None:
        n_classes = 2 if isinstance(loss, MarginLoss) else 3
        if isinstance(costs, Mapping):
            named = [label for pair in costs if isinstance(pair, tuple) for label in pair]
            n_classes = max([n_classes, *(int(k) + 1 for k in named if isinstance(k, Integral))])
        elif hasattr(costs, "__len__"):
            n_classes = len(costs)
    if not (isinstance(n_classes, Integral) and 2 <= int(n_classes) <= _LARGEST_COST_MATRIX):
        raise ValueError(
            f"n_classes must be a whole number from 2 to {_LARGEST_COST_MATRIX:,}; got {n_classes!r}."
        )
    return int(n_classes)
