"""The nursery: what is ready, and one workstream's life (`workstream.py`)."""
