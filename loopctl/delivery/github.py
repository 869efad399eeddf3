"""Pull requests on GitHub, through `gh`."""

import os
from typing import Any
from urllib.parse import quote

from loopctl.delivery.forge import Api, Comment, NotFound, Proposal, PullRequest
from loopctl.errors import LoopError
from loopctl.memory.ledger import warn
from loopctl.workspace.address import Address

_FIX = (
    "Run `gh auth login`, or set GH_TOKEN to a token that may write pull requests. In Actions, also turn on "
    "Settings > Actions > General > Allow GitHub Actions to create and approve pull requests."
)
_MUTATION = "mutation($id: ID!) { %s(input: {pullRequestId: $id}) { clientMutationId } }"


class GitHub:
    def __init__(self, address: Address) -> None:
        env = {"GH_HOST": address.host, "GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GH_FORCE_TTY": ""}
        if address.token_variable:  # gh reads another variable for a company's own server
            env["GH_ENTERPRISE_TOKEN"] = os.environ[address.token_variable]
        self._api = Api("gh", env, _FIX)
        self._owner = address.project.partition("/")[0]
        self._repo = f"repos/{quote(address.project)}"

    def require_ready(self) -> None:
        with self._api.reading():
            if self._api(self._repo).get("archived"):
                raise LoopError("The repository is archived, so it takes no pull request.", "Unarchive it.")

    def pull_request(self, number: int) -> PullRequest:
        return self._read(self._api(f"{self._repo}/pulls/{number}"))

    def latest_from(self, branch: str) -> PullRequest | None:
        head = quote(f"{self._owner}:{branch}", safe="")
        with self._api.reading():
            found = [self._read(pull) for pull in self._api(f"{self._repo}/pulls?state=all&head={head}")]
        return max(found, key=lambda pull: (pull.is_open, pull.number), default=None)

    def open(self, proposal: Proposal) -> PullRequest:
        route = {"head": proposal.branch, "base": proposal.target, "draft": proposal.draft}
        words = {"title": proposal.title, "body": proposal.body}
        return self._labelled(self._read(self._api(f"{self._repo}/pulls", "POST", route | words)), proposal)

    def update(self, number: int, proposal: Proposal) -> PullRequest:
        answer = self._api(f"{self._repo}/pulls/{number}", "PATCH", {"title": proposal.title, "body": proposal.body})
        pull = self._read(answer)
        if bool(answer.get("draft")) != proposal.draft:  # REST cannot do this one
            query = _MUTATION % ("convertPullRequestToDraft" if proposal.draft else "markPullRequestReadyForReview")
            self._api("graphql", "POST", {"query": query, "variables": {"id": answer.get("node_id")}})
        return self._labelled(pull, proposal)

    def comments(self, pull_request: PullRequest) -> list[Comment]:
        number = pull_request.number
        places = {"review": f"pulls/{number}/reviews", "line": f"pulls/{number}/comments"}
        with self._api.reading():
            return [
                Comment(f"{kind}-{c['id']}", c["user"]["login"], c["body"], c["html_url"], c.get("path") or "")
                for kind, place in (places | {"talk": f"issues/{number}/comments"}).items()
                for c in self._api.pages(f"{self._repo}/{place}")
                if c["body"] and c["user"] and c["user"].get("type") != "Bot"
                if c.get("state") not in ("PENDING", "DISMISSED", "APPROVED")
            ]

    def can_push(self, user: str) -> bool:
        # A comment's author_association would not do: MEMBER and COLLABORATOR include those who may only read.
        try:
            with self._api.reading():
                answer = self._api(f"{self._repo}/collaborators/{quote(user, safe='')}/permission")
                return answer["permission"] in ("admin", "write")
        except NotFound:
            return False

    def _labelled(self, pull: PullRequest, proposal: Proposal) -> PullRequest:
        if proposal.labels:
            try:
                self._api(f"{self._repo}/issues/{pull.number}/labels", "POST", {"labels": proposal.labels})
            except LoopError as error:  # the work is delivered all the same
                fix = "Make them with `gh label create`: a token needs `issues: write` for a new label."
                warn(f"{pull.url} did not get its labels. {fix} {error.cause}")
        return pull

    def _read(self, pull: Any) -> PullRequest:
        with self._api.reading():
            return PullRequest(int(pull["number"]), str(pull["html_url"]), pull["state"] == "open", pull["head"]["sha"])
