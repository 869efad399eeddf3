"""All that a view may know of a run's result. `summarize` makes it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from msgspec import Struct, structs

from loopctl.agents.roles import Assumption
from loopctl.checks.reading import function_of
from loopctl.loop.state.records import Attack, Attempt, Delivered, Ending, Proof, TaskState, Totals
from loopctl.spec.model import Check, Spec, TesterTime
from loopctl.system.stopwatch import TimeSpent

if TYPE_CHECKING:
    from loopctl.checks.reading import Failure
    from loopctl.loop.state.questions import Question
    from loopctl.verify.findings import TestChange
    from loopctl.views.lines import Tone
    from loopctl.views.report.history import History

EXIT_CODES = {
    "success": 0,
    "improved": 0,
    "no_op": 0,
    "error": 1,
    "blocked": 3,
    "stalled": 4,
    "exhausted": 5,
    "waiting": 6,
    "interrupted": 130,
}

Unproved = Literal["ticked", "merged", "unchanged", "claimed", "no_progress"]


def exit_code(ending: Ending) -> int:
    return ending.exit_code or EXIT_CODES[ending.state]


class TrialMerge(Struct, frozen=True, kw_only=True):
    """What came of merging the run's head into the branch that it is meant for, with no checkout."""

    target: str
    new_commits: int = 0  # of the target, which the run lacks
    conflicts: tuple[str, ...] | None = ()  # None where git could not try
    switch_to: str = ""  # the branch to check out first
    uncommitted: tuple[str, ...] = ()  # files of the user's that are in the way


class BranchStatus(Struct, frozen=True):
    """What may have become of a run that its journal does not tell."""

    is_merged: bool = False
    is_branch_gone: bool = False
    shared_on: str = ""  # a remote
    ends_with_the_job: bool = False  # so no later command will find it
    merge: TrialMerge | None = None


class ChangedFile(Struct, frozen=True, kw_only=True):
    path: str
    old_path: str
    status: Literal["new", "edited", "moved", "deleted"]
    added: int
    removed: int
    is_test: bool


class Changes(Struct, frozen=True):
    """From the base to the head."""

    files: tuple[ChangedFile, ...]  # the source first, and of that the largest change
    new_dependencies: tuple[str, ...] = ()


class SourceLine(Struct, frozen=True):
    kind: Literal["hunk", "added", "removed", "context"]
    text: str  # with its sign
    number: int = 0  # in the head's file, if it is there
    is_unrun: bool = False


class ListedFile(Struct, frozen=True):
    path: str
    change: ChangedFile | None  # None for a part of an unchanged file, which has a requirement's test
    lines: Sequence[SourceLine]
    omission: str = ""

    @property
    def is_test(self) -> bool:
        return not self.change or self.change.is_test

    @property
    def unrun(self) -> int:
        return sum(line.is_unrun for line in self.lines)


class Listing(Struct, frozen=True):
    """The change line by line."""

    files: Sequence[ListedFile]
    unlisted: int
    places: dict[str, tuple[str, int]]  # of the requirements' cases: the file and the line


class Cases(Struct, frozen=True, kw_only=True):
    """Those of the visible checks on the head, but for the skipped ones."""

    old: int
    old_passing: int
    mended: int
    new: frozenset[str]  # only those that pass


class Setup(Struct, frozen=True, kw_only=True):
    """What holds for a run before any work is done."""

    run: str
    spec: Spec
    level: int
    most_iterations: int | None  # of this round
    is_limit_for_each_task: bool
    may_end_on_word_alone: bool
    tests_may_change: bool
    frozen: tuple[str, ...]
    hold_out_is_secret: bool
    sandbox: str  # its means, `none`, or empty if the run did not record it


class Measurement(Struct, frozen=True):
    """A reading, without its cases."""

    passed: bool
    outcome: str
    value: float | None
    text: str
    values: dict[str, float] = {}  # of a metric with several


class CheckSummary(Struct, frozen=True, kw_only=True):
    check: Check
    before: Measurement | None
    after: Measurement | None
    is_still_sealed: bool = False  # so `after` is at most the reading of the start
    answer: Literal["yes", "no", "open"] = "open"  # of a person or the field
    red_cases: tuple[str, ...] = ()  # on the head
    is_told_by_cases: bool = False  # the Summary's `cases` leave nothing to say of it


class SealedGap(Struct, frozen=True):
    """How much of the gain that the loop climbed does not show in a sealed check."""

    name: str
    gain: float | None
    climbed: str | None
    climbed_gain: float | None
    gap: float | None


class TaskSummary(Struct, frozen=True, kw_only=True):
    name: str
    state: TaskState
    needs: tuple[str, ...]
    proof: tuple[Proof, ...] | None  # None unless this run has finished it
    unproved: Unproved | None  # why it is done with no proof
    agent_calls: int
    cost_usd: float | None
    known_cost_usd: float


