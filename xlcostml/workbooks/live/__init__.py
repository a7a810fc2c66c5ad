"""Sheets of live CML_ formulas, for the templates and for the sheets that a host's menu inserts."""
