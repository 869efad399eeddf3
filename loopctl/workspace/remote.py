"""A remote: its address, the credentials that agents and checks must not see, and fetching and pushing.

A fetch or a push has a time limit and no prompt. Nothing here can force a push.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from loopctl.errors import LoopError
from loopctl.spec.forge_table import FORGES, TOKEN_VARIABLES, KnownForge, in_ci
from loopctl.system.outages import SERVER_ERROR, GaveUp, Unavailable, retrying, waiting_at_most
from loopctl.system.shell import Shell
from loopctl.text import duration, tail
from loopctl.workspace.git import PINNED_ARGUMENTS, PINNED_VARIABLES
from loopctl.workspace.repository import Repository

_SCP_LIKE = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)(.+)")
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/@\s]+@")

Setting = tuple[str, str]

_SHORTEST_TOKEN = 8
_WEB_URL_WITH_PASSWORD = re.compile(r"https?://(?:[^/@\s]*:[^/@\s]+|[^/@\s:]{20,})@")

_lifted: list[Setting] = []

COPIES = "refs/loopctl/remotes/"
ASK_SECONDS = 120
TRANSFER_SECONDS = 900
_NO_PROMPTS = {"SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never", "LC_ALL": "C"}
_FETCH = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--refmap=")
_PUSH = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no")
_MOVED = re.compile(
    r"\[rejected\]|cannot lock ref|failed to update ref|incorrect old value|reference already exists|failed to lock"
)


def without_credentials(text: str) -> str:
    return _USER_AND_PASSWORD.sub("", text)


def has_password(text: str) -> bool:
    return bool(_WEB_URL_WITH_PASSWORD.search(text))


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str  # with its port, where that is a web server's
    project: str  # owner/name, or group/subgroup/name

    @classmethod
    def of(cls, url: str) -> "Address | None":
        """None for a path on this machine."""
        if scp := _SCP_LIKE.fullmatch(url):
            return cls("ssh", scp[1].lower(), _project(scp[2]))
        try:
            parts = urlsplit(url)
        except ValueError:
            return None
        if not parts.hostname:
            return None
        host = parts.netloc.rpartition("@")[2].lower() if parts.scheme.startswith("http") else parts.hostname
        return cls(parts.scheme, host, _project(parts.path))

    @property
    def named_forge(self) -> KnownForge | None:
        """The forge, where the host is its public one or the environment names the host."""
        for forge in FORGES:
            if self.host in (forge.public_host, *map(host_named_by, forge.host_variables)):
                return forge
        return None

    @property
    def token_variable(self) -> str | None:
        """The variable with this host's token. A host that merely sounds like the forge gets none."""
        forge = self.named_forge
        if not forge:
            return None
        names = forge.tokens
        if self.host != forge.public_host:
            names = forge.own_server_tokens + names
        return next((name for name in names if os.environ.get(name)), None)


def host_named_by(variable: str) -> str:
    return os.environ.get(variable, "").rpartition("://")[2].partition("/")[0].lower()


def _project(path: str) -> str:
    return path.strip("/").removesuffix(".git")


@dataclass(frozen=True)
class StoredCredential:
    file: str
    key: str
    value: str


def token_variables() -> set[str]:
    """The forges' tokens, and every variable that holds a copy, such as a job's URL of the repository."""
    tokens = [token for name in TOKEN_VARIABLES if len(token := os.environ.get(name, "")) >= _SHORTEST_TOKEN]
    return {
        name for name, value in os.environ.items() if name in TOKEN_VARIABLES or any(token in value for token in tokens)
    }


def stored_credentials(repository: Repository) -> list[StoredCredential]:
    """What a CI checkout leaves in the repository's settings, or in a file that they include."""
    fields = repository.git.records("config", "--local", "--includes", "--show-origin", "--list", "-z")
    found = []
    for origin, entry in zip(fields[::2], fields[1::2], strict=True):
        key, _, value = entry.partition("\n")
        is_header = key.endswith(".extraheader") and value.lower().startswith("authorization:")
        is_url = key.startswith(("remote.", "url.")) and has_password(entry)
        if is_header or is_url:
            found.append(StoredCredential(origin.removeprefix("file:"), key, value))
    return list(dict.fromkeys(found))


def lifted_settings() -> list[Setting]:
    """What `credentials_lifted` took out of git's settings, for our own fetches and pushes."""
    return list(_lifted)


@contextmanager
def credentials_lifted(repository: Repository) -> Iterator[None]:
    """Inside, stored credentials are in this process alone. An agent could read the file that held them."""
    with ExitStack() as restore:
        restore.callback(_lifted.clear)
        for stored in stored_credentials(repository):
            config = ("config", "--file", stored.file)
            if stored.key.startswith("remote."):
                bare = without_credentials(stored.value)
                repository.git(*config, "--fixed-value", stored.key, bare, stored.value)
                restore.callback(repository.git, *config, "--fixed-value", stored.key, stored.value, bare)
                _lifted.append((f"url.{stored.value}.insteadOf", bare))
            else:
                repository.git(*config, "--fixed-value", "--unset-all", stored.key, stored.value)
                restore.callback(repository.git, *config, "--add", stored.key, stored.value)
                _lifted.append((stored.key, stored.value))
        yield


class RemoteError(LoopError):
    pass


class RemoteMoved(RemoteError):
    """The ref has commits that ours lacks."""


