"""`sparse_checkout`, in a partial clone, with the oldest git and a new one."""

import re

import pytest

from conductor.config.settings import Settings
from conductor.landing.gates import gates_digest
from machines import Cluster, on
from sealed import until
from stubs import architect, calls, configure, job, resolver, roles, task, toml, wait_for

FILES = {
    ".gitignore": "*.log\n.env\n",
    "apps/top": "top\n",
    "apps/near/file": "near\n",
    "apps/other/file": "other\n",
    "far/away": "far\n",
    "far/beside": "beside\n",
    "never/.gitattributes": "*.txt text\n",
    "never/deep/needed": "never\n",
}
HELD = "./.gitignore ./README ./apps/near/file ./apps/top"
LIST = "echo $(find . -type f ! -name .git | LC_ALL=C sort)"


@pytest.fixture(params=["old git", "new git"])
def each_git(repo, request):
    if request.param == "new git":
        repo.use_new_git((2, 45))


@pytest.fixture
def clone(repo):
    """Its origin notes in $OUT/sent each object that it is asked for."""
    repo.commit(FILES)
    repo.git("config", "uploadpack.allowFilter", "true")
    note = repo.script("note-wants", 'echo >>$OUT/requests; tee -a $OUT/sent | "$@"')
    repo.git("config", "--global", "uploadpack.packObjectsHook", note)
    clone = repo.at(repo.outside / "clone")
    repo.git("clone", "-q", "--filter=blob:none", "--sparse", f"file://{repo.path}", clone.path)
    set_up(clone)
    return clone


def set_up(clone, folders=("apps/near/",), **more):
    clone.write({"conductor.toml": toml({"sparse_checkout": list(folders), **more})})


def fetched(repo):
    """Those of FILES that the origin has sent, to the clone or to a slot."""
    sent = (repo.outside / "sent").read_text()
    return {path for path in FILES if repo.git("rev-parse", f"main:{path}") in sent}


def changes(clone, revision="main"):
    return clone.git("diff-tree", "-r", "--name-status", "origin/main", revision).splitlines()


def seen(repo, name):
    return (repo.outside / name).read_text().strip()


def test_a_run_holds_and_fetches_only_the_cone(repo, each_git, clone):
    meet = f"touch $OUT/$CONDUCTOR_WORKSTREAM; {wait_for('a')}; {wait_for('b')}"
    work = f"{LIST} >$OUT/job; {meet}; echo $CONDUCTOR_WORKSTREAM >>apps/near/file"
    litter = "mkdir __pycache__; touch __pycache__/x.pyc a.log; git add -A; git commit -qm Mine"
    stubs = roles(build=f"{work}; {litter}", architect=resolver(), reviewer="echo VERDICT: APPROVE")
    clone.run(task("a"), task("b"), gates=[f"{LIST} >$OUT/gate"], **stubs)
    assert changes(clone) == ["M\tapps/near/file"]
    assert sorted(clone.show("apps/near/file").split()) == ["a", "b", "near"]
    assert seen(repo, "job") == seen(repo, "gate") == HELD
    assert fetched(repo) == {".gitignore", "apps/top", "apps/near/file"}
    for brief in ("build.1", "architect.1"):
        assert "you have only apps/near." in seen(repo, brief)


OUTSIDE = "mkdir -p far new; echo edited >far/away; echo new >far/new; echo new >new/file"
CHANGED_OUTSIDE = ["M\tfar/away", "A\tfar/new", "A\tnew/file"]


@pytest.mark.parametrize("then", ["true", "git read-tree HEAD"])
def test_work_outside_the_cone_lands_and_nothing_absent_is_deleted(repo, each_git, clone, then):
    repo.git("config", "--global", "sparse.expectFilesOutsideOfPatterns", "true")
    clone.run(job("a", f"{OUTSIDE}; {then}"))
    assert changes(clone) == CHANGED_OUTSIDE
    assert "never/deep/needed" not in fetched(repo)


@pytest.mark.parametrize("path", ["never", "far/away/output"])
def test_a_new_file_does_not_replace_what_is_absent(repo, each_git, clone, path):
    first = f"mkdir -p $(dirname {path}); echo made >{path}; touch apps/near/first"
    stubs = roles(build=f"if [ $n = 1 ]; then {first}; else touch apps/near/second; fi")
    done = clone.run(task("a"), **stubs)
    assert f"its new file {path} would replace files" in done.stdout
    assert changes(clone) == ["A\tapps/near/first", "A\tapps/near/second"]
    kept = clone.git("for-each-ref", "--format=%(refname)", "refs/conductor/*/*/*ignored")
    assert clone.show(path, kept) == "made\n"


def test_the_files_beside_a_change_outside_the_cone_come_in_one_request(repo, each_git, clone):
    repo.commit({f"far/{number}": str(number) for number in range(20)})
    clone.git("pull", "-q")
    before = calls(repo, "requests")
    clone.run(job("a", "mkdir far; echo new >far/new"))
    assert changes(clone) == ["A\tfar/new"]
    # The other is for the cone.
    assert calls(repo, "requests") - before == 2


