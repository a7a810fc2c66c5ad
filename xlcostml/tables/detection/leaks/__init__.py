"""Target leakage: drivers that are computed from the cost."""
