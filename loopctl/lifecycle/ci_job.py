"""`loopctl ci run`: do what this CI job's event asks of one loop."""

import json
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from loopctl.errors import LoopError, UsageError
from loopctl.lifecycle.answers import Reply, answers_to
from loopctl.lifecycle.follower import Follower
from loopctl.lifecycle.load_spec import load_spec
from loopctl.lifecycle.locate_run import locate_run
from loopctl.lifecycle.new_run import RunRequest, run_loop
from loopctl.lifecycle.resume import resume_loop
from loopctl.loop.journal.log import read_state
from loopctl.loop.journal.runs import run_dir
from loopctl.loop.policy import current
from loopctl.loop.state.state import State
from loopctl.spec.forge_table import FORGES
from loopctl.spec.model import Spec
from loopctl.system.shell import Shell
from loopctl.text import one_line, tail
from loopctl.unattended.forges.registry import client_for, current_event
from loopctl.unattended.memory.ledger import Ledger
from loopctl.unattended.memory.parked_runs import SharedRun
from loopctl.unattended.triggers.events import ACTIONS, HOURLY_CRON, ROUNDS_IN_A_JOB, CiEvent, why_ignored
from loopctl.views.changes import changes_of
from loopctl.views.progress import Progress
from loopctl.views.result import result_of
from loopctl.views.safety import inert, warn
from loopctl.views.summarize import ending_of, summarize
from loopctl.views.summary import BranchStatus, Summary, exit_code
from loopctl.workspace.remote import Remote
from loopctl.workspace.repository import Repository

_ITEMS_SECONDS = 600


