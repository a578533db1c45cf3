"""A saved model's answer for each row of a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from sklearn.base import is_classifier

from ..certificates.wording import count
from ..files import FilePath
from ..tables import ReadOptions, Table, open_table
from ..tables.names import quoted

#: For each input column, how many rows are empty, and how many have a label that the model does not know.
Oddities = dict[str, tuple[int, int]]


def open_rows(model: Any, path: FilePath, reading: ReadOptions) -> Table:
    """Open a table to predict on."""
    return open_table(path, as_in_training(model, reading))


def as_in_training(model: Any, reading: ReadOptions) -> ReadOptions:
    """The options under which values mean what they did in training: a -999 that was missing still is."""
    source = getattr(model, "source_", {})
    missing = (*source.get("missing", ()), *reading.missing)
    letter_case = reading.letter_case or source.get("letter_case")
    return replace(reading, missing=missing, letter_case=letter_case)


def predict_table(
    model: Any, table: Table, keep: Sequence[str], probabilities: bool
) -> tuple[pl.DataFrame, Oddities]:
    """One row for each input row, in order: the kept columns as written, then the predictions."""
    if not hasattr(model, "predict"):
        raise ValueError(
            f"The file holds a {type(model).__name__}, which makes no predictions. Give a model."
        )
    if probabilities and not hasattr(model, "predict_proba"):
        cause = "Train with --loss logistic to get them" if is_classifier(model) else "It is a regression"
        raise ValueError(f"This model gives no probabilities. {cause}; or leave out --probabilities.")
    kept = list(dict.fromkeys(map(table.find, keep)))
    X, oddities = _inputs(getattr(model, "estimator_", model), table, kept)
    answers = {"prediction": pl.Series(model.predict(X).tolist())}
    if probabilities:
        names = [f"probability_{label}" for label in model.classes_.tolist()]
        answers |= zip(names, model.predict_proba(X).T, strict=True)
    if clash := answers.keys() & kept:
        raise ValueError(
            f"Cannot keep column {quoted(min(clash))}: the output has one of that name. Rename it."
        )
    return pl.DataFrame({name: table.raw(name) for name in kept} | answers), oddities


def oddity_notes(oddities: Oddities, n_rows: int) -> list[str]:
    """A note for each input column that tells the model nothing, in all of the rows or in some."""
    rows = count(n_rows, "row")
    return [
        f"Column {quoted(name)} has a label that was unseen or rare in training in {unknown:,} of {rows}."
        if unknown
        else f"Column {quoted(name)} is empty in {empty:,} of {rows}."
        for name, (empty, unknown) in oddities.items()
        if unknown or empty == n_rows
    ]


def _inputs(learner: Any, table: Table, kept: list[str]) -> tuple[Any, Oddities]:
    """The columns that the model needs, typed as they were in training."""
    if encoder := getattr(learner, "encoder_", None):
        frame = table.read(list(encoder.column_types_), types=encoder.column_types_)
        frame.columns = list(encoder.column_types_)
        return frame, _oddities(frame, encoder.count_unknown(frame))
    # A model that was trained in Python on plain numbers has no encoder, and perhaps no column names.
    named = hasattr(learner, "feature_names_in_")
    names = list(learner.feature_names_in_) if named else [name for name in table.columns if name not in kept]
    numbers = table.read(names, types=dict.fromkeys(names, "number"))
    numbers.columns = names
    return numbers if named else numbers.to_numpy(), _oddities(numbers, {})


def _oddities(frame: pl.DataFrame, unknown: dict[str, int]) -> Oddities:
    return {column.name: (column.null_count(), unknown.get(column.name, 0)) for column in frame}
