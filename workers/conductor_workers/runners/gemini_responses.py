"""Why Gemini's model stopped, which only the CLI's record of responses says."""

import contextlib
from pathlib import Path

from conductor_workers.jsonc import to_plain_json
from conductor_workers.runners.calls import Env
from conductor_workers.runners.events import as_json

KEY_LOGINS = ("gemini-api-key", "vertex-ai")
SYSTEM_FOLDERS = (Path("/etc/gemini-cli"), Path("/Library/Application Support/GeminiCli"))
SYSTEM_VARIABLES = ("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH")


def can_record(home: Path, cwd: Path, env: Env) -> bool:
    """Return whether the CLI certainly logs in with a key, and not with a Google account.

    While it records, it does not fetch what belongs to an account, such as an admin's controls.
    """
    logins = []
    for path in _settings_files(home, cwd, env):
        try:
            text = path.read_text(encoding="utf-8", errors="replace")
        except FileNotFoundError:
            continue
        except OSError:
            return False
        match as_json(to_plain_json(text)):
            case {"security": {"auth": {"selectedType": login}}}:
                logins.append(login)
            case None:
                return False
    if logins:
        return all(login in KEY_LOGINS for login in logins)
    if env.get("GOOGLE_GENAI_USE_GCA"):
        return False
    return bool(env.get("GEMINI_API_KEY") or env.get("GOOGLE_GENAI_USE_VERTEXAI"))


def _settings_files(home: Path, cwd: Path, env: Env) -> list[Path]:
    files = [home / "settings.json", cwd / ".gemini/settings.json"]
    for folder in SYSTEM_FOLDERS:
        files += [folder / "settings.json", folder / "system-defaults.json"]
    files += [Path(env[name]) for name in SYSTEM_VARIABLES if env.get(name)]
    return files


def last_finish_reason(record: Path) -> str | None:
    """Return why the agent's last response ended, such as `STOP`, or None if that is unknown."""
    reason = None
    with contextlib.suppress(OSError), record.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            match as_json(line):
                # The CLI's own requests, such as those for a summary, are not streamed.
                case {"method": "generateContentStream", "response": list(chunks)}:
                    reason = _finish_reason(chunks)
    return reason


def _finish_reason(chunks: list[object]) -> str | None:
    for chunk in reversed(chunks):
        match chunk:
            case {"candidates": [{"finishReason": str(reason)}, *_]}:
                return reason
    return None
