"""The user's folders for configuration, state and caches, as the XDG specification places them."""

import os
from collections.abc import Mapping
from pathlib import Path


def config_home(env: Mapping[str, str] = os.environ) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or home(env) / ".config")


def state_home(env: Mapping[str, str] = os.environ) -> Path:
    return Path(env.get("XDG_STATE_HOME") or home(env) / ".local/state")


def cache_home(env: Mapping[str, str] = os.environ) -> Path:
    return Path(env.get("XDG_CACHE_HOME") or home(env) / ".cache")


def data_home(env: Mapping[str, str] = os.environ) -> Path:
    return Path(env.get("XDG_DATA_HOME") or home(env) / ".local/share")


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())
