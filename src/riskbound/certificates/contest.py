"""The claims that :func:`riskbound.select` makes, and how they share δ."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..inequalities.tools import Floats
from .certificate import Certificate
from .claims import Claim, sampling_assumptions
from .dirichlet import RandomMean
from .evaluation import Scale
from .samples import Sample, Sampling, shuffled
from .selection_results import Comparison, Selection
from .wording import count

BOUND_SHARE = 0.5


@dataclass(frozen=True)
class Contest:
    """Several models' losses on the same rows.

    Each kind of claim is made at once for every model that could have won, at a level proportional to that
    model's prior weight. So it holds for whichever does win.
    """

    names: list
    losses: list[Floats]
    sampling: Sampling
    scale: Scale
    claim: Claim

    @cached_property
    def samples(self) -> list[Sample]:
        return [self.sampling.summarise(column) for column in self.losses]

    @cached_property
    def order(self) -> list[int]:
        """The models by observed mean, best first."""
        return sorted(range(len(self.names)), key=lambda model: self._sign * self.samples[model].mean)

    def decide(self, prior: Floats, baseline: int | None) -> Selection:
        """Choose and certify on the same rows."""
        winner = self._best_bound(prior, baseline)
        return self._report(winner, prior, *self._pairing(winner, prior, baseline))

    def decide_by_halves(self, baseline: int | None, seed: int) -> Selection:
        """Choose on half of the independent units, so that the other half pays for nothing."""
        units = np.arange(len(self.losses[0])) if self.sampling.cluster is None else self.sampling.cluster
        if units.max() == 0:
            raise ValueError("A split needs at least two independent items.")
        choosing = (shuffled(units.max() + 1, seed) % 2 == 0)[units]
        order = self._take(choosing).order
        challenger = next((model for model in order if model != baseline), order[0])
        certain = np.arange(len(self.names)) == order[0]
        pairing = self._pairing(order[0], certain.astype(float), baseline, challenger)
        selection = self._take(~choosing)._report(order[0], certain.astype(float), *pairing)
        chosen = "The winner was chosen on a random half of the items, and all figures come from the rest."
        assumptions = (*selection.certificate.assumptions, chosen)
        return replace(
            selection, certificate=replace(selection.certificate, assumptions=assumptions, seed=seed)
        )

    @property
    def _sign(self) -> int:
        return -1 if self.scale.higher_is_better else 1

    def _take(self, rows: NDArray[np.bool_]) -> Self:
        return replace(
            self, losses=[column[rows] for column in self.losses], sampling=self.sampling.take(rows)
        )

    def _best_bound(self, prior: Floats, baseline: int | None) -> int:
        """With equal weights the best mean wins, and otherwise the best bound. The baseline keeps a draw."""
        if prior.min() == prior.max():
            drawn = baseline is not None and self.samples[baseline].mean == self.samples[self.order[0]].mean
            return baseline if baseline is not None and drawn else self.order[0]
        winner, best, plain = self.order[0], np.inf, Claim(self.claim.delta)
        for model in self.order:
            if self._sign * self.samples[model].mean > best:
                break
            found = plain.certify(self.samples[model], self.scale, BOUND_SHARE * prior[model])
            limit = -found.lower if self.scale.higher_is_better else found.upper
            if limit < best:
                winner, best = model, limit
        return winner

    def _pairing(
        self, winner: int, prior: Floats, baseline: int | None, challenger: int | None = None
    ) -> tuple[tuple[int, int] | None, float]:
        """The two models to compare, if any, and the weight of that pair among those that could have been."""
        if len(self.names) == 2:
            other = 1 - winner if baseline is None else baseline
            return (1 - other, other), 1.0
        if baseline is None or len(self.names) == 1:
            return None, 0.0
        if challenger is not None:
            return (challenger, baseline), 1.0
        model = winner if winner != baseline else next(other for other in self.order if other != baseline)
        return (model, baseline), prior[model] / (1 - prior[baseline])

    def _report(self, winner: int, prior: Floats, pair: tuple[int, int] | None, weight: float) -> Selection:
        rivals = [model for model in self.order if model != winner]
        # With two models the ties and the comparison are one claim.
        share = (1 - BOUND_SHARE) / (2 if pair and len(rivals) > 1 else 1)
        comparison = pair and self._compare(*pair, share, weight)
        beaten = set()
        if pair and comparison and comparison.verdict != "undecided":
            better, worse = pair if comparison.verdict == "better" else pair[::-1]
            beaten = {worse} if better == winner else set()
        if len(rivals) > 1:
            level = self.claim.delta * share * prior[winner] / len(rivals)
            beaten |= {rival for rival in rivals if self._p_value(winner, rival) <= level}
        all_agree = rivals and all(
            np.array_equal(self.losses[winner], self.losses[rival]) for rival in rivals
        )
        return Selection(
            winner=None if all_agree else self.names[winner],
            certificate=self._certify(winner, BOUND_SHARE * prior[winner] if rivals else 1.0),
            ties=tuple(
                self.names[model] for model in (self.order if all_agree else rivals) if model not in beaten
            ),
            comparison=comparison,
            empirical_risks={self.names[model]: self.samples[model].mean for model in self.order},
        )

    @property
    def _assumptions(self) -> tuple[str, ...]:
        independence, _ = sampling_assumptions(self.samples[0].unit)
        candidates = (
            f"The {count(len(self.names), 'model')} here, and any ranking of them, were fixed before these "
            "rows were seen, and no other model was tried on them."
        )
        return (independence, candidates, *self.scale.assumptions)

    def _certify(self, model: int, share: float) -> Certificate:
        certificate = self.claim.certify(self.samples[model], self.scale, share)
        return replace(certificate, subject=f"model {self.names[model]!r}", assumptions=self._assumptions)

    def _compare(self, model: int, baseline: int, share: float, weight: float) -> Comparison:
        width = self.scale.loss_range[1] - self.scale.loss_range[0]
        scale = Scale((-width, width), f"difference in {self.scale.quantity}", self.scale.percent)
        sample = self.sampling.summarise(self.losses[model] - self.losses[baseline])
        difference = Claim(self.claim.delta, "both").certify(sample, scale, share * weight)
        subject = f"model {self.names[model]!r} minus model {self.names[baseline]!r}"
        verdict = "undecided"
        if difference.upper < 0 or difference.lower > 0:
            verdict = "better" if self._sign * sample.mean < 0 else "worse"
        p_value = 2 * min(self._p_value(model, baseline), self._p_value(baseline, model)) / weight
        return Comparison(
            self.names[model],
            self.names[baseline],
            verdict,
            replace(difference, subject=subject, assumptions=self._assumptions),
            min(float(p_value), 1.0),
            self.claim.delta * share,
        )

    def _p_value(self, model: int, rival: int) -> float:
        """The least δ at which Gaffke's bound on the paired differences shows ``model`` to be the better."""
        width = self.scale.loss_range[1] - self.scale.loss_range[0]
        sample = self.sampling.summarise(self._sign * (self.losses[model] - self.losses[rival]))
        return RandomMean(sample.values / width, sample.counts).tail(0.0)
