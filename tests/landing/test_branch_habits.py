"""Branches that are amended, stacked, squashed, or made on commits that the target lacks."""

import re

import pytest

from sealed import until
from stubs import architect, calls, configure, job, resolver, roles, wait_for


def amend(repo, branch, files):
    repo.git("switch", "-q", branch)
    repo.write(files)
    repo.git("add", "-A")
    repo.git("commit", "-q", "--amend", "--no-edit")
    repo.git("switch", "-q", "main")


def stack(repo):
    repo.branch("parent", {"p": "p\n", "debug": ""})
    repo.branch("child", {"c": "c\n"}, start="parent")


def with_origin(repo):
    """main is one commit, `theirs`, behind origin/main."""
    repo.git("clone", "-q", "--bare", ".", repo.outside / "origin")
    repo.git("remote", "add", "origin", repo.outside / "origin")
    repo.git("push", "-q", "origin", f"{repo.branch('theirs', {'u': 'u'})}:main")
    repo.git("branch", "-u", "origin/main")


@pytest.mark.parametrize("where", [[], ["--remote", "origin"]], ids=["local", "remote"])
def test_a_branch_that_is_enqueued_again_replaces_its_ticket(repo, where):
    repo.git("clone", "-q", "--bare", ".", repo.outside / "origin")
    repo.git("remote", "add", "origin", repo.outside / "origin")
    repo.enqueue(repo.branch("fix/a", {"a": "a", "debug": ""}), *where)
    repo.enqueue(repo.branch("fix-a", {"other": ""}), *where)
    amend(repo, "fix/a", {"debug": None})
    assert "replaces" in repo.conductor("enqueue", "fix/a", *where).stdout
    repo.conductor("drain", *where)
    target = repo.at(repo.outside / "origin") if where else repo
    assert target.git("ls-tree", "--name-only", "main").split() == ["README", "a", "other"]


def test_a_resolution_of_the_replaced_ticket_does_not_land(repo):
    configure(repo, **architect(f"{wait_for('go')}; {resolver()}"))
    repo.enqueue(repo.branch("f", {"README": "hello\nold\n"}))
    repo.commit({"README": "hello\nmain\n"})
    drain = repo.start("drain")
    until(lambda: calls(repo, "architect"))
    amend(repo, "f", {"README": "hello\n", "new": ""})
    repo.enqueue("f")
    (repo.outside / "go").touch()
    assert drain.wait(60) == 0
    assert (repo.show("README"), repo.show("new")) == ("hello\nmain\n", "")


def test_a_discarded_parent_lands_inside_its_child_only_by_approval(repo):
    stack(repo)
    repo.enqueue("parent", "child")
    repo.conductor("discard", "parent")
    assert "which was discarded" in repo.conductor("drain", code=1).stdout
    assert repo.show("p") is None
    repo.conductor("approve", "child")
    repo.conductor("drain")
    assert repo.subjects() == ["parent", "child"]


def test_a_child_waits_for_a_red_parent_and_lands_on_its_amended_form(repo):
    configure(repo, gates=["test ! -e debug || test -e c"], gate_batch=1)
    stack(repo)
    repo.enqueue("child", "parent")
    assert "waits for parent" in repo.conductor("drain", code=1).stdout
    assert repo.show("p") is None
    amend(repo, "parent", {"debug": None})
    repo.enqueue("parent")
    repo.conductor("drain")
    assert repo.subjects()[1:] == ["parent", "child"] and repo.show("debug") is None


def test_a_child_waits_for_a_held_parent(repo):
    configure(repo, require_merge_approval=True)
    stack(repo)
    repo.enqueue("parent", "child")
    repo.conductor("approve", "child")
    repo.conductor("drain", code=1)
    assert repo.show("p") is None
    repo.conductor("approve", "parent")
    repo.conductor("drain")
    assert repo.subjects()[1:] == ["parent", "child"]


def test_a_child_lands_in_the_drain_that_finds_its_parent_superseded(repo):
    commands = {"architect": "echo STATUS: superseded", "reviewer": "echo VERDICT: APPROVE"}
    configure(repo, **roles(**commands))
    stack(repo)
    repo.commit({"p": "better\n"})
    repo.enqueue("parent", "child")
    repo.conductor("drain")
    assert (repo.show("p"), repo.show("c"), repo.show("debug")) == ("better\n", "c\n", None)


