import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sslkit
from sslkit import TableEncoder
from sslkit.encoding import sentence_model

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["My card has not arrived.", "Where is my new card?", "The soup was cold."]


@pytest.fixture(scope="module")
def folder():
    try:
        return sentence_model._downloaded(NAME)
    except OSError:
        if os.environ.get("CI"):
            raise
        pytest.skip("Hugging Face cannot be reached.")


def altered(folder, target, file, **changes):
    shutil.copytree(folder, target, copy_function=lambda a, b: os.symlink(Path(a).resolve(), b))
    settings = json.loads((target / file).read_text())
    (target / file).unlink()
    (target / file).write_text(json.dumps(settings | changes if changes else settings[:2]))
    return target


def test_a_function_sees_each_distinct_text_once(tmp_path):
    seen = []

    def embed(texts):
        seen.extend(texts)
        return [[len(text), 1] for text in texts]

    encoder = TableEncoder(embed=embed)
    X = encoder.fit_transform(["ab", "abc", None, "ab", " "])
    assert (X.tolist(), seen) == ([[2, 1], [3, 1], [0, 0], [2, 1], [0, 0]], ["ab", "abc"])
    assert encoder.transform([None]).tolist() == [[0, 0]]
    with pytest.raises(TypeError, match="joblib"):
        sslkit.save(encoder, tmp_path / "model")


@pytest.mark.parametrize("result", [[1, 2, 3], [[1]], [[np.nan]] * 3])
def test_a_bad_result_is_refused(result):
    with pytest.raises(ValueError, match=r"embed (must return|returned NaN)"):
        TableEncoder(embed=lambda _: result).fit_transform(TEXTS)


def test_a_missing_extra_or_folder_is_named(monkeypatch, tmp_path):
    with pytest.raises(ValueError, match="neither a folder"):
        TableEncoder(embed=tmp_path / "absent").fit(TEXTS)
    with pytest.raises(ValueError, match=r"has no config\.json"):
        TableEncoder(embed=tmp_path).fit(TEXTS)
    monkeypatch.setattr(sentence_model, "find_spec", lambda _: None)
    with pytest.raises(ImportError, match=r"sslkit\[embed\]"):
        TableEncoder(embed=NAME).fit(TEXTS)


def test_a_model_by_name_or_folder_is_saved_without_its_weights(folder, tmp_path):
    X = TableEncoder(embed=NAME).fit_transform(TEXTS)
    assert_allclose(np.linalg.norm(X, axis=1), 1, atol=1e-5)
    assert X[0] @ X[1] > X[0] @ X[2] + 0.3
    for embed in ("all-MiniLM-L6-v2", folder):
        sslkit.save(TableEncoder(embed=embed).fit(TEXTS), path := tmp_path / "model")
        assert path.stat().st_size < 5000
        assert_array_equal(sslkit.load(path).transform(TEXTS), X)


@pytest.mark.usefixtures("folder")
def test_the_vectors_are_the_reference_ones():
    data = Path(os.environ.get("SSLKIT_DATA", "absent"))
    if not (data / "embeddings/banking77.npz").exists():
        pytest.skip("SSLKIT_DATA has no reference vectors.")
    texts = pd.read_parquet(data / "text/banking77.parquet")["text"][:20]
    with np.load(data / "embeddings/banking77.npz") as stored:
        assert_allclose(TableEncoder(embed=NAME).fit_transform(texts), stored["X"][:20], atol=1e-3)


def test_the_models_own_settings_are_followed(folder, tmp_path):
    def vectors(name, file, **changes):
        embed = altered(folder, tmp_path / name, file, **changes)
        return TableEncoder(embed=embed).fit_transform(["a red box", "a red car"])

    assert_allclose(*vectors("short", "sentence_bert_config.json", max_seq_length=4), atol=1e-6)
    raw = vectors("raw", "modules.json")
    assert np.linalg.norm(raw[0]) > 2
    pooling = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    first = vectors("first", "1_Pooling/config.json", **pooling)
    assert first[0] @ raw[0] < 0.95 * np.linalg.norm(raw[0])
    with pytest.raises(ValueError, match=r"uses \['mpnet'\].*function"):
        vectors("other", "config.json", model_type="mpnet")
