"""Learning curves: the cost of a lot as a function of its unit numbers."""
