"""Options that several commands share. Annotate a command's parameter with one of these types."""

from contextvars import ContextVar
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from riskbound.tables.options import ReadOptions

DEFAULT_CONFIDENCE = 0.95
DEFAULT_SEED = 0
DEFAULT_READING = ReadOptions()
#: The command as it was typed, for reports.
COMMAND_LINE = ContextVar("command_line", default="riskbound")


def _refuse_standard_output(_: object, path: Path | None) -> None:
    if path == Path("-"):
        raise ValueError("This cannot go to standard output. Give a file name.")


Table = Annotated[
    Path,
    Parameter(
        help="CSV or TSV (gzipped or not), xlsx, Parquet, JSON Lines or LIBSVM; - reads standard input.",
        allow_leading_hyphen=True,
    ),
]
Model = Annotated[Path, Parameter(help="A model file that `riskbound fit` wrote.")]
Flag = Annotated[bool, Parameter(negative=(), show_default=False)]
Json = Annotated[Flag, Parameter(help="Print one JSON object and nothing else.")]
Confidence = Annotated[float, Parameter(help="The probability with which the claim holds.")]
Seed = Annotated[int, Parameter(help="Fixes every random choice. Trying several voids the certificate.")]
OutputFile = Annotated[Path | None, Parameter(validator=_refuse_standard_output)]
Report = Annotated[OutputFile, Parameter(help="Write a self-contained HTML report to this file.")]
ModelOut = Annotated[OutputFile, Parameter(help="Save the model, with its certificate, to this file.")]
Scheduler = Annotated[
    str | None,
    Parameter(
        help="Work on a folder of Parquet files with Dask: local starts workers here, or give an address.",
        metavar="local|ADDRESS",
    ),
]
Costs = Annotated[
    tuple[str, ...],
    Parameter(
        help="The cost of one kind of mistake; repeat it for others. Those not named cost 1.",
        metavar="TRUTH:PREDICTION=COST",
        show_default=False,
        allow_leading_hyphen=True,
    ),
]
Reading = Annotated[ReadOptions, Parameter(name="*", group="Reading the table", show_default=False)]


def refuse_report_with(scheduler: str | None, report: Path | None) -> None:
    """A report draws on single rows, which never leave the workers."""
    if scheduler is not None and report is not None:
        raise ValueError(
            "--report is not supported with --scheduler. Leave it out, and keep the --json output."
        )


def delta_of(confidence: float) -> float:
    """The failure probability for ``--confidence``, in decimal arithmetic so that 0.95 gives exactly 0.05."""
    level = Decimal(repr(confidence))
    if 0.5 <= confidence < 1:
        return float(1 - level)
    remedy = "The usual value is 0.95."
    if 0 < confidence < 0.5:
        remedy = f"For a failure probability (delta) of {level}, pass --confidence {1 - level}."
    elif 50 <= confidence < 100:
        remedy = f"For {confidence:g}%, pass --confidence {(level / 100).normalize()}."
    raise ValueError(f"--confidence must be at least 0.5 and below 1; got {confidence:g}. {remedy}")
