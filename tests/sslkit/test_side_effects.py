"""Importing and using sslkit leaves the process and its other libraries as they were."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("distributed")


def test_nothing_outside_sslkit_changes():
    """The pools start with all their threads, and a CPU quota tempts sslkit to lower them."""
    unlimited = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    environment = unlimited | {"LOKY_MAX_CPU_COUNT": "1"}
    script = Path(__file__).parents[1] / "side_effects.py"
    done = subprocess.run(
        [sys.executable, "-P", script], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == ["import: []", "fits: []", "threads: []", "torch: False"]
