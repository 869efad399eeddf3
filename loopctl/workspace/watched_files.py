"""Notice what changes among the user's own files during a run, and keep each version that no commit has.

Nothing is put back, as it may have been the user who changed them.
"""

import filecmp
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopctl.system.family import open_files
from loopctl.system.stopwatch import awake_seconds
from loopctl.text import listed
from loopctl.workspace.copying import overlap
from loopctl.workspace.dependencies import is_cache
from loopctl.workspace.files import OF_A_FOLDER, make_room, move_aside, remove
from loopctl.workspace.git import Git, GitError
from loopctl.workspace.repository import Repository, own_git_dir

_STATUS = ("--no-optional-locks", "status", "--porcelain=v2", "-z", "--no-renames", "-uall", "--ignored=matching")
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1, "!": 1}  # in the order in which they get spares
_MOST_SPARES = 2000
# Past these a file is hard-linked, which saves it from deletion but not from a write into it.
_MOST_BYTES_OF_ONE, _MOST_BYTES = 10_000_000, 100_000_000
# The least time between two scans, by the size of the index. So they take a few hundredths of a run's time at most.
_INDEX_BYTES_PER_SECOND = 1_000_000

_Stamp = tuple[int, ...] | None  # inode, size and time


class _Entry(NamedTuple):
    path: str
    kind: str  # a key of _FIELDS_BEFORE_PATH
    staged: str = ""  # the index's blob, if it is not the commit's
    is_edited: bool = False  # since it was staged


