"""The estimators on Dask collections. Rows stay on the workers, and only sums of them come back."""
