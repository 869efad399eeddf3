"""Merge requests on GitLab, through `glab`."""

import re
from typing import Any
from urllib.parse import quote

from loopctl.delivery.forge import Api, Comment, NotFound, Proposal, PullRequest
from loopctl.errors import LoopError
from loopctl.workspace.address import Address

_FIX = (
    "Run `glab auth login`, or set GITLAB_TOKEN to a token with the api scope. A job token is not enough. "
    "For an instance under a sub-path, set GITLAB_HOST to its whole URL."
)
_DEVELOPER = 30
_QUICK_ACTION = re.compile(r"^(?=/)", re.MULTILINE)


class GitLab:
    def __init__(self, address: Address) -> None:
        host = f"http://{address.host}" if address.scheme == "http" else address.host
        env = {"GITLAB_HOST": host, "GLAB_CHECK_UPDATE": "false", "GLAB_NO_PROMPT": "1"}
        folder, project = address.gitlab_folder, address.project
        if folder and address.scheme != "ssh":  # an ssh URL names the project alone
            project = project.removeprefix(f"{folder}/")
        self._api = Api("glab", env | ({"GITLAB_HOST": f"{host}/{folder}"} if folder else {}), _FIX)
        self._project = f"projects/{quote(project, safe='')}"

    def require_ready(self) -> None:
        self._api("user")  # a public project answers without any token
        with self._api.reading():
            project = self._api(self._project)
            if project.get("archived") or project.get("merge_requests_access_level") == "disabled":
                raise LoopError("The project takes no merge requests.", "Turn them on, or set `deliver.to: push`.")

    def pull_request(self, number: int) -> PullRequest:
        return self._read(self._api(f"{self._project}/merge_requests/{number}"))

    def latest_from(self, branch: str) -> PullRequest | None:
        requests = self._api(f"{self._project}/merge_requests?source_branch={quote(branch, safe='')}")
        with self._api.reading():
            found = [self._read(it) for it in requests if it["source_project_id"] == it["target_project_id"]]
        return max(found, key=lambda request: (request.is_open, request.number), default=None)

    def open(self, proposal: Proposal) -> PullRequest:
        route = {"source_branch": proposal.branch, "target_branch": proposal.target}
        body = route | _words(proposal) | {"labels": ",".join(proposal.labels)}
        return self._read(self._api(f"{self._project}/merge_requests", "POST", body))

    def update(self, number: int, proposal: Proposal) -> PullRequest:
        body = _words(proposal) | {"add_labels": ",".join(proposal.labels)}
        return self._read(self._api(f"{self._project}/merge_requests/{number}", "PUT", body))

    def comments(self, pull_request: PullRequest) -> list[Comment]:
        with self._api.reading():
            return [
                Comment(
                    f"note-{note['id']}",
                    str(note["author"]["id"]),
                    note["body"],
                    f"{pull_request.url}#note_{note['id']}",
                    (note.get("position") or {}).get("new_path") or "",
                )
                for note in self._api.pages(f"{self._project}/merge_requests/{pull_request.number}/notes")
                # An internal note is for the project's members, and a lesson is for all who can fetch.
                if note["body"] and not (note.get("system") or note.get("internal"))
                if not re.match(r"(project|group)_\d+_bot", note["author"].get("username", ""))
            ]

    def can_push(self, user: str) -> bool:
        try:
            with self._api.reading():
                member = self._api(f"{self._project}/members/all/{quote(user, safe='')}")
                return bool(member["access_level"] >= _DEVELOPER)
        except NotFound:
            return False

    def _read(self, request: Any) -> PullRequest:
        with self._api.reading():
            is_open = request["state"] in ("opened", "locked")
            return PullRequest(int(request["iid"]), str(request["web_url"]), is_open, request["sha"] or "")


def _words(proposal: Proposal) -> dict[str, str]:
    # GitLab obeys a line such as `/merge` in a description.
    description = _QUICK_ACTION.sub("\u200b", proposal.body)
    return {"title": f"Draft: {proposal.title}" if proposal.draft else proposal.title, "description": description}
