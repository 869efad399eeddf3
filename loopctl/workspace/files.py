"""File operations that never follow a link out of a checkout."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

Signature = tuple[int, int, int] | None


def signature(path: Path) -> Signature:
    """Changes whenever a file is written or replaced; ctime cannot be set back. A folder only has to exist."""
    try:
        found = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return (0, 0, 0) if stat.S_ISDIR(found.st_mode) else (found.st_ino, found.st_size, found.st_ctime_ns)


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def remove(path: Path) -> None:
    if not is_folder(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # read-only folders, such as Go's module cache
        path.chmod(0o700)
        for parent, folders, _ in os.walk(path):
            for folder in filter(is_folder, (Path(parent, name) for name in folders)):
                folder.chmod(0o700)
        shutil.rmtree(path)


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def make_room(root: Path, path: str) -> Path:
    """Clear `path`, and make each folder above it a real one."""
    for parent in reversed(list(parents(path))):
        if not is_folder(root / parent):
            remove(root / parent)
            (root / parent).mkdir()
    remove(root / path)
    return root / path


def link_or_copy(source: Path, target: Path) -> None:
    """Git replaces an index and never writes into it, so a hard link is as good as a copy."""
    draft = target.with_name(f"{target.name}.twin")
    draft.unlink(missing_ok=True)
    try:
        draft.hardlink_to(source)
    except OSError:
        shutil.copy2(source, draft)
    draft.replace(target)
    draft.unlink(missing_ok=True)  # a rename onto the same file leaves both names
