from pathlib import Path

import pytest

from sealed import until
from stubs import KEEP_TARGET, KEEP_TICKET, architect, calls, configure, job, resolver, wait_for

LINES = [f"line {number}\n" for number in range(20)]


def text(**changes):
    return "".join(changes.get(f"at{number}", line) for number, line in enumerate(LINES))


def clash(repo, ours, theirs, command, base=None, code=1, **settings):
    """Lands `ours`, and drains `theirs` behind it."""
    repo.commit(base or {"f": text(), "other": "other\n"})
    configure(repo, **architect(command), **settings)
    repo.enqueue(repo.branch("ours", ours), repo.branch("theirs", theirs))
    return repo.conductor("drain", code=code)


def test_five_workstreams_that_append_to_one_file_all_land(repo):
    together = "echo >>$OUT/up; until [ $(wc -l <$OUT/up) = 5 ]; do sleep 0.02; done"
    workstreams = [
        job(f"w{n}", f"{together}; echo w{n} >>README", description=f"Purpose {n}")
        for n in range(5)
    ]
    repo.run(*workstreams, **architect(), gates=["! grep '<<<' README"])
    assert sorted(repo.show("README").split()) == ["hello", "w0", "w1", "w2", "w3", "w4"]
    assert calls(repo, "architect") == 4
    first = (repo.outside / "architect.brief").read_text().split("## Task")[1]
    assert first.count("Purpose ") == 2 and "README" in first


ADDED = {"f": text(at5="line 5\nours\n")}, {"f": text(at5="line 5\ntheirs\n", at15="far away\n")}


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("true", "markers remain"),
        ("git add -A", "markers remain"),
        ("git add -A; git commit -qm done", "markers remain"),
        (f"{resolver()}; echo '<<<<<<< HEAD' >>other", "adds conflict markers to other"),
        (f"{resolver()}; exit 1", "exit"),
    ],
)
def test_a_bad_resolution_is_refused_twice_and_the_ticket_held(repo, command, why):
    assert why in clash(repo, *ADDED, command).stdout
    assert repo.show("f") == ADDED[0]["f"]
    assert ADDED[1]["f"] in repo.kept("f")
    assert why in (repo.outside / "architect.brief").read_text()
    repo.conductor("drain", "--quiet")
    assert calls(repo, "architect") == 2


@pytest.mark.parametrize(
    ("command", "why"),
    [
        (resolver(KEEP_TARGET), "drops the ticket's lines"),
        (resolver(KEEP_TICKET), "drops the target's lines"),
        ("git reset -q --hard", "drops the ticket's whole change"),
        (f"{resolver()}; sed -i /line.18/d f", "that had merged cleanly"),
        (f"{resolver()}; echo fixed >other", "changes other"),
        (f"{resolver()}; touch new", "adds new"),
    ],
)
def test_with_no_reviewer_a_resolution_with_a_concern_is_held(repo, command, why):
    assert why in clash(repo, *ADDED, command).stdout
    assert repo.show("f") == ADDED[0]["f"] and ADDED[1]["f"] in repo.kept("f")
    assert calls(repo, "architect") == 1


def test_a_held_conflict_fails_the_run(repo):
    both = f"touch $OUT/$CONDUCTOR_WORKSTREAM; {wait_for('a')}; {wait_for('b')}; "
    both += "echo $CONDUCTOR_WORKSTREAM >>README"
    done = repo.run(job("a", both), job("b", both), **architect("true"), code=1)
    assert sorted(repo.states().values()) == ["held", "landed"]
    assert "conductor resolve" in done.stdout


def test_a_refusal_is_mended_at_the_second_try_and_the_resolution_is_gated(repo):
    second_time = f"[ $CONDUCTOR_ATTEMPT = 1 ] || {{ {resolver()}; }}"
    clash(repo, *ADDED, second_time, gates=["! { grep ours f && grep theirs f; }"])
    assert (calls(repo, "architect"), repo.show("f")) == (2, ADDED[0]["f"])
    assert text(at5="line 5\nours\ntheirs\n", at15="far away\n") in repo.kept("f")


