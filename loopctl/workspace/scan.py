"""Find how a checkout's files differ from its index."""

import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from loopctl.process.writes import WriteWatch
from loopctl.workspace.change import SUBMODULE_MODE
from loopctl.workspace.files import is_folder, signature
from loopctl.workspace.git import Git

_MOST_PATH_ARGUMENTS = 200


@dataclass(frozen=True)
class Scan:
    changed: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    submodules: dict[str, str] = field(default_factory=dict)  # the disturbed ones, with their right commits
    untracked: list[str] = field(default_factory=list)  # a folder stands for all that is in it

    @property
    def tracked(self) -> list[str]:
        return [*self.changed, *self.deleted]


class Scanner:
    def __init__(self, git: Git, root: Path, is_of_interest: Callable[[str], bool]) -> None:
        self._git, self._root, self._is_of_interest = git, root, is_of_interest
        self._watch: WriteWatch | None = None
        self._unwatched: set[str] = set()  # submodules, and each folder that was ever untracked
        self._last_untracked: list[str] = []

    def everything(self) -> Scan:
        return self._scan([])

    def watch_from_here(self, tree: str) -> None:
        if self._watch is None:
            entries = [entry.partition("\t") for entry in self._git.records("ls-tree", "-r", "-d", "-z", tree)]
            self._unwatched |= {path for header, _, path in entries if header.startswith(SUBMODULE_MODE)}
            self._watch = WriteWatch(self._root, [path for _, _, path in entries])
        self._watch.take()

    def what_was_written(self) -> Scan:
        """The same answer as `everything`, from the paths that the watch names. No verdict may rest on it."""
        written = self._watch.take() if self._watch else None
        if written is None:
            return self.everything()
        unseen = (path for path in {*self._last_untracked, *self._unwatched} if signature(self._root / path))
        among = sorted({*written, *unseen})
        return self._scan(limited_to(among)) if among else Scan()

    def _scan(self, limit: list[str]) -> Scan:
        # The two scans are what an iteration costs, so they run side by side.
        differences, others = self._git.together(
            ("diff-files", "-z", "--raw", "--ignore-submodules=none", *limit),
            ("ls-files", "-z", "-o", "--directory", *limit),
        )
        scan = Scan(untracked=[path.removesuffix("/") for path in others])
        for header, path in zip(differences[::2], differences[1::2], strict=True):
            old_mode, new_mode, old_blob, _, status = header[1:].split()
            if status == "D" or not (new_mode == old_mode == SUBMODULE_MODE or _is_plain(self._root / path)):
                scan.deleted.append(path)
                if is_folder(self._root / path):  # git lists no folder under the name of a tracked file
                    scan.untracked.append(path)
            elif new_mode == SUBMODULE_MODE:
                scan.submodules[path] = old_blob
            else:
                scan.changed.append(path)
        scan.untracked[:] = self._last_untracked = list(filter(self._is_of_interest, scan.untracked))
        self._unwatched.update(path for path in scan.untracked if is_folder(self._root / path))
        return scan


def limited_to(paths: list[str]) -> list[str]:
    return ["--", *paths] if len(paths) <= _MOST_PATH_ARGUMENTS else []


def _is_plain(path: Path) -> bool:
    """Git can store files and links. A pipe or a folder in a file's place counts as the file's absence."""
    mode = path.lstat().st_mode
    return stat.S_ISREG(mode) or stat.S_ISLNK(mode)
