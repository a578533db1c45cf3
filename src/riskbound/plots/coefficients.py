"""Coefficient paths."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from riskbound.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def path(
    fits: Any, names: Sequence[str] | None = None, *, output: int = 0, ax: "Axes | None" = None
) -> "Axes":
    """Each coefficient against ``alpha``, falling from left to right. The largest few are named.

    Parameters
    ----------
    fits : what `riskbound.path` returns
        Or anything else with ``alphas``, and ``coefs`` of shape (n_alphas, n_features).
    names : sequence of str, optional
        One for each feature. By default, the path's ``feature_names``, or numbers from 0.
    output : int, default=0
        The class to draw, where there is a row of coefficients for each.
    """
    from matplotlib.collections import LineCollection

    alphas = np.asarray(fits.alphas, dtype=float)
    coefs = np.asarray(fits.coefs)
    coefs = coefs[:, output] if coefs.ndim == 3 else coefs
    names = getattr(fits, "feature_names", None) if names is None else names
    if names is not None and len(names) != coefs.shape[1]:
        raise ValueError(f"There are {len(names)} names for {coefs.shape[1]} features. Give one for each.")
    order = np.argsort(alphas)
    alphas, coefs = alphas[order], coefs[order]
    sizes = np.abs(coefs).max(axis=0)
    used = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    named, others = np.split(used, [len(style.PALETTE)])

    ax = style.axes(ax)
    for index, feature in enumerate(named):
        label = f"feature {feature}" if names is None else style.literal(list(names)[feature])
        ax.plot(alphas, coefs[:, feature], label=label, marker="o" * (len(alphas) == 1), **style.line(index))
    if others.size:
        curves = [np.column_stack([alphas, coefs[:, feature]]) for feature in others]
        label = f"{len(others):,} more"
        ax.add_collection(LineCollection(curves, colors="#BBBBBB", linewidths=0.7, zorder=1, label=label))
    if alphas[0] > 0:
        ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    return style.finish(ax, "alpha (weaker penalty to the right)", "coefficient")
