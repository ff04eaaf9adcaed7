"""What the build knows of OpenMP."""

from sslcore._base.parallel cimport HAS_OPENMP, set_threads


def enabled():
    return HAS_OPENMP


def use_one_thread():
    set_threads(1)
