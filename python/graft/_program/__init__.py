"""A compiled model with its own weights and state."""
