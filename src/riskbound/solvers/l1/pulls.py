"""How hard a path's slopes pull on every column: the check on its proofs, and its guide ahead."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from riskbound.arrays import Array
from riskbound.designs import Design, SparseDesign
from riskbound.threads import parallel_map

_BLOCK_ENTRIES = 2**18
_BLOCK_COLUMNS = 5000
_SPARE_COLUMNS = 300
_FEWEST_SPARE = 20
_LEAST_DRIFT = 0.1


class Pulls:
    """The risk's ``gradient`` in every coefficient, at the L1 strength that the path has ``reached``.

    Attributes
    ----------
    rates : array
        How fast each column's pull has been falling, per unit of strength.
    excess : array
        The share by which each column that was left out pulled too hard, at worst.
    drift : float
        How much faster than its rate foretells a pull is expected to close on the strength. Misses raise it.
    """

    def __init__(self, design: Design, gradient: Array) -> None:
        self.design, self.gradient = replace(design, intercept=False), gradient
        self.reached, self.drift = float(np.abs(gradient).max()), _LEAST_DRIFT
        self.rates, self.excess = np.zeros((2, design.n_columns))
        self.blocks: list[Design] = []

    def candidates(self, wanted: Array, lowest: float) -> tuple[Array, float]:
        """The ``wanted`` columns and the likeliest others, and how near to ``lowest`` they should serve."""
        used = int(np.count_nonzero(wanted))
        if used + max(_SPARE_COLUMNS, used // 2) >= len(wanted) / 2:
            return np.arange(len(wanted)), lowest
        # Sparse columns come into use heaviest first, so spare ones cost little.
        most = used + max(_SPARE_COLUMNS, 2 * used if isinstance(self.design, SparseDesign) else used // 2)
        closing = np.maximum(1 - self.rates, 0.0) + self.drift
        room = np.maximum(self.reached - np.abs(self.gradient).max(axis=0), 0.0) / closing
        room = np.where(wanted, -np.inf, np.where(self.excess > 0, -self.excess, room))
        needed = int(np.count_nonzero(room <= max(self.reached - lowest, 0.0)))
        size = min(most, len(wanted) - 1, needed + used // 10 + _FEWEST_SPARE)
        order = np.argpartition(room, size)
        return np.sort(order[:size]), max(lowest, self.reached - room[order[size]])

    def check(self, slopes: Array, strength: float, inside: Array) -> Array:
        """For each fit, whether no column but those ``inside`` is pulled on harder than its L1 strength.

        ``slopes`` has a row for each fit and output, weighted, and divided by that fit's strength.
        The last fit's is ``strength``.
        """
        outputs, outside = len(self.gradient), np.ones(self.design.n_columns, bool)
        outside[inside] = False
        slopes = np.asfortranarray(slopes)  # as sparse products read them

        def check_block(index: int) -> tuple[Array, Array, Array]:
            pulls = self.blocks[index].correlate(slopes)
            gradient, sizes = strength * pulls[-outputs:], np.abs(pulls, out=pulls)
            if np.isnan(sizes.max()):  # the slopes overflowed, which proves nothing
                sizes[:] = np.finfo(float).max
            excess = (sizes.max(axis=0) - 1) * outside[self.runs[index]]
            return gradient, excess, sizes[:, excess > 0].max(axis=1, initial=0.0)

        gradients, excesses, strongest = zip(*parallel_map(check_block, range(self._n_blocks())), strict=True)
        self._advance(np.hstack(gradients), strength)
        self.excess = np.concatenate(excesses)
        failed = np.max(strongest, axis=0).reshape(-1, outputs).max(axis=1) > 1
        self.drift = min(2 * self.drift, 1.0) if failed.any() else max(0.85 * self.drift, _LEAST_DRIFT)
        return ~failed

    def _n_blocks(self) -> int:
        """Cut the design, on first use, into blocks whose pulls fit the cache."""
        if not self.blocks:
            columns, large = self.design.n_columns, self.design.entries.size > _BLOCK_ENTRIES
            count = 2 * math.ceil(columns / (2 * _BLOCK_COLUMNS)) if large else 1
            self.runs = [slice(*run) for run in pairwise(columns * i // count for i in range(count + 1))]
            self.blocks = [self.design.columns(run) for run in self.runs]
        return len(self.blocks)

    def _advance(self, gradient: Array, strength: float) -> None:
        if strength < self.reached:
            falls = np.sign(gradient) * (self.gradient - gradient) / (self.reached - strength)
            strongest = 0 if len(falls) == 1 else (np.abs(gradient).argmax(axis=0), np.arange(falls.shape[1]))
            self.rates = falls[strongest]
        self.gradient, self.reached = gradient, strength
