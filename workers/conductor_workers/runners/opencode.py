"""OpenCode, versions 1 and 2."""

import contextlib
import json
import re
import secrets
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import trio

from conductor_workers.agent import Agent, Unusable
from conductor_workers.jsonc import to_plain_json
from conductor_workers.process import ProcessContext
from conductor_workers.runners import opencode_setup as setup
from conductor_workers.runners.base import (
    FORBIDDEN,
    MALFORMED,
    Env,
    Event,
    Launch,
    Runner,
    as_json,
    call,
    tool_call,
)
from conductor_workers.runners.faults import NO_MODEL, Fault, diagnose, says

SCHEMA = b'{\n  "$schema": "https://opencode.ai/config.json",'
FIRST_LOOK = 20.0
"""Seconds that version 2 may wait for a model before it is asked why."""


class OpenCode(Runner):
    name = "opencode"
    install = "npm install -g opencode-ai"
    login = "Run `opencode auth login`."
    list_models = "opencode models"

    reports_tokens_live = True
    reports_cost_live = True
    reports_all_usage = True
    loads_root_agents_md = True
    loads_nested_agents_md = True
    takes_default_model = True
    config_files = tuple(map(str, setup.CONFIGS))
    included_paths = (".opencode", "opencode.json", "opencode.jsonc")
    excluded_paths = (".opencode/node_modules",)

    def __init__(self, agent: Agent, place: ProcessContext) -> None:
        super().__init__(agent, place)
        self.session: str | None = None
        """Only on version 2."""
        self.configs: dict[Path, bytes] = {}
        self.step_began: float | None = None
        self.errored = False

    @staticmethod
    def choose_model(agent: Agent, cwd: Path, env: Env) -> str:
        return agent.model or setup.chosen_model(env, cwd)

    @staticmethod
    def reports_cost(agent: Agent, cwd: Path, env: Env) -> bool:
        model, _, _variant = (agent.model or "").partition("#")
        try:
            return setup.prices(env, cwd).get(model, False)
        except Unusable:
            return False

    @staticmethod
    def offered_models(cwd: Path, env: Env) -> list[str]:
        return list(setup.prices(env, cwd))

    @staticmethod
    def models(env: Env) -> list[str]:
        # OpenCode always lists its own hosted models; the user's providers come first.
        return sorted(setup.prices(env), key=lambda model: model.startswith("opencode/"))

    @staticmethod
    def logged_in(env: Env) -> bool | None:
        return setup.logged_in(env)

    def launch(self, brief: str, scratch: Path) -> Launch:
        env, cwd = self.place.env, self.place.cwd
        setup.create_database(env)
        name = f"conductor-{self.agent.role}"
        model = self.choose_model(self.agent, cwd, env)
        argv = ["opencode", "run", "--format", "json", "--auto", "--agent", name, "-m", model]
        argv += ["--title", f"{name} {env.get('CONDUCTOR_WORKSTREAM', '')}".strip()]
        config = self._config(name, scratch)
        if flag := setup.standalone(env):
            self.session = f"ses_{secrets.token_hex(13)}"
            argv += [*flag, "--session", self.session]
        else:
            argv += [
                "--print-logs",
                "--log-level",
                "ERROR",
            ]  # Only there does it say that it is retrying.
            self.configs = {
                cwd / path: (cwd / path).read_bytes()
                for path in setup.CONFIGS
                if (cwd / path).is_file()
            }
        return Launch(argv, brief, {"OPENCODE_CONFIG_CONTENT": config})

    def _config(self, name: str, scratch: Path) -> str:
        # With --auto nothing asks, so denials are enough, and they leave the user's own denials in force.
        shell = {f"{command}*": "deny" for command in FORBIDDEN}
        shell |= {command.replace("git", "git -C *") + "*": "deny" for command in FORBIDDEN}
        permission: dict[str, Any] = dict.fromkeys(
            ("external_directory", "task", "question"), "deny"
        )
        permission |= dict.fromkeys(
            ("webfetch", "websearch"), "allow" if self.agent.web else "deny"
        )
        if self.agent.read_only:
            permission["edit"] = "deny"
            shell = {"*": "deny", **{f"{command} *": "allow" for command in self.looking()}}
            # The last match wins, and a key that an installed agent also has would keep its earlier place.
            shell |= {"?*>*": "deny", "?*--output*": "deny"}
        agent = {"mode": "primary", "disable": False, "permission": {**permission, "bash": shell}}
        if self.agent.prompt:
            # Inline, `{env:X}` and `{file:X}` in the prompt would be expanded.
            (scratch / "prompt").write_text(self.agent.prompt, encoding="utf-8", errors="replace")
            agent["prompt"] = f"{{file:{scratch / 'prompt'}}}"
        config = as_json(to_plain_json(self.place.env.get("OPENCODE_CONFIG_CONTENT") or "{}"))
        if not isinstance(config, dict) or not isinstance(config.setdefault("agent", {}), dict):
            raise Unusable(
                "OPENCODE_CONFIG_CONTENT is not an OpenCode config in JSON. Mend it or unset it."
            )
        config["agent"][name] = agent
        return json.dumps(config)

    def on_event(self, event: Event) -> None:
        self.step_began, self.errored = None, event["type"] == "error"
        match event:
            case {"type": "step_start"}:
                self.progress()
                self.reply.finished, self.step_began = False, trio.current_time()
            case {"type": "text", "part": {"text": str(text)}}:
                self.progress()
                self.reply.message = text
            case {"type": "step_finish", "part": part}:
                self.progress()
                self.reply.finished = part.get("reason") == "stop"
                tokens = part["tokens"] | part["tokens"].get("cache", {})
                counted = sum(
                    tokens.get(key, 0) for key in ("input", "output", "reasoning", "read", "write")
                )
                self.spend(counted, part.get("cost", 0))
            case {"type": "error", "error": error}:
                self.complain(_fault(error))

    def on_text(self, line: str) -> None:
        super().on_text(line)
        if "Falling back to default agent" in line:
            self.complain(
                Fault("unusable", f"OpenCode did not take conductor's agent: {line.strip()}")
            )
        elif "level=ERROR" in line and says(NO_MODEL, line):
            self.complain(
                Fault(
                    "unusable", f"OpenCode has no model {self.agent.model}. See `opencode models`."
                )
            )
        elif (
            found := re.search(
                r'message="stream error".* small=false.* error\.error="?(.*?)"?$', line
            )
        ) and not self.errored:
            # An error that it will not retry also comes as an event, just before or after, which overrules this.
            self.complain(replace(diagnose(found[1]), trouble="limit"))

    async def accompany(self) -> None:
        while self.configs and not self.spoke:
            self._restore_configs()
            await trio.sleep(0.02)
        wait = FIRST_LOOK
        while self.session:
            began = self.step_began
            await trio.sleep(wait if began else 1)
            if began and began == self.step_began:
                fault = await trio.to_thread.run_sync(self._awaited_retry)
                if fault and began == self.step_began:
                    self.complain(fault)
                wait = min(wait * 2, 120)
            else:
                wait = FIRST_LOOK

    def _awaited_retry(self) -> Fault | None:
        """Version 2 neither prints nor logs that it is waiting to retry, but notes it on the message."""
        with contextlib.suppress(Unusable, *MALFORMED):
            argv = [
                "opencode",
                "api",
                "get",
                f"/api/session/{self.session}/message",
                "--standalone",
            ]
            retry = as_json(call(argv, self.place.env).stdout)["data"][0]["retry"]
            if (at := retry["at"] / 1000) > time.time():
                return Fault("limit", _fault(retry["error"]).text, at)
        return None

    def _restore_configs(self) -> None:
        """Version 1 adds `$schema` to a config as it starts. This undoes that before the agent could commit it."""
        for path, original in self.configs.items():
            with contextlib.suppress(OSError):
                if path.read_bytes() == re.sub(rb"^\s*\{", SCHEMA, original) != original:
                    path.write_bytes(original)

    def tidy(self) -> None:
        self._restore_configs()
        if self.session and not self.reply.finished:
            # Its background service would take up an unfinished session, in a worktree that is by then another's.
            with contextlib.suppress(Unusable):
                call(
                    ["opencode", "session", "delete", "--standalone", self.session], self.place.env
                )

    @staticmethod
    def describe(event: Event) -> str | None:
        match event:
            case {"type": "text", "part": {"text": text}}:
                return str(text)
            case {"type": "tool_use", "part": {"tool": name, "state": state}}:
                return tool_call(name, state["input"]) + (
                    f" (failed: {state['error']})" if "error" in state else ""
                )
            case {"type": "error", "error": error}:
                return f"error: {_fault(error).text}"
        return "" if "sessionID" in event else None


def _fault(error: Event) -> Fault:
    data = error.get("data", error)
    kind = error.get("type") or error.get("name")
    implied = {
        "provider.auth": 401,
        "ProviderAuthError": 401,
        "provider.no-route": 404,
        "provider.quota": 429,
    }
    implied |= {"provider.rate-limit": 429, "provider.transport": 503, "provider.internal": 503}
    status = (
        data.get("statusCode")
        or data.get("status")
        or implied.get(str(kind))
        or (data.get("isRetryable") and 503)
    )
    fault = diagnose(str(data.get("message") or kind), status or None)
    wait = str(data.get("responseHeaders", {}).get("retry-after", ""))
    return (
        replace(fault, retry_at=time.time() + int(wait))
        if fault.trouble == "limit" and wait.isdigit()
        else fault
    )
