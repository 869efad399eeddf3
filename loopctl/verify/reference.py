"""What a tree is held to: a commit, its readings, the tests that stand, the checks and the rules."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal

from msgspec import Struct

from loopctl.checks import noise
from loopctl.checks.reading import Readings
from loopctl.spec.model import Check, Rules, Spec
from loopctl.verify.comparison import KeepCriteria
from loopctl.verify.findings import Declared, Excuses, Verdict, is_met
from loopctl.verify.rules.reference_tests import Layer, ReferenceTests
from loopctl.workspace.hooks import PRE_COMMIT, is_inside_a_commit_hook, script_of
from loopctl.workspace.repository import Repository

Red = Mapping[str, frozenset[str]]  # cases, by check


class Generation(Struct, frozen=True):
    """The tests of one commit. Each pinned file stands as it is in another commit."""

    commit: str
    pinned: tuple[tuple[str, str], ...] = ()

    def source_of(self, path: str) -> str:
        return dict(self.pinned).get(path, self.commit)


def with_pins(generations: Iterable[Generation], pins: Mapping[str, str]) -> tuple[Generation, ...]:
    return tuple(Generation(it.commit, tuple(sorted({**dict(it.pinned), **pins}.items()))) for it in generations)


@dataclass(frozen=True)
class Measured:
    commit: str
    tree: str  # what the readings are of. It may have files that the commit lacks as yet
    readings: Readings = field(default_factory=dict)


@dataclass(frozen=True)
class TestVersions:
    """Whose text of the tests decides, and how it came to."""

    origin: str  # the base, with all that people have changed since
    generations: tuple[Generation, ...]  # oldest first. A tree must pass each
    changed: frozenset[str] = frozenset()  # files, from the base to the head
    before_amendment: Mapping[str, str] = field(default_factory=dict)  # by file: the commit that has its old text
    approved: Mapping[str, str] = field(default_factory=dict)  # by file: the commit that a person approved
    in_question: frozenset[str] = frozenset()  # files whose amendment waits for a person
    restored: frozenset[str] = frozenset()  # files whose amendment a person rejected
    by_tester: frozenset[str] = frozenset()
    unmet_by_tester: tuple[str, ...] = ()  # those of its files that the head lacks or fails
    harms: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by such a file: checks to read without it
    added_cases: Red = field(default_factory=dict)  # that stand beside the base's
    retired_cases: frozenset[str] = frozenset()
    red_on: Mapping[str, Red] = field(default_factory=dict)  # by commit: what was red when it came to stand
    empty_checks: frozenset[str] = frozenset()  # those that had no test to run at the base


@dataclass(frozen=True)
class EarlierVerdict:
    name: str
    verdict: Verdict
    declared: Declared
    checks_read: frozenset[str]
    is_only_try: bool
    was_cut_short: bool = False


@dataclass(frozen=True)
class TaskConflict:
    """A file in which two tasks' changes met. The others are trees."""

    path: str
    fork: str
    ours: str
    theirs: str


@dataclass(frozen=True)
class Merging:
    """Where the tree is to join two lines of work."""

    sides: tuple[str, ...] = ()  # of a merge of two commits
    conflicts: tuple[str, ...] = ()  # files in which git left markers
    are_unseen: bool = False  # by the tree's author
    with_tasks: tuple[TaskConflict, ...] = ()


class TestReader:
    """Reads the reference tests of one spec. It remembers them, as they are slow to parse."""

    def __init__(self, repository: Repository, spec: Spec, spec_path: str | None) -> None:
        self.repository = repository
        self.spec = spec
        self._spec_path = spec_path
        self.read = lru_cache(64)(self._read)

    def _read(self, generation: Generation, is_empty: bool) -> ReferenceTests:
        pinned = dict(generation.pinned)
        return ReferenceTests(self.repository, generation.commit, self.spec, self._spec_path, pinned, is_empty=is_empty)


