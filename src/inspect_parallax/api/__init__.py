"""The three verbs, `run`, `report` and `compare`. The command line is a shell around them."""
