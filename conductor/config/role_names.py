"""The names of roles, with Orxa's names for them."""

ALIASES = {"orxa": "manager", "plan": "planner", "orxa-planner": "planner", "orxa-worker": "build"}


def canonical(name: str) -> str:
    name = name.strip().lower()
    return ALIASES.get(name, name)
