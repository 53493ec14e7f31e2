"""Which settings, roles and rules apply, and the settings that `init` proposes."""