@pytest.mark.parametrize("is_edited_since", [False, True])
def test_a_child_lands_its_own_commits_once_its_parent_was_squashed(repo, is_edited_since):
    page = "top\n\n\n\n{}"
    repo.branch("parent", {"f": page.format("1\n")}, {"f": page.format("1\n2\n")})
    repo.branch("child", {"f": page.format("1\n2\n3\n")}, start="parent")
    repo.git("merge", "--squash", "parent")
    repo.git("commit", "-m", "Squashed")
    if is_edited_since:
        repo.commit({"f": "TOP\n\n\n\n1\n2\n"})
    repo.enqueue("child")
    repo.conductor("drain")
    assert repo.show("f").endswith("1\n2\n3\n") and repo.subjects()[-1] == "child"
    assert "parent" not in repo.git("log", "--format=%B")


def test_the_upstreams_commits_are_left_to_the_users_pull(repo):
    with_origin(repo)
    repo.enqueue(repo.branch("mine", {"m": ""}, start="origin/main"))
    repo.enqueue(repo.branch("needy", {"u": "edited"}, start="origin/main"))
    assert "has yet to pull" in repo.conductor("drain", code=1).stdout
    assert repo.subjects() == ["mine"]
    repo.git("pull", "-q", "--rebase")
    repo.conductor("drain")
    assert repo.subjects() == ["theirs", "mine", "needy"]


@pytest.mark.parametrize("command", ["true", "touch m; git add m; git commit -qm mine"])
def test_a_job_that_merges_the_upstream_lands_a_real_merge(repo, command):
    with_origin(repo)
    repo.run({"id": "pull", "command": f"{command}; git merge -q --no-edit origin/main"})
    assert repo.git("rev-parse", "main^2") == repo.git("rev-parse", "origin/main")
    assert repo.git("log", "--format=%s").count("theirs") == 1 and repo.states() == {
        "pull": "landed"
    }
    assert repo.git("show", "--format=", "--name-only", "main") == ""


@pytest.mark.parametrize("conflicts", [False, True])
def test_a_merge_of_the_default_branch_into_another_target_keeps_both_parents(repo, conflicts):
    configure(repo, **architect())
    repo.branch("feature", {"f": ""})
    base = repo.commit({"README": "hello\nmain\n"})
    repo.git("switch", "-qc", "update", "feature")
    repo.git("merge", "-q", "--no-edit", "main")
    repo.git("switch", "-q", "feature")
    tip = repo.commit({"README": "hello\nfeature\n"} if conflicts else {"g": ""})
    repo.enqueue("update", "--target", "feature")
    repo.conductor("drain")
    assert repo.git("log", "-1", "--format=%P", "feature").split() == [tip, base]
    assert "main\n" in repo.show("README", "feature")


def test_any_other_merge_is_flattened(repo):
    repo.branch("side", {"s": ""})
    repo.git("switch", "-q", repo.branch("f", {"f": ""}))
    repo.git("merge", "-q", "--no-edit", "side")
    repo.git("switch", "-q", "main")
    repo.enqueue("f")
    repo.conductor("drain")
    assert repo.git("rev-list", "--merges", "main") == "" and repo.show("s") == ""


def commit_on(repo, branch, files):
    repo.git("switch", "-q", branch)
    repo.commit(files, f"more of {branch}")
    repo.git("switch", "-q", "main")


def files_of(repo, revision="main"):
    return set(repo.git("ls-tree", "--name-only", revision).split()) - {"README", "conductor.toml"}


def test_a_branch_whose_name_starts_its_commits_id_replaces_its_ticket(repo):
    name = repo.git("rev-parse", repo.branch("f", {"f": "", "debug": ""}))[:2]
    repo.git("branch", "-m", "f", name)
    repo.enqueue(name)
    amend(repo, name, {"debug": None})
    repo.enqueue(name)
    repo.conductor("drain")
    assert files_of(repo) == {"f"}