@dataclass(frozen=True)
class CiJob:
    repository: Repository
    reference: str
    params: Sequence[str]
    agent: str | None
    items: str | None
    slot: int
    slots: int
    artifacts: Path | None

    @cached_property
    def _spec(self) -> Spec:
        return load_spec(self.reference, self.params, self.repository.root).spec

    def run(self) -> int:
        """The exit code of the last run that failed. A run that waits has not, unless it is for a changed test."""
        event = current_event()
        if not event:
            services = " or ".join(forge.ci_title for forge in FORGES)
            cause = f"`ci run` reads the event of a {services} job, and this is none."
            raise UsageError(cause, "Anywhere else, use `loopctl run SPEC --triggered`.")
        if event.action not in ACTIONS:
            raise UsageError(f"There is no action `{event.action}`.", f"Use {', '.join(ACTIONS)}.")
        if reason := why_ignored(event, self._spec) or self._why_not_vouched_for(event):
            print(inert(f"no_op: {reason}"), file=sys.stderr)
            return 0
        code = 0
        for state in self._runs(event):
            ending = ending_of(state)
            if ending.state != "waiting" or current.has_open_changes(state) or state.questions.open("verdict"):
                code = exit_code(ending) or code
            if ending.state == "interrupted":
                break
        return code

    def _why_not_vouched_for(self, event: CiEvent) -> str | None:
        """On a forge, people who may not push can be allowed to label and to review."""
        deed = {"issue": "labelled the issue", "review": "wrote the review"}.get(event.kind)
        if deed and not client_for(Remote(self.repository, "origin")).can_push(event.sender):
            return f"Whoever {deed} may not push to this repository."
        return None

    def _runs(self, event: CiEvent) -> Iterator[State]:
        is_first = self.slot == 1
        if event.run or event.action in ("approve", "reject"):
            if is_first:
                yield from self._act_on_named_run(event)
            return
        if is_first and event.kind in ("schedule", "manual"):
            yield from self._resume_due_runs()
        if is_first and self._spec.deliver.follow and (event.action == "resume" or event.cron == HOURLY_CRON):
            yield from self._follow()
        schedule = (self._spec.trigger.schedule or "").split()
        if event.action != "run" or (event.cron and event.cron.split() != schedule):
            return
        if self.items and not event.text:
            yield from self._work_on_items(self.items)
        elif is_first:
            yield self._start(event.text or None)

    def _act_on_named_run(self, event: CiEvent) -> Iterator[State]:
        if not event.run or event.action == "run":
            raise UsageError("A run's id goes with the action resume, approve or reject.", "Give both.")
        folder = locate_run(self.repository, event.run, self._spec.memory_remote)
        # The job has this loop's secrets and permissions. The matrix has another row for another loop.
        if (name := read_state(folder.journal).spec.name) != self._spec.name:
            print(inert(f"no_op: The run is one of {name}."), file=sys.stderr)
            return
        ids = event.questions.lower().replace(",", " ").split()
        is_all = ids == ["all"]
        reply = Reply(event.action == "approve", event.text, () if is_all else ids, is_all)
        answers = answers_to(folder, reply) if event.action != "resume" else ()
        progress = Progress()
        yield self._finished(resume_loop(self.repository, folder, {}, progress, answers), progress)

    def _resume_due_runs(self) -> Iterator[State]:
        if not any(check.kind == "field" for check in self._spec.all_checks):
            return
        ledger = Ledger(self.repository, self._spec)
        ledger.fetch()
        for run, entry in sorted(ledger.store.read().runs.items()):
            if entry.shared and 0 < entry.due <= time.time():
                progress = Progress()
                try:
                    folder = locate_run(self.repository, run, self._spec.memory_remote)
                    state = resume_loop(self.repository, folder, {}, progress, only_if_due=True)
                except LoopError as error:
                    warn(f"Run {run} is due, but: {error}")
                else:
                    yield self._finished(state, progress)

    def _follow(self) -> Iterator[State]:
        follower = Follower(self.repository, self._spec, self.agent)
        yield from (self._finished(state, progress) for state, progress in follower.work(ROUNDS_IN_A_JOB))
        if follower.pulls.has_failed:
            raise LoopError("A pull request could not be followed.", "The warning above says why.")

    def _work_on_items(self, command: str) -> Iterator[State]:
        """One run that spends, so that the job's time-out holds."""
        lines: list[str] = []
        outcome = Shell(self.repository.root).run(command, timeout_seconds=_ITEMS_SECONDS, on_stdout=lines.append)
        if not outcome.ok:
            raise LoopError(f"The command of --items {outcome.how_it_ended}.", one_line(tail(outcome.stderr, 600), 600))
        share = sorted({line.strip() for line in lines} - {""})[self.slot - 1 :: self.slots]
        if not share:
            print("no_op: There is no work item for this slot.", file=sys.stderr)
        for item in share:
            yield (state := self._start(item))
            if state.spend.calls or ending_of(state).state != "no_op" or state.started.paused:
                return

    def _start(self, work_item: str | None) -> State:
        overrides = {"agent": self.agent} if self.agent else {}
        request = RunRequest(
            self.reference, params=self.params, overrides=overrides, triggered=True, event_item=work_item
        )
        progress = Progress()
        return self._finished(run_loop(self.repository, request, progress), progress)

    def _finished(self, state: State, progress: Progress) -> State:
        since = BranchStatus(ends_with_the_job=not SharedRun.known_as(self.repository, state.run))
        summary = summarize(state, since=since, changes=changes_of(self.repository, state))
        progress.finish(summary)
        if self.artifacts:
            self._keep(state, summary, self.artifacts.absolute() / state.run)
        return state

    def _keep(self, state: State, summary: Summary, folder: Path) -> None:
        """Whoever can read the repository can download an artifact."""
        folder.mkdir(parents=True, exist_ok=True)
        if not any(check.hidden for check in state.spec.all_checks):
            shutil.copy(run_dir(self.repository, state.run).journal, folder)
            (folder / "result.json").write_text(json.dumps(result_of(summary), indent=2) + "\n")
        if state.commits and not (state.delivery.branch and state.head.delivered_at):
            self.repository.git("bundle", "create", str(folder / "kept.bundle"), f"{state.base}..{state.branch}")