def test_bringing_back_what_the_target_removed_is_held(repo):
    ours = {"f": text(at5="ours\n", at15="")}
    done = clash(repo, ours, {"f": text(at5="theirs\n")}, "git checkout --theirs f")
    assert "brings back" in done.stdout


def test_two_added_imports_may_be_joined_and_a_headings_underline_is_no_marker(repo):
    page = "Title\n=======\n{}end\n"
    joined = page.format("import a, b\nChanges\n=======\n")
    sides = [{"f.rst": page.format(f"import {name}\n")} for name in "ab"]
    clash(repo, *sides, f"printf '{joined}' >f.rst", base={"f.rst": page.format("")}, code=0)
    assert repo.show("f.rst") == joined


@pytest.mark.parametrize(
    ("ours", "theirs", "command", "result"),
    [
        ({"f": None}, {"f": "edited\n"}, "true", None),
        ({"f": None}, {"f": "edited\n"}, "git add f", "edited\n"),
        ({"f": b"\0ours"}, {"f": b"\0theirs", "g": "g"}, "true", None),
        ({"f": b"\0ours"}, {"f": b"\0theirs"}, "git checkout --theirs f", "\0theirs"),
    ],
)
def test_a_conflict_without_markers_must_be_decided(repo, ours, theirs, command, result):
    done = clash(repo, ours, theirs, command)
    if result:
        assert "takes the ticket's side of f" in done.stdout
        repo.conductor("approve", "theirs")
        repo.conductor("drain")
        assert repo.show("f") == result
    else:
        assert "has no markers" in done.stdout


def test_without_an_architect_it_is_held_until_a_drain_has_one(repo):
    assert "cannot run" in clash(repo, *ADDED, "mend").stdout
    repo.script("mend", resolver())
    repo.conductor("drain")
    assert "ours\ntheirs\n" in repo.show("f")


def test_a_second_drain_leaves_a_resolution_alone(repo):
    configure(repo, **architect(f"{wait_for('go')}; {resolver()}"))
    repo.enqueue(*(repo.branch(name, {"README": f"hello\n{name}\n"}) for name in "ab"))
    first = repo.start("drain")
    until(lambda: calls(repo, "architect"))
    repo.enqueue(repo.branch("c", {"c": "c"}))
    assert repo.conductor("drain", "--quiet").text == ""
    until(lambda: repo.show("c"))  # Either drain may land it.
    (repo.outside / "go").touch()
    assert first.wait(60) == 0
    assert (repo.show("README"), calls(repo, "architect")) == ("hello\na\nb\n", 1)


def test_a_person_resolves_a_held_conflict(repo):
    clash(repo, *ADDED, "true")
    side = repo.at(repo.path / repo.conductor("resolve", "theirs").stdout.splitlines()[0])
    assert "|||||||" in (side.path / "f").read_text()
    assert "markers remain" in repo.conductor("resolve", "theirs", "--continue", code=1).stderr
    repo.conductor("clean")
    side.write({"f": "by hand\n"})
    side.conductor("resolve", "theirs", "--continue")
    repo.conductor("drain")
    assert repo.show("f") == "by hand\n"
    assert not side.path.exists()


def test_merge_drivers_are_the_targets_and_not_the_checkouts(repo):
    repo.write({"tools/join": "#!/bin/sh\nsort -u $1 $2 -o $1\n"})
    (repo.path / "tools/join").chmod(0o755)
    repo.git("add", "tools")
    attributes = "log merge=union\nlist merge=join\n"
    repo.commit({".gitattributes": attributes, "log": "", "list": "", "plain": ""})
    repo.git("config", "merge.join.driver", "./tools/join %A %B")
    branches = [repo.branch(name, {"log": f"{name}\n", "list": f"{name}\n"}) for name in "ba"]
    branches += [repo.branch(name, {"plain": f"{name}\n"}) for name in "cd"]
    repo.write({".gitattributes": "plain merge=union\n"})
    repo.enqueue(*branches)
    assert "conflicts with main in plain" in repo.conductor("drain", code=1).stdout
    assert (repo.show("log"), repo.show("list"), repo.show("plain")) == ("b\na\n", "a\nb\n", "c\n")


