"""Thread control: OpenMP threads share the tiles, and each calls a single-threaded BLAS."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from sslcore._base import _openmp

S = TypeVar("S")
T = TypeVar("T")

# A forked child has none of GNU OpenMP's worker threads, and would wait for them for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_openmp.use_one_thread)

# The BLAS thread limit is global to the process. When calls of serial_blas overlap, the last one to
# finish restores the original counts.
_lock = threading.Lock()
_original_counts: dict[LibController, int] = {}
_n_holders = 0


@cache
def _blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(counts: dict[LibController, int]) -> None:
    """Set the number of threads of each BLAS library.

    threadpoolctl obeys only the first thread that set a limit, so that record is cleared before and
    after.
    """
    OpenBLASController.clear_controlling_thread(force=True)
    for blas, count in counts.items():
        blas.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Limit BLAS to one thread inside the context. Without OpenMP this does nothing."""
    global _n_holders
    with _lock:
        if _n_holders == 0 and _openmp.enabled():
            _original_counts.update({blas: blas.num_threads for blas in _blas_libraries()})
            _set_threads(dict.fromkeys(_original_counts, 1))
        _n_holders += 1
    try:
        yield
    finally:
        with _lock:
            _n_holders -= 1
            if _n_holders == 0:
                _set_threads(_original_counts)


def in_threads(work: Callable[[S], T], items: Sequence[S]) -> Iterator[T]:
    """Yield work(item) for each item in order, using as many threads as OpenMP would.

    These are Python threads, so the work should release the GIL, as NumPy does.
    """
    n_threads = min(_openmp.n_threads(), len(items))
    with serial_blas():
        if n_threads <= 1:
            yield from map(work, items)
            return
        threads = ThreadPoolExecutor(n_threads, initializer=_openmp.use_one_thread)
        try:
            yield from threads.map(work, items)
        finally:
            threads.shutdown(cancel_futures=True)
