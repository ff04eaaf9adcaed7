"""What a release stored opens, whole, in this version."""

import copy
import copyreg
import json
import pickle
import pickletools
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator

import sslkit
from sslcore.base.schema import LAYOUT_NAMED, LAYOUT_OF
from sslkit.persistence.legacy import FORMAT
from tests.stored_models import (
    CASES,
    attributes,
    checksums,
    fitted,
    outputs,
    queries_for,
    read_expected,
)

STORED = sorted(Path(__file__).parent.glob("format*/*.sslkit"))


@pytest.mark.parametrize("suffix", [".sslkit", ".pickle"])
@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_predicts_as_it_did(path, suffix):
    path = path.with_suffix(suffix)
    model = sslkit.load(path) if suffix == ".sslkit" else pickle.loads(path.read_bytes())
    X, expected = read_expected(path)
    assert_allclose(outputs(model, X), expected, atol=1e-4)
    assert is_within(json.loads(path.with_suffix(".json").read_text()), attributes(model))
    if isinstance(model, sslkit.SemiSupervisedClassifier):
        assert model.report_.scaling in " ".join(str(model.report_).split())
        assert model.label_distributions_[model.suggest(3)].shape == (3, len(model.classes_))


def is_within(then, now):
    """Whether all that was stored is still there. A later version may have added fields."""
    if isinstance(then, dict):
        return all(key in now and is_within(value, now[key]) for key, value in then.items())
    return then == now


@pytest.mark.parametrize("folder", sorted({path.parent for path in STORED}), ids=lambda p: p.name)
def test_the_stored_models_are_untouched(folder):
    assert checksums(folder) == (folder / "SHA256SUMS").read_text()


def test_a_subclass_that_format_1_pickled_predicts_as_it_did():
    folder = Path(__file__).parent / "format1"
    model = pickle.loads((folder / "subclass.pickle").read_bytes())
    X, expected = read_expected(folder / "SemiSupervisedClassifier")
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert type(each).__name__ == "Subclass"
        assert_allclose(outputs(each, X), expected, atol=1e-4)
        assert each.get_params().keys() == sslkit.SemiSupervisedClassifier().get_params().keys()


def record_names(paths):
    names = set()
    for path in paths:
        with zipfile.ZipFile(path) as archive:
            objects = json.loads(archive.read("model.json"))["objects"]
        names |= {node["record"][0] for node in objects if "record" in node}
    return names


def test_the_cases_hold_every_estimator_and_stored_class(tmp_path):
    for name in CASES:
        sslkit.save(fitted(name), tmp_path / name)
    names = record_names(tmp_path.iterdir())
    assert names == set(LAYOUT_NAMED)
    classes = {name for name in sslkit.__all__ if isinstance(getattr(sslkit, name), type)}
    assert classes - names == {"Project", "RowSource", "FindingError", "FindingWarning"}


def test_the_current_format_is_stored_whole():
    folder = Path(__file__).with_name(f"format{FORMAT}")
    assert record_names(folder.glob("*.sslkit")) == set(LAYOUT_NAMED)


def assert_same(one, other):
    assert type(one) is type(other)
    if layout := LAYOUT_OF.get(type(one)):
        assert_same(layout.state_of(one), layout.state_of(other))
    elif isinstance(one, dict):
        assert one.keys() == other.keys()
        assert_same([one[key] for key in one], [other[key] for key in one])
    elif isinstance(one, list | tuple):
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    elif sp.issparse(one):
        assert_same(one.toarray(), other.toarray())
    else:
        assert_array_equal(one, other, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_a_new_model_comes_back_field_for_field(name, tmp_path):
    model, X = fitted(name), queries_for(name)
    sslkit.save(model, tmp_path / "model")
    copies = sslkit.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.copy(model)
    for other in copies:
        assert_same(other, model)
        assert_allclose(outputs(other, X), outputs(model, X), atol=1e-12)


@pytest.mark.parametrize("name", CASES)
def test_a_pickle_names_no_module_of_ours_but_one(name):
    texts = {
        arg for _, arg, _ in pickletools.genops(pickle.dumps(fitted(name))) if type(arg) is str
    }
    assert {text for text in texts if text.startswith(("ssl", "sklearn"))} == {"sslkit.persistence"}


def test_pickling_needs_no_entry_in_copyreg():
    assert not LAYOUT_OF.keys() & copyreg.dispatch_table.keys()


def test_a_newer_pickle_is_refused():
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        sslkit.persistence.restore(99, "TSVM", {})


def test_a_parameter_that_is_newer_than_the_state_has_its_default():
    assert (
        sslkit.persistence.restore(1, "TSVM", {"C": 2}).get_params()
        == sslkit.TSVM(C=2).get_params()
    )


class Own(sslkit.TSVM):
    pass


def test_a_pickle_keeps_subclasses_functions_and_added_attributes():
    X, y = np.eye(4), [0, 1, 0, 1]
    for model in (Own().fit(X, y), sslkit.TSVM(np.inner).fit(X, y)):
        model.note = BaseEstimator()
        back = pickle.loads(pickle.dumps(model))
        assert (type(back), type(back.note)) == (type(model), BaseEstimator)
        assert_array_equal(back.decision_function(X), model.decision_function(X))
