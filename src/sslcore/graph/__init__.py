"""Weighted graphs over the rows, and the labels that travel along them."""
