"""What every loss shares: parameters that scikit-learn can search, and a few declared facts."""

import inspect
import math
from typing import Any, Self


class Loss:
    """The base of all losses. A loss is never negative, and never sees the input matrix.

    Attributes
    ----------
    convex : bool
        Undeclared means no, so that no gap is claimed by accident.
    smooth : bool
        Whether the derivative is continuous.
    attains_minimum : bool
        False where the loss only tends to its infimum, so that separable data have no minimiser.
    shift_invariant : bool
        Whether adding one number to all of a row's scores changes nothing.
    """

    convex: bool = False
    smooth: bool = True
    attains_minimum: bool = True
    shift_invariant: bool = False

    @property
    def has_conjugate(self) -> bool:
        """Whether the convex conjugate is known, which a proven gap needs."""
        return False

    @property
    def proper(self) -> bool:
        """Whether scores turn into class probabilities through a link."""
        return False

    @property
    def corner_width(self) -> float:
        """Change in the argument per unit change in slope, at the sharpest corner: 0 at a kink."""
        return math.inf if self.smooth else 0.0

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as in scikit-learn."""
        params = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        nested = {name: value for name, value in params.items() if deep and isinstance(value, Loss)}
        for name, loss in nested.items():
            params |= {f"{name}__{key}": value for key, value in loss.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments in place, as in scikit-learn. New values are checked."""
        updated = self.get_params(deep=False)
        for key, value in sorted(params.items()):
            name, _, inner = key.partition("__")
            if name not in updated:
                raise ValueError(f"{self!r} has no parameter {name!r}; its parameters are {sorted(updated)}.")
            updated[name] = updated[name].set_params(**{inner: value}) if inner else value
        vars(self).update(vars(type(self)(**updated)))
        return self

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.get_params(deep=False).items())
        return f"{type(self).__name__}({arguments})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.get_params(deep=False) == other.get_params(deep=False)

    def __hash__(self) -> int:
        return hash(type(self))
