"""``riskbound predict``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from riskbound.cli.options import DEFAULT_READING, Flag, Json, Model, Reading, Scheduler, Table
from riskbound.cli.output import note, say_json
from riskbound.files import STANDARD_STREAM, check_outputs

_STANDARD_OUTPUT = Path(STANDARD_STREAM)


def predict(
    model: Model,
    table: Table,
    *,
    out: Annotated[Path, Parameter(allow_leading_hyphen=True)] = _STANDARD_OUTPUT,
    id: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    probabilities: Flag = False,
    scheduler: Scheduler = None,
    json: Json = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Apply a saved model to new rows.

    Parameters
    ----------
    out
        The output: a CSV, TSV, xlsx, Parquet or JSON Lines file, or - for standard output. With
        --scheduler, a new folder.
    id
        A column to copy to the output as it is written. Repeat it for others.
    probabilities
        Also write the probability of each class.
    """
    from riskbound.modelfile import load
    from riskbound.tables import write_table
    from riskbound.workflow.prediction import oddity_notes, open_rows, predict_table

    check_outputs([out if scheduler is None else None], [model, table])
    loaded = load(model)
    certificate = getattr(loaded, "certificate_", None)
    known = {"certificate": certificate and certificate.to_dict()}
    if scheduler is not None:
        from riskbound.distributed.cluster import connected

        with connected(scheduler):
            from riskbound.workflow.folders import predict_folder

            n_rows, notes = predict_folder(loaded, table, reading, id, probabilities, out)
        note(*notes)
        if json:
            say_json({**known, "rows": n_rows, "out": out})
        return
    rows = open_rows(loaded, table, reading)
    predictions, oddities = predict_table(loaded, rows, id, probabilities)
    note(*rows.notes, *oddity_notes(oddities, len(rows)))
    to_file = out != _STANDARD_OUTPUT
    if to_file or not json:
        write_table(predictions, out)
    if json:
        result = {"out": out} if to_file else {"predictions": predictions.to_dicts()}
        say_json({**known, "rows": len(predictions), **result})
