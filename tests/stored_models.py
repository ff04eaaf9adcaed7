"""A small model of every estimator, and of every path that stores other fields.

`python -m tests.stored_models tests/sslkit/persistence/formatN` writes those that the folder lacks.
A file that is there stands for a release, and is never written again.
"""

import hashlib
import json
import pickle
import sys
import warnings
import zlib
from dataclasses import asdict
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import clone

import sslkit as kit
from sslkit.encoding.pretrained import PretrainedModel
from sslkit.file_model import FileModel
from tests import problems

BAG = kit.BaggedKMeansKernel(n_runs=3)
APPROXIMATE = kit.NeighborGraph(3, algorithm="approximate")
WITH_DEFAULTS = """
    TSVM LinearTSVM LandmarkTSVM GraphPropagation AnchorGraphClassifier LapSVM LapRLS CoTSVM
    LowDensitySeparation SpectralGraphTransducer ManifoldNeighbors EMNaiveBayes EMGaussianMixture
    EntropyLogisticRegression InformationRegularization NeighborGraph ConstrainedKMeans GraphKernel
    SpectralKernel RandomWalkKernel SemiSupervisedClassifier
"""
# By name: the model, and the form of its rows.
CASES = {
    **{name: (getattr(kit, name)(), "dense") for name in WITH_DEFAULTS.split()},
    "BaggedKMeansKernel": (BAG, "dense"),
    "ClusterKernelSVC": (kit.ClusterKernelSVC(BAG), "dense"),
    "SelfTraining": (kit.SelfTraining(kit.LinearTSVM()), "dense"),
    "CoTraining": (kit.CoTraining([kit.LinearTSVM(), kit.TSVM()], [slice(2), [2, 3]]), "dense"),
    "Calibrated": (kit.Calibrated(kit.LinearTSVM(), cv=kit.LabeledKFold(2)), "frame"),
    "default-units": (kit.SemiSupervisedClassifier(), "units"),
    "default-words": (kit.SemiSupervisedClassifier(), "words"),
    "default-mixed": (kit.SemiSupervisedClassifier(costs={"ant": 2}), "mixed"),
    "default-migrated": (kit.SemiSupervisedClassifier(), "dense"),
    "default-of-format-2": (kit.SemiSupervisedClassifier(), "units"),
    "default-hints": (kit.SemiSupervisedClassifier(classes=[0, 1, 2, 3]), "dense"),
    "default-only-hints": (kit.SemiSupervisedClassifier(), "dense"),
    "PositiveUnlabeledClassifier": (kit.PositiveUnlabeledClassifier(), "dense"),
    "SemiSupervisedRegressor": (kit.SemiSupervisedRegressor(), "dense"),
    "MultiLabelClassifier": (kit.MultiLabelClassifier(), "dense"),
    "SequenceTagger": (kit.SequenceTagger(), "sentences"),
    "TSVM-linear": (kit.TSVM("linear"), "sparse"),
    "LinearTSVM-hashed": (kit.LinearTSVM(), "hashed"),
    "TSVM-poly": (kit.TSVM(kit.GraphKernel("poly", n_landmarks=10)), "dense"),
    "TSVM-precomputed": (kit.TSVM("precomputed"), "kernel"),
    "clusters-precomputed": (
        kit.ClusterKernelSVC(clone(BAG).set_params(kernel="precomputed")),
        "kernel",
    ),
    "clusters-nested": (kit.BaggedKMeansKernel(kit.SpectralKernel(), n_runs=2), "dense"),
    "clusters-graph": (kit.ClusterKernelSVC(kit.SpectralKernel(kit.NeighborGraph())), "dense"),
    "graph-approximate": (kit.GraphPropagation(graph=APPROXIMATE), "many"),
    "graph-sparse": (kit.GraphPropagation(metric="cosine"), "sparse"),
    "graph-precomputed": (kit.GraphPropagation(metric="precomputed"), "kernel"),
    "gaussians-projected": (
        kit.EMGaussianMixture(max_dimensions=2, covariance_type="full"),
        "sparse",
    ),
    "table": (kit.LinearTSVM(), "table"),
    "table-migrated": (kit.LinearTSVM(), "table"),
    "TableEncoder": (kit.TableEncoder(kinds={"note": "text", "e": "ignore"}), "mixed"),
    "encoder-rare": (kit.TableEncoder(), "rare"),
    "encoder-words": (kit.TableEncoder(), "words"),
    "encoder-embedding": (kit.TableEncoder(kinds={"note": "text"}, embed="a/model"), "table"),
    "encoder-image": (kit.TableEncoder(kinds={"note": "image"}, embed="a/model"), "table"),
    "encoder-migrated": (kit.TableEncoder(), "table"),
}


