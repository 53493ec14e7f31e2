"""The questions before a planned run: run it, edit it, or have it revised."""

import contextlib
import subprocess
import sys
import termios
from dataclasses import replace

from conductor.commands.common import planning
from conductor.engine.planning import restart_planning
from conductor.engine.preflight import PreparedRun
from conductor.errors import ConductorError, first_error
from conductor.plan.read import read
from conductor.state.run import Run
from conductor.views import preview
from conductor.views.terminal import say

QUESTION = "Run this plan? [y]es, [e]dit it, [r]evise it in your words, or [N]o: "
WHAT_TO_CHANGE = "What should change? End with Ctrl-D, or with a line that is only a dot.\n"
REVISION = (
    "After seeing a plan for this, the user asked for this change, which overrides the above:"
)


def agreed_plan(run: Run, prepared: PreparedRun, stderr: bool) -> PreparedRun:
    """Show the plan until the user says yes to it. Raises ConductorError if they say no."""
    say(preview.as_text(prepared), stderr=stderr)
    planning.ready_to_start(prepared)
    while True:
        answer = _ask(QUESTION).lower()
        if answer in ("", "n", "no", "q", "quit"):
            raise ConductorError("the plan was not started", planning.how_to_start_later(prepared))
        if answer not in ("y", "yes", "e", "edit", "r", "revise"):
            say("Answer with y, e, r or n. After r you can say what should change.", stderr=True)
            continue
        try:
            if answer in ("e", "edit"):
                _open_editor(prepared)
            latest = _as_in_file(run, prepared)
            if answer in ("y", "yes") and latest is prepared:
                return planning.ready_to_start(prepared)
            if answer in ("r", "revise"):
                latest = _revised(run, latest)
        except (ConductorError, ExceptionGroup) as raised:
            error = first_error(raised)
            if not isinstance(error, ConductorError):
                raise
            if not run.progress.proposal:
                raise _with_ways_to_go_on(error, run, prepared) from None
            say(f"{error}\n{error.hint}".strip(), stderr=True)
            continue
        if latest is not prepared:
            # What runs is what was last shown, also if the file was edited in another window.
            prepared = latest
            say(preview.as_text(prepared), stderr=stderr)


def is_agreed(question: str) -> bool:
    return _ask(f"{question} [y]es or [N]o: ").lower() in ("y", "yes")


def _ask(question: str) -> str:
    if sys.stdin and sys.stdin.isatty():
        # What was typed or pasted before the plan was shown is no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    print(question, end="", file=sys.stderr, flush=True)
    return _read_line().strip()


def _ask_what_to_change() -> str:
    """An empty line does not end the answer, because pasted text has those."""
    print(WHAT_TO_CHANGE, end="", file=sys.stderr, flush=True)
    lines = []
    while (line := _read_line()).strip() != ".":
        lines.append(line)
        if not line.endswith("\n"):
            break
    return "".join(lines).strip()


def _read_line() -> str:
    if sys.stdin is None:
        return ""
    return sys.stdin.buffer.readline().decode(errors="replace")


def _with_ways_to_go_on(error: ConductorError, run: Run, before: PreparedRun) -> ConductorError:
    """For a revision that has failed or was interrupted."""
    hints = [
        error.hint,
        f"Your words are kept. To go on with the revision: conductor resume {run.id}",
        f"To run the plan as it was: {preview.start_command(before.header)}",
    ]
    return ConductorError(str(error), "\n".join(hints).strip(), code=error.code)


def _open_editor(prepared: PreparedRun) -> None:
    file = prepared.header.source
    assert file
    editor = prepared.repo.git.maybe("var", "GIT_EDITOR")
    if editor is None:
        raise ConductorError("no editor is set", f"Set EDITOR, or edit {file} and answer again.")
    # git runs its editor through the shell too, so the setting may hold options.
    code = subprocess.run(["/bin/sh", "-c", f'{editor} "$@"', editor, file]).returncode
    if code != 0:
        raise ConductorError(f"`{editor}` exited with {code}", f"The plan is in {file}.")


def _as_in_file(run: Run, prepared: PreparedRun) -> PreparedRun:
    """Return `prepared` itself unless the plan's file has been edited."""
    assert prepared.header.source
    plan = read(prepared.header.source)
    if plan.model_dump() == prepared.plan.model_dump():
        return prepared
    return planning.prepare_proposal(run, plan)


def _revised(run: Run, prepared: PreparedRun) -> PreparedRun:
    words = _ask_what_to_change()
    if not words:
        return prepared
    # The words join the goal, because the final check holds the result to that.
    goal = planning.read_goal(f"{prepared.plan.goal}\n\n{REVISION}\n\n{words}", None)
    with contextlib.ExitStack() as on_failure:
        claim = on_failure.enter_context(run.claim())
        restart_planning(run, replace(run.header, goal=goal), to_revise=prepared.plan)
        on_failure.pop_all()
    return planning.propose_and_close(run, claim)
