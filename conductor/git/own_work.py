"""Telling a job's own commits from the target's, which it may have merged or rebased onto."""

from conductor_workers.git import Git


def newest_commit_of_target(git: Git, target: str, base: str, head: str) -> str:
    """Find the commit from which work is measured: `base`, or a later one of the target's.

    Measured from `base`, the work would bring that commit back if the user drops it. One that the
    user has already dropped is known from the reflog. One that they have moved to another branch
    counts as that branch's, which a job may have been told to merge.
    """
    branch = f"refs/heads/{target}"
    commits = git("rev-list", "--topo-order", head, f"^{base}").split()
    former_tips = git("rev-list", "--walk-reflogs", branch, "--").split()
    revisions = [head, *(f"^{commit}" for commit in [base, branch, *former_tips]), ""]
    never_on_target = set(git("rev-list", "--stdin", stdin="\n".join(revisions).encode()).split())
    for commit in commits:
        if commit in never_on_target:
            continue
        if git.is_ancestor(commit, branch):
            return commit
        if not git("for-each-ref", "--count=1", f"--contains={commit}", "refs/heads"):
            return commit
    return base
