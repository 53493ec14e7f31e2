"""What a change may not bring with it, and who rules on that."""

import pytest

from conductor.landing.screening.secrets import secrets_in
from conductor_workers.git import Git
from sealed import until
from stubs import calls, configure, job, roles, task, wait_for

SECRET = "made-up-9f8e7d6c5b4a39281706"
MISTAKES = {
    "conflict markers in mistake": "printf '<<<<<<< ours\\na\\n=======\\n' >mistake",
    "leaves the repository: mistake": "ln -s ../elsewhere mistake",
    "over 50 MB: mistake": "truncate -s 51M mistake",
    "from .env in mistake": '. ./.env; echo "KEY=$API_KEY" | tee mistake',
}
TESTED = {"app": "good\n", "tests/a.sh": "true\n", "tests/b.sh": "grep -q good app\n"}
ALL_TESTS = "for test in tests/*.sh; do sh $test || exit; done"


@pytest.fixture
def repo(repo):
    repo.commit({".gitignore": ".env\nlib/\nbuild/\n", ".worktreeinclude": ".env\n"})
    repo.write({".env": f"DEBUG=true\nAPI_KEY={SECRET}\n"})
    return repo


def files_ever(repo):
    return set(repo.git("log", "--format=", "--name-only", "main").split())


@pytest.mark.parametrize(("words", "mistake"), MISTAKES.items())
def test_a_mistake_goes_back_to_its_agent_once_and_leaves_no_trace(repo, words, mistake):
    first = f"touch work; {mistake}; git add -A; git commit -qm mine"
    build = f"if [ $n = 1 ]; then {first}; else rm mistake; fi"
    done = repo.run(task("a"), max_repairs=0, escalation={}, **roles(build=build))
    assert "work" in files_ever(repo) and "mistake" not in files_ever(repo)
    brief = (repo.outside / "build.2").read_text()
    assert words in brief
    assert SECRET not in brief + done.text + repo.conductor("status", "--json").stdout


def test_a_mistake_that_stays_is_held_whoever_made_it_and_approve_overrides(repo):
    workstreams = [job(f"c{number}", each) for number, each in enumerate(MISTAKES.values())]
    stubs = roles(build="ln -sf /etc/hosts link")
    done = repo.run(task("a"), *workstreams, **stubs, code=1)
    assert set(repo.states().values()) == {"held"}
    assert all(words in done.stdout for words in MISTAKES) and SECRET not in done.text
    assert calls(repo, "build") == 2
    repo.enqueue(repo.branch("b", {"b": f"{SECRET}\n"}, {"b": ">>>>>>> theirs\n"}))
    text = repo.conductor("drain", code=1).text
    assert "from .env in b" in text and "markers in b" in text
    repo.conductor("approve", "a")
    repo.conductor("drain")
    assert repo.show("link") == "/etc/hosts"


def test_a_secret_in_a_commits_message_is_held_too(repo):
    repo.run(job("a", '. ./.env; touch a; git add a; git commit -qm "Use $API_KEY"'), code=1)
    assert "in a commit's message" in repo.status()["a"]["reason"]


def test_a_token_in_a_commits_message_and_a_secret_in_a_files_name_are_held(repo):
    repo.branch("named", {f"cache/{SECRET}.json": ""})
    repo.git("switch", "-qc", "worded")
    repo.commit({"a": ""}, "Use ghp_" + "zq9f8e7d6c5b4a3928" * 2)
    repo.git("switch", "-q", "main")
    repo.enqueue("named", "worded")
    text = repo.conductor("drain", code=1).text
    assert "from .env in a file's name" in text and "an API token in a commit's message" in text
    assert files_ever(repo) == {"README", ".gitignore", ".worktreeinclude"}


