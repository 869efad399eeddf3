"""The difference between two trees, read from git's objects and never from a checkout."""

import codecs
import os
import re
from dataclasses import dataclass
from functools import cached_property

from loopctl.workspace.repository import Repository

SYMLINK_MODE, SUBMODULE_MODE, ABSENT_MODE = "120000", "160000", "000000"
_HUNK_START = re.compile(rb"@@ -\S+ \+(\d+)")
_PLAIN_DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")


@dataclass(frozen=True)
class FileChange:
    """A rename is a deletion and an addition."""

    path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str

    @property
    def is_added(self) -> bool:
        return self.old_mode == ABSENT_MODE

    @property
    def is_deleted(self) -> bool:
        return self.new_mode == ABSENT_MODE


@dataclass(frozen=True)
class AddedLine:
    path: str
    number: int
    text: str


@dataclass(frozen=True)
class Change:
    """Each property asks git once, and only if it is used."""

    repository: Repository
    old: str  # a tree or a commit
    new: str

    @cached_property
    def _listing_and_patch(self) -> tuple[bytes, bytes]:
        if self.old == self.new:
            return b"", b""
        # --text, or a `-diff` attribute would hide added lines from the rules.
        git = self.repository.git.with_env(GIT_INDEX_FILE="")  # or git reads the whole index, for nothing
        output = git.raw(*_PLAIN_DIFF, "-z", "--raw", "-p", "-U0", "--text", self.old, self.new)
        listing, _, patch = output.partition(b"\0\0")
        return listing, patch

    @cached_property
    def files(self) -> tuple[FileChange, ...]:
        fields = os.fsdecode(self._listing_and_patch[0]).split("\0")
        pairs = zip(fields[::2], fields[1::2], strict=False)
        return tuple(FileChange(path, *header[1:].split()[:4]) for header, path in pairs)

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    @cached_property
    def _lines(self) -> tuple[tuple[AddedLine, ...], int]:
        added, removed = [], 0
        for section in (b"\n" + self._listing_and_patch[1]).split(b"\ndiff --git ")[1:]:
            header, marker, hunks = section.partition(b"\n@@ ")
            path, number = _new_path(header), 0
            is_binary = b"\0" in hunks[:8000]
            for line in () if is_binary else (marker + hunks).split(b"\n"):
                if line.startswith(b"+"):
                    added.append(AddedLine(path, number, line[1:].decode(errors="replace")))
                    number += 1
                elif line.startswith(b"-"):
                    removed += 1
                elif start := _HUNK_START.match(line):
                    number = int(start[1])
        return tuple(added), removed

    @property
    def added_lines(self) -> tuple[AddedLine, ...]:
        return self._lines[0]

    @property
    def changed_line_count(self) -> int:
        return len(self._lines[0]) + self._lines[1]

    def patch(self, *options: str) -> bytes:
        return self.repository.git.raw(*_PLAIN_DIFF, "-M", *(options or ("-p",)), self.old, self.new)


def _new_path(header: bytes) -> str:
    name = header.rpartition(b"\n+++ ")[2].removesuffix(b"\t")
    if name.startswith(b'"'):
        name = codecs.escape_decode(name[1:-1])[0]
    return os.fsdecode(name.removeprefix(b"b/"))
