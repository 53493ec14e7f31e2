"""A repository of the mock: its state, and what people do with it.

Where `GiteaProject` has a method of the same name, it takes the same arguments.
"""

import itertools
from datetime import UTC, datetime

PROTECT_MAIN = '[ "$1" != refs/heads/main ] || { echo "GH006: main is protected" >&2; exit 1; }'
STATES = {"REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


class GitHubProject:
    """Issues, pull requests and comments are kept as GraphQL shows them."""

    def __init__(self, server, repo, is_private, path="maintainer/project"):
        self.server = server
        self.path = path
        self.source = None
        server.repositories[path] = self
        self.url = f"{server.url}/{self.path}.git"
        self.bare = repo.at(server.folder / f"{self.path}.git")
        repo.git("clone", "-q", "--bare", "--single-branch", "-b", "main", ".", self.bare.path)
        self.bare.hook("update", PROTECT_MAIN, folder="hooks")
        self.is_private = is_private
        self.is_archived = False
        self.has_drafts = True
        self.permissions = {"maintainer": "admin", "writer": "write", "stranger": "read"}
        self.items = {}
        self.statuses = {}
        self.check_runs = {}
        self.workflow_runs = []
        self._ids = itertools.count(5_000_000_001)

    def url_for(self, user):
        return self.url.replace("://", f"://{user}:{self.server.tokens[user]}@")

    def tip(self, branch):
        done = self.bare.call("git", "rev-parse", "-q", "--verify", f"refs/heads/{branch}")
        return done.stdout.strip() or None

    def push(self, repo, revision, branch=None, user="writer"):
        repo.git("push", "-q", self.url_for(user), f"{revision}:refs/heads/{branch or revision}")

    def push_to_main(self, repo, revision):
        self.bare.git("fetch", "-q", repo.path, f"{revision}:refs/heads/main")

    def fork(self, user="stranger"):
        fork = GitHubProject(self.server, self.bare, self.is_private, f"{user}/project")
        fork.source = self
        fork.permissions = dict.fromkeys(self.permissions, "read") | {user: "admin"}
        return fork

    def home_of(self, head):
        """The repository that has this branch, or None for a fork that the mock lacks."""
        owner = head.rpartition(":")[0]
        return self.server.repositories.get(f"{owner}/project") if owner else self

    def set_status(self, commit, state, context="ci", description="", url=""):
        status = {"id": next(self._ids), "state": state, "context": context}
        status |= {"description": description or None, "target_url": url or None}
        self.statuses.setdefault(commit, {})[context] = status

    def add_check_run(
        self, commit, conclusion, name="test", log=None, workflow=1, app="github-actions", **output
    ):
        """Each is a suite of its own. With no `conclusion` it is in progress.

        `output` may have a title, a summary, a text and `annotations`.
        """
        id, suite = next(self._ids), next(self._ids)
        annotations = output.pop("annotations", [])
        run = {"id": id, "name": name, "head_sha": commit, "conclusion": conclusion}
        run |= {"status": "completed" if conclusion else "in_progress", "output": output}
        run |= {"app": {"slug": app}, "check_suite": {"id": suite}}
        self.check_runs[id] = {"run": run, "log": log, "annotations": annotations}
        start = {"workflow_id": workflow, "event": "pull_request"}
        self.workflow_runs.append(start | {"head_sha": commit, "check_suite_id": suite})

    def open_issue(self, title, text="", user="maintainer"):
        number = len(self.items) + 1
        issue = self._writing("Issue", text, user) | {"number": number, "title": title}
        issue |= {"url": f"{self.server.url}/{self.path}/issues/{number}"}
        self.items[number] = issue | {"state": "OPEN", "closed": False, "comments": []}
        return number

    def open_pull_request(self, head, title="A change", base="main", user="writer"):
        """A `head` such as "stranger:branch" is in a fork."""
        owner, _, branch = head.rpartition(":")
        number = self.open_issue(title, user=user)
        self.items[number] |= {
            "__typename": "PullRequest",
            "url": f"{self.server.url}/{self.path}/pull/{number}",
            "headRefName": branch,
            "headRefOid": self.tip(base),
            "baseRefName": base,
            "isCrossRepository": bool(owner),
            "headRepository": {"nameWithOwner": f"{owner or 'maintainer'}/project"},
            "isDraft": False,
            "isInMergeQueue": False,
            "reviews": [],
            "reviewThreads": [],
        }
        self.follow_branches()
        return number

    def follow_branches(self):
        for pull in self.pull_requests("open"):
            home = self.server.repositories.get(pull["headRepository"]["nameWithOwner"])
            tip = home and home.tip(pull["headRefName"])
            if tip:
                pull["headRefOid"] = tip
                refspec = f"+{tip}:refs/pull/{pull['number']}/head"
                self.bare.git("fetch", "-q", home.bare.path, refspec)

    def pull_request(self, number):
        return self.items[number]

    issue = pull_request

    def pull_requests(self, state="all"):
        pulls = [item for item in self.items.values() if item["__typename"] == "PullRequest"]
        return [pull for pull in pulls if state in ("all", "closed" if pull["closed"] else "open")]

    def comment(self, number, text, user="maintainer"):
        """A `user` that ends in [bot] is an app, and None is a deleted account."""
        self.comments(number).append(self._writing("IssueComment", text, user))
        return self.comments(number)[-1]

    def edit(self, comment, text, user="maintainer"):
        edited = self._writing("", text, user)
        comment |= {"body": text, "editor": edited["author"], "lastEditedAt": edited["publishedAt"]}

    def review(self, number, text="", lines=(), event="COMMENT", user="maintainer"):
        """Set the result's "state" to "DISMISSED" to dismiss it."""
        pull = self.items[number]
        review = {"state": STATES.get(event, event)}
        review["authorCanPushToRepository"] = self.permissions.get(user, "read") != "read"
        for path, line, words in lines:
            thread = self._writing("PullRequestReviewThread", "", user)
            thread |= {"path": path, "line": abs(line), "isResolved": False, "comments": []}
            pull["reviewThreads"].append(thread)
            self.add_to_thread(thread, words, user, review)
        review |= self._writing("PullRequestReview", text, user)
        pull["reviews"].append(review)
        return review

    def add_to_thread(self, thread, text, user="maintainer", review=None):
        comment = self._writing("PullRequestReviewComment", text, user)
        is_pending = review and review["state"] == "PENDING"
        comment |= {"state": "PENDING" if is_pending else "SUBMITTED", "pullRequestReview": review}
        thread["comments"].append(comment)
        return comment

    def comments(self, number):
        return self.items[number]["comments"]

    def threads(self):
        return [thread for pull in self.pull_requests() for thread in pull["reviewThreads"]]

    def line_comments(self, number):
        threads = self.items[number]["reviewThreads"]
        comments = [comment for thread in threads for comment in thread["comments"]]
        return sorted(comments, key=lambda comment: comment["id"])

    def resolve(self, comment_id):
        for thread in self.threads():
            if any(comment["id"] == comment_id for comment in thread["comments"]):
                thread["isResolved"] = True

    def merge(self, number, style="merge", message=None, delete_branch=False):
        """`style` is merge or squash. Returns the commit."""
        pull = self.items[number]
        base, head = self.tip(pull["baseRefName"]), pull["headRefOid"]
        parents = {"merge": ["-p", base, "-p", head], "squash": ["-p", base]}[style]
        tree = self.bare.git("merge-tree", "--write-tree", base, head)
        commit = self.bare.git("commit-tree", tree, *parents, "-m", message or pull["title"])
        self.bare.git("update-ref", f"refs/heads/{pull['baseRefName']}", commit, base)
        if delete_branch:
            self.bare.git("update-ref", "-d", f"refs/heads/{pull['headRefName']}")
        pull |= {"state": "MERGED", "closed": True, "mergeCommit": {"oid": commit}}
        return commit

    def schedule_merge(self, number):
        """It only shows as scheduled. The mock never merges by itself."""
        self.items[number]["autoMergeRequest"] = {"enabledAt": "2020-01-01T00:00:00Z"}

    def add_to_merge_queue(self, number):
        self.items[number]["isInMergeQueue"] = True

    def cancel_merge(self, number):
        self.items[number] |= {"autoMergeRequest": None, "isInMergeQueue": False}

    def close(self, number):
        self.items[number] |= {"state": "CLOSED", "closed": True}

    def reopen(self, number):
        self.items[number] |= {"state": "OPEN", "closed": False}

    def _writing(self, type, text, user):
        id = next(self._ids)
        author = None
        if user:
            kind = "Bot" if user.endswith("[bot]") else "User"
            author = {"__typename": kind, "login": user.removesuffix("[bot]")}
        return {
            "__typename": type,
            "id": f"node_{id}",
            "fullDatabaseId": str(id),
            "url": f"{self.server.url}/{self.path}#{id}",
            "body": text,
            "author": author,
            "isMinimized": False,
            "publishedAt": datetime.fromtimestamp(id, UTC).isoformat(),
        }
