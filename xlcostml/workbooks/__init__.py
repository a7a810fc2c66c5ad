"""Workbook input and output: file readers, the report, the templates and live sheets."""
