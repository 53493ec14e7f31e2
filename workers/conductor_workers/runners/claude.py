"""Claude Code."""

import contextlib
import shutil
import time
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

from conductor_workers import xdg
from conductor_workers.agent import Agent
from conductor_workers.process import ProcessContext
from conductor_workers.runners.base import CommandLine, Runner
from conductor_workers.runners.calls import Env, call
from conductor_workers.runners.diagnosis import Diagnosis, diagnose, mentions
from conductor_workers.runners.events import (
    Event,
    as_json,
    describe_tool_call,
    main_argument,
    one_short_line,
    stored_records,
)
from conductor_workers.runners.permissions import FORBIDDEN_COMMANDS, read_only_commands

PRICED_MODELS = "claude|opus|sonnet|haiku|fable|default|best"
TOKEN_KEYS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)
SMALLEST_BUDGET_USD = 0.000001
"""It refuses a budget of 0."""
LONGEST_COMMAND_MS = 4 * 60 * 60 * 1000
LONGEST_DENIAL = 100


class Claude(Runner):
    name = "claude"
    install_command = "npm install -g @anthropic-ai/claude-code"
    login_hint = "Run `claude auth login`, or set ANTHROPIC_API_KEY."

    reports_tokens_live = True
    enforces_budget_usd = True
    # Any CLAUDE.md hides every AGENTS.md from it, even one in a folder above the worktree.
    loads_root_agents_md = False
    loads_nested_agents_md = False
    session_variables = ("CLAUDE_CONFIG_DIR", "HOME")

    @classmethod
    def state_folders(cls, agent: Agent, env: Env) -> list[Path]:
        return [_home(env)]

    @classmethod
    def state_files(cls, agent: Agent, env: Env) -> list[Path]:
        return [xdg.home(env) / ".claude.json"]

    @classmethod
    def reports_cost(cls, agent: Agent, cwd: Path, env: Env) -> bool:
        return mentions(PRICED_MODELS, agent.model or "default")

    @classmethod
    def models(cls, env: Env) -> list[str]:
        if not cls.find_program(env):
            return []
        return ["opus", "sonnet", "haiku"]  # It has no command that lists them.

    @classmethod
    def logged_in(cls, env: Env) -> bool | None:
        match as_json(call(["claude", "auth", "status"], env).stdout):
            case {"loggedIn": bool(answer)}:
                return answer
        return None

    @classmethod
    def describe(cls, event: Event) -> str | None:
        match event:
            case {"type": "assistant", "message": {"content": blocks}}:
                texts = [_describe_block(block) for block in blocks]
                return " ".join(text for text in texts if text)
            case {"type": "system", "subtype": "api_retry"}:
                return f"retrying after {event['error']}"
            case {"type": "system", "subtype": "permission_denied"}:
                return f"denied: {event['tool_name']}"
            case {"session_id": _, "uuid": _} | {"type": "user", "message": _}:
                return ""
        return None

    @classmethod
    def delete_session(cls, session: str, env: Env) -> None:
        for transcript in _transcripts(session, env):
            # This folder has the output of tools that was too long for the transcript.
            shutil.rmtree(transcript.with_suffix(""), ignore_errors=True)
            with contextlib.suppress(OSError):
                transcript.unlink()
                transcript.parent.rmdir()

    def __init__(self, agent: Agent, context: ProcessContext) -> None:
        super().__init__(agent, context)
        self._message_id = ""
        self._message_tokens = 0
        """What has been counted for the message `_message_id`."""
        self._limit_resets_at: float | None = None
        """Set while a usage limit refuses requests."""
        self._earlier_cost = 0.0
        """What a resumed conversation had cost. Its total includes that, but not its budget."""

    def command_line(self, brief: str, scratch: Path) -> CommandLine:
        web_tools = ["WebFetch", "WebSearch"] if self.agent.web else []
        tools = ["Bash", "Read", "Glob", "Grep", "Skill", *web_tools]
        if self.agent.read_only:
            mode = "dontAsk"
            allowed = [_shell_rule(command) for command in read_only_commands(self.agent.role)]
        else:
            mode = "acceptEdits"
            allowed = ["Bash"]
            tools += ["Edit", "Write", "NotebookEdit"]
        denied = [_shell_rule(command) for command in FORBIDDEN_COMMANDS]
        argv = [
            "claude",
            "--print",
            "--output-format=stream-json",
            "--verbose",
            self._session_flag(),
            f"--permission-mode={mode}",
            f"--tools={','.join(tools)}",
            f"--allowedTools={','.join(allowed + web_tools)}",
            f"--disallowedTools={','.join(denied)}",
            f"--append-system-prompt-file={self.write_prompt(scratch)}",
            *self.model_flag(),
        ]
        if self.is_resuming:
            self._earlier_cost = self._stored_cost()
        if self.agent.budget_usd is not None:
            budget = max(self.agent.budget_usd, SMALLEST_BUDGET_USD)
            argv.append(f"--max-budget-usd={budget:f}")
        return CommandLine([*argv, *self.agent.args], brief, self._variables())

    def _session_flag(self) -> str:
        if self.is_resuming:
            return f"--resume={self.session}"
        if not self.must_store_session:
            return "--no-session-persistence"
        self.session = str(uuid.uuid4())
        return f"--session-id={self.session}"

    def _stored_cost(self) -> float:
        cost = 0.0
        for record in stored_records(_transcripts(str(self.session), self.context.env)):
            match record:
                case {"type": "cost-state", "totalCostUSD": int(total) | float(total)}:
                    cost = total
        return cost

    def must_delete_session(self) -> bool:
        """It would otherwise be among the user's own conversations."""
        return True

    def _variables(self) -> Env:
        # With a command in the background, it prints a result and later goes on working.
        variables = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
        if "BASH_MAX_TIMEOUT_MS" not in self.context.env:
            # A long test suite must then run in the foreground, where the limit is ten minutes.
            variables["BASH_MAX_TIMEOUT_MS"] = str(LONGEST_COMMAND_MS)
        return variables

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "assistant", "message": message} if not event.get("error"):
                self._on_message(message)
            case {"type": "rate_limit_event", "rate_limit_info": limit}:
                self._on_usage_limit(limit)
            case {"subtype": "api_retry", "retry_delay_ms": delay}:
                self._on_retry(event, delay)
            case {"type": "result"}:
                self._on_result(event)
                self._take_final_usage(event)
                self._take_denials(event)

    def _on_message(self, message: dict[str, Any]) -> None:
        self.note_answer()
        self.reply.finished = False
        self._limit_resets_at = None
        # Each block of a message comes as an event of its own, with the usage of the whole message.
        tokens = _count_tokens(message["usage"])
        if message["id"] != self._message_id:
            self._message_id = message["id"]
            self._message_tokens = 0
        self.add_usage(tokens - self._message_tokens)
        self._message_tokens = tokens

        text = "".join(block.get("text", "") for block in message["content"])
        if text:
            self.reply.message = text

    def _on_usage_limit(self, limit: dict[str, Any]) -> None:
        self._limit_resets_at = None
        # With extra usage on, a limit is "rejected" and yet requests are served.
        if limit["status"] == "rejected" and not limit.get("isUsingOverage"):
            self._limit_resets_at = float(limit["resetsAt"])

    def _on_retry(self, event: Event, delay_ms: float) -> None:
        diagnosis = _diagnose_retry(event)
        if diagnosis.trouble == "limit":
            diagnosis = replace(diagnosis, retry_at=time.time() + delay_ms / 1000)
        self.note_trouble(diagnosis)

    def _on_result(self, event: Event) -> None:
        self.reply.finished = event.get("subtype") == "success" and not event.get("is_error")
        errors = [str(error) for error in event.get("errors") or []]
        text = str(event.get("result") or "; ".join(errors))
        if self.reply.finished:
            self.reply.message = text
            return
        if event["subtype"] == "error_max_budget_usd":
            self.note_trouble(Diagnosis("stopped", text or "the budget is spent"))
            return
        status = event.get("api_error_status")
        diagnosis = diagnose(text or event["subtype"], status)
        if status == 429 and self._limit_resets_at:
            diagnosis = Diagnosis("limit", diagnosis.text, self._limit_resets_at)
        self.note_trouble(diagnosis)

    def _take_final_usage(self, event: Event) -> None:
        self.reply.tokens = max(self.reply.tokens or 0, _count_tokens(event["usage"]))
        models = event.get("modelUsage", {}).values()
        if all(model.get("costBasis") != "unknown" for model in models):
            cost = float(event["total_cost_usd"]) - self._earlier_cost
            self.reply.cost = max(cost, 0) or None

    def _take_denials(self, event: Event) -> None:
        denials = [
            _describe_denial(denial, self.context.cwd) for denial in event["permission_denials"]
        ]
        self.reply.denied = list(dict.fromkeys([*self.reply.denied, *denials]))


def _home(env: Env) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or xdg.home(env) / ".claude")


def _transcripts(session: str, env: Env) -> list[Path]:
    return list(_home(env).glob(f"projects/*/{session}.jsonl"))


def _describe_denial(denial: dict[str, Any], worktree: Path) -> str:
    argument = main_argument(denial["tool_input"])
    for folder in (worktree, worktree.resolve()):
        argument = argument.removeprefix(f"{folder}/")
    return one_short_line(f"{denial['tool_name']} {argument}", LONGEST_DENIAL)


def _diagnose_retry(event: Event) -> Diagnosis:
    status = event["error_status"]
    if not status:
        return diagnose("no connection to the provider", 503)
    return diagnose(f"{event['error']} ({status})", status)


def _shell_rule(command: str) -> str:
    return f"Bash({command} *)"


def _count_tokens(usage: dict[str, Any]) -> int:
    return sum(usage.get(key) or 0 for key in TOKEN_KEYS)


def _describe_block(block: dict[str, Any]) -> str | None:
    if "input" in block:
        return describe_tool_call(block["name"], block["input"])
    return block.get("text")
