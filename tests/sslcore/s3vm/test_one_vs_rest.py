import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from sslcore.kernels.functions import Rbf
from sslcore.s3vm.one_vs_rest import Settings, fit_one_vs_rest
from tests.problems import blobs


def fit(progress):
    X, y, _ = blobs(6, n=600)
    settings = Settings("switch", 10, 1, ramp=0, tol=1e-3, max_iter=100, cache_bytes=1e8)
    return fit_one_vs_rest(Rbf(0.01).gram(X), y, np.full(6, 1 / 6), settings, progress)


def test_progress_runs_to_one():
    shares = []
    with threadpool_limits(1):
        fit(shares.append)
    assert shares == sorted(shares)
    assert 0 < shares[0] < 0.1
    assert shares[-1] == 1


def test_an_interrupt_in_one_class_ends_them_all():
    shares, before = [], threading.active_count()

    def interrupt(share):
        shares.append(share)
        raise KeyboardInterrupt

    with threadpool_limits(2), pytest.raises(KeyboardInterrupt):
        fit(interrupt)
    assert max(shares) < 0.1
    assert threading.active_count() == before
