"""Losses, their conditional risks and their calibration functions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from riskbound.losses import MarginLoss, ResidualLoss
from riskbound.losses.names import CLASSIFICATION, REGRESSION, classification_loss, regression_loss
from riskbound.plots import style
from riskbound.surrogates import MarginCalibration, MulticlassCalibration, calibration

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_USUAL = ("hinge", "squared_hinge", "logistic", "exponential", "sigmoid")


def losses(which: Any = _USUAL, *, span: float = 2.5, ax: "Axes | None" = None) -> "Axes":
    """Margin losses beside the 0-1 loss, or regression losses, on [−span, span].

    ``which`` is a loss, its name, a list of these, or a dict from labels to them.
    """
    labelled = list(_labelled(which))
    only_regression = REGRESSION.keys() - CLASSIFICATION.keys()
    regression = any(isinstance(loss, ResidualLoss) or loss in only_regression for _, loss in labelled)
    curves = [
        (label, regression_loss(loss) if regression else _margin_loss(loss)) for label, loss in labelled
    ]
    ax, t = style.axes(ax), np.linspace(-span, span, 501)
    if not regression:
        ax.plot([-span, 0, 0, span], [1, 1, 0, 0], color=style.GREY, linewidth=1, label="0-1")
    for index, (label, loss) in enumerate(curves):
        ax.plot(t, loss.value(t), label=label, **style.line(index))
    if not regression:  # a steep loss would flatten the part where they differ
        halfway = max(loss.value(np.array([-0.4 * span]))[0] for _, loss in curves)
        top = min(ax.get_ylim()[1], max(halfway, 3.0))
        ax.set_ylim(-0.03 * top, top)
    return style.finish(ax, "residual y − f" if regression else "margin y·f", "loss")


def conditional_risk(
    loss: Any, eta: Sequence[float] = (0.3, 0.5, 0.7, 0.9), *, span: float = 3.0, ax: "Axes | None" = None
) -> "Axes":
    """η·φ(s) + (1 − η)·φ(−s) at each η, for scores in [−span, span], with the best scores marked.

    ``loss`` is a margin loss, its name, or its analysis. An arrow marks a best score beyond the picture.
    """
    report = loss if isinstance(loss, MarginCalibration) else MarginCalibration(_margin_loss(loss))
    chances, scores = np.ravel(eta), np.linspace(-span, span, 601)
    risks = report.conditional_risk(chances[:, None], scores)
    ax = style.axes(ax)
    for index, (chance, curve) in enumerate(zip(chances, risks, strict=True)):
        look = style.line(index)
        ax.plot(scores, curve, label=f"η = {chance:g}", **look)
        for low, high in report.minimisers(chance):
            ends = np.clip([low, high], -span, span)
            marker = ">" if low > span else "<" if high < -span else "o"
            heights = report.conditional_risk(chance, ends)
            ax.plot(ends, heights, marker=marker, linewidth=3, color=look["color"])
    top = min(ax.get_ylim()[1], 2.5 * report.conditional_risk(0.5, 0.0) or np.inf)
    ax.set_ylim(-0.03 * top, top)
    return style.finish(ax, "score s", "conditional risk")


def psi(which: Any = _USUAL, *, ax: "Axes | None" = None) -> "Axes":
    """The calibration function ψ: the excess surrogate risk that suffices for each excess error.

    ``which`` is as in `losses`, and may hold results of `riskbound.calibration`. A multiclass verdict that
    rests on a search also shows the points searched; at or below zero, a wrong decision does as well.
    """
    reports = [
        (label, loss if isinstance(loss, MarginCalibration | MulticlassCalibration) else calibration(loss))
        for label, loss in _labelled(which)
    ]
    ax = style.axes(ax)
    for index, (label, report) in enumerate(reports):
        excess, look = np.linspace(0, report.largest_excess, 201), style.line(index)
        ax.plot(excess, report.psi(excess), label=label, **look)
        if isinstance(report, MulticlassCalibration) and report.basis not in ("theorem", None):
            ax.scatter(report.search.excess, report.search.gap, s=5, alpha=0.35, color=look["color"], lw=0)
    return style.finish(ax, "excess error or cost", "excess surrogate risk ψ")


def _labelled(which: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(which, Mapping):
        yield from ((style.literal(label), loss) for label, loss in which.items())
        return
    for entry in which if isinstance(which, list | tuple) else [which]:
        yield style.literal(getattr(entry, "loss", entry)), entry


def _margin_loss(loss: Any) -> MarginLoss:
    resolved = classification_loss(getattr(loss, "loss", loss))
    if not isinstance(resolved, MarginLoss):
        raise ValueError(f"{resolved!r} has a score for each class. This picture needs a margin loss.")
    return resolved
