"""What an OpenCode installation has to say about itself: its version, models and logins.

Some of these answers hold keys, so none is logged or quoted.
"""

import contextlib
import fcntl
import os
import re
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any

from conductor_workers.agent import Unusable
from conductor_workers.runners.base import MALFORMED, Env, as_json, call

CONFIGS = [
    Path(folder, name)
    for folder in (".", ".opencode")
    for name in ("opencode.json", "opencode.jsonc")
]

_lock = threading.Lock()
_answers: dict[object, str] = {}


def standalone(env: Env) -> list[str]:
    """The flag that keeps version 2 from its background service, which would outlive us. Empty on version 1."""
    major = re.search(r"(\d+)\.\d+\.\d+", _answer(["--version"], env))
    return ["--standalone"] if major and int(major[1]) >= 2 else []


def create_database(env: Env) -> None:
    """First runs that start together race to create it."""
    _answer(["session", "list", *standalone(env)], env)


def prices(env: Env, project: Path | None = None) -> dict[str, bool]:
    """Each model, and whether it has a price."""
    try:
        if flag := standalone(env):
            listed = as_json(_answer(["api", "get", "/api/model", *flag], env, project))["data"]
            return {
                f"{model['providerID']}/{model['id']}": any(map(_priced, model["cost"]))
                for model in listed
            }
        parts = re.split(
            r"^([^\s{}]+/.+)\n", _answer(["models", "--verbose"], env, project), flags=re.MULTILINE
        )
        return {
            name: _priced((as_json(details) or {}).get("cost", {}))
            for name, details in zip(parts[1::2], parts[2::2], strict=True)
        }
    except MALFORMED:
        raise Unusable(
            "OpenCode's list of models cannot be read. See whether `opencode models` works."
        ) from None


def chosen_model(env: Env, project: Path) -> str:
    match as_json(_answer(["debug", "config", *standalone(env)], env, project)):
        case {"model": str(model)}:
            return model
        case list(documents):
            for document in reversed(documents):
                match document:
                    case {"info": {"model": {"providerID": provider, "model": name} as chosen}}:
                        return f"{provider}/{name}" + (
                            f"#{chosen['variant']}" if chosen.get("variant") else ""
                        )
    available = list(prices(env, project))
    state = Path(
        env.get("XDG_STATE_HOME") or Path(env.get("HOME", ""), ".local/state"),
        "opencode/model.json",
    )
    with contextlib.suppress(OSError, *MALFORMED):
        for pick in as_json(state.read_text())["recent"]:
            if (model := f"{pick['providerID']}/{pick['modelID']}") in available:
                return model
    # Left alone, OpenCode would send the code to a hosted model that the user never chose.
    available.sort(key=lambda model: model.startswith("opencode/"))
    more = [f"and {len(available) - 30} more: see `opencode models`"] if len(available) > 30 else []
    raise Unusable(
        'no model is chosen for OpenCode. Set `model = "PROVIDER/MODEL"` in conductor.toml, or pick one in OpenCode. '
        "It offers:\n  " + "\n  ".join(available[:30] + more)
    )


def logged_in(env: Env) -> bool:
    if any(not model.startswith("opencode/") for model in prices(env)):
        return True  # It lists a provider only when that has a login or is configured.
    if flag := standalone(env):
        return bool(as_json(_answer(["auth", "list", "--format", "json", *flag], env)))
    return (
        re.search(r"\b[1-9]\d* (credential|environment variable)", _answer(["auth", "list"], env))
        is not None
    )


def _priced(cost: dict[str, Any]) -> bool:
    return bool(cost.get("input") or cost.get("output"))


def _answer(args: list[str], env: Env, project: Path | None = None) -> str:
    """Asked once for each installation, and one call at a time, even among several conductors."""
    settings = sorted(
        item for item in env.items() if item[0].startswith(("HOME", "XDG_", "OPENCODE_"))
    )
    program = shutil.which("opencode", path=env.get("PATH"))
    key = (program, *settings, *args, project)
    with _lock, contextlib.ExitStack() as stack:
        if key not in _answers:
            with contextlib.suppress(OSError):
                fcntl.flock(stack.enter_context(open(program or "", "rb")), fcntl.LOCK_EX)
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            if project:
                _mirror(project.absolute(), scratch)
            done = call(["opencode", *args], env, scratch)
            if done.returncode:
                # After its first line it quotes a config that it cannot read, keys and all.
                cause = done.stderr.strip().partition("\n")[0][:300].rstrip(": ")
                raise Unusable(
                    f"`opencode {' '.join(args)}` failed: {cause}. Run it yourself to see more."
                )
            _answers[key] = done.stdout
        return _answers[key]


def _mirror(project: Path, scratch: Path) -> None:
    """Version 1 writes to every config that it reads, so it gets copies, and links to what they may refer to."""
    configs = [name for name in CONFIGS if (project / name).is_file()]
    for name in configs:
        (scratch / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(project / name, scratch / name)
    unwanted = r"\.git(ignore)?|\.opencode|node_modules|package(-lock)?\.json|bun\.lock|plugins?"
    for folder in {Path(), *(name.parent for name in configs)} if configs else ():
        for entry in os.listdir(project / folder):
            if not re.fullmatch(unwanted, entry) and folder / entry not in configs:
                (scratch / folder / entry).symlink_to(project / folder / entry)
