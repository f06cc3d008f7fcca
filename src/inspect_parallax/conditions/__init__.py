"""The paired conditions of each benchmark."""
