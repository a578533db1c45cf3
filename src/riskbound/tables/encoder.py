"""Any data frame in, a matrix of features out."""

from dataclasses import fields
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .choices import choose_specs
from .columns import ColumnParser
from .features import SPECS, Category, Entries, Slot, Sparse, Spec, Words
from .frames import Frame
from .matrices import assemble
from .names import find_columns, quoted
from .summaries import Summary, summarise
from .threads import map_in_threads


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
        return self.fit_summaries(map_in_threads(summarise, map(frame.column, frame.names), frame.rows))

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
        parser = ColumnParser()

        def encode(pair: tuple[Spec, str]) -> list[Slot] | Entries:
            spec, column = pair[0], frame.column(pair[1])
            return spec.encode(column if spec.reads == "text" else parser.parse(column, spec.reads))

        names = find_columns(list(self.column_types_), frame.names)
        parts = map_in_threads(encode, zip(self._specs, names, strict=True), frame.rows)
        return assemble(parts, self._starts, (frame.rows, len(self.feature_kinds_)), self.sparse_output_)

    def count_unknown(self, X: Any) -> dict[str, int]:
        """For each column of labels, how many rows have one that was unseen or rare in training."""
        check_is_fitted(self)
        frame = Frame(X, self.feature_names_in_)
        specs = [spec for spec in self._specs if isinstance(spec, Category)]
        pairs = zip(specs, find_columns([spec.column for spec in specs], frame.names), strict=True)
        return {spec.column: spec.count_unknown(frame.column(name)) for spec, name in pairs}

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
