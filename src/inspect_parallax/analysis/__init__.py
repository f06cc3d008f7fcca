"""Logs to observations to estimates."""
