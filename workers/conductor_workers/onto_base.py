"""Putting work back on the commit that its job was given, if the job has left that commit.

The difference between the two would undo whatever the job's own starting point lacks.
"""

from conductor_workers.git import NO_HOOKS, Git
from conductor_workers.own_git import history
from conductor_workers.slots import Slot, saving


class NotOnBase(Exception):
    pass


def take_back_amend(slot: Slot, head: str) -> bool:
    """If the worker amended its base, put HEAD back there: what it means is the difference."""
    git = slot.git
    base = slot.record.start
    amendments = history.amendments_of(slot.own_git, base)
    if not any(git.is_ancestor(amendment, head) for amendment in amendments):
        return False
    saving.keep(slot, "-amended", head)
    replace_head(git, base)
    return True


def earlier_work_left_behind(slot: Slot, head: str) -> str | None:
    """The earlier attempt's work that the job was given, if a checkout has dropped it."""
    git = slot.git
    given = history.first_head(slot.own_git, slot.record.commit)
    if given == slot.record.start or git.is_ancestor(given, head):
        return None
    return given if history.went_behind(slot.own_git, git, given, by="checkout") else None


def move_onto(slot: Slot, base: str, head: str) -> str:
    """Pick the job's own commits onto `base`, and return the new head. Raises NotOnBase."""
    git = slot.git
    if git.maybe("merge-base", base, head) is None:
        raise NotOnBase(f"its work shares no history with the target; it must build on {base}")
    if history.went_behind(slot.own_git, git, slot.record.start, by="reset"):
        return _difference_after_reset(slot, head)
    if history.own_commits(slot.own_git, git, [head, f"^{base}"], "--merges"):
        raise NotOnBase(f"it made a merge on another commit; its work must build on {base}")

    # `--cherry-pick` leaves out the copies that a rebase has made of the target's commits.
    options = ["--reverse", "--topo-order", "--cherry-pick", "--right-only"]
    commits = history.own_commits(slot.own_git, git, [f"{base}...{head}"], *options)
    if not commits and not git.is_ancestor(head, base):
        raise NotOnBase(describe_borrowed_head(head))
    replace_head(git, base)
    git(*NO_HOOKS, "reset", "-q", "--hard")
    picking = ["cherry-pick", "--no-gpg-sign", "--keep-redundant-commits", "--allow-empty-message"]
    if commits and git.maybe(*NO_HOOKS, "-c", "rerere.enabled=false", *picking, *commits) is None:
        git.maybe(*NO_HOOKS, "cherry-pick", "--quit")
        replace_head(git, head)
        git(*NO_HOOKS, "reset", "-q", "--hard")
        raise NotOnBase(
            f"it worked on another commit, and its change conflicts with the one that it was "
            f"given; its work must build on {base}"
        )
    saving.keep(slot, "-before-rebase", head)
    return git("rev-parse", "HEAD")


def describe_borrowed_head(head: str) -> str:
    return f"it only went to the commit {head[:10]}, which it did not make; to land that, merge it"


def replace_head(git: Git, commit: str) -> None:
    git("update-ref", "-m", history.REPLACED, "--no-deref", "HEAD", commit)


def _difference_after_reset(slot: Slot, head: str) -> str:
    """Accept a reset only if the files still hold all that it took back, as after `--soft`.

    Otherwise nothing tells whether the worker meant to drop the target's work.
    """
    git = slot.git
    base = slot.record.start
    tree = git("rev-parse", f"{head}^{{tree}}")
    is_all_its_own = set(history.own_commits(slot.own_git, git, [head, f"^{base}"])) == set(
        git("rev-list", head, f"^{base}").split()
    )
    if not is_all_its_own or git.maybe("merge-tree", "--write-tree", base, head) != tree:
        raise NotOnBase(
            f"it rewrote commits that the target already has; its work must build on {base}"
        )
    message = git.raw("log", "-1", "--no-show-signature", "--format=%B", head)
    commit = git("commit-tree", "-p", base, tree, stdin=message)
    saving.keep(slot, "-amended", head)
    replace_head(git, commit)
    return commit
