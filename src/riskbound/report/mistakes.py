"""Where a model goes wrong: a table of confusions, or a picture of residuals."""

from typing import Any

import numpy as np

from ..certificates.evaluation import Labels
from ..certificates.wording import quote
from .figures import residuals_figure
from .page import Grid, Section

_WIDEST_MATRIX, _LISTED_MISTAKES = 10, 15
_UNCERTIFIED = "Each row counts once, and none of this is certified."


def confusion(labels: Labels, origin: str) -> Section:
    """Every pair of truth and prediction or, with many classes, the commonest mistakes."""
    names, size = labels.classes, len(labels.classes)
    pairs, counts = np.unique(labels.truth * size + labels.predicted, return_counts=True)
    totals = np.bincount(labels.truth, minlength=size)
    truth, predicted = np.divmod(pairs, size)
    if size > _WIDEST_MATRIX:
        worst = [i for i in np.argsort(-counts, kind="stable") if truth[i] != predicted[i]][:_LISTED_MISTAKES]
        rows = [
            (f"{names[i]} → {names[k]}", f"{n:,}", quote(n / totals[i], percent=True))
            for i, k, n in zip(truth[worst], predicted[worst], counts[worst], strict=True)
        ]
        grid = Grid(("Truth → prediction", "Rows", "Share of the true class"), rows) if rows else None
        found = f"The commonest mistakes {origin}." if rows else f"There are no mistakes {origin}."
        return Section("Mistakes", [f"{found} {_UNCERTIFIED}"], grid=grid)
    matrix = np.zeros((size, size), int)
    matrix[truth, predicted] = counts
    cells = [(name, *(f"{n:,}" for n in row)) for name, row in zip(names, matrix, strict=True)]
    grid = Grid(("Truth ↓ Prediction →", *names), cells, (matrix / np.maximum(totals, 1)[:, None]).tolist())
    words = f"Truth against prediction {origin}, shaded by the share of the true class. {_UNCERTIFIED}"
    return Section("Confusion", [words], grid=grid)


def residuals(truth: Any, predicted: Any, origin: str) -> Section:
    """How far predictions fall from their targets."""
    truth, predicted = np.asarray(truth, float), np.asarray(predicted, float)
    half, most = (quote(gap) for gap in np.quantile(np.abs(predicted - truth), (0.5, 0.9)))
    words = (
        f"Half of the predictions {origin} are within {half} of the target, and nine in ten within {most}."
    )
    return Section("Residuals", [f"{words} {_UNCERTIFIED}"], residuals_figure(truth, predicted))
