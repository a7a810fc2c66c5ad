"""Similarity search over descriptions."""
