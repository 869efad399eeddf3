"""A verdict and its findings, as data. `wording.py` puts them into words."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from msgspec import Struct

from loopctl.checks.reading import WHOLE_CHECK, CasesByCheck, Reading, Readings, StoredSamples, red_cases
from loopctl.redaction import Prose

Progress = Literal["fixed", "collected", "passes", "lower", "better", "retired"]
Regression = Literal["fails", "new_failure", "skipped", "gone", "higher", "worse", "unmeasured"]
ToDeclare = Literal["undeclared", "flag"]
FindingKind = Literal[
    Progress, Regression, ToDeclare, "rule", "secret", "hook", "repeat", "conflict", "miss", "unknown"
]
# Journals and JSON have only the kind. Where a kind can come about in several ways, this says which.
Cause = Literal[
    "",
    "recorded",  # in a journal, which holds its words
    "measurable",
    "first_cases",
    "later_stage",
    "whole_check",
    "not_run",
    "goal",
    "still_flaky",
    "than_the_base",
    "lost_gain",
    "compared",
    "off_target",
    "setup",
    "more_rules",
    "guessed",
    "frozen",
    "too_large",
    "no_new_test",
    "new_tests_pass_anyway",
    "asserts_nothing",
    "no_ruling",
    "refused_by_judge",
    "refused_by_spec",
    "earlier_commit",
    "dropped_side",
    "dropped_tests",
    "dropped_task",
    "other_task",
    "timed_out",
    "keeps_editing",
    "made_flaky",
    "no_reading",
    "no_passing_case",
    "cannot_load",
    "blind",
    "no_evidence",
    "untested_package",
    "submodule",
    "needs_secret_file",
    "needs_variable",
    "needs_access",
]

_FINAL_CAUSES: tuple[Cause, ...] = ("frozen", "too_large", "dropped_side", "dropped_tests", "dropped_task")


@dataclass(frozen=True)
class Finding:
    kind: FindingKind
    cause: Cause = ""
    check: str = ""
    cases: tuple[str, ...] = ()
    path: str = ""
    line: int | None = None
    numbers: tuple[float, ...] = ()  # a count, or a value before and after, for each of a metric's `cases` in turn
    detail: str = ""  # words from elsewhere, such as a tool's output or a rule's advice. Never read by a program
    advice: str = ""  # likewise: how to mend a setup or an install
    hidden: bool = False
    is_judged: bool = False  # its cases are a judge's criteria

    @property
    def is_progress(self) -> bool:
        return self.kind in get_args(Progress)

    @property
    def must_be_declared(self) -> bool:
        return self.kind in get_args(ToDeclare)

    @property
    def can_be_overruled(self) -> bool:
        """Not a secret or a frozen file, nor what leaves the tree unfinished or unmeasured."""
        if self.cause == "guessed":
            return True
        return self.kind not in ("secret", "conflict", "unmeasured") and self.cause not in _FINAL_CAUSES

    def is_loss_in(self, metrics: Container[str]) -> bool:
        return self.kind == "worse" and self.check in metrics


class Excuse(Struct, frozen=True, omit_defaults=True):
    """What a person lets stay red in one check."""

    cases: frozenset[str] = frozenset()  # WHOLE_CHECK where it fails with no red case
    count: int | None = None
    samples: StoredSamples = ()  # of a metric that got worse

    def covers(self, reading: Reading) -> bool:
        if reading.outcome != "fail" or (reading.count or 0) > (self.count or 0):
            return False
        return self.cases.issuperset(red_cases(reading) or [WHOLE_CHECK])


Excuses = Mapping[str, Excuse]  # by check


def is_met(check: str, reading: Reading, excuses: Excuses) -> bool:
    return reading.passed or (check in excuses and excuses[check].covers(reading))


class TestChange(Struct, omit_defaults=True):
    path: str
    kind: Literal["edit", "amendment"]
    reason: Prose[str]  # the agent's, if it declared the file
    cases: tuple[str, ...] = ()
    retired: tuple[str, ...] = ()  # the reference cases that it removes or skips
    ruled_by: Literal["nobody", "request", "judge", "person"] = "nobody"
    is_new: bool = False  # a new test, helper or data file, which views only count


class FlaggedFile(Struct):
    path: str
    seen: Prose[list[str]]
    reason: Prose[str]  # the agent's, if this attempt brought something new


@dataclass(frozen=True)
class Verdict:
    keep: bool
    progress: tuple[Finding, ...] = ()
    regressions: tuple[Finding, ...] = ()
    misses: tuple[Finding, ...] = ()  # each visible goal metric that was neither better nor worse
    unknown: tuple[Finding, ...] = ()  # what could not be measured. With one, no tree is kept
    needs_setup: bool = False  # the checks saw an old build. Ask again, with the setup run for each tree
    seen: CasesByCheck = field(default_factory=dict)  # the packages that each check has now shown it sees
    to_declare: tuple[Finding, ...] = ()  # only in a full account; otherwise these are regressions
    tree: str = ""  # the pre-commit hook may have edited the one that was given
    files: Sequence[str] = ()
    changed_lines: int = 0
    readings: Readings = field(default_factory=dict)
    flaky: CasesByCheck = field(default_factory=dict)
    unstable: CasesByCheck = field(default_factory=dict)  # functions whose case ids vary
    reached: CasesByCheck = field(default_factory=dict)  # reference cases that an earlier stage kept from running
    test_changes: tuple[TestChange, ...] = ()
    adopted: Sequence[str] = ()  # new helpers and data that stand with its amendments
    undone: Sequence[str] = ()  # files that are back at their old text
    flagged: Sequence[FlaggedFile] | None = None  # from the base to this tree, if the source was scanned

    @property
    def undeclared(self) -> list[str]:
        """The files that it was sent back to declare."""
        return list(dict.fromkeys(it.path for it in self.regressions if it.must_be_declared))


@dataclass(frozen=True)
class Declared:
    """What the author of a change says of it."""

    amends: Mapping[str, str] = field(default_factory=dict)  # the reason, by file or folder
    is_done: bool = False
    is_disputed: bool = False  # a person may take it though it is lost, so all of it is judged

    def reason_for(self, path: str) -> str | None:
        for declared, reason in self.amends.items():
            if f"{path}/".startswith(f"{declared}/"):
                return reason
        return None

    def answers(self, verdict: Verdict, earlier: "Declared") -> bool:
        """Whether the same tree deserves another verdict, as more of it is declared now."""
        new = Declared({path: reason for path, reason in self.amends.items() if path not in earlier.amends})
        return any(new.reason_for(path) is not None for path in verdict.undeclared)
