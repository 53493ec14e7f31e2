"""The code that both the coordinator and the workers run, and that must be the same on both."""

from conductor.text import listing
from conductor_workers.remote import build

PATTERNS = (
    "conductor_workers/**/*.py",
    "conductor_queue/**/*.py",
    # A worker screens its work for secrets with these.
    "conductor/__init__.py",
    "conductor/errors.py",
    "conductor/text.py",
    "conductor/git/*.py",
    "conductor/landing/__init__.py",
    "conductor/landing/screening/__init__.py",
    "conductor/landing/screening/secrets.py",
)
REMEDY = "install the coordinator's build there, and restart the worker"

# Read on import, so that an upgrade during a run is not taken for the code that is running.
OWN_DIGESTS = build.first_digests(PATTERNS)


def describe_difference(digests: build.Digests) -> str | None:
    """Say how a worker's code differs from this process's. None if it is the same."""
    paths = sorted(OWN_DIGESTS.keys() | digests.keys())
    different = [path for path in paths if OWN_DIGESTS.get(path) != digests.get(path)]
    if not different:
        return None
    files = listing(different, most=3)
    return f"it has another build of conductor, which differs in {files}; {REMEDY}"