def test_work_outside_the_cone_is_shown_saved_after_a_kill_and_continued(repo, each_git, clone):
    first = f"{OUTSIDE}; touch $OUT/ready; sleep 600"
    stubs = roles(build=f"if [ $n = 1 ]; then {first}; else touch apps/near/more; fi")
    run = clone.start("run", clone.plan(task("a"), **stubs))
    until((repo.outside / "ready").exists)
    shown = clone.conductor("diff", "a").stdout
    assert "+edited" in shown and "deleted file" not in shown
    run.kill()
    run.wait()
    clone.conductor("resume")
    assert changes(clone) == ["A\tapps/near/more", *CHANGED_OUTSIDE]
    assert "never/deep/needed" not in fetched(repo)


def test_a_repair_has_the_files_that_its_work_wrote_outside_the_cone(repo, each_git, clone):
    first = f"{OUTSIDE}; echo hunter2 >new/.env.local"
    repair = "rm -f new/.env.local; echo more >>new/file"
    clone.run(task("a"), **roles(build=f"if [ $n = 1 ]; then {first}; else {repair}; fi"))
    assert (changes(clone), clone.show("new/file")) == (CHANGED_OUTSIDE, "new\nmore\n")
    assert "never/deep/needed" not in fetched(repo)


@pytest.mark.parametrize("widen", ["add far", "disable"])
def test_a_job_may_widen_its_cone_and_the_next_has_the_configured_one(repo, each_git, clone, widen):
    work = f"git sparse-checkout {widen} && echo more >>far/away && rm far/beside"
    verify = f"{LIST} >>$OUT/verify; git sparse-checkout {widen}"
    second = job("b", f"{LIST} >$OUT/next", after=["a"])
    settings = {"max_parallel_workstreams": 1, "sandbox": True, "final_check": False}
    clone.run(job("a", work, verify=verify), second, **settings)
    assert changes(clone) == ["M\tfar/away", "D\tfar/beside"]
    assert clone.show("far/away") == "far\nmore\n"
    assert seen(repo, "verify") == seen(repo, "next") == HELD


def test_a_kept_slot_follows_the_setting_and_not_the_job_before(repo, each_git, clone):
    def held_by(name, then="true"):
        clone.run(job(name, f"{LIST} >$OUT/{name}; {then}"), cleanup_worktrees=False, code=None)
        return seen(repo, name)

    held_by("a", "git sparse-checkout set --sparse-index far; echo dirty >far/away; exit 1")
    assert held_by("b", f"{OUTSIDE}; exit 1") == HELD
    assert held_by("c") == HELD
    set_up(clone, ["far"])
    assert held_by("d") == "./.gitignore ./README ./far/away ./far/beside"
    set_up(clone, [])
    assert "./never/deep/needed" in held_by("e")
    assert changes(clone) == []


def clash_outside_the_cone(repo, clone, **settings):
    for name in ("ours", "theirs"):
        repo.branch(name, {"far/away": f"far\n{name}\n", f"apps/other/{name}": f"{name}\n"})
    clone.git("fetch", "-q", "origin", "ours:ours", "theirs:theirs")
    set_up(clone, **settings)
    clone.enqueue("ours", "theirs")


RESOLVED = ["A\tapps/other/ours", "A\tapps/other/theirs", "M\tfar/away"]


def test_a_conflict_outside_the_cone_reaches_the_architect(repo, each_git, clone):
    clash_outside_the_cone(repo, clone, **architect(f"{resolver()}; git add far/away"))
    clone.conductor("drain")
    assert (changes(clone), clone.show("far/away")) == (RESOLVED, "far\nours\ntheirs\n")
    assert "you have only apps/near, far." in seen(repo, "architect.brief")
    assert "never/deep/needed" not in fetched(repo)


def test_a_conflict_outside_the_cone_is_resolved_by_hand(repo, each_git, clone):
    clash_outside_the_cone(repo, clone, **architect("echo STATUS: blocked"))
    clone.conductor("drain", code=1)
    clone.conductor("resolve", "theirs")
    [path] = repo.home.glob(".local/state/conductor/*/resolve-*/far/away")
    assert "<<<<<<<" in path.read_text() and not (path.parent.parent / "never").exists()
    path.write_text("by hand\n")
    clone.conductor("resolve", "theirs", "--continue")
    clone.conductor("drain")
    assert (changes(clone), clone.show("far/away")) == (RESOLVED, "by hand\n")


def test_a_generated_file_outside_the_cone_is_rebuilt(repo, each_git, clone):
    clash_outside_the_cone(repo, clone, regenerate={"far/away": "cp far/beside far/away"})
    clone.conductor("drain")
    assert (changes(clone), clone.show("far/away")) == (RESOLVED, "beside\n")
    assert "never/deep/needed" not in fetched(repo)


