"""A machine's secrets are blanked out of all that it sends back."""

import base64
import hashlib
import json
import pickle
import subprocess

import pytest

from conductor.cluster.worker import classify
from conductor_workers.agent import Unusable
from conductor_workers.ask import readable
from conductor_workers.git import GitError
from conductor_workers.remote.blanked_log import BlankedLog
from conductor_workers.remote.blanking import Blanker, with_blanked_errors
from machines import on
from stubs import job, roles, task

VALUE = 'n0Pq"7\\Zé<w/Xk29RtLm4Vb8Hs1Jd6Fg3'
TOKEN = "ghp_" + hashlib.sha1(b"made up").hexdigest()
KEY_LINES = [base64.b64encode(hashlib.sha384(bytes([n])).digest()).decode() for n in range(3)]
KEY_LINES.append("Qx7Lw2==")
KEY = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *KEY_LINES, "-----END RSA PRIVATE KEY-----"])


def sent(log, size):
    blanked = BlankedLog(Blanker([VALUE]))
    data = log.encode(errors="surrogateescape")
    chunks = [blanked.add(data[start : start + size]) for start in range(0, len(data), size)]
    return b"".join([*chunks, blanked.finish()]).decode(errors="surrogateescape")


@pytest.fixture(params=[1, 7, 10_000])
def size(request):
    return request.param


def test_a_log_without_secrets_is_sent_as_it_is(size):
    log = (
        'é \udcff\r50%\r{ no event\n{"type": "x",  "text": "\\u00e9\\/"}\n'
        '{"type":"message","content":"a","delta":true}\n{"type":"message","content":"b","delta":true}\n'
        '{"type":"result"}\n'
        f'if "-----BEGIN PRIVATE KEY-----" in text:\n1\n2\n3\n4\n{"a1" * 20}\nend'
    )
    assert sent(log, size) == log


def test_values_and_tokens_are_blanked_wherever_a_chunk_ends(size):
    log = f"a {VALUE} b\n{json.dumps([VALUE])}\ncut: {VALUE[3:22]}...\n{TOKEN}"
    assert sent(log, size) == 'a [a secret] b\n["[a secret]"]\ncut: [a secret]...\n[a secret]'


def test_an_event_stays_json_however_its_secret_is_escaped(size):
    texts = [VALUE, json.dumps({"key": VALUE}), "\n" + VALUE[1:10]]
    line = json.dumps({"type": "x", "texts": texts}).replace("<", "\\u003c").replace("/", "\\/")
    event = json.loads(sent(f"{line}\n", size))
    assert event["texts"] == ["[a secret]", '{"key": "[a secret]"}', texts[2]]


def test_a_secret_that_is_spread_over_the_pieces_of_a_message(size):
    piece = {"type": "message", "role": "assistant", "delta": True}
    lines = [json.dumps(piece | {"content": letter}) for letter in f"It is {VALUE}."]
    log = sent("\n".join([*lines, '{"type": "end"}']), size)
    assert list(map(readable, log.splitlines())) == ["It is [a secret].", '{"type": "end"}']


@pytest.mark.parametrize(
    "printed",
    [
        KEY,
        KEY.replace("\n", "\r\n  12\t"),
        KEY.replace("\n", " "),
        json.dumps({"private_key": KEY}),
        json.dumps({"type": "x", "output": json.dumps(KEY)}),
        "\n".join(["Private-Lines: 4", *KEY_LINES, "Private-MAC: 1"]),
    ],
    ids=["plain", "numbered", "one line", "json", "event", "putty"],
)
def test_a_private_key_is_blanked(printed, size):
    log = sent(f"before\n{printed}\nafter\n", size)
    assert [line for line in KEY_LINES if line in log] == []
    assert log.startswith("before\n")
    assert log.endswith("\nafter\n")


def test_the_end_of_an_output_may_start_inside_a_key():
    blanked = Blanker([]).text(KEY[40:])
    assert blanked == "[a secret]\n" * 4 + "-----END RSA PRIVATE KEY-----"


def test_an_unfinished_line_is_sent_up_to_its_last_word():
    assert BlankedLog(Blanker([])).add(b"one\nPassword: hun") == b"one\nPassword: "


@pytest.mark.parametrize(
    "error",
    [
        Unusable(VALUE),
        GitError(VALUE),
        ImportError(VALUE),
        OSError(VALUE),
        FileNotFoundError(2, "gone", "hunter2hunter2"),
        subprocess.CalledProcessError(1, "login", output=VALUE),
    ],
    ids=lambda error: type(error).__name__,
)
def test_an_error_loses_its_secrets_and_keeps_its_meaning(error, monkeypatch):
    monkeypatch.setenv("API_KEY", VALUE)
    monkeypatch.setenv("PASSWORD", "hunter2hunter2")

    def fail():
        raise error from ValueError(VALUE)

    with pytest.raises(Exception, match="a secret") as raised:
        with_blanked_errors(fail)
    blanked = raised.value
    assert (blanked.__cause__, blanked.__context__) == (None, None)
    assert VALUE[-10:].encode() not in pickle.dumps(blanked)
    assert b"hunter2" not in pickle.dumps(blanked)
    assert type(classify(blanked)) is type(classify(error))


def test_nothing_that_the_coordinator_stores_or_shows_has_a_machines_secret(repo, cluster):
    cluster.kill("a")
    cluster.kill("b")
    cluster.add("c", env={"API_KEY": "hunter2hunter2"})
    in_halves = "printf 'key hunter'; sleep 0.5; printf %s ${API_KEY#hunter}"
    plan = repo.plan(
        job("prints", f"{in_halves}; exit 1"),
        job("names", "mkdir $API_KEY; echo >$API_KEY/.env"),
        job("gated"),
        task("reports"),
        gates=["echo gate $API_KEY; test ! -e gated.txt"],
        **roles(build="echo >made; echo ASSUMED: it is $API_KEY"),
    )
    shown = repo.conductor("run", plan, *on(cluster), code=1).text
    cluster.machine("c").script("opencode", "echo bad key $API_KEY >&2; exit 1")
    refusal = repo.conductor("run", repo.plan(task("other")), *on(cluster), code=2).text

    files = [path for path in (repo.path / ".git/conductor").rglob("*") if path.is_file()]
    stored = "".join(path.read_text(errors="replace") for path in files)
    assert "hunter2" not in shown + refusal + stored
    for blanked in ("key [a secret]", "gate [a secret]", "it is [a secret]", "[a secret]/.env"):
        assert blanked in stored
    assert "bad key [a secret]" in refusal
