"""What real CLIs make of their provider's refusals."""

import base64
import json
import time

import pytest

from agent_clis import CLIS
from asking import asker
from conductor_workers.agent import Agent
from conductor_workers.runners import outage
from scripted_model import script

NO_CREDIT = "Your credit balance is too low to access the API."
SPEND_CAP = {"x-codex-rate-limit-reached-type": "workspace_owner_usage_limit_reached"}
CREDITS_DEPLETED = {"x-codex-rate-limit-reached-type": "workspace_owner_credits_depleted"}


def refusal(status, headers=None, **error):
    return {"status": status, "headers": headers or {}, "error": {"code": None, **error}}


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def codex(repo, agents):
    """Codex, without its rounds of retries."""
    agents.use("codex")
    no_retries = "request_max_retries = 0\nstream_max_retries = 0\n"
    edit(repo.home / ".codex/config.toml", "wire_api", f"{no_retries}wire_api")
    return Agent("coder", "codex")


@pytest.mark.parametrize(
    ("step", "trouble", "words"),
    [
        (refusal(503, code="server_is_overloaded"), "limit", "at capacity"),
        (refusal(429, SPEND_CAP, type="usage_limit_reached"), "limit", "spend cap"),
        (refusal(429, type="usage_limit_reached", plan_type="free"), "limit", "Upgrade to Plus"),
        (refusal(429, type="usage_not_included"), "login", "upgrade to Plus"),
        (refusal(429, CREDITS_DEPLETED, type="usage_limit_reached"), "billing", "out of credits"),
        (refusal(429, type="insufficient_quota"), "billing", "billing details"),
    ],
    ids=["capacity", "spend cap", "free plan's limit", "plan", "credits", "quota"],
)
async def test_codex_names_a_refusal_in_its_own_words(repo, codex, step, trouble, words):
    reply = await asker(repo)(codex, script(step))

    assert reply.trouble == trouble, reply
    assert words in reply.detail


async def test_codex_without_its_providers_key_is_not_logged_in(repo, codex):
    edit(repo.bin / "codex", "SCRIPTED_KEY", "UNUSED")

    reply = await asker(repo)(codex, "Work.")

    assert reply.trouble == "login", reply
    assert "Missing environment variable" in reply.detail


async def test_codex_with_an_expired_login_is_not_logged_in(repo, agents, codex):
    edit(
        repo.home / ".codex/config.toml", 'env_key = "SCRIPTED_KEY"', "requires_openai_auth = true"
    )
    claims = base64.urlsafe_b64encode(b'{"email": "me@example.com"}').decode().rstrip("=")
    tokens = {
        "id_token": f"e30.{claims}.x",
        "access_token": "a",
        "refresh_token": "r",
        "account_id": "me",
    }
    login = {"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}
    agents.home.write({".codex/auth.json": json.dumps(login)})
    edit(
        repo.home / ".codex/config.toml",
        'model = "m1"',
        f'model = "m1"\nchatgpt_base_url = "{agents.model.url}"',
    )
    agents.model.in_order(refusal(401, code="refresh_token_reused"))
    env = {"CODEX_REFRESH_TOKEN_URL_OVERRIDE": f"{agents.model.url}/v1/responses"}

    reply = await asker(repo)(codex, "Work.", env=env)

    assert reply.trouble == "login", reply
    assert "could not be refreshed" in reply.detail


@pytest.mark.parametrize("cli", CLIS)
async def test_an_empty_account_is_billing_trouble(repo, agents, cli):
    reply = await asker(repo)(
        Agent("coder", agents.use(cli)), script(refusal(400, message=NO_CREDIT))
    )

    assert (reply.finished, reply.trouble) == (False, "billing"), reply
    assert "credit balance is too low" in reply.detail.lower()


async def test_opencode_is_not_left_to_retry_an_empty_account(repo, agents, monkeypatch):
    monkeypatch.setattr(outage, "SHORT_PATIENCE", 0.5)
    step = refusal(429, {"Retry-After": 5}, message="Insufficient balance. Please recharge.")

    reply = await asker(repo)(Agent("coder", agents.use("opencode1")), script(step))

    assert reply.trouble == "billing", reply
    assert len(agents.model.requests) <= 2


@pytest.fixture
def subscriber(repo, agents):
    """Claude Code with a subscription, the only login for which it reports usage limits."""
    agents.use("claude")
    edit(
        repo.bin / "claude",
        "ANTHROPIC_API_KEY",
        "CLAUDE_CODE_MAX_RETRIES=0 CLAUDE_CODE_OAUTH_TOKEN",
    )
    return Agent("coder", "claude")


def weekly_limit(resets_at, **more):
    fields = {"status": "rejected", "reset": resets_at, "representative-claim": "seven_day", **more}
    return {f"anthropic-ratelimit-unified-{name}": value for name, value in fields.items()}


@pytest.mark.parametrize("status", [529, 429])
async def test_an_outage_during_extra_usage_does_not_last_until_the_weekly_reset(
    repo, subscriber, status
):
    headers = weekly_limit(int(time.time()) + 300_000, **{"overage-status": "allowed"})
    steps = script({"sh": "true", "headers": headers}, refusal(status))

    reply = await asker(repo)(subscriber, steps)

    assert '"isUsingOverage":true' in (repo.outside / "log").read_text()
    assert (reply.trouble, reply.retry_at) == ("limit", None), reply


async def test_claudes_weekly_limit_lasts_until_its_reset(repo, subscriber):
    resets_at = int(time.time()) + 300_000

    reply = await asker(repo)(subscriber, script(refusal(429, weekly_limit(resets_at))))

    assert (reply.trouble, reply.retry_at) == ("limit", resets_at), reply
