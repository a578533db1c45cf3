"""The look that every picture shares. It never changes matplotlib's global settings."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
BLUE, RED, GREEN, ORANGE, PINK, SKY, BLACK = PALETTE
GREY = "#666666"
SIZE = (6.4, 4.0)
_DASHES = ("-", "--", "-.", ":", (0, (7, 4)), (0, (4, 1, 1, 1, 1, 1)))


def axes(ax: "Axes | None" = None, size: tuple[float, float] = SIZE) -> "Axes":
    """``ax`` itself, or the axes of a new pyplot figure, ``size`` inches wide and high."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").subplots()


def detached_axes(size: tuple[float, float] = SIZE) -> "Axes":
    """The axes of a figure that pyplot does not know: it needs no display, and no closing."""
    from matplotlib.figure import Figure

    return Figure(figsize=size, layout="constrained").subplots()


def line(index: int) -> dict[str, Any]:
    """Keywords for the ``index``-th curve. Colour and dashes both differ, so overlaps and print work."""
    return {"color": PALETTE[index % len(PALETTE)], "linestyle": _DASHES[index % len(_DASHES)]}


def literal(text: object) -> str:
    """A label that is drawn as typed: ``$`` starts no formula, and a leading ``_`` hides no legend entry."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def headroom(ax: "Axes", share: float) -> None:
    """Extend the vertical axis upwards by a share of its length, to keep a legend clear of the data."""
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(ax.get_ylim())
    ax.set_ylim(top=scale.inverted().transform([high + share * (high - low)])[0])


def finish(
    ax: "Axes", xlabel: str, ylabel: str, title: str = "", *, legend: bool = True, columns: int = 1
) -> "Axes":
    """Label and tidy the axes, and add a legend if anything drawn has a label. The texts stay literal."""
    ax.set_xlabel(literal(xlabel))
    ax.set_ylabel(literal(ylabel))
    if title:
        ax.set_title(literal(title), loc="left", fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#E6E6E6", linewidth=0.6)
    ax.set_axisbelow(True)
    if legend and ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small", edgecolor="none", ncols=columns)
    return ax