def test_a_merge_driver_gets_the_users_folders_and_the_file_it_names(repo, each_git, clone):
    clash_outside_the_cone(repo, clone)
    clone.write({".git/info/attributes": "away merge=join\n"})
    clone.git("config", "merge.join.driver", "cat README far/beside >%A")
    clone.conductor("drain")
    assert (changes(clone), clone.show("far/away")) == (RESOLVED, "hello\nbeside\n")
    assert not fetched(repo) & {"never/deep/needed", "never/.gitattributes"}


def test_included_files_and_what_setup_adds_are_there_for_each_job(repo, each_git, clone):
    clone.write({".worktreeinclude": "*.local\n", "apps/other/my.local": "mine\n"})
    setup = "git sparse-checkout add far; mkdir -p never; touch never/built"
    set_up(clone, setup=setup, setup_inputs=["README"], max_parallel_workstreams=1)
    work = "cat apps/other/my.local far/away never/built >$CONDUCTOR_WORKSTREAM"
    clone.run(job("a", work), job("b", work))
    assert changes(clone) == ["A\ta", "A\tb"]
    assert clone.show("a") == clone.show("b") == "mine\nfar\n"


def test_only_the_submodules_in_its_folders_are_checked_out(repo, each_git):
    library = repo.at(repo.outside / "library")
    repo.git("init", "-q", library.path)
    library.commit({"code": "code\n"})
    for path in ("near/lib", "named", "far/lib", "top"):
        repo.git("submodule", "add", "-q", library.path, path)
    configure(repo, sparse_checkout=["near", "named"])
    before = repo.git("rev-parse", "main")
    repo.run(job("a", "echo $(find . -name code | sort) >a"))
    assert repo.show("a") == "./named/code ./near/lib/code\n"
    assert repo.git("diff", "--name-only", before, "main") == "a"


def test_doctor_tries_the_gates_in_the_cone(repo, clone):
    set_up(clone, gates=[f"{LIST} >$OUT/gate"])
    clone.conductor("doctor", "--run", code=None)
    assert seen(repo, "gate") == HELD


def test_a_misspelt_folder_stops_a_run_and_a_drain(repo):
    repo.commit(FILES)
    configure(repo, sparse_checkout=["apps/naer"], gates=["true"])
    error = "names `apps/naer`, which is not a folder on the target (did you mean `apps/near`?)"
    assert error in repo.run(job("a"), code=2).stderr
    assert "names `apps/naer`" in repo.conductor("doctor", code=None).stdout
    repo.enqueue(repo.branch("b", {"b": ""}))
    assert error in repo.conductor("drain", code=None).text
    assert repo.show("b") is None
    configure(repo, sparse_checkout=["../apps"])
    assert "from the top of the repository" in repo.run(job("a"), code=2).stderr


def test_a_ticket_that_renames_a_named_folder_is_held(repo):
    repo.commit(FILES)
    configure(repo, sparse_checkout=["apps/near"], gates=["true"])
    repo.run(job("a", "mv apps/near apps/moved"), code=1)
    assert "it removes apps/near" in repo.status()["a"]["reason"]
    assert repo.show("apps/moved/file") is None


def test_a_run_warns_of_hooks_and_agent_settings_that_it_leaves_out(repo):
    repo.commit({".husky/pre-commit": "", ".claude/settings.json": "{}", ".gemini/.keep": ""})
    configure(repo, sparse_checkout=[".gemini"])
    repo.git("config", "core.hooksPath", ".husky/_")
    assert re.findall(r"leaves out (\S+),", repo.run(job("a")).stdout) == [".claude", ".husky"]


def test_the_setting_travels_to_a_cluster(repo, root):
    repo.commit(FILES)
    repo.git("init", "-q", "--bare", repo.outside / "remote.git")
    repo.git("remote", "add", "origin", repo.outside / "remote.git")
    set_up(repo)
    (root / "cluster").mkdir()
    cluster = Cluster(root / "cluster")
    try:
        cluster.add("a")
        work = f"held=$({LIST}); echo $MACHINE $held >a"
        repo.conductor("run", repo.plan(job("a", work)), *on(cluster))
    finally:
        cluster.close()
    assert repo.show("a") == f"a {HELD}\n"


def test_a_plan_cannot_set_it(repo):
    repo.commit(FILES)
    done = repo.run(job("a"), sparse_checkout=["apps"], gates=["test -e far/away"])
    assert "the plan cannot set `sparse_checkout`" in done.stdout


def test_gates_in_other_folders_count_as_other_gates():
    cones = [[], ["apps"], ["far"]]
    assert len({gates_digest(Settings(sparse_checkout=cone)) for cone in cones}) == 3


def test_a_gate_that_is_added_after_a_run_gets_its_folder(repo):
    repo.commit(FILES)
    configure(repo, sparse_checkout=["apps"], auto_merge=False)
    repo.run(job("a"), code=None)
    configure(
        repo, sparse_checkout=["far"], gates=["test -e far/away -a -e apps/top -a ! -e never"]
    )
    repo.conductor("drain")
    assert repo.show("a.txt") == "a\n"
