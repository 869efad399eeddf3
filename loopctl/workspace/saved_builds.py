"""A copy of a checkout's ignored files as they were for an accepted tree, so that a revert can undo them too.

Files come back with their old times. Whatever a build tool must redo, because its source is newer, it still redoes.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from loopctl.workspace.dependencies import is_bytecode, is_venv
from loopctl.workspace.files import OF_A_FOLDER, Signature, is_folder, make_room, parents, remove, signature, unlock


class SavedBuilds:
    def __init__(self, root: Path, store: Path) -> None:
        self._root, self._store = root, store
        self._saved: dict[str, Signature] = {}  # a folder comes before what is in it
        remove(store)

    def save(self, untracked: Iterable[str], besides: Collection[str]) -> None:
        """Copies only what has changed since the last time."""
        found = dict(self._walk(untracked, besides))
        for path in self._saved.keys() - found.keys():
            remove(self._store / path)
        caches = self._caches(found)
        for path, now in found.items():
            if now not in (OF_A_FOLDER, self._saved.get(path)) and caches.isdisjoint(parents(path)):
                self._store.mkdir(exist_ok=True)
                unlock(self._root / path)
                _copy(self._root / path, make_room(self._store, path))
        self._saved = found

    def restore(self, untracked: Iterable[str], besides: Collection[str]) -> tuple[list[str], list[str]]:
        """Returns the paths that were removed, and those that were put back."""
        found, removed = dict(self._walk(untracked, besides)), []
        # With no earlier state to go back to, each attempt would have to fill the cache from nothing.
        first_filled = self._caches(found) - self._saved.keys()
        spared = first_filled.union(*map(parents, first_filled))
        for path, now in found.items():
            is_spared = path in spared or not first_filled.isdisjoint(parents(path))
            is_in_use = now == OF_A_FOLDER and any(other.startswith(f"{path}/") for other in besides)
            if now != self._saved.get(path) and not (is_spared or is_in_use) and os.path.lexists(self._root / path):
                remove(self._root / path)
                removed.append(path)
        missing = [path for path, was in self._saved.items() if found.get(path) != was]
        return removed, [path for path in missing if self._put_back(path)]

    def _put_back(self, path: str) -> bool:
        """Not where a tracked file has taken its place."""
        above = (self._root / parent for parent in parents(path))
        if os.path.lexists(self._root / path) or any(os.path.lexists(it) and not is_folder(it) for it in above):
            return False
        if self._saved[path] == OF_A_FOLDER:
            make_room(self._root, path).mkdir()
        elif os.path.lexists(self._store / path):
            _copy(self._store / path, make_room(self._root, path))
            self._saved[path] = signature(self._root / path)
        return os.path.lexists(self._root / path)

    def _walk(self, paths: Iterable[str], besides: Collection[str]) -> Iterator[tuple[str, Signature]]:
        for path in paths:
            place = self._root / path
            if path in besides or is_bytecode(path) or not os.path.lexists(place):
                continue
            mode = place.lstat().st_mode
            if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                yield path, signature(place)
            elif stat.S_ISDIR(mode):
                unlock(place)
                yield path, OF_A_FOLDER
                if place.name != "node_modules" and not is_venv(place):
                    yield from self._walk([f"{path}/{child.name}" for child in place.iterdir()], besides)

    @staticmethod
    def _caches(paths: Iterable[str]) -> set[str]:
        """Folders, such as Cargo's `target`, whose tool makes any missing file again. They are too large to copy."""
        return {path.removesuffix("/CACHEDIR.TAG") for path in paths if path.endswith("/CACHEDIR.TAG")}


def _copy(source: Path, target: Path) -> None:
    shutil.copy2(source, target, follow_symlinks=False)
