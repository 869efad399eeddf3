"""Refuse a worktree that cannot be completed, before anything of it is made."""

import os
import shutil
from functools import cache
from pathlib import PurePosixPath

from loopctl.errors import LoopError, UsageError
from loopctl.spec.model import Workspace
from loopctl.workspace.repository import Repository

AUTO = "auto"


def require_checkout_possible(repository: Repository, commit: str, workspace: Workspace) -> None:
    copied = [path for path in workspace.copy if path != AUTO]
    for key, paths in (("copy", copied), ("link", workspace.link)):
        for path in paths:
            _require_ignored_path(repository, commit, f"`workspace.{key}` names {path}", os.path.normpath(path))
    for path in copied:
        for linked in workspace.link:
            if overlap(path, linked):
                cause = f"`workspace.copy` names {path}, and `workspace.link` names {linked}."
                raise UsageError(cause, "A path is either copied or linked: keep one of the two.")
    require_lfs(repository, commit)


def overlap(one: str, other: str) -> bool:
    first, second = PurePosixPath(os.path.normpath(one)), PurePosixPath(os.path.normpath(other))
    return first.is_relative_to(second) or second.is_relative_to(first)


def _require_ignored_path(repository: Repository, commit: str, named: str, path: str) -> None:
    parts = PurePosixPath(path).parts
    if not parts or parts[0] in ("/", "..", "~") or ".git" in parts:
        fix = "Give a path inside the repository, relative to its root, such as .env or data."
        raise UsageError(f"{named}, which is outside the repository's files.", fix)
    if repository.git("ls-tree", "--name-only", commit, "--", path):
        fix = "Every worktree has the tracked files. Name only paths that git does not track."
        raise UsageError(f"{named}, which git tracks, or which holds tracked files.", fix)
    if not (repository.root / path).exists():
        fix = "Create it first, or have `workspace.setup` make it in the worktree."
        raise UsageError(f"{named}, which does not exist in {repository.root}.", fix)


@cache
def require_lfs(repository: Repository, commit: str) -> None:
    """Without the filter, git fails half-way, or checks out pointers in silence and commits large files whole."""
    git = repository.git.with_env(GIT_LITERAL_PATHSPECS="0")
    if not git.maybe("grep", "-lE", r"^[^#]*[[:space:]]filter=lfs", commit, "--", ":(glob)**/.gitattributes"):
        return
    command = git.maybe("config", "filter.lfs.process") or git.maybe("config", "filter.lfs.smudge")
    if command and shutil.which(command.split()[0].strip("'\"")):
        return
    if git.maybe("ls-files", "--", ":(attr:filter=lfs)"):
        state = "is not set up for it" if shutil.which("git-lfs") and not command else "is not installed"
        cause = f"This repository keeps files in Git LFS, and the LFS filter {state}."
        raise LoopError(cause, "Install git-lfs and run `git lfs install`.")
