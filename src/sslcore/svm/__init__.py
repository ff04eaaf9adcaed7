"""Convex kernel machines."""
