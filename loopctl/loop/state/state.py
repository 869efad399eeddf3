"""What is known of a run. Only `fold.py` writes to it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from loopctl.agents.roles import Declaration
from loopctl.checks.reading import Reading, red_cases
from loopctl.loop.state import events
from loopctl.loop.state.account import Account, Spend
from loopctl.loop.state.questions import Questions
from loopctl.loop.state.records import Attack, Attempt, Delivered, Ending, Head, Streaks, TaskState, TesterRecord
from loopctl.loop.state.test_history import GoalFile, TestHistory
from loopctl.redaction import restore_json
from loopctl.spec.build import build_spec
from loopctl.spec.model import Spec, Task
from loopctl.verify.findings import Excuse
from loopctl.verify.reference import TaskConflict


@dataclass
class BeforeMerge:
    """What a run goes back to if it ends without having kept the merge."""

    head: Head
    test_history: TestHistory
    baseline: dict[str, Reading]
    at_base: dict[str, Reading]


@dataclass
class Merge:
    """Begun, and not yet kept. Until then the head's work tree is git's merge, conflict markers and all."""

    commit: str
    conflicts: tuple[str, ...]
    base: str  # the run's, once it is kept
    base_tree: str
    before: BeforeMerge
    proposed_tree: str = ""  # git's merge, where their commit is doubtful. The head's work tree then stays ours
    is_tried: bool = False  # git's merge has been measured as it is


def expected_after_merge(base: Reading, ours: Reading, theirs: Reading) -> Reading:
    """A three-way merge of readings: what their side changed is theirs, and all else is ours."""
    reading = theirs if theirs.outcome != base.outcome else ours
    if ours.count is not None and theirs.count is not None and base.count is not None:
        reading = replace(reading, count=ours.count + max(theirs.count - base.count, 0))
    if not (ours.cases and theirs.cases):
        return reading
    sides = {c: theirs if theirs.cases.get(c) != base.cases.get(c) else ours for c in (*ours.cases, *theirs.cases)}
    cases = {case: side.cases[case] for case, side in sides.items() if case in side.cases}
    failures = tuple(it for side in (ours, theirs) for it in side.failures if sides.get(it.case) is side)
    reading = replace(reading, cases=cases, failures=failures)
    return replace(reading, outcome="fail") if red_cases(reading) else reading


@dataclass
class Work:
    """How far one try at a task has come. Work on the spec's own goal, or between tasks, has one too."""

    iteration: int = 0  # the last one that it began
    slots: int = 0  # of that iteration; 0 once it is settled
    origin: Attempt | None = None  # the reverted attempt that it goes on from, until it is settled
    in_hand: list[Attempt] = field(default_factory=list)
    measured_trees: dict[str, Attempt] = field(default_factory=dict)
    streaks: Streaks = field(default_factory=Streaks)
    kept: int = 0
    reverted: int = 0
    escalations: int = 0
    direction: str = ""  # from the controller
    is_claimed: bool = False
    is_blocked: bool = False
    is_set_aside: bool = False  # until a person rules on a verdict. It then goes on, and does not start over
    has_acceptance_tests: bool = False
    attack: Attack | None = None
    has_unseen_findings: bool = False  # the tester's, which no test shows
    disputed: tuple[Declaration, ...] = ()  # old tests that the tester takes to contradict the goal
    # The rest is for tasks that are worked side by side.
    calling_in: int | None = None  # the slot of its call in the background
    draft: events.Drafted | None = None  # what that call made, until it is measured
    conflicts: tuple[TaskConflict, ...] = ()
    testers_files: dict[str, tuple[GoalFile, str]] = field(default_factory=dict)  # while another task is in hand

    def latest_in_slots(self) -> list[Attempt]:
        latest = {attempt.slot: attempt for attempt in self.in_hand}
        return [latest[slot] for slot in sorted(latest)]


@dataclass
class TaskRun:
    task: Task
    status: TaskState = "pending"
    added: events.AddedTask | None = None  # by `revise` or `sync`
    work: Work = field(default_factory=Work)
    spend: Spend = field(default_factory=Spend)
    acceptance_files: set[str] = field(default_factory=set)
    ended_on_claim: bool = False
    is_unchanged: bool = False  # it was claimed to be done with no change
    is_ticked: bool = False  # by this run

    @property
    def name(self) -> str:
        return self.task.name


