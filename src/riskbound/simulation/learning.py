"""Experiments that train an estimator many times: where its error comes from, and whether it goes away."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Unpack

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning

from riskbound.arrays import Array
from riskbound.complexity.samples import check_count
from riskbound.plots import experiments as pictures
from riskbound.simulation.classes import ClassDistribution
from riskbound.simulation.distribution import Distribution
from riskbound.simulation.repeats import RunOptions, repeat, sample_sizes
from riskbound.simulation.result import Result

_TIGHT_TOL = 1e-8
_MANY_ITERATIONS = 2000


def decompose(
    estimator: Any,
    distribution: Distribution,
    n: int | Sequence[int],
    vary: Mapping[str, Sequence[Any]] | None = None,
    *,
    best_in_class: Any = None,
    converged: Mapping[str, Any] | None = None,
    repeats: int = 20,
    draws: int = 20_000,
    reference_size: int | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Split an estimator's excess risk R − R* into approximation, estimation and optimisation error.

    Approximation is the best risk in the class less R*. Estimation is the mean risk of a fully converged fit
    less that best. Optimisation is the mean risk of the fit as configured less that of the converged one; it
    is negative where stopping early helps.

    Parameters
    ----------
    estimator : scikit-learn estimator
    distribution : Distribution
    n : int or sequence of int
        The sizes of the training samples.
    vary : dict, optional
        One parameter and its values, such as ``{"max_depth": [1, 2, 4]}``. It needs a single ``n``.
    best_in_class : float, fitted model, or a list of them with one for each value in ``vary``, optional
        By default it is estimated from above: the least risk of any fit, one on a large sample included.
    converged : dict, optional
        Parameters that make the optimiser finish. By default each ``tol`` is tightened, and ``max_iter`` is
        raised if the fit then warns. An estimator without ``tol`` counts as converged.
    repeats : int, default=20
    draws : int, default=20000
        Inputs for each risk that has no closed form.
    reference_size : int, optional
        The size of that large sample: by default ten times the largest ``n``, and at least 30,000.
    n_jobs, random_state, progress
        As in every experiment: joblib workers, the seed (0), and whether to show a bar.

    Returns
    -------
    Result
        Columns ``n`` or the varied parameter, ``approximation``, ``estimation``, ``optimisation``, their sum
        ``excess``, its ``standard_error`` over the repeats, ``bayes_risk`` and ``best_is`` ("given" or
        "estimated").
    """
    sizes = sample_sizes(n)
    axis, candidates = _candidates(estimator, sizes, vary)
    study = _Study(distribution, draws, converged)
    measured = study.run(study.both_fits, candidates, sizes, repeats, options)
    risks, finished = measured[..., 0], measured[..., 1].mean(axis=1)
    best, note = study.best(best_in_class, candidates, sizes, measured, reference_size, options)
    bayes = distribution.bayes_risk(draws)
    columns = {
        "approximation": best - bayes.value,
        "estimation": finished - best,
        "optimisation": risks.mean(axis=1) - finished,
        "excess": risks.mean(axis=1) - bayes.value,
        "standard_error": _standard_error(risks),
        "bayes_risk": bayes.value,
        "best_is": "estimated" if best_in_class is None else "given",
    }
    table = pl.DataFrame(axis | columns)
    return Result(table, f"Bayes risk: {bayes}. {note}", risks - bayes.value, pictures.decomposition)


