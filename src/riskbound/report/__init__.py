"""Reports to file: one self-contained HTML page, with the claim first."""
