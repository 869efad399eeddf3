"""The difference between two trees, read from git's objects and never from a checkout."""

import codecs
import os
import re
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO, NamedTuple

from loopctl.workspace.repository import Repository

SYMLINK_MODE, SUBMODULE_MODE, ABSENT_MODE = "120000", "160000", "000000"
MOST_DIFF_BYTES = 100_000_000
_CHUNK_BYTES = 1 << 18
_BYTES_THAT_SHOW_A_BINARY = 8000
_FILE_START = b"diff --git "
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
    def _listing_and_patch(self) -> tuple[bytes, IO[bytes]]:
        """A large patch is kept on disk, and is cut off soon after MOST_DIFF_BYTES."""
        listing, patch = bytearray(), tempfile.SpooledTemporaryFile(4 * _CHUNK_BYTES)  # noqa: SIM115
        weakref.finalize(self, patch.close)
        if self.old == self.new:
            return b"", patch
        # --text, or a `-diff` attribute would hide added lines from the rules.
        git = self.repository.git.with_env(GIT_INDEX_FILE="")  # or git reads the whole index, for nothing
        chunks = git.chunks(*_PLAIN_DIFF, "-z", "--raw", "-p", "-U0", "--text", self.old, self.new)
        for chunk in chunks:
            listing += chunk
            if (end := listing.find(b"\0\0", -len(chunk) - 1)) >= 0:
                patch.write(listing[end + 2 :])
                del listing[end:]
                break
        for chunk in chunks:
            patch.write(chunk)
            if patch.tell() > MOST_DIFF_BYTES:
                chunks.close()
        return bytes(listing), patch

    @cached_property
    def files(self) -> tuple[FileChange, ...]:
        fields = os.fsdecode(self._listing_and_patch[0]).split("\0")
        pairs = zip(fields[::2], fields[1::2], strict=False)
        return tuple(FileChange(path, *header[1:].split()[:4]) for header, path in pairs)

    @property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    @property
    def is_too_large(self) -> bool:
        """Then none of its lines are read, and it must be refused."""
        return self._listing_and_patch[1].seek(0, os.SEEK_END) > MOST_DIFF_BYTES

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
        if self.is_too_large:
            return
        patch, offset = self._listing_and_patch[1], 0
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
                        opening = patch.read(_BYTES_THAT_SHOW_A_BINARY).partition(b"\n" + _FILE_START)[0]
                        is_in_header, is_text = False, b"\0" not in opening

    def patch(self, *options: str) -> bytes:
        return self.repository.git.raw(*_PLAIN_DIFF, "-M", *(options or ("-p",)), self.old, self.new)


def _new_path(line: bytes) -> str:
    name = line.removeprefix(b"+++ ").removesuffix(b"\n").removesuffix(b"\t")
    if name.startswith(b'"'):
        name = codecs.escape_decode(name[1:-1])[0]
    return os.fsdecode(name.removeprefix(b"b/"))
