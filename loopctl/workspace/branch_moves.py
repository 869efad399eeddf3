"""What the user has done with a branch that a run works on."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from loopctl.workspace.repository import REFLOG_MESSAGE, Repository

# Git writes this variable into the reflog, which tells the commands of an agent or a check from the user's.
_INSIDE_RUN = "inside loopctl"
REFLOG_MARK = {"GIT_REFLOG_ACTION": _INSIDE_RUN}
_FILES_THAT_NAME_A_BRANCH = ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


def is_checked_out(repository: Repository, branch: str, besides: Path) -> bool:
    """In any checkout outside the folder `besides`. A branch that is being rebased or bisected counts."""
    common_dir, ref = repository.common_dir, f"refs/heads/{branch}"
    if (common_dir / "reftable").exists():
        place = repository.git("for-each-ref", "--format=%(worktreepath)", ref)
        if place and not Path(place).is_relative_to(besides):
            return True
    linked = (entry for entry in common_dir.glob("worktrees/*") if not entry.name.startswith(f"{besides.name}-"))
    for git_dir in (common_dir, *linked):
        for name in _FILES_THAT_NAME_A_BRANCH:
            with suppress(OSError):
                if os.fsdecode((git_dir / name).read_bytes()).strip() in (f"ref: {ref}", ref, branch):
                    return True
    return False


def is_moved_by_user(repository: Repository, branch: str, expected: Collection[str]) -> bool:
    """Whether the user has switched their checkout away from the branch, or moved it off the expected commits."""
    ref = f"refs/heads/{branch}"
    tip, _, current = (repository.git.maybe("rev-parse", "HEAD", "--symbolic-full-name", "HEAD") or "").partition("\n")
    if current != ref:
        if not any(message.startswith(_INSIDE_RUN) for _, message in repository.reflog("HEAD", 1)):
            return True
        tip = repository.commit_of(ref) or ""
    if tip in expected:
        return False
    for commit, message in repository.reflog(ref):
        if not message.startswith(_INSIDE_RUN):
            return commit not in expected and message != REFLOG_MESSAGE
    return True
