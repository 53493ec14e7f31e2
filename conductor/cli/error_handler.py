"""How an error ends a command. An expected one is a message; any other is a crash, with a log."""

import contextlib
import errno
import signal
import sys
from collections.abc import Iterator

from conductor.errors import ConductorError, first_error
from conductor.text import one_line
from conductor.views.terminal import say
from conductor_queue.files import Damaged, NewerFormat
from conductor_workers.agent import Unusable
from conductor_workers.git import GitError

BAD_INPUT = (NewerFormat, Damaged, Unusable)
EXPECTED = (ConductorError, GitError, OSError, *BAD_INPUT)
DISK_IS_FULL = "Nothing is lost. Free some space, then `conductor resume` or `conductor drain`."


@contextlib.contextmanager
def handling_errors() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        _, unexpected = ExceptionGroup("", [error]).split(EXPECTED)
        if unexpected:
            sys.exit(_report_crash(error, first_error(unexpected)))
        sys.exit(_report_expected(first_error(error)))


def _report_expected(error: BaseException) -> int:
    """Print the message, and return the exit code."""
    say(f"conductor: {error}", stderr=True)
    if isinstance(error, ConductorError):
        if error.hint:
            say(error.hint, stderr=True)
        return error.code
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        say(DISK_IS_FULL, stderr=True)
    return 2 if isinstance(error, BAD_INPUT) else 1


def _report_crash(error: Exception, cause: BaseException) -> int:
    from conductor.state.crash_log import describe_crash, write_crash_log

    headline = one_line(f"conductor: internal error: {type(cause).__name__}: {cause}")
    details = describe_crash(error)
    try:
        say(f"{headline} (details in {write_crash_log(details)})", stderr=True)
    except OSError:
        # With nowhere to keep the details, they must be shown.
        say(f"{details}\n{headline}", stderr=True)
    return 1
