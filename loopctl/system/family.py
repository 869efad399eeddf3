"""Find and end every descendant of a command, wherever it has hidden, even after the runner has died by `kill -9`."""

import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from loopctl.text import digest

if TYPE_CHECKING:
    from psutil import Process

T = TypeVar("T")

STEP_MARK = "LOOPCTL_STEP"
OWNER_MARK = "LOOPCTL_OWNER"
GRACE_SECONDS = 2.0
_SANDBOX_END_SECONDS = 0.05
_PR_SET_CHILD_SUBREAPER = 36

_lock = threading.RLock()  # a signal's handler may take it too
_running: dict[int, str] = {}  # a command's pid, which is also its session id, to its mark
_overlooked: set[int] = set()  # commands in which no agent has a hand

# A shell waits on a pipe that only the runner holds open. Python starts only if that closes without a line.
_WATCHDOG_WAITS = 'read -r line <&3 || exec "$@"'


@cache
def _adopts_orphans() -> bool:
    """On Linux an orphan becomes our child instead of init's, so none gets out of sight."""
    return _set_subreaper(True)


@contextmanager
def _disowning_orphans() -> Iterator[None]:
    """For starting a program that must outlive us."""
    _set_subreaper(False)
    try:
        yield
    finally:
        _set_subreaper(True)


def _set_subreaper(is_on: bool) -> bool:
    if sys.platform != "linux":
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(is_on), 0, 0, 0) == 0)


def spawn(argv: list[str], env: Mapping[str, str], **options: Any) -> "subprocess.Popen[bytes]":
    """Start a command in a session of its own, which also takes the terminal away from it."""
    _adopts_orphans()
    mark = uuid.uuid4().hex
    with _lock:
        child = subprocess.Popen(argv, env={**env, STEP_MARK: mark}, start_new_session=True, **options)
        _running[child.pid] = mark
    return child


def end(child: "subprocess.Popen[bytes]") -> None:
    try:
        if child.poll() is not None and _adopts_orphans():
            _reap_group(child.pid)
        if child.poll() is None or not _adopts_orphans() or _has_children():
            _end_all(lambda: _members(child), keep_status_of=child.pid)
        child.wait()
    finally:
        with _lock:
            del _running[child.pid]
            _overlooked.discard(child.pid)


def size_of(child: "subprocess.Popen[bytes]") -> int:
    """How many processes the command has."""
    return len(_members(child))


def overlook(child: "subprocess.Popen[bytes]") -> None:
    """In `has_servers`."""
    _overlooked.add(child.pid)


def _reap_group(leader: int) -> None:
    """A sandbox's first process ends just after its command. To wait for that is quicker than to search for it."""
    limit = time.monotonic() + _SANDBOX_END_SECONDS
    with suppress(ChildProcessError):
        while time.monotonic() < limit:
            if not os.waitid(os.P_PGID, leader, os.WEXITED | os.WNOHANG):
                time.sleep(0.0005)


@contextmanager
def paused() -> Iterator[None]:
    """Inside, all our descendants are stopped, and no command starts."""
    import psutil

    stopped: set[Process] = set()
    with _lock:
        try:
            # One that is not yet stopped may start another.
            while running := set(psutil.Process().children(recursive=True)) - stopped:
                stopped |= running
                for process in running:
                    _unless_gone(process.suspend)
            yield
        finally:
            for process in stopped:
                _unless_gone(process.resume)


def end_leftovers(*owners: str) -> int:
    """End what a killed runner left behind, found by any word of its mark. Returns how many processes that was."""
    import psutil

    dead = (None, psutil.STATUS_ZOMBIE)
    ours = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}

    def find() -> "list[Process]":
        others = [process for process in psutil.process_iter() if process.pid not in ours]
        marked = [process for process in others if {*owners} & {*(_variable(process, OWNER_MARK) or "").split()}]
        sessions = {_session(process) for process in marked if _variable(process, STEP_MARK)} - {None, 0, os.getsid(0)}
        found = {*marked, *(process for process in others if _session(process) in sessions)}
        return [process for process in _with_descendants(list(found)) if _unless_gone(process.status) not in dead]

    return _end_all(find)


def continue_holders(lock: Path) -> None:
    """Wake any suspended process that has the file open, and its descendants."""
    import psutil

    for process in psutil.process_iter():
        is_stopped = _unless_gone(process.status) == psutil.STATUS_STOPPED
        if is_stopped and any(file.path == str(lock.resolve()) for file in _unless_gone(process.open_files) or ()):
            for member in _with_descendants([process]):
                _unless_gone(member.resume)


