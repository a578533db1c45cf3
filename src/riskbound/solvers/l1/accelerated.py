"""Accelerated proximal gradients for a quadratic plus an L1 norm, where the Hessian is too large to hold."""

import numpy as np

from riskbound.arrays import Array
from riskbound.objective import Hessian

_MAX_PRODUCTS = 1000


class AcceleratedDescent:
    """A quadratic model known by its Hessian's products, so it suits any outputs and any shards."""

    stalled = False

    def __init__(self, hessian: Hessian) -> None:
        self.hessian = hessian
        diagonal = hessian.diagonal()
        self.shape, self.diagonal = diagonal.shape, diagonal.ravel()
        self.stiffness = 1.0  # the Hessian's largest multiple of its diagonal that has been met

    def minimiser(self, start: Array, gradient: Array, l1: Array, ridge: Array, accuracy: float) -> Array:
        """See `models.Model`."""
        metric = self.diagonal + ridge
        metric[metric < 1e-290] = metric.max() or 1.0
        x, pull, ahead, pull_ahead = start, gradient, start, gradient
        age = 0
        for _ in range(_MAX_PRODUCTS):
            step = 1 / (self.stiffness * metric)
            trial = ahead - step * pull_ahead
            trial -= np.clip(trial, -step * l1, step * l1)
            move = trial - ahead
            bent = self.hessian.times(move.reshape(self.shape)).ravel() + ridge * move
            length, bend = move @ (metric * move), move @ bent
            if bend > self.stiffness * length:
                self.stiffness = 1.2 * bend / length
                continue
            advance, trial_pull = trial - x, pull_ahead + bent
            age = 0 if move @ (metric * advance) < 0 else age + 1  # momentum restarts when it overshoots
            momentum = age / (age + 3)
            ahead, pull_ahead = trial + momentum * advance, trial_pull + momentum * (trial_pull - pull)
            x, pull = trial, trial_pull
            if np.abs(bent - move / step).max() <= accuracy:
                break
        return x
