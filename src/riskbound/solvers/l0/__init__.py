"""The L0 penalty: searches over which coefficients may be non-zero."""
