"""Keep what a check or an agent has left in $LOOP_ARTIFACTS, and tell which of it are pictures."""

import os
import re
import stat
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from loopctl.redaction import redact, redact_bytes
from loopctl.workspace.files import files_under, make_room, remove

MOST_FILES, MOST_BYTES = 200, 20_000_000  # of one reading or call
MOST_BYTES_OF_A_RUN = 200_000_000
LEFT_OUT = (
    f"Some of $LOOP_ARTIFACTS was left out. Only plain files are kept: up to {MOST_FILES} of them, and "
    f"{MOST_BYTES // 1_000_000} MB, from each reading or call."
)
_DEEPEST = 10
# By content, since a name proves nothing. SVG is none of them: it is a document, and may hold a script.
_PICTURE_TYPES = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
}
_lock = threading.Lock()  # attempts are measured side by side

Picture = tuple[bytes, str]  # its content, and its media subtype


def keep(source: Path, target: Path, *, replaces: bool = False) -> bool:
    """Copy, over the earlier files of the same names, or in place of all. Returns whether nothing was left out."""
    is_whole, room, count = True, MOST_BYTES, 0
    with _lock:
        if replaces:
            remove(target)
        for path, folder in _entries(source):
            content = _plain_content(path.name, folder, room) if count < MOST_FILES else None
            if content is None:
                is_whole = False
                continue
            room, count = room - len(content), count + 1
            name = "".join(letter if letter.isprintable() else "_" for letter in redact(str(path)))
            try:
                target.mkdir(parents=True, exist_ok=True)
                make_room(target, name).write_bytes(redact_bytes(content))
            except OSError:  # a full disk is no reason to lose the reading
                is_whole = False
    return is_whole


def _entries(top: Path) -> Iterator[tuple[Path, int]]:
    """All that the walk does not enter, each with its open folder, so that no link can be put in the way."""
    with suppress(OSError):
        for parent, folders, files, opened in os.fwalk(top):
            place = Path(parent).relative_to(top)
            shut = [it for it in folders if len(place.parts) >= _DEEPEST or Path(parent, it).is_symlink()]
            folders[:] = sorted(set(folders) - set(shut))
            yield from ((place / name, opened) for name in sorted((*files, *shut)))


def _plain_content(name: str, folder: int, most_bytes: int) -> bytes | None:
    def is_plain(found: os.stat_result) -> bool:
        return stat.S_ISREG(found.st_mode) and found.st_nlink == 1 and found.st_size <= most_bytes

    with suppress(OSError):
        if is_plain(os.lstat(name, dir_fd=folder)):
            with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
                return file.read(most_bytes) if is_plain(os.fstat(file.fileno())) else None
    return None


def trim(root: Path, spared: Collection[Path], is_accepted: Callable[[str], bool]) -> None:
    """Remove a run's oldest until the rest are within its limit. Those of accepted trees go last."""
    with _lock:
        found = {it: [file.stat() for file in files_under(it)] for it in (root.iterdir() if root.exists() else ())}
        excess = sum(file.st_size for files in found.values() for file in files) - MOST_BYTES_OF_A_RUN
        written_at = {it: max((file.st_mtime_ns for file in files), default=0) for it, files in found.items()}
        for folder in sorted(found, key=lambda it: (is_accepted(it.name), written_at[it])):
            if excess > 0 and folder not in spared:
                remove(folder)
                excess -= sum(file.st_size for file in found[folder])


def pictures_under(folder: Path) -> dict[str, Picture]:
    """By name."""
    with _lock:
        files = {str(file.relative_to(folder)): file.read_bytes() for file in files_under(folder)}
    types = _PICTURE_TYPES.items()
    return {name: (it, kind) for name, it in files.items() for kind, mark in types if re.match(mark, it, re.DOTALL)}
