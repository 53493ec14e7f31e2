"""The loop that starts steps and merges, and what opens and closes a run."""
