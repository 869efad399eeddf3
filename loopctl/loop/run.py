"""A run in progress: its state, the way to add to it, and what it was handed from above."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from loopctl.checkouts.pool import Checkouts
from loopctl.checkouts.prepared import PreparedCheckout
from loopctl.checkouts.site import Site
from loopctl.checks.base import CriterionVerdict
from loopctl.checks.reading import Readings
from loopctl.checks.runner import CheckRunner, Judges
from loopctl.checks.store import Store
from loopctl.loop.calls import Budget, Caller, NoAnswer, Turn
from loopctl.loop.journal.log import Journal
from loopctl.loop.journal.runs import RunDir, restore_missing
from loopctl.loop.policy import current, stopping
from loopctl.loop.policy.next_step import Clock
from loopctl.loop.policy.prompt import assumptions
from loopctl.loop.policy.reference import reference_of
from loopctl.loop.state.events import CallsStopped, CheckoutsAdjusted, Event, Evidence, Notice, Respecified, encode
from loopctl.loop.state.fold import apply
from loopctl.loop.state.records import Attempt, Delivered
from loopctl.loop.state.state import State
from loopctl.spec.model import AgentSpec, Check
from loopctl.system.stopwatch import Stopwatch, awake_seconds
from loopctl.text import listed
from loopctl.verify.reference import Reference, TestReader
from loopctl.workspace.repository import Repository
from loopctl.workspace.secret_files import note_secret_files


@dataclass(frozen=True)
class Decision:
    """A person's answer on one tree."""

    tree: str
    approved: bool
    reason: str = ""


@dataclass(frozen=True)
class Ports:
    observe: Callable[[Event, State], None] = lambda event, state: None
    activity: Callable[[str], None] = lambda text: None
    ask_human: Callable[[Check, State], Decision | None] = lambda check, state: None
    deliver: Callable[[State], Delivered] = lambda state: Delivered()
    withheld: frozenset[str] = frozenset()  # variables that agents and checks do not get


