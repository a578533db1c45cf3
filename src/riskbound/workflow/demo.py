"""The table of `riskbound demo`, which ships with scikit-learn."""

import polars as pl
from sklearn.datasets import load_breast_cancer

TARGET = "diagnosis"
CREDIT = "Data: Breast Cancer Wisconsin (Diagnostic), by W. Wolberg, W. N. Street and O. Mangasarian."


def tumours() -> pl.DataFrame:
    """Thirty measurements of cell nuclei for each of 569 tumours, and the diagnosis."""
    data = load_breast_cancer()
    measurements = pl.DataFrame(data.data, schema=data.feature_names.tolist(), orient="row")
    return measurements.with_columns(pl.Series(TARGET, data.target_names[data.target]))
