"""The difference between two trees, read from git's objects and never from a checkout."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from loopctl.workspace.repository import Repository
from loopctl.workspace.stored_diff import (
    ABSENT_MODE,
    BYTES_THAT_SHOW_A_BINARY,
    PLAIN_DIFF,
    SUBMODULE_MODE,
    SYMLINK_MODE,
    FileChange,
    StoredDiff,
)

__all__ = ["ABSENT_MODE", "SUBMODULE_MODE", "SYMLINK_MODE", "AddedLine", "Change", "FileChange"]

_CHUNK_BYTES = 1 << 18
_FILE_START = b"diff --git "
_HUNK_START = re.compile(rb"@@ -\S+ \+(\d+)")


class AddedLine(NamedTuple):
    path: str
    number: int
    text: str


@dataclass(frozen=True)
class Change:
    """Each property asks git once, and only if it is used."""

    repository: Repository
    old: str  # a tree or a commit
    new: str
    deadline: float | None = None  # by time.monotonic(), for searches of its lines

    @cached_property
    def _diff(self) -> StoredDiff:
        return StoredDiff(self.repository.git, self.old, self.new)

    @property
    def files(self) -> tuple[FileChange, ...]:
        return self._diff.files

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    @property
    def excess(self) -> str:
        """The size limit that it is past, if any. Then none of its lines are read, and it must be refused."""
        return self._diff.excess

    @property
    def added_lines(self) -> Iterator[AddedLine]:
        """Read anew each time, since all of them together may not fit in memory."""
        for path, number, line in self._changed_lines():
            if line.startswith(b"+"):
                yield AddedLine(path, number, line[1:].removesuffix(b"\n").decode(errors="replace"))

    @cached_property
    def changed_line_count(self) -> int:
        return sum(1 for _ in self._changed_lines())

    def _changed_lines(self) -> Iterator[tuple[str, int, bytes]]:
        """Each added or removed line of a text file, with its sign."""
        if self.excess:
            return
        patch, offset = self._diff.patch, 0
        path, number, is_in_header, is_text = "", 0, True, False
        while patch.seek(offset) >= 0 and (lines := patch.readlines(_CHUNK_BYTES)):
            for line in lines:
                offset += len(line)
                if is_text and line.startswith((b"+", b"-")):
                    yield path, number, line
                    number += line.startswith(b"+")
                elif line.startswith(_FILE_START):
                    is_in_header, is_text = True, False
                elif is_in_header and line.startswith(b"+++ "):
                    path = _new_path(line)
                elif start := _HUNK_START.match(line):
                    number = int(start[1])
                    if is_in_header:
                        patch.seek(offset)
                        opening = patch.read(BYTES_THAT_SHOW_A_BINARY).partition(b"\n" + _FILE_START)[0]
                        is_in_header, is_text = False, b"\0" not in opening

    def patch(self, *options: str, path: str = "") -> bytes:
        only = ("--", path) if path else ()
        return self.repository.git.raw(*PLAIN_DIFF, "-M", *(options or ("-p",)), self.old, self.new, *only)


def _new_path(line: bytes) -> str:
    name = line.removeprefix(b"+++ ").removesuffix(b"\n").removesuffix(b"\t")
    if name.startswith(b'"'):
        name = codecs.escape_decode(name[1:-1])[0]
    return os.fsdecode(name.removeprefix(b"b/"))
