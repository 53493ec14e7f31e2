"""What an agent is told besides its task."""

from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from conductor.agents import memory as notes
from conductor.agents.briefs import Background, bullets
from conductor.config.resolver import Config
from conductor.git.committed import read_file
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.plan.model import Workstream
from conductor.state.runs import Run
from conductor.text import clip, listing, one_line
from conductor_workers.runners import runner_class

PROJECT_RULES = ".conductor/rules.md"
MOST_FILES = 30


def rules(repo: Repo, config: Config) -> Background:
    return [
        ("The user's rules", config.user_rules()),
        ("The project's rules", config.project_rules()),
        ("Notes from earlier runs", clip(bullets(notes.read(repo)[-40:]), 4000)),
    ]


def of_workstream(
    run: Run, config: Config, workstream: Workstream, base: str, runner: str, busy: Collection[str]
) -> Background:
    others = [run.workstreams[id] for id in busy if id != workstream.id and id in run.workstreams]
    neighbours = (f"{other.id}: {one_line(other.title)} {listing(other.files)}" for other in others)
    return [
        ("The goal of the whole plan", clip(run.plan.goal, 4000)),
        *rules(run.repo, config),
        (
            "What its dependencies did",
            "\n\n".join(_report(run, id) for id in workstream.dependencies),
        ),
        ("What others are working on right now; leave it to them", clip(bullets(neighbours), 3000)),
        ("Files to read first", clip(bullets(workstream.context_files), 3000)),
        *_agents_files(run.repo, workstream, base, runner),
        *(
            (path, _context_file(run.repo, path, base))
            for path in workstream.context_files[:MOST_FILES]
        ),
    ]


def _report(run: Run, id: str) -> str:
    progress = run.of(id)
    built, verdict = progress.built, progress.verdict
    summary = built.summary if built else verdict.summary if verdict else ""
    changed = built.changed if built else []
    if not built and verdict and verdict.commit:
        changed = run.repo.git.fields(
            "diff-tree", "-r", "-z", "--name-only", "--no-commit-id", verdict.commit
        )
    return f"{id} ({one_line(run.workstreams[id].title)}) changed {listing(changed, 30) or 'no file'}.\n{summary}"


def _agents_files(
    repo: Repo, workstream: Workstream, base: str, runner: str
) -> Iterator[tuple[str, str]]:
    folders = {} if runner_class(runner).loads_root_agents_md else {PurePosixPath(): None}
    for path in map(
        PurePosixPath, [] if runner_class(runner).loads_nested_agents_md else workstream.files
    ):
        folders |= dict.fromkeys(
            folder for folder in [*reversed(path.parents), path] if folder.name
        )
    for folder in [folder for folder in folders if "*" not in str(folder)][:MOST_FILES]:
        name = str(folder / "AGENTS.md")
        yield (
            name,
            (read_file(Objects(repo.git, repo.common), base, name) or b"").decode(errors="replace"),
        )


def _context_file(repo: Repo, path: str, base: str) -> str:
    """As committed, or else one that the user has yet to add. Never an ignored or hidden one: it may be a secret."""
    name = PurePosixPath(path)
    content = read_file(Objects(repo.git, repo.common), base, str(name))
    if content is None and repo.checkout and not any(part.startswith(".") for part in name.parts):
        new = repo.git.maybe(
            "--literal-pathspecs", "ls-files", "-z", "--others", "--exclude-standard", "--", path
        )
        if new == f"{name}\0" and not (repo.checkout / name).is_symlink():
            content = (repo.checkout / path).read_bytes()
    return "" if content is None or b"\0" in content else content.decode(errors="replace")
