"""The examples in the docs run, and print what their comments say."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

import sslkit
from sslcore.s3vm.kernel_fit import DUAL, PRIMAL

ROOT = Path(__file__).parents[1]
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for code in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_pages(code, capsys):
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print.*  # (.*)", code, re.M)


@pytest.mark.parametrize("name", sslkit.__all__)
def test_docstrings(name):
    (example,) = doctest.DocTestFinder(recurse=False).find(getattr(sslkit, name))
    result = doctest.DocTestRunner().run(example)
    assert result.attempted > 0
    assert result.failed == 0


def test_the_moons_example_draws_every_solver(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["moons.py", str(tmp_path / "moons.png")])
    runpy.run_path(str(ROOT / "examples/moons.py"), run_name="__main__")
    objectives = dict(re.findall(r"(\w+): objective ([\d.]+)", capsys.readouterr().out))
    assert set(objectives) == {*DUAL, *PRIMAL}
    assert min(objectives, key=lambda solver: float(objectives[solver])) == "exact"
    assert (tmp_path / "moons.png").read_bytes().startswith(b"\x89PNG")
