"""Any data frame in, a matrix of features out."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .choices import choose_specs
from .columns import ColumnParser
from .features import SPECS, Entries, Slot, Sparse, Spec, Words
from .frames import Frame
from .names import find_columns, quoted
from .summaries import Summary, summarise

_BLOCK_CELLS = 2**16


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn the columns of a data frame into numeric features.

    Numbers stay as they are, and missing ones become the training mean, with an indicator. Categories become
    indicators, dates a trend and calendar indicators, and free text word features. Identifiers and empty
    columns are set aside. Every choice is made in `fit`, from its rows alone and without the target.

    `transform` finds columns by name, in any order and letter case, and ignores those that it does not need.

    Parameters
    ----------
    sparse_output : bool or "auto", default="auto"
        Whether to return a CSR matrix. "auto" does so when a dense array would be large and mostly zeros.

    Attributes
    ----------
    feature_kinds_ : ndarray of str
        "number", "indicator" or "word" for each feature. Only numbers need rescaling.
    feature_sources_ : ndarray of str
        The input column of each feature.
    column_types_ : dict
        "number", "text" or "date" for each column that `transform` needs, as `read_table` takes them.
    set_aside_ : dict
        The reason for each column that gives no features.
    sparse_output_ : bool

    Examples
    --------
    >>> import polars as pl
    >>> encoder = TableEncoder().fit(pl.DataFrame({"age": [30, None, 50], "plan": ["a", "b", "a"]}))
    >>> encoder.get_feature_names_out().tolist()
    ['age', 'age is missing', 'plan = a', 'plan = b']
    """

    def __init__(self, sparse_output: bool | Literal["auto"] = "auto") -> None:
        self.sparse_output = sparse_output

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the features of each column. `y` is ignored."""
        frame = Frame(X)
        if not frame.rows or not frame.names:
            raise ValueError("The table is empty: it needs at least one row and one column of features.")
        return self.fit_summaries([summarise(frame.column(name)) for name in frame.names])

    def fit_summaries(self, summaries: list[Summary]) -> Self:
        """Like `fit`, from a summary of each column of the training rows."""
        if self.sparse_output not in (True, False, "auto"):
            raise ValueError(f"sparse_output must be True, False or 'auto', not {self.sparse_output!r}.")
        specs, set_aside = choose_specs(summaries)
        if not specs:
            reasons = "; ".join(f"{quoted(name)}: {why}" for name, why in list(set_aside.items())[:8])
            raise ValueError(
                f"No column is left to learn from ({reasons}). Add columns that describe the rows."
            )
        self._adopt(specs, set_aside, [summary.name for summary in summaries])
        width = len(self.feature_kinds_)
        large = width > 500 or width * summaries[0].rows > 2**25
        wasteful = any(isinstance(s, Words | Sparse) for s in specs) or (large and width > 4 * len(specs))
        self.sparse_output_ = wasteful if self.sparse_output == "auto" else bool(self.sparse_output)
        return self

    def _adopt(self, specs: list[Spec], set_aside: dict[str, str], columns: list[str]) -> None:
        features = [spec.features() for spec in specs]
        widths = [len(group) for group in features]
        self._specs, self._starts = specs, np.cumsum([0, *widths[:-1]]).tolist()
        self.set_aside_ = set_aside
        self.column_types_ = {spec.column: spec.reads for spec in specs}
        self.feature_kinds_ = np.array([kind for group in features for _, kind in group])
        self.feature_sources_ = np.repeat(np.array(list(self.column_types_), dtype=object), widths)
        self.feature_names_in_ = np.array(columns, dtype=object)
        self.n_features_in_ = len(columns)

    def transform(self, X: Any) -> np.ndarray | sparse.csr_array:
        """The features of each row, as float64."""
        check_is_fitted(self)
        frame = Frame(X, self.feature_names_in_)
        slots, entries = [], []
        for start, encoded in zip(self._starts, self._encode(frame), strict=True):
            if isinstance(encoded, Entries):
                entries.append((start, encoded))
            else:
                slots += [(start, slot) for slot in encoded]
        shape = frame.rows, len(self.feature_kinds_)
        if not self.sparse_output_ and not entries:
            return _dense(slots, shape)
        matrix = _sparse(slots, entries, shape)
        return matrix if self.sparse_output_ else matrix.toarray()

    def _encode(self, frame: Frame) -> Iterator[list[Slot] | Entries]:
        parser = ColumnParser()
        for spec, name in zip(self._specs, find_columns(list(self.column_types_), frame.names), strict=True):
            column = frame.column(name)
            yield spec.encode(column if spec.reads == "text" else parser.parse(column, spec.reads))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A readable name for each feature."""
        check_is_fitted(self)
        return np.array([name for spec in self._specs for name, _ in spec.features()], dtype=object)

    def state(self) -> dict[str, Any]:
        """The fitted encoder as JSON values."""
        check_is_fitted(self)
        kinds = {spec: kind for kind, spec in SPECS.items()}
        return {
            "inputs": self.feature_names_in_.tolist(),
            "columns": [
                {"as": kinds[type(spec)]} | {field.name: getattr(spec, field.name) for field in fields(spec)}
                for spec in self._specs
            ],
            "set_aside": self.set_aside_,
            "sparse_output": self.sparse_output_,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild a fitted encoder from `state()`."""
        encoder = cls()
        specs = [SPECS[c["as"]](**{k: v for k, v in c.items() if k != "as"}) for c in state["columns"]]
        encoder._adopt(specs, dict(state["set_aside"]), state["inputs"])
        encoder.sparse_output_ = bool(state["sparse_output"])
        return encoder

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _dense(slots: list[tuple[int, Slot]], shape: tuple[int, int]) -> np.ndarray:
    matrix = np.zeros(shape)
    # Filling a few rows at a time keeps the writes, which go down columns, in the cache.
    step = max(1024, _BLOCK_CELLS // shape[1])
    for first in range(0, shape[0], step):
        block, rows = matrix[first : first + step], slice(first, first + step)
        row_starts = np.arange(0, block.size, shape[1])
        for start, (offsets, values) in slots:
            if isinstance(offsets, int):
                block[:, start + offsets] = values[rows]  # type: ignore[index]
            else:
                part = offsets[rows]
                block.ravel()[(row_starts + part)[part >= 0] + start] = values
    return matrix


def _sparse(
    slots: list[tuple[int, Slot]], entries: list[tuple[int, Entries]], shape: tuple[int, int]
) -> sparse.csr_array:
    index_type = np.int32 if max(shape[0] * len(slots), *shape) < 2**31 else np.int64
    indices = np.empty((len(slots), shape[0]), index_type)
    data = np.empty(indices.shape)
    for place, (start, (offsets, values)) in enumerate(slots):
        indices[place] = start + np.maximum(offsets, 0)
        data[place] = values * (offsets >= 0)
    row_starts = np.arange(shape[0] + 1, dtype=index_type) * len(slots)
    matrix = sparse.csr_array((data.T.ravel(), indices.T.ravel(), row_starts), shape)
    matrix.eliminate_zeros()
    for start, (rows, offsets, values) in entries:
        places = rows.astype(index_type), start + offsets.astype(index_type)
        matrix = matrix + sparse.csr_array((values, places), shape)
    return matrix