class Run:
    def __init__(self, repository: Repository, folder: RunDir, journal: Journal, state: State, ports: Ports) -> None:
        self.repository = repository
        self.folder = folder
        self.state = state
        self.ports = ports
        self.lock = threading.RLock()  # parallel attempts record from their own threads
        self.checkouts = Checkouts(
            self._site(state.work_dir), self.is_accepted, Stopwatch(state.time_spent), self.notice
        )
        self.store = Store(self._environment)  # it dies with the runner, and no agent can reach it
        self.background_calls: set[Future[None]] = set()
        self.caller = Caller(
            Budget(state, self.record, self._elapsed_seconds, self.lock), self.checkouts, ports.activity
        )
        self._test_reader = TestReader(repository, state.spec, state.started.spec.path)
        self._journal = journal
        self._clock_origin = awake_seconds() - state.elapsed_seconds
        self._note_secrets()

    def record(self, event: Event) -> None:
        with self.lock:
            if isinstance(event, Notice) and event.text in self.state.notices and not event.branch:
                return
            was_deleted = self._journal.restore_if_deleted()
            spent = self.checkouts.stopwatch.read()
            if self.state.time_spent not in (None, spent):
                event = structs.replace(event, time_spent=spent)
            event = self._journal.append(event, self._elapsed_seconds())
            apply(self.state, event)
            self.work_in(self.work_dir)
            if isinstance(event, CheckoutsAdjusted | Respecified):
                self._note_secrets()
            self.ports.observe(event, self.state)
            if was_deleted:
                restore_missing(self.repository)
                self.notice("loopctl's state folder was deleted during the run. The journals are restored.")

    def notice(self, text: str) -> None:
        self.record(Notice(text))

    def tell_of_put_back(self, paths: Sequence[str]) -> None:
        if paths:
            self.notice(
                f"Untracked files of yours changed during the run, and are put back: {listed(paths)}. "
                f"Any version that this replaced is in {self.folder.left_out_dir}."
            )

    def evidence(self, tree: str, readings: Readings) -> Evidence:
        return Evidence(tree, self.state.started.spec_digest, encode(readings, self.state.head.readings))

    def reference(self, attempt: Attempt | None = None) -> Reference:
        with self.lock:
            if self._test_reader.spec is not self.state.spec:
                self._test_reader = TestReader(self.repository, self.state.spec, self.state.started.spec.path)
            return reference_of(self.state, self._test_reader, attempt)

    def check_runner(self, occasion: str, *, is_fresh: bool = False) -> CheckRunner:
        """One in a fresh checkout has no deadline, so work that was finished in time can still end in success."""
        goal = self.state.spec.goal
        if self.state.task:
            goal += f"\n\nThe current task: {self.state.task.goal}"
        if assumed := assumptions(self.state):
            goal += f"\n\n{assumed}"
        judges = None if self.state.started.is_dry_run else Judges(goal, self._ask_judge)
        deadline = None if is_fresh else self.deadline
        store = None if self.background_calls else self.store  # an agent at work could have a say in a reading
        return CheckRunner(
            self.checkouts, occasion, deadline, is_fresh=is_fresh, judges=judges, notice=self.notice, store=store
        )

    def checkout(self, slot: int, tree: str) -> PreparedCheckout:
        """The one in which that slot's agent works, holding `tree` on top of the head."""
        return self.checkouts.for_agent(slot, self.state.head.commit, tree, self.deadline)

    def is_accepted(self, tree: str) -> bool:
        head = self.state.head
        attempt = self.state.work.measured_trees.get(tree)
        return tree in (head.tree, head.work_tree) or bool(attempt and attempt.outcome == "kept")

    def turn(self) -> Turn:
        state = self.state
        return Turn(state.work.iteration or state.iteration, state.task.name if state.task else "")

    @contextmanager
    def beside_other_calls(self) -> Iterator[None]:
        """A call that gets no answer ends the run only after the work of the others is measured."""
        try:
            yield
        except NoAnswer as failure:
            if not stopping.spent_budget(self.state, self._elapsed_seconds()):
                self.record(CallsStopped(failure.ending.state, failure.ending.reason, failure.ending.budget))

    @property
    def work_dir(self) -> Path:
        return self.checkouts.site.work_dir

    def work_in(self, work_dir: Path) -> None:
        """The journal may name a folder of another machine, or of the repository that this one is a copy of."""
        self.checkouts.move(self._site(work_dir))

    def clock(self) -> Clock:
        return Clock(self._elapsed_seconds(), time.time())

    def discount(self, parked_seconds: float) -> None:
        self._clock_origin += parked_seconds

    @property
    def deadline(self) -> float:
        return self._clock_origin + stopping.time_limit(self.state)

    def _environment(self) -> str:
        from loopctl.workspace.surroundings import given_digest, surroundings_digest

        return surroundings_digest(self.repository) + given_digest(self.repository, self.checkouts.site.spec)

    def _note_secrets(self) -> None:
        note_secret_files(self.repository, self.checkouts.site.workspace)

    def _elapsed_seconds(self) -> float:
        return awake_seconds() - self._clock_origin

    def _ask_judge(
        self, checkout: PreparedCheckout, check: Check, judge: AgentSpec | None, prompt: str
    ) -> Sequence[CriterionVerdict]:
        from loopctl.loop.judging import ask_judge

        agent = judge or current.maker(self.state)
        return ask_judge(self.caller, self.checkouts, checkout, check, agent, prompt, self.turn())

    def _site(self, work_dir: Path) -> Site:
        state, started = self.state, self.state.started
        return Site(
            self.repository,
            state.spec,
            self.folder,
            work_dir,
            name=state.run,
            base=state.base,
            branch=state.branch,
            base_branch=started.base_branch,
            spec_file=started.spec_file,
            overlays=started.overlays,
            work_item=started.work_item,
            withheld=self.ports.withheld,
            in_place=started.in_place,
            brought_in=state.brought_in,
            sets_up_each_tree=state.sets_up_each_tree,
        )
