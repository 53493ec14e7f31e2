from conductor_workers.ask import ask
from conductor_workers.process import ProcessContext


def asker(sandbox):
    """`ask` in a sandbox, logging to $OUT/log."""

    async def asked(agent, brief="", *, env=None, timeout=120, silence=120, watcher=None):
        place = ProcessContext(sandbox.path, sandbox.env | (env or {}))
        return await ask(
            agent,
            brief,
            place,
            log=sandbox.outside / "log",
            timeout=timeout,
            silence=silence,
            watcher=watcher,
        )

    return asked
