"""What an OpenCode installation has to say about itself: its version, models and logins.

Some of these answers hold keys, so none is logged or quoted.
"""

import contextlib
import fcntl
import re
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from conductor_workers import xdg
from conductor_workers.agent import Unusable
from conductor_workers.runners import opencode_config
from conductor_workers.runners.calls import CallFailed, Env, call
from conductor_workers.runners.events import MALFORMED, as_json

STANDALONE = "--standalone"
"""Keeps version 2 from starting its background service, which would outlive conductor."""
MOST_MODELS_SHOWN = 30

_lock = threading.Lock()
_answers: dict[object, str] = {}


def is_version_2(env: Env) -> bool:
    version = re.search(r"(\d+)\.\d+\.\d+", _answer(["--version"], env))
    return version is not None and int(version[1]) >= 2


def create_database(env: Env) -> None:
    """Have OpenCode create its database, which first runs that start together would race to do."""
    _query(["session", "list"], env)


def list_models(env: Env, project: Path | None = None) -> dict[str, bool]:
    """Return each model's name, and whether it has a price."""
    try:
        if is_version_2(env):
            return _parse_models_2(_query(["api", "get", "/api/model"], env, project))
        return _parse_models_1(_query(["models", "--verbose"], env, project))
    except MALFORMED:
        raise Unusable(
            "OpenCode's list of models cannot be read. See whether `opencode models` works."
        ) from None


def _parse_models_1(listing: str) -> dict[str, bool]:
    """Parse version 1's list: each name on a line of its own, followed by details in JSON."""
    parts = re.split(r"^([^\s{}]+/.+)\n", listing, flags=re.MULTILINE)
    models = {}
    for name, details in zip(parts[1::2], parts[2::2], strict=True):
        model = as_json(details) or {}
        models[name] = _has_price(model.get("cost", {}))
    return models


def _parse_models_2(listing: str) -> dict[str, bool]:
    models = {}
    for model in as_json(listing)["data"]:
        name = f"{model['providerID']}/{model['id']}"
        models[name] = any(_has_price(cost) for cost in model["cost"])
    return models


def _has_price(cost: dict[str, Any]) -> bool:
    return bool(cost.get("input") or cost.get("output"))


def _is_hosted(model: str) -> bool:
    """Return whether it is one of OpenCode's own models, which it lists even with no login."""
    return model.startswith("opencode/")


def hosted_last(models: Iterable[str]) -> list[str]:
    return sorted(models, key=_is_hosted)


def chosen_model(env: Env, project: Path) -> str:
    """Return the model that the user chose in OpenCode, or raise `Unusable`.

    Left to itself, OpenCode would send the code to a hosted model that the user never chose.
    """
    configured = _configured_model(env, project)
    if configured is not None:
        return configured
    available = hosted_last(list_models(env, project))
    recent = _most_recent_model(env, available)
    if recent:
        return recent

    shown = available[:MOST_MODELS_SHOWN]
    if len(available) > len(shown):
        shown.append(f"and {len(available) - len(shown)} more: see `opencode models`")
    raise Unusable(
        'no model is chosen for OpenCode. Set `model = "PROVIDER/MODEL"` in conductor.toml, '
        "or pick one in OpenCode. It offers:\n  " + "\n  ".join(shown)
    )


def _configured_model(env: Env, project: Path) -> str | None:
    match as_json(_query(["debug", "config"], env, project)):
        case {"model": str(model)}:  # Version 1 prints the merged config.
            return model
        case list(documents):  # Version 2 prints each config, and later ones win.
            return _last_model_in(documents)
    return None


def _last_model_in(documents: list[Any]) -> str | None:
    for document in reversed(documents):
        match document:
            case {"info": {"model": {"providerID": provider, "model": name} as model}}:
                if model.get("variant"):
                    return f"{provider}/{name}#{model['variant']}"
                return f"{provider}/{name}"
    return None


def _most_recent_model(env: Env, available: list[str]) -> str | None:
    state_file = xdg.state_home(env) / "opencode/model.json"
    with contextlib.suppress(OSError, *MALFORMED):
        for entry in as_json(state_file.read_text())["recent"]:
            model = f"{entry['providerID']}/{entry['modelID']}"
            if model in available:
                return model
    return None


def logged_in(env: Env) -> bool:
    if not all(_is_hosted(model) for model in list_models(env)):
        return True  # It lists a provider only when that has a login or is configured.
    if is_version_2(env):
        return bool(as_json(_query(["auth", "list", "--format", "json"], env)))
    logins = _query(["auth", "list"], env)
    return re.search(r"\b[1-9]\d* (credential|environment variable)", logins) is not None


def _query(args: list[str], env: Env, project: Path | None = None) -> str:
    if is_version_2(env):
        args = [*args, STANDALONE]
    return _answer(args, env, project)


def _answer(args: list[str], env: Env, project: Path | None = None) -> str:
    """Return what a call prints. Each is made once for an installation, and one at a time."""
    program = shutil.which("opencode", path=env.get("PATH"))
    names = sorted(name for name in env if name.startswith(("HOME", "XDG_", "OPENCODE_")))
    variables = tuple((name, env[name]) for name in names)
    key = (program, variables, tuple(args), project)
    with _lock:
        if key not in _answers:
            with _locked_against_other_conductors(program):
                _answers[key] = _call_in_mirror(["opencode", *args], env, project)
        return _answers[key]


@contextlib.contextmanager
def _locked_against_other_conductors(program: str | None) -> Iterator[None]:
    """Lock the program's own file, if that is possible."""
    with contextlib.ExitStack() as stack:
        if program:
            with contextlib.suppress(OSError):
                file = stack.enter_context(open(program, "rb"))
                fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _call_in_mirror(argv: list[str], env: Env, project: Path | None) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        if project:
            opencode_config.mirror(project.absolute(), Path(scratch))
        done = call(argv, env, Path(scratch))
    if done.returncode:
        # After the first line it quotes any config that it cannot read, including its keys.
        first_line = done.stderr.strip().partition("\n")[0]
        raise CallFailed(" ".join(argv), first_line[:300].rstrip(": "))
    return done.stdout
