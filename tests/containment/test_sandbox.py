"""The write sandbox: what it covers, who may loosen it, and what it says."""

import json
import shutil
import subprocess
import sys

import landlock
import pytest

from conductor_workers.sandbox import Sandbox, landlock_ruleset
from stubs import architect, calls, configure, is_running, job, resolver, roles, task, wait_for

NO_LANDLOCK = """
import errno, landlock
def unsupported():
    raise OSError(errno.EOPNOTSUPP, "Operation not supported")
landlock.landlock_abi_version = unsupported
from conductor.cli import main
main()
"""


def escape(name):
    """Notes that it ran, and tries to leave a file in the home."""
    return f"echo {name} >>$OUT/tried; touch ~/escaped-{name} 2>/dev/null; true"


def tried(repo):
    return set((repo.outside / "tried").read_text().split())


def escaped(repo):
    return {path.name.removeprefix("escaped-") for path in repo.home.glob("escaped-*")}


def test_an_agent_cannot_change_the_checkout_its_git_directory_or_the_home(repo):
    repo.write({"../home/notes": "mine\n"})
    build = f"""
        echo lost >{repo.path}/README; rm ~/notes; mv ~/notes taken; truncate -s0 ~/notes
        ln -s ~/notes link; echo lost >link; rm link
        ln ~/notes hard; echo lost >hard; rm hard
        git -C {repo.path} branch made; git config --global user.name Other
        rm -rf {repo.path}/.git/objects {repo.path}/.git/conductor/runs
        touch a
    """
    repo.run(task("a"), **roles(build=build))
    assert repo.git("ls-tree", "--name-only", "main").split() == ["README", "a"]
    assert (repo.home / "notes").read_text() == "mine\n"
    assert repo.git("status", "--porcelain") == ""
    assert (repo.git("branch", "--list", "made"), repo.git("config", "user.name")) == ("", "Test")


@pytest.fixture
def bystander():
    """A process of the user's."""
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


@pytest.mark.skipif(landlock.landlock_abi_version() < 6, reason="this kernel cannot scope signals")
def test_a_job_can_signal_only_its_own_processes(repo, bystander):
    repo.hook("pre-commit", f"kill -9 {bystander.pid}; true")
    build = f"""
        kill -9 {bystander.pid} || echo bystander >>refused
        kill -9 $PPID || echo shim >>refused
        sleep 600 & kill $!; wait $!; echo $? >own
        setsid sleep 600 & echo $! >$OUT/daemon
    """
    repo.run(task("a"), gates=[f"! kill -9 {bystander.pid}"], **roles(build=build))
    assert bystander.poll() is None
    assert (repo.show("refused"), repo.show("own")) == ("bystander\nshim\n", "143\n")
    assert not is_running((repo.outside / "daemon").read_text())


def test_a_refused_signal_is_not_taken_for_a_refused_write(repo, bystander):
    done = repo.run(job("a", f"kill {bystander.pid}; exit 1"), sandbox=True, code=1)
    assert "`writable`" not in done.text


def test_a_kernel_that_cannot_scope_signals_still_confines_writes(bystander, tmp_path, monkeypatch):
    monkeypatch.setattr(landlock_ruleset, "landlock_abi_version", lambda: 5)
    command = f"touch {tmp_path}/escaped; kill -0 {bystander.pid}"
    assert Sandbox(()).popen(["sh", "-c", command]).wait() == 0
    assert not (tmp_path / "escaped").exists()


def test_it_covers_all_of_a_run_that_has_an_agent(repo):
    repo.hook("pre-commit", escape("hook"))
    meet = f"touch $OUT/$CONDUCTOR_WORKSTREAM; {wait_for('a')}; {wait_for('b')}"
    work = f"{meet}; echo $CONDUCTOR_WORKSTREAM >>README"
    stubs = roles(
        build=f"{escape('agent')}; {work}",
        reviewer=f"{escape('reviewer')}; echo 'VERDICT: APPROVE'",
        architect=f"{escape('architect')}; {resolver()}",
    )
    repo.run(
        task("a", verify=escape("verify")), job("b", f"{escape('command')}; {work}"),
        setup=escape("setup"), gates=[escape("gate")], review=True, **stubs,
    )  # fmt: skip
    everyone = {"agent", "reviewer", "architect", "command", "setup", "hook", "verify", "gate"}
    assert (tried(repo), escaped(repo)) == (everyone, set())


@pytest.mark.parametrize("ending", ["true", "false"])
def test_conductors_own_git_runs_an_agents_config_only_in_the_sandbox(repo, ending):
    script = repo.outside / "filter"
    script.write_text(f"{escape('filter')}; cat")
    build = f"""
        git config filter.mine.clean 'sh {script}'; git config filter.mine.smudge 'sh {script}'
        echo '* filter=mine' >.gitattributes; echo changed >README; {ending}
    """
    repo.run(task("a"), job("b"), max_parallel_workstreams=1, code=None, **roles(build=build))
    assert (tried(repo), escaped(repo)) == ({"filter"}, set())


