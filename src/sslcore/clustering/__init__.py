"""k-means under constraints."""
