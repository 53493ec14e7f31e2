"""`kill_each_step.py REPOSITORY COPIES`: kill a drain at each of its steps in turn.

The first drain of copy N is killed just before its Nth side effect. The copy is then drained again,
and that drain's exit code is printed.
"""

import itertools
import os
import shutil
import signal
import sys

import conductor.commands.drain  # noqa: F401
import conductor_workers.local_workers  # noqa: F401
from conductor.cli import main
from conductor.config.settings import validate
from conductor_workers.runners import cli_runners

EFFECTS = {"subprocess.Popen", "os.rename", "os.remove"}


def drain(folder, fatal_step=None):
    child = os.fork()
    if child:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    signal.alarm(120)  # Ends a drain that hangs, and with it the parent's wait.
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


# Like the imports above, what these load on first use is then loaded once and not in every fork.
validate({}, "no settings")
cli_runners()
for step in itertools.count():
    copy = shutil.copytree(sys.argv[1], f"{sys.argv[2]}/{step}")
    if drain(copy, step) != -signal.SIGKILL:
        break
    print(drain(copy), flush=True)
