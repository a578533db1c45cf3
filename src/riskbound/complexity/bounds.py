"""Bounds that hold for every member of a class at once, and so for one chosen by looking at the sample."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from riskbound.certificates import Certificate
from riskbound.inequalities import Hoeffding, McDiarmid

from .averages import Rademacher
from .claims import Claim, ClaimOptions, Deviation
from .restrictions import Floats
from .samples import check_count, check_finite, check_non_negative
from .shattering import VCDimension

#: The part of δ that covers the Monte Carlo error of an estimated complexity.
DRAWS_SHARE = 0.1
FIXED_CLASS = "The model belongs to a class that was fixed before these rows were seen"


def finite_class_bound(
    empirical_risk: float,
    n: int,
    size: int,
    delta: float = 0.05,
    *,
    loss_range: tuple[float, float] = (0.0, 1.0),
    **options: Unpack[ClaimOptions],
) -> Certificate:
    """R ≤ R̂ + √(ln(M/δ)/2n) for each of M = ``size`` models, scaled by the width of ``loss_range``.

    ``size`` may be an integer of any length, such as ``2**5000``. The rest is as in `vc_bound`.

    Examples
    --------
    >>> round(finite_class_bound(0.1, n=10_000, size=1000).upper, 4)
    0.1223
    """
    n, log_size = check_count(n, "n"), math.log(check_count(size, "size"))
    claim = Claim(delta, loss_range, "risk", **options)
    deviation = finite_deviation(n, log_size, claim.width)
    members = f"{FIXED_CLASS}, with at most 2^{math.ceil(log_size / math.log(2) * 100) / 100:g} members."
    return claim.certify(empirical_risk, n, deviation, "finite-class", members)


def vc_bound(
    empirical_risk: float,
    n: int,
    vc_dimension: int | VCDimension,
    delta: float = 0.05,
    **options: Unpack[ClaimOptions],
) -> Certificate:
    """R ≤ R̂ + 2·√((2/n)·(h·ln(2en/h) + ln(2/δ))), for the 0-1 loss of a binary class of VC dimension h.

    With n ≤ h the certificate is vacuous, and says so.

    Parameters
    ----------
    empirical_risk : float
        The model's mean loss on the ``n`` rows, which may be those that it was trained on.
    n, vc_dimension : int
    delta : float
        The probability that the bound fails for any member of the class.
    side : {"upper", "lower", "both"}
        Both sides get δ/2 each.
    kind : {"risk", "best_in_class", "bayes"}
        Bound the risk itself; or its excess over the best in the class, which is at most twice the two-sided
        deviation plus R̂ − min R̂; or its excess over the Bayes risk, which adds ``approximation_error``.
    minimum_empirical_risk : float, optional
        A lower bound on min R̂ over the same class, in the same loss. By default, the least possible loss.
    approximation_error : float, optional
        How far the best risk in the class is known to lie above the Bayes risk.

    Returns
    -------
    Certificate
        Its ``terms`` add up to the bound before it is clipped to the range of the loss.

    Examples
    --------
    >>> round(vc_bound(empirical_risk=0.1, n=10**6, vc_dimension=31).upper, 4)
    0.155
    """
    n = check_count(n, "n")
    given = vc_dimension.dimension if isinstance(vc_dimension, VCDimension) else vc_dimension
    h = check_count(given, "vc_dimension", 0)
    dimension = f"{FIXED_CLASS}, with two labels and VC dimension at most {h:,}."
    return Claim(delta, **options).certify(empirical_risk, n, vc_deviation(n, h), "vc", dimension)


def rademacher_bound(
    empirical_risk: float,
    complexity: Rademacher | float,
    n: int | None = None,
    delta: float = 0.05,
    *,
    lipschitz: float = 1.0,
    expected: bool = False,
    loss_range: tuple[float, float] = (0.0, 1.0),
    **options: Unpack[ClaimOptions],
) -> Certificate:
    """R ≤ R̂ + 2·L·Rad + 3·√(ln(2/δ)/2n), with the last term scaled by the width of ``loss_range``.

    Parameters
    ----------
    complexity : Rademacher or float
        The result of `rademacher` on these same rows; a tenth of δ then pays for its Monte Carlo error. Or a
        proven bound, such as `massart`, `discretisation` or `chaining` gives. Either form will do.
    n : int, optional
        Needed when ``complexity`` is a number.
    lipschitz : float
        L. It is 1 if the complexity is that of the losses. If it is that of the scores, L is the Lipschitz
        constant of the loss in the score: ½ for the 0-1 loss of ±1 classifiers.
    expected : bool
        The number bounds the complexity on average over samples, or on the worst one. The last term is then
        √(ln(1/δ)/2n).

    The rest is as in `vc_bound`.
    """
    claim = Claim(delta, loss_range, "risk", **options)
    n = _sample_size(complexity, n, expected)
    deviation = rademacher_deviation(n, complexity, lipschitz, claim.width, expected)
    stated = f"{FIXED_CLASS}, and the complexity and Lipschitz constant are those of that class."
    return claim.certify(empirical_risk, n, deviation, "rademacher", stated)


def margin_bound(
    margins: ArrayLike,
    complexity: Rademacher | float,
    delta: float = 0.05,
    *,
    margin: float = 1.0,
    expected: bool = False,
    **options: Unpack[ClaimOptions],
) -> Certificate:
    """Error ≤ mean ramp loss + (2/γ)·Rad + 3·√(ln(2/δ)/2n), for a class of real scores.

    The ramp loss falls from 1 at margin 0 to 0 at margin γ. Lower bounds and excess risks are about that
    loss, and say so. To choose γ or the class after seeing the rows, use `uniform_bounds`, which pays for it.

    Parameters
    ----------
    margins : array of shape (n,)
        y·f(x) on each row, with labels ±1. A margin of 0 counts as an error.
    complexity : Rademacher or float
        That of the scores, intercept included, as in `rademacher_bound`.
    margin : float
        γ, fixed before the rows were seen.
    """
    values = np.asarray(margins, dtype=np.float64)
    if values.ndim != 1 or not values.size:
        raise ValueError(f"margins must hold one number a row, and not be empty; got shape {values.shape}.")
    check_finite(values, "margins")
    if check_non_negative(margin, "margin") == 0:
        raise ValueError("margin must be above 0.")
    n = _sample_size(complexity, len(values), expected)
    bounds_error = options.get("kind", "risk") == "risk" and options.get("side", "upper") == "upper"
    claim = Claim(delta, quantity="error" if bounds_error else "ramp loss", **options)
    deviation = rademacher_deviation(n, complexity, 1 / margin, 1.0, expected)
    stated = f"{FIXED_CLASS}, as was the margin of {margin:g}."
    certificate = claim.certify(ramp_risk(values / margin), n, deviation, "margin", stated)
    return replace(certificate, empirical_risk=float(np.mean(values <= 0))) if bounds_error else certificate


def ramp_risk(margins: Floats) -> float:
    """The mean of the ramp loss at margin 1, which is at least the error however ties are broken."""
    return float(1 - np.clip(margins, 0, 1).mean())


def finite_deviation(n: int, log_size: float, width: float = 1.0) -> Deviation:
    """Hoeffding's inequality at δ/M. That can underflow, but squared deviations add as −ln δ and ln M do."""
    capacity = width * math.sqrt(log_size / (2 * n))
    return lambda delta: (capacity, math.hypot(capacity, Hoeffding(width).deviation(delta, n)) - capacity)


