"""Audits: how often a bound falls below the true risk, and how much room it leaves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import polars as pl

from riskbound.arrays import Array
from riskbound.certificates import Certificate
from riskbound.certificates.methods import clopper_pearson
from riskbound.complexity.samples import check_count
from riskbound.inequalities import check_delta
from riskbound.plots import experiments as pictures
from riskbound.simulation.distribution import Distribution
from riskbound.simulation.learning import seeded
from riskbound.simulation.repeats import RunOptions, repeat, repeat_in_batches, sample_sizes
from riskbound.simulation.result import Result

#: The probability that an audit calls a valid bound invalid, over all its rows together.
FALSE_ALARM = 0.001


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Result):
    """The result of an audit, whose ``samples`` are the upper bounds."""

    @property
    def passed(self) -> bool:
        """Whether no row was shown to miss too often. That is evidence of validity, not proof."""
        return bool((self["verdict"] == "passed").all())


def audit(
    bound: Callable[[Array], Any],
    laws: Mapping[str, Any] | None = None,
    n: int | Sequence[int] = (20, 100, 500),
    *,
    delta: float = 0.05,
    trials: int = 1000,
    **options: Unpack[RunOptions],
) -> Audit:
    """Measure the miss rate and the slack of a bound on the mean of independent losses.

    Parameters
    ----------
    bound : callable
        From a vector of losses to an upper bound, a pair (lower, upper), or a `Certificate`.
    laws : dict, optional
        Names and frozen SciPy distributions of the loss. By default six on [0, 1], some of them skewed.
    n : int or sequence of int
    delta : float, default=0.05
        The miss rate that the bound claims.
    trials : int, default=1000
    n_jobs, random_state, progress
        As in every experiment: joblib workers, the seed (0), and whether to show a bar.

    Returns
    -------
    Result
        Columns ``law``, ``n``, ``risk``, ``miss_rate``, ``miss_at_least`` (a lower confidence bound on it),
        ``delta``, ``slack`` (the mean of upper bound less risk) and ``verdict`` ("invalid" or "passed").
        Its ``passed`` is True if every row passed.
    """
    check_delta(delta)
    named = _standard_laws() if laws is None else laws
    if not (isinstance(named, Mapping) and named and all(hasattr(law, "rvs") for law in named.values())):
        raise ValueError("laws must map names to SciPy distributions: {'rare': scipy.stats.bernoulli(0.01)}.")
    means = {name: float(law.mean()) for name, law in named.items()}
    if not np.isfinite(list(means.values())).all():
        raise ValueError("Every law needs a finite mean, which is the risk that the bound is about.")
    rows = [(name, size) for name in named for size in sample_sizes(n)]

    def attempts(row: tuple[str, int], count: int, rng: np.random.Generator) -> Array:
        name, size = row
        samples = named[name].rvs(size=(count, size), random_state=rng).astype(float)
        return np.array([(means[name], *_ends(bound(losses), delta)) for losses in samples])

    return _summary(rows, repeat_in_batches(attempts, rows, trials, **options), delta)


def audit_training(
    procedure: Any,
    distribution: Distribution,
    n: int | Sequence[int] = 200,
    *,
    delta: float = 0.05,
    trials: int = 200,
    draws: int = 20_000,
    **options: Unpack[RunOptions],
) -> Audit:
    """Audit a procedure that trains a model and bounds its risk on the same rows.

    ``procedure`` is an estimator that has a ``certificate_`` once fitted, such as `CertifiedModel`, or a
    function from ``X`` and ``y`` to a model and its bound. The bound must be on the distribution's own loss.
    ``draws`` is as in `decompose`, and the rest as in `audit`.
    """
    check_delta(delta)
    sizes = sample_sizes(n)

    def attempt(size: int, rng: np.random.Generator) -> tuple[float, float, float]:
        X, y = distribution.sample(size, rng)
        if hasattr(procedure, "fit"):
            model = seeded(procedure, rng).fit(X, y)
            if (claim := getattr(model, "certificate_", None)) is None:
                raise ValueError("The fitted estimator has no certificate_. Wrap it in CertifiedModel.")
        else:
            model, claim = procedure(X, y)
        if getattr(claim, "cap", None) is not None:
            raise ValueError(
                "This certificate is about a capped loss, and the distribution's loss has no cap."
            )
        return distribution.risk(model, draws).value, *_ends(claim, delta)

    outcomes = repeat(attempt, sizes, check_count(trials, "trials"), **options)
    return _summary([(type(distribution).__name__, size) for size in sizes], outcomes, delta)


def _standard_laws() -> dict[str, Any]:
    from scipy import stats

    return {
        **{f"error rate {rate}": stats.bernoulli(rate) for rate in (0.01, 0.1, 0.5)},
        "uniform": stats.uniform(),
        "Beta(2, 18)": stats.beta(2, 18),
        "rare large loss": stats.rv_discrete(values=([0.0, 0.05, 1.0], [0.49, 0.49, 0.02])),
    }


def _ends(claim: Any, delta: float) -> tuple[float, float]:
    """The lower and upper end of whatever a bound returned."""
    if isinstance(claim, Certificate):
        if not np.isclose(claim.delta, delta, atol=0):
            raise ValueError(f"The certificate has delta={claim.delta:g}. Pass the same delta to the audit.")
        return claim.lower, claim.upper
    ends = np.ravel(claim)
    if ends.dtype.kind not in "fiu" or len(ends) not in (1, 2) or np.isnan(ends).any():
        raise ValueError(f"A bound must be a number, a pair (lower, upper) or a Certificate; got {claim!r}.")
    return (ends[0] if len(ends) == 2 else -np.inf), ends[-1]


def _summary(rows: list[tuple[str, int]], outcomes: Array, delta: float) -> Audit:
    risks, lower, upper = np.moveaxis(outcomes, 2, 0)
    misses, trials = ((upper < risks) | (lower > risks)).sum(axis=1), risks.shape[1]
    at_least = 1 - clopper_pearson(trials - misses, trials, FALSE_ALARM / len(rows))
    invalid = at_least > delta
    columns = {
        "law": [str(name) for name, _ in rows],
        "n": [size for _, size in rows],
        "risk": risks.mean(axis=1),
        "miss_rate": misses / trials,
        "miss_at_least": at_least,
        "delta": delta,
        "slack": (upper - risks).mean(axis=1),
        "verdict": np.where(invalid, "invalid", "passed"),
    }
    note = f"Passed: no row of {trials:,} trials was shown to miss more often than δ = {delta:g}."
    if invalid.any():
        note = (
            f"Invalid: {invalid.sum()} of {len(rows)} rows miss more often than δ = {delta:g}, beyond chance."
        )
    return Audit(pl.DataFrame(columns), note, upper, pictures.audit)
