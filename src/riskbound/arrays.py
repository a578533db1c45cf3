"""Names for the array types that the numerical code passes around, and a test for Dask's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rows = slice | NDArray[np.intp]


def is_collection(value: object) -> bool:
    """Whether a value is one of Dask's collections. This does not import Dask."""
    return type(value).__module__.startswith("dask.")


def refuse_collection(value: object, name: str) -> None:
    """Stop a Dask collection from being loaded into this process unasked."""
    if is_collection(value):
        raise ValueError(
            f"{name} is a Dask collection, which only ERMClassifier, ERMRegressor, CertifiedModel, certify "
            "and bound take. If it fits in memory, call its compute() first."
        )
