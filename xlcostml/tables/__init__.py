"""Read cells or a DataFrame into a `Table`: the history, the cases to estimate and the exclusions."""
