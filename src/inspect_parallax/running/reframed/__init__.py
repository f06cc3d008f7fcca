"""Any Inspect task as a paired task, whose conditions are contexts."""