def consistency(
    estimator: Any,
    distribution: Distribution,
    n: Sequence[int] = (10, 30, 100, 300, 1000),
    *,
    best_in_class: Any = None,
    repeats: int = 20,
    draws: int = 20_000,
    reference_size: int | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """Follow the true and the training risk as n grows. A consistent learner takes both to the best in class.

    The parameters are those of `decompose`.

    Returns
    -------
    Result
        Columns ``n``, the means ``risk`` and ``empirical_risk``, the standard error of each,
        ``best_in_class``, ``bayes_risk`` and ``best_is``.
    """
    sizes, study = sample_sizes(n), _Study(distribution, draws, None)
    measured = study.run(study.both_risks, [estimator], sizes, repeats, options)
    risks, empirical = measured[..., 0], measured[..., 1]
    best, note = study.best(best_in_class, [estimator], sizes, risks, reference_size, options)
    bayes = distribution.bayes_risk(draws)
    columns = {
        "n": sizes,
        "risk": risks.mean(axis=1),
        "standard_error": _standard_error(risks),
        "empirical_risk": empirical.mean(axis=1),
        "empirical_standard_error": _standard_error(empirical),
        "best_in_class": best,
        "bayes_risk": bayes.value,
        "best_is": "estimated" if best_in_class is None else "given",
    }
    return Result(pl.DataFrame(columns), f"Bayes risk: {bayes}. {note}", risks, pictures.consistency)


def seeded(estimator: Any, rng: np.random.Generator) -> Any:
    """A fresh copy in which each ``random_state`` that was left open comes from ``rng``."""
    if isinstance(estimator, type):
        raise ValueError(f"Pass an estimator, not its class: write {estimator.__name__}().")
    if not hasattr(estimator, "get_params"):
        raise ValueError(
            f"Give a scikit-learn estimator, with fit and predict; got {type(estimator).__name__}."
        )
    seed = int(rng.integers(2**31))
    unset = [name for name, value in _named(estimator, "random_state").items() if value is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


@dataclass(frozen=True)
class _Study:
    """The fits behind both experiments. A setting is an estimator and a sample size."""

    distribution: Distribution
    draws: int
    converged: Mapping[str, Any] | None

    def run(
        self, task: Any, candidates: list[Any], sizes: list[int], repeats: int, options: RunOptions
    ) -> Array:
        settings = [(candidate, size) for candidate in candidates for size in sizes]
        return repeat(partial(self._attempt, task), settings, check_count(repeats, "repeats"), **options)

    def both_risks(self, estimator: Any, X: Array, y: Array) -> tuple[float, float]:
        model = estimator.fit(X, y)
        return self._risk(model), self.distribution.empirical_risk(model, X, y)

    def both_fits(self, estimator: Any, X: Array, y: Array) -> tuple[float, float]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # an unfinished fit is what is measured here
            risk = self._risk(clone(estimator).fit(X, y))
        return risk, self.finished_fit(estimator, X, y) if self._finishing(estimator) else risk

    def finished_fit(self, estimator: Any, X: Array, y: Array) -> float:
        estimator.set_params(**self._finishing(estimator))
        limits = {} if self.converged is not None else _named(estimator, "max_iter")
        more = {
            name: _MANY_ITERATIONS for name, limit in limits.items() if 0 < (limit or 0) < _MANY_ITERATIONS
        }
        with warnings.catch_warnings():
            warnings.simplefilter("error" if more else "ignore", ConvergenceWarning)
            try:
                return self._risk(estimator.fit(X, y))
            except ConvergenceWarning:
                warnings.simplefilter("ignore", ConvergenceWarning)
                return self._risk(clone(estimator).set_params(**more).fit(X, y))

    def best(
        self,
        given: Any,
        candidates: list[Any],
        sizes: list[int],
        seen: Array,
        reference_size: int | None,
        options: RunOptions,
    ) -> tuple[Array, str]:
        """The best risk in class for each setting, and a sentence on where it came from."""
        if given is not None:
            members = (
                list(given) if isinstance(given, list | tuple | np.ndarray) else [given] * len(candidates)
            )
            if len(members) != len(candidates):
                raise ValueError(f"best_in_class has {len(members)} entries for {len(candidates)} classes.")
            risks = [float(best) if hasattr(best, "__float__") else self._risk(best) for best in members]
            return np.repeat(risks, len(sizes)), "The best risk in class was given."
        size = max(30_000, 10 * sizes[-1]) if reference_size is None else reference_size
        reference = self.run(self.finished_fit, candidates, sample_sizes(size), 1, options)[:, 0]
        least = np.minimum(reference, seen.reshape(len(candidates), -1).min(axis=1))
        note = (
            f"The best risk in class is only estimated, from above: it is the least risk of any fit, "
            f"one on {size:,} rows included."
        )
        return np.repeat(least, len(sizes)), note

    def _attempt(self, task: Any, setting: tuple[Any, int], rng: np.random.Generator) -> Any:
        estimator = seeded(setting[0], rng)
        X, y = self.distribution.sample(setting[1], rng)
        if isinstance(self.distribution, ClassDistribution) and (y == y[0]).all():
            estimator = DummyClassifier()  # many classifiers refuse one class, and the answer is plain
        return task(estimator, X, y)

    def _finishing(self, estimator: Any) -> Mapping[str, Any]:
        if self.converged is not None and not isinstance(estimator, DummyClassifier):
            return self.converged
        return {name: min(tol or np.inf, _TIGHT_TOL) for name, tol in _named(estimator, "tol").items()}

    def _risk(self, model: Any) -> float:
        return self.distribution.risk(model, self.draws).value


def _candidates(
    estimator: Any, sizes: list[int], vary: Mapping[str, Sequence[Any]] | None
) -> tuple[dict[str, Any], list[Any]]:
    """The table's first column, and the estimator for each value of the varied parameter."""
    if vary is None:
        return {"n": sizes}, [estimator]
    if not isinstance(vary, Mapping) or len(vary) != 1 or len(sizes) != 1:
        raise ValueError(
            "Vary either n, or one parameter at a single n, as in vary={'max_depth': [1, 2, 4]}."
        )
    ((name, values),) = vary.items()
    if len(values) == 0:
        raise ValueError(f"Give at least one value for {name!r}.")
    column = np.array(values) if all(isinstance(value, Real) for value in values) else list(map(str, values))
    return {name: column}, [clone(estimator).set_params(**{name: value}) for value in values]


def _named(estimator: Any, name: str) -> dict[str, Any]:
    """The parameters of this name, those of nested estimators included."""
    return {key: value for key, value in estimator.get_params().items() if key.rpartition("__")[2] == name}


def _standard_error(values: Array) -> Array:
    repeats = values.shape[1]
    return values.std(axis=1, ddof=1) / np.sqrt(repeats) if repeats > 1 else np.full(len(values), np.nan)
