"""How long a CLI is left to retry its provider.

Stopping a CLI loses its conversation, so it may wait for a short limit to lift.
"""

import math
import time

from conductor_workers.process.clock import AwakeClock
from conductor_workers.runners.diagnosis import QUOTA_SPENT, Diagnosis, mentions

PATIENCE = 75.0
"""Seconds that a CLI may stay quiet after an error of its provider."""
SHORT_PATIENCE = 8.0
"""The same, after an error that waiting will not fix."""
LONGEST_OUTAGE = 300.0
"""Seconds that a CLI may go on retrying. Codex retries a lost connection for ever."""


class Outage:
    """The time from a CLI's first error to its agent's next progress."""

    def __init__(self, clock: AwakeClock) -> None:
        self._clock = clock
        self._began = 0.0
        self._deadline = math.inf

    def is_too_long(self) -> bool:
        return self._clock.now() >= self._deadline

    def extend(self, diagnosis: Diagnosis, previous: Diagnosis | None) -> None:
        """Count an error. With no `previous` one, the outage begins here."""
        now = self._clock.now()
        if previous is None:
            self._began = now
        if now - self._began >= LONGEST_OUTAGE:
            self._deadline = now
        else:
            self._deadline = now + _patience(diagnosis, previous)

    def end(self) -> None:
        self._deadline = math.inf


def _patience(diagnosis: Diagnosis, previous: Diagnosis | None) -> float:
    """Return the seconds that a CLI gets to recover from an error."""
    announced_wait = 0.0
    if diagnosis.retry_at:
        announced_wait = diagnosis.retry_at - time.time()

    if diagnosis.trouble == "unusable" or announced_wait > PATIENCE:
        return 0
    if diagnosis.trouble == "error":
        # It is not the provider's, so the agent's own timeouts apply.
        return math.inf
    if diagnosis.trouble == "login":
        if previous and previous.trouble == "login":
            return 0
        # A first refusal may be for a token that the CLI is about to refresh.
        return SHORT_PATIENCE
    if diagnosis.trouble == "billing":
        return SHORT_PATIENCE
    if mentions(QUOTA_SPENT, diagnosis.text) and not announced_wait:
        return SHORT_PATIENCE
    return PATIENCE + max(announced_wait, 0)
