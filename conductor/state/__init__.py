"""What conductor stores, and the state of runs and workstreams that follows from it."""
