"""The picture of each experiment's table. They are reached through ``Result.plot``."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from riskbound.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from polars import DataFrame

_SIZE = "sample size n"


def decomposition(table: DataFrame, ax: Axes | None) -> Axes:
    """The three parts stacked, with negative ones below zero, and their sum."""
    ax, places = style.axes(ax), np.arange(len(table))
    above, below = np.zeros(len(table)), np.zeros(len(table))
    for part, colour in (
        ("approximation", style.BLUE),
        ("estimation", style.ORANGE),
        ("optimisation", style.PINK),
    ):
        values = table[part].to_numpy()
        estimated = part == "approximation" and table["best_is"][0] == "estimated"
        bottom = np.where(values >= 0, above, below)
        bars = ax.bar(places, values, 0.7, bottom, color=colour, label=part + " (estimated)" * estimated)
        for bar in bars:
            bar.sticky_edges.y[:] = [0]  # or the top of a stack would stop the margin above it
        above, below = above + np.maximum(values, 0), below + np.minimum(values, 0)
    errors = 2 * table["standard_error"].to_numpy()
    ax.errorbar(
        places, table["excess"], errors, fmt="o", color=style.BLACK, ms=4, label="sum ± 2 standard errors"
    )
    style.headroom(ax, 0.25)
    varied = table[:, 0]
    ax.set_xticks(places, [f"{x:g}" if isinstance(x, float) else style.literal(x) for x in varied])
    style.finish(ax, _SIZE if varied.name == "n" else varied.name, "excess risk R − R*")
    ax.grid(False, axis="x")
    return ax


def consistency(table: DataFrame, ax: Axes | None) -> Axes:
    """The true and the training risk, each with two standard errors, above the best in class."""
    ax, n = style.axes(ax), table["n"].to_numpy()
    curves = ("risk", "standard_error", "true"), ("empirical_risk", "empirical_standard_error", "training")
    for index, (column, error, label) in enumerate(curves):
        mean, margin, look = table[column].to_numpy(), 2 * table[error].to_numpy(), style.line(index)
        ax.plot(n, mean, marker="o", ms=4, label=f"{label} risk", **look)
        ax.fill_between(n, mean - margin, mean + margin, color=look["color"], alpha=0.15, linewidth=0)
    best = "best in class" + " (estimated)" * (table["best_is"][0] == "estimated")
    ax.axhline(table["best_in_class"][0], label=best, **style.line(2))
    ax.axhline(table["bayes_risk"][0], label="Bayes risk", color=style.BLACK, linestyle=":")
    _logarithmic(ax, "x")
    style.headroom(ax, 0.25)
    return style.finish(ax, _SIZE, "risk", columns=2)


def strict_consistency(table: DataFrame, ax: Axes | None) -> Axes:
    """For each subclass, the least empirical risk rising to the least true risk."""
    ax = style.axes(ax)
    for index, rows in enumerate(table.partition_by("level")):
        look, label = style.line(index), f"c = {rows['level'][0]:.3g}"
        ax.plot(rows["n"], rows["least_empirical_risk"], marker="o", ms=4, label=label, **look)
        ax.axhline(rows["least_risk"][0], color=look["color"], linewidth=0.8)
    _logarithmic(ax, "x")
    style.headroom(ax, 0.35)
    return style.finish(ax, _SIZE, "least R̂(f) with R(f) ≥ c", "Level lines: the least true risk")


def uniform_deviation(table: DataFrame, ax: Axes | None) -> Axes:
    """Each bound above the quantile that it bounds."""
    labels = {
        "vc": "VC bound",
        "rademacher": "Rademacher bound",
        "finite_class": "finite-class bound",
        "quantile": "simulated 1 − δ quantile",
        "mean": "simulated mean",
    }
    return _against_size(table, labels, "sup (R − R̂)", ax)


def symmetrisation(table: DataFrame, ax: Axes | None) -> Axes:
    """The three members of the chain of inequalities."""
    labels = {
        "twice_rademacher": "twice the Rademacher complexity",
        "ghost": "E sup |R̂′ − R̂|, with a ghost sample",
        "deviation": "E sup |R − R̂|",
    }
    return _against_size(table, labels, "expected supremum", ax)


def ghost_sample(table: DataFrame, ax: Axes | None) -> Axes:
    """Both sides of the inequality, shaded where it is not proved."""
    ax, epsilon = style.axes(ax), table["epsilon"]
    ax.plot(epsilon, table["ghost_bound"], label="2·P(sup |R̂′ − R̂| > ε/2)", **style.line(0))
    ax.plot(epsilon, table["probability"], label="P(sup |R − R̂| > ε)", **style.line(1))
    if not table["applies"].all():
        start = epsilon.filter(table["applies"]).to_numpy().min(initial=epsilon[-1])
        ax.axvspan(0, start, color=style.GREY, alpha=0.12, linewidth=0, label="n·ε² < 2: not proved")
    return style.finish(ax, "ε", "probability")


def audit(table: DataFrame, ax: Axes | None) -> Axes:
    """The miss rate of each row against the claimed one, with its slack in the label."""
    ax = style.axes(ax, (style.SIZE[0], 1.3 + 0.24 * len(table)))
    places, invalid = np.arange(len(table)), (table["verdict"] == "invalid").to_numpy()
    rates = table["miss_rate"].to_numpy()
    for rows, marker, colour, label in (
        (~invalid, "o", style.BLUE, "passed"),
        (invalid, "X", style.RED, "invalid"),
    ):
        if rows.any():
            ax.plot(rates[rows], places[rows], marker, color=colour, label=label)
    ax.hlines(
        places, table["miss_at_least"], rates, color=style.GREY, zorder=1, label="down to its lower bound"
    )
    ax.axvline(table["delta"][0], color=style.BLACK, linestyle=":", label=f"claimed: {table['delta'][0]:g}")
    labels = [f"{law}, n = {n:,} ({slack:.2g})" for law, n, slack in table["law", "n", "slack"].iter_rows()]
    ax.set_yticks(places, list(map(style.literal, labels)), fontsize="small")
    ax.set_ylim(len(table) - 0.4, -0.6)
    return style.finish(ax, "miss rate", "law of the loss (mean slack)")


def _against_size(table: DataFrame, labels: dict[str, str], ylabel: str, ax: Axes | None) -> Axes:
    ax = style.axes(ax)
    for index, (column, label) in enumerate(labels.items()):
        if column in table.columns:
            ax.plot(table["n"], table[column], marker="o", ms=4, label=label, **style.line(index))
    _logarithmic(ax, "x")
    _logarithmic(ax, "y")
    style.headroom(ax, 0.1 * len(labels))
    return style.finish(ax, _SIZE, ylabel)


def _logarithmic(ax: Axes, name: str) -> None:
    """A logarithmic axis, marked with plain numbers."""
    from matplotlib.ticker import LogLocator, NullLocator

    ax.set(**{f"{name}scale": "log"})
    axis = getattr(ax, f"{name}axis")
    axis.set_major_locator(LogLocator(subs=(1, 3)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:,g}")
