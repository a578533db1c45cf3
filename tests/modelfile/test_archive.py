import datetime
import hashlib
import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal
from sklearn.linear_model import LogisticRegression

import riskbound as rb
from riskbound.modelfile import archive, values
from tests.tables.forms import CLEAN


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "good.model"
    model = rb.CertifiedModel(rb.ERMClassifier(alpha=0.1, standardize=True), folds=2, random_state=0)
    rb.save(model.fit(CLEAN.drop("status"), CLEAN["status"]), path)
    return model, path


def members_of(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def rewritten(path, changes=(), *, checksums=True, **manifest):
    """A copy with other members, and by default with checksums that match them."""
    members = members_of(path) | dict(changes)
    manifest = json.loads(members.pop("manifest.json")) | manifest
    if checksums:
        manifest["sha256"] = {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}
    with zipfile.ZipFile(path.with_name("changed.model"), "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in {"manifest.json": json.dumps(manifest), **members}.items():
            file.writestr(name, data)
    return path.with_name("changed.model")


def test_a_loaded_model_predicts_exactly_and_keeps_its_certificate(saved):
    model, path = saved
    loaded = rb.load(path)
    assert_array_equal(loaded.predict(CLEAN), model.predict(CLEAN))
    assert_array_equal(loaded.predict_proba(CLEAN), model.predict_proba(CLEAN))
    assert loaded.certificate_ == model.certificate_


def test_saving_again_gives_the_same_bytes(saved):
    model, path = saved
    rb.save(model, path.with_name("again.model"))
    assert path.with_name("again.model").read_bytes() == path.read_bytes()


def test_values_that_json_lacks_survive():
    arrays = {}
    state = {
        "costs": {("bad", "good"): 5.0},
        "$odd": [np.inf, np.nan, None, np.float32(0.5)],
        "labels": np.array(["a", 1, datetime.date(2024, 1, 2)], dtype=object),
        "matrix": np.eye(2, dtype=np.float32),
    }
    text = json.dumps(values.to_json(state, lambda a: arrays.update(only=a) or "only"), allow_nan=False)
    assert_equal(values.from_json(json.loads(text), arrays.__getitem__), state)


@pytest.mark.parametrize("model", [LogisticRegression(), rb.ERMClassifier(), "path.model"], ids=repr)
def test_a_model_that_cannot_be_saved_leaves_the_old_file_whole(model, tmp_path):
    (tmp_path / "m").write_text("old")
    with pytest.raises(ValueError, match=r"cannot hold a LogisticRegression|not fitted|Expected a fitted"):
        rb.save(model, tmp_path / "m")
    assert (tmp_path / "m").read_text() == "old"


def test_other_files_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "zip", "w") as file:
        file.writestr("a", "b")
    (tmp_path / "pickle").write_bytes(pickle.dumps([1]))
    (tmp_path / "empty").touch()
    for name in ("zip", "pickle", "empty"):
        with pytest.raises(ValueError, match="not a riskbound model file"):
            rb.load(tmp_path / name)
    with pytest.raises(ValueError, match="no model file"):
        rb.load(tmp_path / "absent")


def test_a_truncated_file_is_refused(saved):
    data, path = saved[1].read_bytes(), saved[1].with_name("cut.model")
    for length in (10, len(data) // 2, len(data) - 1):
        path.write_bytes(data[:length])
        with pytest.raises(ValueError, match="cut short"):
            rb.load(path)


def test_a_newer_file_is_refused(saved):
    with pytest.raises(ValueError, match=r"version 2.*Upgrade riskbound"):
        rb.load(rewritten(saved[1], version=2))


def test_an_edited_certificate_or_an_added_member_is_refused(saved):
    model, path = saved
    text = members_of(path)["model.json"]
    flattered = text.replace(repr(model.certificate_.upper).encode(), b"0.01")
    assert flattered != text
    for changes in ({"model.json": flattered}, {"extra": b""}):
        with pytest.raises(ValueError, match="has been altered"):
            rb.load(rewritten(path, changes, checksums=False))


def test_an_oversized_model_is_neither_written_nor_unpacked(saved, monkeypatch):
    model, path = saved
    padded = rewritten(path, {"padding": bytes(2**21)})
    monkeypatch.setattr(archive, "MAX_BYTES", 2**20)
    with pytest.raises(ValueError, match="too large: the limit is 1 MiB"):
        rb.load(padded)
    monkeypatch.setattr(archive, "MAX_BYTES", 100)
    with pytest.raises(ValueError, match="too large to save"):
        rb.save(model, path.with_name("large.model"))


def test_only_listed_classes_and_plain_arrays_are_built(saved):
    with pytest.raises(ValueError, match="unknown kind of model"):
        rb.load(rewritten(saved[1], {"model.json": b'{"$object": ["pathlib.Path", {}]}'}))
    pickled, overstated = io.BytesIO(), io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    np.lib.format.write_array_header_1_0(
        overstated, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    for array in (pickled, overstated):
        with pytest.raises(ValueError, match="does not match its header"):
            rb.load(rewritten(saved[1], {"arrays/0.npy": array.getvalue()}))


@settings(max_examples=300)
@given(place=st.floats(0, 1, exclude_max=True), patch=st.binary(max_size=3))
def test_damaged_bytes_give_a_clear_error_or_the_same_model(saved, place, patch):
    model, path = saved
    data, damaged = path.read_bytes(), path.with_name("damaged.model")
    start = int(place * len(data))
    damaged.write_bytes(data[:start] + patch + data[start + 2 :])
    outcome = attempt(damaged)
    if not isinstance(outcome, str):
        assert outcome.certificate_ == model.certificate_
        assert_array_equal(outcome.predict_proba(CLEAN), model.predict_proba(CLEAN))


def attempt(path):
    try:
        return rb.load(path)
    except ValueError as error:
        if not str(error).startswith("Cannot load"):
            raise
        return str(error)


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


@settings(max_examples=200)
@given(st.integers(0, 10**6), st.sampled_from([None, -1, "x", [], {}, {"$array": "x"}, {"$x": 1}]))
def test_a_malformed_state_gives_a_clear_error_or_a_model(saved, place, junk):
    tree = json.loads(members_of(saved[1])["model.json"])
    nodes = list(places(tree))
    node, key = nodes[place % len(nodes)]
    node[key] = junk
    outcome = attempt(rewritten(saved[1], {"model.json": json.dumps(tree).encode()}))
    assert isinstance(outcome, str | rb.CertifiedModel)
