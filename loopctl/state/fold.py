"""A run's state: a fold over its journal's events, and nothing else."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import assert_never

from loopctl.errors import LoopError
from loopctl.redaction import restore_json
from loopctl.spec.build import build_spec
from loopctl.spec.model import Spec, Task
from loopctl.spec.overrides import with_overrides
from loopctl.state import events
from loopctl.state.answers import take_answer
from loopctl.state.evidence import Evidence, decode, red_cases, score
from loopctl.state.questions import Questions
from loopctl.state.reading import WHOLE_CHECK, Reading
from loopctl.state.records import Attempt, Delivered, Ending, Head, Streaks, TaskState
from loopctl.state.spend import Spend
from loopctl.state.standing import CasesByCheck, GoalFile, Standing
from loopctl.state.tester import TesterRecord
from loopctl.state.verdict import Verdict

_NOTES_KEPT = 20


class State:
    def __init__(self, started: events.Started) -> None:
        self.started = started
        self.run = started.run
        self.branch = started.branch
        self.base = started.base
        self.work_item = started.work_item
        self.is_dry_run = False
        self._document = restore_json(started.spec.document)
        self.spec = self._build_spec()
        self.work_dir = Path(started.work_dir)
        self.spend = Spend(by_other_runs_today_usd=started.spent_today_usd)
        self.head = Head(self.base, started.base_tree)
        self.baseline: dict[str, Reading] = {}  # each check's first reading
        self.at_base: dict[str, Reading] = {}  # those of them that were made on the base
        self.has_baseline = False
        self.standing = Standing(self.base)
        self.questions = Questions()
        self.tester = TesterRecord()
        self.flagged: dict[str, list[str]] = {}  # by path: what the agent has declared
        self.side_commits: list[str] = []  # on no branch, yet needed to go on in another clone
        self.commits: list[str] = []
        self.iteration = 0  # the last one begun
        self.slots = 0  # of the iteration in hand; 0 between iterations
        self.slots_at_work: set[int] = set()  # where a maker may have edits that no snapshot holds
        self.in_hand: list[Attempt] = []
        self.attempts: list[Attempt] = []  # the settled ones
        self.kept = self.reverted = 0
        self.measured_trees: dict[str, Attempt] = {}
        self.flaky: dict[str, frozenset[str]] = {}
        self.unstable: dict[str, frozenset[str]] = {}
        self.streaks = Streaks()
        self.is_claimed = self.rests_on_claim = False
        self.blocked_on, self.is_task_blocked = "", False
        self.tasks: list[Task] | None = None
        self.task_states: dict[str, TaskState] = {}
        self.task: Task | None = None
        self.unchanged_tasks: set[str] = set()  # claimed to be done with no change
        self.ticked_tasks: set[str] = set()
        self.kept_in_task = self.reverted_in_task = 0
        self.escalations = 0
        self.direction, self.directed_after = "", 0
        self.steering: list[str] = []
        self.lessons: list[tuple[str, bool]] = []  # the agent's notes, and whether their work was kept
        self.rejections: list[str] = []
        self.notices = list(started.notices)
        self.delivery = Delivered()
        self.conclusion: Ending | None = None  # decided, but perhaps not yet delivered
        self.ending: Ending | None = None
        self.elapsed_seconds = started.elapsed
        self.last_event_at = started.at

    @classmethod
    def fold(cls, journal: Iterable[events.Event]) -> "State":
        remaining = iter(journal)
        first = next(remaining, None)
        if not isinstance(first, events.Started):
            raise LoopError("This run was ended before its first event.", "Start a new one with `loopctl run`.")
        state = cls(first)
        for event in remaining:
            state.apply(event)
        return state

    def apply(self, event: events.Event) -> None:
        self.elapsed_seconds, self.last_event_at = event.elapsed, event.at
        match event:
            case events.Started() | events.RateLimited():
                pass
            case events.Resumed():
                self._on_resumed(event)
            case events.Notice():
                self.branch = event.branch or self.branch
                self.notices += [] if event.text in self.notices else [event.text]
            case events.Steered():
                self.steering = [*self.steering, event.text][-_NOTES_KEPT:]
            case events.Salvaged():
                self.slots_at_work.discard(event.slot)
                if event.ref:
                    self.notices.append(f"The unfinished edits of the interrupted run are saved at {event.ref}.")
            case events.Measured():
                self._note_readings(event.evidence)
                self.has_baseline = True
                self.standing.empty_checks |= set(event.empty_checks)
            case events.Staged():
                self._on_staged(event)
            case events.Unsealed():
                self.head.sealed = decode(event.evidence.readings, self.head.readings)
            case events.CallStarted():
                self.spend.start_call(event.call)
                self.slots_at_work |= {event.slot} if event.role == "maker" else set()
            case events.CallFinished():
                self.spend.finish_call(event)
            case events.IterationStarted():
                self.iteration, self.slots = event.iteration, event.slots
            case events.Proposed():
                self._on_proposed(event)
            case events.Judged():
                self._on_judged(event)
            case events.Settled():
                self._on_settled(event)
            case events.Confirmed():
                self._note_readings(event.evidence)
                self._note_flaky(event.flaky, {})
                self.head.confirmed, self.head.objection = event.ok, event.objection
                self.head.unconfirmed_at = None if event.ok else self.iteration
                self.head.has_own_tests = event.has_own_tests
            case events.Tested():
                self._on_tested(event)
            case events.TasksListed():
                self._on_tasks_listed(event)
            case events.TaskStarted():
                self._on_task_started(event)
            case events.TaskEnded():
                self._on_task_ended(event)
            case events.Escalated():
                self.escalations, self.streaks = self.escalations + 1, Streaks()
            case events.Directed():
                self.direction, self.directed_after, self.blocked_on = event.text, self.iteration, event.blocked_on
            case events.Answered():
                self._on_answered(event)
            case events.QuestionAnswered():
                take_answer(self, event)
            case events.WorkDelivered():
                self.head.delivered_at, self.delivery = event.at, event.delivery
            case events.Concluded():
                self.conclusion = Ending(event.state, event.reason, None, event.due, event.budget)
            case events.Ended():
                self.ending = Ending(
                    event.state, event.reason, event.exit_code, event.due, event.budget, event.needs_new_run
                )
            case _:
                assert_never(event)

    @property
    def level(self) -> int:
        is_judged = any(change.ruled_by == "judge" for change in self.standing.changes.values())
        return max(self.spec.level, 4 if is_judged else 1)

    def latest_in_slots(self) -> list[Attempt]:
        return sorted({attempt.slot: attempt for attempt in self.in_hand}.values(), key=lambda attempt: attempt.slot)

    def _build_spec(self) -> Spec:
        stored = self.started.spec
        return build_spec(self._document, restore_json(stored.params), restore_json(stored.name))

    def _on_resumed(self, event: events.Resumed) -> None:
        self._document = with_overrides(self._document, **event.overrides)
        self.spec, self.work_dir = self._build_spec(), Path(event.work_dir)
        self.spend.resume(event.spent_today_usd)
        ending, self.ending = self.ending, None
        # A killed or interrupted run goes on as if nothing had happened. So does one whose delivery failed.
        if ending and ending.state != "interrupted" and (not self.conclusion or self.conclusion.state == ending.state):
            self.conclusion = None
            if ending.state != "waiting" and not event.is_answer:
                self._start_afresh()

    def _start_afresh(self) -> None:
        self.streaks, self.blocked_on, self.is_task_blocked, self.measured_trees = Streaks(), "", False, {}
        self.head.unconfirmed_at = None  # the user may have mended what the fresh checkout lacked
        for judge in (check.name for check in self.spec.all_checks if check.kind == "judge"):
            if judge in self.head.readings and self.head.readings[judge].outcome == "unmeasured":
                del self.head.readings[judge]
        for name in (name for name, state in self.task_states.items() if state in ("stalled", "blocked", "skipped")):
            self.task_states[name] = "pending"
            self.questions.withdraw("task", name)

    def _note_readings(self, evidence: Evidence) -> None:
        readings = decode(evidence.readings, self.head.readings)
        for name, reading in readings.items():
            if name not in self.baseline and not reading.passed:
                self.standing.note_red(self.head.commit, name, red_cases(reading) if reading.cases else [WHOLE_CHECK])
        self.baseline = readings | self.baseline
        if not self.commits:
            self.at_base = dict(self.baseline)
        self.head.readings |= readings

    def _on_staged(self, event: events.Staged) -> None:
        self.head.readings |= decode(event.evidence.readings, self.head.readings)
        self.head.staged_tree, self.head.confirmed, self.standing.needs_staging = event.evidence.tree, False, False
        self.side_commits.append(event.commit)
        for path, cases in event.cases.items():
            self.standing.goal_files[path].cases = cases
            if cases and self.standing.goal_files[path].origin == "tester":
                self.tester.red_files.add(path)
                for check, red in cases.items():
                    self.standing.note_red(self.head.commit, check, red)
        self.is_claimed &= not self.standing.red_checks(self.head.readings)

    def _on_tested(self, event: events.Tested) -> None:
        tester, standing = self.tester, self.standing
        if event.when == "before":
            tester.prepared.add(self.task.name if self.task else "")
            tester.acceptance_files.update(event.files)
        else:
            tester.audits, tester.audited_tree, tester.audit_cases = (
                tester.audits + 1,
                event.tree,
                tester.audit_cases + event.cases,
            )
        tester.disputed = event.disputed
        if event.files:
            standing.pin(dict.fromkeys(event.files, event.commit))
            standing.goal_files |= {path: GoalFile("tester") for path in event.files}
            standing.by_tester.update(event.files)
            standing.needs_staging, self.streaks, self.measured_trees = True, Streaks(), {}
            self.side_commits.append(event.commit)

    def _note_flaky(self, flaky: CasesByCheck, unstable: CasesByCheck) -> None:
        for known, found in ((self.flaky, flaky), (self.unstable, unstable)):
            known |= {check: known.get(check, frozenset()) | frozenset(names) for check, names in found.items()}

    def _on_proposed(self, event: events.Proposed) -> None:
        head = self.head
        # Where a rejection turned nothing red, putting the old text back is all the work there is.
        only_restores = head.is_refused and head.work_tree != head.tree and not self.standing.red_checks(head.readings)
        attempt = Attempt(
            iteration=self.iteration,
            slot=event.slot,
            repair=event.repair,
            agent=event.agent,
            call=event.call,
            task=self.task.name if self.task else None,
            parent=event.parent,
            tree=event.tree,
            is_empty=event.tree == head.work_tree and not only_restores,
            status=event.status,
            summary=event.summary,
            detail=event.detail,
            denied_tools=event.denied_tools,
            left_out=event.left_out,
            cost_usd=event.cost_usd,
            lessons=event.lessons,
            amends=event.amends,
        )
        failed = next((earlier for earlier in self.latest_in_slots() if earlier.slot == attempt.slot), None)
        if failed and failed.tree == attempt.tree and not failed.is_answered_by(attempt.amends):
            attempt.is_idle_repair, attempt.verdict, attempt.readings = True, failed.verdict, failed.readings
        self.in_hand.append(attempt)
        self.slots_at_work.discard(attempt.slot)
        self.lessons = [*self.lessons, *((text, False) for text in event.lessons)][-_NOTES_KEPT * 5 :]

    def _on_judged(self, event: events.Judged) -> None:
        attempt = next(attempt for attempt in self.in_hand if attempt.name == event.attempt)
        attempt.verdict = Verdict(event.keep, event.progress, event.regressions)
        self._note_flaky(event.flaky, event.unstable)
        attempt.tree, attempt.files = event.evidence.tree, event.files  # a hook may have edited it
        attempt.changed_lines = event.changed_lines
        if event.flagged is not None:
            attempt.flagged = {file.path: (file.seen, file.reason) for file in event.flagged}
        attempt.test_changes, attempt.adopted, attempt.undone = event.test_changes, event.adopted, event.undone
        attempt.readings = decode(event.evidence.readings, self.head.readings)
        attempt.scores = {name: score(reading) for name, reading in attempt.readings.items()}
        attempt.evidence_digest = event.evidence_digest
        earlier = self.measured_trees.get(attempt.tree)
        if not earlier or earlier.is_answered_by(attempt.amends):
            self.measured_trees[attempt.tree] = attempt

    def _on_settled(self, event: events.Settled) -> None:
        last = self.latest_in_slots()
        winner = next((attempt for attempt in last if attempt.name == event.kept), None)
        for attempt in self.in_hand:
            attempt.commit = event.commits.get(attempt.name)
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
            self._keep(winner, event.commits[winner.name], event.withheld)
        self._count_streaks(last, kept=winner is not None)
        claimants = [winner] if winner else [attempt for attempt in last if attempt.is_empty]
        stands = self.kept_in_task > 0 or self.reverted_in_task == 0
        self.is_claimed = stands and any(attempt.status == "done" for attempt in claimants)
        if all(attempt.status == "blocked" for attempt in last):
            self.blocked_on = last[0].detail or last[0].summary or "The agent gave no reason."
            self.is_task_blocked = self.task is not None
        self._file_attempts()

    def _keep(self, winner: Attempt, commit: str, withheld: events.Withheld | None) -> None:
        self.head = Head(commit, winner.tree, dict(winner.readings))
        self.baseline = winner.readings | self.baseline
        if withheld:
            self.head.tree, self.head.staged_tree = withheld.tree, winner.tree
            self.side_commits.append(withheld.whole)
        self._keep_test_changes(winner, withheld.whole if withheld else commit)
        self._keep_flags(winner, commit)
        self.commits.append(commit)
        self.kept += 1
        self.kept_in_task += 1
        self.lessons = [(text, was_kept or text in winner.lessons) for text, was_kept in self.lessons]

    def _keep_test_changes(self, winner: Attempt, commit: str) -> None:
        standing = self.standing
        for path in winner.undone:
            standing.take_back(path)
            self.questions.withdraw("amendment", path)
        standing.pin(dict.fromkeys(winner.adopted, commit))
        for change in winner.test_changes:
            whole = standing.take_in(change, commit)
            if change.ruled_by == "person":
                question = self.questions.ask("amendment", change.path, change.reason)
                question.cases, question.before, question.after = (
                    whole.cases,
                    standing.before_amendment[change.path],
                    commit,
                )
        standing.goal_files = {
            p: file for p, file in standing.goal_files.items() if any(file.red_checks(winner.readings))
        }

    def _keep_flags(self, winner: Attempt, commit: str) -> None:
        if winner.flagged is None:
            return
        for path in self.flagged.keys() - winner.flagged.keys():
            self.questions.withdraw("flag", path)
        self.flagged = {path: seen for path, (seen, _) in winner.flagged.items()}
        for path, (seen, reason) in winner.flagged.items():
            if reason:
                question = self.questions.ask("flag", path, f"{reason} (Flagged: {' '.join(seen)})")
                question.before, question.after = self.base, commit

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
        self.in_hand, self.slots = [], 0

    def _on_tasks_listed(self, event: events.TasksListed) -> None:
        found = [Task(task.name, task.goal, task.needs, line=task.line, ticked=task.ticked) for task in event.tasks]
        self.tasks = list(self.spec.tasks.inline or found)
        self.task_states = {task.name: "done" if task.ticked else "pending" for task in self.tasks}

    def _on_task_started(self, event: events.TaskStarted) -> None:
        self.task = next(task for task in self.tasks or () if task.name == event.task)
        self.task_states[self.task.name] = "active"
        self.kept_in_task = self.reverted_in_task = self.escalations = 0
        self.streaks, self.is_claimed, self.measured_trees, self.direction = Streaks(), False, {}, ""
        for check in self.task.checks:  # a task that is tried again is read again
            self.head.readings.pop(check.name, None)

    def _on_task_ended(self, event: events.TaskEnded) -> None:
        self.task_states[event.task] = event.state
        self.task_states |= dict.fromkeys(event.skipped, "skipped")
        self.rests_on_claim |= event.claimed
        self.task, self.streaks, self.escalations, self.measured_trees = None, Streaks(), 0, {}
        if event.state == "blocked":
            self.questions.ask("task", event.task, self.blocked_on)
        self.blocked_on, self.is_task_blocked = "" if self.is_task_blocked else self.blocked_on, False
        if event.claimed and not self.kept_in_task:
            self.unchanged_tasks.add(event.task)
        if event.state != "done":
            self.tester.prepared.discard(event.task)
        for path in self.standing.drop_testers_files(self.head.commit):
            self.questions.withdraw("amendment", path)
            self.tester.red_files.discard(path)
        self.tester.disputed = ()
        if event.replaces is not None:
            self.standing.add_generation(self.head.commit, event.replaces, self.head.readings)
        if event.commit and event.tree:
            self.standing.needs_staging |= self.head.work_tree != self.head.tree
            self.head = Head(event.commit, event.tree, self.head.readings)
            self.commits.append(event.commit)
            self.ticked_tasks = {name for name, state in self.task_states.items() if state == "done"}

    def _on_answered(self, event: events.Answered) -> None:
        self.head.asked_at[event.check] = event.at
        if event.passed:
            self.head.answered.add(event.check)
        elif event.passed is not None:
            self.head.is_refused, self.head.objection, self.is_claimed = True, event.objection, False
            self.streaks = Streaks()
            self.rejections += [event.reason] if event.by == "human" else []
