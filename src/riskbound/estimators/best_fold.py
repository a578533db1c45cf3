"""From the held-out losses of every fold to one model's certificate. No rows or models are seen here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..certificates import Certificate
from ..certificates.claims import Claim, sampling_assumptions
from ..certificates.evaluation import Scale
from ..certificates.samples import Sample
from ..certificates.wording import count

ABOVE_CAP = "share_above_cap"


@dataclass(frozen=True)
class FoldScore:
    """How the model of one fold did on the rows held out from it.

    Attributes
    ----------
    losses, scale
        The summarised losses, and what they measure.
    above_cap : Sample or None
        With a cap, the summary of the indicator that a loss exceeded it.
    trained : bool
        False if the training rows had one target value. The fold then counts in the estimate, with that value
        as its answer, but offers no model.
    """

    losses: Sample
    scale: Scale
    above_cap: Sample | None = None
    trained: bool = True


def in_unit(sample: Sample, unit: str) -> Sample:
    """The sample, with this word for its independent units."""
    return replace(
        sample, unit=unit, weighting=sample.weighting and sample.weighting.replace(sample.unit, unit)
    )


def certify_folds(scores: Sequence[FoldScore], claim: Claim) -> list[Certificate | None]:
    """A certificate for each fold that has a model. They share δ, so all of them hold at once."""
    return [_certify(score, claim, 1 / len(scores)) if score.trained else None for score in scores]


def choose_fold(scores: Sequence[FoldScore], bounds: Sequence[Certificate | None]) -> tuple[int, Certificate]:
    """The fold with the smallest bound, and its certificate worded for the whole procedure."""
    offered = {fold: bound for fold, bound in enumerate(bounds) if bound is not None}
    if not offered:
        raise ValueError(
            "The training rows of every fold have one target value only, so there is nothing to learn. "
            "Add rows or clusters with other values, or use more folds."
        )
    fold = min(offered, key=lambda fold: offered[fold].upper)
    winner = offered[fold]
    independence, untouched = sampling_assumptions(winner.unit)
    others = [assumption for assumption in winner.assumptions if assumption not in (independence, untouched)]
    winner = replace(winner, assumptions=(independence, *_procedure(winner, len(scores)), *others))
    if len(scores) == 1:
        return fold, winner
    # The winner's own mean is optimistic, having been chosen for being small.
    samples = [score.losses for score in scores]
    winner = replace(winner, estimate=float(np.nanmean([sample.mean for sample in samples])))
    if winner.row_mean is not None:
        sizes, means = np.array([(sample.n_rows, sample.row_mean) for sample in samples]).T
        winner = replace(winner, n_rows=int(sizes.sum()), row_mean=float(np.average(means, weights=sizes)))
    return fold, winner


def _certify(score: FoldScore, claim: Claim, share: float) -> Certificate:
    if score.above_cap is None:
        return claim.certify(score.losses, score.scale, share)
    excess = Claim(claim.delta).certify(score.above_cap, Scale(quantity="share", percent=True), share / 2)
    excess = replace(excess, subject="rows whose loss exceeds the cap")
    return replace(claim.certify(score.losses, score.scale, share / 2), related={ABOVE_CAP: excess})


def _procedure(winner: Certificate, folds: int) -> tuple[str, str]:
    held_out = f"{count(winner.n, winner.unit)} held out from its training"
    choice = f", and the bound pays for its being the best of {folds} folds" if folds > 1 else ""
    return (
        f"The model is used as delivered, never refitted. It was tested on {held_out}{choice}.",
        "No part of the model, column, setting or seed was fitted or chosen on these rows beforehand.",
    )
