"""Input distributions, correlation and the risk roll-up."""
