"""Scorers, and the metrics of Inspect's results panel."""
