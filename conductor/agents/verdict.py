"""The reviewer's ending."""

import re

from conductor_workers.agent import Reply
from conductor_workers.report import read_report

_APPROVAL = re.compile(r"[\W_]*VERDICT[\W_]+APPROVED?[\W_]*", re.IGNORECASE)
_OBJECTION = re.compile(r"[^\w>\"']*_*VERDICT[\W_]+REVISED?(?![^\W_])[\W_]*(.*)", re.IGNORECASE)


def approves(reply: Reply) -> bool | None:
    """Read a reviewer's verdict. None where there is none that can be read.

    An approval must be its last word. Short of that, an objection counts wherever it stands.
    """
    lines = _lines(reply)
    if not reply.finished or not lines:
        return None
    if _APPROVAL.fullmatch(lines[-1]):
        return True
    return False if any(map(_OBJECTION.match, lines)) else None


def findings_of(reply: Reply) -> str:
    """What a reviewer said besides its verdict."""
    lines = []
    for line in reply.message.splitlines():
        objection = _OBJECTION.match(line)
        lines.append(objection[1] if objection else line)
    return "\n".join(lines).strip() or "it gave no reason"


def _lines(reply: Reply) -> list[str]:
    words = read_report(reply.message).words
    return [line for line in words.splitlines() if line.strip(" `")]
