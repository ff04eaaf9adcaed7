"""Nearest neighbours, exact or in near-linear time, and k-means."""