class State(Account):
    def __init__(self, started: events.Started) -> None:
        self.document: dict[str, Any] = restore_json(started.spec.document)
        super().__init__(spec_of(self.document, started.spec))
        self.spend = Spend(started.spent_today_usd, started.unpriced_today)

        # What the run was given.
        self.started = started
        self.spec_digests = [started.spec_digest]  # of each spec that it has had
        self.checklists = {self.spec.tasks.checklist or ""}  # likewise
        self.branch = started.branch
        self.work_dir = Path(started.work_dir)

        # Its commits, and what the checks say of them.
        self.base = started.base  # a merge moves it
        self.base_tree = started.base_tree
        self.head = Head(started.base, started.base_tree)
        self.commits: list[str] = []
        self.side_commits: list[str] = []  # on no branch, yet needed to go on in another clone
        self.taken_in: set[str] = set()  # a person's commits, each of which became the head
        self.merge: Merge | None = None
        self.doubtful_commits: set[str] = set()  # they appeared while an agent was at work
        self.is_remote_unseen = False  # so any new commit on the delivered branch is doubtful
        self.has_baseline = False
        self.baseline: dict[str, Reading] = {}  # each check's first reading
        self.at_base: dict[str, Reading] = {}  # those of them that were made on the base
        self.flaky: dict[str, frozenset[str]] = {}
        self.unstable: dict[str, frozenset[str]] = {}
        self.seen: dict[str, frozenset[str]] = {}  # by check: the packages that it has shown it sees
        self.brought_in: tuple[str, ...] = ()
        self.sets_up_each_tree = False
        self.flagged: dict[str, list[str]] = {}  # by path: what the agent has declared
        self.excuses: dict[str, Excuse] = {}  # by check: what a person lets stay red
        self.test_history = TestHistory(started.base)
        self.tester = TesterRecord()

        # Its tasks and attempts.
        self.needs_task_list = bool(self.spec.tasks)
        self.has_tasks = False
        self.task_runs: dict[str, TaskRun] = {}
        self.task_in_hand: TaskRun | None = None  # of the active ones, the one that is measured and committed
        self.own_work = Work()
        self.task_of_call: dict[int, TaskRun] = {}
        self.iteration = 0  # the last one begun
        self.directed_after = 0
        self.slots_at_work: set[int] = set()  # where a maker may have edits that no snapshot holds
        self.attempts: list[Attempt] = []  # the settled ones
        self.kept = 0
        self.reverted = 0

        # What it was told, and what it has to tell.
        self.questions = Questions()
        self.steering: list[str] = []
        self.lessons: list[tuple[str, bool]] = []  # the agent's notes, and whether their work was kept
        self.rejections: list[str] = []
        self.followed: set[str] = set()  # the items of all rounds
        self.notices = list(started.notices)
        self.notices_of_users_side: list[str] = []

        # How it ends.
        self.blocked_on = ""
        self.rests_on_claim = False
        self.delivery = Delivered()
        self.conclusion: Ending | None = None  # decided, but perhaps not yet delivered
        self.ending: Ending | None = None
        self.elapsed_seconds = started.elapsed
        self.time_spent = started.time_spent  # None for good if the release that began the run did not record it
        self.last_event_at = started.at

    @property
    def run(self) -> str:
        return self.started.run

    @property
    def work_item(self) -> str:
        return self.started.work_item

    @property
    def work(self) -> Work:
        """The work in hand."""
        return self.task_in_hand.work if self.task_in_hand else self.own_work

    @property
    def task(self) -> Task | None:
        return self.task_in_hand.task if self.task_in_hand else None

    @property
    def task_name(self) -> str | None:
        return self.task.name if self.task else None

    @property
    def added_task(self) -> events.AddedTask | None:
        """The task in hand, if `revise` or `sync` added it."""
        return self.task_in_hand.added if self.task_in_hand else None

    @property
    def added_tasks(self) -> dict[str, events.AddedTask]:
        return {name: it.added for name, it in self.task_runs.items() if it.added}

    def tasks_that_are(self, *statuses: TaskState) -> list[TaskRun]:
        return [it for it in self.task_runs.values() if it.status in statuses]

    @property
    def all_work(self) -> list[Work]:
        """All that may have attempts in hand."""
        return [self.own_work, *(it.work for it in self.tasks_that_are("active"))]

    @property
    def level(self) -> int:
        is_judged = any(change.ruled_by == "judge" for change in self.test_history.changes.values())
        return max(self.spec.level, 4 if is_judged else 1)

    @property
    def requests(self) -> list[events.AddedTask]:
        return [task for task in self.added_tasks.values() if not task.merges]

    @property
    def commits_with_keys(self) -> frozenset[str | None]:
        """Of the attempts that the secrets rule refused. Not even a disputed one leaves the machine."""
        return frozenset(it.commit for it in self.attempts if it.holds_a_key and it.outcome != "kept")

    @property
    def commits_to_merge(self) -> list[str]:
        unfinished = (it.added for it in self.task_runs.values() if it.added and it.status != "done")
        return [added.merges for added in unfinished if added.merges]


def spec_of(document: dict[str, Any], stored: events.StoredSpec) -> Spec:
    spec = build_spec(document, restore_json(stored.params), restore_json(stored.name))
    tester = spec.verification.tester
    if tester and tester.is_default and not stored.allows_default_tester:
        return replace(spec, verification=replace(spec.verification, tester=None))
    return spec
