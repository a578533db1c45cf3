"""The reports of `riskbound certify` and `riskbound select`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..certificates import Certificate, Selection
from ..certificates.evaluation import pair_labels, top_labels
from ..certificates.metrics import REGRESSION_POWERS
from ..certificates.wording import count
from ..files import FilePath
from ..tables import Table
from .figures import MOST_BARS, groups_figure, standings_figure
from .mistakes import confusion, residuals
from .page import Grid, Section, write_page


def write_certify_report(
    path: FilePath, certificate: Certificate, arguments: Mapping[str, Any], table: Table, command: str
) -> None:
    """Write the report of a certificate that `bound` or `certify` made from these ``arguments``."""
    title = f"Certificate for the model behind {Path(table.name).name}"
    write_page(path, title, certificate, [_groups(certificate), _mistakes(arguments)], [table], command)


def write_select_report(path: FilePath, choice: Selection, tables: Sequence[Table], command: str) -> None:
    """Write the report of a choice among models."""
    certificate, models = choice.certificate, len(choice.empirical_risks)
    rows = [(name, certificate.quote(mean), standing) for name, mean, standing in choice.standings()]
    words = (
        "Only the chosen model's bound and the standings are certified; the other figures are as observed."
    )
    if models > MOST_BARS:
        words += f" The picture shows the best {MOST_BARS}, and any baseline."
    grid = Grid(("Model", f"Observed {certificate.quantity}", "Standing"), rows)
    section = Section("The models compared", [words], standings_figure(choice), grid)
    findings = [choice.headline(), *([str(choice.comparison)] if choice.comparison else [])]
    title = f"Certificate for a choice among {count(models, 'model')}"
    rival = choice.empirical_risks[choice.comparison.baseline] if choice.comparison else None
    write_page(path, title, certificate, [section], tables, command, findings=findings, rival=rival)


def _groups(certificate: Certificate) -> Section | None:
    groups = certificate.groups
    if not groups:
        return None
    words = "The bounds for all groups hold together with the claim above. Small groups have loose bounds."
    drawn = groups
    if len(groups) > MOST_BARS:
        worst_first = sorted(groups.items(), key=lambda item: (-item[1].upper, item[1].lower))
        drawn = dict(worst_first[:MOST_BARS])
        words += f" The picture shows the {MOST_BARS} worst bounds."
    first = next(iter(groups.values()))
    header = ["Group", f"{first.unit.capitalize()}s", f"Observed {first.quantity}", "Bound"]
    rows = [
        [name, f"{part.n:,}", part.quote(part.empirical_risk), part.interval(), *filter(None, [part.verdict])]
        for name, part in groups.items()
    ]
    grid = Grid([*header, "Requirement"] if first.verdict else header, rows)
    return Section("Groups", [words], groups_figure(certificate, drawn), grid)


def _mistakes(arguments: Mapping[str, Any]) -> Section | None:
    if "y_true" not in arguments:
        return None
    truth, predicted, origin = arguments["y_true"], arguments["y_pred"], "on these rows"
    if arguments["metric"] in REGRESSION_POWERS:
        return residuals(truth, np.clip(predicted, *arguments["target_range"] or (None, None)), origin)
    if predicted.ndim == 2:
        return confusion(top_labels(truth, predicted, arguments["classes"]), origin)
    if arguments["metric"] == "brier":
        return None
    return confusion(pair_labels(truth, predicted, arguments["classes"]), origin)
