"""Choosing among linear models, kernels and trees, on held-out training rows."""

from dataclasses import dataclass, replace

from riskbound.estimators.training import Recipe
from riskbound.estimators.tuning import Trial, tune
from riskbound.estimators.validation import Validation
from riskbound.spaces import Kernel, Linear, Trees


@dataclass(frozen=True)
class Candidate:
    """How one candidate did in the search.

    Attributes
    ----------
    space : {"linear", "kernel", "trees"}
    settings : str
        Its best settings, in words.
    risk : float
        Its ``measure`` on the held-out training rows. This guides the choice, and certifies nothing.
    measure : {"error", "cost", "loss"}
    outcome : {"chosen", "beaten", "dropped early"}
    """

    space: str
    settings: str
    risk: float
    measure: str
    outcome: str


def search(recipe: Recipe, validation: Validation, alpha_is_free: bool) -> tuple[Trial, list[Candidate]]:
    """The best trial, and a record of each candidate."""
    recipes = {
        type(s).__name__.lower(): replace(recipe, space=s)
        for s in (Linear(), Kernel(n_landmarks=200), Trees())
    }
    loss = validation.targets.loss
    trials = {name: tune(r, validation, alpha_is_free) for name, r in recipes.items() if not r.obstacle(loss)}
    best = min(trials.values(), key=lambda trial: trial.score.merit)
    measure = validation.targets.measure
    return best, [
        Candidate(
            name, f"alpha {t.recipe.alpha:.2g}", t.score.risk, measure, "chosen" if t is best else "beaten"
        )
        for name, t in trials.items()
    ]
