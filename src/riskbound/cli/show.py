"""``riskbound show``."""

from __future__ import annotations

from typing import TYPE_CHECKING

from riskbound.cli.options import Json, Model
from riskbound.cli.output import note, say, say_json, say_table

if TYPE_CHECKING:
    from riskbound import CertifiedModel


def show(model: Model, *, json: Json = False) -> None:
    """Print the certificate stored in a model file."""
    from riskbound.modelfile import load

    loaded = load(model)
    if not hasattr(loaded, "certificate_"):
        raise ValueError(f"'{model}' holds no certificate. Train with `riskbound fit` or CertifiedModel.")
    note(*(f"Warning: {warning}" for warning in loaded.source_.get("warnings", ())))
    say_model(loaded, json)


def say_model(model: CertifiedModel, json: bool) -> None:
    """Print what a model is, what it was chosen among, and its certificate."""
    from riskbound.workflow.description import candidate_table, facts, sentences

    if json:
        say_json(facts(model))
        return
    say(*sentences(model))
    header, rows = candidate_table(model)
    if rows:
        say_table(header, rows)
    say("", *model.certificate_.lines())
