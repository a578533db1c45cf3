"""What a trained model is, in words and as JSON values."""

from dataclasses import asdict
from typing import Any

from sklearn.base import is_classifier

from ..certificates.wording import count, quote
from ..estimators.base import ERMEstimator
from ..estimators.certified import CertifiedModel
from ..losses.names import loss_state
from ..spaces.names import space_state
from ..tables.names import quoted


def facts(model: CertifiedModel) -> dict[str, Any]:
    """The certificate and everything known of the model behind it."""
    learner = model.estimator_
    encoder = getattr(learner, "encoder_", None)
    return {
        "certificate": model.certificate_.to_dict(),
        "task": "classification" if is_classifier(model) else "regression",
        **model.source_,
        "classes": getattr(model, "classes_", None),
        "best_constant": model.best_constant_,
        "set_aside": encoder.set_aside_ if encoder else {},
        "model": _settings(learner),
        "candidates": [asdict(candidate) for candidate in getattr(learner, "candidates_", [])],
    }


def sentences(model: CertifiedModel) -> list[str]:
    """The task, the settings, and the columns that the model does not use."""
    known = facts(model)
    origin = ""
    if model.source_:
        origin = f" of {quoted(known['target'])}, from {count(known['rows'], 'row')} of {known['input']}"
    return [
        f"Task: {known['task']}{origin}.",
        f"Model: {_in_words(known['model'])}.",
        *(f"Column {quoted(name)} is set aside: {why}." for name, why in known["set_aside"].items()),
    ]


def candidate_table(model: CertifiedModel) -> tuple[list[str], list[list[str]]]:
    """The header and rows for the spaces that the delivered model's search tried, if it had one."""
    candidates = getattr(model.estimator_, "candidates_", [])
    measure = candidates[0].measure if candidates else "risk"
    rows = [[f"{c.space}: {c.settings}", quote(c.risk, measure == "error"), c.outcome] for c in candidates]
    return ["Candidate", f"Validation {measure}", "Outcome"], rows


def _settings(learner: Any) -> dict[str, Any]:
    if not isinstance(learner, ERMEstimator):
        return {"estimator": type(learner).__name__}
    space, loss = space_state(learner.space_, fitted=False), loss_state(learner.loss_)
    usual = type(learner.space_)().get_params()
    strength = {"alpha": learner.alpha_} if learner.radius is None else {"radius": learner.radius}
    return {
        "space": space["name"],
        "space_settings": {name: value for name, value in space["params"].items() if value != usual[name]},
        "loss": loss["name"],
        "loss_settings": {
            name: x["name"] if isinstance(x, dict) else x for name, x in loss["params"].items()
        },
        "penalty": learner.penalty,
        **strength,
    }


def _in_words(settings: dict[str, Any]) -> str:
    """Write "space trees (n_trees 50), loss squared, ..."."""
    return ", ".join(
        f"{name} {f'{value:.3g}' if isinstance(value, float) else value}"
        + (f" ({_in_words(details)})" if (details := settings.get(f"{name}_settings")) else "")
        for name, value in settings.items()
        if not isinstance(value, dict)
    )
