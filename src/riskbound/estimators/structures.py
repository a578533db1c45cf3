"""The nested classes that `SRMClassifier` chooses among."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone

from riskbound.certificates import Certificate
from riskbound.complexity.claims import Claim
from riskbound.complexity.exact import ExactClassifier
from riskbound.complexity.families import log_linear_growth, log_sauer
from riskbound.complexity.fitted import Fitted, FittedLinear, read_model
from riskbound.complexity.reading import NotApplicable
from riskbound.complexity.samples import check_count, check_non_negative
from riskbound.complexity.scale import Geometry
from riskbound.estimators.classifier import ERMClassifier
from riskbound.spaces import Polynomial

MOST_CELLS = 2**28
DEGREES = range(1, 11)
RADII = tuple(4.0**power for power in range(-10, 11))
SPARSITIES = sorted({round(2 ** (step / 2)) for step in range(21)})


@dataclass(frozen=True)
class Level:
    """One class: an estimator that searches it, and the bound for what that estimator finds.

    ``least_penalty`` is known before fitting, in units of the loss's range. A class that is ``too_large``
    for memory is fitted only on request.
    """

    name: str
    estimator: Any
    certify: Callable[[Any, Any, Any, Claim], Certificate]
    least_penalty: float = 0.0
    too_large: bool = False


def nested_classes(structure: Any, levels: Any, template: Any, n: int, d: int) -> list[Level]:
    """The classes that these settings name, for ``n`` rows of ``d`` columns."""
    if isinstance(structure, list | tuple) and structure:
        if levels is not None or template is not None:
            raise ValueError("A list names its own classes: leave out levels and estimator.")
        return [_listed(position, entry) for position, entry in enumerate(structure, 1)]
    if not (isinstance(structure, str) and structure in _STRUCTURES):
        raise ValueError(
            f"structure must be 'degree', 'radius', 'sparsity' or a list of classes; got {structure!r}."
        )
    if not isinstance(template, ERMClassifier | None):
        raise ValueError("estimator must be an ERMClassifier. Give other estimators as a list, in structure.")
    build, defaults = _STRUCTURES[structure]
    if levels is None:
        levels = [k for k in defaults if k < d] + [d] if structure == "sparsity" else defaults
    if np.ndim(levels) != 1 or not len(levels) or any(a >= b for a, b in pairwise(levels)):
        raise ValueError(f"levels must be a list of increasing numbers; got {levels!r}.")
    return [build(level, template, n, d) for level in levels]


def _degree(level: Any, template: Any, n: int, d: int) -> Level:
    degree = check_count(level, "A degree")
    estimator = ERMClassifier(alpha=1e-6, standardize=True) if template is None else clone(template)
    if estimator.space != "linear":
        raise ValueError("structure='degree' sets the space: leave it out of the estimator.")
    monomials = math.comb(d + degree, d) - 1
    # A multiclass rule has at least as many labelings as a half-space.
    least = math.sqrt(2 * log_linear_growth(n, monomials) / n)
    estimator.set_params(space=Polynomial(degree))
    return Level(f"degree {degree}", estimator, _by_own_bound, least, n * monomials > MOST_CELLS)


def _radius(level: Any, template: Any, n: int, d: int) -> Level:
    radius = check_non_negative(level, "A radius")
    estimator = ERMClassifier("hinge") if template is None else clone(template)
    if estimator.penalty not in ("l1", "l2"):
        raise ValueError(f"structure='radius' needs penalty 'l1' or 'l2'; got {estimator.penalty!r}.")
    if estimator.standardize:
        raise ValueError(
            "A radius needs columns whose scale was not read from these rows. "
            "Scale them by fixed numbers, and leave standardize off."
        )
    return Level(f"radius {radius:.4g}", estimator.set_params(radius=radius), _by_margin)


def _sparsity(level: Any, template: Any, n: int, d: int) -> Level:
    most = check_count(level, "A sparsity level")
    estimator = ERMClassifier() if template is None else clone(template)
    estimator.set_params(penalty="l0", radius=most)
    return Level(f"sparsity {most}", estimator, _by_support)


_STRUCTURES: dict[str, tuple[Callable[..., Level], Sequence[float]]] = {
    "degree": (_degree, DEGREES),
    "radius": (_radius, RADII),
    "sparsity": (_sparsity, SPARSITIES),
}


def _listed(position: int, entry: Any) -> Level:
    if isinstance(entry, str):
        return Level(entry, ExactClassifier(entry), _by_own_bound)
    estimator, *stated = entry if isinstance(entry, list | tuple) and len(entry) == 2 else [entry]
    if not hasattr(estimator, "fit"):
        raise ValueError(
            f"Each class is an estimator, a pair (estimator, VC dimension) or a name such as 'stumps'; "
            f"got {entry!r}."
        )
    name = f"{position}: {type(estimator).__name__}"
    if not stated:
        return Level(name, clone(estimator), _by_own_bound)
    dimension = check_count(getattr(stated[0], "dimension", stated[0]), "A VC dimension", 0)
    return Level(name, clone(estimator), partial(_by_stated_dimension, dimension))


def _by_own_bound(model: Any, X: Any, y: Any, claim: Claim) -> Certificate:
    """The first bound that applies. That depends on the kind of model alone, so it costs no share of δ."""
    fitted = read_model(model, X, y, claim)
    for method, bound in (("growth", fitted.growth), ("finite-class", fitted.finite)):
        with suppress(NotApplicable):
            return fitted.certify(method, bound())
    return fitted.certify("rademacher", fitted.rademacher())


def _by_margin(model: Any, X: Any, y: Any, claim: Claim) -> Certificate:
    fitted = FittedLinear(model, X, y, claim)
    if model.penalty == "l1":
        return fitted.certify("rademacher-l1", fitted.within(Geometry.l1(fitted.scores), model.radius))
    # The L2 penalty is the squared norm.
    return fitted.certify("rademacher", fitted.within(Geometry.euclidean(fitted.scores), model.radius**0.5))


def _by_support(model: Any, X: Any, y: Any, claim: Claim) -> Certificate:
    fitted = FittedLinear(model, X, y, claim)
    return fitted.certify("sparse-growth", fitted.sparse(model.radius))


def _by_stated_dimension(dimension: int, model: Any, X: Any, y: Any, claim: Claim) -> Certificate:
    if len(model.classes_) > 2:
        raise ValueError(f"A VC dimension is for two classes, and y has {len(model.classes_)}.")
    fitted = Fitted(model, X, y, claim)
    stated = f"one of VC dimension at most {dimension:,}, as stated"
    return fitted.certify("growth", fitted.growth_of(stated, log_sauer(fitted.n, dimension)))
