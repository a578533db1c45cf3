"""Train and certify on the examples of a table, with the folds sharing the cores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from joblib import cpu_count

import riskbound as rb

from ..certificates.columns import encode
from ..certificates.costs import parse_costs
from ..certificates.wording import count
from ..losses.names import REGRESSION, regression_loss
from ..threads import own_threads
from .examples import Examples
from .settings import Learning, Testing
from .workers import sharing

if TYPE_CHECKING:
    from ..estimators.fold_training import Progress

# The estimators are reached through `rb`, which imports them on first use: by then the helpers are starting.
_NEEDED_BY_HELPERS = (
    "riskbound.estimators.fold_training",
    "riskbound.estimators.base",
    "riskbound.tables.encoder",
)


def train(
    examples: Examples,
    learning: Learning,
    testing: Testing,
    costs: Sequence[str] = (),
    *,
    delta: float,
    seed: int,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> rb.CertifiedModel:
    """The certified model. ``costs`` are typed as TRUTH:PREDICTION=COST, and ``jobs`` counts cores."""
    cores = cpu_count() if jobs is None else jobs
    if cores < 1:
        raise ValueError(f"--jobs must be at least 1; got {jobs}.")
    processes = max(1, min(cores, 1 if testing.holdout else testing.folds))
    threads = cores // processes
    with sharing(processes, threads, _NEEDED_BY_HELPERS), own_threads(threads):
        model = unfitted_model(examples, learning, testing, costs, delta, seed)
        model.set_params(n_jobs=processes, estimator__n_jobs=threads)
        model.fit(
            examples.X,
            examples.y,
            cluster=examples.cluster,
            sample_weight=examples.weights,
            progress=progress,
        )
    model.estimator_.set_params(n_jobs=None)
    record_source(model, examples)
    return model


def unfitted_model(
    examples: Examples, learning: Learning, testing: Testing, costs: Sequence[str], delta: float, seed: int
) -> rb.CertifiedModel:
    """The model that these choices describe."""
    learner, settings = _learner(examples, learning, costs), asdict(testing)
    learner.set_params(standardize=True, encode="always", random_state=seed)
    settings["loss"] = settings.pop("metric") or "absolute"
    return rb.CertifiedModel(learner, delta=delta, random_state=seed, **settings)


def record_source(model: rb.CertifiedModel, examples: Examples) -> None:
    """Note in a fitted model, and in its certificate, what it was trained on."""
    model.certificate_ = _scoped(model.certificate_, examples)
    model.source_ = {
        "target": examples.y.name,
        "input": Path(examples.table.name).name,
        "sha256": examples.table.sha256,
        "rows": examples.n_rows,
        "rows_without_target": examples.unlabelled,
        "missing": list(examples.reading.missing),
        "letter_case": examples.reading.letter_case,
        "warnings": examples.warnings,
    }


def _learner(examples: Examples, learning: Learning, costs: Sequence[str]) -> Any:
    settings = {name: value for name, value in asdict(learning).items() if value is not None}
    if learning.radius is not None and settings.pop("alpha") != "auto":
        raise ValueError("--radius takes the place of --alpha. Give one or the other.")
    if examples.task == "classification":
        matrix = parse_costs(costs, encode(examples.y.unique(), "The target")[0]) if costs else None
        return rb.ERMClassifier(**settings, costs=matrix)
    if costs:
        raise ValueError("--cost is for classification. Leave it out, or pass --task classification.")
    return rb.ERMRegressor(**settings | {"loss": _regression_loss(learning.loss or "squared")})


def _regression_loss(text: str) -> Any:
    """A loss from its name, or from name=parameter."""
    name, equals, parameter = text.partition("=")
    if not equals:
        return name
    if not regression_loss(name).get_params():
        raise ValueError(f"The {name} loss has no parameter. Write --loss {name}.")
    try:
        value = float(parameter)
    except ValueError:
        raise ValueError(f"A loss's parameter is a number, as in quantile=0.8; got {text!r}.") from None
    return REGRESSION[name](value)


def _scoped(certificate: rb.Certificate, examples: Examples) -> rb.Certificate:
    """Narrow the claim to the rows that it can speak for."""
    if not examples.unlabelled:
        return certificate
    left_out = count(examples.unlabelled, "row")
    scope = (
        f"The claim covers only rows that have a target. It says nothing of the {left_out} with none, "
        "or of others like them."
    )
    subject = "this model on rows that have a target"
    return replace(certificate, subject=subject, assumptions=(*certificate.assumptions, scope))
