"""The ``monitor`` command."""

from typing import Literal

import numpy as np

from riskbound.certificates import Certificate, Monitor
from riskbound.certificates.claims import Claim
from riskbound.certificates.evaluation import RowLosses, declared
from riskbound.certificates.metrics import Measured
from riskbound.certificates.metrics import measure as measure_rows
from riskbound.certificates.wording import count
from riskbound.cli.evaluated import DEFAULT_MEASURE, AtLeast, AtMost, Cluster, Measure, finish, read_cluster
from riskbound.cli.options import (
    DEFAULT_CONFIDENCE,
    DEFAULT_READING,
    Confidence,
    Json,
    Reading,
    Table,
    delta_of,
)
from riskbound.cli.output import ExitStatus
from riskbound.tables import open_table


def monitor(
    table: Table,
    /,
    *,
    measure: Measure = DEFAULT_MEASURE,
    cluster: Cluster = None,
    every: int | None = None,
    at_most: AtMost = None,
    at_least: AtLeast = None,
    side: Literal["upper", "lower", "both"] | None = None,
    confidence: Confidence = DEFAULT_CONFIDENCE,
    json: Json = False,
    reading: Reading = DEFAULT_READING,
) -> ExitStatus:
    """Bound the risk from the rows labelled so far. Run it again as the table grows, and stop when you like.

    The order in which rows are labelled must not depend on their outcomes.

    Parameters
    ----------
    every
        Also show the bound as it stood after each batch of this many rows.
    side
        Which bounds to give; by default the pessimistic one.
    """
    claim = Claim(delta_of(confidence), side, at_most=at_most, at_least=at_least)
    if every is not None and (every < 1 or cluster is not None):
        raise ValueError(
            "--every must be at least 1, and cannot go with --cluster, since it could split one."
        )
    source = open_table(table, reading)
    if losses := measure.losses(source):
        measured = Measured(declared(**losses))
    else:
        measured = measure_rows(**measure.predictions(source, reading, claim.wants_score))
    if measured.per_class:
        raise ValueError("A monitor follows one class at a time. Name it with --positive.")
    watcher = Monitor(delta=claim.delta, side=side, at_most=at_most, at_least=at_least)
    looks = _feed(watcher, measured, read_cluster(source, cluster), every or len(source))
    history = [_line(rows, look) for rows, look in looks.items()] if every else []
    fields = ("n", "empirical_risk", "lower", "upper", "verdict")
    stored = [
        {"rows": rows, **{name: getattr(look, name) for name in fields}} for rows, look in looks.items()
    ]
    latest = looks[len(source)]
    return finish([source], latest, [*history, *latest.lines()], {"looks": stored} if json else None)


def _feed(
    watcher: Monitor, measured: Measured, cluster: np.ndarray | None, size: int
) -> dict[int, Certificate]:
    """The certificate after each batch, by the number of rows read."""
    values, looks = measured.rows.values, {}
    for start in range(0, len(values), size):
        stop = min(start + size, len(values))
        rows = np.arange(start, stop)
        rows = rows if measured.counted is None else rows[measured.counted[rows]]
        subjects = None if cluster is None or len(rows) == 0 else cluster[rows]
        looks[stop] = watcher.update(RowLosses(values[rows], measured.rows.scale), subjects)
    return looks


def _line(rows: int, look: Certificate) -> str:
    return f"After {count(rows, 'row')}: {look.interval()}" + (f": {look.verdict}" if look.verdict else "")
