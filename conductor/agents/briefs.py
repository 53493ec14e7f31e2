"""Briefs. Each has the same six sections, and each part of one is clipped, so that the whole is bounded."""

from collections.abc import Iterable, Sequence

from conductor.plan.model import Workstream
from conductor.state.progress import Setback
from conductor.text import clip, printable

Background = Sequence[tuple[str, str]]
"""Titled texts for the Context section, the most important first."""

CONTEXT_LIMIT = 50_000
PART_LIMIT = 12_000
TASK_LIMIT = 40_000

EDITING = "Your tools for reading and editing files, and the shell, inside your working directory."
READING = "Your tools for reading and searching files."
BOUNDS = ["Do not push, stash or switch branches.", "Do not write outside your working directory."]
NO_QUESTIONS = "Do not end with a question: nobody is there to answer it."
LOOK_ONLY = ["Do not change any file.", NO_QUESTIONS]


def _brief(
    task: str, outcome: str, tools: str, must: list[str], must_not: list[str], context: Background
) -> str:
    parts, room = [], CONTEXT_LIMIT
    for title, text in context:
        if text.strip() and room > 200:
            parts.append(f"### {title}\n\n{clip(text.strip(), min(PART_LIMIT, room))}")
            room -= len(parts[-1])
    sections = {
        "Task": clip(task, TASK_LIMIT),
        "Expected Outcome": clip(outcome, PART_LIMIT),
        "Required Tools": tools,
        "Must Do": clip(bullets(must), PART_LIMIT),
        "Must Not Do": bullets(must_not),
        "Context": "\n\n".join(parts) or "Nothing more.",
    }
    return "\n".join(f"## {title}\n\n{text.strip()}\n" for title, text in sections.items())


def bullets(lines: Iterable[str]) -> str:
    return "".join(f"- {line}\n" for line in lines)


def work(
    workstream: Workstream,
    read_only: bool,
    gates: list[str],
    setbacks: list[Setback],
    continuing: bool,
    context: Background,
) -> str:
    task = f"Workstream `{workstream.id}`{f' ({workstream.name})' if workstream.name else ''}:\n\n{workstream.description}"
    outcome = bullets(workstream.acceptance_criteria) or "The task is done in full."
    must = [
        "End with a short report of what you did; the workstreams that depend on this one will read it."
    ]
    must += [
        "If you learned something that later work here should know, add a line that starts with `NOTE:`."
    ]
    if read_only:
        return _brief(task, outcome, READING, must, LOOK_ONLY, [*_tried(setbacks), *context])
    if continuing:
        must.insert(
            0,
            "Earlier work on this task is already in your working directory. Look at it, and build on it.",
        )
    if setbacks:
        must.insert(
            0, "An earlier attempt did not succeed. Read why under Context, and mend the cause."
        )
    must += [f"Make `{command}` pass." for command in filter(None, [workstream.verify, *gates])]
    must += [f"Keep your changes within: {', '.join(workstream.files)}"] if workstream.files else []
    must_not = [*BOUNDS, "Do not delete or weaken a test to get a pass.", NO_QUESTIONS]
    return _brief(task, outcome, EDITING, must, must_not, [*_tried(setbacks), *context])


def _tried(setbacks: list[Setback]) -> Background:
    if not setbacks:
        return []
    *earlier, last = setbacks
    red = "\n\nThe target branch was already red without your change. Your work lands only once the gates pass."
    text = f"{last.role or 'It'}: {last.reason}{red if last.target_red else ''}\n\n{printable(last.output)}"
    before = bullets(f"{each.role}: {each.reason}" for each in earlier)
    return [("Why the last attempt did not succeed", text), ("The attempts before it", before)]


def resolve(
    target: str, paths: list[str], intent: str, landed: str, refusal: str, context: Background
) -> str:
    return _brief(
        f"Resolve the conflict between a queued change and the branch `{target}`. These files are in conflict:\n\n"
        f"{bullets(paths)}\nIn each hunk `{target}` comes first, then the common ancestor, then the queued change.",
        "The files hold what both sides meant, with no conflict marker left.",
        EDITING,
        [
            *(
                [
                    f"Your last resolution was refused, and the conflict is checked out afresh. Why: {refusal}"
                ]
                if refusal
                else []
            ),
            "Where both sides only added lines, keep the lines of both.",
            "Where a conflict has no markers (a binary file, or one that a side deleted), edit the file, remove it, "
            "or `git add` it to keep it as it is.",
        ],
        [
            "Do not create or change any other file.",
            "Do not alter lines that merged cleanly.",
            "Do not commit.",
            *BOUNDS,
        ],
        [
            ("What the queued change is for", intent),
            (f"What the changes on `{target}` are for", landed),
            *context,
        ],
    )


def _verdict(task: str, context: Background) -> str:
    outcome = (
        "Your findings, and then as the very last line `VERDICT: APPROVE` or `VERDICT: REVISE`."
    )
    return _brief(
        task,
        outcome,
        READING,
        ["For each fault, say where it is and what would mend it."],
        LOOK_ONLY,
        context,
    )


def review(workstream: Workstream, summary: str, diff: str, context: Background) -> str:
    criteria = bullets(workstream.acceptance_criteria) or "None were given; judge it by the task."
    return _verdict(
        f"Review the change that was made for workstream `{workstream.id}`. Your working directory holds its result."
        f"\n\nIts task:\n\n{clip(workstream.description or '', 8000)}"
        f"\n\nIts acceptance criteria:\n\n{clip(criteria, 4000)}"
        f"\n\nIts diff:\n\n{clip(diff, 26_000)}",
        [("Its author's report", summary), *context],
    )


def strategy(goal: str, context: Background) -> str:
    return _brief(
        f"Study this repository before the following goal is planned.\n\n{goal}",
        "A short list: the files and interfaces involved, the risks, and what must be built before what.",
        READING,
        ["Name real paths, and the commands that test them."],
        ["Do not write the plan.", *LOOK_ONLY],
        context,
    )


def plan(
    goal: str, roles: dict[str, str], risks: str, draft: str, faults: str, context: Background
) -> str:
    return _brief(
        f"Write a plan of workstreams for this goal.\n\n{goal}",
        'Your last message is one JSON object: {"goal": "...", "workstreams": [...]}. Each workstream has an `id` '
        "(letters, digits and `-`) and a `description`, and should have `dependencies` (ids), `files` (patterns), "
        "`acceptance_criteria` (a list) and `verify` (a shell command). It may have `agent`, and "
        "`estimated_complexity` (low, medium or high).",
        READING,
        [
            *(
                [
                    "Your last plan was sent back. Mend what Context lists, and give the whole plan again."
                ]
                if faults
                else []
            ),
            "Land shared interfaces first, and keep workstreams that run together in different files.",
            "Make it a single workstream if the goal is small.",
        ],
        ["Do not add any other key; settings are not yours to choose.", *LOOK_ONLY],
        [
            ("Why your last plan was sent back", faults),
            ("Your last plan", draft),
            ("What the strategist found", risks),
            (
                "The roles that `agent` can name",
                bullets(f"{name}: {job}" for name, job in roles.items()),
            ),
            *context,
        ],
    )


def review_plan(goal: str, draft: str, context: Background) -> str:
    return _verdict(
        f"Review this plan against its goal.\n\n{clip(goal, 10_000)}\n\nThe plan:\n\n{draft}",
        context,
    )
