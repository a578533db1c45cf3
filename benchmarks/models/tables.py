"""The real tables, and scikit-learn's way of preparing them."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.speed.data import DEFAULT_FOLDER, FOLDER_VARIABLE

CLASSIFICATION = {
    "adult": ("adult.csv.gz", "income"),
    "german": ("german_credit_labelled.csv", "class"),
    "spambase": ("spambase.csv.gz", "type"),
    "satellite": ("satellite.csv.gz", "classes"),
    "letter": ("letter.csv.gz", "lettr"),
}
REGRESSION = {
    "california": ("california_housing.csv.gz", "median_house_value"),
    "red-wine": ("winequality-red.csv", "quality"),
    "white-wine": ("winequality-white.csv", "quality"),
}
TABLES = CLASSIFICATION | REGRESSION


def path_of(name):
    return Path(os.environ.get(FOLDER_VARIABLE, DEFAULT_FOLDER)) / TABLES[name][0]


def read(name):
    """The columns and the target."""
    table = pd.read_csv(path_of(name), sep=";" if "wine" in name else ",")
    return table.drop(columns=TABLES[name][1]), table[TABLES[name][1]].to_numpy()


def preparation():
    numbers = make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(numbers, remainder=one_hot)


def split(n_rows, seed):
    """80% of the rows to train on, and the rest."""
    return np.split(np.random.default_rng(seed).permutation(n_rows), [n_rows * 4 // 5])
