"""Detect the structure of a range: its layout, headers, summary rows and column roles."""
