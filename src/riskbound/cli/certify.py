"""The ``certify`` command."""

from typing import Any, Literal

from riskbound import certificates
from riskbound.certificates.claims import Claim
from riskbound.cli.evaluated import (
    DEFAULT_MEASURE,
    AtLeast,
    AtMost,
    Cluster,
    Measure,
    finish,
    read_cluster,
    read_keys,
    read_losses,
)
from riskbound.cli.options import (
    COMMAND_LINE,
    DEFAULT_CONFIDENCE,
    DEFAULT_READING,
    Confidence,
    Json,
    Reading,
    Report,
    Scheduler,
    Table,
    delta_of,
    refuse_report_with,
)
from riskbound.cli.output import ExitStatus
from riskbound.files import check_outputs
from riskbound.tables import open_table


def certify(
    table: Table,
    /,
    *,
    measure: Measure = DEFAULT_MEASURE,
    by: str | None = None,
    cluster: Cluster = None,
    max_cluster_size: int | None = None,
    weight: str | None = None,
    max_weight: float | None = None,
    at_most: AtMost = None,
    at_least: AtLeast = None,
    side: Literal["upper", "lower", "both"] | None = None,
    method: Literal["gaffke", "hoeffding", "kl", "empirical-bernstein"] = "gaffke",
    confidence: Confidence = DEFAULT_CONFIDENCE,
    json: Json = False,
    report: Report = None,
    scheduler: Scheduler = None,
    reading: Reading = DEFAULT_READING,
) -> ExitStatus:
    """Certify any model from a table of its predictions on rows that played no part in making it.

    Parameters
    ----------
    by
        A column of groups. Each gets a bound, all bounds hold at once, and a requirement applies to each.
    max_cluster_size
        The most rows that any cluster could have. With it, each row counts equally, not each cluster.
    weight
        A column of weights.
    max_weight
        The largest weight that any row could have.
    side
        Which bounds to give; by default the pessimistic one.
    method
        The bound. Choose it beforehand: the smallest of several bounds is not a bound.
    """
    claim = Claim(delta_of(confidence), side, method, at_most, at_least)
    check_outputs([report], [table])
    refuse_report_with(scheduler, report)
    if scheduler is not None:
        from riskbound.distributed.cluster import connected

        with connected(scheduler):
            from riskbound.cli.folders import FolderRequest

            request = FolderRequest(measure, claim, reading, by, cluster, weight)
            source, certificate = request.certify(
                table, max_cluster_size=max_cluster_size, max_weight=max_weight
            )
        return finish([source], certificate, certificate.lines(), {} if json else None)
    source = open_table(table, reading)
    options: dict[str, Any] = {
        **vars(claim),
        "by": None if by is None else read_keys(source, by, required=False).to_numpy(),
        "cluster": read_cluster(source, cluster),
        "max_cluster_size": max_cluster_size,
        "sample_weight": None if weight is None else read_losses(source, [weight], True).to_numpy(),
        "max_weight": max_weight,
    }
    if arguments := measure.losses(source):
        certificate = certificates.bound(**arguments, **options)
    else:
        arguments = measure.predictions(source, reading, claim.wants_score)
        certificate = certificates.certify(**arguments, **options)
    if report:
        from riskbound.report.evaluation import write_certify_report  # loads matplotlib

        write_certify_report(report, certificate, arguments, source, COMMAND_LINE.get())
    return finish([source], certificate, certificate.lines(), {} if json else None)
