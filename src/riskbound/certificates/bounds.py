"""Certify a model from its losses."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .certificate import Certificate
from .claims import Claim
from .columns import Groups, check_lengths, check_same_order, encode, name_labels
from .evaluation import RowLosses, Scale, declared
from .samples import Sample, Sampling
from .wording import count

MAX_GROUPS = 10_000
#: The part of δ for the bound on all rows. It is fixed because the number of groups depends on the sample.
OVERALL_SHARE = 0.1


def bound(
    losses: Any,
    loss_range: tuple[float, float] | None = None,
    delta: float = 0.05,
    *,
    side: str | None = None,
    method: str = "gaffke",
    higher_is_better: bool = False,
    by: Any = None,
    cluster: Any = None,
    max_cluster_size: int | None = None,
    sample_weight: Any = None,
    max_weight: float | None = None,
    at_most: float | None = None,
    at_least: float | None = None,
) -> Certificate:
    """Bound a model's true risk from its losses on rows that played no part in making it.

    Parameters
    ----------
    losses : array-like of shape (n,)
        One loss for each row.
    loss_range : (float, float)
        The least and greatest loss that could occur. Only booleans need none.
    delta : float
        The probability that the guarantee fails.
    side : {"upper", "lower", "both"}, optional
        By default the side that the requirement needs, or else the pessimistic one. Both sides get δ/2 each.
    method : {"gaffke", "hoeffding", "kl", "empirical-bernstein"}
        Gaffke's bound is exactly Clopper-Pearson on 0/1 losses. Choose before looking: the smallest of
        several bounds is not a bound.
    higher_is_better : bool
        Whether the values are scores.
    by : array-like of shape (n,), optional
        The group of each row. The result's ``groups`` hold together with it. Missing values form a group.
    cluster : array-like of shape (n,), optional
        The subject of each row, where rows of one subject are not independent. The mean of the cluster
        means is bounded, so each cluster counts equally.
    max_cluster_size : int, optional
        The most rows that any cluster could have. With it, the mean per row is bounded instead.
    sample_weight : array-like of shape (n,), optional
        Weights w, to bound E[w·loss]/E[w].
    max_weight : float
        The largest weight that any row could have; required with weights.
    at_most, at_least : float, optional
        A requirement, on which the result carries a ``verdict``.

    Examples
    --------
    >>> print(bound([True] * 5 + [False] * 95))
    With 95% confidence, the true error of this model is at most 10.3% (observed 5% on 100 rows).
    """
    claim = Claim(delta, side, method, at_most, at_least)
    check_same_order(losses=losses, by=by, cluster=cluster, sample_weight=sample_weight)
    rows = losses if isinstance(losses, RowLosses) else declared(losses, loss_range, higher_is_better)
    sampling = Sampling.declare(rows.values, cluster, max_cluster_size, sample_weight, max_weight)
    return certify_samples(claim, rows.scale, *summarise(rows.values, sampling, group_rows(by, rows.values)))


def group_rows(by: Any, losses: NDArray) -> Groups | None:
    """Name the groups, and give each row's place among them."""
    if by is None:
        return None
    labels, codes = encode(by, "by", missing_remedy=None)
    check_lengths(losses=losses, by=codes)
    return name_labels(labels), codes


def check_group_count(groups: int) -> None:
    """Refuse more groups than anyone could mean."""
    if groups > MAX_GROUPS:
        raise ValueError(
            f"There are {groups:,} groups, and the limit is {MAX_GROUPS:,}. Group by a coarser column, "
            "or use cluster if this one identifies subjects."
        )


def summarise(losses: NDArray, sampling: Sampling, groups: Groups | None) -> tuple[Sample, dict[str, Sample]]:
    """The sample of all rows, and that of each group."""
    if groups is None:
        return sampling.summarise(losses), {}
    names, codes = groups
    check_group_count(len(names))
    ends = np.cumsum(np.bincount(codes, minlength=len(names)))
    members = zip(names, np.split(np.argsort(codes, kind="stable"), ends[:-1]), strict=True)
    parts = {name: sampling.take(rows).summarise(losses[rows]) for name, rows in members}
    return sampling.summarise(losses), parts


def certify_samples(claim: Claim, scale: Scale, overall: Sample, groups: dict[str, Sample]) -> Certificate:
    """Bound the overall mean and that of every group, so that all the bounds hold at once."""
    if not groups:
        return claim.certify(overall, scale)
    share = (1 - OVERALL_SHARE) / len(groups)
    parts = {
        name: replace(claim.certify(sample, scale, share), subject=f"this model in the group {name}")
        for name, sample in groups.items()
    }
    whole = claim.certify(overall, scale, OVERALL_SHARE)
    verdicts = {part.verdict for part in parts.values()}
    if "refuted" in verdicts or (whole.verdict == "refuted" and overall.unit == "row"):
        verdict: str | None = "refuted"
    else:
        verdict = verdicts.pop() if len(verdicts) == 1 else "undecided"
    grouping = (
        f"The grouping was chosen beforehand. Only the {count(len(parts), 'group')} listed are covered."
    )
    if overall.unit == "cluster" and sum(part.n for part in parts.values()) > whole.n:
        # The number of groups sets each one's share of δ, and now depends on clusters that are also in it.
        grouping += " A cluster's losses in one group do not depend on which rare groups it is also in."
    return replace(whole, groups=parts, verdict=verdict, assumptions=(*whole.assumptions, grouping))
