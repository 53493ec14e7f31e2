"""From a ticket to a commit on the target. Nothing here calls an agent."""
