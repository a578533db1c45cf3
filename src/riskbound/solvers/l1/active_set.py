"""The exact minimiser of a quadratic plus an L1 norm, by an active set with Cholesky updates.

Once the non-zero variables and their signs are known, the minimiser solves a linear system. Variables that
violate optimality join in blocks, those that change sign leave, and the system's factor follows them.
"""

import numpy as np
from scipy.linalg import lapack

from riskbound.arrays import Array

_MAX_ROUNDS = 500
_VIOLATION = 1 + 1e-9  # keeps out the duplicates of an active column
_FEWEST_JOINING = 10
_REFACTORED = 40  # for so few members, a new factor is cheaper than an update
_JITTER = 1e-12  # of the diagonal, so that collinear columns can be factored


class Factor:
    """The upper Cholesky factor of a matrix's block of ``members``, in the order in which they joined."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix
        self.members = np.arange(0)
        self.upper = np.empty(matrix.shape, order="F")  # LAPACK reads its leading columns in place

    def clear(self) -> None:
        self.members = self.members[:0]

    def append(self, new: Array) -> None:
        """Add members. Any that would make the block singular are damped until they do not."""
        if len(self.members) + len(new) <= _REFACTORED:
            new = np.concatenate([self.members, new])
            self.clear()
        old, rows = len(self.members), self.matrix.take(new, axis=0)
        size = old + len(new)
        corner = rows.take(new, axis=1).T
        if old:
            side = lapack.dtrtrs(self.upper[:, :old], rows.take(self.members, axis=1).T, trans=1)[0]
            self.upper[:old, old:size] = side
            corner -= side.T @ side
        factor, failed = lapack.dpotrf(corner)
        damping = _JITTER
        while failed:
            damping *= 100
            if damping > 1e6:
                raise ValueError("The squares of some values in X overflow. Rescale the columns.")
            factor, failed = lapack.dpotrf(corner + np.diag(damping * self.matrix[new, new]))
        self.upper[old:size, old:size] = factor
        self.members = np.concatenate([self.members, new])

    def remove(self, leaving: Array) -> None:
        """Drop the members marked in ``leaving``. Only the part after the first of them changes."""
        first, size = int(leaving.argmax()), len(self.members)
        self.members = self.members[~leaving]
        if first == len(self.members):
            return
        if len(self.members) <= _REFACTORED:
            self.append(self.members[:0])
            return
        later = first + np.flatnonzero(~leaving[first:])
        columns, end = self.upper.T[later, :size], first + len(later)
        self.upper[:first, first:end] = columns[:, :first].T
        # Entries below the diagonal are never written, so they must be masked.
        gone = np.flatnonzero(leaving)
        dropped = np.where(gone < later[:, None], columns.take(gone, axis=1), 0.0).T
        block = min(len(later), 16)
        self.upper[first:end, first:end] = lapack.dtpqrt(
            0, block, columns.take(later, axis=1).T, dropped, overwrite_a=True, overwrite_b=True
        )[0]

    def solve(self, vector: Array) -> Array:
        if not len(vector):
            return vector
        upper = self.upper[:, : len(vector)]
        return lapack.dtrtrs(upper, lapack.dtrtrs(upper, vector, trans=1)[0], overwrite_b=True)[0]


class ActiveSet:
    """A quadratic model with an explicit Hessian, whose factor is kept from one minimisation to the next."""

    stalled = False

    def __init__(self, hessian: Array) -> None:
        self.matrix = hessian
        self.diagonal = hessian.diagonal().copy()
        self.factor = Factor(hessian)
        self.ridge = self.scale = np.arange(0.0)

    def minimiser(self, start: Array, gradient: Array, l1: Array, ridge: Array, accuracy: float) -> Array:
        """See `models.Model`. It is exact, whatever the ``accuracy``."""
        self._set_ridge(ridge)
        x, pull, signs, cautious = start, gradient, np.sign(start) * (l1 > 0), False
        self._hold(x, l1)
        for round_ in range(_MAX_ROUNDS):
            size = len(self.factor.members)
            trial = self._best_on_face(x.copy(), pull.copy(), signs * l1, cautious)
            move = trial - x
            trial_pull = pull + self.matrix @ move
            if move @ (pull + trial_pull) / 2 + l1 @ (np.abs(trial) - np.abs(x)) < 0:
                x, pull = trial, trial_pull
            else:
                may_retry = not cautious and len(self.factor.members) < size
                self._hold(x, l1)
                if may_retry:
                    cautious, signs = True, np.sign(x)
                    continue
                if round_ and signs[x == 0].any():
                    break  # rounding error has the upper hand
            signs = np.sign(x)
            joining = self._violators(pull, l1)
            if not len(joining):
                break
            signs[joining] = -np.sign(pull[joining])
            self.factor.append(joining)
        return x

    def _set_ridge(self, ridge: Array) -> None:
        if not np.array_equal(ridge, self.ridge):
            diagonal = (self.diagonal + ridge) * (1 + _JITTER)
            diagonal[diagonal < 1e-290] = _JITTER * diagonal.max(initial=_JITTER)
            np.fill_diagonal(self.matrix, diagonal)
            self.ridge, self.scale = ridge, np.sqrt(diagonal)
            self.factor.clear()

    def _hold(self, x: Array, l1: Array) -> None:
        """Make the members the variables that are non-zero or unpenalised."""
        factor, wanted = self.factor, (x != 0) | (l1 == 0)
        kept = wanted[factor.members]
        if not kept.all():
            factor.remove(~kept)
        if np.count_nonzero(wanted) > len(factor.members):
            wanted[factor.members] = False
            new = wanted.nonzero()[0]
            if len(new) > _REFACTORED:  # small ones are likeliest to leave, which is cheapest from the end
                new = new[np.argsort(np.where(l1 > 0, -np.abs(x) * self.scale, -np.inf)[new])]
            factor.append(new)

    def _violators(self, pull: Array, l1: Array) -> Array:
        excess = np.abs(pull) - _VIOLATION * l1
        excess[self.factor.members] = 0.0
        violators = (excess > 0).nonzero()[0]
        if len(violators) <= _FEWEST_JOINING:
            return violators
        most = max(_FEWEST_JOINING, len(self.factor.members) // 3)
        return violators[np.argsort(-excess[violators] / self.scale[violators])[:most]]

    def _best_on_face(self, x: Array, pull: Array, tilt: Array, cautious: bool) -> Array:
        """The minimiser over the members, once those whose sign would cross their ``tilt`` have left.

        Dropping them all at once usually lowers the model. The ``cautious`` way stops at each, and must.
        """
        factor = self.factor
        while True:
            members = factor.members
            now, slope = x[members], tilt[members]
            residual = pull[members] + slope
            target = now - factor.solve(residual)
            leaving = target * np.sign(slope) < 0
            if not leaving.any():
                x[members] = target
                return x
            if cautious:
                shares = now[leaving] / (now[leaving] - target[leaving])
                share = shares.min()
                leaving[leaving] = shares <= share
                x[members] += share * (target - now)
                pull[members] -= share * residual
            gone = members[leaving]
            pull -= x[gone] @ self.matrix[gone]
            x[gone] = 0.0
            factor.remove(leaving)
