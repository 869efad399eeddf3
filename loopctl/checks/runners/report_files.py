"""The JUnit reports that a command wrote, told from those that were there before."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

_LOOKS_LIKE_A_REPORT = re.compile(rb"<testsuites?[\s>/]")
_HEAD_BYTES = 4096
_HOLDS_NO_MODULE = {"node_modules", "resources", "vendor"}


class ReportFiles:
    """Made before the command runs. Old reports are removed; any other match is left alone, and ignored."""

    def __init__(self, root: Path, find: Callable[[], Iterator[Path]]) -> None:
        self._find = find
        self._old: dict[Path, tuple[int, int]] = {}
        for path in self._matches():
            with path.open("rb") as file:
                is_report = _LOOKS_LIKE_A_REPORT.search(file.read(_HEAD_BYTES))
            if is_report and path.resolve().is_relative_to(root.resolve()):
                path.unlink()  # which also makes Gradle run a task that it took for up to date
            else:
                self._old[path] = _stamp(path)

    def fresh(self) -> list[Path]:
        return [path for path in self._matches() if self._old.get(path) != _stamp(path)]

    def _matches(self) -> list[Path]:
        return sorted({path for path in self._find() if path.is_file()})


def matching(root: Path, pattern: str) -> Iterator[Path]:
    return (root / name for name in glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207 (may be absolute)


def in_any_module(root: Path, patterns: Collection[str]) -> Iterator[Path]:
    """Each pattern starts with a build's output folder, which may stand in any folder of the project."""
    outputs = {pattern.partition("/")[0] for pattern in patterns}
    for folder, below, _ in os.walk(root) if patterns else ():
        if not outputs.isdisjoint(below):
            yield from (path for pattern in patterns for path in Path(folder).glob(pattern))
        below[:] = [name for name in below if name[0] != "." and name not in outputs and name not in _HOLDS_NO_MODULE]


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size
