"""Numbers as they are quoted: a bound is rounded outwards, so that the words claim no more than it does."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

UP, DOWN, NEAREST = ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN
_EXACT = Context(prec=800)


def quote(value: float, percent: bool = False, rounding: str = NEAREST, resolution: float = 0.0) -> str:
    """Write a number to three significant digits, or to as many as show a difference of ``resolution``."""
    if not math.isfinite(value):
        return "unknown" if math.isnan(value) else str(value)
    shift = 2 if percent else 0
    exact = Decimal(repr(float(value))).scaleb(shift)
    last_digit = min(exact.adjusted() - 2, 0)
    if percent and 0 < value < 1:
        # Near 100% the digits that matter are those of the shortfall; tenths of a point do elsewhere.
        last_digit = min(-1, min(exact, 100 - exact).adjusted() - 1)
    if 0 < resolution < math.inf:
        last_digit = min(last_digit, Decimal(resolution).adjusted() + shift - 1)
    rounded = exact.quantize(Decimal(1).scaleb(last_digit), rounding, _EXACT).normalize(_EXACT) + 0
    return f"{rounded:{',f' if rounded.adjusted() > -9 else 'g'}}{'%' if percent else ''}"


def quote_exactly(value: float, percent: bool = False) -> str:
    """Write a number that the user chose, such as a requirement, with all its digits."""
    exact = Decimal(f"{value:.15g}").scaleb(2 if percent else 0)
    return f"{exact:,f}{'%' if percent else ''}"


def confidence(delta: float) -> str:
    """Write 1 − δ as a percentage, rounded down."""
    typed = f"{delta:.9g}"  # without the floating-point residue of 1 - 0.95
    return f"{_EXACT.subtract(1, Context(6, UP).normalize(Decimal(typed))).scaleb(2, _EXACT):f}%"


def quote_range(ends: tuple[float, float]) -> str:
    """Write a range that the user declared, or that the loss implies."""
    return f"[{ends[0]:.15g}, {ends[1]:.15g}]"


def count(number: int, noun: str) -> str:
    """Write "1 row" or "1,000 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
