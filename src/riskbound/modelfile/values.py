"""A model's state as JSON, with its arrays set apart.

A JSON object whose only key starts with "$" stands for a value that JSON lacks.
"""

import datetime
import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

# The only classes that a file can name, and the modules that define them.
CLASSES = {
    "CertifiedModel": "riskbound.estimators.certified",
    "ERMClassifier": "riskbound.estimators.classifier",
    "ERMRegressor": "riskbound.estimators.regressor",
    "ExactClassifier": "riskbound.complexity.exact",
    "SRMClassifier": "riskbound.estimators.structural",
    "TableEncoder": "riskbound.tables.encoder",
}
ARRAY_KINDS = "biufUM"


def to_json(value: Any, store: Callable[[np.ndarray], str]) -> Any:
    """The value as JSON values. `store` keeps an array, and returns the name under which to find it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [to_json(item, store) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": to_json(list(value), store)}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: to_json(item, store) for key, item in value.items()}
        return {"$pairs": to_json([list(pair) for pair in value.items()], store)}
    if isinstance(value, np.ndarray) and value.dtype.kind in ARRAY_KINDS:
        return {"$array": store(value)}
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return {"$labels": to_json(value.tolist(), store)}
    if isinstance(value, datetime.date):
        return {"$datetime" if isinstance(value, datetime.datetime) else "$date": value.isoformat()}
    name = type(value).__name__
    if CLASSES.get(name) != type(value).__module__:
        raise ValueError(
            f"A model file cannot hold a {name}. It holds riskbound's own estimators, alone or in a "
            "CertifiedModel. Save other models with their own library's tools."
        )
    return {"$object": [name, to_json(value.state(), store)]}


def from_json(value: Any, fetch: Callable[[str], np.ndarray]) -> Any:
    """The inverse of `to_json`."""
    if isinstance(value, list):
        return [from_json(item, fetch) for item in value]
    if not isinstance(value, dict):
        return value
    contents = {key: from_json(item, fetch) for key, item in value.items()}
    if not any(key.startswith("$") for key in contents):
        return contents
    ((tag, content),) = contents.items()
    return fetch(content) if tag == "$array" else _BUILDERS[tag](content)


def _build_object(content: list[Any]) -> Any:
    name, state = content
    if name not in CLASSES:
        raise ValueError(f"it names an unknown kind of model, {name!r}")
    return getattr(importlib.import_module(CLASSES[name]), name).from_state(state)


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "$float": float,
    "$tuple": tuple,
    "$pairs": dict,
    "$labels": lambda items: np.fromiter(items, dtype=object),
    "$date": datetime.date.fromisoformat,
    "$datetime": datetime.datetime.fromisoformat,
    "$object": _build_object,
}
