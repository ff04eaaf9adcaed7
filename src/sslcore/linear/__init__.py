"""Convex solvers that touch the rows only through products, all classes in one pass."""
