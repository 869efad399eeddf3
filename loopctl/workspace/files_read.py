"""Which tracked files a command reads, and which folders it lists. Their access times tell."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from loopctl.workspace.change import FileChange
from loopctl.workspace.checkout import Checkout
from loopctl.workspace.dependencies import is_manifest
from loopctl.workspace.files import parents


@contextmanager
def noting_reads(checkout: Checkout, was_read: dict[str, bool]) -> Iterator[None]:
    """Fills `was_read`, by path. Where the file system keeps no access times, everything counts as read."""
    files = checkout.git.records("ls-files", "-z")
    paths = {*files, *(folder for path in files for folder in parents(path))}
    for place in (checkout.root, *(checkout.root / path for path in paths)):
        with suppress(OSError):
            os.utime(place, ns=(0, place.lstat().st_mtime_ns), follow_symlinks=False)
    checkout.needs_sweep = True  # git now takes them all for changed
    yield
    os.listdir(checkout.root)  # noqa: PTH208
    keeps_times = _was_accessed(checkout.root)
    for path in paths:
        was_read[path] = was_read.get(path) or not keeps_times or _was_accessed(checkout.root / path)
    # A tool asks for its optional settings by name, which leaves no trace.
    was_read |= {path.rpartition("/")[0]: True for path in files if is_manifest(path)} | {"": True}


def could_notice(was_read: Mapping[str, bool], file: FileChange) -> bool:
    """Whether that command would have met this change."""
    folder = next(path for path in (*parents(file.path), "") if path in was_read)
    return was_read.get(file.path, False) or (file.old_mode != file.new_mode and was_read[folder])


def _was_accessed(path: Path) -> bool:
    with suppress(OSError):
        return path.lstat().st_atime_ns != 0
    return True
