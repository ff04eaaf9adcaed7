"""Slow NumPy twins of the compiled code. They share nothing with it."""
