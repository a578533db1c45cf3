"""Any data frame as polars columns."""

from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from ..arrays import refuse_collection
from .columns import as_text, simple_dtype
from .names import literal_name


class Frame:
    """A view of a data frame, or of a two-dimensional array, that converts only the columns asked for."""

    def __init__(self, data: Any, array_names: Any = None) -> None:
        refuse_collection(data, "X")
        if isinstance(data, pl.DataFrame):
            self._data: Any = data
            names, self.rows = data.columns, data.height
        elif nw.dependencies.is_into_dataframe(data):
            self._data = nw.from_native(data, eager_only=True)
            names, self.rows = self._data.columns, len(self._data)
        else:
            self._data = data if isinstance(data, np.ndarray) else np.asarray(data, dtype=object)
            if self._data.ndim != 2:
                raise ValueError(
                    f"Expected a data frame or a two-dimensional array, not this {type(data).__name__}."
                )
            self.rows = len(self._data)
            names = [f"x{index}" for index in range(self._data.shape[1])]
            if array_names is not None:
                if len(array_names) != len(names):
                    raise ValueError(
                        f"The array has {len(names)} columns, but the training table had {len(array_names)}. "
                        "Pass the same columns in the same order, or a data frame."
                    )
                names = list(array_names)
        self._keys: dict[str, Any] = {
            str(name): i if isinstance(self._data, np.ndarray) else name for i, name in enumerate(names)
        }
        self.names = list(self._keys)

    def column(self, name: str) -> pl.Series:
        key, name = self._keys[name], literal_name(name)
        if isinstance(self._data, pl.DataFrame):
            return simple_dtype(self._data.get_column(key).alias(name))
        if isinstance(self._data, np.ndarray):
            return simple_dtype(from_array(name, self._data[:, key]))
        return simple_dtype(_from_narwhals(name, self._data.get_column(key)))


def from_array(name: str, values: np.ndarray) -> pl.Series:
    if values.dtype.kind == "c":
        raise ValueError(f"Column {name!r} holds complex numbers. Split it into real columns.")
    if values.dtype.kind in "Mm":
        return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype != object:
        return pl.Series(name, values)
    items = [None if item is None or (isinstance(item, float) and item != item) else item for item in values]
    if all(item is None or isinstance(item, str) for item in items):
        return pl.Series(name, items, pl.String)
    if all(item is None or type(item) in (int, float) for item in items):
        return pl.Series(name, items, strict=False)
    # Mixed objects go through their text, like the cells of a file.
    return pl.Series(name, [None if item is None else str(item) for item in items], pl.String)


def _from_narwhals(name: str, series: Any) -> pl.Series:
    """Convert through NumPy, so that pandas users do not need pyarrow."""
    dtype = series.dtype
    if dtype == nw.Datetime and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    values = series.to_numpy()
    if values.dtype == object:
        values = np.where(series.is_null().to_numpy(), None, values)
    column = from_array(name, values)
    if dtype in (nw.Categorical, nw.Enum):
        return as_text(simple_dtype(column)).cast(pl.Categorical)
    return column
