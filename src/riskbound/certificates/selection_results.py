"""What :func:`riskbound.select` finds, as records that print as sentences."""

from dataclasses import dataclass, replace
from typing import Any

from .certificate import Certificate, to_json
from .wording import UP, count, quote, quote_exactly


@dataclass(frozen=True)
class Comparison:
    """A paired comparison of one model with a baseline, on the same items.

    Attributes
    ----------
    model, baseline : str or int
        The two models.
    verdict : {"better", "worse", "undecided"}
        How ``model`` stands to ``baseline``.
    difference : Certificate
        Two-sided bounds on the model's true mean minus the baseline's.
    p_value : float
        The two-sided p-value for equal means, multiplied up for the choice of ``model``. On 0/1 losses
        this is McNemar's exact test.
    level : float
        The share of δ that the comparison has. The verdict is decided when ``p_value`` is below it.
    """

    model: Any
    baseline: Any
    verdict: str
    difference: Certificate
    p_value: float
    level: float

    def __str__(self) -> str:
        stands = "cannot be told apart from" if self.verdict == "undecided" else f"is {self.verdict} than"
        claim = replace(self.difference, subject="the first minus the second").claim()
        return (
            f"Model {self.model!r} {stands} model {self.baseline!r}: {claim}. The paired p-value is "
            f"{quote(self.p_value, rounding=UP)}, and a verdict needs {quote_exactly(self.level)}."
        )

    def to_dict(self) -> dict[str, Any]:
        """The sentence and the fields as JSON values."""
        return to_json({"statement": str(self), **vars(self)})


@dataclass(frozen=True)
class Selection:
    """The best of several models. The certificate, the ties and the comparison all hold together.

    Attributes
    ----------
    winner : str, int or None
        The chosen column's name, or its index in an array. None if all the models agree on every item;
        the certificate is then that of the first.
    certificate : Certificate
        The bound on the winner, which pays for the choice.
    ties : tuple
        The other models that are not shown to be worse than the winner, best first.
    comparison : Comparison or None
        The winner against the baseline; or the best challenger, if the baseline won. With two models and
        no baseline, the winner against the other.
    empirical_risks : dict
        The observed mean of each model, best first. These are not certified.
    """

    winner: Any
    certificate: Certificate
    ties: tuple
    comparison: Comparison | None
    empirical_risks: dict[Any, float]

    def __str__(self) -> str:
        return " ".join([self.headline(), str(self.certificate)])

    def headline(self) -> str:
        """Who won, and how clearly."""
        others = len(self.empirical_risks) - 1
        if self.winner is None:
            return f"There is no winner: the {others + 1:,} models have the same result on every item."
        if others == 0:
            return f"Model {self.winner!r} is the only one."
        won = f"Of {count(others + 1, 'model')}, model {self.winner!r} is chosen"
        if not self.ties:
            return f"{won}, and is shown to be better than every other."
        # A prior ranking or a split can choose a model whose observed mean is not the best.
        best = next(iter(self.empirical_risks.values())) == self.empirical_risks[self.winner]
        doubt = "be told apart from it" if best else "be shown to be worse"
        return f"{won}, but {count(len(self.ties), 'other')} cannot {doubt}."

    def standings(self) -> list[tuple[Any, float, str]]:
        """Each model, best first, with its observed mean and "winner", "tied" or "worse"."""
        status = dict.fromkeys(self.ties, "tied") | {self.winner: "winner"}
        others = "tied" if self.winner is None else "worse"
        return [(name, mean, status.get(name, others)) for name, mean in self.empirical_risks.items()]

    def summary(self) -> str:
        """The choice, the comparison and the winner's certificate in full, on several lines."""
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        """The lines of :meth:`summary`."""
        comparison = [str(self.comparison)] if self.comparison else []
        sentence, *rest = self.certificate.lines()
        return [self.headline(), sentence, *comparison, *rest]

    def to_dict(self) -> dict[str, Any]:
        """The sentence and the fields as JSON values."""
        return to_json({"statement": str(self), **vars(self)})