@pytest.mark.parametrize("is_git_new", [False, True])
def test_a_merge_driver_has_all_of_the_targets_files(repo, is_git_new):
    if is_git_new:
        repo.use_new_git((2, 45))
    driver = ". tools/library; pwd >>$OUT/folders; test ! -e dropping && touch dropping && join $*"
    library = 'join() { sort -u $(cat config/order) "$1" "$2" -o "$1"; }'
    files = {"tools/driver": driver, "tools/library": library, "config/order": "-r"}
    repo.commit({**files, "lists/.gitattributes": "all merge=join\n", "lists/all": ""})
    repo.git("config", "merge.join.driver", "sh tools/driver %A %B")
    repo.enqueue(*[repo.branch(name, {"lists/all": f"{name}\n"}) for name in "bac"])
    repo.write({"config/order": "--not-committed"})
    repo.conductor("drain")
    assert repo.show("lists/all") == "c\nb\na\n"
    first, second = (repo.outside / "folders").read_text().splitlines()
    assert first == second and not Path(first).exists()
    assert repo.git("status", "--porcelain") == " M config/order"


def test_the_target_is_not_checked_out_for_a_merge_that_calls_no_script(repo):
    attributes = "unused merge=join\nkept merge=ours\nwatched filter=watch\n"
    repo.commit({".gitattributes": attributes, "watched": "x", "f": text(), "kept": ""})
    first = repo.branch("a", {"f": text(at1="a\n"), "kept": "a"})
    second = repo.branch("b", {"f": text(at15="b\n"), "kept": "b"})
    repo.git("config", "merge.join.driver", "./join %A %B")
    repo.git("config", "merge.ours.driver", "true")
    repo.git("config", "filter.watch.smudge", "touch $OUT/checked-out; cat")
    repo.enqueue(first, second)
    repo.conductor("drain")
    assert (repo.show("f"), repo.show("kept")) == (text(at1="a\n", at15="b\n"), "a")
    assert not (repo.outside / "checked-out").exists()


@pytest.mark.parametrize("padding", ["", "\n" * 9], ids=["in conflict", "merges cleanly"])
def test_a_lock_file_is_rebuilt_and_not_merged(repo, padding):
    repo.commit({"deps/m": "", "all.lock": f"m\n{padding}"})
    configure(repo, regenerate={"*.lock": "ls deps >all.lock; touch droppings"})
    sides = {"a": f"a\nm\n{padding}", "z": "z\nm\n" if not padding else f"m\n{padding}z\n"}
    for name, lock in sides.items():
        repo.branch(name, {f"deps/{name}": "", "all.lock": lock})
    repo.enqueue(*sides)
    repo.conductor("drain")
    assert (repo.show("all.lock"), repo.show("droppings")) == ("a\nm\nz\n", None)


def test_a_file_that_met_a_folder_does_not_land_under_gits_name_for_it(repo):
    assert "name of its own" in clash(repo, {"x": "file"}, {"x/y": "inside"}, "git add -A").stdout


def test_edits_by_hand_are_kept_when_the_architect_gets_there_first(repo):
    clash(repo, *ADDED, f"test -e $OUT/able && {resolver()}")
    side = repo.at(repo.path / repo.conductor("resolve", "theirs").stdout.splitlines()[0])
    side.write({"f": "by hand\n"})
    (repo.outside / "able").touch()
    repo.conductor("retry", "theirs")
    repo.conductor("clean")
    assert not side.path.exists() and repo.kept("f") == {"by hand\n"}
