"""``riskbound demo``."""

from pathlib import Path
from tempfile import TemporaryDirectory

from riskbound.cli.fit import fit
from riskbound.cli.options import DEFAULT_SEED, Json, ModelOut, OutputFile, Report, Seed
from riskbound.cli.output import note
from riskbound.files import check_outputs
from riskbound.workflow.settings import Roles


def demo(
    *,
    table: OutputFile = None,
    out: ModelOut = None,
    report: Report = None,
    seed: Seed = DEFAULT_SEED,
    json: Json = False,
) -> None:
    """Train and certify a model on a bundled data set.

    Parameters
    ----------
    table
        Also save the data to this file, to try the other commands on.
    """
    from riskbound.tables import write_table
    from riskbound.workflow.demo import CREDIT, TARGET, tumours

    check_outputs([table, out, report], [])
    note(CREDIT)
    with TemporaryDirectory() as folder:
        path = table or Path(folder, "tumours.csv")
        write_table(tumours(), path)
        fit(path, roles=Roles(target=TARGET), out=out, report=report, seed=seed, json=json)
    note("", "Try it on your own table: riskbound fit TABLE --target COLUMN --out MODEL --report REPORT.html")
