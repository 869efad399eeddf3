"""Read the files of a tree, asking git as late and as seldom as possible."""

import posixpath
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from loopctl.workspace.change import ABSENT_MODE, SYMLINK_MODE, Change, FileChange
from loopctl.workspace.git import GitError
from loopctl.workspace.repository import Repository


def within(folder: str, path: str) -> str:
    """A path from the root, which is itself ""."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


@lru_cache(512)
def _blob(repository: Repository, name: str) -> bytes | None:
    """Most files are the same in every tree."""
    with suppress(GitError):
        return repository.git.raw("cat-file", "blob", name)
    return None


class Tree:
    def __init__(self, repository: Repository, revision: str) -> None:
        self.repository, self.revision = repository, revision
        self._contents: dict[str, bytes | None] = {}
        self._folders: dict[str, dict[str, str]] = {}
        self._objects: dict[str, str] = {}  # by path, for the folders that were listed

    def read(self, path: str) -> bytes | None:
        if path not in self._contents:
            if self._objects.get(path) and self.has(path):
                self._contents[path] = _blob(self.repository, self._objects[path])
            else:
                self._contents[path] = self.repository.read_file(self.revision, path)
        return self._contents[path]

    def text(self, path: str) -> str:
        """Empty where there is no such file."""
        return (self.read(path) or b"").decode("utf-8-sig", "replace") if self.has(path) else ""

    def entries(self, folder: str = "") -> dict[str, str]:
        """Name to mode."""
        if folder not in self._folders:
            is_folder = not folder or self._mode(folder) == "040000"
            records = self.repository.git.records("ls-tree", "-z", f"{self.revision}:{folder}") if is_folder else []
            listed = {name: facts.split() for facts, _, name in (record.partition("\t") for record in records)}
            self._objects |= {posixpath.join(folder, name): facts[2] for name, facts in listed.items()}
            self._folders[folder] = {name: facts[0] for name, facts in listed.items()}
        return self._folders[folder]

    def has(self, path: str) -> bool:
        return self._mode(path).startswith(("10", SYMLINK_MODE))

    def entry(self, path: str) -> tuple[str, str]:
        """Its mode and its object, or empty strings."""
        return self._mode(path), self._objects.get(path, "")

    def link_target(self, path: str) -> str | None:
        if self._mode(path) != SYMLINK_MODE:
            return None
        return within(posixpath.dirname(path), self.text(path))

    @cached_property
    def files(self) -> list[str]:
        """All of them, which is slow in a large repository."""
        return self.repository.files(self.revision)

    def _mode(self, path: str) -> str:
        folder, _, name = path.rpartition("/")
        return "" if path.startswith("/") else self.entries(folder).get(name, "")


@dataclass(frozen=True)
class TreePair:
    """A tree beside the one whose tests are the reference."""

    base: Tree
    now: Tree
    is_test_file: Callable[[str], bool]


class PinnedTree(Tree):
    """A commit, with some files taken from other commits."""

    def __init__(self, repository: Repository, revision: str, pinned: Mapping[str, str]) -> None:
        """`pinned` maps a path to the commit that it is taken from. If it is absent there, it is deleted."""
        super().__init__(repository, revision)
        self._unpinned = Tree(repository, revision)
        trees = {commit: Tree(repository, commit) for commit in pinned.values()}
        self.pinned = {path: trees[commit] for path, commit in pinned.items()}

    def read(self, path: str) -> bytes | None:
        return self.pinned.get(path, self._unpinned).read(path)

    def entries(self, folder: str = "") -> dict[str, str]:
        if folder not in self._folders:
            entries, start = dict(self._unpinned.entries(folder)), posixpath.join(folder, "")
            for path, tree in self.pinned.items():
                name, is_deeper, _ = path.removeprefix(start).partition("/")
                if path.startswith(start) and tree.has(path):
                    entries[name] = "040000" if is_deeper else tree.entries(folder)[name]
                elif path.startswith(start) and not is_deeper and entries.get(name) != "040000":
                    entries.pop(name, None)
            self._folders[folder] = entries
        return self._folders[folder]

    def entry(self, path: str) -> tuple[str, str]:
        return self.pinned.get(path, self._unpinned).entry(path)

    @cached_property
    def files(self) -> list[str]:
        kept = [path for path in self._unpinned.files if path not in self.pinned]
        return kept + [path for path, tree in self.pinned.items() if tree.has(path)]

    def differences(self, other: Tree) -> list[FileChange]:
        """The files of `other` that are not as they are here."""
        files = [f for f in Change(self.repository, self.revision, other.revision).files if f.path not in self.pinned]
        for path in self.pinned:
            old, new = (tree.entry(path) if tree.has(path) else (ABSENT_MODE, "") for tree in (self, other))
            if old != new:
                files.append(FileChange(path, old[0], new[0], old[1], new[1]))
        return sorted(files, key=lambda file: file.path)
