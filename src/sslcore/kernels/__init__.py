"""Kernel matrices that are computed by tiles, and the cache of their rows."""
