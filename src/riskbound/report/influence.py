"""What drives a model: how much its output moves when one input is shuffled among the rows."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from ..inequalities.tools import Floats
from ..tables.formats import is_sparse

_MOST_ROWS, _MOST_INPUTS = 1000, 60


def influence(learner: Any, X: pl.DataFrame) -> dict[str, float]:
    """For each input, greatest first, the change in the scores as a share of that from shuffling all of them.

    An input is a column, or one word of a text column. Changes are root mean squares, so in a linear model
    they are proportional to the coefficient times the input's standard deviation.
    """
    encoder, scaling, rng = learner.encoder_, learner.scaling_, np.random.default_rng(0)
    features = encoder.transform(X[rng.permutation(X.height)[:_MOST_ROWS]])
    # The rows are in random order, so moving them along by one is a shuffle that leaves none in place.
    shuffled = np.roll(np.arange(features.shape[0]), 1)

    def scores_of(matrix: Any) -> Floats:
        return learner.space_.scores(matrix if scaling is None else scaling.apply(matrix))

    scores, moves = scores_of(features), features[shuffled] - features
    everything = np.linalg.norm(scores[shuffled] - scores)
    if not everything:
        return {}
    in_sparse_column = np.isin(encoder.feature_sources_, [column.name for column in X if is_sparse(column)])
    alone = (encoder.feature_kinds_ == "word") | in_sparse_column
    inputs = np.where(alone, encoder.get_feature_names_out(), encoder.feature_sources_)
    changes = {}
    for name in _likeliest(inputs, moves, scores[shuffled] - scores):
        changed = features + moves @ sparse.diags_array(inputs == name, dtype=float)
        changes[str(name)] = float(np.linalg.norm(scores_of(changed) - scores) / everything)
    return {
        name: changes[name]
        for name in sorted(changes, key=changes.__getitem__, reverse=True)
        if changes[name]
    }


def _likeliest(inputs: np.ndarray, moves: Any, score_moves: Floats) -> list[str]:
    """The inputs worth a pass over the rows each: if there are many, those that move most with the scores."""
    lengths = np.sqrt((moves * moves).sum(axis=0))
    correlation = np.linalg.norm(moves.T @ score_moves, axis=1) / np.where(lengths > 0, lengths, 1)
    return list(dict.fromkeys(inputs[np.argsort(-correlation, kind="stable")]))[:_MOST_INPUTS]
