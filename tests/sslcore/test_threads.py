import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from sslcore._base import _openmp
from sslcore._base.threads import serial_blas
from sslcore.kernels.functions import Rbf
from tests.problems import overlapping

pytestmark = pytest.mark.skipif(not _openmp.enabled(), reason="built without OpenMP")


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_last_of_overlapping_holders_lifts_the_limit_from_any_thread():
    with threadpool_limits(2), ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as another:
        before = blas_threads()
        first, second = serial_blas(), serial_blas()
        one.submit(first.__enter__).result()
        another.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert blas_threads() == {1}
        another.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == before


@pytest.mark.parametrize("limit", [1, 3])
def test_tiles_follow_threadpoolctl(limit):
    with threadpool_limits(limit):
        assert Rbf(1.0).gram(overlapping(10, 2)[0]).matrix.n_threads == limit


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_does_not_wait_for_its_parents_threads():
    def work():
        Rbf(1.0).gram(overlapping(1200, 2)[0]).matrix.symmetric_product(np.ones(1200))

    with threadpool_limits({"openmp": 2, "blas": 1}):
        work()
        child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        child.start()
    child.join(30)
    assert child.exitcode == 0
