"""What a job on this machine has changed so far, in a form that may leave the machine."""

import re

from conductor_workers import secret_text, slots
from conductor_workers.remote import clone
from conductor_workers.remote.blanking import machines_blanker
from conductor_workers.remote.clone import Origin

_START_OF_A_FILE = re.compile(r"^(?=diff --git )", re.MULTILINE)
_MARK_OF_A_LINE = re.compile(r"^[-+ ]", re.MULTILINE)


def patch_so_far(origin: Origin, ref: str, base: str) -> tuple[str, str] | None:
    """Return the commit that the patch applies to, and the patch. None if the job is not here."""
    pool = clone.slot_pool(origin)
    changes = slots.changes_so_far(pool, ref)
    if changes:
        return changes.base, _without_secrets(changes.patch)
    # While `verify` runs, the work is committed and has not been pushed yet.
    head = pool.git.commit_at(ref)
    if head is None:
        return None
    patch = pool.git.raw("diff-tree", "-p", "-M", base, head, "--")
    return base, _without_secrets(patch.decode(errors="replace"))


def _without_secrets(patch: str) -> str:
    """Leave out environment files and files with a private key, and blank out values and tokens.

    It is the patch that is searched, because the job may have changed its files again by now.
    """
    files = map(_one_file_without_secrets, _START_OF_A_FILE.split(patch))
    return machines_blanker().text("".join(files))


def _one_file_without_secrets(patch: str) -> str:
    heading = patch.partition("\n")[0]
    # The heading ends with the file's new path, which git may have put in quotes.
    if secret_text.is_environment_file(heading.removesuffix('"')):
        return f"{heading}\nNot shown: an environment file stays on its machine.\n"
    if secret_text.private_keys(_MARK_OF_A_LINE.sub("", patch).encode()):
        return f"{heading}\nNot shown: a private key stays on its machine.\n"
    return patch
