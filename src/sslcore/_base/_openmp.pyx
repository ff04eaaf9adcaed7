"""Python's access to the OpenMP runtime, if the build has one."""

from sslcore._base.parallel cimport HAS_OPENMP, max_threads, set_threads


def enabled():
    """Whether the extensions were compiled with OpenMP."""
    return HAS_OPENMP


def n_threads():
    """The number of threads that a parallel loop would use."""
    return max_threads()


def use_one_thread():
    """Limit the parallel loops that the calling thread starts to one thread."""
    set_threads(1)
