"""The queue between machines, kept on a git remote."""
