"""Start a run: lint, ask the brakes and the trigger, loop, then remember."""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loopctl.errors import LoopError, NotText, UsageError
from loopctl.lifecycle.finish import finish_run
from loopctl.lifecycle.inputs import (
    RunInputs,
    as_typed_there,
    checkout_differences,
    inputs_for,
    obstacle,
    overridden,
    require_work_item,
    require_workspace,
    started_event,
    with_undeliverable_frozen,
)
from loopctl.lifecycle.load_spec import LoadedSpec, load_inline, load_request, load_spec, only_spec
from loopctl.lifecycle.ports import open_ports
from loopctl.lifecycle.session import new_session
from loopctl.loop import closing
from loopctl.loop.driver import drive
from loopctl.loop.journal.runs import RunDir, create_run, run_dir
from loopctl.loop.run import Ports
from loopctl.loop.state.records import Ending
from loopctl.loop.state.state import State
from loopctl.spec.forge_table import in_ci
from loopctl.spec.model import Spec
from loopctl.system.interrupts import Interrupted, interrupts_deferred, raise_if_interrupted
from loopctl.system.locks import locked
from loopctl.system.shell import Outcome, Shell
from loopctl.text import listed, one_line, plural, tail, text_of, with_unix_line_ends
from loopctl.unattended.memory.ledger import Ledger
from loopctl.unattended.memory.records import Pause, item_key
from loopctl.unattended.memory.store import ref_word
from loopctl.unattended.route import Route
from loopctl.views.progress import Progress
from loopctl.workspace.remote import RemoteError, stored_credentials
from loopctl.workspace.repository import Repository

_MOST_INPUT_CHARACTERS = 5_000_000
_MOST_INPUT_BYTES = 4 * _MOST_INPUT_CHARACTERS + 3  # the longest that they can be in UTF-8, with a BOM
_WHEN_SECONDS = 600


@dataclass(frozen=True)
class RunRequest:
    spec: str | None = None
    goal: str | None = None
    checks: Sequence[str] = ()
    params: Sequence[str] = ()
    work_item: str | None = None  # text, or @FILE
    overrides: dict[str, Any] = field(default_factory=dict)
    in_place: bool = False
    include_uncommitted: bool = False
    triggered: bool | None = None  # None: as the spec and the terminal suggest
    event_item: str | None = None  # a work item from CI: never a file's name, and `trigger.when` is still asked


def run_loop(repository: Repository, request: RunRequest, progress: Progress) -> State:
    inputs = _open(repository, request)
    gate = _StartGate(repository, inputs, triggered=_is_triggered(request, inputs.loaded.spec))
    ledger = gate.ledger
    route = gate.route
    with ExitStack() as locks:
        refusal = gate.decide(locks, ask_when=request.work_item is None)
        folder = create_run(repository)
        inputs.started.spent_today_usd = spent = 0 if refusal else ledger.reserve(folder.id)
        inputs.started.unpriced_today = ledger.unpriced_today(folder.id) if spent else []
        try:
            with open_ports(route, progress) as ports:
                state = start(repository, inputs, ports, refusal, folder)
        except LoopError:  # it never began
            ledger.release(folder.id)
            ledger.share()
            raise
        finish_run(ledger, route, state)
    return state


def prepare(repository: Repository, request: RunRequest) -> tuple[RunInputs, Ending | None]:
    """For a dry run: what a run would be given, and how it ends if its trigger says that it should not begin."""
    inputs = _open(repository, request)
    return inputs, _StartGate(repository, inputs, triggered=False).decide_dry_run(ask_when=request.work_item is None)


def start(
    repository: Repository, inputs: RunInputs, ports: Ports, refusal: Ending | None = None, folder: RunDir | None = None
) -> State:
    folder = folder or create_run(repository)
    try:
        refusal = refusal or obstacle(repository, inputs.loaded.spec, inputs.started.base)
        with new_session(repository, folder, started_event(repository, folder.id, inputs), ports) as run:
            if refusal:
                closing.end(run, refusal)
            else:
                drive(run)
            return run.state
    finally:
        with suppress(OSError):  # succeeds only if the run never began
            folder.path.rmdir()


