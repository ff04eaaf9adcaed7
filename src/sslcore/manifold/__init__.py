"""Kernel machines that are smooth along the neighbour graph."""
