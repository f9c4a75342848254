"""Figures, tables and the report. Imports no torch."""
