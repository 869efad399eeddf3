"""A bare remote, and the fresh clones that CI makes of it."""

import shutil
import subprocess

import yaml

from tests.support.project import Project

SPEC = "loops/nightly.yaml"
NIGHTLY = {"schedule": "0 3 * * *"}


def spec_text(*checks, **keys):
    checks = [{"run": check} if isinstance(check, str) else check for check in checks]
    keys["stop"] = {"max_time": "10m", **keys.get("stop", {})}
    verification = {"checks": checks, "repairs": 0}
    return yaml.safe_dump({"goal": "Make the checks pass.", "verification": verification, **keys})


class Origin:
    """`project` is the maintainer's own checkout."""

    def __init__(self, project):
        self.project, self.bare = project, project.tmp / "origin.git"
        self.url, self.env, self._clones = self.bare.as_uri(), {}, 0
        project.git("init", "-q", "--bare", "-b", "main", "--template=", str(self.bare))
        project.git("remote", "add", "origin", self.url)

    def publish(self, *checks, files=None, **keys):
        self.project.commit({SPEC: spec_text(*checks, **keys), **(files or {})})
        self.project.git("push", "-q", "origin", "main")

    def git(self, *arguments):
        return self.project.git("-C", str(self.bare), *arguments)

    def refs(self, prefix):
        return self.git("for-each-ref", "--format=%(refname)", prefix).split()

    def everything(self):
        """The content of every object on the remote."""
        command = ["git", "-C", self.bare, "cat-file", "--batch-all-objects", "--batch"]
        return subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace")

    def clone(self, url=None):
        """Depth 1 and detached, with an empty HOME and no git identity."""
        self._clones += 1
        clone = Project(self.project.tmp / f"clone-{self._clones}")
        shutil.rmtree(clone.root / ".git")
        clone.git("clone", "-q", "--depth=1", "--template=", self.bare.as_uri(), ".")
        clone.git("checkout", "-q", "--detach")
        clone.git("remote", "set-url", "origin", url or self.url)
        clone.env |= self.env
        return clone

    def refuse_pushes(self, pattern):
        hook = self.bare / "hooks" / "pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\nif grep -q '{pattern}'; then echo 'closed for maintenance' >&2; exit 1; fi\n")
        hook.chmod(0o755)
        return hook
