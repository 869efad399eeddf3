"""Locks that die with their holder, so that a killed run blocks nothing."""

import errno
import fcntl
import socket
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from loopctl.errors import LoopError

_FIRST_PORT, PORTS_OF_A_SLOT = 21000, 10
_MOST_SLOTS = 500  # which stays below the ports that the system hands out


class LockHeld(Exception):
    pass


@contextmanager
def locked(path: Path, wait_seconds: float = 0, *, refusal: Exception | None = None) -> Iterator[None]:
    """If another holds it for longer, `refusal` is raised, or else LockHeld."""
    path.parent.mkdir(parents=True, exist_ok=True)
    limit = time.monotonic() + wait_seconds
    with path.open("ab") as file:
        while not _take(file.fileno(), fcntl.LOCK_EX):
            if time.monotonic() >= limit:
                raise refusal or LockHeld(path)
            time.sleep(0.02)
        yield


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return not _take(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _take(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def free_slot(besides: Collection[int]) -> Iterator[int]:
    """A small number with ten free ports, from `first_port`. No other process on this machine gets it meanwhile."""
    for slot in (slot for slot in range(1, _MOST_SLOTS) if slot not in besides):
        *ports, lock = range(first_port(slot), first_port(slot) + PORTS_OF_A_SLOT + 1)
        with ExitStack() as held:
            with ExitStack() as tried:
                is_free = _bind(lock, held) and all(_bind(port, tried) for port in ports)
            if is_free:
                yield slot
                return
    raise LoopError(f"No ten ports in a row are free above {_FIRST_PORT}.", "End some of the programs that use them.")


def first_port(slot: int) -> int:
    return _FIRST_PORT + slot * 2 * PORTS_OF_A_SLOT


def _bind(port: int, stack: ExitStack) -> bool:
    """Never listens. Where we may not bind at all, as in an agent's sandbox, any port is as good as another."""
    try:
        stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
    except OSError as error:
        return error.errno != errno.EADDRINUSE
    return True
