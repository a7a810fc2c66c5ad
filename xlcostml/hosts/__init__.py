"""Spreadsheet hosts. They convert values and display results, and contain no statistics."""