class WatchedFiles:
    def __init__(self, repository: Repository, spares: Path, replaced: Path, shared: Collection[str]) -> None:
        """`shared` are the paths that the run may write to. Spares that a killed run has left are taken over."""
        self._repository, self._root = repository, repository.root
        self._spares, self._replaced, self._shared = spares, replaced, list(shared)
        self._entries: dict[str, _Entry] | None = None
        self._stamps: dict[str, _Stamp] = {}  # of the user's files, when their spares were made
        self._next_scan = 0.0
        self._is_scan_due = False
        self._changed: set[str] = set()
        self._logs: set[str] = set()

    def look(self) -> None:
        """Before and after a call."""
        self._is_scan_due = True
        if awake_seconds() >= self._next_scan:
            self._scan()

    def conclude(self) -> list[str]:
        """What to tell the user."""
        self._take_over_spares()
        if self._is_scan_due:
            self._scan()
        self._keep_replaced()
        remove(self._spares)
        changed, self._changed, self._entries, self._stamps = sorted(self._changed), set(), None, {}
        self._next_scan = 0.0
        if not changed:
            return []
        told = f"Files in your checkout changed during the run: {listed(changed)}. If that was not you, look at them."
        if self._replaced.exists():
            told += f" The uncommitted versions that they replaced are in {self._replaced}."
        return [told]

    def _scan(self) -> None:
        self._take_over_spares()
        self._keep_replaced()
        try:
            entries = {entry.path: entry for entry in self._list("")}
        except GitError:
            self._changed.add(".git")
            return
        self._spares.mkdir(parents=True, exist_ok=True)
        if self._entries is not None:
            self._compare(self._entries, entries)
        self._entries, self._is_scan_due = entries, False
        kinds = list(_FIELDS_BEFORE_PATH)
        ranked = sorted(entries.values(), key=lambda it: (kinds.index(it.kind), it.path.count("/")))
        wanted = dict.fromkeys(entry.path for entry in ranked[:_MOST_SPARES] if entry.path not in self._logs)
        for path in self._stamps.keys() - wanted:
            del self._stamps[path]
            remove(self._spares / path)
        room = _MOST_BYTES
        for path in wanted:
            if path not in self._stamps:
                self._stamps[path] = _stamp(self._root / path)
                self._make_spare(path, min(room, _MOST_BYTES_OF_ONE))
            size = (self._stamps[path] or OF_A_FOLDER)[1]
            room -= size if size <= min(room, _MOST_BYTES_OF_ONE) else 0
        with suppress(OSError):
            index_bytes = (own_git_dir(self._root) / "index").stat().st_size
            self._next_scan = awake_seconds() + index_bytes / _INDEX_BYTES_PER_SECOND

    def _list(self, folder: str) -> Iterator[_Entry]:
        """Git names a folder for all that is in it, if that is ignored or a repository."""
        for record in Git(self._root / folder).records(*_STATUS, "--ignore-submodules=none"):
            if (kind := record[0]) not in _FIELDS_BEFORE_PATH:
                continue
            *fields, name = record.split(" ", _FIELDS_BEFORE_PATH[kind])
            path = f"{folder}{name}".removesuffix("/")
            if kind == "1" and fields[2].startswith("S") and (self._root / path / ".git").exists():
                yield from self._list(f"{path}/")
            elif kind == "1":
                is_staged = fields[1][0] not in ".D" and not folder
                yield _Entry(path, kind, fields[7] if is_staged else "", is_edited=fields[1][1] != ".")
            elif not any(map(is_cache, path.split("/"))) and not any(overlap(path, it) for it in self._shared):
                yield _Entry(path, kind)

    def _compare(self, before: dict[str, _Entry], after: dict[str, _Entry]) -> None:
        new = [entry for path, entry in after.items() if path not in before and entry.kind != "!"]
        self._changed.update(self._besides_logs(new))
        for path, entry in before.items():
            now = after.get(path)
            was_deleted = entry.kind in "?!" and not os.path.lexists(self._root / path)
            if not now and was_deleted and path not in self._logs:
                self._changed.add(path)
            if entry.staged and entry.is_edited and not (now and now.staged == entry.staged):
                self._keep_staged(entry)

    def _keep_staged(self, entry: _Entry) -> None:
        git = self._repository.git
        if git.maybe("rev-parse", f"HEAD:{entry.path}") != entry.staged:
            self._changed.add(entry.path)
            with suppress(GitError, OSError):
                content = git.raw("cat-file", "blob", entry.staged)
                make_room(self._spares, f".git/{entry.path}.staged").write_bytes(content)
                move_aside(self._spares / ".git", f"{entry.path}.staged", self._replaced)

    def _keep_replaced(self) -> None:
        now = {path: _stamp(self._root / path) for path in self._stamps}
        differing = [path for path, stamp in self._stamps.items() if now[path] != stamp]
        known = self._entries or {}
        for path in self._besides_logs([known.get(path, _Entry(path, "?")) for path in differing]):
            spare = self._spares / path
            if _is_copy(spare, self._root / path):
                continue
            self._changed.add(path)
            if os.path.lexists(spare) and _stamp(spare) != now[path]:
                move_aside(self._spares, path, self._replaced)
        for path in differing:
            del self._stamps[path]
            remove(self._spares / path)

    def _besides_logs(self, entries: list[_Entry]) -> list[str]:
        """An untracked file that a program holds open, such as this run's own log, is that program's to write."""
        if unknown := {it.path for it in entries if it.kind in "?!"} - self._logs:
            in_use = open_files()
            self._logs.update(path for path in unknown if str(self._root / path) in in_use)
        return [it.path for it in entries if it.path not in self._logs]

    def _make_spare(self, path: str, most_bytes: int) -> None:
        source = self._root / path
        with suppress(OSError):
            found = source.lstat()
            if not (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)):
                return
            if found.st_size > most_bytes:
                os.link(source, make_room(self._spares, path))
            else:
                draft = make_room(self._spares, ".git/draft")  # so that a kill leaves no half of a spare
                shutil.copy2(source, draft, follow_symlinks=False)
                draft.replace(make_room(self._spares, path))

    def _take_over_spares(self) -> None:
        if self._entries is None and not self._stamps:
            remove(self._spares / ".git")
            for spare in _files_in(self._spares):
                path = str(spare.relative_to(self._spares))
                is_linked = _stamp(spare) == _stamp(self._root / path)
                self._stamps[path] = _stamp(spare) if is_linked else ()  # unlike any, so the two are compared


def _files_in(folder: Path) -> Iterator[Path]:
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def _stamp(path: Path) -> _Stamp:
    """Without the ctime, which a hard link changes. A folder only has to exist."""
    try:
        found = path.lstat()
    except OSError:
        return None
    return OF_A_FOLDER if stat.S_ISDIR(found.st_mode) else (found.st_ino, found.st_size, found.st_mtime_ns)


def _is_copy(spare: Path, file: Path) -> bool:
    with suppress(OSError):
        if spare.is_symlink():
            return spare.readlink() == file.readlink()
        return not spare.samefile(file) and filecmp.cmp(spare, file, shallow=False)
    return False
