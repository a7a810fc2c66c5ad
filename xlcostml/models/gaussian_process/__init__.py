"""Gaussian process regression: the `Auto` method."""
