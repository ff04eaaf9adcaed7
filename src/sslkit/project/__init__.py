"""The labeling loop as an object that remembers: see docs/from_nothing.md."""
