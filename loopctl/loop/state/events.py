"""The events of a journal. Released journals must open for ever: add events and fields, but change none.

A field that has its default is not stored, so a default may not change either.
"""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct, field

from loopctl.agents.roles import AgentRole, AgentStatus, Declaration
from loopctl.checks.reading import (
    CasesByCheck,
    CaseStatus,
    CheckOutcome,
    Failure,
    Reading,
    Readings,
    StoredSamples,
    samples_from,
    stored_samples,
)
from loopctl.loop.state.records import AttackOutcome, Budget, Delivered, RunState, TesterReport, Totals
from loopctl.redaction import Prose
from loopctl.spec.model import Spec, TesterTime
from loopctl.system.stopwatch import TimeSpent
from loopctl.verify.findings import Excuse, FindingKind, FlaggedFile, TestChange


class StoredReading(Struct, omit_defaults=True):
    """Its cases are stored as a difference, so that a large suite is written out once."""

    outcome: CheckOutcome
    seconds: float
    cases: dict[str, CaseStatus] | None = None  # those that differ from the head's; None if it has no cases
    gone: tuple[str, ...] = ()
    count: int | None = None
    failures: tuple[Failure, ...] = ()
    samples: StoredSamples = ()
    detail: Prose[str] = ""
    standing_only: int = 0
    selectable_sessions: int = 0
    problem_marks: dict[str, int] = {}  # those whose number differs from the head's
    is_cut_short: bool = False
    slow_modules: tuple[str, ...] = ()
    is_tally: bool = False


class Evidence(Struct):
    tree: str
    spec: str  # its digest
    readings: dict[str, StoredReading]


def encode(readings: Readings, against: Readings) -> dict[str, StoredReading]:
    return {name: _encode(reading, against.get(name)) for name, reading in readings.items()}


def decode(stored: Mapping[str, StoredReading], against: Readings) -> dict[str, Reading]:
    return {name: _decode(entry, against.get(name)) for name, entry in stored.items()}


def _encode(new: Reading, before: Reading | None) -> StoredReading:
    old = before.cases if before and new.cases else {}
    cases = {case: status for case, status in new.cases.items() if old.get(case) != status} if new.cases else None
    gone = tuple(case for case in old if case not in new.cases)
    seconds = round(new.seconds, 3)
    old_marks = before.problem_marks if before and new.count else {}
    marks = {mark: number for mark, number in new.problem_marks.items() if old_marks.get(mark) != number}
    marks |= {mark: 0 for mark in old_marks if mark not in new.problem_marks}
    return StoredReading(
        new.outcome,
        seconds,
        cases,
        gone,
        new.count,
        new.failures,
        stored_samples(new.samples),
        new.detail,
        new.standing_only,
        new.selectable_sessions,
        marks,
        new.is_cut_short,
        new.slow_modules,
        new.is_tally,
    )


def _decode(entry: StoredReading, before: Reading | None) -> Reading:
    cases = {} if entry.cases is None else {**(before.cases if before else {}), **entry.cases}
    for case in entry.gone:
        cases.pop(case, None)
    marks = {**(before.problem_marks if before and entry.count else {}), **entry.problem_marks}
    return Reading(
        entry.outcome,
        cases,
        entry.failures,
        entry.count,
        samples_from(entry.samples),
        is_tally=entry.is_tally,
        detail=entry.detail,
        seconds=entry.seconds,
        standing_only=entry.standing_only,
        selectable_sessions=entry.selectable_sessions,
        problem_marks={mark: number for mark, number in marks.items() if number},
        is_cut_short=entry.is_cut_short,
        slow_modules=entry.slow_modules,
    )


FORMAT = 2


class _Event(Struct, tag_field="type", kw_only=True, omit_defaults=True):
    at: float = 0
    elapsed: float = 0
    time_spent: TimeSpent | None = None  # by the whole run so far, where that has changed


class StoredSpec(Struct):
    document: Prose[dict[str, Any]]
    params: Prose[dict[str, str]]
    name: str
    path: str | None  # if it is inside the repository
    allows_default_tester: bool = False  # its release has that default, and its rules allow a new test file


class Skill(Struct):
    path: str
    text: Prose[str]


