"""Claude Code."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

from conductor_workers.agent import Agent
from conductor_workers.runners.base import (
    FORBIDDEN,
    Env,
    Event,
    Launch,
    Runner,
    as_json,
    call,
    tool_call,
)
from conductor_workers.runners.faults import Fault, diagnose, says

PRICED = "claude|opus|sonnet|haiku|fable|default|best"
COUNTED = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)


class Claude(Runner):
    name = "claude"
    install = "npm install -g @anthropic-ai/claude-code"
    login = "Run `claude auth login`, or set ANTHROPIC_API_KEY."

    reports_tokens_live = True
    loads_root_agents_md = True
    loads_nested_agents_md = True

    counted: tuple[str, int] = ("", 0)
    resets_at: float | None = None

    @staticmethod
    def reports_cost(agent: Agent, cwd: Path, env: Env) -> bool:
        return says(PRICED, agent.model or "default")

    @staticmethod
    def models(env: Env) -> list[str]:
        # It has no command that lists them.
        return ["opus", "sonnet", "haiku"] if shutil.which("claude", path=env.get("PATH")) else []

    @staticmethod
    def logged_in(env: Env) -> bool | None:
        match as_json(call(["claude", "auth", "status"], env).stdout):
            case {"loggedIn": bool(answer)}:
                return answer
        return None

    def launch(self, brief: str, scratch: Path) -> Launch:
        read_only = self.agent.read_only
        web = ["WebFetch", "WebSearch"] if self.agent.web else []
        tools = [
            "Bash",
            "Read",
            "Glob",
            "Grep",
            "Skill",
            *web,
            *([] if read_only else ["Edit", "Write", "NotebookEdit"]),
        ]
        shell = [f"Bash({command} *)" for command in self.looking()] if read_only else ["Bash"]
        (scratch / "prompt").write_text(self.agent.prompt, encoding="utf-8", errors="replace")
        argv = [
            *(
                "claude",
                "--print",
                "--output-format=stream-json",
                "--verbose",
                "--no-session-persistence",
            ),
            f"--permission-mode={'dontAsk' if read_only else 'acceptEdits'}",
            f"--tools={','.join(tools)}",
            f"--allowedTools={','.join(shell + web)}",
            f"--disallowedTools={','.join(f'Bash({command} *)' for command in FORBIDDEN)}",
            f"--append-system-prompt-file={scratch / 'prompt'}",
        ]
        return Launch(argv + self.model_flag(), brief)

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "assistant", "message": message} if not event.get("error"):
                self.progress()
                # Each block of a message comes as an event of its own, with the usage of the whole.
                tokens = sum(message["usage"].get(key) or 0 for key in COUNTED)
                self.spend(tokens - (self.counted[1] if self.counted[0] == message["id"] else 0))
                self.counted = (message["id"], tokens)
                self.reply.message = (
                    "".join(part.get("text", "") for part in message["content"])
                    or self.reply.message
                )
            case {
                "type": "rate_limit_event",
                "rate_limit_info": {"status": "rejected", "resetsAt": when},
            }:
                self.resets_at = float(when)
            case {"subtype": "api_retry", "retry_delay_ms": delay}:
                status = event["error_status"]
                fault = diagnose(
                    f"{event['error']} ({status})" if status else "no connection to the provider",
                    status or 503,
                )
                self.complain(
                    replace(
                        fault,
                        retry_at=time.time() + delay / 1000 if fault.trouble == "limit" else None,
                    )
                )
            case {"type": "result"}:
                self.reply.finished = event.get("subtype") == "success" and not event.get(
                    "is_error"
                )
                text = str(event.get("result") or event.get("errors") or "")
                if self.reply.finished:
                    self.reply.message = text
                else:
                    self._failed(diagnose(text or event["subtype"], event.get("api_error_status")))
                self.reply.tokens = max(
                    self.reply.tokens or 0, sum(event["usage"].get(key) or 0 for key in COUNTED)
                )
                if all(
                    model.get("costBasis") != "unknown"
                    for model in event.get("modelUsage", {}).values()
                ):
                    self.reply.cost = float(event["total_cost_usd"]) or None

    def _failed(self, fault: Fault) -> None:
        self.complain(
            replace(fault, retry_at=self.resets_at or fault.retry_at)
            if fault.trouble == "limit"
            else fault
        )

    @staticmethod
    def describe(event: Event) -> str | None:
        match event:
            case {"type": "assistant", "message": {"content": parts}}:
                said = (
                    tool_call(part["name"], part["input"]) if "input" in part else part.get("text")
                    for part in parts
                )
                return " ".join(filter(None, said))
            case {"type": "system", "subtype": "api_retry"}:
                return f"retrying after {event['error']}"
            case {"type": "system", "subtype": "permission_denied"}:
                return f"denied: {event['tool_name']}"
            case {"session_id": _, "uuid": _} | {"type": "user", "message": _}:
                return ""
        return None