@pytest.mark.parametrize("now_at", ["main", "other"])
def test_a_branch_that_needs_no_new_ticket_still_loses_its_old_one(repo, now_at):
    repo.enqueue(repo.branch("f", {"debug": ""}), repo.branch("other", {"o": ""}))
    repo.git("branch", "-f", "f", now_at)
    repo.conductor("enqueue", "f")
    repo.conductor("drain")
    assert files_of(repo) == {"o"}


def test_a_discarded_parent_that_has_grown_since_its_child_began_stays_out(repo):
    stack(repo)
    commit_on(repo, "parent", {"later": ""})
    repo.enqueue("child", "parent")
    repo.conductor("discard", "parent")
    assert "which was discarded" in repo.conductor("drain", code=1).stdout
    assert files_of(repo) == set()


def test_a_child_lands_on_a_parent_that_was_amended_before_it_was_enqueued(repo):
    stack(repo)
    amend(repo, "parent", {"debug": None})
    repo.enqueue("parent", "child")
    repo.conductor("drain")
    assert files_of(repo) == {"p", "c"}


def test_branches_with_a_common_start_are_no_stack(repo):
    repo.branch("common", {"x": ""})
    repo.enqueue(*(repo.branch(name, {name: ""}, start="common") for name in "gh"))
    repo.conductor("discard", "g")
    repo.conductor("drain")
    assert files_of(repo) == {"x", "h"}


def test_commits_that_were_moved_from_a_parent_to_its_child_are_not_dropped(repo):
    repo.enqueue(repo.branch("parent", {"p": ""}, {"moved": ""}))
    repo.branch("child", {"c": ""}, start="parent")
    repo.git("branch", "-f", "parent", "parent~")
    repo.enqueue("parent", "child")
    assert "no longer has" in repo.conductor("drain", code=1).stdout
    assert files_of(repo) == {"p"}
    repo.conductor("approve", "child")
    repo.conductor("drain")
    assert files_of(repo) == {"p", "moved", "c"}


def test_a_parent_that_has_merged_its_child_does_not_wait_for_it_for_ever(repo):
    stack(repo)
    repo.enqueue("parent", "child")
    repo.git("branch", "-f", "parent", "child")
    commit_on(repo, "parent", {"later": ""})
    repo.enqueue("parent")
    repo.conductor("drain")
    assert repo.subjects() == ["parent", "child", "more of parent"]


def test_an_undone_parent_stays_out_of_a_child_that_has_merged_the_target(repo):
    stack(repo)
    repo.enqueue("parent")
    repo.in_process("drain")
    repo.git("revert", "--no-edit", "HEAD")
    repo.git("switch", "-q", "child")
    repo.git("merge", "-q", "--no-edit", "main")
    repo.git("switch", "-q", "main")
    repo.enqueue("child")
    assert "which was undone" in repo.conductor("drain", code=1).stdout
    assert files_of(repo) == set()


def test_what_an_amend_took_out_stays_out_when_the_parents_landing_is_reworded(repo):
    stack(repo)
    repo.enqueue("parent")
    amend(repo, "parent", {"debug": None})
    repo.enqueue("parent")
    repo.in_process("drain")
    repo.git("commit", "--amend", "-m", "Reworded")
    repo.enqueue("child")
    repo.conductor("drain")
    assert files_of(repo) == {"p", "c"}


@pytest.mark.parametrize("was_enqueued", [False, True])
def test_a_squashed_parent_that_would_pick_cleanly_does_not_land_again(repo, was_enqueued):
    stack(repo)
    if was_enqueued:
        repo.enqueue("parent")
        repo.in_process("discard", "parent")
    repo.git("merge", "--squash", "parent")
    repo.git("commit", "-m", "Squashed")
    repo.commit({"debug": None})
    repo.enqueue("child")
    repo.conductor("drain")
    assert files_of(repo) == {"p", "c"}


@pytest.mark.parametrize("own_work", ["true", "touch m"])
@pytest.mark.parametrize("base", ["main", "origin/main"])
def test_a_merge_of_the_base_by_a_fast_forward_keeps_its_commits(repo, base, own_work):
    target = "trial" if base == "main" else "main"
    if base == "main":
        repo.git("branch", "trial")
        repo.commit({"u": "u"}, "theirs")
    else:
        with_origin(repo)
    plan = repo.plan({"id": "update", "command": f"git merge -q {base}; {own_work}"})
    repo.conductor("run", plan, "--target", target)
    assert repo.git("rev-list", base, f"^{target}") == ""
    assert repo.git("log", "--format=%s", target).count("theirs") == 1
    assert ("m" in files_of(repo, target)) == (own_work != "true")


