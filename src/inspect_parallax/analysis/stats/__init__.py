"""Pure functions on arrays: no Inspect, no I/O."""
