import errno
import io
import json
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import sslkit
from sslkit import TSVM, GraphPropagation, LapRLS, LinearTSVM, NeighborGraph, load, save
from tests.problems import blobs

FOLDER = Path(__file__).parent / "format1"
# Of format 1, these are the models whose records a migration rebuilds.
REBUILT = "default-sampled", "default-words", "table", "LandmarkTSVM", "GraphKernel"
SPOILED = [FOLDER / f"{name}.sslkit" for name in REBUILT]
SPOILED += sorted(FOLDER.with_name("format2").glob("*.sslkit"))
# Of format 3, these hold the records that are new in it.
NEW = "default-hints", "SequenceTagger", "encoder-embedding", "encoder-rare"
SPOILED += [FOLDER.with_name("format3") / f"{name}.sslkit" for name in NEW]
X, Y, TRUTH = blobs()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.sslkit"


def entries_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, entries, **settings):
    with zipfile.ZipFile(path, "w", **settings) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return path


def as_npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@pytest.mark.parametrize(
    "names",
    [
        np.array(["=cat", 'Ä\n"', "\ud800"], dtype=object),
        np.array(["ant", "bee", "cat"]),
        np.array([b"a", b"b", b"\xff"]),
        np.array([7, 2**40, -5]),
        np.array([1.0, 2.0, 3.0], dtype=np.float32),
    ],
    ids=lambda names: names.dtype.kind,
)
def test_classes_come_back_as_they_were(names, path):
    model = sslkit.SemiSupervisedClassifier(unlabeled=None).fit(X[Y >= 0], names[Y[Y >= 0]])
    save(model, path)
    assert_array_equal(load(path).predict(X), names[TRUTH], strict=True)
    assert load(path).report_ == model.report_


