"""Which git filters a repository uses."""

from conductor_workers.git import Git


def required_filters(git: Git, commit: str) -> tuple[str, ...]:
    """Name the filters that a commit uses, and that git is told not to do without."""
    options = ["--type=bool", "--get-regexp", r"^filter\..*\.required$"]
    is_required = {}
    for line in (git.optional("config", *options) or "").splitlines():
        key, _, value = line.rpartition(" ")
        name = key.removeprefix("filter.").removesuffix(".required")
        is_required[name] = value == "true"
    names = [name for name in is_required if is_required[name]]
    return tuple(name for name in names if uses_filter(git, commit, name))


def uses_filter(git: Git, commit: str, name: str) -> bool:
    search = ["grep", "-qwF", f"filter={name}", commit, "--", "*.gitattributes"]
    return git.optional(*search) is not None
