"""``riskbound fit``."""

from contextlib import ExitStack
from functools import partial
from typing import Annotated

from cyclopts import Group, Parameter

from riskbound.cli.options import (
    COMMAND_LINE,
    DEFAULT_CONFIDENCE,
    DEFAULT_READING,
    DEFAULT_SEED,
    Confidence,
    Costs,
    Json,
    ModelOut,
    Reading,
    Report,
    Scheduler,
    Seed,
    Table,
    delta_of,
    refuse_report_with,
)
from riskbound.cli.output import ExitStatus, note, progress, status_of
from riskbound.cli.show import say_model
from riskbound.files import check_outputs
from riskbound.workflow.settings import Learning, Roles, Testing, implied_task

_ROLES, _LEARNING, _TESTING = Roles(), Learning(), Testing()
_group = Group.create_ordered


def fit(
    table: Table,
    *,
    roles: Annotated[Roles, Parameter(name="*", group=_group("Columns"), show_default=False)] = _ROLES,
    out: ModelOut = None,
    report: Report = None,
    cost: Costs = (),
    confidence: Confidence = DEFAULT_CONFIDENCE,
    seed: Seed = DEFAULT_SEED,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    json: Json = False,
    learning: Annotated[Learning, Parameter(name="*", group=_group("Model"))] = _LEARNING,
    testing: Annotated[Testing, Parameter(name="*", group=_group("Certificate"))] = _TESTING,
    reading: Reading = DEFAULT_READING,
) -> ExitStatus:
    """Train a model on a table, and certify its true risk.

    Parameters
    ----------
    jobs
        How many cores to use. By default, all.
    """
    from riskbound.workflow.examples import read_examples
    from riskbound.workflow.training import train

    delta = delta_of(confidence)
    check_outputs([out, report], [table])
    refuse_report_with(scheduler, report)
    task = implied_task(learning, testing, cost)
    with ExitStack() as stack:
        if scheduler is None:
            examples, trainer = read_examples(table, reading, roles, task), partial(train, jobs=jobs)
        else:
            from riskbound.distributed.cluster import connected

            stack.enter_context(connected(scheduler, jobs))
            from riskbound.workflow.folders import read_folder, train_on_folder

            examples, batches = read_folder(table, reading, roles, task)
            trainer = partial(train_on_folder, batches=batches)
        note(*examples.remarks())
        with progress("Training", "fold") as advance:
            model = trainer(examples, learning, testing, cost, delta=delta, seed=seed, progress=advance)
    if out:
        from riskbound.modelfile import save

        save(model, out)
        note(f"Saved the model to {out}.")
    if report:
        from riskbound.report.training import write_fit_report

        write_fit_report(report, model, examples, COMMAND_LINE.get())
        note(f"Wrote the report to {report}.")
    say_model(model, json)
    return status_of(model.certificate_.verdict)
