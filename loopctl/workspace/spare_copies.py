"""Keep the copied dependencies of a throwaway worktree for the next one at its place, if they are unchanged."""

from collections.abc import Iterable
from pathlib import Path

from loopctl.workspace.dependencies import CACHES, has_changed
from loopctl.workspace.files import is_folder, make_room, remove, wait_for_a_later_time


class SpareCopies:
    def __init__(self, store: Path) -> None:
        self._store = store
        self._paths: list[str] = []
        self._since_ns = 0
        remove(store)

    def note_as_pristine(self, paths: Iterable[str]) -> None:
        self._store.mkdir(parents=True, exist_ok=True)
        marker = self._store / ".git"  # no copied path has this name; its time is by the file system's own clock
        marker.touch()
        self._paths, self._since_ns = list(paths), marker.stat().st_mtime_ns
        if self._paths:
            wait_for_a_later_time(marker)

    def put_away(self, root: Path) -> None:
        self.note_as_pristine(self._move(root, self._store))

    def bring_back(self, root: Path) -> None:
        self._move(self._store, root)
        self._paths = []

    def _move(self, source: Path, target: Path) -> list[str]:
        moved = []
        for path in self._paths:
            folder, place = source / path, target / path
            is_there = is_folder(folder) and folder.resolve() == source.resolve() / path
            if is_there and not has_changed(str(folder), self._since_ns) and (target == self._store or _is_free(place)):
                for name in CACHES if folder.name == "node_modules" else ():
                    remove(folder / name)  # it may hold what a hidden check has read
                folder.rename(make_room(target, path))
                moved.append(path)
        return moved


def _is_free(place: Path) -> bool:
    return not (place.exists() or place.is_symlink()) and is_folder(place.parent) and place.resolve() == place
