"""`conductor plan`: the first phase of a run, by itself."""

from pathlib import Path

from conductor.commands.common import planning
from conductor.commands.common.flags import SettingFlags
from conductor.commands.common.repository import own_repo
from conductor.commands.common.running import hand_over
from conductor.engine.planning import start_planning
from conductor.errors import ConductorError
from conductor.state.run import Header, Options
from conductor.views.terminal import say, say_json


def main(
    *,
    goal: str | None,
    goal_file: Path | None,
    output: Path | None,
    settings: SettingFlags,
    default_model: str | None,
    review: bool,
    detach: bool,
    as_json: bool,
) -> int:
    if (goal is None) == (goal_file is None):
        raise ConductorError("give either a goal or --goal-file")
    if output == Path("-"):
        output = None
    if output and output.is_dir():
        raise ConductorError(f"{output} is a folder")
    text = planning.read_goal(goal, goal_file)
    if output:
        planning.prepare_folder_of(output)
    options = Options(
        default_model=default_model,
        review=review,
        goal_file=_absolute(goal_file),
        output=_absolute(output),
    )
    header = Header(goal=text, flags=settings.given(), options=options)
    run, claim = start_planning(own_repo(), header)
    if detach:
        return hand_over(run, claim, as_json)

    prepared = planning.propose_and_close(run, claim)
    plan_goes_to_stdout = as_json or output is None
    say(planning.proposal_text(prepared), stderr=plan_goes_to_stdout)
    if plan_goes_to_stdout:
        say_json(prepared.plan.as_data())
    return 0


def _absolute(path: Path | None) -> str | None:
    return str(path.resolve()) if path else None
