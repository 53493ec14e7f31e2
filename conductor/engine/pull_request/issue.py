"""An issue as a run's goal."""

from dataclasses import dataclass

from conductor import forge
from conductor.config.resolver import resolve
from conductor.engine.pull_request.link import Link, files_of_base
from conductor.engine.pull_request.trust import stranger_in, trust_on
from conductor.errors import ConductorError
from conductor.state.run import Destination
from conductor.text import listing, plural, unique


@dataclass(frozen=True)
class IssueGoal:
    text: str
    remarks: list[str]
    """Where it comes from, and what is left out."""
    is_trusted: bool


def read_issue(link: Link, destination: Destination, number: int) -> IssueGoal:
    if link.host is None:
        hint = (
            'If it is GitHub, Gitea or Forgejo, set `forge = "github"` or `forge = "gitea"` in '
            "conductor.toml. Otherwise copy the issue into a file, and use --goal-file."
        )
        raise ConductorError(f"conductor cannot read the issues of {link.remote.name}", hint)
    issue = link.host.issue(number)
    settings = resolve(files_of_base(link.remote.repo, destination)).settings
    is_trusted = trust_on(link.host, settings.trusted_reviewers)
    writers = unique(filter(None, [issue.author, issue.editor]))
    untrusted = [name for name in writers if not is_trusted(name, name.endswith("[bot]"))]
    title = forge.without_invisible_characters(issue.title)
    parts = [title, forge.visible_text(issue.text, has_addresses=not untrusted)]
    strangers = []
    for comment in issue.comments:
        if comment.is_resolved:
            # A maintainer has hidden it.
            continue
        stranger = stranger_in(comment, is_trusted)
        if stranger is None:
            text = forge.visible_text(comment.text, has_addresses=True)
            parts.append(f"{comment.author} commented:\n{text}")
        else:
            strangers.append(stranger)

    remarks = [f"{issue.url}, by {issue.author}"]
    if len(writers) > 1:
        remarks.append(f"it was last edited by {issue.editor}")
    for name in untrusted:
        remarks.append(f"{name} is not a trusted person, and agents get their text")
    if not issue.is_open:
        remarks.append("it is closed")
    if strangers:
        count = plural(len(strangers), "comment")
        remarks.append(
            f"left out, as not by a trusted person: {count} by {listing(unique(strangers))}"
        )
    goal = link.without_token("\n\n".join(filter(None, parts)))
    return IssueGoal(goal, remarks, is_trusted=not untrusted)