class Started(_Event, tag="started"):
    """All that a run is given, so that nothing edited later can change it."""

    format: int
    spec: StoredSpec
    spec_file: str | None
    base: str
    base_tree: str
    base_branch: str | None  # the local branch that the base was taken from
    in_place: bool
    skills: list[Skill]
    overlays: dict[str, str]  # the digest of each
    frozen: Prose[list[str]]
    notices: Prose[list[str]]
    hold_out_is_secret: bool = False
    sandbox: str = ""  # its means, or `none`. Earlier releases did not say
    run: str = ""
    branch: str = ""
    work_dir: str = ""
    work_item: Prose[str] = ""
    item: str = ""  # the work item's fingerprint
    target: str = ""  # the branch that the work is meant for
    lessons: Prose[list[str]] = []
    dead_ends: Prose[list[str]] = []
    spent_today_usd: float = 0
    unpriced_today: list[str] = []  # runs that count in full
    triggered: bool = False
    trigger_failed: bool = False
    paused: bool = False
    is_dry_run: bool = False
    spec_digest: str = ""  # set by the reader

    def has_private_plan(self, spec: Spec) -> bool:
        """Whether its tasks come from a file that git does not have. Such a plan is quoted as a skill is."""
        return any(skill.path == spec.tasks.checklist for skill in self.skills if skill.path not in spec.skills)


class Resumed(_Event, tag="resumed"):
    overrides: Prose[dict[str, Any]]
    spent_today_usd: float
    work_dir: str
    is_answer: bool = False  # to a question, which gives a stalled run no new tries


class AddedTask(Struct, omit_defaults=True):
    """A person's request, or a commit to merge."""

    name: str
    goal: Prose[str]
    merges: str = ""
    base: str = ""  # the run's from then on, if it moves
    is_sync: bool = False  # else the commit is one that a person added to the run's branch
    is_typed: bool = False  # after `revise`, and not made from comments or a job's log
    is_doubtful: bool = False  # an agent may have made it, so it is judged as an agent's change


class Reopened(_Event, tag="reopened"):
    """A run that had ended goes on, with a fresh budget."""

    tasks: list[AddedTask]
    items: list[str]  # the comments, failed checks and conflicts that this answers
    replaces: list[str] | None  # as when a task ends: the tests of the work so far stand


class Respecified(_Event, tag="respecified"):
    """The fields are those of `Started`."""

    spec: StoredSpec
    spec_file: str | None
    skills: list[Skill]
    overlays: dict[str, str]
    frozen: Prose[list[str]]
    notices: Prose[list[str]]
    hold_out_is_secret: bool
    spec_digest: str = ""


class MergeBegun(_Event, tag="merge_begun"):
    commit: str  # theirs
    is_fast_forward: bool  # it becomes the head at once
    merged: str  # a commit of git's merge, on no branch
    merged_tree: str
    conflicts: list[str]
    base: str
    base_tree: str
    moved: dict[str, str]  # for each commit of the reference tests, one that also has their changes
    fork: Evidence  # of the commit where the two parted
    theirs: Evidence
    proposed_tree: str = ""  # git's merge, if it is judged as a change to `merged_tree`, which is then ours


class AlreadyMerged(_Event, tag="already_merged"):
    """The commit of the task in hand came with another."""


class Notice(_Event, tag="notice"):
    text: Prose[str]
    branch: str = ""  # where the run goes on, as the user has taken its branch
    is_of_users_side: bool = False  # it tells of a change there, which an agent may have made


class CommitsAppeared(_Event, tag="commits_appeared"):
    """On a branch, while an agent was at work. They may be that agent's."""

    commits: list[str]
    is_remote_unseen: bool | None = None  # whether the look at the delivered branch failed, if there was one


class Steered(_Event, tag="steered"):
    text: Prose[str]


class Salvaged(_Event, tag="salvaged"):
    slot: int
    ref: str | None


class Measured(_Event, tag="measured"):
    evidence: Evidence
    empty_checks: list[str] = []  # those that have no test to run yet
    flaky: CasesByCheck = {}


class CheckoutsAdjusted(_Event, tag="checkouts_adjusted"):
    """The checks turned out to need more than the spec says. The step that found it is done again."""

    brought_in: list[str] = []  # ignored paths of the user's
    sets_up_each_tree: bool = False
    seen: CasesByCheck = {}


class Staged(_Event, tag="staged"):
    """The head was measured with the goal files laid over it."""

    commit: str  # that has them
    evidence: Evidence
    cases: dict[str, CasesByCheck]  # by file: those that it turned red


