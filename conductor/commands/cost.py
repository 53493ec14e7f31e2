"""`conductor cost`."""

from dataclasses import asdict

from conductor.git.repository import Repo
from conductor.state import runs
from conductor.state.progress import Launch
from conductor.state.usage import total_usage
from conductor.views.terminal import say, say_json

ATTEMPT_KEYS = ("id", "purpose", "attempt", "role", "runner", "model", "tokens", "cost")


def main(run_id: str | None, as_json: bool) -> int:
    run = runs.find(Repo.find(), run_id)
    launches = []
    by_role: dict[str, list[Launch]] = {}
    for launch in run.progress.launches.values():
        if launch.role:
            launches.append(launch)
            by_role.setdefault(launch.role, []).append(launch)
    usage_by_role = {role: total_usage(own) for role, own in by_role.items()}

    if as_json:
        answer = {"run": run.id, **asdict(total_usage(launches))}
        answer["roles"] = {role: asdict(usage) for role, usage in usage_by_role.items()}
        answer["attempts"] = [_as_json(launch) for launch in launches]
        say_json(answer)
        return 0
    for launch in launches:
        who = f"{launch.role} on {launch.model}" if launch.model else launch.role
        say(f"{launch.id}, {launch.purpose} {launch.attempt} by {who}: {total_usage([launch])}")
    for role, usage in usage_by_role.items():
        say(f"role {role}: {usage}")
    say(f"run {run.id}: {total_usage(launches) if launches else 'no agent has run'}")
    return 0


def _as_json(launch: Launch) -> dict[str, object]:
    return {key: getattr(launch, key) for key in ATTEMPT_KEYS}