class Subclass(kit.SemiSupervisedClassifier):
    """A user's own class, whose pickle holds its fields as they are. Keep its name and module."""


def rows_in(form):
    """X and y."""
    if form == "sentences":
        sentences, tags = problems.bookings(60)
        return sentences, tags[:20] + [None] * 40
    X, y, _ = problems.touching(n=150 if form == "many" else 45)
    X = np.abs(X + 2)
    if form == "words":
        X, y, _ = problems.topics(n=30, n_words=330)
    elif form == "units":
        X[:, 0] *= 1000
    elif form == "sparse":
        X = sp.hstack([sp.csr_array(X), sp.csr_array((45, 300))], format="csr", dtype=np.float32)
    elif form == "hashed":
        X = sp.hstack([sp.csr_array((45, 40_000)), sp.csr_array(X)], format="csr")
    elif form == "kernel":
        X = np.exp(-np.square(X[:, None] - X).sum(axis=2) / 10)
    elif form in ("frame", "table", "mixed"):
        X, y = pd.DataFrame(X, columns=list("abcde")), np.array(["ant", "bee", "cat", None])[y]
    if form in ("table", "mixed"):
        X["kind"], X["note"] = np.resize(["Old", "new"], 45), np.resize(["a b c", "b c d e"], 45)
        X.loc[3, "a"] = None
    if form == "rare":
        X = pd.DataFrame({"shop": [f"s{row % 30}" for row in range(45)]}).astype("category")
        X, y = pd.concat([X[:15], X]), np.arange(60) % 2
    if form == "mixed":
        X["kind"] = pd.Categorical(X["kind"], ["Old", "new"], ordered=True)
        X["day"] = pd.date_range("2024-01-31", periods=45, freq="31h").to_numpy()
        X["vector"] = list(X[["b", "c"]].to_numpy())
    return X, y


@cache
def fitted(name):
    """The case's model, which the tests share and must not change."""
    if name == "default-migrated":  # It holds the predictors that only format 1 made.
        return kit.load(Path(__file__).parent / "sslkit/persistence/format1/default-sampled.sslkit")
    if name == "default-of-format-2":  # It accepts rows at that format's levels.
        return kit.load(Path(__file__).parent / "sslkit/persistence/format2/default-units.sslkit")
    if name == "table-migrated":  # It holds a vocabulary of format 1.
        return kit.load(Path(__file__).parent / "sslkit/persistence/format1/table.sslkit")
    if name == "encoder-migrated":  # It runs its model as format 2 did.
        folder = Path(__file__).parent / "sslkit/persistence/format2"
        return kit.load(folder / "encoder-embedding.sslkit")
    model, form = CASES[name]
    (X, y), model = rows_in(form), clone(model)
    if isinstance(model, kit.TableEncoder):
        with _a_stand_in_for_sentence_models():
            return model.fit(X, y if form == "rare" else None)
    model.set_params(random_state=0)
    if isinstance(model, kit.PositiveUnlabeledClassifier):
        y = y == 1
    elif isinstance(model, kit.SemiSupervisedRegressor):
        y = np.where(np.arange(45) < 20, np.exp(X[:, 0]), np.nan)
    elif isinstance(model, kit.MultiLabelClassifier):
        y = np.where(np.arange(45)[:, None] < 20, X[:, :3] > np.median(X[:, :3], axis=0), -1)
    with (
        mock.patch("sslcore.geometry.neighbors.index.FEW", 100),
        warnings.catch_warnings(action="ignore"),
    ):
        if name.endswith("hints"):
            votes = pd.DataFrame({"rule": X[:, :3].argmax(axis=1)})
            return model.fit(X, None if "only" in name else y, votes=votes)
        if form != "table":
            return model.fit(X, y)
        encoder = kit.TableEncoder(kinds={"note": "text"})
        model.fit(encoder.fit_transform(X), y)
        return FileModel(model, encoder.used_columns_, "label", encoder=encoder)


