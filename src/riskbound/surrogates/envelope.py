"""The largest convex function below a given one."""

from collections.abc import Callable

import numpy as np

from riskbound.arrays import Array

_REFINEMENTS = 6


def convex_envelope(
    function: Callable[[Array], Array], x: Array, y: Array, noise: float
) -> tuple[Array, Array]:
    """The corners of the envelope, starting from the values ``y`` at ascending ``x``.

    Where a chord bridges a bump higher than ``noise``, the points at which it touches are refined.
    """
    corners = _lower_hull(x, y)
    for _ in range(_REFINEMENTS):
        bumps = np.flatnonzero(y - np.interp(x, x[corners], y[corners]) > noise)
        if not bumps.size:
            break
        after = np.searchsorted(corners, bumps)
        ends = corners[np.union1d(after - 1, after)]
        added = np.linspace(x[np.maximum(ends - 1, 0)], x[np.minimum(ends + 1, len(x) - 1)], 16).ravel()
        x, first = np.unique(np.append(x, added), return_index=True)
        y = np.append(y, function(added))[first]
        corners = _lower_hull(x, y)
    return x[corners], y[corners]


def _lower_hull(x: Array, y: Array) -> Array:
    xs, ys = x.tolist(), y.tolist()
    hull: list[int] = []
    for new in range(len(xs)):
        while len(hull) > 1:
            first, last = hull[-2:]
            if (ys[last] - ys[first]) * (xs[new] - xs[first]) < (ys[new] - ys[first]) * (
                xs[last] - xs[first]
            ):
                break
            hull.pop()
        hull.append(new)
    return np.array(hull)
