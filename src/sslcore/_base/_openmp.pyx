"""What the build knows of OpenMP."""

from sslcore._base.parallel cimport HAS_OPENMP


def enabled():
    return HAS_OPENMP
