"""Cross-validation, metrics, prediction intervals, method comparison and diagnostics."""
