"""Beyond one machine: rows held by Dask. This is the only package that imports it."""
