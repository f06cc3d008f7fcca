"""Building a task, and asking a model what its schedule says."""
