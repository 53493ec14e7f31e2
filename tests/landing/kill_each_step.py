"""`kill_each_step.py REPOSITORY COPIES`: drains copies of a repository, killing the first drain of copy N just before
its Nth side effect, and then draining again. Prints each second drain's exit code."""

import itertools
import os
import shutil
import signal
import sys

import conductor.cli.app  # Imported once, before the forks.
import conductor.commands.drain  # noqa: F401
from conductor.cli import main

EFFECTS = {"subprocess.Popen", "os.rename", "os.remove"}


def drain(folder, fatal_step=None):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    steps = itertools.count()

    def hook(event, arguments):
        if event in EFFECTS and next(steps) == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)

    os.chdir(folder)
    os.dup2(2, 1)
    sys.argv = ["conductor", "drain", "--quiet"]
    sys.addaudithook(hook)
    try:
        sys.exit(main())
    except SystemExit as leaving:
        sys.stdout.flush()
        os._exit(leaving.code or 0)


for step in itertools.count():
    copy = shutil.copytree(sys.argv[1], f"{sys.argv[2]}/{step}")
    if drain(copy, step) != -signal.SIGKILL:
        break
    print(drain(copy), flush=True)
