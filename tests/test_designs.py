"""One battery for every storage, against plain NumPy."""

import numpy as np
import pytest
from scipy import sparse

from riskbound.designs import as_design

STORAGES = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[::-1, ::2][::-1],
    "float32": lambda X: X.astype(np.float32),
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "repeated entries": lambda X: sparse.coo_array(
        (np.tile(X[X != 0] / 2, 2), np.tile(X.nonzero(), 2)), shape=X.shape
    ),
}


def matrix(n_rows, n_columns, fill):
    random = np.random.default_rng(0)
    return random.integers(-8, 9, (n_rows, n_columns)) / 4 * (random.random((n_rows, n_columns)) < fill)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("shape", "outputs"), [((9, 3, 0.7), 1), ((2100, 4, 0.02), 6), ((2100, 400, 0.5), 5)]
)
@pytest.mark.parametrize("storage", STORAGES)
def test_products(storage, shape, outputs, intercept):
    X = matrix(*shape)
    design = as_design(STORAGES[storage](X), intercept)
    full = np.column_stack([X, np.ones(len(X))]) if intercept else X
    random = np.random.default_rng(1)
    params, pull = random.normal(size=(outputs, full.shape[1])), random.normal(size=(outputs, len(X)))
    pull[0], pull[-1] = -np.abs(pull[0]), np.abs(pull[-1])
    close = {"rtol": 1e-10, "atol": 1e-10}
    np.testing.assert_allclose(design.scores(params), params @ full.T, **close)
    np.testing.assert_allclose(design.correlate(pull), pull @ full, **close)
    np.testing.assert_allclose(design.square_sums(pull), pull @ full**2, **close)
    np.testing.assert_allclose(design.grams(pull), [(full.T * weights) @ full for weights in pull], **close)
    for rows in (slice(2, 7), slice(3, 3), slice(None, None, 3), np.array([5, 1])):
        np.testing.assert_allclose(
            design.rows(rows).correlate(pull[:, rows]), pull[:, rows] @ full[rows], **close
        )
        rough = design.single_precision(rows).scores(params.astype(np.float32))
        np.testing.assert_allclose(rough, params @ full[rows].T, atol=1e-3)


@pytest.mark.parametrize("storage", ["rows", "csr"])
def test_only_columns_far_from_zero_are_shifted(storage):
    X = matrix(500, 3, 1.0) + np.array([0, 1e9, 0])
    design = as_design(STORAGES[storage](X), True)
    offsets = design.offsets()
    assert offsets[0] == offsets[2] == 0
    assert np.abs(design.shifted(offsets).entries).max() <= 4


def test_a_run_of_sparse_rows_shares_memory():
    design = as_design(sparse.csr_array(matrix(100, 5, 0.5)), True)
    assert np.shares_memory(design.rows(slice(10, 20)).entries, design.entries)