@dataclass(frozen=True)
class Remote:
    repository: Repository
    name: str

    @cached_property
    def url(self) -> str | None:
        """As it is written in git's settings. None if there is no such remote."""
        return self.repository.git.maybe("config", "--get", f"remote.{self.name}.url")

    @cached_property
    def address(self) -> Address | None:
        return Address.of(self.url or "")

    def require_known(self) -> None:
        if not self.url:
            fix = f"Add it with `git remote add {self.name} URL`, or name another remote."
            raise RemoteError(f"This repository has no remote named {self.name}.", fix)

    def refs(self, *patterns: str) -> dict[str, str]:
        lines = self._git("ls-remote", "--", self.name, *patterns)
        return {name: commit for commit, _, name in (line.partition("\t") for line in lines)}

    def branches(self) -> tuple[dict[str, str], str | None]:
        """Each branch's commit, and the default branch."""
        branches, default = {}, None
        for line in self._git("ls-remote", "--symref", "--", self.name, "HEAD", "refs/heads/*"):
            target, _, name = line.partition("\t")
            if name == "HEAD" and target.startswith("ref: "):
                default = target.removeprefix("ref: refs/heads/")
            elif name.startswith("refs/heads/") and not target.startswith("ref: "):
                branches[name.removeprefix("refs/heads/")] = target
        return branches, default

    def copy_of(self, ref: str) -> str:
        """Where `fetch` puts that ref. The user's own remote-tracking branches are left alone."""
        return f"{COPIES}{self.name}/{ref.removeprefix('refs/').removeprefix('loopctl/')}"

    def fetch(self, *refs: str, deepen: int = 0, limit: float = TRANSFER_SECONDS) -> None:
        """A ref may end in `*`, and then need not exist."""
        options = (*_FETCH, "--prune", *([f"--deepen={deepen}"] if deepen else []))
        self._git("fetch", *options, "--", self.name, *(f"+{ref}:{self.copy_of(ref)}" for ref in refs), limit=limit)

    def update_tracking_branch(self, branch: str) -> None:
        self._git("fetch", *_FETCH, "--", self.name, f"+refs/heads/{branch}:refs/remotes/{self.name}/{branch}")

    def push(self, commit: str, ref: str, *, dry_run: bool = False) -> None:
        self._git("push", *_PUSH, *(["--dry-run"] if dry_run else []), "--", self.name, f"{commit}:{ref}")

    def delete(self, *refs: str) -> None:
        self._git("push", *_PUSH, "--delete", "--", self.name, *refs)

    def push_large_files(self, commit: str) -> None:
        """The work of LFS's pre-push hook. Hooks are off, since an agent could have written one."""
        if (self.repository.common_dir / "lfs" / "objects").is_dir() and shutil.which("git-lfs"):
            self._git("lfs", "push", self.name, commit)

    def _git(self, verb: str, *arguments: str, limit: float = TRANSFER_SECONDS) -> list[str]:
        self.require_known()
        limit = ASK_SECONDS if verb == "ls-remote" or "--dry-run" in arguments else limit
        try:
            with waiting_at_most(limit):
                return retrying(lambda: self._git_once(verb, arguments, limit))
        except GaveUp as error:
            raise RemoteError(error.cause, error.fix) from error

    def _git_once(self, verb: str, arguments: tuple[str, ...], limit: float) -> list[str]:
        shell = Shell(self.repository.root).with_env({**PINNED_VARIABLES, **_NO_PROMPTS, **self.credentials()})
        lines: list[str] = []
        command = ["git", *PINNED_ARGUMENTS, verb, *arguments]
        outcome = shell.run(command, timeout_seconds=limit, on_stdout=lines.append)
        if outcome.ok:
            return lines
        if outcome.timed_out:
            raise RemoteError(f"The remote {self.name} gave no answer in {duration(limit)}.", "Check the network.")
        said = [line.strip() for line in outcome.output.splitlines() if not line.startswith(("hint:", "Done", "To "))]
        cause = f"`git {verb}` failed for {self.name}: {tail(without_credentials(' '.join(said)), 800).rstrip('.')}."
        if SERVER_ERROR.search(outcome.output):
            raise Unavailable(cause)
        if _MOVED.search(outcome.output):
            raise RemoteMoved(cause)
        raise RemoteError(cause, f"Check that `git {verb} {self.name}` works here without asking for anything.")

    def credentials(self) -> dict[str, str]:
        """Settings as variables, which are in no file and on no command line."""
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        settings = [*self._token_settings(), *lifted_settings()]
        variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
        if name := self.address and self.address.token_variable:  # a run's own shells are kept from it
            variables[name] = os.environ[name]
        for number, (key, value) in enumerate(settings, first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables

    def _token_settings(self) -> list[Setting]:
        address = self.address
        if not (self.url and address and address.scheme.startswith("http") and address.token_variable):
            return []
        site, user = f"{address.scheme}://{address.host}", "x-access-token"
        helper = f'!f() {{ echo username={user}; echo "password=${address.token_variable}"; }}; f'
        # The first of the longest rewrites wins, so these displace a job's own token, which may not push.
        bare = without_credentials(self.url)  # as it stands while credentials are lifted
        rewrite, key = f"url.{bare.replace('://', f'://{user}@', 1)}.insteadOf", f"credential.{site}.helper"
        # A runner has no ssh key for a submodule on the same host.
        over_ssh = (f"git@{address.host}:", f"ssh://git@{address.host}/") if in_ci() else ()
        over_web = [(f"url.{site}/.insteadOf", prefix) for prefix in over_ssh]
        return [(rewrite, self.url), (rewrite, bare), *over_web, (key, ""), (key, helper)]


def download_credentials(repository: Repository) -> dict[str, str]:
    """For the git commands that fetch as they check out: LFS files and submodules."""
    return Remote(repository, "origin").credentials() if token_variables() or lifted_settings() else {}
