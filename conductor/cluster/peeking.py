"""Asking the cluster for a running job's changes, from any process."""

from contextlib import closing

from conductor.cluster.connection import Connection, describe_error
from conductor.cluster.options import with_cluster_flags
from conductor.cluster.origin import make_origin
from conductor.cluster.transfer import name_on_remote
from conductor.errors import ConductorError
from conductor.landing.remote.remote import Remote
from conductor.state.progress import Launch
from conductor.state.run import Options, Run
from conductor_queue import files
from conductor_workers.remote import peeking


def remember_cluster(run: Run, options: Options) -> None:
    """Store where a run's jobs go. Its header cannot say, because a drain may send them too."""
    record = {"cluster": options.cluster, "remote": options.remote, "insecure": options.insecure}
    files.write(run.paths.cluster, record)


def ask_for_patch(run: Run, launch: Launch, base: str) -> tuple[str, str] | None:
    """See `peeking.patch_so_far`. None if every worker says that it does not have the job."""
    options = with_cluster_flags(Options(**files.read_optional(run.paths.cluster)))
    where = f"{launch.id} is running on {launch.machine}, in {launch.worktree}"
    if not options.cluster or not options.remote:
        raise ConductorError(where, "Its changes come here when its attempt ends.", code=1)

    settings = run.config.settings
    origin = make_origin(Remote(run.repo, options.remote), settings)
    ref = name_on_remote(run.id, launch.ref)
    with closing(Connection(options.cluster, settings.cluster_timeout_seconds)) as connection:
        # Only the process that sent the job knows which address the machine's name stands for.
        answers = connection.call_in_thread(
            connection.list_workers(), connection.timeout, peeking.patch_so_far, origin, ref, base
        )
    for answer in answers.values():
        if isinstance(answer, tuple):
            return answer
    for address, answer in answers.items():
        if isinstance(answer, BaseException):
            reason = f"asking the worker at {address} failed: {describe_error(answer)}"
            raise ConductorError(f"{where}, and {reason}", code=1)
    return None
