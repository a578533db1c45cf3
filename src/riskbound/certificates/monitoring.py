"""A confidence sequence: bounds that hold at every look, so that labelling may stop at any time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from ..inequalities.tools import Floats
from ..tables.names import listed
from .certificate import Certificate
from .claims import Claim
from .columns import check_range, check_same_order, encode
from .evaluation import RowLosses, Scale, declared
from .methods import Counts, safe_root
from .samples import Sample, Sampling

# Losses are kept as masses on these levels, which crowd towards the ends, where a bet is most sensitive.
_LEVELS = np.sin(np.linspace(0, np.pi / 2, 257)) ** 2
# Each gambler stakes a fixed share of wealth, from 98% down to 1e-5. Those near a half start richest.
_LOG_ODDS = 4 - 0.4 * np.arange(40)
_STAKES = expit(_LOG_ODDS)
_CAPITAL = 1 / (2 + np.abs(_LOG_ODDS)) ** 2
_CAPITAL /= _CAPITAL.sum()


def betting_bound(values: Floats, masses: Any, delta: float) -> float:
    """The least mean m in [0, 1] against which the gamblers have multiplied their capital by 1/δ.

    A stake λ turns wealth 1 into 1 + λ(m − x)/(1 − m) on seeing the loss x. At the true mean this is a fair
    game, so by Ville's inequality the total wealth ever reaches 1/δ with probability at most δ. Wealth rises
    with m, so every larger mean is rejected too.
    """
    n = float(masses.sum())
    target = -np.log(delta) + 1e-9 + 1e-14 * n  # the extra terms outweigh rounding

    def shortfall(m: float) -> float:
        log_wealth = np.log1p(np.outer(_STAKES, (m - values) / max(1 - m, 1e-300))) @ masses
        richest = log_wealth.max()
        return target - richest - np.log(_CAPITAL @ np.exp(log_wealth - richest))

    mean = float(masses @ values) / n
    return safe_root(shortfall, mean, np.sqrt(mean * (1 - mean) / n) + 4 / n)


@dataclass(frozen=True)
class _AnytimeClaim(Claim):
    def _unit_bound(self, values: Floats, counts: Counts, weights: Floats | None, level: float) -> float:
        return betting_bound(values, counts, level)

    def _method_name(self, sample: Sample, scale: Scale) -> str:
        return "betting confidence sequence"


class Monitor:
    """Bounds on the true risk that hold after every label at once: look and stop when you like.

    Feed the losses in order of arrival. **That order must not depend on the outcomes**: labelling the easy
    rows first, and stopping among them, voids the guarantee. The bounds depend on the losses so far,
    not on how they were cut into batches. Memory and the time of a look do not grow with their number.

    Parameters
    ----------
    loss_range, delta, side, higher_is_better, at_most, at_least
        As in :func:`riskbound.bound`.

    Attributes
    ----------
    n : int
        The number of rows, or clusters, seen so far.

    Examples
    --------
    >>> monitor = Monitor(at_most=0.1)
    >>> monitor.update([False] * 20).verdict, monitor.update([False] * 30).verdict
    ('undecided', 'shown')
    """

    def __init__(
        self,
        loss_range: tuple[float, float] | None = None,
        delta: float = 0.05,
        *,
        side: str | None = None,
        higher_is_better: bool = False,
        at_most: float | None = None,
        at_least: float | None = None,
    ) -> None:
        self._claim = _AnytimeClaim(delta, side, at_most=at_most, at_least=at_least)
        self._declared_range = None if loss_range is None else check_range(loss_range, "loss_range")
        self._scale = Scale(self._declared_range or (0.0, 1.0), higher_is_better=higher_is_better)
        self._masses = np.zeros(len(_LEVELS))
        self._clusters: set = set()
        self._last = Sample(np.empty(0), np.empty(0, dtype=np.int64))
        self._total = 0.0
        self.n = 0

    def update(self, losses: Any, cluster: Any = None) -> Certificate:
        """Take in one loss or a batch, and return the certificate as it now stands.

        With ``cluster``, the subject of each row, a subject's rows must all come in one batch. A refused
        batch changes nothing.
        """
        check_same_order(losses=losses, cluster=cluster)
        rows = losses if isinstance(losses, RowLosses) else self._check(losses)
        sample = Sampling.declare(rows.values, cluster).summarise(rows.values)
        ids = set() if cluster is None else set(encode(cluster, "The cluster")[0])
        self._claim.check_requirement(rows.scale)
        if self.n and (sample.unit, rows.scale.loss_range) != (self._last.unit, self._scale.loss_range):
            raise ValueError(
                "Every batch must have the same range of losses, and all or none must have clusters."
            )
        if seen := sorted(ids & self._clusters, key=str):
            raise ValueError(f"Some clusters came in an earlier batch: {listed(seen)}. Give each one whole.")
        low, high = rows.scale.loss_range
        self._masses += _spread((sample.values - low) / (high - low), sample.counts)
        self._clusters |= ids
        self._total += float(sample.counts @ sample.values)
        self.n += int(sample.counts.sum())
        self._scale, self._last = rows.scale, sample
        return self.certificate

    @property
    def certificate(self) -> Certificate:
        """The bounds from all the losses so far. Before the first, they are the whole range."""
        low, high = self._scale.loss_range
        held = self._masses > 0
        levels = np.clip(low * (1 - _LEVELS[held]) + high * _LEVELS[held], low, high)
        masses: Any = self._masses[held]
        sample = Sample(levels, masses, unit=self._last.unit, weighting=self._last.weighting)
        certificate = self._claim.certify(sample, self._scale)
        order = "The order of arrival does not depend on the outcomes. The claim then holds at every look."
        if sample.unit == "cluster":
            order += " Each cluster is complete, and will gain no more rows."
        return replace(
            certificate,
            n=self.n,
            empirical_risk=self._total / self.n if self.n else np.nan,
            assumptions=(*certificate.assumptions, order),
        )

    def _check(self, losses: Any) -> RowLosses:
        batch = [losses] if np.ndim(losses) == 0 else losses
        return declared(batch, self._declared_range, self._scale.higher_is_better)


def _spread(values: Floats, counts: Counts) -> Floats:
    """Share each loss between the two nearest levels, keeping its mean.

    Log-wealth is concave in the loss, so this can only lower it, for a bet in either direction.
    """
    below = np.clip(np.searchsorted(_LEVELS, values, "right") - 1, 0, len(_LEVELS) - 2)
    upwards = counts * (values - _LEVELS[below]) / (_LEVELS[below + 1] - _LEVELS[below])
    levels, shares = np.append(below, below + 1), np.append(counts - upwards, upwards)
    return np.bincount(levels, shares, len(_LEVELS)).astype(float)
