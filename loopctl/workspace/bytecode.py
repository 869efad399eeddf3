"""The Python bytecode that may stay in a checkout. To compile a suite anew can take a quarter of its time.

Python trusts bytecode whose source has the same size and second, and any code can forge it. So it stays only if
trusted code wrote it, and only until it or its source is written to.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from loopctl.workspace.files import Signature, is_folder, remove, signature


class Bytecode:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.kept: dict[str, Signature] = {}
        self.trusts_new = False  # whether the code that runs now may add to it

    def sort_out(self, found: Iterable[str]) -> None:
        """`found` is all of it that is there, as folders or files."""
        for path in found:
            place = self._root / path
            if place.name != "__pycache__" or not is_folder(place):
                remove(place)
                continue
            for file in place.iterdir():
                name = f"{path}/{file.name}"
                if self.trusts_new and file.suffix == ".pyc":
                    self.kept[name] = signature(file)
                elif name not in self.kept:
                    remove(file)
            with suppress(OSError):
                place.rmdir()
        self.drop_stale()

    def drop_stale(self) -> None:
        for path in [path for path in self.kept if not self._is_current(path)]:
            del self.kept[path]
            file = self._root / path
            if file.parent.resolve() != self._root.resolve() / Path(path).parent:  # a link has taken a folder's place
                continue
            remove(file)
            with suppress(OSError):  # an empty folder could still be imported
                for folder in list(Path(path).parents)[:-1]:
                    (self._root / folder).rmdir()

    def _is_current(self, path: str) -> bool:
        file, known = self._root / path, self.kept[path]
        source = file.parent.with_name(f"{file.name.partition('.')[0]}.py")
        with suppress(OSError):
            if known and signature(file) == known:
                return max(source.stat().st_ctime_ns, source.lstat().st_ctime_ns) < known[2]
        return False
