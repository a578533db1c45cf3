import datetime
import io
import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer

from riskbound.tables import TableEncoder, likely_leaks, open_table
from tests.tables.forms import CLEAN, write


def features(encoder, **columns):
    """Each new row's non-zero features, by name."""
    matrix = sparse.csr_array(encoder.transform(pl.DataFrame(columns))).toarray()
    names = encoder.get_feature_names_out()
    return [dict(zip(names[row != 0], row[row != 0], strict=True)) for row in matrix]


def fitted(**columns):
    return TableEncoder().fit(pl.DataFrame(columns))


def test_missing_numbers_get_the_training_mean_and_a_flag():
    encoder = fitted(x=[1.0, None, float("nan"), 5.0], y=[1, 2, 3, 6])
    assert features(encoder, x=[None, 100.0], y=[None, 1]) == [
        {"x": 3, "x is missing": 1, "y": 3},
        {"x": 100, "y": 1},
    ]
    assert encoder.feature_kinds_.tolist() == ["number", "indicator", "number"]
    assert encoder.feature_sources_.tolist() == ["x", "x", "y"]


@pytest.mark.parametrize("copies", [1, 100])
def test_categories_forgive_spelling_and_take_unseen_labels(copies):
    encoder = fitted(c=["Red", "red ", "Red", "blue", None, "n/a"])
    expected = [{"c = Red": 1}, {"c = blue": 1}, {}, {"c is missing": 1}, {"c is missing": 1}]
    assert features(encoder, C=[" RED", "blue", "green", None, "NA"] * copies) == expected * copies


def test_rare_and_unseen_labels_share_a_feature():
    encoder = fitted(c=["common"] * 60 + [f"rare{index}" for index in range(40)])
    assert features(encoder, c=["common", "rare3", "new"]) == [{"c = common": 1}, *[{"c is rare": 1}] * 2]


def test_letter_case_is_kept_where_it_carries_meaning():
    assert features(fitted(g=["AA", "Aa", "aa"]), g=["Aa", "aa"]) == [{"g = Aa": 1}, {"g = aa": 1}]


def test_codes_match_when_new_rows_look_numeric_or_are_all_missing():
    encoder = fitted(zip=["007", "120", "1.50", "K9", "K8", "K7", None])
    assert encoder.column_types_ == {"zip": "text"}
    assert features(encoder, zip=[1.5, 120, 7]) == [{"zip = 1.50": 1}, {"zip = 120": 1}, {"zip = 007": 1}]
    assert features(encoder, zip=[None]) == features(encoder, zip=[float("nan")]) == [{"zip is missing": 1}]


@pytest.mark.parametrize("cells", ["true false true maybe", "1.5 2.5 3.5 01x", "12 13 14 007"])
def test_a_column_read_as_labels_stays_labels_in_every_subset_of_rows(cells, tmp_path):
    frame = open_table(write(tmp_path, "t.csv", "c\n" + cells.replace(" ", "\n"))).read()
    assert features(TableEncoder().fit(frame[:3]), c=frame["c"][3:]) == [{}]


def test_dates_give_a_trend_and_calendar_indicators():
    encoder = fitted(t=["2024-01-01 09:00", "2024-02-03 18:00", None])
    monday = {"t": 19723.375, "t month = 1": 1, "t weekday = 1": 1, "t hour = 9": 1}
    assert features(encoder, t=[datetime.datetime(2024, 1, 1, 9)]) == [monday]
    assert features(encoder, t=["2024-01-01T10:00:00+01:00"]) == [monday]
    assert features(encoder, t=[None]) == [{"t": (19723.375 + 19756.75) / 2, "t is missing": 1}]


def test_free_text_matches_scikit_learns_word_features():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"W{word}" for word in rng.zipf(1.3, 6)) + "!" for _ in range(300)]
    peer = TfidfVectorizer(binary=True, use_idf=False, min_df=2).fit(texts[:200])
    encoder = fitted(text=texts[:200])
    matrix = encoder.transform(pl.DataFrame({"text": texts}))
    assert sparse.issparse(matrix)
    assert set(encoder.feature_kinds_) == {"word"}
    assert_allclose(matrix.toarray(), peer.transform(texts).toarray())
    assert features(encoder, text=[None, "", "unheard"]) == [{}, {}, {}]


def test_text_without_spaces_gives_character_features():
    assert features(fitted(t=["今天很好", "今天不好", "明天再说"]), t=["天"]) == [{"t has 天": 1}]


def test_libsvm_features_come_through_unchanged(tmp_path):
    matrix, file = sparse.random_array((40, 9), density=0.3, rng=0).toarray(), io.BytesIO()
    dump_svmlight_file(matrix, np.arange(40) % 2, file)
    frame = open_table(write(tmp_path, "t.svm", file.getvalue())).read(["features"])
    encoder = TableEncoder().fit(frame)
    assert_allclose(encoder.transform(frame[[5, 3, 30]]).toarray(), matrix[[5, 3, 30]])
    unseen = open_table(write(tmp_path, "new.svm", "0 2:5 99:1\n")).read()
    assert features(encoder, features=unseen["features"]) == [{"feature 2": 5}]


