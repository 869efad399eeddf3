"""What delivery asks of a forge about pull requests, and the calls to its command-line tool."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from loopctl.errors import LoopError
from loopctl.system.outages import SERVER_ERROR, Unavailable, retrying
from loopctl.system.shell import Shell
from loopctl.text import one_line
from loopctl.workspace.remote import Address

_CALL_SECONDS = 120
_PAGE = 100
_MOST_PAGES = 10


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    is_open: bool
    head: str
    target: str = ""
    is_merged: bool = False
    has_conflict: bool | None = False  # None while the service is still working that out
    pipeline: tuple[int, int] | None = None  # where checks are a pipeline's: the project and id of the head's
    title: str = ""
    body: str = ""
    is_draft: bool = False
    node: str = ""  # its id in GraphQL


@dataclass(frozen=True)
class Proposal:
    branch: str
    target: str
    title: str
    body: str
    labels: tuple[str, ...]
    draft: bool
    template: str = ""  # the repository's, filled in. Only a new pull request gets it


@dataclass(frozen=True)
class Comment:
    id: str
    author: str  # as `can_push` takes it
    text: str
    url: str
    path: str = ""
    line: int | None = None
    thread: str = ""  # where a reply goes. Empty for the pull request's own conversation
    is_bot: bool = False
    is_resolved: bool = False
    first_line: int | None = None  # where it is about a range, which ends at `line`

    @property
    def place(self) -> str:
        if not self.line:
            return self.path
        if self.first_line and self.first_line < self.line:
            return f"{self.path}:{self.first_line}-{self.line}"
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class FailedCheck:
    name: str
    url: str
    summary: str = ""
    log: str = ""  # its path in the API, if the service has one


@dataclass(frozen=True)
class CheckResults:
    failed: tuple[FailedCheck, ...] = ()
    are_running: bool = False
    have_passed: bool = False  # not where none has reported yet


class Client(Protocol):
    address: Address
    issue_path: str  # a pattern for what stands between the project and the number in an issue's URL
    template_places: Sequence[tuple[str, str]]  # a folder and a pattern for the name. The first that is there counts

    def require_ready(self) -> None:
        """Raise a LoopError if a pull request is sure to be refused."""

    def pull_request(self, number: int) -> PullRequest: ...

    def latest_from(self, branch: str) -> PullRequest | None:
        """The open pull request from that branch of this very project, or else its last one."""

    def open(self, proposal: Proposal) -> PullRequest: ...

    def update(self, pull_request: PullRequest, proposal: Proposal) -> PullRequest:
        """What people have edited stays."""

    def comments(self, pull_request: PullRequest) -> list[Comment]: ...

    def resolved_threads(self, pull_request: PullRequest) -> set[str]:
        """Those that `comments` does not mark as resolved itself."""

    def reply(self, pull_request: PullRequest, thread: str, text: str) -> None: ...

    def check_results(self, pull_request: PullRequest) -> CheckResults: ...

    def log_of(self, check: FailedCheck) -> str:
        """Up to the end of the step that failed, and without the runner's own marks."""

    def can_push(self, user: str) -> bool:
        """Whether the user is a maintainer, in the sense that they could have changed the spec."""


class NotFound(LoopError):
    pass


class Forbidden(LoopError):
    pass


def _error_for(stderr: str) -> type[LoopError]:
    if SERVER_ERROR.search(stderr):
        return Unavailable
    if "HTTP 404" in stderr:
        return NotFound
    return Forbidden if "HTTP 403" in stderr else LoopError


@dataclass(frozen=True)
class Api:
    """A service's REST API through its own tool, which knows the user's login, proxy and certificates."""

    program: str
    env: Mapping[str, str]
    fix: str

    def __call__(self, path: str, method: str = "GET", body: Mapping[str, Any] | None = None) -> Any:
        answer = self.text(path, method, body)
        with self.reading():
            return json.loads(answer)

    def text(
        self, path: str, method: str = "GET", body: Mapping[str, Any] | None = None, flags: Sequence[str] = ()
    ) -> str:
        """A POST may have made something before it failed, so only its caller can try it again."""
        if method == "POST":
            return self._ask(path, method, body, flags)
        return retrying(lambda: self._ask(path, method, body, flags))

    def _ask(self, path: str, method: str, body: Mapping[str, Any] | None, flags: Sequence[str]) -> str:
        if not shutil.which(self.program):
            fix = f"Install {self.program}, or set `deliver.to: push`."
            raise LoopError(f"Pull requests need `{self.program}`, which is not on PATH.", fix)
        command = [self.program, "api", path, "--method", method, *flags]
        lines: list[str] = []
        with tempfile.TemporaryDirectory(prefix="loopctl-") as folder:
            if body is not None:
                (Path(folder) / "body.json").write_text(json.dumps(body))
                command += ["--input", "body.json", "--header", "Content-Type: application/json"]
            # Outside the repository, the tool cannot take the host from some other remote.
            shell = Shell(Path(folder)).with_env({"NO_COLOR": "1", "CLICOLOR_FORCE": "0", **self.env})
            outcome = shell.run(command, timeout_seconds=_CALL_SECONDS, on_stdout=lines.append)
        if outcome.ok:
            return "\n".join(lines)
        said = "no answer in time" if outcome.timed_out else one_line(f"{outcome.stderr} {outcome.stdout}", 600)
        cause = f"`{self.program} api` failed on {method} {path.partition('?')[0]}: {said}"
        raise _error_for(outcome.stderr)(cause, self.fix)

    def pages(self, path: str, key: str = "") -> Iterator[Any]:
        """`key` names the list, where the answer is an object."""
        for page in range(1, _MOST_PAGES + 1):
            items = self(f"{path}{'&' if '?' in path else '?'}per_page={_PAGE}&page={page}")
            items = items[key] if key else items
            yield from items
            if len(items) < _PAGE:
                return

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A proxy's login page, or another service at that address, answers in a shape of its own."""
        try:
            yield
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise LoopError(f"`{self.program} api` gave an answer of an unknown shape: {error!r}", self.fix) from error