def test_a_branch_of_the_default_branch_brings_no_copies_of_its_commits(repo):
    repo.git("branch", "trial")
    repo.commit({"u": "u"}, "theirs")
    repo.enqueue(repo.branch("mine", {"m": ""}), "--target", "trial")
    repo.conductor("drain")
    assert repo.git("rev-list", "main", "^trial") == "" and files_of(repo, "trial") == {"u", "m"}


@pytest.mark.parametrize("where", [[], ["--remote", "origin"]], ids=["local", "remote"])
def test_a_branch_that_is_amended_after_it_has_landed_lands_what_the_amend_did(repo, where):
    repo.git("clone", "-q", "--bare", ".", repo.outside / "origin")
    repo.git("remote", "add", "origin", repo.outside / "origin")
    target = repo.at(repo.outside / "origin") if where else repo
    repo.enqueue(repo.branch("f", {"f": "1\n", "debug": ""}), *where)
    repo.in_process("drain", *where)

    for files in ({"debug": None, "f": "2\n"}, {"f": "3\n"}):
        amend(repo, "f", files)
        assert "warning" not in repo.conductor("enqueue", "f", *where).stdout
        repo.in_process("drain", *where)
        assert (files_of(target), target.show("f")) == ({"f"}, files["f"])

    amend(repo, "f", {"f": "4\n"})
    commit_on(repo, "f", {"later": ""})
    repo.enqueue("f", *where)
    repo.in_process("drain", *where)
    assert (files_of(target), target.show("f")) == ({"f", "later"}, "4\n")
    assert target.git("show", "--format=%s", "--name-only").split("\n\n") == ["more of f", "later"]


def test_an_amended_branch_lands_whole_if_its_earlier_landing_is_reverted_first(repo):
    repo.enqueue(repo.branch("f", {"f": "", "debug": ""}))
    repo.in_process("drain")
    amend(repo, "f", {"debug": None})
    repo.enqueue("f")
    repo.git("revert", "--no-edit", "HEAD")
    repo.in_process("drain")
    assert files_of(repo) == {"f"}


@pytest.mark.parametrize("where", [[], ["--remote", "origin"]], ids=["local", "remote"])
def test_diff_shows_what_an_amend_or_a_child_would_take_off_the_target(repo, where):
    repo.git("branch", "trial")
    repo.git("clone", "-q", "--bare", ".", repo.outside / "origin")
    repo.git("remote", "add", "origin", repo.outside / "origin")
    to_trial = ["--target", "trial", *where]
    repo.enqueue(repo.branch("f", {"f": "kept\n", "guard": "guard\n"}), *to_trial)
    repo.in_process("drain", *(to_trial if where else []))
    repo.branch("child", {"guard": None}, start="f")
    amend(repo, "f", {"guard": None})
    repo.enqueue("f", "child", *to_trial)
    for name in ("f", "child"):
        shown = repo.conductor("diff", name, *where).stdout
        assert "-guard" in shown and "+kept" not in shown

    target = repo.at(repo.outside / "origin") if where else repo
    target.git("branch", "-D", "trial")
    assert "+kept" in repo.conductor("diff", "f", *where).stdout


def test_an_amend_that_takes_out_a_landed_secret_may_be_pushed(repo):
    where = ["--remote", "origin"]
    repo.git("clone", "-q", "--bare", ".", repo.outside / "origin")
    repo.git("remote", "add", "origin", repo.outside / "origin")
    repo.enqueue(repo.branch("f", {"f": "", ".env": "x"}), *where, "--allow-secrets")
    repo.conductor("drain", *where, code=1)
    repo.conductor("approve", "f", *where)
    repo.conductor("drain", *where)
    amend(repo, "f", {".env": None, ".env.local": "y"})
    assert "file .env.local" in repo.conductor("enqueue", "f", *where, code=1).stderr
    amend(repo, "f", {".env.local": None})
    repo.enqueue("f", *where)
    repo.conductor("drain", *where)
    assert files_of(repo.at(repo.outside / "origin")) == {"f"}


