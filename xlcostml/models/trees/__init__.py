"""Regression trees, random forests and gradient boosting."""
