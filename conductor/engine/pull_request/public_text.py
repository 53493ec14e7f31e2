"""Text for a host's pages, which anyone may be able to read."""

import re
from pathlib import Path

from conductor.engine.pull_request.link import Link
from conductor.state import paths
from conductor.state.run import Run
from conductor.state.slots import slot_pool
from conductor_workers import local_paths, secret_text


class PublicText:
    """Takes secrets, and the names of this machine's folders, out of what jobs have said."""

    def __init__(self, run: Run, link: Link) -> None:
        repo = run.repo
        self._secrets = list(slot_pool(repo, run.config.settings).secret_values())
        if link.token:
            self._secrets.append(link.token)
        any_slot = re.escape(str(paths.worktrees(repo))) + r"/[\w.-]+"
        # Each may be inside one that follows it.
        self._short_names = {any_slot: ".", re.escape(str(repo.common)): ".git"}
        if repo.checkout:
            self._short_names[re.escape(str(repo.checkout))] = "."
        home = Path.home()
        # A container's user may have `/` as its home, which would match in every URL.
        if home != home.parent:
            self._short_names[re.escape(str(home))] = "~"

    def of(self, text: str) -> str:
        text = secret_text.redact(text, self._secrets)
        for folder, short_name in self._short_names.items():
            text = local_paths.shorten(text, folder, short_name)
        return text