def vc_deviation(n: int, h: int) -> Deviation:
    """The VC bound, from the growth on the sample together with a ghost sample."""
    log_growth = 2 * n * math.log(2) if n <= h else h * math.log(2 * math.e * n / max(h, 1))
    capacity = math.sqrt(8 * log_growth / n)
    return lambda delta: (capacity, math.sqrt(8 * (log_growth + math.log(2 / delta)) / n) - capacity)


def growth_deviation(n: int, log_labelings: float, width: float = 1.0) -> Deviation:
    """The worst-case Rademacher bound for a class with at most so many labelings of any n rows."""
    # Massart's lemma in its signed form, on the centred losses, whose length is at most width·√n/2.
    return rademacher_deviation(n, width * math.sqrt(log_labelings / (2 * n)), width=width, expected=True)


def rademacher_deviation(
    n: int,
    complexity: Rademacher | float,
    lipschitz: float = 1.0,
    width: float = 1.0,
    expected: bool = False,
) -> Deviation:
    """Symmetrisation and contraction, with McDiarmid's inequality for the supremum and for the complexity."""
    lipschitz = check_non_negative(lipschitz, "lipschitz")

    def deviation(delta: float) -> tuple[float, float]:
        if isinstance(complexity, Rademacher):
            upper = complexity.upper_at(DRAWS_SHARE * delta)
            delta *= 1 - DRAWS_SHARE * (complexity.method == "monte_carlo")
        else:
            upper = check_non_negative(complexity, "complexity")
        step = McDiarmid(width).deviation
        return 2 * lipschitz * upper, step(delta, n) if expected else 3 * step(delta / 2, n)

    return deviation


def _sample_size(complexity: Rademacher | float, n: int | None, expected: bool) -> int:
    if not isinstance(complexity, Rademacher):
        return check_count(n, "n")
    if complexity.method == "lower_estimate":
        raise ValueError(
            "A complexity found by fitting random signs is a lower estimate, and cannot certify. "
            "Use a class with an exact supremum, or CertifiedModel, which takes any estimator."
        )
    if expected:
        raise ValueError("This complexity was measured on one sample, so expected=True does not apply.")
    if n not in (None, complexity.n):
        raise ValueError(f"The complexity was measured on {complexity.n} points, not on these {n} rows.")
    return complexity.n
