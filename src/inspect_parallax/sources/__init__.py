"""Logs and tables, each read into the same observations."""
