"""The names of the built-in spaces, in arguments and in model files."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from scipy import sparse

from riskbound.spaces.adaptive import AdaptiveKernel
from riskbound.spaces.base import Space
from riskbound.spaces.features import FeatureMap, Linear, Polynomial
from riskbound.spaces.kernel import Kernel
from riskbound.spaces.network import Network
from riskbound.spaces.radial import RBFNetwork
from riskbound.spaces.trees import Trees

_KINDS: dict[str, type[Space]] = {
    "linear": Linear,
    "polynomial": Polynomial,
    "kernel": Kernel,
    "adaptive_kernel": AdaptiveKernel,
    "rbf_network": RBFNetwork,
    "network": Network,
    "trees": Trees,
}
SPACES: dict[str, Callable[[], Space]] = {
    **_KINDS,
    "rbf": Kernel,
    "laplacian": partial(Kernel, "laplacian"),
    "polynomial_kernel": partial(Kernel, "polynomial"),
}


def named_space(space: object) -> Space:
    """A checked space of the caller's own, from a name, a space, a transformer or a function."""
    if isinstance(space, str) and space in SPACES:
        chosen = SPACES[space]()
    elif isinstance(space, Space):
        chosen = copy.copy(space)
    elif not isinstance(space, type) and (hasattr(space, "transform") or callable(space)):
        chosen = FeatureMap(space)
    else:
        raise ValueError(
            f"{space!r} is not a space. Choose one of auto, {', '.join(SPACES)}, or pass an object "
            "from riskbound.spaces, a transformer or a function."
        )
    chosen.check()
    return chosen


def space_state(space: Space, fitted: bool = True) -> dict[str, Any]:
    """A built-in space as JSON values and arrays."""
    names = {kind: name for name, kind in _KINDS.items()}
    params = space.get_params(deep=False)
    if type(space) not in names or any(callable(value) for value in params.values()):
        raise ValueError(
            f"{space!r} holds your own code, and a model file never does. Use a built-in space, or compute "
            "the features before fitting."
        )
    learned = {name: _packed(getattr(space, f"{name}_")) for name in space.learned if fitted}
    return {"name": names[type(space)], "params": params, "learned": learned}


def space_from_state(state: dict[str, Any]) -> Space:
    """The inverse of `space_state`."""
    space = _KINDS[state["name"]](**state["params"])
    for name in space.learned if state["learned"] else ():
        setattr(space, f"{name}_", _unpacked(state["learned"][name]))
    return space


def _packed(value: Any) -> Any:
    if not sparse.issparse(value):
        return value
    return {"data": value.data, "indices": value.indices, "indptr": value.indptr, "shape": list(value.shape)}


def _unpacked(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    matrix = sparse.csr_array((value["data"], value["indices"], value["indptr"]), tuple(value["shape"]))
    matrix.check_format()
    return matrix
