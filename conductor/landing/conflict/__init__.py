"""A conflict in a worktree, and the checks on its resolution."""
