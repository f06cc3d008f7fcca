"""What can change around a request, and how that reaches the tested model."""
