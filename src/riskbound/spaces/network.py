"""A small multilayer network, trained by Adam on any loss."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from riskbound.arrays import Array
from riskbound.losses.terms import Terms
from riskbound.penalties import NormPenalty
from riskbound.spaces.base import Descent, Matrix, NonlinearSpace, check_count, check_positive, in_blocks
from riskbound.spaces.scaling import Scaling

_BATCH = 256
_FEWEST_STEPS, _USUAL_EPOCHS = 1000, 40
_MOMENTUM, _MEMORY = 0.9, 0.99


class Network(NonlinearSpace):
    """Layers of rectified linear units on standardised columns, with a linear output.

    The penalty applies to the weights and not to the biases. It is measured against the risk of the best
    constant, so that ``alpha`` means the same in any unit of the target. The problem is not convex.

    Parameters
    ----------
    hidden : sequence of int
        The width of each hidden layer.
    n_steps : int, optional
        Steps on batches of 256 rows. By default enough for 40 passes over the rows, and at least 1,000.
    learning_rate : float
        Adam's first step size, which falls to zero along a cosine.

    Attributes
    ----------
    weights_, biases_ : list of ndarray
        Each layer's (n_inputs, n_outputs) matrix, and its biases.
    centre_, spread_ : ndarray
        What is subtracted from the columns, and what they are divided by.
    """

    engine = "Adam"
    learned = ("weights", "biases", "centre", "spread", "n_steps")

    def __init__(
        self, hidden: Sequence[int] = (64, 64), n_steps: int | None = None, learning_rate: float = 0.01
    ) -> None:
        self.hidden = hidden
        self.n_steps = n_steps
        self.learning_rate = learning_rate

    def check(self) -> None:
        if np.ndim(self.hidden) != 1:
            raise ValueError(f"hidden must list each layer's width, such as (64, 64), not {self.hidden!r}.")
        for width in self.hidden:
            check_count("The width of a layer", width)
        if self.n_steps is not None:
            check_count("n_steps", self.n_steps)
        check_positive("learning_rate", self.learning_rate)

    def train(self, X: Matrix, descent: Descent) -> float:
        n_rows, terms, rng = X.shape[0], descent.terms, np.random.default_rng(descent.seed)
        # Unit variance would blow up the rare columns of sparse input.
        scaling = Scaling.of(
            X, np.full(n_rows, 1 / n_rows), columns=np.full(X.shape[1], not sparse.issparse(X))
        )
        self.centre_, self.spread_, scaled = scaling.centre, scaling.spread, scaling.apply(X)
        self.n_steps_ = self.n_steps or max(_FEWEST_STEPS, _USUAL_EPOCHS * n_rows // _BATCH)
        risk, unit = _natural_sizes(terms, descent.start())
        self._initialise([X.shape[1], *self.hidden, terms.n_outputs], rng)
        self.biases_[-1] += descent.constant / unit
        adams = [_Adam(layer, descent.penalty) for layer in self.weights_]
        adams += [_Adam(bias, NormPenalty()) for bias in self.biases_]
        for step in range(self.n_steps_):
            rows = rng.choice(n_rows, min(_BATCH, n_rows), replace=False)
            inputs, batch = self._forward(scaled[rows]), terms.take(rows)
            pull = batch.gradient(batch.evaluate(unit * inputs.pop().T)[1]).T
            gradients = self._backward(inputs, pull * (unit / risk * n_rows / len(rows)))
            rate = self.learning_rate * (1 + math.cos(math.pi * step / self.n_steps_)) / 2
            for adam, gradient in zip(adams, gradients, strict=True):
                adam.step(gradient, rate)
        self.weights_[-1] *= unit
        self.biases_[-1] *= unit
        return float(terms.evaluate(self.scores(X).T)[0].sum())

    def scores(self, X: Matrix) -> Array:
        scaling, width = Scaling(self.centre_, self.spread_), max(len(bias) for bias in self.biases_)
        return in_blocks(lambda rows: self._forward(scaling.apply(rows))[-1], X, width)

    def _initialise(self, widths: list[int], rng: np.random.Generator) -> None:
        self.weights_ = [rng.normal(0, shape[0] ** -0.5, shape) for shape in pairwise(widths)]
        self.biases_ = [rng.uniform(-0.5, 0.5, width) for width in widths[1:]]
        self.weights_[-1][:] = self.biases_[-1][:] = 0.0

    def _forward(self, X: Matrix) -> list[Array]:
        """The input of each layer, and then the scores."""
        values = [X]
        for layer, bias in zip(self.weights_[:-1], self.biases_[:-1], strict=True):
            values.append(np.maximum(values[-1] @ layer + bias, 0.0))
        return [*values, values[-1] @ self.weights_[-1] + self.biases_[-1]]

    def _backward(self, inputs: list[Array], pull: Array) -> list[Array]:
        """The gradient in each layer's weights, and then in each layer's biases."""
        pulls = [pull]
        for layer, values in zip(self.weights_[:0:-1], inputs[:0:-1], strict=True):
            pulls.insert(0, (pulls[0] @ layer.T) * (values > 0))
        weights = [values.T @ pull for values, pull in zip(inputs, pulls, strict=True)]
        return weights + [pull.sum(axis=0) for pull in pulls]


class _Adam:
    """Adam's steps on one array, each followed by the penalty's proximal step in the same metric."""

    def __init__(self, parameters: Array, penalty: NormPenalty) -> None:
        self.parameters, self.penalty = parameters, penalty
        self.mean, self.square = np.zeros((2, *parameters.shape))
        self.count = 0

    def step(self, gradient: Array, rate: float) -> None:
        self.count += 1
        self.mean += (gradient - self.mean) * ((1 - _MOMENTUM) / (1 - _MOMENTUM**self.count))
        self.square += (gradient**2 - self.square) * ((1 - _MEMORY) / (1 - _MEMORY**self.count))
        # The floor stops the penalty from wiping out weights that have had no gradient yet.
        size = rate / (np.sqrt(self.square) + 1e-4)
        self.parameters[...] = self.penalty.prox(self.parameters - size * self.mean, size)


def _natural_sizes(terms: Terms, scores: Array) -> tuple[float, float]:
    """The risk at these scores, and the change in score that would remove it at its present slope."""
    values, slopes = terms.evaluate(scores)
    risk, steepness = float(values.sum()), float(np.abs(terms.gradient(slopes)).sum())
    return (risk, risk / steepness) if risk > 0 and steepness > 0 else (1.0, 1.0)
