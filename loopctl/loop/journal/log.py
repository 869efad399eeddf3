"""The journal: append-only JSON Lines, each event chained to the one before by its hash."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from loopctl.errors import LoopError
from loopctl.loop.state.events import FORMAT, Event, Judged, Respecified, Started
from loopctl.loop.state.fold import fold
from loopctl.loop.state.state import State
from loopctl.redaction import redact_prose
from loopctl.text import digest

_HASH_FIELD = b',"hash":"'


class DamagedJournal(LoopError):
    def __init__(self, path: Path, line: int, fault: str) -> None:
        fix = "Its commits are still in git. Restore the file from a copy, or start a new run."
        super().__init__(f"The journal {path} is damaged: line {line} {fault}.", fix)


def read_state(path: Path) -> State:
    return fold(read_events(path))


def read_events(path: Path) -> Iterator[Event]:
    """Every whole event, checked against the chain. A torn last line was never acted on, and is left out."""
    previous, old = "", None
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                return
            stored = _parse(path, number, line)
            if stored.get("prev") != previous:
                raise DamagedJournal(path, number, "does not follow the line before it")
            previous = stored["hash"]
            if stored.get("format") == 1:
                from loopctl.loop.journal.format_1 import Format1

                old = Format1()
            try:
                if old:
                    old.upgrade(stored)
                if stored["type"] == "ended" and stored["state"] == "interrupted":
                    from loopctl.loop.journal.format_2 import upgrade_interruption

                    upgrade_interruption(stored)
                yield _typed(stored)
            except (msgspec.ValidationError, KeyError, TypeError) as error:
                cause = f"Line {number} of the journal {path} is not an event that this loopctl knows: {error}."
                raise LoopError(cause, "Upgrade loopctl.") from error


def _typed(stored: dict[str, Any]) -> Event:
    """Digests are of the stored text, so that a field which a later release adds does not change them.

    A line from another clone lacks some of that text, and brings its digest along.
    """
    event: Event = msgspec.convert(stored, Event)
    if isinstance(event, Started | Respecified):
        event.spec_digest = event.spec_digest or digest(stored["spec"])
    elif isinstance(event, Judged):
        event.evidence_digest = event.evidence_digest or digest(stored["evidence"])
    return event


def _parse(path: Path, number: int, line: bytes) -> dict[str, Any]:
    try:
        event = json.loads(line)
    except ValueError:
        event = None
    if not isinstance(event, dict):
        raise DamagedJournal(path, number, "is not an event")
    if number == 1 and isinstance(found := event.get("format"), int) and found > FORMAT:
        raise LoopError(f"The journal {path} has format {found}, which is newer than this loopctl.", "Upgrade loopctl.")
    if event.get("hash") != hashlib.sha256(line.rpartition(_HASH_FIELD)[0]).hexdigest():
        raise DamagedJournal(path, number, "was edited")
    return event


def last_event(path: Path) -> Event | None:
    """The last whole event, unchecked, without reading the rest."""
    try:
        return _typed(_last_stored(path))
    except msgspec.ValidationError:
        return None


def _last_stored(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        size, window = file.seek(0, os.SEEK_END), 16384
        while True:
            file.seek(max(0, size - window))
            lines = file.read().split(b"\n")[:-1]
            if len(lines) > 1 or window >= size:
                break
            window *= 8
    try:
        event = json.loads(lines[-1])
    except (ValueError, IndexError):
        return {}
    return event if isinstance(event, dict) else {}


def chained_line(fields: dict[str, Any], previous: str) -> tuple[bytes, str]:
    """The line, and its hash."""
    # The json module, as msgspec's refuses the lone surrogates of file names that are not UTF-8.
    body = json.dumps({**fields, "prev": previous}, separators=(",", ":")).encode()[:-1]
    checksum = hashlib.sha256(body).hexdigest()
    return body + _HASH_FIELD + checksum.encode() + b'"}\n', checksum


class Journal:
    """The writing end. Its holder has the run's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b", buffering=0)
        with path.open("rb") as lines:
            self._size = sum(len(line) for line in lines if line.endswith(b"\n"))
        self._previous = _last_stored(path).get("hash", "")

    def append(self, event: Event, elapsed_seconds: float) -> Event:
        """Returns the event as a reader will see it, so that a live run and a resumed one fold the same."""
        fields = msgspec.to_builtins(redact_prose(event))
        head = {"type": fields["type"], "at": round(time.time(), 3), "elapsed": round(elapsed_seconds, 3)}
        line, checksum = chained_line({**head, **fields, **head}, self._previous)
        # Drops a torn line, and anything that another process added.
        self._file.truncate(self._size)
        written = 0
        while written < len(line):
            written += self._file.write(line[written:])
        self._size += len(line)
        self._previous = checksum
        return _typed(json.loads(line))

    def restore_if_deleted(self) -> bool:
        """A deleted file lives on while it is open, so it can be written back."""
        try:
            if os.path.samestat(self.path.stat(), os.fstat(self._file.fileno())):
                return False
        except FileNotFoundError:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file.seek(0)
        self.path.write_bytes(self._file.readall())
        self._file.close()
        self._file = self.path.open("a+b", buffering=0)
        return True

    def close(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())
