"""What `check` and the stop hook keep from one call to the next: a checkout, and green readings.

It lies outside the repository, where neither an agent's sandbox nor that of the checks may write. A call moves it
into its own work folder and back, so no two share it, and one that is killed leaves none.
"""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from loopctl.checkouts.parking import Parked, Parking
from loopctl.checkouts.pool import Checkouts
from loopctl.checks.store import Store, Stored
from loopctl.lifecycle.throwaway import clear_up_after_killed
from loopctl.loop.journal.remembered import remembered_dir
from loopctl.system.locks import LockHeld, locked
from loopctl.text import digest
from loopctl.workspace.files import remove
from loopctl.workspace.repository import Repository
from loopctl.workspace.worktree import (
    claim_work_dir,
    find_in_work_parents,
    is_claimed_by,
    remove_work_dir,
    work_dir_for,
)

MOST_BYTES = 4_000_000_000  # for all repositories together
_IDLE_SECONDS = 7 * 24 * 3600
_READING_SECONDS = 24 * 3600  # a result may also depend on what no key can hold, such as the date
_MOST_READINGS = 6
_SUFFIX, _INDEX, _CHECKOUT = ".kept", "index.json", "checkout"


class _Size(msgspec.Struct):
    size: int = 0  # in bytes


class _Index(_Size):
    size_installed: int = 0
    checkout: Parked = msgspec.field(default_factory=Parked)
    readings: list[Stored] = []


@contextmanager
def steady_work_dir(repository: Repository) -> Iterator[Path | None]:
    """The same each time, as a copy holds its own path, and so do compilers' caches. None while another call has it."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(repository.state_dir / f"check-{digest(str(repository.root))[:12]}"))
        except (LockHeld, OSError):
            yield None
        else:
            yield work_dir_for(repository, f"check {repository.root}")


@contextmanager
def keeping(checkouts: Checkouts, store: Store, installed: str, *, is_fresh: bool) -> Iterator[None]:
    """Hand both what the last call left, and leave theirs for the next. `installed` is a digest of the user's."""
    site = checkouts.site
    place, here = site.work_dir.with_suffix(_SUFFIX), site.work_dir / "from.last.call"
    with suppress(OSError):
        place.rename(here)
    last, copied_from = _Index() if is_fresh else _read_index(here), digest((installed, repr(site.spec.workspace)))
    parking = checkouts.parking = Parking(here / _CHECKOUT, last.checkout, store.environment(), copied_from)
    for stored in last.readings:
        if 0 <= time.time() - stored.at < _READING_SECONDS:
            store.add(stored)
    yield
    with suppress(OSError):  # the next call is then only slower
        checkouts.park()
        readings = [] if checkouts.site.brought_in else store.green[-_MOST_READINGS:]
        index = _Index(checkout=parking.parked, readings=readings)
        _measure(index, here / _CHECKOUT, last if parking.was_taken_up else None)
        if index.size > MOST_BYTES or not index.checkout.tree:
            remove(here / _CHECKOUT)
            index = _Index(readings=readings)
        if index.checkout.tree or index.readings:
            claim_work_dir(site.repository, here)
            index.size += len(msgspec.json.encode(index))
            (here / _INDEX).write_bytes(msgspec.json.encode(index))
            here.rename(place)
            keep_within_limits(site.work_dir)


def _measure(index: _Index, checkout: Path, last: _Index | None) -> None:
    """The dependencies of a checkout that was taken up again are as they were."""
    outfit = index.checkout.outfit
    installed = {checkout / "root" / path for path in (outfit.provisions.installed if outfit else ())}
    index.size_installed = last.size_installed if last else sum(map(_size, installed))
    index.size = index.size_installed + _size(checkout, besides=installed)


def free_kept(repository: Repository) -> int:
    """Of all its worktrees. Returns the bytes."""
    clear_up_after_killed(repository)
    remove(remembered_dir(repository))
    places = [place for place in find_in_work_parents(f"*{_SUFFIX}") if is_claimed_by(repository, place)]
    freed = sum(map(_stated_size, places))
    for place in places:
        remove_work_dir(repository, place)
    return freed


def _read_index(place: Path) -> _Index:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((place / _INDEX).read_bytes(), type=_Index)
    return _Index()


def _stated_size(place: Path) -> int:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((place / _INDEX).read_bytes(), type=_Size).size
    return 0


def keep_within_limits(work_dir: Path) -> None:
    """The last used stay. The others go into a folder that is about to be removed."""
    used_at = {index.parent: index.stat().st_mtime for index in work_dir.parent.glob(f"*{_SUFFIX}/{_INDEX}")}
    room = MOST_BYTES
    for place in sorted(used_at, key=used_at.__getitem__, reverse=True):
        size = _stated_size(place)
        if size > room or time.time() - used_at[place] > _IDLE_SECONDS:
            place.rename(work_dir / place.name)
        else:
            room -= size


def _size(path: Path, besides: Collection[Path] = ()) -> int:
    size = 0
    for parent, folders, files in () if path.is_symlink() else os.walk(path):
        folders[:] = [name for name in folders if Path(parent, name) not in besides]
        size += sum(os.lstat(f"{parent}/{name}").st_blocks for name in (".", *files)) * 512
    return size