@dataclass(frozen=True)
class Reference:
    test_reader: TestReader
    base: Measured  # where the work began, with each check's first reading
    head: Measured  # the commit to compare with
    versions: TestVersions
    checks: tuple[Check, ...]  # in the order in which they are read
    goals: tuple[Check, ...]
    read_on_base: frozenset[str] = frozenset()  # the checks whose first reading was made on the base itself
    flaky: Red = field(default_factory=dict)
    unstable: Red = field(default_factory=dict)  # functions whose case ids vary
    flagged: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by file: what has been declared
    promoted: frozenset[str] = frozenset()  # guards that run a test which the head must come to pass
    excuses: Excuses = field(default_factory=dict)  # what a person lets stay red
    request: str = ""  # what a person has just asked for with `revise`
    needs_progress: bool = False
    chance: float = noise.chance_allowed(0)  # that a metric's gain may be luck
    may_lose: frozenset[str] = frozenset()  # metrics after whose loss the other checks are still read
    to_cure: tuple[Check, ...] = ()  # checks whose flakes are all that is left to mend
    is_new_test_due: Literal["yes", "unless_it_gains", "no"] = "yes"  # under `require_new_test`
    finals_wait_for_claim: bool = False
    may_end_early: bool = True  # at a sure break
    is_in_doubt: bool = False  # the head failed its confirmation, so nothing is read in parts or from the store
    earlier: Mapping[str, EarlierVerdict] = field(default_factory=dict)  # by tree
    old_trees: frozenset[str] = frozenset()  # to go back to one of these is no work
    merging: Merging = Merging()
    seen: Red = field(default_factory=dict)  # by check: the packages that it has shown it sees
    has_found_checks: bool = False  # nobody chose them, so they must cover each package that has tests
    is_for_a_run: bool = False
    is_full_account: bool = False

    @classmethod
    def of_commit(cls, repository: Repository, spec: Spec, spec_path: str | None, commit: str) -> "Reference":
        """With no readings yet. As at the end of a run, the checks of the spec's tasks count too."""
        unread = Measured(commit, repository.tree_of(commit))
        checks = [check for check in spec.all_checks if not check.is_deferred]
        return cls(
            TestReader(repository, spec, spec_path),
            base=unread,
            head=unread,
            versions=TestVersions(commit, (Generation(commit),)),
            checks=in_reading_order(checks, {}),
            goals=tuple(check for check in checks if check.is_goal),
            old_trees=frozenset([unread.tree]),
        )

    def as_full_account(self, *, with_secret_checks: bool) -> "Reference":
        """To read on after a regression, and to list what would have to be declared. No judge is asked."""
        checks = [check for check in self.checks if check.kind != "judge"]
        if not with_secret_checks:
            checks = [check for check in checks if not check.is_secret]
        return replace(self, checks=tuple(checks), needs_progress=False, earlier={}, is_full_account=True)

    @property
    def repository(self) -> Repository:
        return self.test_reader.repository

    @property
    def spec(self) -> Spec:
        return self.test_reader.spec

    @property
    def rules(self) -> Rules:
        return self.spec.verification.rules

    def is_to_be_mended(self, check: Check) -> bool:
        """Whether it is a goal of a run, which may start out with nothing to show."""
        return self.is_for_a_run and (check.is_goal or check.name in self.promoted)

    @property
    def has_commit_hook(self) -> bool:
        if self.is_full_account and is_inside_a_commit_hook():  # or a hook that runs `loopctl check` would never end
            return False
        return self.spec.workspace.hooks and bool(script_of(self.repository, PRE_COMMIT))

    @cached_property
    def criteria(self) -> KeepCriteria:
        return KeepCriteria(
            self.base.readings,
            self.head.readings,
            needs_progress=self.needs_progress,
            keep_cases=self.rules.keep_cases,
            flaky=self.flaky,
            unstable=self.unstable,
            added_cases=self.versions.added_cases,
            retired=self.versions.retired_cases,
            promoted=self.promoted,
            excuses=self.excuses,
            empty_checks=self.versions.empty_checks,
            chance=self.chance,
        )

    def tests_of(self, generation: Generation) -> ReferenceTests:
        is_empty = bool(self.versions.empty_checks) and generation.commit == self.versions.origin
        return self.test_reader.read(generation, is_empty)

    @property
    def tests(self) -> ReferenceTests:
        """The latest."""
        return self.tests_of(self.versions.generations[-1])

    def layers(
        self, generations: Sequence[Generation], check: Check, tree: str, *, has_cases: bool
    ) -> list[tuple[ReferenceTests, Layer]]:
        """The files to lay over `tree` for each reading that it needs beside its own."""
        if tree == self.base.tree and tuple(generations) == (Generation(self.base.commit),):
            return []
        is_empty = check.name in self.versions.empty_checks
        first = self.base.readings.get(check.name)
        # A new project's first settings may not silence a check that was failing without them.
        with_first_settings = bool(first and not first.passed and not is_empty)
        found: list[tuple[ReferenceTests, Layer]] = []
        for tests in map(self.tests_of, generations):
            with_tests = tests.runs_tests(check, has_cases=has_cases) and not (is_empty and tests.awaits_tests(check))
            layer = tests.layer(tree, tests=with_tests, first_settings=with_first_settings)
            if layer and all(layer != other for _, other in found):
                found.append((tests, layer))
        return found

    def trusted_settings(self, tree: str) -> Layer:
        """For what no amendment is seen to affect: the base's settings, and those that a person approved."""
        origin, approved = self.versions.origin, self.versions.approved
        if tree == self.base.tree and origin == self.base.commit and not approved:
            return {}
        return self.tests_of(Generation(origin, tuple(sorted(approved.items())))).layer(tree, tests=False)


def in_reading_order(checks: Iterable[Check], first_readings: Readings) -> tuple[Check, ...]:
    """Those that are read on each tree, cheapest first."""

    def cost(check: Check) -> tuple[bool, bool, bool, float]:
        seconds = first_readings[check.name].seconds if check.name in first_readings else 0
        return check.role == "final", check.kind == "judge", check.hidden or bool(check.overlay), seconds // 1

    return tuple(sorted((check for check in checks if not check.is_deferred and check.role != "sealed"), key=cost))


def are_finals_due(goals: Iterable[Check], readings: Readings, excuses: Excuses) -> bool:
    """Once every other goal passes."""
    others = (check.name for check in goals if check.role != "final")
    return all(name in readings and is_met(name, readings[name], excuses) for name in others)
