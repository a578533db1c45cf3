"""Covering numbers, and the bounds on Rademacher complexity that follow from them."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .restrictions import Floats, massart_lemma, row_norms
from .samples import as_table, check_count, check_finite, check_non_negative

LogCovering = Callable[[float], float]

SCALES = 40  # halvings of ε that a bound looks through


def epsilon_net(values: ArrayLike, epsilon: float, p: float = 2) -> NDArray[np.intp]:
    """A greedy ε-net of a finite class under d_p(f, g) = (mean |f − g|ᵖ)^(1/p).

    Rows are taken in order, and one is kept if it is farther than ε from all those kept before. So every row
    is within ε of the net (to 12 digits), whose size lies between the covering numbers N(ε) and N(ε/2).

    Parameters
    ----------
    values : array of shape (n_functions, n_points)
    epsilon : float
        At 0, the net is the distinct rows.
    p : float
        From 1 to ``np.inf``.

    Returns
    -------
    ndarray of int
        The row numbers of the net.

    Examples
    --------
    >>> epsilon_net([[0, 0], [0, 1], [1, 1]], 0.5, p=1)
    array([0, 2])
    """
    from .nearness import greedy_net  # numba loads on first use

    epsilon = check_non_negative(epsilon, "epsilon")
    if not isinstance(p, Real) or not float(p) >= 1:
        raise ValueError(f"p must be a number from 1 to np.inf; got {p!r}.")
    table = np.ascontiguousarray(as_table(values), dtype=np.float64)
    if epsilon < np.finfo(np.float64).tiny:
        return greedy_net(table, np.inf, np.inf)
    # The slack keeps a distance of exactly ε inside, however the sum is rounded.
    return greedy_net(table, (1 - 1e-12) / epsilon, float(p))


def log_ball_covering(epsilon: float, dimension: int, radius: float = 1.0) -> float:
    """d·ln(1 + 2·radius/ε): a bound on the log covering number of a ball in any norm on d dimensions.

    It also covers, under every d_p, the linear scores w·x with ‖w‖·‖x‖_dual ≤ ``radius``.
    """
    if check_non_negative(epsilon, "epsilon") == 0:
        raise ValueError("epsilon must be above 0: no finite set covers a ball exactly.")
    return check_count(dimension, "dimension") * math.log1p(
        2 * check_non_negative(radius, "radius") / epsilon
    )


def massart(values: ArrayLike) -> float:
    """Massart's bound max‖f‖₂·√(2·ln(2M))/n on the Rademacher complexity, in either form, of M functions."""
    table = _float_table(values)
    return massart_lemma(row_norms(table).max(), math.log(len(table)), table.shape[1])


def discretisation(
    cover: ArrayLike | LogCovering, n: int | None = None, radius: float | None = None
) -> float:
    """The bound min over ε of ε + radius·√(2·ln(2N(ε))/n) on the Rademacher complexity, in either form.

    Parameters
    ----------
    cover : array of shape (n_functions, n_points), or callable
        A finite class, which is covered by greedy nets; or a function from ε to a bound on ln N(ε) under d₁.
    n : int
        With a callable, the number of points.
    radius : float
        With a callable, a bound on |f(x)|.
    """
    log_covering, n, radius = _cover(cover, n, radius, p=1)
    best = radius
    for epsilon in radius * 2.0 ** -np.arange(0.5, SCALES, 0.5):
        net_term = massart_lemma(radius * math.sqrt(n), log_covering(epsilon), n)
        best = min(best, epsilon + net_term)
        if net_term >= best:  # finer nets are no smaller
            break
    return float(best)


def chaining(cover: ArrayLike | LogCovering, n: int | None = None, radius: float | None = None) -> float:
    """Dudley's chaining bound on the Rademacher complexity, in either form.

    With εⱼ = radius/2ʲ, covering numbers Nⱼ under d₂ and N₀ = 1, it is the minimum over J of
    ε_J + Σ_{j≤J} 3εⱼ·√(2·ln(2·Nⱼ·Nⱼ₋₁)/n). The arguments are those of `discretisation`.
    """
    log_covering, n, radius = _cover(cover, n, radius, p=2)
    best, links, coarser = radius, 0.0, 0.0
    for epsilon in radius * 2.0 ** -np.arange(1, SCALES):
        finer = log_covering(epsilon)
        links += massart_lemma(3 * epsilon * math.sqrt(n), finer + coarser, n)
        best, coarser = min(best, epsilon + links), finer
        if links >= best:
            break
    return float(best)


def _float_table(values: ArrayLike) -> Floats:
    table = np.ascontiguousarray(as_table(values), dtype=np.float64)
    check_finite(table, "values")
    return table


def _cover(cover: Any, n: int | None, radius: float | None, p: float) -> tuple[LogCovering, int, float]:
    if callable(cover):
        n, radius = check_count(n, "n"), check_non_negative(radius, "radius")
        return (
            lambda eps: check_non_negative(cover(eps), "The log covering number") if eps else 0.0,
            n,
            radius,
        )
    if n is not None or radius is not None:
        raise ValueError("n and radius are read from a table: pass them only with a covering function.")
    table = _float_table(cover)
    n = table.shape[1]
    distinct = len(epsilon_net(table, 0.0))
    size = 0

    def log_net_size(epsilon: float) -> float:
        nonlocal size
        if size < distinct:  # once the net is the whole class, it serves at every finer scale
            size = len(epsilon_net(table, epsilon, p))
        return math.log(size)

    # The nets are rows of the table, so their root mean square can stand in for the largest value.
    return log_net_size, n, float(row_norms(table).max() / math.sqrt(n))
