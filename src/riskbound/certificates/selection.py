"""Choose the best of several models, and pay for the choice."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..inequalities.tools import Floats
from ..tables.names import listed, quoted
from .claims import Claim
from .columns import encode, positions, sort_labels
from .contest import Contest
from .evaluation import RowLosses, declared, pair_labels
from .loss_tables import Columns, gather
from .metrics import check_comparable
from .samples import Sampling
from .selection_results import Selection


def select(
    table: Any,
    loss_range: tuple[float, float] | None = None,
    delta: float = 0.05,
    *,
    higher_is_better: bool = False,
    baseline: Any = None,
    ranking: Sequence | None = None,
    id: Any = None,
    cluster: Any = None,
    truth: Any = None,
    costs: Any = None,
    classes: Any = None,
    split: bool = False,
    random_state: int = 0,
    at_most: float | None = None,
    at_least: float | None = None,
) -> Selection:
    """Choose the best of several models scored on the same items, with a bound that pays for the choice.

    Parameters
    ----------
    table : array of shape (n_items, n_models), data frame, dict of columns, or list or dict of data frames
        The loss of every model that was tried, on every item. Several frames are joined by ``id``, and a
        dict of pandas series by their index.
    loss_range : (float, float)
        The least and greatest loss that could occur. Booleans need none.
    delta : float
        The probability that anything in the result is wrong. Half goes to the winner's bound.
    higher_is_better : bool
        Whether the values are scores.
    baseline : column, optional
        The model to beat.
    ranking : sequence of columns, optional
        Some or all of the models, most promising first, as judged before these items were seen. Rank r gets a
        share of δ proportional to 1/(r(r + 1)), and the model with the best bound wins.
    id : column, optional
        The column that identifies the items.
    cluster : column or array-like, optional
        The subject of each item, where items of one subject are not independent.
    truth : column or array-like, optional
        The true labels. The table then holds predicted labels, and the loss is the error.
    costs : dict or array-like, optional
        With ``truth``, the costs of the decisions.
    classes : sequence, optional
        With ``truth``, every class. By default, the sorted labels.
    split : bool
        Choose on a random half of the items and certify on the rest. With no ranking, this is tighter from
        about 100 models.
    random_state : int
        The seed of that split. Trying several voids the result.
    at_most, at_least : float, optional
        A requirement on the winner.

    Examples
    --------
    >>> choice = select({"old": [True] * 30 + [False] * 170, "new": [True] * 12 + [False] * 188})
    >>> choice.winner, choice.comparison.verdict
    ('new', 'better')
    """
    claim = Claim(delta, at_most=at_most, at_least=at_least)
    columns, shared = gather(table, id, cluster=cluster, truth=truth)
    if shared["truth"] is not None:
        if loss_range is not None:
            raise ValueError("With the truth, the table holds predicted labels, which need no range.")
        as_scores = higher_is_better or (claim.wants_score and costs is None)
        rows = _judge(columns, shared["truth"], costs, classes, as_scores)
    elif claim.wants_score and not higher_is_better:
        raise ValueError(
            "The requirement is a floor, but the values are taken as losses, so the lowest would win. If "
            "they are scores, pass higher_is_better=True or --scores."
        )
    elif costs is None and classes is None:
        rows = [
            declared(x, loss_range, higher_is_better, f" of {quoted(name)}") for name, x in columns.items()
        ]
    else:
        raise ValueError("Costs and classes apply to predicted labels: give the truth too.")
    names, losses = list(columns), [row.values for row in rows]
    scale = next((row.scale for row in rows if not row.scale.percent), rows[0].scale)
    contest = Contest(names, losses, Sampling.declare(losses[0], shared["cluster"]), scale, claim)
    opponent = None if baseline is None else _places([baseline], names, "baseline")[0]
    if not split:
        return contest.decide(_prior(ranking, names), opponent)
    if ranking is not None:
        raise ValueError("A split leaves nothing to pay for the choice, so it has no use for a ranking.")
    return contest.decide_by_halves(opponent, random_state)


def _judge(columns: Columns, truth: Any, costs: Any, classes: Any, as_scores: bool) -> list[RowLosses]:
    """The losses of predicted labels. All models share one list of classes, and so one range of costs."""
    if as_scores and costs is not None:
        raise ValueError("A lower cost is better: do not declare costs to be scores.")
    found = set(encode(truth, "The truth")[0])
    for name, column in columns.items():
        found.update(encode(column, f"The prediction of {quoted(name)}")[0])
    known = sort_labels(found) if classes is None else classes
    pairs = [pair_labels(truth, column, known) for column in columns.values()]
    for labels in pairs if classes is None else ():
        check_comparable(labels)
    if costs is not None:
        return [labels.costs(costs) for labels in pairs]
    return [declared(labels.errors().values != as_scores, None, as_scores) for labels in pairs]


def _places(wanted: list, names: list, role: str) -> list[int]:
    places = positions(wanted, names)
    if (places < 0).any():
        raise ValueError(f"The {role} names {wanted[places.argmin()]!r}, but the models are {listed(names)}.")
    return places.tolist()


def _prior(ranking: Sequence | None, names: list) -> Floats:
    """Weights in proportion to 1/(r(r + 1)). The models left unranked share what remains equally."""
    ranking = [ranking] if isinstance(ranking, str) else ranking
    ranked = _places([] if ranking is None else list(ranking), names, "ranking")
    if len(set(ranked)) < len(ranked):
        raise ValueError("The ranking names a model twice. List each at most once.")
    ranks = np.arange(1.0, len(names) + 1)
    by_rank = 1 / (ranks * (ranks + 1))
    weights = np.full(len(names), by_rank[len(ranked) :].sum() / max(len(names) - len(ranked), 1))
    weights[ranked] = by_rank[: len(ranked)]
    return weights / weights.sum()
