"""Every uniform bound for a fitted model, side by side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from riskbound.certificates import Certificate
from riskbound.certificates.wording import UP, confidence

from .claims import Claim
from .covering import chaining, discretisation
from .fitted import Evidence, read_model
from .reading import NotApplicable

BOUNDS: dict[str, Callable[[Any], Evidence]] = {
    "finite-class": lambda fitted: fitted.finite(),
    "vc": lambda fitted: fitted.vc(),
    "growth": lambda fitted: fitted.growth(),
    "sparse-growth": lambda fitted: fitted.sparse(),
    "rademacher": lambda fitted: fitted.rademacher(),
    "rademacher-l1": lambda fitted: fitted.l1(),
    "discretisation": lambda fitted: fitted.covering(discretisation),
    "chaining": lambda fitted: fitted.covering(chaining),
}
POWERS = {"absolute": 1, "squared": 2}
OTHERWISE = "CertifiedModel certifies any estimator, on held-out rows."


@dataclass(frozen=True)
class UniformBounds:
    """The result of `uniform_bounds`. It prints as a table.

    Attributes
    ----------
    bounds : dict of Certificate
        Each bound that applies, by name. They hold together, so any of them may be quoted.
    refusals : dict of str
        Why each other bound does not apply.
    """

    bounds: dict[str, Certificate]
    refusals: dict[str, str]

    @property
    def certificate(self) -> Certificate:
        """The smallest bound. Raises ValueError if none applies."""
        if not self.bounds:
            raise ValueError(str(self))
        return min(self.bounds.values(), key=lambda bound: sum(bound.terms.values()))

    def to_dict(self) -> dict[str, Any]:
        """The certificates and the refusals as JSON values."""
        return {"bounds": {name: c.to_dict() for name, c in self.bounds.items()}, "refusals": self.refusals}

    def __repr__(self) -> str:
        names_by_reason: dict[str, list[str]] = {}
        for name, reason in self.refusals.items():
            names_by_reason.setdefault(reason, []).append(name)
        if not self.bounds:
            return " ".join(["No uniform bound applies.", *names_by_reason, OTHERWISE])
        best = self.certificate
        rows = [[name, *term_cells(bound)] for name, bound in self.bounds.items()]
        return "\n".join(
            [
                str(best),
                f"These hold together with {confidence(best.delta)} confidence:",
                aligned([["method", *best.terms, "bound"], *rows]),
                *(f"Not applicable ({', '.join(names)}): {why}" for why, names in names_by_reason.items()),
            ]
        )


def uniform_bounds(
    model: Any,
    X: Any,
    y: Any,
    delta: float = 0.05,
    *,
    kind: str = "risk",
    approximation_error: float | None = None,
    loss: str | None = None,
    target_range: tuple[float, float] | None = None,
    cap: float | None = None,
) -> UniformBounds:
    """Every uniform bound on the risk of a fitted model, from its own training rows.

    Each of the eight bounds gets an eighth of ``delta``, so the smallest may be quoted. A norm, intercept or
    support read from the fit is paid for. If the space itself was fitted to the rows, no bound applies.

    Parameters
    ----------
    model : fitted estimator
        An `ERMClassifier`, `ERMRegressor` or `ExactClassifier`; or a linear model of scikit-learn. It may end
        a pipeline. A classifier is judged by its error, or by its ``costs`` if it has them.
    X, y : array-like
        The training rows, each of which counts once.
    delta : float
    kind, approximation_error
        As in `vc_bound`. The least empirical risk in the class is known only for an `ExactClassifier`.
    loss : {"absolute", "squared"}, optional
        For a regressor; absolute error by default.
    target_range, cap : optional
        A regressor needs one: the range of every possible target, or the value at which the loss is capped.

    Examples
    --------
    >>> import numpy as np
    >>> from riskbound.complexity import ExactClassifier
    >>> X = np.arange(10_000.0)[:, None]
    >>> y = X[:, 0] > 3000
    >>> uniform_bounds(ExactClassifier("thresholds").fit(X, y), X, y).certificate.interval()
    'at most 5.1%'
    """
    check_is_fitted(model)
    claim = Claim(delta, kind=kind, approximation_error=approximation_error)
    if is_classifier(model) and any(setting is not None for setting in (loss, target_range, cap)):
        raise ValueError("loss, target_range and cap are for regressors: leave them out for a classifier.")
    if loss is not None and loss not in POWERS:
        raise ValueError(f"loss must be 'absolute' or 'squared'; got {loss!r}.")
    regression = {"power": POWERS[loss or "absolute"], "target_range": target_range, "cap": cap}
    try:
        fitted = read_model(model, X, y, replace(claim, delta=delta / len(BOUNDS)), **regression)
    except NotApplicable as reason:
        return UniformBounds({}, dict.fromkeys(BOUNDS, str(reason)))
    bounds, refusals = {}, {}
    for name, bound in BOUNDS.items():
        try:
            bounds[name] = replace(fitted.certify(name, bound(fitted)), delta=delta)
        except NotApplicable as reason:
            refusals[name] = str(reason)
    return UniformBounds(bounds, refusals)


def term_cells(certificate: Certificate) -> list[str]:
    """A certificate's terms, and then their sum, in words for a table."""
    total = "vacuous" if certificate.vacuous else certificate.quote(certificate.upper, UP)
    return [*(certificate.quote(term) for term in certificate.terms.values()), total]


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Rows of text in columns: the first to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows)
    return "\n".join(line.rstrip() for line in lines)
