"""How a solver ended. The core reports it; the estimators decide what to say."""

from enum import Enum


class Status(Enum):
    CONVERGED = "converged"
    MAX_ITER = "the outer loop reached max_iter"
    TIME_LIMIT = "the search reached time_limit before it proved the optimum"
    UNSOLVED = "a convex subproblem did not reach its tolerance"
    IMPRECISE = "the rounding of the kernel's values is large beside the margin"
