"""The merger and the checks on a resolution. Nothing here calls an agent."""
