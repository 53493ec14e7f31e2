"""Shell commands that stand in for workers and roles."""

import contextlib
import json
import os
import shlex
from pathlib import Path

KEEP_BOTH = "/^|||||||/,/^=======/d; /^<<<<<<< /d; /^>>>>>>> /d"
KEEP_TARGET = "/^|||||||/,/^>>>>>>> /d; /^<<<<<<< /d"
KEEP_TICKET = "/^<<<<<<< /,/^=======/d; /^>>>>>>> /d"


def resolver(edit=KEEP_BOTH):
    return f'git diff --name-only --diff-filter=U | while read -r f; do sed -i {shlex.quote(edit)} "$f"; done'


def architect(command=None):
    """Settings with a stand-in architect, which saves each brief and counts its calls in $OUT."""
    return {
        "agents": {
            "architect": {
                "command": f"cat >>$OUT/architect.brief; echo >>$OUT/architect; {command or resolver()}"
            }
        }
    }


def roles(**commands):
    """Settings with stand-in roles, each of which saves its briefs as $OUT/ROLE.N and can read N as $n."""
    counted = "echo >>$OUT/{0}; n=$(wc -l <$OUT/{0}); cat >$OUT/{0}.$n; {1}"
    return {
        "agents": {
            name: {"command": counted.format(name, command)} for name, command in commands.items()
        }
    }


def toml(settings):
    def value(item):
        if isinstance(item, dict):
            return (
                "{"
                + ", ".join(f"{json.dumps(key)} = {value(inner)}" for key, inner in item.items())
                + "}"
            )
        return json.dumps(item)

    return "".join(f"{key} = {value(item)}\n" for key, item in settings.items())


def configure(repo, **settings):
    repo.commit({"conductor.toml": toml(settings)}, "configure")


def job(id, command=None, after=(), **more):
    return {
        "id": id,
        "command": command or f"echo {id} >{id}.txt",
        "dependencies": list(after),
        **more,
    }


def task(id, after=(), **more):
    return {"id": id, "description": f"The task of {id}", "dependencies": list(after), **more}


def wait_for(name):
    return f"until [ -e $OUT/{name} ]; do sleep 0.02; done"


def landed(path):
    """Waits until main has the file."""
    return f"until git cat-file -e main:{path} 2>/dev/null; do sleep 0.02; done"


def calls(repo, name):
    path = repo.outside / name
    return len(path.read_text().splitlines()) if path.exists() else 0


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{int(pid)}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def assert_nothing_left(repo):
    assert repo.git("worktree", "list", "--porcelain").count("worktree ") == 1
    assert not list(repo.home.glob(".local/state/conductor/*/*"))
    assert not [
        name
        for _, _, names in os.walk(repo.path / ".git")
        for name in names
        if name.endswith(".lock")
    ]
