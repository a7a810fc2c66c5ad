"""Numerical solvers for the parametric methods."""