def test_undo_takes_back_the_latest_landing_of_a_branch(repo):
    repo.enqueue(repo.branch("f", {"f": ""}))
    repo.in_process("drain")
    amend(repo, "f", {"mistake": ""})
    repo.enqueue("f")
    repo.in_process("drain")
    repo.conductor("undo", "f")
    assert files_of(repo) == {"f"}


def page(first="", middle="", last=""):
    return f"{first}\n1\n2\n3\n{middle}\n4\n5\n6\n{last}\n"


@pytest.mark.parametrize("is_second_landing", [False, True])
def test_an_amend_that_drops_a_fix_which_the_target_had_first_leaves_it(repo, is_second_landing):
    repo.commit({"page": page()})
    repo.branch("f", {"page": page("mine")})
    if is_second_landing:
        repo.enqueue("f")
        repo.in_process("drain")
    repo.commit({"page": page("mine" if is_second_landing else "", last="fix")})
    amend(repo, "f", {"page": page("mine", last="fix"), "f": ""})
    repo.enqueue("f")
    repo.in_process("drain")

    amend(repo, "f", {"page": page("mine")})
    assert "warning" in repo.conductor("enqueue", "f").stdout
    repo.in_process("drain")
    assert repo.show("page") == page("mine", last="fix")


def test_an_amend_lands_in_a_file_that_its_parent_and_the_target_have_changed_too(repo):
    repo.commit({"page": page()})
    repo.branch("parent", {"page": page("parent")})
    repo.branch("f", {"page": page("parent", "debug"), "f": ""}, start="parent")
    repo.commit({"page": page(last="main")})
    repo.enqueue("parent", "f")
    repo.in_process("drain")
    for middle in ("less debug", ""):
        amend(repo, "f", {"page": page("parent", middle)})
        repo.enqueue("f")
        repo.in_process("drain")
        repo.in_process("clean", "--days", "0")
        assert repo.show("page") == page("parent", middle, "main")


def test_a_name_that_is_used_again_takes_nothing_off_the_target_unless_you_undo(repo):
    repo.git("branch", "start")
    repo.enqueue(repo.branch("f", {"first": ""}))
    repo.in_process("drain")
    repo.git("branch", "-D", "f")
    repo.branch("f", {"second": ""}, start="start")
    warning = repo.conductor("enqueue", "f").stdout
    commands = re.findall("`conductor (.*?)`", warning)
    assert repo.tickets()["f"]["head"] == repo.git("rev-parse", "f")
    for command in commands:
        repo.conductor(*command.split())
    assert "warning" not in repo.conductor("enqueue", "f").stdout
    repo.conductor("drain")
    assert files_of(repo) == {"second"}


@pytest.mark.parametrize("has_drained", [False, True])
def test_what_was_moved_from_a_landed_branch_to_another_stays(repo, has_drained):
    repo.git("branch", "start")
    repo.enqueue(repo.branch("f", {"f": "", "moved": "text\n"}))
    repo.in_process("drain")
    amend(repo, "f", {"moved": None})
    repo.enqueue(repo.branch("g", {"moved": "text\n"}, start="start"))
    if has_drained:
        repo.in_process("drain")
    repo.enqueue("f")
    repo.in_process("drain")
    assert files_of(repo) == {"f", "moved"}


def test_an_amend_keeps_what_a_ticket_that_this_clone_lacks_may_count_on(repo):
    origin = repo.at(repo.outside / "origin")
    colleague = repo.at(repo.outside / "colleague")
    repo.git("clone", "-q", "--bare", ".", origin.path)
    repo.git("clone", "-q", origin.path, colleague.path)
    repo.git("remote", "add", "origin", origin.path)
    repo.enqueue(repo.branch("f", {"f": "", "shared": "text\n"}), "--remote", "origin")
    colleague.enqueue(colleague.branch("g", {"shared": "text\n"}), "--remote", "origin")
    colleague.conductor("drain", "--remote", "origin")
    amend(repo, "f", {"shared": None})
    assert "warning" in repo.conductor("enqueue", "f", "--remote", "origin").stdout
    colleague.conductor("drain", "--remote", "origin")
    assert files_of(origin) == {"f", "shared"}


