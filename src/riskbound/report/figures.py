"""The pictures of a report, as inline SVG whose labels stay text."""

import io
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from ..certificates import Certificate, Selection
from ..certificates.wording import DOWN, NEAREST, UP, confidence, quote_exactly
from ..inequalities.tools import Floats
from ..plots import style
from ..printable import visible

#: Pictures show this many groups, models or columns at most. The tables beside them show all.
MOST_BARS = 25
_WIDTH, _LONGEST_LABEL, _MOST_POINTS = 8.4, 34, 5000
_PALE = "#AAAAAA"


def claim_figure(certificate: Certificate, rival: float | None = None) -> Markup:
    """The estimate and the bounds as bars, beside the best constant answer or a baseline model's mean."""
    side, estimate = certificate.side, certificate.estimate
    bars = [
        ("Certified: at least", None if side == "upper" else certificate.lower, DOWN, style.BLUE),
        ("Estimate", estimate, NEAREST, style.SKY),
        ("Observed", certificate.empirical_risk if estimate is None else None, NEAREST, style.SKY),
        ("Certified: at most", None if side == "lower" else certificate.upper, UP, style.BLUE),
        ("Best constant answer", certificate.baseline, NEAREST, _PALE),
        ("Baseline, observed", rival, NEAREST, _PALE),
    ]
    known = [bar for bar in bars if bar[1] is not None and np.isfinite(bar[1])]
    names, values, roundings, colours = zip(*known, strict=True)
    ax = _rows(names, row_height=0.38)
    labels = list(map(certificate.quote, values, roundings))
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    ax.bar_label(ax.barh(range(len(known)), values, 0.6, color=colours), labels, padding=5, bbox=backing)
    ax.margins(x=0.12)
    # A requirement on every group would look met here, whatever the groups show.
    overall = replace(certificate, at_most=None, at_least=None) if certificate.groups else certificate
    return _svg(_on_scale(ax, overall), str(certificate))


def groups_figure(certificate: Certificate, groups: Mapping[str, Certificate]) -> Markup:
    """For each group, what was observed and how far the bound reaches from it."""
    ax = _rows(list(groups))
    _draw_bounds(ax, list(groups.values()), range(len(groups)))
    observed = [group.empirical_risk for group in groups.values()]
    ax.plot(
        observed, range(len(groups)), "o", color=style.BLACK, markersize=5, label="Observed", clip_on=False
    )
    return _svg(_on_scale(ax, certificate, next(iter(groups.values())).quantity), "The bound in each group")


def standings_figure(choice: Selection) -> Markup:
    """The observed mean of the leading models and of the baseline, with the winner's bound."""
    baseline = choice.comparison and choice.comparison.baseline
    shown = [row for place, row in enumerate(choice.standings()) if place < MOST_BARS or row[0] == baseline]
    ax = _rows([name for name, _, _ in shown])
    _draw_bounds(
        ax, [choice.certificate], [next((i for i, row in enumerate(shown) if row[2] == "winner"), 0)]
    )
    looks = {"winner": ("Chosen", "D", style.BLACK), "tied": ("Not told apart", "o", style.ORANGE)}
    for standing, (label, marker, colour) in (looks | {"worse": ("Shown worse", "x", style.GREY)}).items():
        if points := [(mean, place) for place, (_, mean, own) in enumerate(shown) if own == standing]:
            ax.plot(*zip(*points, strict=True), marker, color=colour, markersize=5, label=label)
    return _svg(_on_scale(ax, choice.certificate), "The observed mean of each model")


def influence_figure(influence: Mapping[str, float]) -> Markup:
    """A bar for each input."""
    ax = _rows(list(influence))
    ax.barh(range(len(influence)), list(influence.values()), 0.65, color=style.BLUE)
    ax.xaxis.set_major_formatter(_ticks(percent=True))
    style.finish(ax, "Change in the model's output when shuffled", "").grid(False, axis="y")
    return _svg(ax, "How much each input moves the model's output")


