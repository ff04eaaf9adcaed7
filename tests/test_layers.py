"""A line of the architecture imports only from itself and the lines above it."""

import re
from pathlib import Path

import pytest

import sslkit

SOURCE = Path(__file__).parents[1] / "src"
LINES = [
    ("sslcore", "_base"),
    ("sslcore", "supervision kernels neighbors decomposition optim trees"),
    ("sslcore", "clustering svm linear graph encoding"),
    ("sslcore", "predictors"),
    ("sslcore", "s3vm manifold embedding"),
    ("sslcore", "landmark evaluation mixture logistic"),
    ("sslcore", "ensemble candidates active"),
    ("sslcore", "positive regression"),
    ("sslcore", "storage"),
    ("sslkit", "_base"),
    ("sslkit", "encoding"),
    ("sslkit", "tables files"),
    ("sslkit", "svm graph cluster meta mixture logistic"),
    ("sslkit", "metrics model_selection auto positive targets persistence"),
    ("sslkit", "__init__"),
    ("sslkit", "cli"),
]
LINE_OF = {
    (package, part): number
    for number, (package, parts) in enumerate(LINES)
    for part in parts.split()
} | {("sslcore", "__init__"): 0, ("sslkit_command", "__init__"): len(LINES)}
FILES = sorted(path for path in SOURCE.rglob("*") if path.suffix in {".py", ".pyi", ".pyx", ".pxd"})


def _one_a_line(subpackages):
    return "\n".join(f"import sslkit.{name}" for name in subpackages[1].split(", "))


def imports(path):
    """The dotted names that a Python or Cython file imports."""
    text = re.sub(
        r"^from sslkit import ([a-z, _]+)$", _one_a_line, path.read_text("utf-8"), flags=re.M
    )
    return re.findall(r"^\s*(?:from ([\w.]+) c?import|c?import ([\w.]+))", text, re.MULTILINE)


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(SOURCE)))
def test_imports_point_upward(path):
    package, part, *_ = *path.relative_to(SOURCE).with_suffix("").parts, "__init__"
    own_line = LINE_OF[package, part]
    for name in map("".join, imports(path)):
        top, second, *_ = [*name.split("."), "__init__"]
        assert top, "imports are absolute, so that this test can read them"
        if top in {"sslcore", "sslkit"}:
            assert LINE_OF[top, second] <= own_line, name
        if package == "sslcore":
            assert top not in {"sklearn", "tqdm", "warnings", "logging"}, name


def test_the_import_reader_sees_both_languages():
    found = set(map("".join, imports(SOURCE / "sslcore/svm/_smo.pyx")))
    assert {"numpy", "sslcore._base.heap"} <= found


def test_every_public_class_and_function_is_listed():
    public = {name for name, value in vars(sslkit).items() if callable(value)} - {"version"}
    assert public == set(sslkit.__all__)
