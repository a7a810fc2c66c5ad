"""Best subsets regression: the search, and the method that fits its winner."""
