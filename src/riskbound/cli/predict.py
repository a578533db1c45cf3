"""``riskbound predict``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from riskbound.cli.options import DEFAULT_READING, Flag, Json, Model, Reading, Table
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
    json: Json = False,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Apply a saved model to new rows.

    Parameters
    ----------
    out
        The output: a CSV, TSV, xlsx, Parquet or JSON Lines file, or - for standard output.
    id
        A column to copy to the output as it is written. Repeat it for others.
    probabilities
        Also write the probability of each class.
    """
    from riskbound.modelfile import load
    from riskbound.tables import write_table
    from riskbound.workflow.prediction import open_rows, predict_table

    check_outputs([out], [model, table])
    loaded = load(model)
    rows = open_rows(loaded, table, reading)
    predictions = predict_table(loaded, rows, id, probabilities)
    note(*rows.notes)
    to_file = out != _STANDARD_OUTPUT
    if to_file or not json:
        write_table(predictions, out)
    if json:
        certificate = getattr(loaded, "certificate_", None)
        result = {"out": out} if to_file else {"predictions": predictions.to_dicts()}
        say_json({"certificate": certificate and certificate.to_dict(), "rows": len(predictions), **result})