def test_a_machine_finds_its_own_secret_in_the_first_commit_of_a_new_history(repo, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", SECRET)
    repo.git("switch", "-q", "--orphan", "new")
    repo.write({"config": SECRET})
    repo.git("add", "config")
    repo.git("commit", "-qm", "Start again")
    found = secrets_in(Git(repo.path), repo.path / ".git", [repo.git("rev-parse", "HEAD")])
    assert found == "a secret value from $SHOP_API_KEY in config"


def test_a_key_from_the_environment_and_a_token_of_a_known_form_are_held_and_not_shown(repo):
    key = "made-up-0a1b2c3d4e5f"
    token = "ghp_" + "zq9f8e7d6c5b4a3928" * 2
    (repo.outside / "token").write_text(token)
    workstreams = job("key", "printenv SHOP_API_KEY | tee a"), job("token", "tee b <$OUT/token")
    env = {"SHOP_API_KEY": key}
    text = repo.conductor("run", repo.plan(*workstreams), env=env, code=1).text
    assert "from $SHOP_API_KEY in a" in text and "an API token in b" in text
    assert not files_ever(repo) & {"a", "b"}
    for id in ("key", "token"):
        log = repo.conductor("logs", id, env=env).stdout
        assert "[a secret]" in log and key not in log and token not in log


def test_a_secret_that_is_supplied_during_the_run_is_known_too(repo):
    repo.write({".env": None})
    build = "if [ -e .env ]; then cp .env config; cat .env; else echo STATUS: blocked; fi"
    slow = job("slow", f"{wait_for('go')}; touch slow")
    run = repo.start("run", repo.plan(task("a"), slow, **roles(build=build)))
    until(lambda: calls(repo, "build") and repo.states()["a"] == "held")
    repo.write({".env": f"API_KEY={SECRET}\n"})
    repo.conductor("retry", "a")
    until(lambda: "needs approval" in run.log.read_text())
    (repo.outside / "go").touch()
    assert (run.wait(60), repo.show("config")) == (1, None)
    assert SECRET not in run.log.read_text() + repo.conductor("status", "--json").stdout


@pytest.mark.parametrize("place", ["setup", "hook", "gate"])
def test_a_secret_in_a_failures_output_is_not_quoted(repo, place):
    commands = {"setup": "true", "hook": "true", "gate": "true", place: "cat .env; false"}
    repo.hook("pre-commit", commands["hook"])
    text = repo.run(job("a"), setup=commands["setup"], gates=[commands["gate"]], code=1).text
    text += repo.conductor("queue").stdout
    assert "API_KEY=[a secret]" in text and SECRET not in text

    repo.conductor("report", "--output", repo.outside / "report.html")
    for text in (repo.conductor("logs", "a").stdout, (repo.outside / "report.html").read_text()):
        assert "API_KEY=[a secret]" in text and SECRET not in text


def test_what_the_project_already_has_passes(repo):
    guide = "<<<<<<< ours\n=======\n>>>>>>> theirs\n"
    repo.commit({"guide.md": guide, "compose.yaml": f"key: {SECRET}\n"})
    work = "mv guide.md help.md; echo more >>help.md; cp compose.yaml second.yaml"
    repo.run(job("a", f"{work}; mkdir docs; ln -s ../help.md docs/help.md"))


@pytest.mark.parametrize("ending", ["true", "git add -A", "git add -A; git commit -qm mine"])
def test_litter_is_left_out_and_named_unless_the_project_tracks_such(repo, ending):
    repo.commit({"vendored/node_modules/old": ""})
    litter = "node_modules/p/i.js src/__pycache__/a.pyc .DS_Store"
    meant = "vendored/node_modules/new tests/fixtures/node_modules/x src/core"
    make = f"for file in {litter} {meant}; do mkdir -p $(dirname $file); touch $file; done"
    done = repo.run(task("a"), **roles(build=f"{make}; cp /bin/true core.12; {ending}"))
    assert set(repo.git("show", "--format=", "--name-only").split()) == set(meant.split())
    assert "litter: .DS_Store, core.12, node_modules/, src/__pycache__/" in done.stdout


def test_a_command_can_commit_litter_on_purpose(repo):
    repo.run(job("a", "mkdir node_modules; touch node_modules/a; git add -A; git commit -qm a"))
    assert repo.show("node_modules/a") == ""


def test_verify_lacks_ignored_files_and_the_next_attempt_can_get_them_back(repo):
    first = "mkdir -p src/lib; echo money >src/lib/money.py; touch app.py"
    commit = "$(grep -o '[0-9a-f]*:PATH' $OUT/build.2 | cut -d: -f1)"
    second = f"echo '!src/lib/' >>.gitignore; git restore --source={commit} src/lib/money.py"
    build = f"if [ $n = 1 ]; then {first}; else {second}; fi"
    done = repo.run(task("a", verify="test -s src/lib/money.py"), **roles(build=build))
    assert repo.show("src/lib/money.py") == "money\n"
    assert "git ignores" not in done.stdout.partition("landed    a:")[2]


def test_ignored_files_are_named_and_outlast_the_landing_unless_built_huge_or_secret(repo):
    make = "mkdir lib build; echo 1 >lib/own.py; cp .env lib/keys; truncate -s 51M lib/huge"
    source = "mkdir -p shop/build; touch shop/build/a.py"
    done = repo.run(job("a", f"{make}; {source}; touch build/out lib/x.o a"))
    assert "do not land: lib/huge, lib/keys, lib/own.py, shop/build/a.py; see refs/" in done.stdout
    (ref,) = repo.unlanded_refs()
    assert repo.git("show", "--format=", "--name-only", ref) == "lib/own.py\nshop/build/a.py"


def test_a_concern_with_no_reviewer_waits_for_a_person(repo):
    repo.commit(TESTED)
    stubs = roles(build="echo broken >app; rm tests/b.sh")
    done = repo.run(task("a"), gates=[ALL_TESTS], **stubs, code=1)
    assert (repo.states(), repo.show("app")) == ({"a": "held"}, "good\n")
    assert "tests/b.sh" in done.stdout and "the reviewer cannot run" in done.stdout
    repo.conductor("retry", "a", code=1)
    repo.conductor("approve", "a")
    repo.conductor("resume")


def test_the_reviewer_rules_on_a_concern_and_the_agent_gets_its_words(repo):
    repo.commit(TESTED)
    configure(repo, gates=[ALL_TESTS], final_check=False)
    stubs = roles(
        build="if [ $n = 1 ]; then rm tests/*; else git checkout main tests/b.sh; fi; touch new",
        reviewer="[ -e tests/b.sh ] && v=APPROVE || v=REVISE; echo Keep b.; echo VERDICT: $v",
    )
    repo.commit({"tests/a.sh": "test -e app\n"})
    done = repo.run(task("a", files=["new"]), goal="Tidy the tests", **stubs)
    assert (repo.show("tests/a.sh"), repo.show("tests/b.sh")) == (None, TESTED["tests/b.sh"])
    assert "Keep b." in (repo.outside / "build.2").read_text()
    brief = (repo.outside / "reviewer.2").read_text()
    assert all(
        text in brief for text in ("deletes tests/a.sh", "Tidy the tests", "- new", "Keep b.")
    )
    assert "the reviewer accepted that it deletes tests/a.sh" in done.stdout


def test_a_commands_change_to_the_tests_is_no_concern(repo):
    repo.commit(TESTED)
    repo.run(job("a", "rm tests/b.sh"), gates=[ALL_TESTS])


def test_a_key_in_the_environment_that_is_not_utf_8_stops_no_landing(repo):
    repo.conductor("run", repo.plan(job("a")), env={"OLD_PASSWORD": "s3cr\udce9t-word"})
    assert "a.txt" in files_ever(repo)
