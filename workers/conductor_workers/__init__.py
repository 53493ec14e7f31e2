"""Job in, commit out: worktree slots, process supervision, git and the agent CLIs."""
