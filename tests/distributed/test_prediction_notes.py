import polars as pl

import riskbound as rb
from riskbound.tables import ReadOptions
from riskbound.workflow.folders import predict_folder


def test_the_notes_count_the_rows_of_the_whole_folder(tmp_path):
    X = pl.DataFrame({"age": [1.0, 2.0] * 10, "size": [1.0, 3.0] * 10, "plan": ["a", "b"] * 10})
    model, folder = rb.ERMClassifier(alpha=0.1).fit(X, [0, 1] * 10), tmp_path / "new"
    folder.mkdir()
    for name, age in (("first", None), ("second", 1.0)):
        rows = {"age": [age] * 3, "size": [None] * 3, "plan": ["a", "c", "d"]}
        pl.DataFrame(rows, X.schema).write_parquet(folder / f"{name}.parquet")
    _, notes = predict_folder(model, folder, ReadOptions(), (), False, tmp_path / "out")
    assert notes == [
        "Column 'size' is empty in 6 of 6 rows.",
        "Column 'plan' has a label that was unseen or rare in training in 4 of 6 rows.",
    ]
