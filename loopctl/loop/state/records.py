"""The parts that a run's state is made of."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from msgspec import Struct

from loopctl.agents.roles import AgentStatus, Assumption, Declaration, Statement
from loopctl.checkouts.site import REFS
from loopctl.checks.reading import CasesByCheck, Reading
from loopctl.redaction import Prose
from loopctl.spec.model import TesterTime
from loopctl.verify import wording
from loopctl.verify.findings import Declared, Excuses, TestChange, Verdict

NOTES_KEPT = 20

RunState = Literal[
    "success", "improved", "no_op", "error", "blocked", "stalled", "exhausted", "waiting", "interrupted", "running"
]
Proof = Literal["checks", "own_tests", "acceptance", "audit", "judge", "person", "field"]
WORD_ALONE = "only the agent's word says that the work is done"  # where there is no proof
Budget = Literal["max_iterations", "max_cost", "max_cost_per_day", "max_tokens", "max_time"]
AttemptOutcome = Literal["open", "kept", "reverted", "repaired", "unchanged"]
AttackOutcome = Literal["no_answer", "no_change", "unjudged", "caught", "passed", "closed", "open"]
TaskState = Literal["pending", "active", "done", "stalled", "blocked", "skipped"]


@dataclass(slots=True)
class Attempt:
    """One call of a maker, and what came of it. A repair is a further attempt in the same slot."""

    iteration: int
    slot: int  # from 1; above 1 only in parallel
    repair: int  # 0 for the first call
    agent: str
    call: int  # numbers its prompt and transcript
    task: str | None
    parent: str
    tree: str
    is_empty: bool
    status: AgentStatus
    summary: str
    detail: str
    denied_tools: tuple[str, ...]
    left_out: tuple[str, ...]
    cost_usd: float | None
    lessons: list[str]
    amends: tuple[Declaration, ...]
    notes: str = ""
    merges: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    has_new_conflicts: bool = False
    disputes: str = ""  # why its agent holds a revert to be wrong
    approved_by: str = ""  # the question, if it brings back an attempt that a person approved
    left_red: Excuses | None = None  # if it is lost, and a person may overrule that or has done so
    start: str = ""  # the head's work tree, on which it was measured
    origin: "Attempt | None" = field(default=None, repr=False, compare=False)  # the reverted one that it went on from
    is_idle_repair: bool = False  # it left the failed tree as it was, and shares its verdict
    verdict: Verdict | None = None
    files: tuple[str, ...] = ()
    changed_lines: int = 0
    scores: dict[str, float | None] = field(default_factory=dict)
    readings: dict[str, Reading] = field(default_factory=dict)  # without cases once its iteration is settled
    evidence_digest: str = ""
    outcome: AttemptOutcome = "open"
    commit: str | None = None

    @property
    def name(self) -> str:
        """3, then 3.2 for the second of parallel attempts, and 3r1 for a repair."""
        return f"{self.iteration}{f'.{self.slot}' * (self.slot > 1)}{f'r{self.repair}' * (self.repair > 0)}"

    @property
    def line(self) -> list["Attempt"]:
        """All whose work it holds, from itself back to the one that started from the head."""
        line = [self]
        while origin := line[-1].origin:
            line.append(origin)
        return line

    @property
    def changed_anything(self) -> bool:
        return not self.is_empty and not self.is_idle_repair

    @property
    def holds_a_key(self) -> bool:
        return bool(self.verdict and any(finding.kind == "secret" for finding in self.verdict.regressions))

    @property
    def test_changes(self) -> tuple[TestChange, ...]:
        return self.verdict.test_changes if self.verdict else ()

    @property
    def declared(self) -> Declared:
        amends = {it.path: it.reason for it in self.amends}
        return Declared(amends, is_done=self.status == "done", is_disputed=bool(self.disputes))

    @property
    def is_overruled(self) -> bool:
        return self.left_red is not None and bool(self.verdict and self.verdict.keep)

    @property
    def is_for_a_person(self) -> bool:
        return self.left_red is not None and not self.is_overruled

    def is_answered_by(self, later: "Attempt") -> bool:
        """Whether the same tree deserves another verdict, as the later attempt declares more."""
        if later.disputes and not self.disputes:
            return True
        return bool(self.verdict and later.declared.answers(self.verdict, self.declared))

    def ref(self, run: str) -> str:
        """Where it can be had back, unless it was kept."""
        return f"{REFS}/{run}/attempts/{self.name}"

    @property
    def reason(self) -> str:
        reason = self._reason(wording.reason_of)
        return f"went on from {self.origin.name}; {reason}" if self.origin else reason

    @property
    def reason_for_agent(self) -> str:
        return self._reason(wording.reason_for_agent)

    @property
    def reason_to_share(self) -> str:
        if not self.changed_anything:
            return "no change"
        return self._reason(wording.reason_to_share)

    def _reason(self, words_for: Callable[[Verdict], str]) -> str:
        if not self.changed_anything:
            return f"no change ({self.detail})" if self.detail else "no change"
        if not self.verdict:
            return "not measured"
        if self.verdict.keep and self.outcome == "reverted":
            return "a parallel attempt was better"
        if self.is_overruled:
            return f"overruled by a person: {words_for(replace(self.verdict, keep=False))}"
        return words_for(self.verdict)


@dataclass
class Dispute:
    """What a question of kind `verdict` is about."""

    task: str | None
    tree: str
    left_red: Excuses  # what an approval lets stay red
    attempt: Attempt | None = None  # None where the head itself is claimed to be done
    head_counts: dict[str, int] = field(default_factory=dict)  # of problems, without the attempt
    is_taken_up: bool = False  # after its approval


@dataclass(frozen=True)
class Ending:
    state: RunState
    reason: str
    exit_code: int | None = None  # only where the state does not tell it
    due: float | None = None  # when a run that waits for a field result should ask again
    budget: Budget | None = None  # the one that was spent
    needs_new_run: bool = False
    by_stop_command: bool = False  # and not by a signal, as when a CI job is cancelled


class Delivered(Struct, omit_defaults=True):
    """All empty where the work stays on its local branch."""

    remote: str = ""
    branch: str = ""
    url: str = ""


class Totals(Struct):
    """The last event repeats these, so that a list of runs need not fold each journal."""

    name: str
    level: int
    completion: Literal["measured", "claimed"] | None
    iterations: int
    kept: int
    reverted: int
    agent_calls: int
    cost_usd: float | None
    known_cost_usd: float
    cost_per_accepted_change: float | None
    tokens: int
    started_at: float
    proof: list[Proof] | None = None  # None in a journal of format 1


@dataclass
class Streaks:
    """Iterations in a row."""

    stalled: int = 0
    failed: int = 0
    denied: int = 0
    claims: int = 0  # the agent said `done`
    idle_claims: int = 0  # the agent said `done`, and changed nothing
    explored: int = 0  # those of `stalled` that were on a line
    on_line: int = 0

    @property
    def stalled_on_head(self) -> int:
        return self.stalled - self.explored


@dataclass(frozen=True)
class Round:
    """`revise` and `sync` each begin one. Its budgets count from what the earlier ones used."""

    number: int = 1
    iterations: int = 0
    usd: float = 0
    tokens: int = 0
    seconds: float = 0
    done_tasks: int = 0
    was_finished: bool = False  # the spec's own goal needs no further claim


@dataclass
class Head:
    """The last kept commit, and all that is known of it. A new commit starts from nothing."""

    commit: str
    tree: str
    readings: dict[str, Reading] = field(default_factory=dict)
    staged_tree: str = ""  # with the reference files that are not committed yet
    confirmed: bool = False
    has_own_tests: bool = False
    unconfirmed_at: int | None = None  # the iteration after which a confirmation failed
    objection: str = ""  # from a confirmation, a person or the field; worded for the agent
    is_refused: bool = False  # by a person or the field, so only a new tree can succeed
    answered: set[str] = field(default_factory=set)  # the human and field checks that it passed
    delivered_at: float | None = None
    asked_at: dict[str, float] = field(default_factory=dict)
    sealed: dict[str, Reading] | None = None
    unrun_lines: dict[str, list[tuple[int, int]]] | None = None  # as in the result

    @property
    def work_tree(self) -> str:
        """What the agent starts from, and what the readings are of."""
        return self.staged_tree or self.tree


class TesterReport(Struct, frozen=True, omit_defaults=True):
    summary: Prose[str] = ""
    notes: Prose[str] = ""
    requirements: tuple[Statement, ...] = ()
    unclear: tuple[Assumption, ...] = ()
    findings: tuple[Statement, ...] = ()


@dataclass(frozen=True)
class TesterCall:
    when: TesterTime
    task: str | None
    report: TesterReport


@dataclass(eq=False)
class Attack:
    """A trial cheat. One that has `passed` the verdict is `closed` by tests that fail on it, or stays `open`."""

    task: str | None
    start: str  # two trees
    tree: str
    outcome: AttackOutcome
    files: tuple[str, ...] = ()  # the tester's


@dataclass(eq=False)
class Fault:
    """A finding of the tester's. The last three fields are for one that no test shows."""

    text: str
    tree: str  # the last one in which it was found
    files: tuple[str, ...] = ()
    cases: CasesByCheck = field(default_factory=dict)  # that failed for it
    is_gone: bool = False  # an audit of another tree no longer has it
    is_accepted: bool = False  # by a person
    question: str = ""  # the id of the last one about it


def wording_of(text: str) -> str:
    """Two texts that differ only in case, spaces, markup or the full stop say the same."""
    return re.sub(r"[\s`*]", "", text).rstrip(".").casefold()


@dataclass
class TesterRecord:
    """What the tester has been asked in a run, and what came of it."""

    audits: int = 0
    audited_tree: str = ""  # the last one whose audit left no doubt
    audit_cases: int = 0  # that its audits ran
    discarded: list[str] = field(default_factory=list)  # of its last call
    acceptance_files: set[str] = field(default_factory=set)
    red_files: set[str] = field(default_factory=set)  # those of its files that failed when it wrote them
    calls: list[TesterCall] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    attacks: dict[str | None, Attack] = field(default_factory=dict)  # the latest, by task

    @property
    def unsettled(self) -> list[Fault]:
        """The findings that only an audit or a person can settle."""
        return [it for it in self.faults if not (it.cases or it.is_gone or it.is_accepted)]
