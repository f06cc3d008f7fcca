"""Estimates to the terminal, tables, figures and the page."""
