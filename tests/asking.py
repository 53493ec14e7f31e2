from conductor_workers.ask import ask
from conductor_workers.process import ProcessContext


def asker(sandbox):
    """Return an `ask` that runs in the sandbox and logs to $OUT/log."""

    async def ask_in_sandbox(agent, brief="", *, env=None, timeout=120, silence=120, watcher=None):
        context = ProcessContext(sandbox.path, sandbox.env | (env or {}))
        return await ask(
            agent,
            brief,
            context,
            log=sandbox.outside / "log",
            timeout=timeout,
            silence=silence,
            watcher=watcher,
        )

    return ask_in_sandbox