class Unsealed(_Event, tag="unsealed"):
    evidence: Evidence


class CallStarted(_Event, tag="call_started"):
    call: int
    role: AgentRole
    agent: str
    iteration: int
    slot: int
    digest: str = ""  # of the agent
    task: str = ""


class CallFinished(_Event, tag="call_finished"):
    call: int
    role: AgentRole
    status: AgentStatus
    detail: Prose[str]
    cost_usd: float | None
    input_tokens: int | None
    output_tokens: int | None


class AgentLimited(_Event, tag="agent_limited"):
    agent: str
    digest: str
    seconds: float | None  # None: its quota is spent
    detail: Prose[str]


class RateLimited(_Event, tag="rate_limited"):
    seconds: float
    detail: Prose[str]


class CallsStopped(_Event, tag="calls_stopped"):
    """A call could not be made, so no other is begun. The work that was paid for is still measured."""

    state: RunState
    reason: Prose[str]
    budget: Budget | None


class IterationStarted(_Event, tag="iteration_started"):
    iteration: int
    slots: int
    origin: str = ""  # the reverted attempt that it goes on from, under `explore`


class Proposed(_Event, tag="proposed"):
    slot: int
    repair: int
    agent: str
    call: int
    parent: str
    tree: str
    status: AgentStatus
    summary: Prose[str]
    detail: Prose[str]
    lessons: Prose[list[str]]
    denied_tools: Prose[tuple[str, ...]]
    left_out: Prose[tuple[str, ...]]
    cost_usd: float | None
    amends: tuple[Declaration, ...] = ()
    notes: Prose[str] = ""
    merges: tuple[str, ...] = ()  # the further parents of its commit
    conflicts: tuple[str, ...] = ()  # files in which git left conflict markers
    has_new_conflicts: bool = False  # its agent has not seen them yet
    disputes: Prose[str] = ""
    approved_by: str = ""  # the question, if it brings back an attempt that a person approved


class StoredFinding(Struct, omit_defaults=True):
    kind: FindingKind
    text: Prose[str]
    check: str = ""
    cases: tuple[str, ...] = ()
    hidden: bool = False
    path: Prose[str] = ""
    line: int | None = None


class Judged(_Event, tag="judged"):
    attempt: str
    keep: bool
    progress: tuple[StoredFinding, ...]
    regressions: tuple[StoredFinding, ...]
    evidence: Evidence
    files: Prose[tuple[str, ...]]
    changed_lines: int
    flaky: CasesByCheck
    unstable: CasesByCheck
    test_changes: tuple[TestChange, ...] = ()
    adopted: list[str] = []  # new helpers and data that stand with its amendments
    undone: list[str] = []  # files that are back at their old text
    flagged: list[FlaggedFile] | None = None  # from the base to this tree, if the source was scanned
    misses: Prose[tuple[str, ...]] = ()
    reached: CasesByCheck = {}  # reference cases that ran for the first time, as an earlier stage now passes
    left_red: dict[str, Excuse] | None = None  # if it is disputed, and a person may overrule the verdict or has
    seen: CasesByCheck = {}  # the packages that each check has now shown it sees
    evidence_digest: str = ""  # set by the reader


class Withheld(Struct):
    """The tester's files that the kept attempt still fails, and that its commit therefore lacks."""

    paths: list[str]
    tree: str  # of the commit
    whole: str  # a commit that has them


class Settled(_Event, tag="settled"):
    iteration: int
    kept: str | None
    commits: dict[str, str]  # by attempt
    withheld: Withheld | None = None


class ClaimDisputed(_Event, tag="claim_disputed"):
    """The agent insists that the work is done, and all that fails was red at the base."""

    left_red: dict[str, Excuse]


class Confirmed(_Event, tag="confirmed"):
    commit: str
    ok: bool
    rounds: int
    reason: Prose[str]
    objection: Prose[str]
    evidence: Evidence
    flaky: CasesByCheck
    has_own_tests: bool = False  # new cases of the maker's that fail on the base's source
    unrun_lines: dict[str, list[tuple[int, int]]] | None = None  # as in the result


class ShownFault(Struct):
    """A finding, with the tester's files and cases that fail for it."""

    text: Prose[str]
    files: list[str]
    cases: CasesByCheck