def test_an_amend_lands_though_a_child_has_edited_the_same_file(repo):
    page = "{}\n\n\n\n{}\n"
    repo.branch("f", {"f": page.format("debug", "end")})
    repo.branch("child", {"f": page.format("debug", "more")}, start="f")
    repo.enqueue("f", "child")
    repo.in_process("drain")
    amend(repo, "f", {"f": page.format("", "end")})
    repo.enqueue("f")
    repo.in_process("drain")
    assert repo.show("f") == page.format("", "more")


def test_a_parents_amend_does_not_land_inside_its_landed_child(repo):
    stack(repo)
    repo.enqueue("parent", "child")
    repo.in_process("drain")
    before = repo.git("rev-parse", "parent")
    amend(repo, "parent", {"debug": None, "unwanted": ""})
    repo.git("rebase", "-q", "--onto", "parent", before, "child")
    repo.git("switch", "-q", "main")
    repo.enqueue("parent", "child")
    repo.in_process("discard", "parent")
    repo.conductor("drain", code=1)
    assert files_of(repo) == {"p", "debug", "c"}


def test_a_stack_that_was_cut_from_one_branch_lands_without_its_top(repo):
    repo.branch("all", {"x": ""}, {"y": ""}, {"z": ""})
    repo.git("branch", "start", "all~")
    repo.enqueue("all", "start")
    repo.conductor("discard", "all")
    repo.conductor("drain")
    assert files_of(repo) == {"x", "y"}


def test_a_child_lands_on_a_parent_whose_commits_were_made_one(repo):
    repo.enqueue(repo.branch("parent", {"p": "1"}, {"p": "2"}))
    repo.branch("child", {"c": ""}, start="parent")
    arguments = ["commit-tree", "-p", "main", "-m", "As one", "parent^{tree}"]
    as_one = repo.call("git", *arguments, env={"GIT_AUTHOR_DATE": "2001-02-03T04:05:06Z"})
    repo.git("branch", "-f", "parent", as_one.stdout.strip())
    repo.enqueue("parent", "child")
    repo.conductor("drain")
    assert repo.subjects() == ["As one", "child"]


def test_a_parent_that_was_reset_away_does_not_come_back_inside_its_child(repo):
    stack(repo)
    repo.enqueue("parent")
    repo.in_process("drain")
    repo.git("reset", "--hard", "HEAD~")
    repo.enqueue("child")
    assert "no longer on main" in repo.conductor("drain", code=1).stdout
    assert files_of(repo) == set()


def test_a_reverted_branch_is_not_taken_for_squashed_when_its_lines_appear_elsewhere(repo):
    repo.commit({"f": "top\n1\n2\n3\n4\n"})
    repo.enqueue(repo.branch("work", {"f": "top\n}\n1\n2\n3\n4\n", "a": ""}, {"b": ""}))
    repo.in_process("drain")
    repo.git("revert", "--no-edit", "HEAD", "HEAD~")
    repo.commit({"f": "top\n1\n2\n3\n4\n}\n"})
    repo.enqueue("work")
    repo.conductor("drain")
    assert files_of(repo) == {"a", "b", "f"} and repo.show("f").count("}") == 2


def test_clean_remembers_a_parent_for_as_long_as_a_branch_holds_its_commits(repo):
    stack(repo)
    repo.enqueue("parent")
    repo.commit({"p": "conflicting\n"})
    repo.conductor("drain", code=1)
    repo.in_process("discard", "parent")
    repo.git("branch", "-D", "parent")
    repo.git("revert", "--no-edit", "HEAD")
    repo.run(job("later"))
    repo.conductor("clean", "--days", "0")
    repo.enqueue("child")
    repo.conductor("drain", code=1)
    assert repo.show("debug") is None

    repo.in_process("discard", "child")
    repo.git("branch", "-D", "child")
    repo.conductor("clean", "--days", "0")
    assert [path.name[:5] for path in repo.path.glob(".git/conductor/queue/closed/*")] == ["later"]
