"""A run's state: a fold over its journal's events, and nothing else."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from loopctl.errors import LoopError
from loopctl.journal.log import Event, digest, read_events
from loopctl.redaction import restore_json
from loopctl.spec.build import build_spec
from loopctl.spec.model import Spec, Task
from loopctl.spec.overrides import with_overrides
from loopctl.state.evidence import decode, score
from loopctl.state.reading import Reading
from loopctl.state.records import Attempt, Ending, Head, Streaks, TaskState
from loopctl.state.spend import Spend
from loopctl.state.verdict import Finding, Verdict

_NOTES_KEPT = 20


class State:
    def __init__(self, started: Event) -> None:
        self.started = started  # what the run was given; see commands/opening.py
        self.run: str = started["run"]
        self.branch: str = started["branch"]
        self.base: str = started["base"]
        self.work_item: str = started["work_item"]
        self.spec_digest = digest(started["spec"])
        self._stored_spec = restore_json(started["spec"])
        self.spec = self._build_spec()
        self.work_dir = Path(started["work_dir"])
        self.spend = Spend(by_other_runs_today_usd=started["spent_today_usd"])
        self.head = Head(self.base, started["base_tree"])
        self.baseline: dict[str, Reading] = {}  # each check's first reading
        self.at_base: dict[str, Reading] = {}  # those of them that were made on the base
        self.has_baseline = False
        self.commits: list[str] = []
        self.iteration = 0  # the last one begun
        self.slots = 0  # of the iteration in hand; 0 between iterations
        self.slots_at_work: set[int] = set()  # where a maker may have edits that no snapshot holds
        self.in_hand: list[Attempt] = []
        self.attempts: list[Attempt] = []  # the settled ones
        self._lessons_in_hand: dict[str, list[str]] = {}
        self.kept = self.reverted = 0
        self.measured_trees: dict[str, Attempt] = {}
        self.flaky: dict[str, frozenset[str]] = {}
        self.unstable: dict[str, frozenset[str]] = {}
        self.streaks = Streaks()
        self.is_claimed = self.rests_on_claim = False
        self.blocked_on = ""
        self.tasks: list[Task] | None = None
        self.task_states: dict[str, TaskState] = {}
        self.task: Task | None = None
        self.kept_in_task = self.reverted_in_task = 0
        self.escalations = 0
        self.direction, self.directed_after = "", 0
        self.steering: list[str] = []
        self.lessons: list[tuple[str, bool]] = []  # the agent's notes, and whether their work was kept
        self.rejections: list[str] = []
        self.notices: list[str] = list(started["notices"])
        self.delivery: dict[str, Any] = {}
        self.conclusion: Ending | None = None  # decided, but perhaps not yet delivered
        self.ending: Ending | None = None
        self.elapsed_seconds: float = started["elapsed"]
        self.last_event_at: float = started["at"]

    @classmethod
    def fold(cls, events: Iterable[Event]) -> "State":
        remaining = iter(events)
        first = next(remaining, None)
        if first is None:
            raise LoopError("This run was ended before its first event.", "Start a new one with `loopctl run`.")
        state = cls(first)
        for event in remaining:
            state.apply(event)
        return state

    @classmethod
    def read(cls, journal: Path) -> "State":
        return cls.fold(read_events(journal))

    def apply(self, event: Event) -> None:
        self.elapsed_seconds, self.last_event_at = event["elapsed"], event["at"]
        for attribute in ("flaky", "unstable"):
            known = getattr(self, attribute)
            for check, names in event.get(attribute, {}).items():
                known[check] = known.get(check, frozenset()) | frozenset(names)
        if handler := getattr(self, f"_on_{event['type']}", None):
            handler(event)

    def latest_in_slots(self) -> list[Attempt]:
        return sorted({attempt.slot: attempt for attempt in self.in_hand}.values(), key=lambda attempt: attempt.slot)

    def _build_spec(self) -> Spec:
        stored = self._stored_spec
        return build_spec(stored["document"], stored["params"], stored["name"])

    def _on_resumed(self, event: Event) -> None:
        self._stored_spec["document"] = with_overrides(self._stored_spec["document"], **event["overrides"])
        self.spec, self.work_dir = self._build_spec(), Path(event["work_dir"])
        self.spend.resume(event["spent_today_usd"])
        ending, self.ending = self.ending, None
        # A killed or interrupted run goes on as if nothing had happened. So does one whose delivery failed.
        if ending and ending.state != "interrupted" and (not self.conclusion or self.conclusion.state == ending.state):
            self.conclusion = None
            if ending.state != "waiting":
                self._start_afresh()

    def _start_afresh(self) -> None:
        self.streaks, self.blocked_on, self.measured_trees = Streaks(), "", {}
        self.head.unconfirmed_at = None  # the user may have mended what the fresh checkout lacked
        for judge in (check.name for check in self.spec.all_checks if check.kind == "judge"):
            if judge in self.head.readings and self.head.readings[judge].outcome == "unmeasured":
                del self.head.readings[judge]
        self.task_states = {n: "pending" if s in ("stalled", "skipped") else s for n, s in self.task_states.items()}

    def _on_notice(self, event: Event) -> None:
        if event["text"] not in self.notices:
            self.notices.append(event["text"])

    def _on_salvaged(self, event: Event) -> None:
        self.slots_at_work.discard(event["slot"])
        if event["ref"]:
            self.notices.append(f"The edits in hand when the run was cut short are kept at {event['ref']}.")

    def _on_steered(self, event: Event) -> None:
        self.steering = [*self.steering, event["text"]][-_NOTES_KEPT:]

    def _on_measured(self, event: Event) -> None:
        readings = decode(event["evidence"]["readings"], self.head.readings)
        self._note_first_readings(readings)
        self.head.readings |= readings
        self.has_baseline = True

    def _note_first_readings(self, readings: dict[str, Reading]) -> None:
        self.baseline = readings | self.baseline
        if not self.commits:
            self.at_base = dict(self.baseline)

    def _on_unsealed(self, event: Event) -> None:
        self.head.sealed = decode(event["evidence"]["readings"], self.head.readings)

    def _on_call_started(self, event: Event) -> None:
        self.spend.start_call(event["call"])
        if event["role"] == "maker":
            self.slots_at_work.add(event["slot"])

    def _on_call_finished(self, event: Event) -> None:
        self.spend.finish_call(event)

    def _on_iteration_started(self, event: Event) -> None:
        self.iteration, self.slots = event["iteration"], event["slots"]

    def _on_proposed(self, event: Event) -> None:
        given = {key: event[key] for key in ("slot", "repair", "agent", "call", "tree", "status", "summary", "detail")}
        attempt = Attempt(
            iteration=self.iteration,
            task=self.task.name if self.task else None,
            parent=self.head.commit,
            is_empty=event["tree"] == self.head.tree,
            denied_tools=tuple(event["denied_tools"]),
            left_out=tuple(event["left_out"]),
            cost_usd=event["cost_usd"],
            **given,
        )
        failed = next((earlier for earlier in self.latest_in_slots() if earlier.slot == attempt.slot), None)
        if failed and failed.tree == attempt.tree:
            attempt.is_idle_repair, attempt.verdict, attempt.readings = True, failed.verdict, failed.readings
        self.in_hand.append(attempt)
        self.slots_at_work.discard(attempt.slot)
        self.lessons = [*self.lessons, *((text, False) for text in event["lessons"])][-_NOTES_KEPT * 5 :]
        self._lessons_in_hand[attempt.name] = event["lessons"]

    def _on_judged(self, event: Event) -> None:
        attempt = next(attempt for attempt in self.in_hand if attempt.name == event["attempt"])
        progress, regressions = (
            tuple(Finding(**{**finding, "cases": tuple(finding["cases"])}) for finding in event[key])
            for key in ("progress", "regressions")
        )
        attempt.verdict = Verdict(event["keep"], progress, regressions)
        attempt.tree, attempt.files = event["evidence"]["tree"], tuple(event["files"])  # a hook may have edited it
        attempt.changed_lines = event["changed_lines"]
        attempt.readings = decode(event["evidence"]["readings"], self.head.readings)
        attempt.scores = {name: score(reading) for name, reading in attempt.readings.items()}
        attempt.evidence_digest = digest(event["evidence"])
        self.measured_trees.setdefault(attempt.tree, attempt)

    def _on_settled(self, event: Event) -> None:
        last = self.latest_in_slots()
        winner = next((attempt for attempt in last if attempt.name == event["kept"]), None)
        for attempt in self.in_hand:
            attempt.commit = event["commits"].get(attempt.name)
            is_mended = winner is not None and winner.slot == attempt.slot
            attempt.outcome = (
                "kept"
                if attempt is winner
                else "unchanged"
                if not attempt.changed_anything
                else "repaired"
                if is_mended
                else "reverted"
            )
        reverted = len({attempt.slot for attempt in self.in_hand if attempt.outcome == "reverted"})
        self.reverted += reverted
        self.reverted_in_task += reverted
        if winner:
            self._keep(winner, event["commits"][winner.name])
        self._count_streaks(last, kept=winner is not None)
        claimants = [winner] if winner else [attempt for attempt in last if attempt.is_empty]
        stands = self.kept_in_task > 0 or self.reverted_in_task == 0
        self.is_claimed = stands and any(attempt.status == "done" for attempt in claimants)
        if all(attempt.status == "blocked" for attempt in last):
            self.blocked_on = last[0].detail or last[0].summary or "The agent gave no reason."
        self._file_attempts()

    def _keep(self, winner: Attempt, commit: str) -> None:
        self.head = Head(commit, winner.tree, dict(winner.readings))
        self.baseline = winner.readings | self.baseline
        self.commits.append(commit)
        self.kept += 1
        self.kept_in_task += 1
        proven = self._lessons_in_hand[winner.name]
        self.lessons = [(text, was_kept or text in proven) for text, was_kept in self.lessons]

    def _count_streaks(self, last: list[Attempt], *, kept: bool) -> None:
        idle, was = all(attempt.is_empty for attempt in self.in_hand), self.streaks
        self.streaks = Streaks(
            stalled=0 if kept else was.stalled + 1,
            failed=was.failed + 1 if idle and all(attempt.status == "error" for attempt in last) else 0,
            denied=was.denied + 1 if idle and all(attempt.denied_tools for attempt in last) else 0,
        )

    def _file_attempts(self) -> None:
        """Memory must not grow with a long run, so old attempts give up their readings."""
        for attempt in self.in_hand:
            attempt.readings = {name: replace(reading, cases={}) for name, reading in attempt.readings.items()}
        self.attempts += self.in_hand
        recent = len(self.in_hand) + _NOTES_KEPT
        for attempt in self.attempts[-recent - len(self.in_hand) : -recent]:
            attempt.readings = {}
        self.in_hand, self.slots, self._lessons_in_hand = [], 0, {}

    def _on_confirmed(self, event: Event) -> None:
        readings = decode(event["evidence"]["readings"], self.head.readings)
        self._note_first_readings(readings)
        self.head.readings |= readings
        self.head.confirmed, self.head.objection = event["ok"], event["objection"]
        self.head.unconfirmed_at = None if event["ok"] else self.iteration

    def _on_tasks_listed(self, event: Event) -> None:
        found = [Task(**{**task, "needs": tuple(task["needs"])}) for task in event["tasks"]]
        self.tasks = list(self.spec.tasks.inline or found)
        self.task_states = {task.name: "done" if task.ticked else "pending" for task in self.tasks}

    def _on_task_started(self, event: Event) -> None:
        self.task = next(task for task in self.tasks or () if task.name == event["task"])
        self.task_states[self.task.name] = "active"
        self.kept_in_task = self.reverted_in_task = self.escalations = 0
        self.streaks, self.is_claimed, self.measured_trees, self.direction = Streaks(), False, {}, ""
        for check in self.task.checks:  # a task that is tried again is read again
            self.head.readings.pop(check.name, None)

    def _on_task_ended(self, event: Event) -> None:
        self.task_states[event["task"]] = event["state"]
        self.task_states |= dict.fromkeys(event["skipped"], "skipped")
        self.rests_on_claim |= event["claimed"]
        self.task, self.streaks, self.escalations, self.measured_trees = None, Streaks(), 0, {}
        if event["commit"]:
            self.head = Head(event["commit"], event["tree"], self.head.readings)
            self.commits.append(event["commit"])

    def _on_escalated(self, event: Event) -> None:
        self.escalations += 1
        self.streaks = Streaks()

    def _on_directed(self, event: Event) -> None:
        self.direction, self.directed_after, self.blocked_on = event["text"], self.iteration, event["blocked_on"]

    def _on_answered(self, event: Event) -> None:
        """By a person or the field. `passed` is None while the field does not know."""
        self.head.asked_at[event["check"]] = event["at"]
        if event["passed"]:
            self.head.answered.add(event["check"])
        elif event["passed"] is not None:
            self.head.is_refused, self.head.objection, self.is_claimed = True, event["objection"], False
            self.streaks = Streaks()
            self.rejections += [event["reason"]] if event["by"] == "human" else []

    def _on_delivered(self, event: Event) -> None:
        self.head.delivered_at, self.delivery = event["at"], event["delivery"]

    def _on_concluded(self, event: Event) -> None:
        self.conclusion = Ending(event["state"], event["reason"], due=event["due"])

    def _on_ended(self, event: Event) -> None:
        self.ending = Ending(event["state"], event["reason"], event["exit_code"], event["due"])
