"""Gathers the cases of one command, under ids that are unique and the same in every checkout."""

import os
import re
import time
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from pathlib import Path

from loopctl.checks.reading import MAX_FAILURES, WHOLE_SUITE, CaseStatus, Failure
from loopctl.languages.probes import Frame
from loopctl.redaction import redact
from loopctl.text import clip, printable, tail

_MESSAGE_LINES = 16
_LINE_CHARS = 240
_MESSAGE_CHARS = 1200
_ENDING_LINES = 30
_ENDING_CHARS = 2400
_INSTALLED = {"node_modules", "site-packages", "dist-packages"}
_DAY_SECONDS = 86400
_MAY_VARY = re.compile(r"@|0x|s\)|:\d\d:|\d{10}")  # each of the parts holds one of these, which are quicker to find
_PARTS = re.compile(
    r"(?<=[\w;]@)[0-9a-f]{4,16}(?![\w.@-])"  # Parser@1b6d3586, and no e-mail address
    r"|(?:(?<=at )|(?<=\w:)|(?<=/)|(?<=\)\())0x[0-9a-fA-F]{8,16}\b|\b0xc0[0-9a-f]{8}\b"  # Python, Ruby, Java, Go
    r"|(?<= \()\d+(?:\.\d+)? ?[mµn]?s(?=\)$)"
    r"|(?P<day>\d{4}-\d\d-\d\d)[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?"
    r"|(?<![\d.])(?P<epoch>\d{10})(?:\d{3}){0,3}(?:\.\d+)?(?!\d)"
)


class PathScrubber:
    """Takes the checkout's own location out of paths and text."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._relative: dict[str, str] = {}

    @cached_property
    def _spellings(self) -> list[str]:
        return sorted({str(self.root), os.path.realpath(self.root)}, key=len, reverse=True)

    def scrub(self, text: str) -> str:
        for root in self._spellings:
            if root in text:
                text = text.replace(f"file://{root}/", "").replace(f"{root}/", "").replace(root, ".")
        return redact(text)

    def relative(self, path: str) -> str:
        if path not in self._relative:
            self._relative[path] = self.scrub(os.path.normpath(path)) if path else ""
        return self._relative[path]

    def own(self, frames: Sequence[Frame]) -> list[Frame]:
        """The frames in the project's own files."""
        found = [(self.relative(file), line) for file, line in frames]
        return [
            (file, line)
            for file, line in found
            if file and not file.startswith(("/", "../", "<")) and _INSTALLED.isdisjoint(file.split("/"))
        ]

    def brief(self, message: str) -> str:
        lines = [line.rstrip() for line in printable(self.scrub(message[: 20 * _MESSAGE_CHARS])).splitlines()]
        lines = [clip(line, _LINE_CHARS) for line in lines if line]
        kept = [*lines[:_MESSAGE_LINES], "…"] if len(lines) > _MESSAGE_LINES else lines
        return clip("\n".join(kept), _MESSAGE_CHARS)

    def ending(self, output: str) -> str:
        """The last lines of some output, with each progress bar as it was left."""
        if not output:
            return ""
        lines = (line.rstrip().rpartition("\r")[2] for line in output[-20 * _ENDING_CHARS :].split("\n"))
        shown = [clip(text, 2 * _LINE_CHARS) for line in lines if (text := printable(self.scrub(line)).rstrip())]
        return tail("\n".join(shown[-_ENDING_LINES:]), _ENDING_CHARS)


class CaseList:
    def __init__(self, scrubber: PathScrubber) -> None:
        self.scrubber = scrubber
        self.cases: dict[str, CaseStatus] = {}
        self.runners: list[str] = []  # those that reported, once for each of their sessions
        self.selected_modules: list[str] = []  # those that a selection's files belong to, where they are not the files
        self.loaded: list[str] = []
        self.slow_modules: list[str] = []
        self.failing_in_lead: list[str] = []
        self.unfinished = ""  # why the cases are not the whole story
        self._copies: dict[str, int] = {}
        self._broken: list[Failure] = []
        self._failed: list[Failure] = []

    @property
    def failures(self) -> tuple[Failure, ...]:
        return (*self._broken, *self._failed)[:MAX_FAILURES]

    @property
    def has_room(self) -> bool:
        """Whether one more failure would be listed."""
        return len(self._failed) < MAX_FAILURES

    @property
    def is_red(self) -> bool:
        return bool(self.unfinished) or any(status in ("fail", "broken") for status in self.cases.values())

    def add(self, module: str, name: str, status: CaseStatus, message: str = "", frames: Sequence[Frame] = ()) -> None:
        """Note a case. One that fails is listed among the failures only if there is a message."""
        module = self.scrubber.relative(module)
        case = self._unique(f"{module}::{steady(self.scrubber.scrub(name))}")
        self.cases[case] = status
        if status == "fail" and message and self.has_room:
            self._failed.append(self._failure(case, module, message, frames))

    def add_broken(self, module: str, message: str, frames: Sequence[Frame] = ()) -> None:
        module = self.scrubber.relative(module)
        case = WHOLE_SUITE if module in ("", ".") else module
        self.cases[case] = "broken"
        if len(self._broken) < MAX_FAILURES:
            failure = self._failure(case, "", message, frames)
            if failure not in self._broken:
                self._broken.append(failure)

    def _unique(self, case: str) -> str:
        unique = case
        while unique in self.cases:
            self._copies[case] = copy = self._copies.get(case, 1) + 1
            unique = f"{case}[#{copy}]"
        return unique

    def _failure(self, case: str, module: str, message: str, frames: Sequence[Frame]) -> Failure:
        """Point at the test's own line, and name the place of the fault too if that is elsewhere."""
        own = self.scrubber.own(frames)
        in_test = [frame for frame in own if frame[0] == module] or [frame for frame in own if frame[0] == own[0][0]]
        file, line = in_test[-1] if in_test else ("", None)
        text = self.scrubber.brief(message)
        if own and own[-1] != (file, line):
            text += f"\nraised at {own[-1][0]}:{own[-1][1]}"
        return Failure(case, text, file, line)


def steady(name: str) -> str:
    """A case's name without what differs from one run to the next: addresses, the clock and durations."""
    return _PARTS.sub(_masked, name) if _MAY_VARY.search(name) else name


def _masked(part: re.Match[str]) -> str:
    """A time that is not about now was written by the test's author, and tells its cases apart."""
    now = time.time()
    if part["day"] and part["day"] not in {str(date.fromtimestamp(now + n * _DAY_SECONDS)) for n in (-1, 0, 1)}:
        return part[0]
    return part[0] if part["epoch"] and abs(int(part["epoch"]) - now) > _DAY_SECONDS else "…"