class Requirement(Struct, frozen=True, kw_only=True):
    """Something that the request demands. The words are an agent's, and the status is from the head's reading."""

    text: str
    task: str | None
    cases: tuple[str, ...]  # as a visible check names them
    status: Literal["tested", "failing", "untested"]

    @property
    def tests(self) -> tuple[str, ...]:
        """A test with many rows is named once."""
        return tuple(dict.fromkeys(map(function_of, self.cases)))


class Fault(Struct, frozen=True, kw_only=True):
    """A finding of the tester's."""

    text: str
    cases: tuple[str, ...]  # that showed it, if any did
    status: Literal["fixed", "open"]
    question: str = ""  # the id of the one that puts it to a person, answered or not


class TesterWords(Struct, frozen=True, kw_only=True):
    """What the tester said of one call. Either text may be empty."""

    when: TesterTime
    task: str | None
    summary: str
    notes: str


class FileSpan(Struct, frozen=True):
    """A file between two commits, or with no path all files."""

    path: str
    before: str
    after: str


class Item(Struct, frozen=True, kw_only=True):
    """An open question, or a changed file that needs no answer."""

    label: str  # our own words, as is the remark
    text: str
    remark: str = ""
    is_routine: bool = False  # no rule wants a person to see it
    cases: tuple[str, ...] = ()
    span: FileSpan | None = None
    diff: str = ""
    omission: str = ""  # what the diff lacks, and how to see it


class Overruled(Struct, frozen=True, kw_only=True):
    """A verdict that a person set aside. It holds nothing of a hidden check."""

    question: str
    task: str | None
    commit: str
    verdict: str
    reason: str  # the agent's
    note: str  # the person's
    cases: tuple[str, ...]  # that may stay red; a check's name where it has none


class Review(Struct, frozen=True, kw_only=True):
    """What a person reads first of a run: its open questions, then what it changed in the tests."""

    questions: tuple[Item, ...]
    changes: tuple[Item, ...]
    overruled: tuple[Item, ...] = ()
    unlisted: int = 0  # of the changes

    def __bool__(self) -> bool:
        return bool(self.questions or self.overruled or self.changes or self.unlisted)

    def shortened(self, most_changes: int) -> "Review":
        unlisted = self.unlisted + len(self.changes[most_changes:])
        return structs.replace(self, changes=self.changes[:most_changes], unlisted=unlisted)


class NextStep(Struct, frozen=True):
    """A command to type, or a remark on those commands."""

    label: str
    text: str
    tone: "Tone" = "command"
    writes_report: bool = False


class Summary(Struct, frozen=True, kw_only=True):
    setup: Setup
    work_item: str
    requests: tuple[str, ...]  # what `revise` asked for

    ending: Ending
    position: str  # how far it has come
    totals: Totals
    iterations_begun: int  # the totals leave out one that has no attempt yet
    seconds: float
    time_spent: TimeSpent | None

    branch: str | None  # None where nothing was kept
    is_in_place: bool
    base: str
    head: str
    tree: str
    delivery: Delivered
    changes: Changes | None
    merge: TrialMerge | None

    has_passed: bool  # in a fresh checkout
    is_refused: bool  # by a person or the field
    checks: tuple[CheckSummary, ...]  # those that apply now, each in the role that it has now
    spec_checks: tuple[CheckSummary, ...]  # as the spec has them
    cases: Cases
    failures: "tuple[Failure, ...]"  # the first few of the goals, on the head
    sealed: tuple[SealedGap, ...]
    flaky: tuple[str, ...]
    # By path, the first and last of each stretch of changed source that no test ran. None if nothing could be measured.
    unrun_lines: dict[str, list[tuple[int, int]]] | None = None

    tasks: tuple[TaskSummary, ...]
    attempts: tuple[Attempt, ...]

    requirements: tuple[Requirement, ...]
    findings: tuple[Fault, ...]
    assumptions: tuple[Assumption, ...]
    tester_words: tuple[TesterWords, ...]  # oldest first
    attacks: tuple[Attack, ...] = ()

    questions: "tuple[Question, ...]"  # the answered ones too
    test_changes: "tuple[TestChange, ...]"  # without the cases of hidden checks
    overruled: tuple[Overruled, ...]
    review: Review
    notices: tuple[str, ...]
    possible_harm: tuple[str, ...]  # those of them that tell of a change on the user's side that an agent could make
    next_steps: tuple[NextStep, ...]
    answer_steps: tuple[NextStep, ...]  # for the open questions

    artifacts: tuple[str, ...] = ()  # paths on this machine
    history: "History | None" = None  # only a report pays for it
    listing: Listing | None = None  # likewise

    @property
    def run(self) -> str:
        return self.setup.run

    @property
    def is_confirmed(self) -> bool:
        return self.has_passed and not self.is_refused

    @property
    def has_confirmed_work(self) -> bool:
        """Only then is there a proof to speak of."""
        return self.is_confirmed and self.branch is not None

    @property
    def open_questions(self) -> "tuple[Question, ...]":
        """In the order of the review's."""
        return tuple(question for question in self.questions if question.status == "open")

    @property
    def kept_attempts(self) -> tuple[Attempt, ...]:
        return tuple(attempt for attempt in self.attempts if attempt.outcome == "kept")
