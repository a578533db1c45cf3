"""Files in format version 1 must keep giving the answers that they gave when they were written.

`python -m tests.modelfile.test_version1` adds the files of new cases. It never rewrites an existing one.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import riskbound as rb
from riskbound.spaces.names import SPACES

FOLDER = Path(__file__).with_name("version1")
NUMBERS, MIXED = ["x", "z"], ["x", "gaps", "colour", "day", "note", "row_id"]


def cases():
    """For each file: an unfitted model, its input columns and its target."""
    spaces = {
        name: (rb.ERMClassifier(space=name, alpha=0.01, standardize=True), NUMBERS, "three")
        for name in SPACES
    }
    return spaces | {
        "trees": (rb.ERMClassifier(space=rb.spaces.Trees(n_trees=4, min_leaf_rows=5)), NUMBERS, "three"),
        "regressor": (rb.ERMRegressor(loss=rb.losses.Quantile(0.8), alpha=0.01), NUMBERS, "amount"),
        "costs": (rb.ERMClassifier(loss="hinge", alpha=0.1, costs={("no", "yes"): 3}), NUMBERS, "two"),
        "certified": (
            rb.CertifiedModel(rb.ERMClassifier(alpha=0.01, standardize=True), random_state=0),
            MIXED,
            "two",
        ),
        "certified_regressor": (rb.CertifiedModel(rb.ERMRegressor(), random_state=0), NUMBERS, "amount"),
        "stumps": (rb.SRMClassifier(["stumps"]), NUMBERS, "two"),
        "structural": (rb.SRMClassifier(), NUMBERS, "two"),
    }


def answers(model):
    rows = rb.read_table(FOLDER / "rows.csv")
    names = getattr(model, "feature_names_in_", NUMBERS)
    methods = [name for name in ("predict", "decision_function", "predict_proba") if hasattr(model, name)]
    found = {name: getattr(model, name)(rows.select(list(names))).tolist() for name in methods}
    if isinstance(model, rb.CertifiedModel):
        found["certificate"] = [
            model.certificate_.upper,
            model.certificate_.empirical_risk,
            model.certificate_.n,
        ]
    return found


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.model")), ids=lambda path: path.stem)
def test_a_stored_file_gives_its_stored_answers(path):
    found = answers(rb.load(path))
    for name, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if isinstance(expected[0], str):
            assert found[name] == expected
        else:
            assert_allclose(found[name], expected, rtol=1e-4, atol=1e-5)  # Some spaces compute in float32.


def test_every_built_in_space_has_a_file():
    assert cases().keys() <= {path.stem for path in FOLDER.glob("*.model")}


def make_rows(count, seed):
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, count)).round(2)
    return pl.DataFrame(
        {
            "row_id": np.arange(count),
            "x": x,
            "z": z,
            "gaps": pl.Series(np.where(z > 0.3, np.nan, z)).fill_nan(None),
            "colour": rng.choice(["red", "007", "blue"], count),
            "day": pl.Series(rng.integers(19_700, 19_760, count)).cast(pl.Date),
            "note": [" ".join(rng.choice(["late", "paid", "call", "back", "new", "old"], 4)) for _ in x],
            "amount": (x + z * z + noise / 4).round(2),
            "two": np.where(x + z + noise / 2 > 0, "yes", "no"),
            "three": np.array(["low", "middle", "high"])[np.digitize(x + z * z, [0.3, 1.3])],
        }
    )


def add_missing_files():
    FOLDER.mkdir(exist_ok=True)
    if not (FOLDER / "rows.csv").exists():
        make_rows(8, seed=1).write_csv(FOLDER / "rows.csv")
    training = make_rows(60, seed=0)
    for name, (model, columns, target) in cases().items():
        if not (path := FOLDER / f"{name}.model").exists():
            rb.save(model.fit(training.select(columns), training[target]), path)
            path.with_suffix(".json").write_text(json.dumps(answers(model)) + "\n")


if __name__ == "__main__":
    add_missing_files()
