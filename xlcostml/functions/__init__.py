"""The CML_ worksheet functions: their declarations, formula export, result conversion and dispatch."""
