"""The benchmark's inputs: synthetic families, real data sets, and a disk cache that all contenders read."""

import gzip
import os
import re
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.environments import CACHE

FOLDER_VARIABLE = "RISKBOUND_BENCHMARK_DATA"
DEFAULT_FOLDER = "../shared/data"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's package dataset-fashion-mnist


def load(recipe: partial):
    """The X and y that a recipe makes. They are made once, so that every NumPy version sees the same."""
    file = CACHE / "data" / f"{recipe_name(recipe)}.npz"
    if not file.exists():
        X, y = recipe()
        parts = {name: getattr(X, name) for name in _CSR_PARTS} if sparse.issparse(X) else {"X": X}
        file.parent.mkdir(parents=True, exist_ok=True)
        unfinished = file.with_suffix(f".{os.getpid()}.npz")
        np.savez(unfinished, y=y, **parts)
        unfinished.replace(file)
    with np.load(file) as saved:
        if "X" in saved:
            return saved["X"], saved["y"]
        *arrays, shape = (saved[name] for name in _CSR_PARTS)
        return sparse.csr_matrix(tuple(arrays), shape=tuple(shape)), saved["y"]


_CSR_PARTS = ("data", "indices", "indptr", "shape")


def recipe_name(recipe: partial) -> str:
    return "-".join(re.findall(r"[\w.]+", f"{recipe.func.__name__} {recipe.args} {recipe.keywords}"))


def dense(n, p, target="sign", support=None, twist=None):
    """D(n, p): 70% of each column's variance is from an AR(1) chain, and 30% from five shared factors."""
    rng = np.random.default_rng([n, p])
    columns = rng.standard_normal((p, n))
    for j in range(1, p):
        columns[j] = 0.6 * columns[j - 1] + 0.8 * columns[j]
    loadings = rng.standard_normal((p, 5))
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    columns = 0.7**0.5 * columns + 0.3**0.5 * loadings @ rng.standard_normal((5, n))
    X = np.ascontiguousarray(_standardised(columns.T))
    y = _targets(X, target, rng.permutation(p)[:support], rng)
    return (X, y) if twist is None else _twisted(X, y, twist, rng)


def text(n, p, target="sign", support=None, tokens=100):
    """T(n, p): Zipf(1.05) tokens, 40% of them from one of 50 topics, as tf-idf rows of unit length."""
    rng = np.random.default_rng([n, p])
    rows = np.repeat(np.arange(n), 1 + rng.poisson(tokens - 1, n))
    popularity = np.cumsum(np.arange(1, p + 1) ** -1.05)
    ranks = np.searchsorted(popularity, popularity[-1] * rng.random(len(rows)))
    vocabularies = np.array([rng.permutation(p) for _ in range(51)])  # the last is common to all topics
    topics = np.where(rng.random(len(rows)) < 0.4, rng.integers(50, size=n)[rows], -1)
    X = _tf_idf(sparse.csr_matrix((np.ones(len(rows)), (rows, vocabularies[topics, ranks])), shape=(n, p)))
    frequent = np.argsort(-X.getnnz(axis=0), kind="stable")[: support and 10 * support]
    return X, _targets(X, target, rng.permutation(frequent)[:support], rng)


def one_hot(n, n_variables, n_levels):
    """Categorical variables with unevenly popular levels, as sparse indicator columns."""
    rng = np.random.default_rng([n, n_variables])
    levels = (n_levels * rng.random((n, n_variables)) ** 3).astype(int) + n_levels * np.arange(n_variables)
    X = sparse.csr_matrix((np.ones(levels.size), levels.ravel(), n_variables * np.arange(n + 1)))
    return X, _targets(X, "sign", np.arange(X.shape[1]), rng)


def curved(n, p, target):
    """D(n, p) with a smooth signal that no linear model fits."""
    X, _ = dense(n, p)
    rng = np.random.default_rng(p)
    waves = np.cos(X @ rng.standard_normal((p, 30)) * (2 / p) ** 0.5 + rng.uniform(0, 2 * np.pi, 30))
    return X, _targets(waves, target, np.arange(30), rng)


