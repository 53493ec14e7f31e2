"""What one look at a pull request has found, in words."""

from collections import Counter

from conductor.engine.pull_request.looking import Look
from conductor.errors import Halt
from conductor.state.run import Run
from conductor.text import listing, one_line, plural
from conductor.views.next_command import command_that_resumes


def problems_of(run: Run, look: Look) -> list[str]:
    """What a look has found that only a person can move on."""
    if look.is_left_to_the_user:
        return [f"the run has not ended; continue: {command_that_resumes(run)}"]
    problems = []
    if look.over_budget:
        problems.append(_describe_spent_budget(run, look.over_budget))
    reading = look.reading
    if reading is None:
        return problems
    if look.is_out_of_rounds:
        rounds = run.progress.pull_request.rounds
        waiting = listing([piece.name for piece in reading.new], 3)
        problems.append(
            f"not done, as the limit of {plural(rounds, 'round')} is reached: {waiting}; "
            f"to go on: conductor pr {run.id} --max-rounds {rounds + 1}"
        )
    if reading.commit != run.progress.pull_request.pushed:
        # What was pushed since may have fixed the rest.
        return problems
    failed = [one_line(check.name) for check in reading.checks if check.state == "failed"]
    if failed:
        problems.append(f"still failing: {listing(failed)}")
    if reading.conflicts:
        problems.append("it still conflicts with its base")
    return problems


def _describe_spent_budget(run: Run, halt: Halt) -> str:
    command = command_that_resumes(run)
    if halt.resume_options:
        command = f"conductor pr {run.id} {halt.resume_options}"
    return f"no agent starts, as {halt}; to go on: {command}"


def remarks_on(look: Look) -> list[str]:
    reading = look.reading
    if reading is None:
        return []
    remarks = []
    counts = Counter(check.state for check in reading.checks)
    if counts and not look.has_work:
        remarks.append(
            "checks: " + ", ".join(f"{count} {state}" for state, count in counts.items())
        )
    if reading.strangers:
        names = listing(one_line(name) for name in reading.strangers)
        remarks.append(f"ignored the comments of {names}; `trusted_reviewers` sets who is trusted")
    return remarks
