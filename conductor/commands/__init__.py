"""What each command does. `cli/` declares their options."""
