"""Codex. Its sandbox keeps git's own files read-only, so it cannot commit, stash or push."""

from pathlib import Path

from conductor_workers.runners.base import Env, Event, Launch, Runner, as_json, call
from conductor_workers.runners.faults import diagnose


class Codex(Runner):
    name = "codex"
    install = "npm install -g @openai/codex"
    login = "Run `codex login`."

    loads_root_agents_md = True

    @staticmethod
    def models(env: Env) -> list[str]:
        listed = as_json(call(["codex", "debug", "models"], env).stdout) or {}
        return [
            model["slug"] for model in listed.get("models", []) if model.get("visibility") != "hide"
        ]

    @staticmethod
    def logged_in(env: Env) -> bool | None:
        if call(["codex", "login", "status"], env).returncode == 0 or env.get("CODEX_API_KEY"):
            return True
        config = Path(env.get("CODEX_HOME") or Path(env.get("HOME", ""), ".codex"), "config.toml")
        return None if config.is_file() and b"model_provider" in config.read_bytes() else False

    def launch(self, brief: str, scratch: Path) -> Launch:
        argv = [
            *("codex", "exec", "--json", "--ephemeral", "--skip-git-repo-check"),
            f"--sandbox={'read-only' if self.agent.read_only else 'workspace-write'}",
            *("-c", "approval_policy=never", "-c", "features.multi_agent=false"),
            *("-c", f"web_search={'live' if self.agent.web else 'disabled'}"),
        ]
        return Launch([*argv, *self.model_flag(), "-"], self.with_prompt(brief))

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "error", "message": text} | {
                "type": "turn.failed",
                "error": {"message": text},
            }:
                self.complain(diagnose(text))
            case {"type": "turn.completed"}:
                self.reply.finished = True
                self.spend(event["usage"]["input_tokens"] + event["usage"]["output_tokens"])
            case {"item": {"type": kind} as item} if (
                kind != "error"
            ):  # An item of that type is a mere warning.
                self.progress()
                if kind == "agent_message":
                    self.reply.message = str(item["text"])

    @staticmethod
    def describe(event: Event) -> str | None:
        match event:
            case {"type": "error", "message": text}:
                return f"error: {text}"
            case {"type": "item.started", "item": {"command": command}}:
                return f"shell: {command}"
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                return str(text)
            case {"type": "item.completed", "item": {"changes": changes}}:
                return f"edit: {', '.join(change['path'] for change in changes)}"
        return "" if event["type"].startswith(("thread.", "turn.", "item.")) else None
