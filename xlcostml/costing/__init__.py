"""Inflation, learning curves and phasing."""