def residuals_figure(truth: Floats, predicted: Floats) -> Markup:
    """Predictions against targets, and the distribution of their differences."""
    left = style.detached_axes((_WIDTH, 3.4))
    grid = left.figure.add_gridspec(1, 2)
    left.set_subplotspec(grid[0])
    right = left.figure.add_subplot(grid[1])
    drawn = np.random.default_rng(0).permutation(len(truth))[:_MOST_POINTS]
    opacity = np.clip(8 / np.sqrt(len(drawn)), 0.15, 0.8)
    left.scatter(
        truth[drawn], predicted[drawn], s=8, color=style.BLUE, alpha=opacity, linewidths=0, rasterized=True
    )
    left.axline((truth[0], truth[0]), slope=1, color=style.GREY, linewidth=1)
    right.hist(predicted - truth, bins=int(np.clip(np.sqrt(len(truth)), 5, 60)), color=style.BLUE)
    for axis in (left.xaxis, left.yaxis, right.xaxis):
        axis.set_major_formatter(_ticks(percent=False))
    for ax, labels in ((left, ("Target", "Prediction")), (right, ("Prediction minus target", "Rows"))):
        style.finish(ax, *labels).locator_params(nbins=4)
    return _svg(left, "Predictions against targets, and a histogram of their differences")


def _rows(names: Sequence[object], row_height: float = 0.26) -> Axes:
    """Axes with a row for each name, from the top down."""
    ax = style.detached_axes((_WIDTH, 0.9 + row_height * len(names)))
    ax.set_yticks(range(len(names)), [style.literal(_shortened(visible(name))) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return ax


def _shortened(label: str) -> str:
    """Names that are alike often differ only at one end, so the middle goes."""
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[:half]}…{label[1 - half :]}"


def _draw_bounds(ax: Axes, bounds: Sequence[Certificate], places: Sequence[int]) -> None:
    """A line from what was observed to each claimed bound."""
    starts = [c.empirical_risk if c.side == "upper" and c.n else c.lower for c in bounds]
    ends = [c.empirical_risk if c.side == "lower" and c.n else c.upper for c in bounds]
    label = f"Reach of the {confidence(bounds[0].delta)} bound"
    ax.hlines(places, starts, ends, color=style.BLUE, linewidth=5, label=label)


def _on_scale(ax: Axes, certificate: Certificate, quantity: str | None = None) -> Axes:
    """Name the horizontal axis after the certified quantity, and mark any requirement on it."""
    for words, limit in (("at most", certificate.at_most), ("at least", certificate.at_least)):
        if limit is not None:
            label = f"Required: {words} {quote_exactly(limit, certificate.percent)}"
            ax.axvline(limit, color=style.RED, linestyle="--", linewidth=1.2, label=label)
    ax.xaxis.set_major_formatter(_ticks(certificate.percent))
    if certificate.percent:
        low, high = ax.get_xlim()
        ax.set_xticks([tick for tick in ax.get_xticks() if max(low, 0) <= tick <= min(high, 1 + 1e-9)])
    name = visible(quantity or certificate.quantity)
    name = name if certificate.cap is None else f"capped {name}"
    style.finish(ax, name[0].upper() + name[1:], "", legend=False).grid(False, axis="y")
    if ax.get_legend_handles_labels()[0]:
        ax.figure.legend(loc="outside upper right", ncols=5, fontsize="small", frameon=False)
    return ax


def _ticks(percent: bool) -> FuncFormatter:
    return FuncFormatter(lambda value, _: f"{100 * value:.6g}%" if percent else f"{value:,.10g}")


def _svg(ax: Axes, description: str) -> Markup:
    """The whole figure of these axes, without the parts that only a separate file needs."""
    document = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": description}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # The browser draws the text.
        ax.figure.savefig(document, format="svg", dpi=200, metadata=no_metadata)  # type: ignore[union-attr]
    view, drawing = re.findall(r'<svg[^>]*(viewBox="[^"]*")[^>]*>(.*)', document.getvalue(), re.DOTALL)[0]
    opening = Markup('<svg role="img" aria-label="{}" {}>').format(visible(description), Markup(view))
    return opening + Markup(drawing)
