"""Find how a checkout's files differ from its index."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from loopctl.workspace.change import SUBMODULE_MODE, SYMLINK_MODE
from loopctl.workspace.files import is_folder, parents, unlock
from loopctl.workspace.git import Git, GitError, limited_to

_SHA1_DIGITS = 40
_BLOCK_BYTES = 64 * 1024


@dataclass(frozen=True)
class Scan:
    changed: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    submodules: dict[str, str] = field(default_factory=dict)  # the disturbed ones, with their right commits
    untracked: list[str] = field(default_factory=list)  # a folder stands for all that is in it
    unconverted: list[str] = field(default_factory=list)  # the changed files whose CRLF git must leave as it is
    respelled: list[str] = field(default_factory=list)  # the new names of deleted files, which differ only in case

    @property
    def tracked(self) -> list[str]:
        return [*self.changed, *self.deleted]


class Scanner:
    def __init__(self, git: Git, root: Path, is_of_interest: Callable[[str], bool]) -> None:
        self._git, self._root, self._is_of_interest = git, root, is_of_interest
        self._known_trees: set[str] = set()
        self.folders: list[str] = []  # each that was ever tracked; a folder comes before those in it

    def learn_folders(self, tree: str, added: Iterable[str] | None = None) -> None:
        """`added` spares the call to git, for a tree that has only those files more than a known one."""
        if tree in self._known_trees:
            return
        self._known_trees.add(tree)
        if added is None:
            found = set(self._git.records("ls-tree", "-r", "-d", "-z", "--name-only", tree))
        else:
            found = {parent for path in added for parent in parents(path)}
        if found:
            self.folders = sorted({*self.folders, *found})

    def unlock_folders(self) -> None:
        """Git only warns of a folder that it cannot read or write, and so would miss a change or leave one behind."""
        root, links = os.fspath(self._root), list[str]()
        for folder in self.folders:
            with suppress(OSError):
                mode = os.lstat(f"{root}/{folder}").st_mode
                if stat.S_ISLNK(mode):
                    links.append(f"{folder}/")
                elif stat.S_ISDIR(mode) and ~mode & stat.S_IRWXU and not folder.startswith(tuple(links)):
                    unlock(self._root / folder)

    @cached_property
    def _ignores_case(self) -> bool:
        return ignores_case(self._git)

    def scan(self, *, enters_submodules: bool) -> Scan:
        # The two scans are what an iteration costs, so they run side by side.
        differences, others = self._git.together(
            ("diff-files", "-z", "--raw", f"--ignore-submodules={'none' if enters_submodules else 'dirty'}"),
            ("ls-files", "-z", "-o", "--directory"),
        )
        scan, touched = Scan(untracked=[path.removesuffix("/") for path in others]), list[str]()
        same_mode: set[str] = set()
        for header, path in zip(differences[::2], differences[1::2], strict=True):
            old_mode, new_mode, old_blob, _, status = header[1:].split()
            if status == "D" or not (new_mode == old_mode == SUBMODULE_MODE or _is_plain(self._root / path)):
                scan.deleted.append(path)
                if is_folder(self._root / path):  # git lists no folder under the name of a tracked file
                    scan.untracked.append(path)
            elif new_mode == SUBMODULE_MODE:
                scan.submodules[path] = old_blob
            else:
                unlock(self._root / path)
                is_same = new_mode == old_mode != SYMLINK_MODE and is_blob(self._root / path, old_blob)
                (touched if is_same else scan.changed).append(path)
                if new_mode == old_mode:
                    same_mode.add(path)
        if self._ignores_case:
            new_names = respelled_files(self._git, self._root)
            scan.respelled.extend(new_names.values())
            scan.deleted.extend(sorted(new_names.keys() - scan.deleted))
            scan.changed[:] = [path for path in scan.changed if path not in new_names]
        if touched:
            self._git.maybe("update-index", "-q", "--refresh")
        for path, attributes in committed_with_crlf(self._git, self._root, scan.changed).items():
            if "eol=crlf" in attributes and path in same_mode and is_as_checked_out(self._git, self._root, path):
                scan.changed.remove(path)
            else:
                scan.unconverted.append(path)
        scan.untracked[:] = list(filter(self._is_of_interest, scan.untracked))
        for path in (path for path in scan.untracked if is_folder(self._root / path)):
            unlock(self._root / path)
        return scan


def ignores_case(git: Git) -> bool:
    return git.maybe("config", "--bool", "core.ignorecase") == "true"


def respelled_files(git: Git, root: Path) -> dict[str, str]:
    """The new path of each tracked file whose name has changed only in case. Git shows none where it ignores case."""
    tracked: dict[str, set[str]] = {}  # by folder
    for path in git.records("ls-files", "-z"):
        folder, _, name = path.rpartition("/")
        tracked.setdefault(folder, set()).add(name)
    found = {}
    for folder, names in tracked.items():
        with suppress(OSError):
            listed = {child.name for child in (root / folder).iterdir()}
            others = {name.lower(): name for name in listed - names}
            for name in names - listed:
                new_name = others.get(name.lower())
                if new_name and _is_plain(root / folder / new_name):
                    found[str(Path(folder, name))] = str(Path(folder, new_name))
    return found


def _is_plain(path: Path) -> bool:
    """Git can store files and links. A pipe or a folder in a file's place counts as the file's absence."""
    mode = path.lstat().st_mode
    return stat.S_ISREG(mode) or stat.S_ISLNK(mode)


def is_blob(path: Path, blob: str) -> bool:
    """Whether the file holds exactly that blob's bytes."""
    start = hashlib.new("sha1" if len(blob) == _SHA1_DIGITS else "sha256", b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: start).hexdigest() == blob


def committed_with_crlf(git: Git, root: Path, paths: list[str]) -> dict[str, str]:
    """The attributes of those files that have CRLF in git too, although an attribute says `text` or `eol`.

    Git must be kept from converting them.
    """
    suspects = {path for path in paths if _has_crlf(root / path)}
    if not suspects:
        return {}
    found = {}
    for record in git.records("ls-files", "-z", "--eol", *limited_to(sorted(suspects))):
        facts, _, path = record.partition("\t")
        in_git, _, attributes = facts.split(maxsplit=2)
        if path in suspects and in_git in ("i/crlf", "i/mixed") and attributes.startswith("attr/text"):
            found[path] = attributes
    return found


def is_as_checked_out(git: Git, root: Path, path: str) -> bool:
    try:
        return git.raw("cat-file", "--filters", f":0:{path}") == (root / path).read_bytes()
    except GitError:
        return False


def _has_crlf(path: Path) -> bool:
    if path.is_symlink():
        return False
    with path.open("rb") as file:
        return any(b"\r" in block for block in iter(lambda: file.read(_BLOCK_BYTES), b""))