def adult(layout="dense"):
    table = _read("adult.csv.gz")
    X = _encoded(table.drop(columns="income"))
    return sparse.csr_matrix(X) if layout == "sparse" else X, _signs(table["income"] == ">50K")


def letter():
    table = _read("letter.csv.gz")
    return _encoded(table.drop(columns="lettr")), table["lettr"].factorize(sort=True)[0]


def golub_leukemia():
    table = _read("golub_leukemia.csv.gz")
    return _encoded(table.drop(columns="class")), _signs(table["class"] == "AML")


def sms_spam():
    from sklearn.datasets import load_svmlight_file

    counts, y = load_svmlight_file(_real("sms_spam.svm.gz"))
    return _tf_idf(counts), y


def nycflights13(target="sign"):
    """Arrival delay, or whether it passes 15 minutes, from what is known at departure."""
    import pandas as pd

    table = pd.read_parquet(_real("nycflights13.parquet")).dropna(subset="arr_delay")
    known = table[["dep_delay", "sched_dep_time", "distance", "day", "month", "carrier", "origin"]]
    delay = table["arr_delay"].to_numpy(float)
    return _encoded(known.astype({"month": str})), _signs(delay > 15) if target == "sign" else _standardised(
        delay
    )


def fashion_mnist(n, positive=None):
    """The first n training images, with all ten labels or with one of them against the rest."""
    pixels, labels = (
        np.frombuffer(gzip.decompress((FASHION_MNIST / name).read_bytes()), np.uint8, offset=header)
        for name, header in (("train-images-idx3-ubyte.gz", 16), ("train-labels-idx1-ubyte.gz", 8))
    )
    y = labels[:n].astype(int)
    return pixels.reshape(-1, 784)[:n] / 255, y if positive is None else _signs(y == positive)


def _targets(X, target, support, rng):
    """Labels ±1 ("sign"), that many classes (a number), or a target with "normal" or "heavy" noise."""
    n, p = X.shape
    coef = np.zeros((p, target if isinstance(target, int) else 1))
    coef[support] = rng.standard_normal(coef[support].shape)
    signal = _standardised(X @ coef)
    if isinstance(target, int):
        return (2 * signal + rng.gumbel(size=signal.shape)).argmax(axis=1)
    if target == "sign":
        return _signs(4 * signal[:, 0] + rng.logistic(size=n) > 0)
    noise = rng.standard_t(3, n) if target == "heavy" else rng.standard_normal(n)
    return _standardised(signal[:, 0] + noise / 2)


def _twisted(X, y, twist, rng):
    p = X.shape[1]
    if twist == "sorted":
        order = np.lexsort((X[:, 0], y))
        return X[order], y[order]
    if twist == "duplicated":
        return np.hstack([X, X[:, : p // 2]]), y
    if twist == "unscaled":
        return (X + 3 * rng.random(p)) * 10 ** rng.uniform(-2, 2, p), y
    raise ValueError(f"Unknown twist {twist!r}.")


def _signs(positive):
    return np.where(positive, 1.0, -1.0)


def _standardised(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _tf_idf(counts):
    from sklearn.feature_extraction.text import TfidfTransformer

    return sparse.csr_matrix(TfidfTransformer().fit_transform(counts)).sorted_indices()


def _real(name):
    return Path(os.environ.get(FOLDER_VARIABLE, DEFAULT_FOLDER), name)


def _read(name):
    import pandas as pd

    return pd.read_csv(_real(name))


def _encoded(table):
    """Standardised numbers beside one-hot text."""
    import pandas as pd

    numbers = table.select_dtypes("number")
    blocks = [_standardised(numbers.to_numpy(float))]
    blocks += [pd.get_dummies(table[name]).to_numpy(float) for name in table if name not in numbers]
    return np.ascontiguousarray(np.hstack(blocks))
