"""The process that `--detach` starts. It is handed a run's claim, and goes on with that run."""

import os

from conductor.commands.common.planning import continue_planning
from conductor.commands.common.repository import own_repo
from conductor.commands.common.running import carry_on
from conductor.commands.drain import drain_queue
from conductor.landing.queue import LocalQueue
from conductor.state.run import Run
from conductor_queue.locks import Lock


def main(run_id: str, claim_fd: int) -> int:
    os.set_inheritable(claim_fd, False)
    claim = Lock(claim_fd)
    run = Run(own_repo(), run_id)
    if run.is_drain:
        with claim:
            return drain_queue(LocalQueue(run.repo))
    if run.has_plan:
        return carry_on(run, claim, detach=False, as_json=False)
    return continue_planning(run, claim, as_json=False)
