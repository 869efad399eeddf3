"""File operations that never follow a link out of a checkout."""

import itertools
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

Signature = tuple[int, int, int] | None
OF_A_FOLDER = (0, 0, 0)
_LONGEST_TICK_MS = 2000  # FAT's


def signature(path: Path) -> Signature:
    """Changes whenever a file is written or replaced; ctime cannot be set back. A folder only has to exist."""
    try:
        found = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return OF_A_FOLDER if stat.S_ISDIR(found.st_mode) else (found.st_ino, found.st_size, found.st_ctime_ns)


def wait_for_a_later_time(marker: Path) -> None:
    """File times move in ticks. Once this returns, whatever changes gets a later time than `marker` has."""
    with tempfile.TemporaryFile(dir=marker.parent) as probe:
        for _ in range(_LONGEST_TICK_MS):
            if os.fstat(probe.fileno()).st_mtime_ns > marker.stat().st_mtime_ns:
                return
            time.sleep(0.001)
            os.utime(probe.fileno())


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def files_under(top: Path) -> list[Path]:
    return sorted(Path(parent, name) for parent, _, names in os.walk(top) for name in names)


def unlock(path: Path) -> None:
    """Give the owner back the use of a file or a folder. No commit holds these bits."""
    with suppress(OSError):
        mode = path.lstat().st_mode
        needed = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR | stat.S_IWUSR
        if mode & needed != needed and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) | needed)


def unlock_folders(top: Path) -> None:
    if is_folder(top):
        unlock(top)
        for parent, folders, _ in os.walk(top):
            for name in folders:
                unlock(Path(parent, name))


def unlock_parents(root: Path, path: str) -> None:
    for parent in reversed(parents(path)):
        if not is_folder(root / parent):
            return
        unlock(root / parent)


def holds_nothing(path: Path) -> bool:
    """Whether it is a folder with only such folders in it. One that cannot be read may hold anything."""
    try:
        return is_folder(path) and all(map(holds_nothing, path.iterdir()))
    except OSError:
        return False


def remove(path: Path) -> None:
    if not is_folder(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # read-only folders, such as Go's module cache
        unlock_folders(path)
        shutil.rmtree(path)


def parents(path: str) -> list[str]:
    """The nearest first, and without the root."""
    found = []
    while path := path.rpartition("/")[0]:
        found.append(path)
    return found


def make_room(root: Path, path: str) -> Path:
    """Clear `path`, and make each folder above it a real one."""
    for parent in reversed(parents(path)):
        if not is_folder(root / parent):
            remove(root / parent)
            (root / parent).mkdir()
        unlock(root / parent)
    remove(root / path)
    return root / path


def move_aside(root: Path, path: str, folder: Path) -> None:
    """Move `path` to the same place under `folder`. Nothing there is replaced: a name that is taken gets a number."""
    folder.mkdir(parents=True, exist_ok=True)
    *above, name = path.split("/")
    for part in above:
        folder = next(place for place in _names_for(folder / part) if is_folder(place) or not os.path.lexists(place))
        folder.mkdir(exist_ok=True)
    unlock(root / path)
    unlock_folders(root / path)
    shutil.move(root / path, next(place for place in _names_for(folder / name) if not os.path.lexists(place)))


def _names_for(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_name(f"{path.name}.~{number}~") for number in itertools.count(1))
