"""Ask git for lists of a checkout's files."""

import os

from loopctl.workspace.git import Git, GitError

_MOST_PATH_ARGUMENTS = 200


def limited_to(paths: list[str]) -> list[str]:
    return ["--", *paths] if len(paths) <= _MOST_PATH_ARGUMENTS else []


def paths_and_warnings(git: Git, *arguments: str) -> tuple[list[str], bytes]:
    running = git.start(*arguments)
    stdout, stderr = running.proc.communicate()
    if running.proc.returncode:
        raise GitError(arguments, stderr.decode(errors="replace"))
    return os.fsdecode(stdout).split("\0")[:-1], stderr
