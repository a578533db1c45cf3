"""The report of `riskbound fit`."""

from itertools import islice

import numpy as np

from ..certificates.evaluation import pair_labels
from ..estimators.certified import CertifiedModel
from ..files import FilePath
from ..tables.names import quoted
from ..workflow.description import candidate_table, sentences
from ..workflow.examples import Examples
from .figures import influence_figure
from .influence import influence
from .mistakes import confusion, residuals
from .page import Grid, Section, write_page

_SHOWN_INPUTS = 15


def write_fit_report(path: FilePath, model: CertifiedModel, examples: Examples, command: str) -> None:
    """Write the report of a model that has just been trained on these examples."""
    sections = [_mistakes(model, examples), _model(model), _drivers(model, examples), _folds(model)]
    write_page(
        path,
        f"Certificate for a model of {quoted(examples.y.name)}",
        model.certificate_,
        sections,
        [examples.table],
        command,
        warnings=examples.warnings,
        libraries=("scikit-learn", "lightgbm", "numba"),
    )


def _mistakes(model: CertifiedModel, examples: Examples) -> Section:
    truth = examples.y.to_numpy()[model.row_folds_ >= 0]
    origin = "on the held-out rows" + (" of all folds" if model.holdout is None else "")
    if examples.task == "classification":
        return confusion(pair_labels(truth, model.held_out_predictions_), origin)
    return residuals(truth, np.clip(model.held_out_predictions_, *model.target_range or (None, None)), origin)


def _model(model: CertifiedModel) -> Section:
    header, rows = candidate_table(model)
    search = ["It was chosen among these candidates, on its own training rows."] if rows else []
    return Section("The model", [*sentences(model), *search], grid=Grid(header, rows) if rows else None)


def _drivers(model: CertifiedModel, examples: Examples) -> Section:
    title = "What drives the model"
    found = influence(model.estimator_, examples.X.filter(model.row_folds_ == model.best_fold_))
    if not found:
        return Section(title, ["The model's output is the same for all of its held-out rows."])
    words = (
        "Each input was shuffled among the model's held-out rows. A bar shows how far that moves the model's "
        "output, where 100% is as far as shuffling all inputs together. It describes the model, not causes."
    )
    return Section(title, [words], influence_figure(dict(islice(found.items(), _SHOWN_INPUTS))))


def _folds(model: CertifiedModel) -> Section | None:
    if model.holdout is not None:
        return None
    rows = []
    for fold, bound in enumerate(model.fold_certificates_):
        name = f"{fold + 1}{' (delivered)' if fold == model.best_fold_ else ''}"
        figures = bound and (f"{bound.n:,}", bound.quote(bound.empirical_risk), bound.interval())
        rows.append((name, *(figures or ("", "", "no model: one target value"))))
    words = (
        "A model was trained without each fold and tested on it. These bounds all hold at once, so the "
        "smallest can be kept. The estimate is the mean over the folds, as the best one's own is optimistic."
    )
    header = (
        "Fold",
        f"Held-out {model.certificate_.unit}s",
        f"Observed {model.certificate_.quantity}",
        "Bound",
    )
    return Section("The folds", [words], grid=Grid(header, rows))
