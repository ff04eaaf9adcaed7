"""Benchmarks: run each as `python -m bench.<name>`. docs/benchmarks.md has their results."""
