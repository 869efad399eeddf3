"""What a remote's URL says: the host, the project, and which service and token go with them."""

import os
import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

GitHost = Literal["github", "gitlab"]

GITHUB_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
GITHUB_ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
GITLAB_TOKENS = ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN")

_HOST_VARIABLES: dict[GitHost, tuple[str, ...]] = {
    "github": ("GH_HOST", "GITHUB_SERVER_URL"),
    "gitlab": ("GITLAB_HOST", "CI_SERVER_URL"),
}
_SCP_LIKE = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)(.+)")
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/@\s]+@")


def without_credentials(text: str) -> str:
    return _USER_AND_PASSWORD.sub("", text)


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
    def named_service(self) -> GitHost | None:
        """The service, where the host is its public one or the environment names the host."""
        for service, variables in _HOST_VARIABLES.items():
            named = {os.environ.get(name, "").rpartition("://")[2].partition("/")[0].lower() for name in variables}
            if self.host in (f"{service}.com", *named):
                return service
        return None

    @property
    def gitlab_folder(self) -> str:
        """The sub-path that the instance is served under, where the environment names one."""
        for name in _HOST_VARIABLES["gitlab"]:
            host, _, folder = os.environ.get(name, "").rpartition("://")[2].partition("/")
            if host.lower() == self.host and folder.strip("/"):
                return folder.strip("/")
        return ""

    @property
    def token_variable(self) -> str | None:
        """The variable with this host's token. A host that merely sounds like the service gets none."""
        names: tuple[str, ...] = ()
        if self.named_service == "gitlab":
            names = GITLAB_TOKENS
        elif self.named_service == "github":
            names = GITHUB_TOKENS if self.host == "github.com" else (*GITHUB_ENTERPRISE_TOKENS, *GITHUB_TOKENS)
        return next((name for name in names if os.environ.get(name)), None)


def _project(path: str) -> str:
    return path.strip("/").removesuffix(".git")
