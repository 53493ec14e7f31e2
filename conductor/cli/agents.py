"""`agents`: the roles in effect."""

from conductor.cli.app import Json, command, say, say_json
from conductor.text import one_line


@command("Set up", "agents --json")
def agents(json: Json = False) -> None:
    """List the roles, with their models and where each is defined."""
    from conductor.agents.roles import load_roles
    from conductor.config.resolver import resolve_here
    from conductor.git.repository import Repo

    roles = load_roles(resolve_here(Repo.find_if_any()))
    if json:
        shown = ("runner", "model", "command", "read_only", "web", "prompt")
        rows = [
            {"name": name, "description": role.description, "origin": role.origin}
            | {key: getattr(role.agent, key) for key in shown}
            | {"fallback_models": role.fallback_models}
            for name, role in roles.items()
        ]
        say_json({"agents": rows})
        return
    table = [("ROLE", "RUNNER", "MODEL", "ACCESS", "FROM")]
    for name, role in roles.items():
        agent = role.agent
        model = one_line(agent.command or agent.model or "its default", 50)
        table.append(
            (name, agent.runner, model, "read-only" if agent.read_only else "writes", role.origin)
        )
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        say("  ".join(map(str.ljust, row, widths)).rstrip())
