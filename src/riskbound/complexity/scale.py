"""Bounds through the size of a model's coefficients, valid although that size is read from the fit.

Each pair of a radius and an intercept bound, from one fixed grid, names a class. The classes share δ by fixed
weights, so all their bounds hold at once, and any class that turns out to hold the model may be used. Row
lengths enter only through the complexity on the observed sample, which that bound's last term pays for.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from riskbound.arrays import Array

from .bounds import rademacher_deviation, ramp_risk
from .claims import Deviation
from .covering import log_ball_covering
from .reading import LinearScores, NotApplicable
from .restrictions import Floats, L1Ball, L2Ball, hilbert_bound

STEPS_PER_DOUBLING = 4
#: A classifier is tried at these typical sizes of its scores.
SCORE_SIZES = 2.0 ** np.arange(-2, 20, 1 / STEPS_PER_DOUBLING)


def round_up(value: float) -> tuple[float, float]:
    """The least point of the grid {0} ∪ {2^(k/4)} from ``value`` up, and its weight. All weights sum to 1."""
    if value == 0:
        return 0.0, 1 / 2
    step = math.ceil(STEPS_PER_DOUBLING * math.log2(value))
    step += 2 ** (step / STEPS_PER_DOUBLING) < value
    rank = 2 * abs(step) + 1 + (step <= 0)
    return 2 ** (step / STEPS_PER_DOUBLING), 1 / (rank * (rank + 1))


@dataclass(frozen=True)
class Geometry:
    """A norm on the scores: the model's norm, and what the unit ball does on the sample."""

    name: str
    norm: float
    typical_length: float  # the root mean square of the rows' dual norms
    unit_complexity: float

    @classmethod
    def euclidean(cls, scores: LinearScores) -> Geometry:
        if scores.kernel_norm is not None and scores.kernel_lengths is not None:
            return cls._of(
                "kernel norm", scores.kernel_norm, scores.kernel_lengths, hilbert_bound(scores.kernel_lengths)
            )
        return cls._of("L2 norm", np.linalg.norm(scores.coef), *L2Ball().unit(fixed_features(scores))[:2])

    @classmethod
    def l1(cls, scores: LinearScores) -> Geometry:
        features = fixed_features(scores)
        if len(scores.coef) > 1:
            raise NotApplicable("It is for one score: two classes, or one target.")
        return cls._of("L1 norm", np.abs(scores.coef).sum(), *L1Ball().unit(features)[:2])

    @classmethod
    def _of(cls, name: str, norm: Any, lengths: Floats, unit_complexity: float) -> Geometry:
        return cls(name, float(norm), float(np.sqrt(np.mean(lengths**2))), unit_complexity)


def fixed_features(scores: LinearScores) -> Any:
    """The features, for a bound that depends on the coordinates."""
    if scores.kernel_norm is not None:
        raise NotApplicable("A kernel space has no fixed finite set of coefficients.")
    if scores.features is None:
        raise NotApplicable("The coefficients act on columns that were rescaled by these rows.")
    return scores.features


@dataclass(frozen=True)
class Shell:
    """One class on the grid that holds the model, or for a classifier a positive multiple of it."""

    radius: float
    intercept: float
    weight: float
    fit: float


@dataclass(frozen=True)
class LipschitzLoss:
    """A loss that is Lipschitz in the Euclidean norm of the scores, and at least the certified loss.

    A classifier gives ``margins``, for the ramp loss; it predicts the same when its scores are multiplied up,
    so it belongs to every radius. A regressor gives its mean loss as ``fit``.
    """

    scores: LinearScores
    lipschitz: float
    width: float = 1.0
    fit: float = math.nan
    margins: Floats | None = None

    @classmethod
    def ramp(cls, scores: LinearScores, truth: Array) -> LipschitzLoss:
        """For classes given by their positions. With several scores the margin is f_y − max f_other."""
        if len(scores.coef) == 1:
            return cls(scores, 1.0, margins=np.where(truth == 1, 1, -1) * scores.values[:, 0])
        rows, others = np.arange(len(truth)), scores.values.copy()
        others[rows, truth] = -np.inf
        return cls(scores, math.sqrt(2), margins=scores.values[rows, truth] - others.max(axis=1))

    def shell(self, radius: float, weight: float, stretch: float = 1.0) -> Shell:
        """The class of this radius, which holds the scores times ``stretch``."""
        intercept, share = round_up(stretch * float(np.linalg.norm(self.scores.intercept)))
        fit = self.fit if self.margins is None else ramp_risk(stretch * self.margins)
        return Shell(radius, intercept, weight * share, fit)

    def shells(self, geometry: Geometry) -> Iterator[Shell]:
        """The smallest class that holds the model, and for a classifier each that it is stretched to fill."""
        yield self.shell(*round_up(geometry.norm))
        if self.margins is not None and geometry.norm and geometry.typical_length:
            for size in SCORE_SIZES:
                radius, weight = round_up(size / geometry.typical_length)
                yield self.shell(radius, weight, radius / geometry.norm)

    def contraction(self, geometry: Geometry, shell: Shell) -> float:
        """A bound on the complexity of the losses: L times that of the scores."""
        n, outputs = self.scores.values.shape
        # With several scores, Maurer's vector contraction costs √2, and their K signs a row cost √K.
        vector = math.sqrt(2 * outputs) if outputs > 1 else 1.0
        of_scores = shell.radius * geometry.unit_complexity + shell.intercept / math.sqrt(n)
        return self.lipschitz * vector * of_scores

    def covering(self, geometry: Geometry, shell: Shell, bound: Callable[..., float]) -> float:
        """A bound on the complexity of the losses, from a net of the parameters."""
        # In the norm max(‖W‖/radius, ‖b‖/intercept) the class is a unit ball, and this is how far a step of
        # one unit can move the losses, in d₂ and so in d₁. Centred losses lie within half their range of 0.
        reach = self.lipschitz * (shell.radius * geometry.typical_length + shell.intercept)
        parameters = self.scores.coef.size + self.scores.intercept.size
        cover = partial(log_ball_covering, dimension=parameters, radius=reach)
        return bound(cover, len(self.scores.values), self.width / 2)

    def deviation(self, shell: Shell, complexity: float) -> Deviation:
        on_class = rademacher_deviation(len(self.scores.values), complexity, width=self.width)
        return lambda delta: on_class(delta * shell.weight)