def _open(repository: Repository, request: RunRequest) -> RunInputs:
    loaded = with_undeliverable_frozen(overridden(_load(repository, request), request.overrides))
    inputs = inputs_for(repository, loaded, in_place=request.in_place, include_uncommitted=request.include_uncommitted)
    require_workspace(repository, loaded.spec, inputs.started.base)
    inputs.started.notices += checkout_differences(
        repository, loaded.spec, inputs.started.base, in_place=request.in_place
    )
    work_item = request.event_item or read_input(request.work_item or "")
    if request.work_item is not None or not loaded.spec.trigger.when:
        require_work_item(loaded.spec, work_item)
    inputs.started.work_item = work_item
    return inputs


def _is_triggered(request: RunRequest, spec: Spec) -> bool:
    """A spec with a trigger that is run with nobody at the terminal, as from a crontab, gets the brakes too."""
    if request.triggered is not None:
        return request.triggered
    return bool(spec.trigger.is_unattended or spec.trigger.when) and not (sys.stdin and sys.stdin.isatty())


def _load(repository: Repository, request: RunRequest) -> LoadedSpec:
    if request.spec and (request.goal or request.checks):
        raise UsageError("A spec was given together with --goal or --check.", "Give one or the other.")
    if request.spec or (request.goal is None and not request.checks):
        return load_spec(request.spec or only_spec(repository.root), request.params, repository.root)
    if request.params:
        raise UsageError("-p was given without a spec.", "Name the spec whose params they are.")
    goal, checks = as_typed_there(repository, request.goal or "", request.checks)
    if goal.strip() and not checks:
        return load_request(goal, repository)
    return load_inline(goal, checks, repository.root)


def read_input(given: str) -> str:
    if not given.startswith("@"):
        return given
    try:
        with Path(given[1:]).open("rb") as file:
            content = file.read(_MOST_INPUT_BYTES + 1)
        text = with_unix_line_ends(text_of(content)) if len(content) <= _MOST_INPUT_BYTES else None
    except NotText as fault:
        raise UsageError(f"The input {given[1:]} {fault}.", fault.fix) from fault
    except OSError as error:
        fix = "@FILE reads a file. Put text that starts with @ in one."
        raise UsageError(f"The input {given[1:]} cannot be read: {error.strerror}.", fix) from error
    if text is None or len(text) > _MOST_INPUT_CHARACTERS:
        cause = f"The input {given[1:]} is longer than {_MOST_INPUT_CHARACTERS:,} characters."
        raise UsageError(cause, "Give the part that matters, and name the file's path in it.")
    return text


class _NoOp(Exception):
    """There is nothing to do, or a brake holds."""


