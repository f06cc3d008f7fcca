"""Judges of replies and guards of actions."""