def test_commands_run_as_they_are_unless_it_is_turned_on_but_their_architect_is_confined(repo):
    work = f"touch $OUT/$CONDUCTOR_WORKSTREAM; {wait_for('a')}; {wait_for('b')}"
    work += f"; {escape('command')}; echo $CONDUCTOR_WORKSTREAM >>README"
    stubs = architect(f"{escape('architect')}; {resolver()}")
    done = repo.run(job("a", work), job("b", work), gates=[escape("gate")], **stubs)
    assert "sandbox: only for agents" in done.stdout
    assert tried(repo) - escaped(repo) == {"architect"}

    done = repo.run(job("c", f"{escape('confined')}; touch c"), sandbox=True)
    assert "sandbox: Landlock" in done.stdout
    assert tried(repo) - escaped(repo) == {"architect", "confined"}


@pytest.mark.parametrize(("settings", "outcome"), [({}, {"gate"}), ({"sandbox": True}, set())])
def test_the_gates_of_an_enqueued_branch(repo, settings, outcome):
    configure(repo, gates=[escape("gate")], **settings)
    repo.enqueue(repo.branch("a", {"a": ""}))
    repo.conductor("drain")
    assert (tried(repo), escaped(repo)) == ({"gate"}, outcome)


def test_an_agents_ticket_is_confined_when_a_drain_lands_it(repo):
    configure(repo, gates=[escape("gate")], require_merge_approval=True)
    repo.run(task("a"), code=None, **roles(build="touch a"))
    repo.conductor("approve", "a")
    repo.conductor("drain")
    assert (repo.show("a"), tried(repo), escaped(repo)) == ("", {"gate"}, set())


def test_a_settings_file_can_loosen_it_and_a_plan_cannot(repo):
    stubs = roles(build=f"{escape('$CONDUCTOR_WORKSTREAM')}; touch $CONDUCTOR_WORKSTREAM")
    done = repo.run(task("plan"), sandbox=False, writable=["~"], **stubs)
    assert "cannot turn off `sandbox`" in done.stdout
    assert "cannot set `writable`" in done.stdout
    configure(repo, writable=["~"])
    assert "does not protect your home" in repo.run(task("writable"), **stubs).stdout
    configure(repo, sandbox=False)
    assert "sandbox: off" in repo.run(task("off"), **stubs).stdout
    repo.run(task("on-again"), sandbox=True, **stubs)
    assert escaped(repo) == {"writable", "off"}


def test_an_agent_cannot_loosen_it_by_landing_a_settings_file(repo):
    build = "echo 'sandbox = false' >conductor.toml; echo 'writable = [\"~\"]' >>conductor.toml"
    later = job("b", f"{escape('later')}; touch b", ["a"])
    repo.run(task("a"), later, gates=[escape("gate")], code=None, **roles(build=build))
    assert escaped(repo) == set()


@pytest.mark.parametrize("place", ["command", "setup", "verify", "gate", "hook", "agent"])
def test_a_refusal_names_the_path_and_the_setting_and_costs_no_repair(repo, place):
    commands = dict.fromkeys(["command", "setup", "verify", "gate", "hook", "agent"], "true")
    commands[place] = "mkdir -p ~/models/small"
    repo.hook("pre-commit", commands["hook"])
    repo.run(
        task("a", verify=commands["verify"]),
        job("b", f"{commands['command']} && touch b", ["a"]),
        setup=commands["setup"], gates=[commands["gate"]], code=1,
        **roles(build=f"{commands['agent']} && touch a"),
    )  # fmt: skip
    reason = repo.status()["b" if place == "command" else "a"]["reason"]
    assert f"{repo.home}/models" in reason
    assert "`writable`" in reason
    assert calls(repo, "build") <= 1

    configure(repo, writable=["~/models"])
    repo.conductor("resume")
    assert (repo.home / "models/small").is_dir()


def test_a_denial_that_is_not_the_sandboxs_is_repaired_as_usual(repo):
    build = "if [ $n = 1 ]; then touch bad; else rm bad; touch good; fi"
    gate = "test ! -e bad || { echo \"open '$PWD/bad': Permission denied\"; false; }"
    repo.run(task("a"), gates=[gate], **roles(build=build))
    assert repo.show("good") == ""


