"""What the build knows of OpenMP."""

from sslcore._base.parallel cimport HAS_OPENMP, max_threads, set_threads


def enabled():
    return HAS_OPENMP


def n_threads():
    return max_threads()


def use_one_thread():
    set_threads(1)
