"""Calling a model, with every patch of Inspect and every private name of it."""
