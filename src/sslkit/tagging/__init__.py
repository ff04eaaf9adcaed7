"""Tagging the tokens of sentences, from a few tagged ones."""
