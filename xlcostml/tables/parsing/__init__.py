"""Parse single values: cells, numbers, dates, units and the tokens of a description."""
