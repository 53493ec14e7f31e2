"""The user's folders for configuration and state, as the XDG specification places them."""

import os
from collections.abc import Mapping
from pathlib import Path


def config_home(env: Mapping[str, str] = os.environ) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or _home(env) / ".config")


def state_home(env: Mapping[str, str] = os.environ) -> Path:
    return Path(env.get("XDG_STATE_HOME") or _home(env) / ".local/state")


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())
