"""One level of parallelism: OpenMP threads share out the tiles, and each calls a serial BLAS."""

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

# The limit is global to the process, so of overlapping calls the last one out lifts it.
_lock = threading.Lock()
_usual: dict[LibController, int] = {}
_holders = 0


@cache
def _blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(counts: dict[LibController, int]) -> None:
    """threadpoolctl obeys only the first thread that set a limit, so take over, and let go."""
    OpenBLASController.clear_controlling_thread(force=True)
    for blas, count in counts.items():
        blas.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. A build without OpenMP leaves it its threads."""
    global _holders
    with _lock:
        if _holders == 0 and _openmp.enabled():
            _usual.update({blas: blas.num_threads for blas in _blas_libraries()})
            _set_threads(dict.fromkeys(_usual, 1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _set_threads(_usual)


def in_threads(work: Callable[[S], T], items: Sequence[S]) -> Iterator[T]:
    """The results in order, from as many threads as OpenMP would use, for work that is NumPy's."""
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
