"""conductor's commands as forks of this process, which spares each the start of Python."""

import atexit
import gc
import importlib
import multiprocessing
import os
import pkgutil
import sys

import conductor.commands
from conductor.cli import main
from conductor.config.settings import validate
from conductor_workers.runners import cli_runners

forking = multiprocessing.get_context("fork")


def import_conductor():
    """Load, once, what a command would load as it goes."""
    for name in ("conductor.cli.app", "conductor_workers.sandbox", "psutil"):
        importlib.import_module(name)
    for module in pkgutil.iter_modules(conductor.commands.__path__):
        importlib.import_module(f"conductor.commands.{module.name}")
    validate({}, "no settings")
    cli_runners()
    gc.freeze()


def start(project, arguments, output):
    """Start a command in the project. Its stdout goes to `output`, and its stderr to the log."""
    process = forking.Process(target=_command, args=[project, arguments, output])
    process.start()
    return process


def _command(project, arguments, output):
    os.chdir(project.checkout)
    os.environ.clear()
    os.environ.update(project.environment)
    appending = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(output, appending), 1)
    os.dup2(os.open(project.log, appending), 2)
    sys.argv = ["conductor", *arguments]
    try:
        main()
    finally:
        # multiprocessing ends a fork without them.
        atexit._run_exitfuncs()
