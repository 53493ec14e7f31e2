"""The other names by which roles are known."""

ALIASES = {"orxa": "manager", "plan": "planner", "orxa-planner": "planner", "orxa-worker": "build"}


def canonical(name: str) -> str:
    """Return conductor's own name for a role, however it was spelled."""
    name = name.strip().lower()
    return ALIASES.get(name, name)
