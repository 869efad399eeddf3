"""Whole readings of test suites, kept so that each tree is measured once.

Only a CheckRunner adds to it, with what it has read in a checkout of the checks'.
"""

import hashlib
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from loopctl.checks.reading import Reading
from loopctl.spec.model import Check

if TYPE_CHECKING:
    from loopctl.checks.runners.warm_pytest import WarmPytest

_MOST_KEPT = 12


class Key(NamedTuple):
    check: str
    subject: str  # a digest of the tree, the files laid over it, and the environment


@dataclass(frozen=True)
class Stored:
    key: Key
    reading: Reading
    confirms: str = ""  # a base. It can confirm the work since then: nothing was left over, and its lines were counted
    counted: dict[str, dict[int, bool] | None] = field(default_factory=dict)
    at: float = field(default_factory=time.time)


class Store:
    def __init__(self, environment: Callable[[], str]) -> None:
        """`environment` gives a digest of all that lies outside the checkouts and can change a reading."""
        self.environment = environment
        self.has_answered = False
        self.warm: dict[tuple[Path, str], WarmPytest] = {}  # by checkout and command
        self._stored: dict[Key, Stored] = {}  # oldest first
        self._unsteady: set[str] = set()  # checks
        self._lock = threading.Lock()

    def get(self, key: Key) -> Stored | None:
        return self._stored.get(key) if self.trusts(key) else None

    def add(self, stored: Stored) -> None:
        with self._lock:
            self._stored.pop(stored.key, None)
            self._stored[stored.key] = stored
            if len(self._stored) > _MOST_KEPT:
                del self._stored[next(iter(self._stored))]

    def distrust(self, check: Check) -> None:
        """It has read one tree in two ways, so from now on it is always run."""
        self._unsteady.add(_identity(check))

    def trusts(self, key: Key) -> bool:
        return key.check not in self._unsteady

    def clear(self) -> None:
        self._stored = {}

    def end_warm_runners(self, checkout: Path | None = None) -> None:
        for (root, _), warm in list(self.warm.items()):
            if checkout in (None, root):
                warm.end()

    @property
    def green(self) -> list[Stored]:
        """What made a check red may be gone by the next command, and would then hide a break."""
        return [it for it in self._stored.values() if it.reading.passed and self.get(it.key)]


def key_of(check: Check, tree: str, files: Mapping[str, bytes | None], environment: object) -> Key:
    laid = [(path, text and hashlib.sha256(text).digest()) for path, text in sorted(files.items())]
    return Key(_identity(check), _digest((tree, laid, environment)))


def _identity(check: Check) -> str:
    return _digest(replace(check, name="", role="goal"))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
