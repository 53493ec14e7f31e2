import json

import pytest

from conductor.agents import roles
from conductor.config.resolver import resolve
from conductor.config.sources import local_files
from conductor.errors import ConductorError
from conductor.git.repository import Repo


def cast(repo, **settings):
    files = local_files(Repo.find(repo.path), settings.get("target"))
    return roles.load_roles(resolve(files, flags=settings))


def test_built_in_roles_that_only_look_are_read_only(repo):
    found = cast(repo)
    writers = {name for name, role in found.items() if not role.agent.read_only}
    assert writers == {"architect", "build", "coder", "frontend", "git", "writer"}
    assert len(found) == 15


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("orxa", "manager"),
        ("plan", "planner"),
        ("orxa-planner", "planner"),
        ("Orxa-Worker", "build"),
    ],
)
def test_orxas_names_resolve(repo, alias, name):
    role = roles.find_role(cast(repo, agents={alias: {"model": "a/b"}}), alias)
    assert role.agent == cast(repo, model="a/b")[name].agent


def test_each_layer_changes_only_what_it_sets(repo):
    users = "---\nmodel: a/user\nweb: true\n---\nUser's."
    projects = "---\nmodel: a/project\nfallback_models: [a/spare]\n---\n"
    repo.at(repo.home).write({".config/conductor/agents/reviewer.md": users})
    repo.write({".conductor/agents/reviewer.md": projects})
    role = cast(repo)["reviewer"]
    assert (role.agent.prompt, role.agent.model) == ("User's.", "a/project")
    assert role.fallback_models == ("a/spare",)
    assert role.agent.read_only and role.agent.web
    role = cast(repo, agents={"reviewer": {"model": "a/settings"}})["reviewer"]
    assert role.agent.model == "a/settings"


def test_a_model_does_not_follow_a_role_to_another_runner(repo):
    repo.write({".conductor/agents/writer.md": "---\nmodel: a/own\n---"})
    moved = {
        "coder": {"runner": "claude"},
        "writer": {"runner": "codex"},
        "git": {"command": "true"},
    }
    found = cast(repo, model="a/b", fallback_models=["a/c"], agents=moved)
    assert (found["build"].agent.model, found["build"].fallback_models) == ("a/b", ("a/c",))
    for name in moved:
        assert (found[name].agent.model, found[name].fallback_models) == (None, ())
    assert found["git"].agent.runner == "command"


def test_settings_define_a_role_by_a_command_or_a_prompt(repo):
    dba = {"prompt": "You tune queries.", "description": "Tunes queries", "web": True}
    found = cast(repo, agents={"lint": {"command": "./lint"}, "dba": dba})
    assert (found["dba"].description, found["dba"].agent.web) == ("Tunes queries", True)
    assert (found["lint"].agent.command, found["dba"].agent.runner) == ("./lint", "opencode")


def test_off_the_target_the_targets_files_count(repo):
    repo.commit({".conductor/agents/dba.md": "From main."})
    repo.git("switch", "-qc", "side")
    repo.commit(
        {".conductor/agents/dba.md": None, ".conductor/agents/other.md": "From the side branch."}
    )
    assert cast(repo, target="main")["dba"].agent.prompt == "From main."
    assert "other" not in cast(repo, target="main")
    assert {"dba", "other"} & cast(repo, target="side").keys() == {"other"}


def test_a_missing_role_is_explained(repo):
    found = cast(repo, agents={"writer": {"disabled": True}})
    with pytest.raises(ConductorError, match="`writer` is disabled"):
        roles.find_role(found, "writer")
    with pytest.raises(ConductorError, match="did you mean `coder`"):
        roles.find_role(found, "codr")
    with pytest.raises(ConductorError, match="did you mean `coder`"):
        cast(repo, agents={"codr": {"model": "a/b"}})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    data = "\r\n--- \r\ndescription: Café\r\n---\r\nOne\r\n\r\n---\r\nTwo\r\n".encode(encoding)
    assert roles.parse(data, "x.md") == {"description": "Café", "prompt": "One\n\n---\nTwo"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("---\ncommand: ./x\n---\nHi", "cannot hold a `command`"),
        ("---\nreadonly: true\n---\nHi", "did you mean `read_only`"),
        ("---\nread_only: true\nHi", "no closing"),
        ("---\ndescription: a: b\n---\nHi", "not valid YAML"),
        ("---\n- a\n---\nHi", "key: value"),
        ("---\nrunner: vim\n---\nHi", "opencode"),
        ("", "needs a prompt"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(repo, text, words):
    repo.write({".conductor/agents/dba.md": text})
    said = repo.conductor("agents", code=2).text
    assert ".conductor/agents/dba.md" in said and words in said


def test_agents_lists_models_and_origins(repo):
    repo.write(
        {
            "conductor.toml": '[agents.coder]\nmodel = "a/b"\n',
            ".conductor/agents/README.md": "Our roles.",
        }
    )
    listed = json.loads(repo.conductor("agents", "--json").stdout)
    rows = {row["name"]: row for row in listed["agents"]}
    assert (rows["coder"]["model"], rows["coder"]["origin"]) == ("a/b", "built-in + settings")
    assert "readme" not in rows
    assert "a/b" in repo.conductor("agents").text
    assert "architect" in repo.at(repo.outside).conductor("agents").text


def test_args_and_a_timeout_come_from_a_file_or_the_settings(repo):
    header = "---\nargs: [--effort, 3, 'a b']\ntimeout_minutes: 2.5\n---"
    repo.write({".conductor/agents/coder.md": header})
    agent = cast(repo)["coder"].agent
    assert (agent.args, agent.timeout_minutes) == (("--effort", "3", "a b"), 2.5)
    agent = cast(repo, agents={"coder": {"args": [], "timeout_minutes": 9}})["coder"].agent
    assert (agent.args, agent.timeout_minutes) == ((), 9)


@pytest.mark.parametrize(
    "files",
    [
        {".conductor/agents/coder.md": "---\nargs: [--x]\n---"},
        {"conductor.toml": 'agents.coder.args = ["--x"]'},
    ],
)
def test_args_do_not_follow_a_role_to_another_program(repo, files):
    repo.write(files)
    assert cast(repo, agents={"coder": {"runner": "opencode"}})["coder"].agent.args == ("--x",)
    for table in ({"runner": "codex"}, {"command": "true"}):
        assert cast(repo, agents={"coder": table})["coder"].agent.args == ()


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"command": "true", "args": ["--x"]}, "takes no `args`"),
        ({"model": "--share"}, "cannot start with"),
        ({"fallback_models": ["--share"]}, "cannot start with"),
        ({"args": "--effort high"}, "valid list"),
        ({"args": ["\0"]}, "NUL"),
        ({"timeout_minutes": 0}, "greater than 0"),
    ],
)
def test_args_and_timeouts_that_cannot_work_are_refused(repo, table, words):
    with pytest.raises(ConductorError, match=words):
        cast(repo, agents={"coder": table})


def test_a_roles_timeout_stops_its_agent_and_yields_to_the_workstreams(repo):
    build = {"command": "sleep 1; touch $CONDUCTOR_WORKSTREAM", "timeout_minutes": 0.001}
    hurried = {"id": "hurried", "description": "Anything"}
    patient = {"id": "patient", "description": "Anything else", "timeout_minutes": 5}
    repo.run(hurried, patient, agents={"build": build}, max_repairs=0, escalation={}, code=1)
    assert repo.states() == {"hurried": "failed", "patient": "landed"}