@pytest.mark.parametrize(
    "model",
    [
        TSVM(C=np.float32(2), max_iter=np.int64(50), time_limit=np.inf, unlabeled=-1),
        TSVM(class_prior=pd.Series({0: 0.3, 1: 0.3, 2: 0.4})),
        TSVM(class_prior=np.array([0.3, 0.3, 0.4])),
        LapRLS(graph=sp.coo_matrix(NeighborGraph().fit(X).affinity_)),
        sslkit.LandmarkTSVM(20, random_state=np.random.RandomState(3)),
        sslkit.CoTSVM((range(3), {3, 4, 5})),
        sslkit.CoTSVM([pd.Series([True, False] * 3), pd.Index([1, 3, 5])]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_parameters_of_any_plain_kind_give_the_same_next_fit(model, path):
    save(model.fit(X, Y), path)
    assert_array_equal(
        load(path).fit(X, Y).decision_function(X), model.fit(X, Y).decision_function(X)
    )


def test_a_fitted_graph_is_stored_once_and_is_still_reused(path):
    graph = NeighborGraph().fit(X)
    save(GraphPropagation(graph=graph).fit(X, Y), path)
    model = load(path)
    assert model.graph_.affinity_ is model.graph.affinity_
    assert model.fit(X, Y).graph_.affinity_ is model.graph.affinity_


def test_suggestions_survive(path):
    model = sslkit.SemiSupervisedClassifier(random_state=0).fit(X, Y)
    save(model, path)
    assert_array_equal(load(path).suggest(5), model.suggest(5))


def with_note(model):
    model.note = "mine"
    return model


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (TSVM(np.inner).fit(X, Y), "joblib"),
        (sslkit.SelfTraining(LogisticRegression()).fit(X, Y), "LogisticRegression.*joblib"),
        (make_pipeline(TSVM()), "Pipeline.*joblib"),
        (with_note(TSVM().fit(X, Y)), "note.*joblib"),
        (TSVM().fit(X, Y).set_params(kernel=sslkit.GraphKernel()), "changed after the fit"),
        ({"C": 1}, "dict"),
        (TSVM(random_state=np.random.RandomState(np.random.PCG64())), "RandomState"),
        ("model.sslkit", "comes first"),
    ],
    ids=range(8),
)
def test_what_a_file_cannot_hold_is_refused_and_the_old_file_stays(model, message, path):
    save(TSVM(C=3), path)
    with pytest.raises((TypeError, ValueError), match=message):
        save(model, path)
    assert load(path).C == 3
    assert os.listdir(path.parent) == [path.name]


def test_an_interrupted_save_leaves_the_old_file(path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    save(TSVM(C=3), path)
    monkeypatch.setattr("numpy.lib.format.write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(TSVM().fit(X, Y), path)
    assert load(path).C == 3
    assert os.listdir(path.parent) == [path.name]


def test_a_save_follows_a_link_keeps_the_mode_and_names_a_bad_path(path):
    save(TSVM(), path)
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    save(TSVM(C=3), link)
    assert (load(path).C, path.stat().st_mode & 0o777, link.is_symlink()) == (3, 0o600, True)
    with pytest.raises(FileNotFoundError, match=r"absent.model"):
        save(TSVM(), path.parent / "absent" / "model")
    with pytest.raises(ValueError, match="folder"):
        save(TSVM(), path.parent)


def test_every_cut_and_every_flipped_byte_is_noticed_or_harmless(path):
    save(model := LinearTSVM().fit(X, Y), path)
    whole = path.read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"cut short|not a model file"):
            load(path)
    n_noticed = 0
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            found = load(path)
        except ValueError:
            n_noticed += 1
        else:  # such as an entry's date
            assert_array_equal(found.decision_function(X), model.decision_function(X))
    assert n_noticed > len(whole) / 4


def test_foreign_and_newer_files(path):
    save(TSVM(), path)
    manifest = json.loads(entries_of(path)["model.json"])
    with pytest.raises(ValueError, match=r"format 99, from sslkit 9.0.*upgrade"):
        load(rewrite(path, {"model.json": json.dumps(manifest | {"version": 99, "sslkit": "9.0"})}))
    newer = json.dumps(manifest | {"sslkit": "9.0"}).replace('"TSVM"', '"Novel"')
    with pytest.raises(ValueError, match=r"no 'Novel'.*sslkit 9.0"):
        load(rewrite(path, {"model.json": newer}))
    with pytest.raises(ValueError, match="compressed"):
        load(rewrite(path, {"model.json": json.dumps(manifest)}, compression=zipfile.ZIP_DEFLATED))
    for entries in ({"model.json": "{}"}, {"X.npy": as_npy(X)}):
        with pytest.raises(ValueError, match="not a model file"):
            load(rewrite(path, entries))
    path.write_bytes(pickle.dumps(TSVM()))
    with pytest.raises(ValueError, match=r"not a model file.*pickle"):
        load(path)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_inside_is_not_run(path):
    entries = entries_of(FOLDER / "TSVM.sslkit")
    entries["0.npy"] = as_npy(np.array([Touch(path.with_name("ran"))]))
    with pytest.raises(ValueError, match="damaged"):
        load(rewrite(path, entries))
    assert not path.with_name("ran").exists()


# Fields whose size nothing else depends on; and whole numbers that index nothing.
ANY_LENGTH = {"transduction_", "unreached_", "log_likelihoods_", "eigenvalues_", "views_"}
ANY_LENGTH |= {"used", "runs", "Z", "roots", "_suspects", "flagged", "cycles", "errors"}
ANY_LENGTH |= {"pool", "reference"}
ANY_VALUE = {"classes_", "transduction_", "labeled_iter_", "n_clusters_", "support_", "predicted"}
ANY_VALUE |= {"labels", "ids", "hashes", "spellings", "contexts", "forms", "words"}
# These changes leave another valid model: a tree with another leaf, a projection that is stored in
# half precision, doubts over fewer classes, a lone encoder of shorter vectors, and a tagger that
# picks tokens by fewer components.
STILL_VALID = [({"children"}, "index -2"), ({"Z"}, "float16"), ({"probabilities"}, "axis 1 cut")]
STILL_VALID_IN = {
    "TableEncoder": [({"centre"}, "axis 0 cut")],
    "SequenceTagger": [({"basis"}, "axis 1 cut")],
}


def arrays_by_field(manifest):
    """Each array's entry, with the fields that hold it."""
    objects, holders = manifest["objects"], {}

    def visit(node, field):
        if isinstance(node, list):
            for item in node:
                visit(item, field)
        elif isinstance(node, dict) and "array" in node:
            holders.setdefault(f"{node['array']}.npy", set()).add(field)
        elif isinstance(node, dict) and "record" in node:
            for name, value in node["record"][1].items():
                visit(value, name)
        elif isinstance(node, dict):
            visit(objects[node["object"]] if "object" in node else list(node.values()), field)

    visit(manifest["model"], "model")
    return holders


def spoiled(array, fields):
    if not fields & ANY_LENGTH:
        for axis in np.flatnonzero(array.shape):
            if not (axis == 1 and "links" in fields):  # a point may have any number
                yield f"axis {axis} cut", np.delete(array, 0, axis=axis)
    if array.dtype.kind == "i" and array.size and not fields & ANY_VALUE:
        for index in (10**6, -2):
            changed = np.where(array == array.max(), np.int64(index), array)
            yield f"index {index}", changed.astype(array.dtype)
    if array.dtype.kind == "f" and "classes_" not in fields:
        yield "float16", array.astype(np.int8).astype(np.float16)


@pytest.mark.filterwarnings("ignore:.*encountered in cast")
@pytest.mark.parametrize("stored", SPOILED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_wrong_shape_index_and_dtype_is_refused(stored, path):
    entries, passed, whole = entries_of(stored), [], pickle.dumps(load(stored))
    holders = arrays_by_field(manifest := json.loads(entries["model.json"]))
    entries["model.json"] = json.dumps(manifest | {"shapes": None})  # A forger would edit them too.
    assert holders.keys() == entries.keys() - {"model.json"}
    if len(holders) > 40:
        # A blend repeats its kinds of predictor, so one array of each field stands for the rest.
        last = {frozenset(fields): name for name, fields in holders.items()}
        holders = {name: holders[name] for name in last.values()}
    for name, fields in holders.items():
        for change, array in spoiled(np.load(io.BytesIO(entries[name])), fields):
            try:
                found = load(rewrite(path, entries | {name: as_npy(array)}))
                if pickle.dumps(found) != whole:  # A migration may have dropped the array.
                    passed.append((fields, change))
            except ValueError:
                pass
    valid = STILL_VALID + STILL_VALID_IN.get(stored.stem, [])
    assert [one for one in passed if one not in valid] == []


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("TSVM", '"n_features_in_": 5', '"n_features_in_": 4'),
        ("TSVM", '"n_features_in_": 5, ', ""),
        ("TSVM", '"kernel": "rbf"', '"kernel": "precomputed"'),
        ("TSVM", '"degree": 3', '"degree": -1'),
        ("TSVM", '"gamma_"', '"_check_rows"'),
        ("GraphPropagation", '"width": 5', '"width": 6'),
        ("GraphPropagation", '"is_sparse": false', '"is_sparse": true'),
        ("GraphPropagation", '"dtype": "float64"', '"dtype": "float32"'),
        ("GraphPropagation", '"_k": 10', '"_k": 0'),
        ("SemiSupervisedClassifier", '"reads_sketch": true', '"reads_sketch": 1'),
        ("default-words", '"reads_sketch": true', '"reads_sketch": false'),
    ],
)
def test_plain_data_that_compiled_code_relies_on_is_checked(name, old, new, path):
    entries = entries_of(FOLDER / f"{name}.sslkit")
    text = entries["model.json"].decode()
    assert old in text
    with pytest.raises(ValueError, match="damaged"):
        load(rewrite(path, entries | {"model.json": text.replace(old, new)}))


@pytest.mark.parametrize("name", ["default-mixed", "BaggedKMeansKernel", "SemiSupervisedRegressor"])
def test_no_array_can_be_shortened(name, path):
    save(load(FOLDER.with_name("format2") / f"{name}.sslkit"), path)
    entries = entries_of(path)
    arrays = {key: np.load(io.BytesIO(entries[key])) for key in entries if key.endswith(".npy")}
    for key in [key for key, array in arrays.items() if array.ndim and len(array)][-40:]:
        with pytest.raises(ValueError, match="shape has been changed"):
            load(rewrite(path, entries | {key: as_npy(arrays[key][:-1])}))


def test_a_read_only_file_is_kept(path):
    path.write_bytes(b"old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=f"read-only.*{path.name}"):
        save(load(FOLDER / "TSVM.sslkit"), path)
    assert path.read_bytes() == b"old"


def test_a_full_disk_is_reported_with_the_files_name(path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match=f"No space left.*{path.name}"):
        save(load(FOLDER / "TSVM.sslkit"), path)
    assert list(path.parent.iterdir()) == []
