"""What an agent may have done to get a pass that its work does not deserve.

These checks read text, and know nothing of what the task asked for. So the reviewer rules on them.
"""

from collections.abc import Iterable

from conductor.git.objects import Objects
from conductor.landing.screening.changed_checks import changed_checks
from conductor.landing.screening.weakened_tests import weakened_tests

MOST_CONCERNS = 30


def concerns(objects: Objects, base: str, head: str, commands: Iterable[str]) -> list[str]:
    """`commands` are the gates and `verify`."""
    changes = objects.changes_between(base, head)
    found = weakened_tests(objects, changes) + changed_checks(objects, base, changes, commands)
    if len(found) > MOST_CONCERNS:
        found[MOST_CONCERNS:] = [f"there are {len(found) - MOST_CONCERNS} more of the kind"]
    return found
