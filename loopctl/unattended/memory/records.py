"""What a loop remembers from run to run, as plain records that merge one by one."""

import hashlib
import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from loopctl.errors import LoopError
from loopctl.loop.state.account import DAY_SECONDS
from loopctl.loop.state.records import RunState
from loopctl.redaction import Prose, cleared, cleared_json, redact_prose
from loopctl.text import one_line

FORMAT = 1
LESSON_CHARACTERS = 400
MAX_LESSONS = 200
MAX_DEAD_ENDS = 100
DEAD_END_SECONDS = 30 * DAY_SECONDS  # the code moves on, and the idea may work by then
SETTLED_RUNS = 50
RUNS_TO_BEAR_OUT_A_NOTE = 5
RANKS = {"person": 3, "rejection": 3, "review": 3, "kept": 2, "note": 1}
EVERY_LOOP = "*"

Amount = Annotated[float, msgspec.Meta(ge=0, lt=1e11)]
Source = Literal["person", "rejection", "review", "kept", "note"]


def fingerprint(text: str) -> str:
    """The same for texts that differ only in case, spacing and the punctuation of prose."""
    words = re.sub(r"[`'\"]|[.,;:!?]+(?=\s|$)", "", text.casefold()).split()
    return hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()[:10]


@dataclass(frozen=True)
class Record:
    at: Amount = field(default_factory=time.time, kw_only=True)

    @property
    def weight(self) -> tuple[int, float]:
        """Of two versions of a record, the weightier stays."""
        return 0, self.at


@dataclass(frozen=True)
class Lesson(Record):
    text: Prose[str] = ""
    source: Source = "note"
    origin: Prose[str] = ""  # the run, the person or the comment's URL

    @property
    def weight(self) -> tuple[int, float]:
        return RANKS[self.source], self.at


@dataclass(frozen=True)
class DeadEnd(Record):
    idea: Prose[str] = ""
    why: Prose[str] = ""
    run: str = ""
    item: str = ""
    rules: str = ""  # their fingerprint, where one of them caused it


@dataclass(frozen=True)
class LedgerEntry(Record):
    state: RunState = "running"
    item: str = ""
    target: str = ""
    agent_calls: int = 0
    spent_nothing: bool = False  # though it made calls, as when the login fails
    kept: int = 0
    cost_usd: Amount = 0.0
    unpriced: bool = False  # a call's cost is unknown, so `cost_usd` is only a part
    max_cost_usd: Amount = 0.0
    spent_at: Amount = 0.0
    reserved_usd: Amount = 0.0  # what a run that is still going may yet spend
    due: Amount = 0.0  # when a parked run has a field check to ask; 0 if it waits for a person
    undelivered: bool = False  # its work waits for an approval, or for another try at delivery
    has_questions: bool = False  # open ones, however it ended
    shared: bool = False
    merged: bool = False
    earlier: tuple[tuple[Amount, Amount], ...] = ()  # when, and how much, it spent before it last went on
    earlier_usd: Amount = 0.0  # the part of `cost_usd` that is dated that way, or is too old to count
    lost: tuple[tuple[Amount, Amount], ...] = ()  # when, and how much, it reserved on a machine that disappeared
    taught: tuple[str, ...] = ()  # so that a resumed run does not bring back what was forgotten
    notes_told: tuple[str, ...] = ()  # the unverified lessons that it worked with

    @property
    def is_parked(self) -> bool:
        return self.undelivered or self.has_questions or self.due > 0

    @property
    def bore_fruit(self) -> bool:
        """It kept something, and did not fail to deliver that."""
        return bool(self.kept) and not (self.undelivered and self.state == "error")


@dataclass(frozen=True)
class Delivery(Record):
    branch: str = ""
    target: str = ""  # the branch that it is meant for
    item: str = ""
    number: int = 0  # of its pull request
    url: str = ""
    settled: bool = False  # merged or closed
    comments_read: tuple[str, ...] = ()


@dataclass(frozen=True)
class Following(Record):
    """How far a run's pull request has been followed. Only the holder of the run's claim writes it."""

    items: tuple[str, ...] = ()  # the comments, failed checks or conflict of the round that is not yet answered
    threads: tuple[str, ...] = ()  # where its answers go
    seen: tuple[str, ...] = ()  # the comments that were waiting when it began
    answered: tuple[str, ...] = ()  # the items of earlier rounds, for a later run that has the same pull request
    subject: Prose[str] = ""  # what it is about, in words
    head: str = ""  # the pull request's, when it began
    iteration: int = 0  # the run's last one before it
    rounds: int = 0
    tries: int = 0  # rounds since a person spoke or pushed, or all was well
    gave_up: bool = False


@dataclass(frozen=True)
class Pause(Record):
    paused: bool = True  # an unpause is kept too: fruitless runs are counted from it
    reason: Prose[str] = ""


