"""Codex. Its sandbox keeps git's own files read-only, so it cannot commit, stash or push."""

import uuid
from pathlib import Path

from conductor_workers.agent import Agent
from conductor_workers.process import ProcessContext
from conductor_workers.runners.base import CommandLine, Runner
from conductor_workers.runners.calls import Env, call
from conductor_workers.runners.diagnosis import Diagnosis, diagnose, mentions
from conductor_workers.runners.events import Event, as_json, stored_records

NO_ACCESS = r"with your ChatGPT plan, upgrade to|missing environment variable"
"""Its words for a plan that does not include Codex, and for a provider's key that is not set."""


class Codex(Runner):
    name = "codex"
    install_command = "npm install -g @openai/codex"
    login_hint = "Run `codex login`, or set your provider's API key."

    loads_root_agents_md = True
    has_own_sandbox = True
    session_variables = ("CODEX_HOME", "HOME")

    @classmethod
    def models(cls, env: Env) -> list[str]:
        catalog = as_json(call(["codex", "debug", "models"], env).stdout) or {}
        models = catalog.get("models", [])
        return [model["slug"] for model in models if model.get("visibility") != "hide"]

    @classmethod
    def logged_in(cls, env: Env) -> bool | None:
        if call(["codex", "login", "status"], env).returncode == 0:
            return True
        if env.get("CODEX_API_KEY"):
            return True
        config = _home(env) / "config.toml"
        if config.is_file() and b"model_provider" in config.read_bytes():
            return None  # Another provider has credentials of its own.
        return False

    @classmethod
    def describe(cls, event: Event) -> str | None:
        match event:
            case {"type": "error", "message": text}:
                return f"error: {text}"
            case {"type": "item.started", "item": {"command": command}}:
                return f"shell: {command}"
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                return str(text)
            case {"type": "item.completed", "item": {"changes": changes}}:
                return f"edit: {', '.join(change['path'] for change in changes)}"
        if event["type"].startswith(("thread.", "turn.", "item.")):
            return ""
        return None

    @classmethod
    def delete_session(cls, session: str, env: Env) -> None:
        call(["codex", "delete", "--force", session], env)

    def __init__(self, agent: Agent, context: ProcessContext) -> None:
        super().__init__(agent, context)
        self._earlier_tokens = 0
        """What a resumed conversation had used. Every total that Codex gives includes that."""

    def command_line(self, brief: str, scratch: Path) -> CommandLine:
        sandbox = "read-only" if self.agent.read_only else "workspace-write"
        web_search = "live" if self.agent.web else "disabled"
        argv = ["codex", "exec", "--skip-git-repo-check"]
        if not self.must_store_session:
            argv.append("--ephemeral")
        argv += [f"--sandbox={sandbox}"]
        argv += ["-c", "approval_policy=never"]
        argv += ["-c", "features.multi_agent=false"]
        argv += ["-c", f"web_search={web_search}"]
        argv += [f"--add-dir={folder}" for folder in self._more_writable_folders()]
        argv += self.model_flag()
        # `resume` takes few options of its own. `--json` ends an option that takes many values.
        argv += [*self.agent.args, "--json"]
        if self.session:
            self._earlier_tokens = self._stored_tokens()
            argv += ["resume", self.session]
        return CommandLine([*argv, "-"], self.with_prompt(brief))

    def _more_writable_folders(self) -> list[Path]:
        """Those of conductor's sandbox, less what Codex sees to itself: devices and git's files."""
        if self.context.sandbox is None or self.agent.read_only:
            return []
        folders = [path for path in self.context.sandbox.existing_paths() if path.is_dir()]
        its_own = [Path("/dev"), self.context.cwd]
        return [path for path in folders if path not in its_own and path.suffix != ".git"]

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "thread.started", "thread_id": thread} if self.must_store_session:
                self.session = str(uuid.UUID(thread))
            case {"type": "error", "message": text}:
                self.note_trouble(_diagnose_error(text))
            case {"type": "turn.failed", "error": {"message": text}}:
                self.note_trouble(_diagnose_error(text))
            case {"type": "turn.completed"}:
                self.reply.finished = True
                total = event["usage"]["input_tokens"] + event["usage"]["output_tokens"]
                self.add_usage(max(total - self._earlier_tokens, 0))
            case {"item": {"type": "error"}}:
                pass  # It is only a warning: neither trouble nor progress.
            case {"item": {"type": kind} as item}:
                self.note_answer()
                if kind == "agent_message":
                    self.reply.message = str(item["text"])

    def recover_usage(self) -> None:
        if not self.session or self.reply.tokens:
            return
        tokens = self._stored_tokens() - self._earlier_tokens
        if tokens > 0:
            self.add_usage(tokens)

    def _stored_tokens(self) -> int:
        rollouts = _home(self.context.env).glob(f"sessions/*/*/*/rollout-*-{self.session}.jsonl")
        tokens = 0
        for record in stored_records(rollouts):
            match record:
                case {"payload": {"info": {"total_token_usage": {"total_tokens": int(total)}}}}:
                    tokens = total
        return tokens

    def must_delete_session(self) -> bool:
        """It would otherwise be among the user's own conversations."""
        return True


def _home(env: Env) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME", ""), ".codex"))


def _diagnose_error(text: str) -> Diagnosis:
    diagnosis = diagnose(text)
    if mentions(NO_ACCESS, diagnosis.text):
        return Diagnosis("login", diagnosis.text)
    return diagnosis
