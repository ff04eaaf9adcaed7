"""The authors' programs, run from PATH on a two-class task.

Each is timed by its own CPU clock, which leaves out its reading of files. Those with a kernel have
an rbf one, and our cache size.
"""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.datasets import dump_svmlight_file

from bench.datasets import Task
from sslkit import TSVM, LinearTSVM


@dataclass(frozen=True)
class PeerResult:
    cpu: float
    error: float
    objective: float | None = None


def universvm(task: Task, like: TSVM) -> PeerResult | None:
    """CCCP with the settings of a fitted model; None if `universvm` is not on PATH."""
    if not shutil.which("universvm"):
        return None
    with _files(task, unlabeled=-3) as folder:
        printed = _run(
            f"universvm -t 2 -g {like.gamma_} -c {like.C_} -z {like.C_unlabeled_} -S {like.ramp} "
            f"-m {like.cache_size} -f report -T test train",
            folder,
        )
        cpu = _last_number(r"time 1 =(\S+)", (folder / "report").read_text())
    return PeerResult(cpu, 100 - _last_number(r"Accuracy= (\S+)", printed))


def svmlight(task: Task, like: TSVM) -> PeerResult | None:
    """Switching, which ends at C* = C; None if `svm_learn` or `svm_classify` is not on PATH."""
    if not (shutil.which("svm_learn") and shutil.which("svm_classify")):
        return None
    with _files(task, unlabeled=0) as folder:
        learned = _run(
            f"svm_learn -t 2 -g {like.gamma_} -c {like.C_} -m {like.cache_size} train model", folder
        )
        tested = _run("svm_classify test model outputs", folder)
    return PeerResult(
        _last_number(r"Runtime in cpu-seconds: (\S+)", learned),
        100 - _last_number(r"Accuracy on test set: (\S+)%", tested),
    )


def svmlin(task: Task, like: LinearTSVM) -> PeerResult | None:
    """Multi-switch or annealing, with error on the pool; None if `svmlin` is not on PATH."""
    if not shutil.which("svmlin"):
        return None
    method = {"multiswitch": 2, "annealing": 3}[like.solver]
    lam = 1 / (2 * like.C_ * task.labeled.sum())
    lam_pool = 2 * lam * like.C_unlabeled_ * (~task.labeled).sum()
    with _files(task, unlabeled=0) as folder:
        lines = [line.partition(" ") for line in (folder / "train").read_text().splitlines()]
        (folder / "labels").write_text("".join(f"{label}\n" for label, _, _ in lines))
        (folder / "rows").write_text("".join(f"{row}\n" for _, _, row in lines))
        printed = _run(
            f"svmlin -A {method} -W {lam} -U {lam_pool} -R {like.class_prior_[1]} rows labels",
            folder,
        )
        positive = np.loadtxt(folder / "rows.outputs")[~task.labeled] > 0
    return PeerResult(
        _last_number(r"took (\S+) seconds", printed),
        100 * float(np.mean(positive != task.y_test)),
        _last_number(r"Objective Value = (\S+)", printed),
    )


@contextmanager
def _files(task: Task, unlabeled: int) -> Iterator[Path]:
    def signs(y: np.ndarray) -> np.ndarray:
        return np.select([y == task.y.max(), y >= 0], [1, -1], unlabeled)

    with TemporaryDirectory() as folder:
        dump_svmlight_file(task.X, signs(task.y), f"{folder}/train", zero_based=False)
        dump_svmlight_file(task.X_test, signs(task.y_test), f"{folder}/test", zero_based=False)
        yield Path(folder)


def _run(command: str, folder: Path) -> str:
    done = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True, check=True)
    return done.stdout


def _last_number(pattern: str, text: str) -> float:
    return float(re.findall(pattern, text)[-1])
