"""The ``select`` command."""

from pathlib import Path
from typing import Annotated

import polars as pl
from cyclopts import Parameter

from riskbound import certificates, tables
from riskbound.certificates import Selection
from riskbound.certificates.costs import parse_costs
from riskbound.certificates.loss_tables import gather
from riskbound.cli.evaluated import (
    AtLeast,
    AtMost,
    Cluster,
    Names,
    Range,
    complete,
    declared_classes,
    finish,
    is_yes_or_no,
    labels_in,
    read_keys,
    read_losses,
    respelled,
)
from riskbound.cli.options import (
    COMMAND_LINE,
    DEFAULT_CONFIDENCE,
    DEFAULT_READING,
    DEFAULT_SEED,
    Confidence,
    Costs,
    Flag,
    Json,
    Reading,
    Report,
    Seed,
    delta_of,
)
from riskbound.cli.output import ExitStatus, note, say, say_table
from riskbound.files import check_outputs
from riskbound.tables.names import find_columns, is_counter_name, listed, quoted

# Files may spell a role's column differently, so it is renamed to something that no model is called.
_ROLE = "(the {} column)"
_RESULT = r"(?i)^\W*(\d[\d\We]*|true|false)\s*$"


def select(
    files: Annotated[list[Path], Parameter(negative=())],
    /,
    *,
    id: str | None = None,
    columns: Names = (),
    scores: Flag = False,
    range: Range = None,
    truth: str | None = None,
    cost: Costs = (),
    classes: Names = (),
    baseline: str | None = None,
    ranking: Names = (),
    cluster: Cluster = None,
    split: Flag = False,
    at_most: AtMost = None,
    at_least: AtLeast = None,
    confidence: Confidence = DEFAULT_CONFIDENCE,
    seed: Seed = DEFAULT_SEED,
    json: Json = False,
    report: Report = None,
    reading: Reading = DEFAULT_READING,
) -> ExitStatus:
    """Choose the best of several models scored on the same items, with a bound that pays for the choice.

    Parameters
    ----------
    files
        One table with a column for each model, or several to join by --id. Include every model you tried.
    id
        The column that identifies the items.
    columns
        The columns of results, in each file; by default all that have no other role.
    scores
        Higher values are better. Without this they are losses, and lower is better.
    truth
        The column of true labels. The other columns then hold predicted labels.
    classes
        With --truth, every class, if some have no rows or look like others.
    baseline
        The model to beat.
    ranking
        Some or all of the models, most promising first, as judged before these items were seen.
    split
        Choose on a random half of the items and certify on the rest: tighter from about 100 models.
    """
    delta = delta_of(confidence)
    if (cost or classes) and not truth:
        raise ValueError("--cost and --classes apply to predicted labels: name the true ones with --truth.")
    check_outputs([report], files)
    sources = {name: tables.open_table(path, reading) for name, path in _name_files(files).items()}
    frames = {
        name: _read(source, id, cluster, truth, columns, range, reading) for name, source in sources.items()
    }
    roles = {role: _ROLE.format(role) for role, name in (("cluster", cluster), ("truth", truth)) if name}
    table = frames if len(frames) > 1 else next(iter(frames.values()))
    models, shared = gather(table, id and _ROLE.format("id"), **roles)
    labelled = [shared["truth"], *models.values()] if truth else []
    known = declared_classes(classes, labelled, reading)
    choice = certificates.select(
        models,
        range,
        delta,
        higher_is_better=scores,
        baseline=baseline and find_columns([baseline], models, "model")[0],
        ranking=find_columns(ranking, models, "model") or None,
        costs=parse_costs(cost, known or labels_in(labelled)) if cost else None,
        classes=known,
        split=split,
        random_state=seed,
        at_most=at_most,
        at_least=at_least,
        **shared,
    )
    if report:
        from riskbound.report.evaluation import write_select_report  # loads matplotlib

        write_select_report(report, choice, list(sources.values()), COMMAND_LINE.get())
    if not (scores or truth):
        note("Lower values are taken to be better. If they are scores, pass --scores.")
    status = finish(sources.values(), choice.certificate, choice.lines(), choice.to_dict() if json else None)
    if not json:
        _say_standings(choice)
    return status


def _name_files(files: list[Path]) -> dict[str, Path]:
    """The shortest distinct names for the files, which name their models if the columns do not."""
    plain = [Path(path.name.removesuffix(".gz")).stem for path in files]
    for names in (plain, list(map(str, files))):
        if len(set(names)) == len(files):
            return dict(zip(names, files, strict=True))
    raise ValueError("A file is named twice. Name each once.")


def _read(
    source: tables.Table,
    id: str | None,
    cluster: str | None,
    truth: str | None,
    columns: tuple[str, ...],
    declared_range: tuple[float, float] | None,
    reading: tables.ReadOptions,
) -> pl.DataFrame:
    """One file's columns of results, and those that have a role."""
    keys = [
        read_keys(source, name).alias(_ROLE.format(role))
        for role, name in (("id", id), ("cluster", cluster))
        if name
    ]
    taken = {source.find(name) for name in (id, cluster, truth) if name}
    names = [name for name in find_columns(columns, source.columns) or source.columns if name not in taken]
    if not (columns or truth) and (wordy := [name for name in names if _only_words(source.raw(name))]):
        source.notes.append(
            f"In {source.name}, these columns hold no numbers and are not models: {listed(wordy)}."
        )
        names = [name for name in names if name not in wordy]
    if not columns and names and _numbers_rows(source, names[0]):
        source.notes.append(f"In {source.name}, {quoted(names.pop(0))} numbers the rows and is not a model.")
    if not names:
        raise ValueError(
            f"{source.name} has no column of numeric results. For predicted labels, give --truth."
        )
    if not (id or columns) and is_counter_name(names[0]):
        raise ValueError(
            f"The column {quoted(names[0])} looks like an id, not a model. Pass it as --id, or list the "
            "models after --columns."
        )
    if truth is None:
        return read_losses(source, names, declared_range).with_columns(keys)
    labelled = [source.find(truth), *names]
    frame = respelled(source, complete(source, source.read(labelled, together=labelled)), reading)
    return frame.rename({labelled[0]: _ROLE.format("truth")}).with_columns(keys)


def _numbers_rows(source: tables.Table, name: str) -> bool:
    """Whether a column is the index that pandas or R wrote, or counts up from 0 or 1."""
    if name == "Unnamed: 0" or (name == "column_1" and "column_2" not in source.columns):
        return True
    cells = source.raw(name)
    if len(cells) < 10 or not (cells.dtype == pl.String or cells.dtype.is_numeric()):
        return False
    counts = cells.cast(pl.Float64, strict=False)
    return counts[0] in (0, 1) and bool(counts.diff()[1:].eq_missing(1).all())


def _only_words(cells: pl.Series) -> bool:
    """Whether a column holds remarks or prompts. One number, or one true or false, makes it a model's."""
    if cells.dtype != pl.String or is_yes_or_no(cells):
        return False
    return bool(cells.str.contains(r"\p{L}").any() and not cells.str.contains(_RESULT).any())


def _say_standings(choice: Selection) -> None:
    say("")
    rows = [(name, choice.certificate.quote(mean), standing) for name, mean, standing in choice.standings()]
    say_table(("Model", f"Observed {choice.certificate.quantity}", "Standing"), rows)
