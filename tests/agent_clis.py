"""The real agent CLIs of `scripts/install-agents`, in a sealed home, talking to the scripted model.

@pytest.mark.parametrize("cli", CLIS)
def test_something(repo, agents, cli):
    runner = agents.use(cli)
    agents.model.when("part of a brief", [{"sh": "touch x"}, {"text": "STATUS: done"}])
"""

import json
import os
import shlex
from pathlib import Path

import pytest

from scripted_model import ScriptedModel

TOOLS = Path(__file__).parent.parent / ".tools"
OPENCODES = ["opencode1", "opencode2"]
CLIS = [*OPENCODES, "claude", "codex", "gemini"]


class Agents:
    def __init__(self, repo, model):
        self.repo = repo
        self.home = repo.at(repo.home)
        self.model = model

    def use(self, cli, **config):
        """Put a CLI on the test's PATH and return its runner's name.

        OpenCode has the models mock/m1 (its default) and mock/m2, at $0.0045 a turn, and mock/free,
        which has no price. `config` changes top-level keys of its opencode.json; None removes one.
        """
        runner = cli.rstrip("12")
        if not (TOOLS / cli / "installed").exists():
            message = f"no {cli}: run scripts/install-agents"
            if os.environ.get("CI") == "true":
                pytest.fail(message)
            pytest.skip(message)
        variables = getattr(self, f"_{runner}")(**config)
        exports = " ".join(f'{name}="{value}"' for name, value in variables.items())
        program = shlex.quote(str(TOOLS / cli / "node_modules/.bin" / runner))
        scratch = self.repo.outside / "tmp"
        scratch.mkdir(exist_ok=True)
        self.repo.script(runner, f'export TMPDIR="{scratch}" {exports}\nexec {program} "$@"')
        return runner

    def _opencode(self, **changes):
        price = {"cost": {"input": 3, "output": 15}}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "{env:SCRIPTED_KEY}"},
            "models": {"m1": price, "m2": price, "free": {}},
        }
        config = {"model": "mock/m1", "provider": {"mock": provider}} | changes
        config = {key: value for key, value in config.items() if value is not None}
        self.home.write({".config/opencode/opencode.json": json.dumps(config)})
        return {
            "SCRIPTED_KEY": "key-$$",
            "OPENCODE_DISABLE_MODELS_FETCH": 1,
            "OPENCODE_DISABLE_AUTOUPDATE": 1,
            "npm_config_offline": "true",
        }

    def _claude(self):
        return {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "key-$$",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
        }

    def _codex(self):
        config = (
            'model = "m1"\nmodel_provider = "mock"\n[model_providers.mock]\nname = "mock"\n'
            f'base_url = "{self.model.url}/v1"\nwire_api = "responses"\nenv_key = "SCRIPTED_KEY"\n'
            "[analytics]\nenabled = false\n[features]\nplugins = false\n"
        )
        self.home.write({".codex/config.toml": config})
        return {"SCRIPTED_KEY": "key-$$"}

    def _gemini(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
            "privacy": {"usageStatisticsEnabled": False},
        }
        self.home.write({".gemini/settings.json": json.dumps(settings)})
        return {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": "key-$$"}


@pytest.fixture
def agents(repo):
    model = ScriptedModel()
    yield Agents(repo, model)
    model.close()


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "agents: drives a real agent CLI; leave these out with -m 'not agents'"
    )


def pytest_itemcollected(item):
    if "agents" in item.fixturenames:
        item.add_marker("agents")