def open_files() -> set[str]:
    import psutil

    return {file.path for process in psutil.process_iter() for file in _unless_gone(process.open_files) or ()}


def has_servers() -> bool:
    """Whether any of our descendants waits for connections, or may."""
    import psutil

    for process in _with_descendants([it for it in psutil.Process().children() if it.pid not in _overlooked]):
        try:
            sockets = process.net_connections("all")
        except psutil.NoSuchProcess:
            continue
        except (psutil.Error, OSError):
            return True
        if any(it.laddr and not it.raddr for it in sockets):
            return True
    return False


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _members(child: "subprocess.Popen[bytes]") -> "list[Process]":
    import psutil

    child.poll()
    with _lock:
        mark = _running[child.pid]
        others = {pid: other for pid, other in _running.items() if pid != child.pid}
        if not _adopts_orphans():
            return [p for p in psutil.process_iter() if _session(p) == child.pid or _variable(p, STEP_MARK) == mark]
        # Our own git calls stay in our session. A child in any other is a command, or an orphan of one.
        spared = {os.getsid(0), *others}
        roots = [
            process
            for process in psutil.Process().children()
            if _session(process) not in spared and _variable(process, STEP_MARK) not in others.values()
        ]
    return _with_descendants(roots)


def _end_all(find: "Callable[[], list[Process]]", keep_status_of: int | None = None) -> int:
    import psutil

    asked: set[int] = set()
    start = time.monotonic()
    while (found := find()) and (waited := time.monotonic() - start) < GRACE_SECONDS + 10:
        for process in found:
            with suppress(psutil.Error, ChildProcessError):
                if waited > GRACE_SECONDS:
                    process.send_signal(signal.SIGKILL)
                elif process.pid not in asked:
                    process.send_signal(signal.SIGTERM)
                    process.send_signal(signal.SIGCONT)
                asked.add(process.pid)
                if process.pid != keep_status_of:
                    os.waitpid(process.pid, os.WNOHANG)
        time.sleep(0.005)
    return len(asked)


def _with_descendants(roots: "list[Process]") -> "list[Process]":
    children = (_unless_gone(partial(root.children, recursive=True)) or [] for root in roots)
    return [*roots, *chain.from_iterable(children)]


def _session(process: "Process") -> int | None:
    return _unless_gone(lambda: os.getsid(process.pid))


def _variable(process: "Process", name: str) -> str | None:
    return _unless_gone(lambda: process.environ().get(name))


def _unless_gone(ask: Callable[[], T]) -> T | None:
    """None for a process that has ended, or that we may not look at."""
    import psutil

    with suppress(psutil.Error, OSError, SystemError):  # the last from `environ` on macOS
        return ask()
    return None


def owner_marks(folder: Path) -> tuple[str, str]:
    """The inode stays when the repository is renamed, and the path when the folder is restored. A copy has neither."""
    status = folder.stat()
    return f"{folder.name}-{status.st_dev}-{status.st_ino}", digest(str(folder))[:32]


@contextmanager
def marking(folder: Path) -> Iterator[None]:
    """Each child, git too, inherits a mark by which the watchdog or a later runner can find it."""
    outer, this_runner = os.environ.get(OWNER_MARK), os.urandom(16).hex()
    with ending_leftovers_on_death(this_runner):
        os.environ[OWNER_MARK] = " ".join((*owner_marks(folder), this_runner))
        try:
            yield
        finally:
            os.environ.pop(OWNER_MARK)
            os.environ.update({OWNER_MARK: outer} if outer else {})


def ending_leftovers_on_death(mark: str) -> AbstractContextManager[None]:
    """`mark` is a word in the OWNER_MARK of this runner's programs, and of no others."""
    return beside_us(_WATCHDOG_WAITS, "loopctl-watchdog", sys.executable, "-P", "-m", __name__, mark)


@contextmanager
def beside_us(script: str, *arguments: str) -> Iterator[None]:
    """Run a shell that is no child of ours. Its descriptor 3 closes when we die, or after a line when we leave."""
    theirs, ours = os.pipe()
    try:
        with open(theirs, "rb") as pipe, _disowning_orphans():  # noqa: PTH123
            subprocess.run(
                ["/bin/sh", "-c", f"exec 3<&0; {{ {script}; }} &", *arguments],
                stdin=pipe,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
                check=False,
            )
        yield
    finally:
        with suppress(BrokenPipeError):
            os.write(ours, b"\n")
        os.close(ours)


if __name__ == "__main__":
    end_leftovers(sys.argv[1])
