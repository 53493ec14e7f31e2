"""Branches that are enqueued again after an earlier form of them has landed.

Picked as it is, such a branch would leave on the target what its amend took out. So its ticket is
rewritten as if the amend had been a further commit on the form that landed.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

from conductor.git.history import History, history_since
from conductor.git.objects import Objects
from conductor.git.span import span
from conductor.git.trees import merge_with_git
from conductor.state.status import QueueEntry
from conductor_queue.ticket import Ticket, branch_key, is_commit


@dataclass(frozen=True)
class EarlierForm:
    ticket: Ticket
    commit: str
    """Where it landed."""


class Amendments:
    def __init__(self, objects: Objects, entries: list[QueueEntry], tip: str) -> None:
        """`entries` are the target's tickets, with the closed ones and those about to be queued."""
        self._objects = objects
        self._tip = tip
        self._entries = entries
        self._branch_by_source: dict[str, str | None] = {}
        self._landed_by_branch: dict[str, list[Ticket]] = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: entry.ticket.created):
            branch = branch_key(entry.ticket.id)
            self._branch_by_source[entry.ticket.source] = branch
            if branch and entry.outcome and entry.outcome.kind == "landed":
                self._landed_by_branch[branch].append(entry.ticket)

    def earlier_form(self, ticket: Ticket) -> EarlierForm | None:
        """The branch's last landing, unless the ticket continues it or starts after it."""
        landed = self._landed_by_branch.get(branch_key(ticket.id) or "")
        # One that was set aside has already been rewritten, or resolved.
        if not landed or ticket.head != ticket.source:
            return None
        git = self._objects.git
        commits = history_since(git, self._tip, [ticket.base]).sources
        standing = [each for each in landed if each.source in commits]
        if not standing or git.is_ancestor(standing[-1].source, ticket.source):
            return None
        return EarlierForm(standing[-1], commits[standing[-1].source])

    def on_top_of(self, earlier: Ticket, ticket: Ticket) -> Ticket | None:
        """Rewrite the ticket. None unless git shows that each landed commit was kept or amended.

        A commit that is gone may have moved to another branch, or the branch's name may have been
        used again for other work. Neither should take anything off the target.
        """
        objects = self._objects
        if objects.git.commit_at(earlier.source) is None:
            return None
        old = span(objects, ticket.base, earlier.source, self._tip)
        new = span(objects, ticket.base, ticket.source, self._tip)
        if old.has_merges or new.has_merges or old.base != new.base:
            return None
        if len(new.commits) < len(old.commits):
            return None
        pairs = zip(old.commits, new.commits, strict=False)
        rewritten = [(before, after) for before, after in pairs if before != after]
        if not rewritten or not all(_is_amended(objects, *pair) for pair in rewritten):
            return None
        if self._any_is_of_another_branch(ticket, set(old.commits) ^ set(new.commits)):
            # That change has a ticket of its own, and must not land inside this one.
            return None
        if self._may_take_back_other_work(earlier, ticket) or self._was_split(earlier, ticket):
            return None

        # An amend rewrites all the commits after it, so the first is the one that it was made to.
        first = objects.commit(rewritten[0][1])
        last = objects.commit(rewritten[-1][1])
        amendment = replace(first, tree=last.tree, parents=(earlier.source,))
        head = objects.write_commit(amendment, sign=False)
        for added in new.commits[len(old.commits) :]:
            head = objects.write_commit(replace(objects.commit(added), parents=(head,)), sign=False)
        return replace(ticket, head=head)

    def _any_is_of_another_branch(self, ticket: Ticket, commits: set[str]) -> bool:
        branch = branch_key(ticket.id)
        return any(self._branch_by_source.get(commit, branch) != branch for commit in commits)

    def _may_take_back_other_work(self, earlier: Ticket, ticket: Ticket) -> bool:
        """Whether, in the amended files, the target already had part of what the branch landed.

        The amend may have dropped that part for this very reason. It is not the branch's to remove.
        """
        objects = self._objects
        amended = _paths_between(objects, earlier.source, ticket.source)
        history = history_since(objects.git, self._tip, [ticket.base])
        previous_source = None
        for source, first_commit in _landings_of_branch(history, ticket):
            if not is_commit(source) or objects.git.commit_at(source) is None:
                return True
            target_before = objects.commit(first_commit).parents[0]
            start = previous_source or self._start_of(source, ticket.base, target_before)
            is_touched = bool(amended & _paths_between(objects, start, target_before))
            if is_touched and amended & _files_with_part_of(objects, start, source, target_before):
                return True
            previous_source = source
        return False

    def _was_split(self, earlier: Ticket, ticket: Ticket) -> bool:
        """Whether a later ticket may have part of what landed, and needs it to stay."""
        objects = self._objects
        amended = _paths_between(objects, earlier.source, ticket.source)
        branch = branch_key(ticket.id)
        own_sources = {each.source for each in self._landed_by_branch[branch or ""]}
        for entry in self._entries:
            other = entry.ticket
            if other.created < earlier.created or branch_key(other.id) == branch:
                continue
            if entry.outcome and entry.outcome.kind in ("discarded", "superseded"):
                continue
            if objects.git.commit_at(other.head) is None:
                # A remote deletes the commits of a closed ticket, so what it had is unknown.
                return True
            start = span(objects, other.base, other.head, other.base, own_sources).base
            if amended.isdisjoint(_paths_between(objects, start, other.head)):
                continue
            if amended & _files_with_part_of(objects, start, other.head, earlier.source):
                return True
        return False

    def _start_of(self, source: str, base: str, tip: str) -> str:
        """Where a branch's own commits began, when the target was at `tip`."""
        git = self._objects.git
        landed = history_since(git, tip, [base]).landed_commits(git, tip)
        return span(self._objects, base, source, tip, landed).base


def _files_with_part_of(objects: Objects, start: str, head: str, commit: str) -> set[str]:
    """The files in which `commit` may have part of the change from `start` to `head`."""
    # Reverting a change does nothing to a commit that has none of it.
    reverted, _ = merge_with_git(objects, head, commit, start)
    return {file.path for file in objects.changes(objects.commit(commit).tree, reverted)}


def _landings_of_branch(history: History, ticket: Ticket) -> list[tuple[str, str]]:
    """The source and the first commit of each landing that stands, oldest first."""
    landings = []
    for record in reversed(history.standing):
        if record.tickets and branch_key(record.tickets[-1]) == branch_key(ticket.id):
            first_commit = history.standing_commits(record.tickets[-1])[-1]
            landings.append((record.sources[-1], first_commit))
    # Each commit of a landing has a record.
    return list(dict.fromkeys(landings))


def _is_amended(objects: Objects, before: str, after: str) -> bool:
    # An author's line has the time too, which an amend and a rebase keep.
    if objects.commit(before).author != objects.commit(after).author:
        return False
    # But a script can make two commits in one second, or give them all one date.
    return bool(_paths(objects, before) & _paths(objects, after))


def _paths(objects: Objects, commit: str) -> set[str]:
    return _paths_between(objects, objects.commit(commit).parents[0], commit)


def _paths_between(objects: Objects, old: str, new: str) -> set[str]:
    return {file.path for file in objects.changes_between(old, new)}
