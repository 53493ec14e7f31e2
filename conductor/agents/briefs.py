"""Briefs. Each has the same six sections, and each part is clipped, so the whole is bounded."""

from collections.abc import Iterable, Mapping, Sequence

from conductor.plan.model import Workstream
from conductor.state.events import Setback
from conductor.text import clip, printable

Background = Sequence[tuple[str, str]]
"""Titled texts for the Context section, the most important first."""

CONTEXT_LIMIT = 50_000
PART_LIMIT = 12_000
TASK_LIMIT = 40_000
SMALLEST_USEFUL_PART = 200

EDITING = "Your tools for reading and editing files, and the shell, inside your working directory."
READING = "Your tools for reading and searching files."
BOUNDS = ["Do not push, stash or switch branches.", "Do not write outside your working directory."]
NO_QUESTIONS = "Do not end with a question: nobody is there to answer it."
LOOK_ONLY = ["Do not change any file.", NO_QUESTIONS]
REPORT = [
    "End with a short report of what you did; "
    "the workstreams that depend on this one will read it.",
    "If you learned something that later work here should know, "
    "add a line that starts with `NOTE:`.",
]


def bullets(lines: Iterable[str]) -> str:
    return "".join(f"- {line}\n" for line in lines)


def work(
    workstream: Workstream,
    read_only: bool,
    gates: list[str],
    setbacks: list[Setback],
    continuing: bool,
    background: Background,
) -> str:
    name = f" ({workstream.name})" if workstream.name else ""
    task = f"Workstream `{workstream.id}`{name}:\n\n{workstream.description}"
    outcome = bullets(workstream.acceptance_criteria) or "The task is done in full."
    background = [*_earlier_attempts(setbacks), *background]
    if read_only:
        return _brief(task, outcome, READING, REPORT, LOOK_ONLY, background)

    must = []
    if setbacks:
        must.append(
            "An earlier attempt did not succeed. Read why under Context, and fix the cause."
        )
    if continuing:
        must.append(
            "Earlier work on this task is already in your working directory. "
            "Look at it, and build on it."
        )
    must += REPORT
    if workstream.verify:
        must.append(f"Make `{workstream.verify}` pass.")
    must += [f"Make `{gate}` pass." for gate in gates]
    if workstream.files:
        must.append(f"Keep your changes within: {', '.join(workstream.files)}")
    must_not = [*BOUNDS, "Do not delete or weaken a test to get a pass.", NO_QUESTIONS]
    return _brief(task, outcome, EDITING, must, must_not, background)


def resolve(
    target: str,
    paths: list[str],
    ticket_intent: str,
    target_intent: str,
    refusal: str,
    background: Background,
) -> str:
    task = (
        f"Resolve the conflict between a queued change and the branch `{target}`. "
        f"These files are in conflict:\n\n{bullets(paths)}\n"
        f"In each hunk `{target}` comes first, then the common ancestor, then the queued change."
    )
    outcome = "The files hold what both sides meant, with no conflict marker left."
    must = []
    if refusal:
        must.append(
            "Your last resolution was refused, and the conflict is checked out afresh. "
            f"Why: {refusal}"
        )
    must += [
        "Where both sides only added lines, keep the lines of both.",
        "Where a conflict has no markers (a binary file, or one that a side deleted), "
        "edit the file, remove it, or `git add` it to keep it as it is.",
    ]
    must_not = [
        "Do not create or change any other file.",
        "Do not alter lines that merged cleanly.",
        "Do not commit.",
        *BOUNDS,
    ]
    intents = [
        ("What the queued change is for", ticket_intent),
        (f"What the changes on `{target}` are for", target_intent),
    ]
    return _brief(task, outcome, EDITING, must, must_not, [*intents, *background])


def review(workstream: Workstream, report: str, diff: str, background: Background) -> str:
    criteria = bullets(workstream.acceptance_criteria) or "None were given; judge it by the task."
    task = (
        f"Review the change that was made for workstream `{workstream.id}`. "
        "Your working directory holds its result."
        f"\n\nIts task:\n\n{clip(workstream.description or '', 8000)}"
        f"\n\nIts acceptance criteria:\n\n{clip(criteria, 4000)}"
        f"\n\nIts diff:\n\n{clip(diff, 26_000)}"
    )
    return _review_brief(task, [("Its author's report", report), *background])


