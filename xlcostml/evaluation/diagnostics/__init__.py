"""Checks of a table and a fit: influence, extrapolation and residuals."""
