"""Which parts of a prompt move a score: screening by random halves, and confirming on fresh replies."""
