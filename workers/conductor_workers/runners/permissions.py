"""Which shell commands a role may run, whichever CLI it runs in."""

FORBIDDEN_COMMANDS = ("git push", "git stash")

_GIT_READS = ("status", "diff", "log", "show", "blame", "grep", "ls-files", "rev-parse")
_FILE_READS = ("ls", "cat", "head", "tail", "wc", "grep", "rg", "pwd")
_ROLE_PROGRAMS = {"navigator": ["agent-browser"], "mobile-simulator": ["agent-device"]}


def role_programs(role: str) -> list[str]:
    """Return the programs that a role needs for its job, and may run even when read-only."""
    return _ROLE_PROGRAMS.get(role, [])


def read_only_commands(role: str) -> list[str]:
    git_commands = [f"git {verb}" for verb in _GIT_READS]
    return [*git_commands, *_FILE_READS, *role_programs(role)]