class _StartGate:
    """Decides whether a run begins, cheapest question first, and tells it what earlier runs have learned."""

    def __init__(self, repository: Repository, inputs: RunInputs, *, triggered: bool) -> None:
        self._repository = repository
        self._spec = inputs.loaded.spec
        self._triggered = triggered
        self._started = started = inputs.started
        started.triggered = triggered
        started.item = item_key(started.work_item)
        self.ledger = Ledger(repository, self._spec)
        self.route = Route(repository, self._spec)

    def decide(self, locks: ExitStack, *, ask_when: bool) -> Ending | None:
        """How the run ends if it may not begin. `locks` must stay open while it goes on."""
        # Until `when` has answered, nobody knows what the work is, so the run could not be resumed.
        self._started.trigger_failed = ask_when and bool(self._spec.trigger.when)
        try:
            with interrupts_deferred():
                self._read_memory()
                if ask_when:
                    self._ask_when()
                self._started.target = self.route.find_target(self._started.base, self._started.base_branch)
                if self._triggered or self.route.forge:
                    self._require_room(locks)
                if self.ledger.remote:
                    self._require_delivery()
                self._recall_lessons()
                raise_if_interrupted()
        except _NoOp as held:
            self._started.trigger_failed = False
            return Ending("no_op", str(held))
        except LoopError as error:
            with suppress(LoopError):  # for when it is resumed
                self._recall_lessons()
            return Ending("error", str(error))
        except Interrupted as signal:
            return Ending("interrupted", f"stopped by {signal}", signal.exit_code)
        return None

    def decide_dry_run(self, *, ask_when: bool) -> Ending | None:
        """For a dry run, which goes by what this clone remembers and asks no remote."""
        try:
            if ask_when:
                self._ask_when()
        except (_NoOp, LoopError) as error:
            return Ending("no_op" if isinstance(error, _NoOp) else "error", str(error))
        self._recall_lessons()
        return None

    def _read_memory(self) -> None:
        if self.ledger.remote:
            from loopctl.unattended.forges.registry import is_on_a_fork

            if is_on_a_fork():
                raise _NoOp("the code is a fork's, so it gets neither the loop's memory nor its remote")
        try:
            self.ledger.fetch()
        except RemoteError as error:
            if self._triggered or self.route.pushes:
                raise
            self._started.notices.append(f"Going by what this clone remembers. {error.cause}")
        self._require_no_pause()

    def _require_no_pause(self) -> None:
        if self._triggered and (reason := self.ledger.why_paused()):
            self._started.paused = True
            raise _NoOp(reason)

    def _ask_when(self) -> None:
        if not (command := self._spec.trigger.when):
            return
        outcome = self._with_work_item(command)
        if outcome.ok:
            self._started.work_item = self._started.work_item or outcome.stdout.strip()
            self._started.item = item_key(self._started.work_item)
            self._started.trigger_failed = False
        elif outcome.exit_code == 1:
            raise _NoOp("`trigger.when` found no work")
        else:
            said = one_line(tail(outcome.stderr, 600), 600)
            raise LoopError(f"`trigger.when` {outcome.how_it_ended}, where 0 means work and 1 means none.", said)

    def _with_work_item(self, command: str) -> Outcome:
        with tempfile.TemporaryDirectory(prefix="loopctl-") as folder:
            path = Path(folder) / "input.txt"
            path.write_text(self._started.work_item, encoding="utf-8", errors="replace")
            shell = Shell(self._repository.root).with_env({"LOOP_INPUT_FILE": str(path)})
            return shell.run(command, timeout_seconds=_WHEN_SECONDS)

    def _require_room(self, locks: ExitStack) -> None:
        from loopctl.unattended.delivery.backlog import open_deliveries

        item = self._started.item
        target = self._started.target
        if not self._triggered:  # only for what its reviewers have said
            open_deliveries(self.route, self.ledger.store, target)
            return
        lock = self._repository.state_dir / "triggered" / f"{ref_word(self._spec.name)}.{item}"
        locks.enter_context(locked(lock, refusal=_NoOp("another triggered run of this loop is still going")))
        unmerged = {
            run: delivery.url or delivery.branch
            for run, delivery in open_deliveries(self.route, self.ledger.store, target).items()
            if (delivery.item, delivery.target) == (item, target)
        }
        self._pause_on_drift()
        parked = {
            run: f"run {run}, which "
            + ("waits" if entry.state == "waiting" else f"`loopctl resume {run}` can still deliver")
            for run, entry in self.ledger.store.read().runs.items()
            if entry.undelivered and (entry.item, entry.target) == (item, target)
            if entry.shared or run_dir(self._repository, run).journal.exists()
        }
        waiting = sorted(set((unmerged | parked).values()))
        if len(waiting) >= (most := self._spec.deliver.max_open):
            raise _NoOp(f"max_open ({most}) is reached by unmerged work: {listed(waiting)}")

    def _pause_on_drift(self) -> None:
        """An unpause starts the count again."""
        from loopctl.unattended.delivery.backlog import declined_in_a_row

        name = self._spec.name
        unpause = self.ledger.pauses.read().pauses.get(name, Pause(at=0))
        if urls := declined_in_a_row(self.route, self.ledger.store.read(), since=unpause.at):
            with self.ledger.pauses.editing() as memory:
                memory.pauses[name] = Pause(reason=f"its last three pull requests were closed unmerged: {listed(urls)}")
            self._require_no_pause()

    def _require_delivery(self) -> None:
        from loopctl.unattended.memory.parked_runs import why_not_shared

        base = self._started.base
        target = self._started.target
        spec = self._spec
        if self.route.pushes:
            self.route.require_open(base, target)
            if count := self.route.unpublished_commits(base, target):
                self._started.notices.append(
                    f"Delivery also pushes {plural(count, 'commit')} of yours that the remote lacks."
                )
        if any(check.is_deferred for check in spec.all_checks) and (why := why_not_shared(spec, self._started)):
            self._started.notices.append(why)
        if not in_ci() and stored_credentials(self._repository):
            self._started.notices.append(
                "This repository's git settings hold a password or token, which the agent can read."
            )

    def _recall_lessons(self) -> None:
        most = self._spec.memory.lessons
        if not most:
            return
        memory = self.ledger.store.read()
        if not memory.lessons and not memory.dead_ends:
            return
        from loopctl.unattended.memory.lessons import dead_ends_for_prompt, lessons_for_prompt

        self._started.lessons = lessons_for_prompt(memory, most)
        self._started.dead_ends = dead_ends_for_prompt(memory, self._started.item, self._spec.verification.rules)