def _a_stand_in_for_sentence_models():
    """A file holds only a model's name, so its tests need no download."""
    return mock.patch.multiple(
        PretrainedModel,
        named=lambda name: PretrainedModel(name, "0" * 40),
        modalities=["text", "image"],
        vectors=lambda _, modality, items, *readers: np.array(
            [[len(item), item.count("a")] for item in items], np.float32
        ),
    )


def outputs(model, X):
    """The finest that it gives."""
    if isinstance(model, kit.TableEncoder):
        with _a_stand_in_for_sentence_models():
            return sp.coo_array(model.transform(X)).toarray()
    if isinstance(model, kit.SequenceTagger):
        return np.vstack(model.predict_proba(X))
    if isinstance(model, FileModel):
        model, X = model.estimator, model.transform(X)
    for method in ("decision_function", "predict_proba", "predict", "weights"):
        if hasattr(model, method):
            result = getattr(model, method)(X)
            return result.toarray() if sp.issparse(result) else result
    return model(X, X)


def queries_for(name):
    X = rows_in(CASES[name][1])[0][:8]
    if CASES[name][1] == "sentences":
        return np.array([sentence[:4] for sentence in X])
    return X if CASES[name][1] in ("kernel", "table", "mixed", "words", "rare") else X * 1.0625


def attributes(model):
    """A digest of each public attribute."""
    digests = {}
    for name in dir(model):
        if name.endswith("_") and not name.startswith("_") and hasattr(model, name):
            value = getattr(model, name)
            value = value.toarray() if hasattr(value, "toarray") else value
            if isinstance(value, np.ndarray):
                digests[name] = _digest(value)
            elif name == "report_":
                digests[name] = json.loads(json.dumps(asdict(value), default=_digest))
            else:
                digests[name] = value if type(value) in (int, float, str) else type(value).__name__
    return digests


def _digest(array):
    return [list(array.shape), zlib.crc32(repr(array.tolist()).encode())]


def _plain(column):
    return column.to_numpy() if column.dtype.kind == "M" else np.array(column.tolist())


def write_missing(folder):
    Path(folder).mkdir(exist_ok=True)
    for name in CASES:
        if not (path := Path(folder, f"{name}.sslkit")).exists():
            kit.save(model := fitted(name), path)
            path.with_suffix(".pickle").write_bytes(pickle.dumps(model, protocol=4))
            X = queries_for(name)
            if hasattr(X, "columns"):
                stored = {f"column {key}": _plain(X[key]) for key in X}
            else:
                stored = {"sparse": X.toarray()} if sp.issparse(X) else {"dense": X}
            path.with_suffix(".json").write_text(json.dumps(attributes(model)))
            np.savez_compressed(path.with_suffix(".npz"), outputs=outputs(model, X), **stored)


def checksums(folder):
    """The text of the folder's SHA256SUMS, as `sha256sum` writes it."""
    paths = sorted(path for path in Path(folder).iterdir() if path.name != "SHA256SUMS")
    return "".join(f"{hashlib.sha256(p.read_bytes()).hexdigest()}  {p.name}\n" for p in paths)


def read_expected(path):
    """The queries that were stored beside a model, and its outputs then."""
    with np.load(path.with_suffix(".npz")) as stored:
        columns = {key.split()[1]: stored[key] for key in stored if key.startswith("column")}
        columns = {key: list(v) if v.ndim == 2 else v for key, v in columns.items()}
        if "sparse" in stored:
            return sp.csr_array(stored["sparse"]), stored["outputs"]
        return pd.DataFrame(columns) if columns else stored["dense"], stored["outputs"]


if __name__ == "__main__":
    write_missing(sys.argv[1])
    Path(sys.argv[1], "SHA256SUMS").write_text(checksums(sys.argv[1]))