def strategy(goal: str, background: Background) -> str:
    task = f"Study this repository before the following goal is planned.\n\n{goal}"
    outcome = (
        "A short list: the files and interfaces involved, the risks, "
        "and what must be built before what."
    )
    must = ["Name real paths, and the commands that test them."]
    return _brief(task, outcome, READING, must, ["Do not write the plan.", *LOOK_ONLY], background)


def plan(
    goal: str,
    role_descriptions: Mapping[str, str],
    risks: str,
    last_plan: str,
    objections: str,
    background: Background,
) -> str:
    task = f"Write a plan of workstreams for this goal.\n\n{goal}"
    outcome = (
        'Your last message is one JSON object: {"goal": "...", "workstreams": [...]}. '
        "Each workstream has an `id` (letters, digits and `-`) and a `description`, and should "
        "have `dependencies` (ids), `files` (patterns), `acceptance_criteria` (a list) and "
        "`verify` (a shell command). It may have `agent`, and `estimated_complexity` "
        "(low, medium or high)."
    )
    must = []
    if objections:
        must.append(
            "Your last plan was sent back. Fix what Context lists, and give the whole plan again."
        )
    must += [
        "Land shared interfaces first, and keep workstreams that run together in different files.",
        "Make it a single workstream if the goal is small.",
    ]
    must_not = ["Do not add any other key; settings are not yours to choose.", *LOOK_ONLY]
    roles = bullets(f"{name}: {description}" for name, description in role_descriptions.items())
    planning = [
        ("Why your last plan was sent back", objections),
        ("Your last plan", last_plan),
        ("What the strategist found", risks),
        ("The roles that `agent` can name", roles),
    ]
    return _brief(task, outcome, READING, must, must_not, [*planning, *background])


def review_plan(goal: str, draft: str, background: Background) -> str:
    task = f"Review this plan against its goal.\n\n{clip(goal, 10_000)}\n\nThe plan:\n\n{draft}"
    return _review_brief(task, background)


def _review_brief(task: str, background: Background) -> str:
    outcome = (
        "Your findings, and then as the very last line `VERDICT: APPROVE` or `VERDICT: REVISE`."
    )
    must = ["For each fault, say where it is and what would fix it."]
    return _brief(task, outcome, READING, must, LOOK_ONLY, background)


def _earlier_attempts(setbacks: list[Setback]) -> Background:
    if not setbacks:
        return []
    *earlier, last = setbacks
    paragraphs = [f"{last.role or 'It'}: {last.reason}"]
    if last.target_red:
        paragraphs.append(
            "The target branch was already red without your change. "
            "Your work lands only once the gates pass."
        )
    paragraphs.append(printable(last.output))
    earlier_reasons = bullets(f"{setback.role}: {setback.reason}" for setback in earlier)
    return [
        ("Why the last attempt did not succeed", "\n\n".join(paragraphs)),
        ("The attempts before it", earlier_reasons),
    ]


def _brief(
    task: str,
    outcome: str,
    tools: str,
    must: list[str],
    must_not: list[str],
    background: Background,
) -> str:
    sections = {
        "Task": clip(task, TASK_LIMIT),
        "Expected Outcome": clip(outcome, PART_LIMIT),
        "Required Tools": tools,
        "Must Do": clip(bullets(must), PART_LIMIT),
        "Must Not Do": bullets(must_not),
        "Context": _context_section(background),
    }
    return "\n".join(f"## {title}\n\n{text.strip()}\n" for title, text in sections.items())


def _context_section(background: Background) -> str:
    parts = []
    room = CONTEXT_LIMIT
    for title, text in background:
        if text.strip() and room > SMALLEST_USEFUL_PART:
            part = f"### {title}\n\n{clip(text.strip(), min(PART_LIMIT, room))}"
            parts.append(part)
            room -= len(part)
    return "\n\n".join(parts) or "Nothing more."