R = TypeVar("R", bound=Record)
_SECTIONS: dict[str, type[Record]] = {
    "lessons": Lesson,
    "dead_ends": DeadEnd,
    "runs": LedgerEntry,
    "deliveries": Delivery,
    "pauses": Pause,
    "following": Following,
}


@dataclass
class LoopMemory:
    lessons: dict[str, Lesson] = field(default_factory=dict)  # by fingerprint
    dead_ends: dict[str, DeadEnd] = field(default_factory=dict)  # by fingerprint
    runs: dict[str, LedgerEntry] = field(default_factory=dict)  # by run
    deliveries: dict[str, Delivery] = field(default_factory=dict)  # by run
    pauses: dict[str, Pause] = field(default_factory=dict)  # by loop, under a ref of their own
    following: dict[str, Following] = field(default_factory=dict)  # by run

    def learn(self, text: str, source: Source, origin: str) -> str:
        """Add a lesson, unless a better source has taught it already. Returns its id."""
        lesson = Lesson(one_line(cleared(text), LESSON_CHARACTERS), source, origin)
        key = fingerprint(lesson.text)
        if source != "note" or key not in self.lessons:  # an echo in reverted work gives a note no more time
            self.lessons[key] = max(lesson, self.lessons.get(key, lesson), key=lambda version: version.weight)
        return key

    def expire_notes(self) -> None:
        """A note that kept work repeats is no longer one. The ledger counts, as an edit would undo a `forget`."""
        for key, lesson in list(self.lessons.items()):
            runs = [entry for entry in self.runs.values() if key in entry.notes_told and entry.at > lesson.at]
            if lesson.source == "note" and len(runs) >= RUNS_TO_BEAR_OUT_A_NOTE:
                del self.lessons[key]

    def trimmed(self) -> "LoopMemory":
        now = time.time()
        fresh = {key: end for key, end in self.dead_ends.items() if now - end.at < DEAD_END_SECONDS}
        recent = best(self.runs, SETTLED_RUNS)
        runs = {
            run: entry
            for run, entry in self.runs.items()
            if run in recent or entry.shared or entry.is_parked or now - entry.at < DAY_SECONDS
        }
        following = {run: it for run, it in self.following.items() if self.is_open(run)}
        lessons = best(self.lessons, MAX_LESSONS)
        dead_ends = best(fresh, MAX_DEAD_ENDS)
        return LoopMemory(lessons, dead_ends, runs, self.deliveries, self.pauses, following)

    def is_open(self, run: str) -> bool:
        """Whether the run has a pull request that, as far as we know, is neither merged nor closed."""
        delivery = self.deliveries.get(run)
        return bool(delivery and delivery.number and not delivery.settled)

    def to_bytes(self) -> bytes:
        records = asdict(redact_prose(self, cleared_json))
        return json.dumps({"format": FORMAT, **records}, indent=1, sort_keys=True).encode() + b"\n"

    @classmethod
    def from_bytes(cls, data: bytes) -> "LoopMemory":
        """Anyone who can push may have written this, so a record of the wrong shape is left out."""
        try:
            stored = json.loads(data)
        except (ValueError, RecursionError):
            return cls()
        if not isinstance(stored, dict):
            return cls()
        if stored.get("format", FORMAT) != FORMAT:
            raise LoopError("This loop's memory was written by a newer loopctl.", "Upgrade loopctl.")
        sections: dict[str, Any] = {name: _records(kind, stored.get(name)) for name, kind in _SECTIONS.items()}
        return cls(**sections)


def best(records: Mapping[str, R], most: int | None = None) -> dict[str, R]:
    return dict(sorted(records.items(), key=lambda item: item[1].weight, reverse=True)[:most])


def merged(base: LoopMemory, ours: LoopMemory, theirs: LoopMemory) -> LoopMemory:
    """A record takes the side that changed it. Where both did, an edit beats a removal."""
    memory = LoopMemory()
    for name in _SECTIONS:
        before, mine, other = (getattr(side, name) for side in (base, ours, theirs))
        for key in {*mine, *other}:
            changed = [side.get(key) for side in (mine, other) if side.get(key) != before.get(key)] or [before[key]]
            if versions := [version for version in changed if version]:
                getattr(memory, name)[key] = max(versions, key=lambda version: version.weight)
    return memory.trimmed()


def _records(kind: type[R], stored: object) -> dict[str, R]:
    found = {}
    for key, raw in stored.items() if isinstance(stored, dict) else ():
        with suppress(msgspec.ValidationError):
            found[key] = msgspec.convert(raw, kind)
    return found


def item_key(text: str | None) -> str:
    """A work item that opens with a URL on a line of its own is known by it, however the rest is edited."""
    text = (text or "").strip()
    first = text.partition("\n")[0].strip()
    return fingerprint(first if re.fullmatch(r"https?://\S+", first) else text) if text else ""
