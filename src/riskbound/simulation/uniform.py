"""Experiments on a whole class at once. On a finite distribution every supremum here is exact."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from riskbound import complexity
from riskbound.arrays import Array
from riskbound.certificates.columns import as_numbers
from riskbound.complexity.samples import check_count
from riskbound.inequalities import check_delta
from riskbound.plots import experiments as pictures
from riskbound.simulation.classes import FiniteDistribution
from riskbound.simulation.distribution import predictions
from riskbound.simulation.repeats import RunOptions, repeat_in_batches, sample_sizes
from riskbound.simulation.result import Result

SIZES = (10, 30, 100, 300, 1000, 3000)
_MOST_ENTRIES = 10**8
_ROUNDING = 1e-12


def uniform_deviation(
    hypotheses: Any,
    distribution: FiniteDistribution,
    n: int | Sequence[int] = SIZES,
    *,
    delta: float = 0.05,
    repeats: int = 1000,
    **options: Unpack[RunOptions],
) -> Result:
    """The law of sup (R − R̂) over a class, beside what each uniform bound allows.

    Parameters
    ----------
    hypotheses : str, list of models, or array of shape (n_functions, n_points)
        A built-in class that `complexity.labelings` knows, such as "thresholds"; a finite list of models; or
        the labels that each function gives to the distribution's points.
    distribution : FiniteDistribution
        Any distribution of classes gives one, through ``discretised``.
    n : int or sequence of int
    delta : float, default=0.05
    repeats : int, default=1000
    n_jobs, random_state, progress
        As in every experiment: joblib workers, the seed (0), and whether to show a bar.

    Returns
    -------
    Result
        Columns ``n``; the supremum's ``mean`` and 1 − δ ``quantile``; and the bounds on that quantile,
        ``finite_class``, ``rademacher`` and, for a built-in class under the 0-1 loss, ``vc``.
    """
    table, sizes = _LossTable(hypotheses, distribution), sample_sizes(n)
    check_delta(delta)
    drawn = repeat_in_batches(table.suprema, sizes, repeats, **options)
    suprema, complexities = drawn[..., 0], np.maximum(drawn[..., 1].mean(axis=1), 0)
    shared: dict[str, Any] = {"delta": delta, "loss_range": (0.0, table.width)}
    bounds = {
        "finite_class": [
            complexity.finite_class_bound(0, size, len(table.risks), **shared) for size in sizes
        ],
        "rademacher": [
            complexity.rademacher_bound(0, float(mean), size, expected=True, **shared)
            for size, mean in zip(sizes, complexities, strict=True)
        ],
    }
    if isinstance(hypotheses, str) and np.array_equal(distribution.costs, 1 - np.eye(2)):
        dimension = complexity.vc_dimension(hypotheses, n_features=distribution.n_features)
        bounds["vc"] = [complexity.vc_bound(0, size, dimension, delta) for size in sizes]
    columns = {"n": sizes, "mean": suprema.mean(axis=1), "quantile": np.quantile(suprema, 1 - delta, axis=1)}
    slacks = {name: [sum(c.terms.values()) for c in certificates] for name, certificates in bounds.items()}
    note = (
        f"The quantile and the bounds are at δ = {delta:g}, for {len(table.risks):,} functions. "
        "The Rademacher bound uses the expected complexity, estimated from the repeats."
    )
    return Result(pl.DataFrame(columns | slacks), note, suprema, pictures.uniform_deviation)


def symmetrisation(
    hypotheses: Any,
    distribution: FiniteDistribution,
    n: int | Sequence[int] = SIZES,
    *,
    repeats: int = 1000,
    **options: Unpack[RunOptions],
) -> Result:
    """Each step of E sup |R − R̂| ≤ E sup |R̂′ − R̂| ≤ 2·Rad, where R̂′ is measured on a ghost sample.

    The parameters are those of `uniform_deviation`.

    Returns
    -------
    Result
        Columns ``n``, ``deviation``, ``ghost`` and ``twice_rademacher``.
    """
    table, sizes = _LossTable(hypotheses, distribution), sample_sizes(n)
    drawn = repeat_in_batches(table.absolute_suprema, sizes, repeats, **options)
    deviation, ghost, rademacher = drawn.mean(axis=1).T
    columns = {"n": sizes, "deviation": deviation, "ghost": ghost, "twice_rademacher": 2 * rademacher}
    note = f"Means of {repeats:,} repeats. The complexity is that of the losses, in the absolute form."
    return Result(pl.DataFrame(columns), note, drawn[..., 0], pictures.symmetrisation)


def ghost_sample(
    hypotheses: Any,
    distribution: FiniteDistribution,
    n: int,
    epsilon: ArrayLike | None = None,
    *,
    repeats: int = 1000,
    **options: Unpack[RunOptions],
) -> Result:
    """Both sides of P(sup |R − R̂| > ε) ≤ 2·P(sup |R̂′ − R̂| > ε/2), which holds once n·ε² ≥ 2.

    ``epsilon`` holds the values of ε, by default spread over those that occur. With costs, the condition is
    on ε divided by their range. The other parameters are those of `uniform_deviation`.

    Returns
    -------
    Result
        Columns ``epsilon``, ``probability``, ``ghost_bound`` and ``applies``.
    """
    table, size = _LossTable(hypotheses, distribution), check_count(n, "n")
    deviation, ghost, _ = repeat_in_batches(table.absolute_suprema, [size], repeats, **options)[0].T
    least = table.width * np.sqrt(2 / size)
    spread = np.linspace(0, 2 * max(ghost.max(), least), 41)[1:]
    levels = spread if epsilon is None else np.sort(as_numbers(epsilon, "epsilon"), axis=None)
    exceeded = deviation > levels[:, None] + _ROUNDING
    columns = {
        "epsilon": levels,
        "probability": exceeded.mean(axis=1),
        "ghost_bound": 2 * (ghost > levels[:, None] / 2 + _ROUNDING).mean(axis=1),
        "applies": levels >= least - _ROUNDING,
    }
    note = (
        f"Shares of {repeats:,} samples of {size:,} rows. The inequality is proved from ε = {least:.3g} on."
    )
    return Result(pl.DataFrame(columns), note, exceeded, pictures.ghost_sample)


def strict_consistency(
    hypotheses: Any,
    distribution: FiniteDistribution,
    n: int | Sequence[int] = SIZES,
    levels: ArrayLike | None = None,
    *,
    repeats: int = 200,
    **options: Unpack[RunOptions],
) -> Result:
    """Whether the least empirical risk tends to the least true risk on each subclass {f : R(f) ≥ c}.

    That holds for every c exactly when sup (R − R̂) tends to zero, so the table shows both. ``levels`` holds
    the values of c, by default three from the best risk in the class upwards. The other parameters are those
    of `uniform_deviation`.

    Returns
    -------
    Result
        Columns ``level``, ``n``, ``least_risk``, the mean ``least_empirical_risk``, their difference ``gap``,
        and the mean ``uniform_deviation``, which the gap cannot exceed.
    """
    table, sizes = _LossTable(hypotheses, distribution), sample_sizes(n)
    risks = table.risks
    spread = np.linspace(risks.min(), risks.max(), 4)[:3]
    floors = np.unique(spread if levels is None else as_numbers(levels, "levels"))
    subclasses = risks >= floors[:, None] - _ROUNDING
    if not subclasses[-1].any():
        raise ValueError(
            f"No function has a risk of {floors[-1]:g} or more. Use levels up to {risks.max():g}."
        )

    def minima(size: int, count: int, rng: np.random.Generator) -> Array:
        empirical = table.means(table.counts(size, count, rng) / size)
        least = [empirical[:, members].min(axis=1) for members in subclasses]
        return np.column_stack([*least, (risks - empirical).max(axis=1)])

    drawn = np.moveaxis(repeat_in_batches(minima, sizes, repeats, **options), 2, 0)
    samples = drawn[:-1].reshape(-1, repeats)
    least_risks = np.repeat([risks[members].min() for members in subclasses], len(sizes))
    columns = {
        "level": np.repeat(floors, len(sizes)),
        "n": sizes * len(floors),
        "least_risk": least_risks,
        "least_empirical_risk": samples.mean(axis=1),
        "gap": least_risks - samples.mean(axis=1),
        "uniform_deviation": np.tile(drawn[-1].mean(axis=1), len(floors)),
    }
    note = f"Means of {repeats:,} repeats, for {len(risks):,} functions."
    return Result(pl.DataFrame(columns), note, samples, pictures.strict_consistency)


class _LossTable:
    """The loss of each function on each pair of a point and a label. A sample is a count of each pair."""

    def __init__(self, hypotheses: Any, distribution: FiniteDistribution) -> None:
        if not isinstance(distribution, FiniteDistribution):
            raise ValueError("Exact suprema need a FiniteDistribution. Pass distribution.discretised(200).")
        decisions = _decisions(hypotheses, distribution)
        if decisions.size * len(distribution.classes) > _MOST_ENTRIES:
            raise ValueError(
                f"The table of {len(decisions):,} functions' losses would pass {_MOST_ENTRIES:,} entries. "
                "Use fewer points."
            )
        self.chances = distribution.joint.ravel()
        self.losses = distribution.costs.T[decisions].reshape(len(decisions), -1)
        self.risks = self.losses @ self.chances
        self.width = float(np.ptp(distribution.costs))

    def counts(self, n: int, samples: int, rng: np.random.Generator) -> Array:
        return rng.multinomial(n, self.chances, size=samples)

    def means(self, weights: Array) -> Array:
        return weights @ self.losses.T

    def suprema(self, n: int, samples: int, rng: np.random.Generator) -> Array:
        """For each sample, sup (R − R̂) and the supremum behind the Rademacher complexity."""
        counts = self.counts(n, samples, rng)
        weights = self.chances - counts / n, _random_signs(counts, rng) / n
        return np.column_stack([self.means(each).max(axis=1) for each in weights])

    def absolute_suprema(self, n: int, samples: int, rng: np.random.Generator) -> Array:
        """For each sample, sup |R − R̂|, sup |R̂′ − R̂| and the absolute Rademacher supremum."""
        counts, ghost = self.counts(n, samples, rng), self.counts(n, samples, rng)
        weights = self.chances - counts / n, (ghost - counts) / n, _random_signs(counts, rng) / n
        return np.column_stack([np.abs(self.means(each)).max(axis=1) for each in weights])


def _random_signs(counts: Array, rng: np.random.Generator) -> Array:
    """The sum of that many random signs."""
    return 2 * rng.binomial(counts, 0.5) - counts


def _decisions(hypotheses: Any, distribution: FiniteDistribution) -> Array:
    """The index of the class that each function gives to each point."""
    points = distribution.points
    if isinstance(hypotheses, str):
        if len(distribution.classes) != 2:
            raise ValueError(f"{hypotheses!r} is a class for two labels. For more, give a list of models.")
        # As in ExactClassifier, the positive side has the label that sorts last.
        positive = np.argsort(distribution.classes)[1]
        return ((complexity.labelings(hypotheses, points) > 0) == positive).astype(np.int8)
    members = list(hypotheses) if np.iterable(hypotheses) else []
    rows = [
        np.asarray(f) if isinstance(f, Sequence | np.ndarray) else predictions(f, points) for f in members
    ]
    if not rows or any(row.shape != (len(points),) for row in rows):
        raise ValueError(
            "hypotheses must be the name of a class, a list of models, or a table with a row for each "
            f"function and a label for each of the {len(points):,} points."
        )
    return distribution.indices(np.concatenate(rows)).reshape(len(rows), -1)
