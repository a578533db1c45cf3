"""Options that several commands share. Annotate a command's parameter with one of these types."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    import polars as pl

DEFAULT_CONFIDENCE = 0.95
DEFAULT_SEED = 0

Table = Annotated[
    Path,
    Parameter(
        help="CSV or TSV (gzipped or not), xlsx, Parquet or JSON Lines; - reads standard input.",
        allow_leading_hyphen=True,
    ),
]
Json = Annotated[bool, Parameter(help="Print one JSON object and nothing else.", show_default=False)]
Confidence = Annotated[float, Parameter(help="The probability with which the claim holds.")]
Seed = Annotated[int, Parameter(help="Fixes every random choice. Trying several voids the certificate.")]
Report = Annotated[Path | None, Parameter(help="Write a self-contained HTML report to this file.")]
Costs = Annotated[
    tuple[str, ...],
    Parameter(
        help="The cost of one kind of mistake; repeat it for others. Those not named cost 1.",
        metavar="TRUTH:PREDICTION=COST",
        show_default=False,
        allow_leading_hyphen=True,
    ),
]


@Parameter(name="*", group="Reading the table")
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a table, where the file itself does not settle it.

    Parameters
    ----------
    separator
        The character between fields.
    decimal
        The decimal mark, a point or a comma.
    encoding
        The text encoding, such as latin-1.
    sheet
        The worksheet of an xlsx file.
    header
        The first row is data: columns are named column_1, column_2 and so on.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: Annotated[bool, Parameter(name="--no-header", show_default=False)] = True

    def read(self, path: Path) -> pl.DataFrame:
        """Read the table at ``path``."""
        from riskbound.tables import read_table

        return read_table(path, **asdict(self))


DEFAULT_READING = Reading()


def delta_of(confidence: float) -> float:
    """The failure probability for ``--confidence``, in decimal arithmetic so that 0.95 gives exactly 0.05."""
    if not 0 < confidence < 1:
        raise ValueError(f"--confidence must lie between 0 and 1, such as 0.95; got {confidence:g}.")
    return float(1 - Decimal(repr(confidence)))
