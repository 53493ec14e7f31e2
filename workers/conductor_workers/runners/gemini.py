"""Gemini CLI."""

import json
import re
from pathlib import Path

from conductor_workers.process import Exit
from conductor_workers.runners.base import (
    FORBIDDEN,
    MESSAGE_LIMIT,
    Env,
    Event,
    Launch,
    Runner,
    call,
    tool_call,
)
from conductor_workers.runners.faults import diagnose

EXIT_LOGIN = 41
SHELL = "run_shell_command"


class Gemini(Runner):
    name = "gemini"
    install = "npm install -g @google/gemini-cli"
    login = "Run `gemini` and sign in, or set GEMINI_API_KEY."
    speaking = False

    @staticmethod
    def models(env: Env) -> list[str]:
        return re.findall(
            r"^\s*(\S+) \(.*\)$", call(["gemini", "--list-models"], env).stdout, re.MULTILINE
        )

    @staticmethod
    def logged_in(env: Env) -> bool | None:
        known = (
            env.get("GEMINI_API_KEY")
            or env.get("GOOGLE_API_KEY")
            or (_home(env) / "oauth_creds.json").exists()
        )
        return True if known else None  # A login in the system's keychain cannot be seen.

    def launch(self, brief: str, scratch: Path) -> Launch:
        denied = ["invoke_agent", "enter_plan_mode", "ask_user"]
        denied += [] if self.agent.web else ["web_fetch", "google_web_search"]
        denied += ["write_file", "replace"] if self.agent.read_only else []
        rules = _rule("deny", 999, toolName=denied) + _rule(
            "deny", 999, toolName=SHELL, commandPrefix=FORBIDDEN
        )
        if self.agent.read_only:
            rules += _rule("allow", 1, toolName=SHELL, commandPrefix=self.looking())
            rules += _rule("allow", 1, toolName=["web_fetch", "activate_skill"])
        (scratch / "policy.toml").write_text(rules)
        # Naming any policy turns off the user's own.
        policies = [
            path
            for path in (scratch / "policy.toml", _home(self.place.env) / "policies")
            if path.exists()
        ]
        argv = [
            *("gemini", "--output-format=stream-json", "--skip-trust"),
            f"--approval-mode={'default' if self.agent.read_only else 'yolo'}",
            *(f"--policy={path}" for path in policies),
        ]
        return Launch(argv + self.model_flag(), self.with_prompt(brief), {"NO_BROWSER": "true"})

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "message", "role": "assistant", "content": text}:
                self.progress()
                self.reply.message = ((self.reply.message if self.speaking else "") + text)[
                    -MESSAGE_LIMIT:
                ]
                self.speaking = True
            case {"type": "tool_use"}:
                self.progress()
                self.speaking = False
            case {"type": "result", "status": status}:
                self.reply.finished = status == "success"
                if not self.reply.finished:
                    self.complain(diagnose(event.get("error", {}).get("message", status)))
                self.spend(event["stats"]["total_tokens"])

    def on_text(self, line: str) -> None:
        super().on_text(line)
        if re.match(r"Attempt \d+ failed", line):
            self.complain(diagnose(line))

    def on_exit(self, exit: Exit) -> None:
        super().on_exit(exit)
        # It exits with the HTTP status, cut to a byte, which its error's text may not hold.
        status = {
            EXIT_LOGIN: 401,
            **{status % 256: status for status in (401, 403, 404, 429, 500, 503)},
        }.get(exit.code)
        if status and self.fault:
            self.fault = diagnose(self.fault.text, status)

    @staticmethod
    def describe(event: Event) -> str | None:
        match event:
            case {"type": "message", "role": role, "content": text}:
                return str(text) if role == "assistant" else ""
            case {"type": "tool_use", "tool_name": name, "parameters": arguments}:
                return tool_call(name, arguments)
            case {"type": "tool_result" | "result", "error": {"message": text}}:
                return f"error: {text}"
            case {"type": "init" | "tool_result" | "result", "timestamp": _}:
                return ""
        return None


def _home(env: Env) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or env.get("HOME", ""), ".gemini")


def _rule(decision: str, priority: int, **conditions: object) -> str:
    keys = {"decision": decision, "priority": priority, **conditions}
    return "[[rule]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
