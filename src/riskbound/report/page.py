"""What every report shares: the claim, its assumptions, further sections, and how to reproduce it."""

import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..certificates import Certificate
from ..certificates.wording import confidence, count, quote_exactly
from ..files import FilePath, atomic_write
from ..printable import visible
from ..tables import Table
from .figures import claim_figure

_LIBRARIES = ("riskbound", "numpy", "scipy", "polars")


@dataclass(frozen=True)
class Grid:
    """A table whose first column names the rows. ``shades`` tints each other cell, from 0 to 1."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    shades: Sequence[Sequence[float]] | None = None


@dataclass(frozen=True)
class Section:
    """A heading, then paragraphs, a picture and a table, each if there is one."""

    title: str
    paragraphs: Sequence[str] = ()
    figure: Markup | None = None
    grid: Grid | None = None


def write_page(
    path: FilePath,
    title: str,
    certificate: Certificate,
    sections: Iterable[Section | None],
    tables: Sequence[Table],
    command: str,
    *,
    findings: Sequence[str] = (),
    warnings: Sequence[str] = (),
    rival: float | None = None,
    libraries: Sequence[str] = (),
) -> None:
    """Write the page atomically.

    ``findings`` and ``warnings`` stand directly under the claim, and ``rival`` is a baseline model's mean.
    """
    notes, unmet = certificate.notes(), []
    if certificate.verdict not in (None, "shown"):
        unmet = [note for note in notes if note not in replace(certificate, verdict=None).notes()]
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else visible(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        title=title,
        certificate=certificate,
        findings=[*findings, *(note for note in notes if note not in unmet)],
        warnings=[*unmet, *warnings],
        figure=claim_figure(certificate, rival),
        sections=[section for section in sections if section],
        record=_record(certificate, tables, command, libraries),
    )
    with atomic_write(path) as file:
        file.write(page.encode())


def _record(
    certificate: Certificate, tables: Sequence[Table], command: str, libraries: Sequence[str]
) -> list[tuple[str, str]]:
    """All that is needed to reproduce the claim."""
    record = [("Command", command)]
    for table in tables:
        size = f"{count(len(table), 'row')}, {count(len(table.columns), 'column')}"
        record += [("Input", f"{Path(table.name).name}: {size}"), ("SHA-256", table.sha256)]
        record += [("Reading", remark) for remark in table.notes]
    spent = certificate.terms.get("delta_spent")
    share = "" if spent is None else f", of which this bound has {spent:.6g}"
    versions = [f"{name} {version(name)}" for name in (*_LIBRARIES, *libraries)]
    return [
        *record,
        ("Bound", f"{certificate.method}, on {count(certificate.n, certificate.unit)}"),
        ("Confidence", f"{confidence(certificate.delta)}: δ = {quote_exactly(certificate.delta)}{share}"),
        ("Seed", "none: nothing was random" if certificate.seed is None else str(certificate.seed)),
        ("Versions", ", ".join([*versions, f"Python {platform.python_version()}"])),
        ("Date", f"{datetime.now(UTC):%Y-%m-%d} (UTC)"),
    ]
