"""A run's journal, and the status, cost and notes read from it."""