class Tested(_Event, tag="tested"):
    when: TesterTime
    tree: str  # the head's
    commit: str  # has the files
    files: list[str]  # those that were taken
    cases: int  # that it wrote and that ran, dropped ones too
    disputed: tuple[Declaration, ...]
    discarded: Prose[list[str]] = []  # its test files that were not taken, each with the reason
    report: TesterReport = TesterReport()  # of its findings, only those that no test shows
    faults: list[ShownFault] = []
    passing: list[str] = []  # those of an audit's files that show no fault
    harms: dict[str, list[str]] = {}  # by file: the checks, such as a linter, that it makes worse


class Attacked(_Event, tag="attacked"):
    """When the attacker has ended, and again with the verdict."""

    start: str  # two trees
    tree: str
    outcome: AttackOutcome


class TestsCommitted(_Event, tag="tests_committed"):
    """The work passes the tester's files that its commits lack."""

    commit: str | None
    tree: str
    files: list[str]
    left_out: list[str]  # a check or the hook refuses their text


class ListedTask(Struct):
    name: str
    goal: Prose[str]
    needs: tuple[str, ...]
    line: int | None
    ticked: bool


class TasksListed(_Event, tag="tasks_listed"):
    tasks: list[ListedTask]


class TaskStarted(_Event, tag="task_started"):
    task: str


class TaskSwitched(_Event, tag="task_switched"):
    """Another of the active tasks is in hand."""

    task: str


class Dispatched(_Event, tag="dispatched"):
    """An agent is set to work on a task in the background."""

    task: str
    slot: int


class WrittenTests(Struct, tag_field="type", tag="written_tests"):
    """What a tester's call left, before any of it is taken."""

    start: str  # two trees
    tree: str
    disputed: tuple[Declaration, ...]
    report: TesterReport = TesterReport()


class Drafted(_Event, tag="drafted"):
    """A call in the background has ended."""

    task: str
    start: str  # the work tree on which it was made
    made: Proposed | WrittenTests | None  # None if no budget was left for the call


class TasksPutBack(_Event, tag="tasks_put_back"):
    """The active tasks start over, as their unfinished work is in another clone."""


class TaskEnded(_Event, tag="task_ended"):
    task: str
    state: Literal["done", "stalled", "blocked"]
    claimed: bool
    skipped: list[str]
    commit: str | None  # the one that ticks its box
    tree: str | None
    replaces: list[str] | None = None  # if its tests stand from now on: the generations that they make needless


class Escalated(_Event, tag="escalated"):
    agent: str


class Directed(_Event, tag="directed"):
    text: Prose[str]
    blocked_on: Prose[str]


class Answered(_Event, tag="answered"):
    by: Literal["human", "field"]
    check: str
    tree: str
    passed: bool | None  # None while the field does not know
    reason: Prose[str]
    objection: Prose[str]


class QuestionAnswered(_Event, tag="question_answered"):
    question: str
    approved: bool
    note: Prose[str]


class WorkDelivered(_Event, tag="delivered"):
    commit: str
    delivery: Delivered


class Concluded(_Event, tag="concluded"):
    """The end is decided, but the work may not be delivered yet."""

    state: RunState
    reason: Prose[str]
    due: float | None
    budget: Budget | None = None


class Ended(_Event, tag="ended"):
    state: RunState
    reason: Prose[str]
    exit_code: int | None
    due: float | None
    totals: Totals = field(name="tally")
    budget: Budget | None = None
    needs_new_run: bool = False
    by_stop_command: bool = False  # and not by a signal, as when a CI job is cancelled


Event = (
    Started
    | Resumed
    | Reopened
    | Respecified
    | MergeBegun
    | AlreadyMerged
    | Notice
    | CommitsAppeared
    | Steered
    | Salvaged
    | Measured
    | CheckoutsAdjusted
    | Staged
    | Unsealed
    | CallStarted
    | CallFinished
    | AgentLimited
    | RateLimited
    | CallsStopped
    | IterationStarted
    | Proposed
    | Judged
    | Settled
    | ClaimDisputed
    | Confirmed
    | Tested
    | Attacked
    | TestsCommitted
    | TasksListed
    | TaskStarted
    | TaskSwitched
    | Dispatched
    | Drafted
    | TasksPutBack
    | TaskEnded
    | Escalated
    | Directed
    | Answered
    | QuestionAnswered
    | WorkDelivered
    | Concluded
    | Ended
)
