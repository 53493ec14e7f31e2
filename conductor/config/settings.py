"""The settings, and reading one file of them. `resolver.py` says which apply."""

import tomllib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationError,
)

from conductor.errors import ConductorError
from conductor.text import decode, near
from conductor_workers.runners import CLI_NAMES, DEFAULT_CLI

MOST_GATE_SLOTS = 16
FILE = "conductor.toml"
LONGEST_COMMAND = 100_000
# The two forms of a gate. pydantic puts these names into the path of an error.
_TEXT = "(text)"
_TABLE = "(table)"

Layer = Mapping[str, Any]
"""The keys that one source of settings sets: a file, a plan or the flags."""
KeyPath = tuple[int | str, ...]


def _check_command(command: str) -> str:
    if not command.strip():
        raise ValueError("the command is empty")
    if "\0" in command or len(command.encode()) > LONGEST_COMMAND:
        raise ValueError(
            "a command cannot hold a NUL character or more than 100 kB; put it in a script"
        )
    return command


def _check_path(path: str) -> str:
    if "\0" in path or not (path == "~" or path.startswith(("/", "~/"))):
        raise ValueError("a path here must start with / or ~/")
    return path


def _check_folder(written: str) -> str:
    folder = written.removeprefix("./").removesuffix("/")
    if {"", ".", ".."} & set(folder.split("/")) or not folder.isprintable():
        raise ValueError("name a folder from the top of the repository, such as services/api")
    return folder


def _check_argument(argument: str) -> str:
    if "\0" in argument or len(argument.encode()) > LONGEST_COMMAND:
        raise ValueError("an argument cannot hold a NUL character or more than 100 kB")
    return argument


def _check_model(model: str) -> str:
    if model.startswith("-"):
        raise ValueError("a model's name cannot start with `-`, as an option of a CLI does")
    return model


Model = Annotated[str, AfterValidator(_check_model)]
Argument = Annotated[str, AfterValidator(_check_argument)]
FullPath = Annotated[str, AfterValidator(_check_path)]
Folder = Annotated[str, AfterValidator(_check_folder)]
Command = Annotated[str, AfterValidator(_check_command)]
Minutes = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0)]
if TYPE_CHECKING:
    RunnerName = str  # A type checker cannot read a Literal that is built at run time.
else:
    RunnerName = Literal[CLI_NAMES]


def about(description: str, default: Any, **bounds: Any) -> Any:
    """A field with the words that editors show for it."""
    return Field(default, description=description, **bounds)


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class GateWithPaths(Strict):
    run: Command = Field(description="The command.")
    paths: list[str] = Field(description="It runs only if such a file has changed.", min_length=1)


def _form_of_gate(gate: object) -> str:
    return _TABLE if isinstance(gate, Mapping | GateWithPaths) else _TEXT


Gate = Annotated[
    Annotated[Command, Tag(_TEXT)] | Annotated[GateWithPaths, Tag(_TABLE)],
    Discriminator(_form_of_gate),
]


def command_of(gate: str | GateWithPaths) -> str:
    return gate if isinstance(gate, str) else gate.run


class RoleSettings(Strict):
    runner: RunnerName | None = about("The agent CLI for this role.", None)
    model: Model | None = about("The model for this role.", None)
    fallback_models: list[Model] | None = about(
        "Models to try when this role's is rate-limited.", None
    )
    args: list[Argument] | None = about("More arguments for this role's agent CLI.", None)
    timeout_minutes: Minutes | None = about("How long one attempt of this role may run.", None)
    prompt: str | None = about("The role's instructions.", None)
    description: str | None = about("One line, from which the planner chooses a role.", None)
    command: Command | None = about(
        "A shell command to run in place of an agent; its brief is on stdin.", None
    )
    read_only: bool | None = about("Whether the role only reads, and changes no files.", None)
    web: bool | None = about("Whether the role gets its CLI's web tools.", None)
    disabled: bool | None = about("Whether the role is switched off.", None)


