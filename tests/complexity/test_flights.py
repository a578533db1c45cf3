import runpy
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "real_data" / "flights.py"


def test_a_uniform_bound_beats_the_best_constant_on_a_large_real_table(shared_data):
    example = runpy.run_path(str(EXAMPLE))
    X, y = example["load"](shared_data / "nycflights13.parquet")
    certificate = example["on_all_rows"](X, y)
    assert certificate.n == len(y) > 100_000
    assert certificate.upper < min(y.mean(), 1 - y.mean())
    assert all(error < bound for error, bound in example["beside_test_error"](X, y).values())
