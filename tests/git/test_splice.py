import random

import pygit2
import pytest

from conductor.git.objects import Objects
from conductor.git.trees import merge_with_git, splice
from conductor_workers.git import Git

# Chosen to clash: files against folders, and names on either side of `/` in git's order.
NAMES = [b"x", b"x.c", b"x0", b"y", b"caf\xe9"]
EDITS = ["add", "add", "edit", "remove", "rename", "rename folder"]
MODES = [b"100644", b"100644", b"100755", b"120000"]


def mutated(chance, files, edits):
    files = dict(files)
    for _ in range(edits):
        path = tuple(chance.choices(NAMES, k=chance.randint(1, 3)))
        old = chance.choice(sorted(files)) if files else path
        added = {}
        match chance.choice(EDITS) if files else "add":
            case "add":
                added = {path: (chance.choice(MODES), b"%d\n" % chance.randrange(30) * 20)}
            case "edit":
                added = {old: (chance.choice(MODES), files[old][1] + b"more\n")}
            case "remove":
                del files[old]
            case "rename":
                added = {path: files.pop(old)}
            case "rename folder":
                added = {
                    (path[0], *name[1:]): files.pop(name)
                    for name in sorted(files)
                    if name[0] == old[0]
                }
        for new, entry in added.items():
            files = {
                name: kept
                for name, kept in files.items()
                if name[: len(new)] != new and new[: len(name)] != name
            }
            files[new] = entry
    return files


def write_tree(odb, files):
    entries = {}
    for name in {path[0] for path in files}:
        if (name,) in files:
            mode, content = files[name,]
            blob = odb.write(pygit2.GIT_OBJECT_BLOB, content)
            entries[name] = mode + b" " + name + b"\0" + blob.raw
        else:
            inside = {path[1:]: entry for path, entry in files.items() if path[0] == name}
            inner = write_tree(odb, inside)
            entries[name + b"/"] = b"40000 " + name + b"\0" + inner.raw
    return odb.write(pygit2.GIT_OBJECT_TREE, b"".join(entries[name] for name in sorted(entries)))


@pytest.mark.parametrize("seed", range(2))
def test_whenever_the_splice_answers_it_is_gits_own_merge(repo, seed):
    chance, git = random.Random(seed), Git(repo.path)
    objects, store = Objects(git, repo.path / ".git"), pygit2.Repository(repo.path)
    someone, spliced = pygit2.Signature("Test", "test@example.com"), 0
    for _ in range(300):
        base = mutated(chance, {}, 14)
        sides = [mutated(chance, base, chance.randint(1, 2)) for _ in range(2)]
        trees = [write_tree(store.odb, files) for files in (base, *sides)]
        tree = splice(objects, *map(str, trees))
        if tree:
            commits = [
                str(store.create_commit(None, someone, someone, "x", id, [])) for id in trees
            ]
            assert merge_with_git(objects, *commits) == (tree, None)
            listed = git.fields("diff-tree", "-r", "-z", "--name-only", str(trees[0]), tree)
            changed = [change.path for change in objects.changes(str(trees[0]), tree)]
            assert sorted(changed) == sorted(listed)
            spliced += 1
    assert 100 < spliced < 300