class Settings(Strict):
    target: str | None = about("The branch that work lands on.", None)
    max_parallel_workstreams: int = about("How many workstreams run at once.", 5, ge=1, le=256)
    early_start: bool = about(
        "Start a dependant on its dependencies' queued work, while that is being gated.", False
    )
    workstream_timeout_minutes: Minutes = about("How long a workstream may run.", 120)
    retry_failed_workstreams: bool = about("Run a failed command again.", False)
    max_retries: Count = about("How often a failed command is run again.", 2)
    cluster_timeout_seconds: float = about(
        "How long a cluster's worker or scheduler may be silent.", 30, ge=1, le=3600
    )

    setup: Command | None = about(
        "A command that prepares a worktree for a job or for gates.", None
    )
    setup_inputs: list[str] = about(
        "Run `setup` again only when one of these files has changed.", []
    )
    sparse_checkout: list[Folder] = about(
        "The only folders that worktrees hold. Unset: the whole tree.", []
    )
    worktree_prefix: str = about(
        "The start of worktrees' names.", "conductor", pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,40}$"
    )
    cleanup_worktrees: bool = about("Remove worktrees after a run; false keeps them warm.", True)
    commit_timeout_minutes: Minutes = about("How long a commit may take, hooks included.", 10)
    commits: Literal["squash", "keep"] = about(
        "Land an agent's workstream as one commit, or keep its own.", "squash"
    )
    commit_prefix: str = about(
        "A prefix for the commit subjects that conductor writes.",
        "",
        pattern=r"^[^\x00-\x1f]{0,60}$",
    )
    sandbox: bool | None = about(
        "Confine every job and gate, or none. Unset: agents, and every run that has one.", None
    )
    writable: list[FullPath] = about("More folders that confined jobs may write to.", [])
    hidden_variables: list[str] = about("Environment variables that no job or gate gets.", [])

    gates: list[Gate] = about("Commands that must pass on a commit before it lands.", [])
    final_check: bool = about("Check a run's result as a whole when all has landed.", True)
    final_gates: list[Command] = about("Slow commands that run only in the final check.", [])
    gate_timeout_minutes: Minutes = about("How long a gate may run.", 30)
    gate_retries: Count = about("How often a red gate is rerun, for flaky tests.", 0)
    gate_batch: int = about("The most tickets that one run of the gates covers.", 16, ge=1)
    gate_slots: int = about("How many gate runs go at once.", 1, ge=1, le=MOST_GATE_SLOTS)
    regenerate: dict[str, Command] = about(
        "File patterns, each with a command that rebuilds it on a conflict.", {}
    )
    auto_merge: bool = about("Land work during the run; false leaves tickets for `drain`.", True)
    require_merge_approval: bool = about("Hold every ticket until `conductor approve`.", False)
    queue_directory: str | None = about(
        "Where tickets are kept, if not in the repository's git folder.", None
    )
    queue_poll_interval_ms: int = about(
        "How often to look for other processes' tickets.", 5000, ge=10
    )

    forge: Literal["github", "gitea"] | None = about(
        "What kind of host the remote is, if its URL does not say. Forgejo is `gitea`.", None
    )
    trusted_reviewers: list[str] | None = about(
        "Whose comments on the host become work. Unset: people with write access.", None
    )
    max_feedback_rounds: Count = about("How often `conductor pr` adds work to one pull request.", 5)

    runner: RunnerName = about("The agent CLI that roles use.", DEFAULT_CLI)
    model: Model | None = about("The model that roles use.", None)
    fallback_models: list[Model] = about("Models to try when the first is rate-limited.", [])
    agents: dict[str, RoleSettings] = about("Settings for single roles, by name.", {})
    conflict_resolution_agent: str = about("The role that resolves conflicts.", "architect")
    max_repairs: Count = about("How often an agent may repair a red `verify` or gate.", 2)
    escalation: dict[str, str] = about(
        "Who takes over when a role's attempts are spent.",
        {"coder": "build", "build": "architect", "explorer": "librarian"},
    )
    review: bool = about("Have the reviewer read each change before it is queued.", False)
    max_comment_ratio: float | None = about(
        "Send back a change with more comments than this.", None, gt=0, le=1
    )
    idle_timeout_minutes: Minutes = about("How long an agent may stay silent.", 20)
    max_wait_hours: float = about("How long to wait for a provider's limit to reset.", 12, ge=0)
    budget_usd: float | None = about("Stop the run when it has cost this many dollars.", None, gt=0)
    budget_tokens: int | None = about("Stop the run when it has used this many tokens.", None, gt=0)
    on_event: Command | None = about(
        "A command that gets each notable event as JSON on stdin.", None
    )

    @property
    def gate_commands(self) -> list[str]:
        return [command_of(gate) for gate in self.gates]


DEFAULTS = Settings.model_construct()


def parse(data: bytes, name: str) -> Layer:
    """Read the keys that one settings file sets."""
    text = decode(data, name)
    try:
        layer = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = _hint_about_pasting(text)
        raise ConductorError(f"{name} is not valid TOML: {error}", hint) from None
    return validate(layer, name).model_dump(exclude_unset=True)


def _hint_about_pasting(text: str) -> str:
    """TOML's own message points at a character that looks right."""
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("```"):
            return f"Line {number} is a Markdown fence, which TOML does not allow."
        if "\xa0" in line:
            return f"Line {number} has a no-break space, which TOML allows only inside quotes."
    if "\r" in text.replace("\r\n", ""):
        return "A line ends with only a carriage return. Save the file with Unix line ends."
    return ""


def validate(layer: Layer, name: str) -> Settings:
    try:
        return Settings.model_validate(layer)
    except ValidationError as invalid:
        lines = []
        for error in invalid.errors():
            key_path = error["loc"]
            table = RoleSettings if len(key_path) > 1 else Settings
            lines.append(f"{name}: {explain(error, key_path, list(table.model_fields))}")
        raise ConductorError("\n".join(lines)) from None


def explain(error: Mapping[str, Any], key_path: KeyPath, valid_keys: list[str]) -> str:
    """Put one of pydantic's errors in plain words."""
    if _TABLE in key_path:
        valid_keys = list(GateWithPaths.model_fields)
    key_path = tuple(part for part in key_path if part not in (_TEXT, _TABLE))
    key = ".".join(map(str, key_path))
    if error["type"] == "extra_forbidden":
        last = str(key_path[-1])
        if len(key_path) > 1 and last in Settings.model_fields:
            return f"unknown key `{key}` (`{last}` belongs at the top level, above any table)"
        return f"unknown key `{key}`{near(last, valid_keys)}"
    if error["type"] == "missing":
        return f"`{key}` is missing"
    message = str(error["msg"]).removeprefix("Value error, ")
    if not key:
        return message
    value = str(error["input"])[:60]
    return f"`{key}` is {value!r}: {message[0].lower()}{message[1:]}"
