"""The names of the refs that keep the commits which a job made, and which are not in its work.

Each is the name of the job's own ref, then one of these labels, then the commit's id.
"""

ASIDE = "-aside-"
"""Left on a branch, under a tag or in the stash, or left behind by a checkout."""
DRAFT = "-draft-"
"""Amended, rebased or reset away."""

IGNORED = "-ignored"
"""Not a job's commit, and with no id after it: conductor's, of the new files that git ignores."""
BORROWED_START = "-start"
"""Nor this: another branch's, on which the work was built."""


def side_label(ref: str) -> str | None:
    name = ref.rpartition("/")[2]
    return next((label for label in (ASIDE, DRAFT, IGNORED) if label in name), None)