def test_identifiers_and_empty_columns_are_set_aside_and_not_needed_again():
    rng = np.random.default_rng(0)
    encoder = fitted(
        email=[f"user{index}@example.org" for index in range(200)],
        CUSTOMERID=rng.choice(10**6, 200, replace=False),
        line=np.arange(200),
        blank=[None] * 200,
        source=["export"] * 200,
        paid=rng.choice(10**6, 200, replace=False),
        store_id=np.arange(200) % 2,
    )
    assert list(encoder.set_aside_) == ["email", "CUSTOMERID", "line", "blank", "source"]
    assert features(encoder, paid=[5], store_id=[1.0]) == [{"paid": 5, "store_id = 1": 1}]
    with pytest.raises(ValueError, match=r"No column is left.*'id': it looks like an identifier"):
        fitted(id=[1, 2, 3])


def test_other_rows_never_change_a_rows_features():
    encoder = TableEncoder().fit(CLEAN[:60])
    before = json.dumps(encoder.state())
    singly = np.vstack([encoder.transform(CLEAN[row]) for row in range(60, 90)])
    assert_array_equal(encoder.transform(CLEAN[60:]), singly)
    assert json.dumps(encoder.state()) == before


def test_columns_are_found_by_name_and_all_missing_ones_are_named():
    encoder = TableEncoder().fit(CLEAN)
    shuffled = CLEAN[:, ::-1].rename(lambda name: f" {name.upper()}").with_columns(extra=pl.lit([1]))
    assert_array_equal(encoder.transform(shuffled), encoder.transform(CLEAN))
    with pytest.raises(ValueError, match="no columns 'amount', 'opened'"):
        encoder.transform(CLEAN.drop("amount", "opened"))


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.to_arrow,
        pl.DataFrame.to_pandas,
        lambda frame: frame.to_pandas().convert_dtypes(),
        lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
        lambda frame: frame.to_pandas().astype(object),
        lambda frame: frame.to_pandas().astype({"region": "category"}),
        lambda frame: frame.cast(pl.String),
        lambda frame: frame.rows(),
    ],
)
def test_every_kind_of_frame_gives_the_same_features(convert):
    frame = CLEAN.with_columns(flag=pl.col("change") > 0, region=pl.col("region").replace("EU", None))
    assert_array_equal(TableEncoder().fit_transform(convert(frame)), TableEncoder().fit_transform(frame))


@pytest.mark.parametrize("copies", [1, 1200])
def test_sparse_and_dense_output_agree(copies):
    encoder = TableEncoder(sparse_output=True).fit(CLEAN)
    expected = np.tile(clone(encoder).set_params(sparse_output=False).fit_transform(CLEAN), (copies, 1))
    matrix = encoder.transform(pl.concat([CLEAN] * copies))
    assert matrix.has_canonical_format
    assert np.array_equal(matrix.toarray(), expected)


def test_the_state_is_json_and_rebuilds_the_encoder():
    frame = CLEAN.with_columns(note=pl.format("a note on {} for {}", "region", "amount"))
    encoder = TableEncoder().fit(frame)
    rebuilt = TableEncoder.from_state(json.loads(json.dumps(encoder.state())))
    assert_array_equal(rebuilt.transform(frame).toarray(), encoder.transform(frame).toarray())


@pytest.mark.parametrize(
    ("values", "message"),
    [([1.5, 2.5, "oops", 4.5], "'oops' in row 3"), ([1.0, np.inf], "infinite value in row 2"), ([], "empty")],
)
def test_bad_values_are_reported_with_their_row(values, message):
    bad = pd.DataFrame({"x": values})
    with pytest.raises(ValueError, match=message):
        TableEncoder().fit(bad)
    if values:
        with pytest.raises(ValueError, match=message):
            fitted(x=[1.5, 2.5]).transform(bad)


def test_100000_distinct_labels_stay_small():
    frame = pl.DataFrame({"c": [f"v{index % 100_000}" for index in range(200_000)]})
    tracemalloc.start()
    matrix = TableEncoder().fit_transform(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (matrix.shape, matrix.nnz) == ((200_000, 10_001), 200_000)
    assert peak < 100e6


def test_leaks_are_named_and_honest_columns_are_not():
    rng = np.random.default_rng(0)
    amount = np.sort(rng.normal(size=500))
    honest = {
        "noisy": amount + rng.normal(size=500),
        "constant": np.ones(500),
        "key": [f"k{index}" for index in rng.permutation(500)],
    }
    labels = np.where(amount > 1.5, "bad", "good")
    leaky = {
        "recoded": np.where(amount > 1.5, "x", "y"),
        "cubed": amount**3,
        "gap": np.where(amount > 1.5, np.nan, 1),
    }
    frame = pl.DataFrame(honest | leaky)
    assert [warning.split("'")[1] for warning in likely_leaks(frame, labels)] == list(leaky)
    assert [warning.split("'")[1] for warning in likely_leaks(frame.to_pandas(), amount)] == ["cubed"]
