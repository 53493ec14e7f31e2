"""OpenCode, versions 1 and 2."""

import contextlib
import re
import secrets
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import trio

from conductor_workers import xdg
from conductor_workers.agent import Agent, Unusable
from conductor_workers.process import ProcessContext
from conductor_workers.runners import opencode_config as config
from conductor_workers.runners import opencode_setup as setup
from conductor_workers.runners.base import CommandLine, Runner
from conductor_workers.runners.calls import Env, call
from conductor_workers.runners.diagnosis import NO_MODEL, Diagnosis, diagnose, mentions
from conductor_workers.runners.events import MALFORMED, Event, as_json, describe_tool_call

FIRST_POLL = 20.0
"""Seconds that version 2 may wait for a model before it is asked why."""
LONGEST_POLL = 120.0

TOKEN_KEYS = ("input", "output", "reasoning", "read", "write")
STREAM_ERROR = re.compile(r'message="stream error".* small=false.* error\.error="?(.*?)"?$')
STATUS_BY_ERROR = {
    "provider.auth": 401,
    "ProviderAuthError": 401,
    "provider.no-route": 404,
    "provider.quota": 429,
    "provider.rate-limit": 429,
    "provider.transport": 503,
    "provider.internal": 503,
}


class OpenCode(Runner):
    name = "opencode"
    install_command = "npm install -g opencode-ai"
    login_hint = "Run `opencode auth login`."
    models_command = "opencode models"

    reports_tokens_live = True
    reports_cost_live = True
    reports_all_usage = True
    loads_root_agents_md = True
    loads_nested_agents_md = True
    takes_default_model = True
    config_files = config.FILES
    session_variables = ("OPENCODE_DB", "XDG_DATA_HOME", "HOME")

    @classmethod
    def state_folders(cls, agent: Agent, env: Env) -> list[Path]:
        return [xdg.data_home(env) / "opencode", xdg.state_home(env) / "opencode"]

    @classmethod
    def choose_model(cls, agent: Agent, cwd: Path, env: Env) -> str:
        return agent.model or setup.chosen_model(env, cwd)

    @classmethod
    def reports_cost(cls, agent: Agent, cwd: Path, env: Env) -> bool:
        model, _, _variant = (agent.model or "").partition("#")
        try:
            return setup.list_models(env, cwd).get(model, False)
        except Unusable:
            return False

    @classmethod
    def offered_models(cls, cwd: Path, env: Env) -> list[str]:
        return list(setup.list_models(env, cwd))

    @classmethod
    def models(cls, env: Env) -> list[str]:
        return setup.hosted_last(setup.list_models(env))

    @classmethod
    def logged_in(cls, env: Env) -> bool | None:
        return setup.logged_in(env)

    @classmethod
    def describe(cls, event: Event) -> str | None:
        match event:
            case {"type": "text", "part": {"text": text}}:
                return str(text)
            case {"type": "tool_use", "part": {"tool": name, "state": state}}:
                tool_call = describe_tool_call(name, state["input"])
                if "error" in state:
                    return f"{tool_call} (failed: {state['error']})"
                return tool_call
            case {"type": "error", "error": error}:
                return f"error: {_diagnose_error(error).text}"
            case {"sessionID": _}:
                return ""
        return None

    @classmethod
    def delete_session(cls, session: str, env: Env) -> None:
        call(["opencode", "session", "delete", setup.STANDALONE, session], env)

    def __init__(self, agent: Agent, context: ProcessContext) -> None:
        super().__init__(agent, context)
        self._is_version_2 = False
        self._has_started_step = False
        self._uncounted_message: str | None = None
        """The id of the message whose step has started, and has not reported its usage."""
        self._original_configs: dict[Path, bytes] = {}
        """Only on version 1."""
        self._step_began: float | None = None
        """Set from the start of a step to the next event."""
        self._step_called_tool = False
        self._last_event_was_error = False

    def command_line(self, brief: str, scratch: Path) -> CommandLine:
        env = self.context.env
        setup.create_database(env)
        model = self.choose_model(self.agent, self.context.cwd, env)
        name = f"conductor-{self.agent.role}"
        title = f"{name} {env.get('CONDUCTOR_WORKSTREAM', '')}".strip()
        argv = ["opencode", "run", "--format", "json", "--auto"]
        argv += ["--agent", name, "-m", model, "--title", title]
        self._is_version_2 = setup.is_version_2(env)
        if self._is_version_2:
            if self.is_resuming and not self._stored_messages():
                # It would start an empty conversation under that id, with no brief.
                raise Unusable(f"OpenCode has no session {self.session}")
            self.session = self.session or f"ses_{secrets.token_hex(13)}"
            argv.append(setup.STANDALONE)
        else:
            # Only in its log does version 1 say that it is retrying.
            argv += ["--print-logs", "--log-level", "ERROR"]
            self._original_configs = config.read_files(self.context.cwd)
        if self.session:
            argv += ["--session", self.session]
        argv += self.agent.args
        content = config.with_agent(env, name, self.agent, self.write_prompt(scratch))
        return CommandLine(argv, brief, {config.VARIABLE: content})

    def on_event(self, event: Event) -> None:
        self._step_began = None
        self._last_event_was_error = event["type"] == "error"
        match event:
            case {"type": "step_start"}:
                self.note_progress()
                self.reply.finished = False
                self._step_began = trio.current_time()
                self._step_called_tool = False
                self._has_started_step = True
                self.session = self.session or str(event["sessionID"])
                self._uncounted_message = event["part"]["messageID"]
            case {"type": "text", "part": {"synthetic": True}}:
                # OpenCode tells the model to go on: the last message was a compaction's summary.
                self.reply.finished = False
                self.reply.message = ""
            case {"type": "text", "part": {"text": str(text)}}:
                self.note_answer()
                self.reply.message = text
            case {"type": "tool_use", "part": part}:
                self.reply.model_answered = True
                # OpenCode need not send the result of a tool that the provider itself ran.
                if not part.get("metadata", {}).get("providerExecuted"):
                    self._step_called_tool = True
            case {"type": "step_finish", "part": part}:
                self.note_progress()
                # Some gateways say "stop" for a step with tool calls too, and OpenCode goes on.
                self.reply.finished = part.get("reason") == "stop" and not self._step_called_tool
                self._count_step(part)
            case {"type": "error", "error": error}:
                self._on_request_failure(_diagnose_error(error))

    def _count_step(self, step: dict[str, Any]) -> None:
        counts = step["tokens"] | step["tokens"].get("cache", {})
        tokens = sum(counts.get(key, 0) for key in TOKEN_KEYS)
        self.add_usage(tokens, step.get("cost", 0))
        self._uncounted_message = None

    def _on_request_failure(self, diagnosis: Diagnosis) -> None:
        # OpenCode made another request, so the step before it was not the end.
        self.reply.finished = False
        self.note_trouble(diagnosis)

    def on_text(self, line: str) -> None:
        super().on_text(line)
        if "Falling back to default agent" in line:
            text = f"OpenCode did not take conductor's agent: {line.strip()}"
            self.note_trouble(Diagnosis("unusable", text))
            return
        if "level=ERROR" in line and mentions(NO_MODEL, line):
            text = f"OpenCode has no model {self.agent.model}. See `{self.models_command}`."
            self.note_trouble(Diagnosis("unusable", text))
            return
        # A logged stream error is one that OpenCode retries, so it counts as a limit. One that it
        # does not retry also comes as an event, just before or after, and the event decides.
        stream_error = STREAM_ERROR.search(line)
        if stream_error and not self._last_event_was_error:
            diagnosis = diagnose(stream_error[1])
            if diagnosis.trouble != "billing":
                diagnosis = replace(diagnosis, trouble="limit")
            self._on_request_failure(diagnosis)

    async def monitor(self) -> None:
        if self._is_version_2:
            await self._poll_for_retries()
            return
        # Version 1 edits the configs as it starts. Undo that before the agent can commit it.
        while self._original_configs and not self.has_printed_event:
            config.restore_files(self._original_configs)
            await trio.sleep(0.02)

    async def _poll_for_retries(self) -> None:
        """Ask version 2, less and less often, why a step has printed nothing."""
        interval = FIRST_POLL
        while True:
            step_began = self._step_began
            if not step_began:
                interval = FIRST_POLL
                await trio.sleep(1)
                continue
            await trio.sleep(interval)
            if self._step_began != step_began:
                interval = FIRST_POLL
                continue
            diagnosis = await trio.to_thread.run_sync(self._pending_retry)
            if diagnosis and self._step_began == step_began:
                self.note_trouble(diagnosis)
            interval = min(interval * 2, LONGEST_POLL)

    def _pending_retry(self) -> Diagnosis | None:
        """Return the limit that version 2 is waiting for, which it neither prints nor logs."""
        with contextlib.suppress(*MALFORMED):
            retry = self._stored_messages()[0]["retry"]
            retry_at = retry["at"] / 1000
            if retry_at > time.time():
                diagnosis = _diagnose_error(retry["error"])
                if diagnosis.trouble == "billing":
                    return diagnosis
                return Diagnosis("limit", diagnosis.text, retry_at)
        return None

    def _stored_messages(self) -> list[dict[str, Any]]:
        """Return the latest messages of version 2's session, newest first."""
        path = f"/api/session/{self.session}/message"
        with contextlib.suppress(Unusable, *MALFORMED):
            done = call(["opencode", "api", "get", path, setup.STANDALONE], self.context.env)
            return list(as_json(done.stdout)["data"])
        return []

    def recover_usage(self) -> None:
        # Version 1 does not store the usage of a step that was cut off.
        if not self._is_version_2 or not self._uncounted_message:
            return
        with contextlib.suppress(*MALFORMED):
            for message in self._stored_messages():
                if message["id"] == self._uncounted_message:
                    self._count_step(message)

    def clean_up(self) -> None:
        config.restore_files(self._original_configs)

    def has_reached_model(self) -> bool:
        # It prints neither a tool call nor its step's usage until the tool has ended.
        return self._has_started_step

    def must_delete_session(self) -> bool:
        # Version 2's background service would resume an unfinished session, in a worktree that by
        # then belongs to another job.
        return self._is_version_2 and not self.reply.finished


def _diagnose_error(error: dict[str, Any]) -> Diagnosis:
    details = error.get("data", error)
    kind = str(error.get("type") or error.get("name"))
    status = details.get("statusCode") or details.get("status") or STATUS_BY_ERROR.get(kind)
    if not status and details.get("isRetryable"):
        status = 503
    diagnosis = diagnose(str(details.get("message") or kind), status)
    retry_after = str(details.get("responseHeaders", {}).get("retry-after", ""))
    if diagnosis.trouble == "limit" and retry_after.isdigit():
        return replace(diagnosis, retry_at=time.time() + int(retry_after))
    return diagnosis
