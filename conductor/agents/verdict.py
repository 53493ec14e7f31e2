"""The reviewer's ending."""

import re

from conductor_workers.agent import Reply

_VERDICT = re.compile(r"[\W_]*VERDICT[\W_]+(APPROVE|REVISE)D?[\W_]*", re.IGNORECASE)


def approves(reply: Reply) -> bool | None:
    """Read a reviewer's verdict. None where there is none that can be read."""
    lines = _lines(reply)
    if not reply.finished or not lines:
        return None
    verdict = _VERDICT.fullmatch(lines[-1])
    if verdict is None:
        return None
    return verdict[1].upper() == "APPROVE"


def findings_of(reply: Reply) -> str:
    """What a reviewer said before its verdict."""
    return "\n".join(_lines(reply)[:-1]) or "it gave no reason"


def _lines(reply: Reply) -> list[str]:
    return [line for line in reply.message.splitlines() if line.strip(" `")]
