"""From items and conditions to an Inspect task."""