def test_the_temporary_folder_and_caches_are_writable_but_not_a_toolchains_programs(repo):
    repo.commit({"Cargo.toml": "", "go.mod": "", "package.json": "{}", "pnpm-lock.yaml": ""})
    repo.write({"../home/.cargo/bin/cargo": "", "../home/go/bin/tool": ""})
    caches = ".cache/pip .npm/a .cargo/registry/a go/pkg/mod .local/share/pnpm/store/a own/a"
    build = f"""
        set -e
        (cd; mkdir -p {caches}); mktemp; mv "$(mktemp)" a
        for file in .cargo/bin/cargo .cargo/config.toml go/bin/tool; do
            if (echo changed >~/$file); then exit 1; fi
        done
    """
    plan = repo.plan(task("a"), gates=[], **roles(build=build))
    repo.conductor("run", plan, env={"UV_CACHE_DIR": f"{repo.home}/own"})
    assert repo.show("a") == ""


def test_pnpm_is_told_where_its_store_is(repo):
    """Left to find it, pnpm would make a new one in the worktree, and that would land."""
    repo.script("pnpm", "")
    repo.run(task("a"), **roles(build="echo $npm_config_store_dir $pnpm_config_store_dir >a"))
    assert repo.show("a").split() == [f"{repo.home}/.local/share/pnpm/store"] * 2


def test_commits_are_signed_outside_it(repo):
    if not shutil.which("ssh-keygen"):
        pytest.skip("no ssh-keygen")
    key = repo.home / "key"
    repo.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    (repo.home / "signers").write_text(f"test@example.com {key.with_suffix('.pub').read_text()}")
    # As gpg does, this signer has to write to the home.
    signer = repo.script("signer", 'touch ~/signer.lock && exec ssh-keygen "$@"')
    settings = {
        "gpg.format": "ssh",
        "gpg.ssh.program": signer,
        "gpg.ssh.allowedSignersFile": repo.home / "signers",
        "user.signingkey": key,
        "commit.gpgsign": "true",
    }
    for name, value in settings.items():
        repo.git("config", "--global", name, value)
    repo.run(task("a"), **roles(build="touch a && git add a && git commit -m mine && touch b"))
    repo.run(
        task("c"),
        commits="keep",
        **roles(build="touch c && git add c && git commit -m mine && touch d"),
    )
    assert repo.git("log", "--format=%G?").split() == ["G", "G", "G", "N"]


def test_where_none_can_start_a_run_with_agents_is_refused_and_commands_still_run(repo):
    def conductor(*args):
        return repo.call(sys.executable, "-c", NO_LANDLOCK, *args)

    stubs = roles(build="touch a")
    for args in (["run", repo.plan(task("a"), **stubs)], ["run", "--goal", "Anything", "--yes"]):
        refused = conductor(*args)
        assert refused.returncode == 2, refused.stdout + refused.stderr
        assert "`sandbox = false`" in refused.stderr
    assert not calls(repo, "build")
    findings = json.loads(conductor("doctor", "--json").stdout)["findings"]
    assert [each["status"] for each in findings if each["check"] == "sandbox"] == ["fail"]

    assert conductor("run", repo.plan(job("b"))).returncode == 0
    configure(repo, sandbox=False)
    assert conductor("run", repo.plan(task("a"), **stubs)).returncode == 0
    assert repo.show("a") == ""


def test_doctor_says_which_applies(repo):
    assert "Landlock, for agents" in repo.conductor("doctor", code=None).stdout
    configure(repo, sandbox=False)
    assert "agents can write wherever you can" in repo.conductor("doctor", code=None).stdout


def test_a_writable_path_must_be_a_full_one(repo):
    configure(repo, writable=["models"])
    assert "must start with / or ~/" in repo.run(job("a"), code=2).stderr


def test_dotnet_gets_a_home_of_its_own_with_the_users_feeds_and_packages(repo):
    repo.at(repo.home).write({".nuget/NuGet/NuGet.Config": "feeds", ".dotnet/tools/tool": ""})
    repo.script(
        "dotnet",
        'cd "$DOTNET_CLI_HOME" && mkdir -p .dotnet && grep feeds .nuget/NuGet/NuGet.Config'
        " && touch .nuget/packages/new && ! touch ~/.dotnet/tools/new .nuget/NuGet/new",
    )
    repo.run({"id": "a", "command": "dotnet && touch a"}, sandbox=True)
    written = [path.relative_to(repo.home).as_posix() for path in repo.home.glob(".*/*/new")]
    assert written == [".nuget/packages/new"]


def test_the_caches_of_bundler_and_of_a_subfolders_wrapper_are_writable(repo):
    repo.script("bundle", "touch ~/.bundle/cache/a ~/.local/share/gem/specs/a")
    repo.script("java", 'touch ~/.gradle/a ~/.m2/wrapper/a && echo "$GRADLE_OPTS" >options')
    repo.run({"id": "a", "command": "bundle && java"}, sandbox=True)
    assert repo.show("options") == "-Dorg.gradle.daemon=false\n"
