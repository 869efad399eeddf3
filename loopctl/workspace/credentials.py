"""Keep the credentials that push away from agents and checks, in the environment and in git's settings."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from loopctl.workspace.address import GITHUB_ENTERPRISE_TOKENS, GITHUB_TOKENS, GITLAB_TOKENS, without_credentials
from loopctl.workspace.repository import Repository

Setting = tuple[str, str]

_TOKENS = (*GITHUB_TOKENS, *GITHUB_ENTERPRISE_TOKENS, *GITLAB_TOKENS, "CI_JOB_TOKEN")
_SHORTEST_TOKEN = 8
_WEB_URL_WITH_PASSWORD = re.compile(r"https?://(?:[^/@\s]*:[^/@\s]+|[^/@\s:]{20,})@")

_lifted: list[Setting] = []


@dataclass(frozen=True)
class StoredCredential:
    file: str
    key: str
    value: str


def token_variables() -> set[str]:
    """The forges' tokens, and every variable that holds a copy, as GitLab's CI_REPOSITORY_URL does."""
    tokens = [token for name in _TOKENS if len(token := os.environ.get(name, "")) >= _SHORTEST_TOKEN]
    return {name for name, value in os.environ.items() if name in _TOKENS or any(token in value for token in tokens)}


def stored_credentials(repository: Repository) -> list[StoredCredential]:
    """What a CI checkout leaves in the repository's settings, or in a file that they include."""
    fields = repository.git.records("config", "--local", "--includes", "--show-origin", "--list", "-z")
    found = []
    for origin, entry in zip(fields[::2], fields[1::2], strict=True):
        key, _, value = entry.partition("\n")
        is_header = key.endswith(".extraheader") and value.lower().startswith("authorization:")
        is_url = key.startswith(("remote.", "url.")) and _WEB_URL_WITH_PASSWORD.search(entry)
        if is_header or is_url:
            found.append(StoredCredential(origin.removeprefix("file:"), key, value))
    return list(dict.fromkeys(found))


def lifted_settings() -> list[Setting]:
    """What `credentials_lifted` took out of git's settings, for our own fetches and pushes."""
    return list(_lifted)


@contextmanager
def credentials_lifted(repository: Repository) -> Iterator[None]:
    """Inside, stored credentials are in this process alone. A worktree shares the settings that held them."""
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
