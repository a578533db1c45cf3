"""From rows to independent units, summarised as distinct losses with counts."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..inequalities.tools import Floats
from .columns import as_column, as_numbers, check_lengths, check_range, check_within, encode
from .methods import Counts, tally
from .wording import count, quote_exactly

_SPLIT_STREAM = tuple(b"split")


@dataclass(frozen=True)
class Sample:
    """All that a bound needs to know of the rows. It does not depend on their order.

    Attributes
    ----------
    values, counts : ndarray
        The distinct losses of the independent units, ascending, and how many units have each.
    weights : ndarray or None
        The weight that goes with each value, as a share of the declared maximum. Values may then repeat.
    """

    values: Floats
    counts: Counts
    weights: Floats | None = None
    unit: str = "row"
    weighting: str | None = None
    n_rows: int | None = None
    row_mean: float | None = None
    assumptions: tuple[str, ...] = ()

    @property
    def mean(self) -> float:
        """The weighted mean loss, or NaN if nothing has weight."""
        mass = self.counts if self.weights is None else self.counts * self.weights
        if not mass.any():
            return np.nan
        return float(np.clip(mass @ self.values / mass.sum(), self.values[0], self.values[-1]))

    def facing(self, upper: bool) -> "Sample":
        """The sample for the bound on one side. They differ only if the losses had to be rounded."""
        return self


@dataclass(frozen=True)
class Sampling:
    """How the rows were drawn: their clusters and weights, checked against the declared limits."""

    cluster: NDArray[np.intp] | None = None
    max_cluster_size: int | None = None
    weights: Floats | None = None
    max_weight: float | None = None

    @classmethod
    def declare(
        cls,
        losses: NDArray,
        cluster: Any = None,
        max_cluster_size: int | None = None,
        sample_weight: Any = None,
        max_weight: float | None = None,
    ) -> Self:
        """Check the arguments of :func:`riskbound.bound` that have these names."""
        codes = None if cluster is None else _cluster_codes(cluster, max_cluster_size)
        weights = None if sample_weight is None else _weights(sample_weight, max_weight)
        check_lengths(losses=losses, cluster=codes, sample_weight=weights)
        if codes is None and max_cluster_size is not None:
            raise ValueError("max_cluster_size needs the cluster of each row: give cluster too.")
        if weights is None and max_weight is not None:
            raise ValueError("max_weight needs the weight of each row: give sample_weight too.")
        if codes is not None and weights is not None and max_cluster_size is None:
            raise ValueError(
                "With weights and clusters together, a cluster's total weight must be bounded: "
                "declare max_cluster_size too."
            )
        return cls(codes, max_cluster_size, weights, max_weight)

    def take(self, rows: NDArray) -> Self:
        """The same declarations, for some of the rows."""
        cluster, weights = (None if part is None else part[rows] for part in (self.cluster, self.weights))
        return replace(self, cluster=cluster, weights=weights)

    def summarise(self, losses: Floats) -> Sample:
        """Reduce one loss per row to the sample of independent units."""
        if self.cluster is None or len(losses) == 0:
            values, weights = losses, self.weights
        else:
            values, weights = self._cluster_means(self.cluster, losses)
        if weights is None:
            sample = Sample(*tally(values))
        else:
            # Complex numbers sort by their real part first, which tallies the pairs in one pass.
            pairs, counts = np.unique(values + 1j * np.minimum(weights, 1), return_counts=True)
            sample = Sample(pairs.real, counts, pairs.imag)
        return self._describe(sample, losses)

    def _cluster_means(self, cluster: NDArray[np.intp], losses: Floats) -> tuple[Floats, Floats | None]:
        weights = np.ones(len(losses)) if self.weights is None else self.weights
        # Summing in a canonical order makes the result the same, to the last bit, for any order of rows.
        order = np.argsort(losses) if self.weights is None else np.lexsort((weights, losses))
        if cluster.max() >= len(cluster):
            cluster = np.unique(cluster, return_inverse=True)[1]
        cluster, losses, weights = cluster[order], losses[order], weights[order]
        present = np.bincount(cluster) > 0
        mass, total = np.bincount(cluster, weights)[present], np.bincount(cluster, weights * losses)[present]
        means = np.clip(total / np.where(mass > 0, mass, 1), losses[0], losses[-1])
        return means, None if self.max_cluster_size is None else mass / self.max_cluster_size

    def _describe(self, sample: Sample, losses: Floats) -> Sample:
        limits, weighting = [], None
        if self.max_cluster_size is not None:
            limits.append(f"No cluster can have more than {count(self.max_cluster_size, 'row')}.")
            weighting = "each row counting equally"
        if self.max_weight is not None:
            limits.append(f"No row can have a weight above {quote_exactly(self.max_weight)}.")
            weighting = "each row counting by its weight"
        sample = replace(sample, weighting=weighting, assumptions=tuple(limits))
        if self.cluster is None:
            return sample
        sample = replace(sample, unit="cluster", n_rows=len(losses))
        if weighting is None:
            row_mean = Sample(*tally(losses)).mean if len(losses) else None
            return replace(sample, weighting="each cluster counting equally", row_mean=row_mean)
        return sample


def shuffled(n: int, seed: int) -> NDArray[np.intp]:
    """A random permutation for splitting a sample.

    It has a stream of its own. The seed's plain stream would repeat the shuffle with which the caller
    prepared the rows, and so split them by their original, perhaps sorted, order.
    """
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=_SPLIT_STREAM)).permutation(n)


def _cluster_codes(cluster: Any, largest: int | None) -> NDArray[np.intp]:
    labels, codes = encode(cluster, "The cluster", "Give every row the id of its cluster.")
    if any(isinstance(label, str) for label in labels):
        _refuse_twins(labels)
    sizes = np.bincount(codes)
    if largest is not None and not sizes.max() <= largest < np.inf:
        raise ValueError(
            f"Cluster {labels[sizes.argmax()]!r} has {count(sizes.max(), 'row')}, but max_cluster_size is "
            f"{largest}. Declare the largest size that could occur."
        )
    return codes


def _refuse_twins(ids: list) -> None:
    """Joined exports leave 7, "7" and "7.0" side by side, and one subject would count as several."""
    spellings: dict[str, Any] = {}
    for label in ids:
        if (twin := spellings.setdefault(str(label).removesuffix(".0"), label)) != label:
            raise ValueError(
                f"The ids {twin!r} and {label!r} may be one cluster. Write them alike if they are, and "
                "rename one if they are not."
            )


def _weights(sample_weight: Any, largest: float | None) -> Floats:
    if largest is None:
        raise ValueError(
            "A weighted bound needs max_weight: the largest weight that any row could have, "
            "not the largest in this sample."
        )
    weights = as_numbers(as_column(sample_weight, "sample_weight"), "The weight")
    check_within(weights, check_range((0, largest), "The range (0, max_weight)"), "The weight")
    if not weights.any():
        raise ValueError("Every weight is zero. Give at least one row a positive weight.")
    return weights / largest
