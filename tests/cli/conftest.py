import numpy as np
import polars as pl
import pytest


@pytest.fixture
def loans(tmp_path, monkeypatch):
    """A table saved as loans.csv in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    income, region = rng.normal(size=200), rng.choice(["north", "south", "east"], 200)
    worry = (region == "north") - 2 * income + rng.normal(size=200)
    frame = pl.DataFrame(
        {
            "loan_id": [f"{row:05}" for row in range(200)],
            "income": np.where(np.arange(200) % 25, income.round(3), np.nan),
            "region": region,
            "branch": rng.integers(20, size=200),
            "loss": np.clip(5 + worry, 0, 10).round(2),
            "status": np.where(worry > 1, "bad", "good"),
        }
    ).fill_nan(None)
    frame.write_csv("loans.csv")
    return frame
