"""Which values are secrets. All of these are made up."""

import pytest

from conductor_workers.secret_text import KnownSecrets, in_environment, redact, values_in

TOKEN = "zq9f8e7d6c5b4a39281706"


@pytest.mark.parametrize(
    "line",
    [
        f"API_KEY={TOKEN}",
        f'export API_KEY="{TOKEN}" # mine',
        f"SOMETHING = '{TOKEN}'",
        f'{{"client": {{"secret": "{TOKEN}"}}}}',
        f"  password: {TOKEN}",
        f"//registry.example.com/:_authToken={TOKEN}",
        f"DATABASE_URL=postgres://app:{TOKEN}@db.example.com/app",
        f'"Authorization": "Bearer {TOKEN}"',
        f"{TOKEN}\n",
    ],
)
def test_a_secret_is_found(line):
    assert set(values_in(line)) == {TOKEN}


@pytest.mark.parametrize(
    "line",
    [
        "DEBUG=true",
        "AUTH_SERVER=localhost:8080",
        "TOKENIZER=cl100k_base",
        "PORT=50000000",
        "DB_PASSWORD=postgres",
        "SECRET_KEY=change-me-please",
        "API_KEY=${OTHER_API_KEY}",
        '"apiKey": "{env:MY_API_KEY}"',
        "TOKEN_FILE=/run/secrets/token1",
        "AUTH_URL=https://login.example.com/oauth2",
        "DATABASE_URL=postgres://postgres:postgres@localhost:5432/app",
        '"model": "provider/model-4-5-20250929"',
        f"PUBLIC_KEY={TOKEN}",
    ],
)
def test_an_ordinary_value_is_none(line):
    assert list(values_in(line)) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / ".env").write_bytes(f"API_KEY={TOKEN}\r\nPASSWORD=hunter2!x\r\n".encode(encoding))
    found = KnownSecrets().in_files(tmp_path, [".env"])
    assert found == {TOKEN: ".env", "hunter2!x": ".env"}


def test_a_key_that_starts_like_a_path():
    key = "/MadeUp1madeUp2/madeUp3madeUp4+madeUp5xy"
    assert list(values_in(f"SECRET_ACCESS_KEY={key}")) == [key]


def test_no_part_of_a_longer_secret_is_left():
    assert redact(f"a {TOKEN}-more b", [TOKEN, f"{TOKEN}-more"]) == "a [a secret] b"


def test_the_secrets_of_an_environment_are_its_keys_and_passwords(tmp_path):
    key_file = tmp_path / "Keys1"
    key_file.touch()
    env = {
        "PROVIDER_API_KEY": TOKEN,
        "PGPASSWORD": "hunter2!x",
        "DATABASE_URL": "postgres://app:made-up-77@db.example.com/app",
        "TEST_API_KEY": "not-a-key",
        "SIGNING_KEY": str(key_file),
        "DEPLOY_PUBLIC_KEY": f"{TOKEN}-public",
        "PWD": "/Users/Me/projects/shop2/backend/service",
        "GOPRIVATE": "example.com/shop/*",
        "GIT_CONFIG_KEY_0": "core.hooksPath",
        "TERM_SESSION_ID": f"{TOKEN}-session",
    }
    assert in_environment(env) == {
        TOKEN: "$PROVIDER_API_KEY",
        "hunter2!x": "$PGPASSWORD",
        "made-up-77": "$DATABASE_URL",
    }


@pytest.mark.parametrize(
    ("prefix", "length"),
    [("ghp_", 36), ("github_pat_", 82), ("sk-ant-api03-", 95), ("sk_live_", 24), ("npm_", 36)],
)
def test_a_token_is_known_by_its_form_and_a_placeholder_is_not(prefix, length):
    token = prefix + (TOKEN * 5)[:length]
    assert redact(f'key = "{token}"', []) == 'key = "[a secret]"'
    assert redact(f'"first line\\n{token}"', []) == '"first line\\n[a secret]"'
    for harmless in (prefix + "x" * length, prefix + "short", f"in_a_name{token}"):
        assert redact(harmless, []) == harmless


def test_a_key_that_was_read_from_a_file_is_known_without_its_line_end():
    assert in_environment({"API_KEY": f"{TOKEN}\r\n"}) == {TOKEN: "$API_KEY"}


@pytest.mark.parametrize(
    "words", ["glpat-your-personal-access-token", "glpat-REPLACE_WITH_REAL_VALUE"]
)
def test_words_in_the_place_of_a_token_are_not_one(words):
    assert redact(words, []) == words
