"""Call git, shielded from the settings and variables that would change what it answers."""

import os
import re
import selectors
import subprocess
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from loopctl.errors import LoopError

# Set inside hooks and by some editors. They would aim every git call, an agent's too, at another repository.
_REPOSITORY_VARIABLES = (
    "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES "
    "GIT_NAMESPACE GIT_PREFIX GIT_GRAFT_FILE GIT_SHALLOW_FILE GIT_IMPLICIT_WORK_TREE GIT_EXTERNAL_DIFF GIT_DIFF_OPTS"
)
_PINNED_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "color.ui=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
)
PINNED_ARGUMENTS = tuple(word for setting in _PINNED_SETTINGS for word in ("-c", setting))
PINNED_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_LITERAL_PATHSPECS": "1"}
_COLLISION = re.compile(r"\.lock': File exists|could not lock|failed to read .*commondir")
_COLLISION_WAITS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)

_MOST_PATH_ARGUMENTS = 200

Written = TypeVar("Written")


class GitError(LoopError):
    def __init__(self, arguments: tuple[str, ...], stderr: str) -> None:
        fix = "Free some disk space." if "No space left" in stderr else ""
        verb = next((word for word in arguments if word[0] != "-" and "=" not in word), "")
        super().__init__(f"`git {verb}` failed: {stderr.strip()}", fix)
        self.stderr = stderr


def forget_inherited_repository() -> None:
    for name in _REPOSITORY_VARIABLES.split():
        os.environ.pop(name, None)


@cache
def _command_layer() -> Any:
    try:
        from git.cmd import Git as CommandLayer
    except ImportError as error:
        raise LoopError("git was not found on PATH.", "Install git 2.31 or later.") from error
    return CommandLayer


@dataclass(frozen=True)
class Git:
    """For local commands. What may wait on a network or a passphrase goes through a Shell, with a time limit."""

    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)
    settings: tuple[str, ...] = ()

    def with_env(self, **extra: str) -> "Git":
        return Git(self.cwd, {**self.env, **extra}, self.settings)

    def start(self, *arguments: str) -> Any:
        """A running git with all three pipes, for callers that overlap calls or stream."""
        return _command_layer()(self.cwd).execute(
            ["git", *PINNED_ARGUMENTS, *(word for setting in self.settings for word in ("-c", setting)), *arguments],
            env={**PINNED_VARIABLES, **self.env},
            istream=subprocess.PIPE,
            as_process=True,
            process_group=0,  # out of reach of Ctrl-C, which could cut a write short
        )

    def run(self, *arguments: str, stdin: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
        """Whatever its exit code."""
        return _finished(self.start(*arguments), arguments, stdin)

    def raw(self, *arguments: str, stdin: bytes = b"") -> bytes:
        waits = iter(_COLLISION_WAITS)
        while True:
            done = self.run(*arguments, stdin=stdin)
            if done.returncode == 0:
                return done.stdout
            message = done.stderr.decode(errors="replace")
            if not _COLLISION.search(message) or (wait := next(waits, None)) is None:
                raise GitError(arguments, message)
            time.sleep(wait)

    def chunks(self, *arguments: str) -> Generator[bytes, None, None]:
        """The output of a command that only reads, piece by piece. Closing the generator ends the command."""
        running = self.start(*arguments)
        process, stderr = running.proc, b""
        with process, selectors.DefaultSelector() as selector:
            for pipe in (process.stdout, process.stderr):
                selector.register(pipe, selectors.EVENT_READ)
            while selector.get_map():
                for key, _ in selector.select():
                    if not (chunk := os.read(key.fd, 1 << 16)):
                        selector.unregister(key.fileobj)
                    elif key.fileobj is process.stdout:
                        yield chunk
                    else:
                        stderr = (stderr + chunk)[-10_000:]
        if process.returncode:
            raise GitError(arguments, stderr.decode(errors="replace"))

    def __call__(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.raw(*arguments, stdin=stdin)).removesuffix("\n")

    def maybe(self, *arguments: str) -> str | None:
        """The answer, or None where git says no."""
        try:
            return self(*arguments)
        except GitError:
            return None

    def records(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        """The output of a command that was given -z."""
        return _records(self.raw(*arguments, stdin=stdin))

    def blobs_larger_than(self, size: int, objects: list[str]) -> set[str]:
        listing = self("cat-file", "--batch-check", stdin="\n".join(objects).encode()) if objects else ""
        answers = map(str.split, listing.splitlines())
        return {words[0] for words in answers if words[1] == "blob" and int(words[2]) > size}

    def together(self, *commands: tuple[str, ...]) -> list[list[str]]:
        """The `records` of commands that only read, run side by side."""
        started = [self.start(*command) for command in commands]
        finished = list(map(_finished, started, commands))
        return [records_of(done) for done in finished]


def _finished(running: Any, arguments: tuple[str, ...], stdin: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    stdout, stderr = running.proc.communicate(stdin)
    return subprocess.CompletedProcess(arguments, running.proc.returncode, stdout, stderr)


def records_of(done: "subprocess.CompletedProcess[bytes]") -> list[str]:
    if done.returncode:
        raise GitError(done.args, done.stderr.decode(errors="replace"))
    return _records(done.stdout)


def nul_separated(paths: Iterable[str | Path]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _records(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def limited_to(paths: list[str]) -> list[str]:
    return ["--", *paths] if len(paths) <= _MOST_PATH_ARGUMENTS else []


def despite_gc(write: Callable[[], Written]) -> Written:
    """`write` makes objects and then a ref to them. If `git gc --prune=now` comes between, it is tried again."""
    for _ in range(2):
        with suppress(GitError):
            return write()
    return write()
