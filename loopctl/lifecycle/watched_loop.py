"""One loop under `loopctl watch`: look at its triggers, and start a run when one fires."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from loopctl.errors import LoopError, UsageError
from loopctl.lifecycle.load_spec import load_spec
from loopctl.lifecycle.open_pulls import OpenPulls
from loopctl.loop.journal.runs import run_dir
from loopctl.spec.build import with_overrides
from loopctl.system.locks import locked
from loopctl.unattended.memory.store import MemoryStore, ref_word
from loopctl.unattended.triggers.poller import LOCAL_EVENTS, Poller
from loopctl.unattended.triggers.schedule import local_time, next_firing
from loopctl.views.safety import inert
from loopctl.workspace.remote import Remote
from loopctl.workspace.repository import Repository

_SLOW_LOOK_SECONDS = 60  # for the remote's branch, parked runs and pull requests
_RETRY_SECONDS = 600  # for a parked run or a pull request that was left as it was


class _Child:
    """A loopctl command that the watcher started. Whatever happens to it, the watcher lives."""

    def __init__(self, arguments: Sequence[str], on_line: Callable[[str], None]) -> None:
        # -P keeps a folder named loopctl in the user's project from being taken for the package.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "loopctl", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        self._reader = threading.Thread(target=self._pass_on, args=(on_line,), daemon=True)
        self._reader.start()

    def _pass_on(self, on_line: Callable[[str], None]) -> None:
        for line in self.process.stdout or ():
            on_line(line.rstrip("\n"))

    def exit_code(self, *, wait: bool = False) -> int | None:
        if (code := self.process.wait() if wait else self.process.poll()) is not None:
            self._reader.join(timeout=2)
        return code


class WatchedLoop:
    """One loop. It has at most one child, and looks again only when that has ended."""

    def __init__(self, repository: Repository, reference: str, params: Sequence[str], agent: str | None) -> None:
        loaded = load_spec(reference, params, repository.root)
        with_overrides(loaded.document, agent=agent)
        self._repository = repository
        self._spec = loaded.spec
        self._flags = [*(f"--param={param}" for param in params), *([f"--agent={agent}"] if agent else [])]
        self._path = str(loaded.path)
        self._store: Path = repository.state_dir / "watch" / f"{ref_word(self._spec.name)}.json"
        # Uncommitted files become the run's first commit, so they are only for a loop that pushes nothing.
        self._is_private = not self._spec.memory_remote and self._spec.workspace.base == "HEAD"
        self._poller = Poller(repository, self._spec, self._store, sees_uncommitted=self._is_private)
        self._due: list[tuple[str, float]] = []  # parked runs, and when each is due
        self._retry_at: dict[tuple[str, float], float] = {}
        self._follow_at: dict[tuple[str, ...], float] = {}
        self._told: set[str] = set()
        self._next_slow_look = 0.0
        self._last_warning = ""
        self.child: _Child | None = None
        self.has_looked = self.has_failed = False
        trigger = self._spec.trigger
        parks = any(check.kind == "field" for check in self._spec.all_checks)
        if not (trigger.schedule or set(trigger.events) & set(LOCAL_EVENTS) or parks or self._spec.deliver.follow):
            fix = "Give it `trigger.schedule`, or the event push or files_changed. The other events need `loopctl ci`."
            raise UsageError(f"{reference} has no trigger that this machine can see.", fix)

    def lock_and_announce(self, stack: ExitStack) -> None:
        cause = f"A loop named {self._spec.name} is being watched already."
        refusal = UsageError(cause, "End that watcher, or give this spec another `name`.")
        stack.enter_context(locked(self._store.with_suffix(".lock"), refusal=refusal))
        trigger = self._spec.trigger
        watched = [event for event in trigger.events if event in LOCAL_EVENTS]
        if moment := next_firing(trigger, time.time()):
            watched.insert(0, f"`{trigger.schedule}`, next at {local_time(trigger, moment)}")
        if self._spec.deliver.follow:
            watched.append("its pull requests")
        self._say(f"watching for {'; '.join(watched) or 'parked runs'}")
        if unseen := [event for event in trigger.events if event not in LOCAL_EVENTS]:
            self._say(f"only CI sees {', '.join(unseen)}; see `loopctl ci`")
        if "files_changed" in trigger.events and not self._is_private:
            self._say("only committed changes count, since this loop has a remote or a base of its own")

    def step(self, may_look: bool) -> None:
        if self.child:
            if (code := self.child.exit_code()) is None:
                return
            self._say(f"the run ended with exit code {code}")
            self.child = None
            self._next_slow_look = 0
            self.has_failed |= code not in (0, 6)
        if not may_look:
            return
        try:
            self._look(time.time())
        except (LoopError, OSError) as error:
            self.has_looked = True
            self._warn(error)

    def _look(self, now: float) -> None:
        if now >= self._next_slow_look:
            self._next_slow_look = now + _SLOW_LOOK_SECONDS
            self._find_parked_runs()
            self._fetch_base()
            if self._spec.deliver.follow and self._starts_following(now):
                return
        for run, due in self._due:
            if self._retry_at.get((run, due), due) <= now:
                self._retry_at[run, due] = now + _RETRY_SECONDS
                self._start(f"run {run} is due", "resume", run, "--if-due")
                return
        firing = self._poller.look(now)
        self.has_looked = not self._poller.is_settling
        if firing.reasons:
            uncommitted = ["--include-uncommitted"] if firing.has_uncommitted else []
            self._start("; ".join(firing.reasons), "run", self._path, "--triggered", *self._flags, *uncommitted)

    def _find_parked_runs(self) -> None:
        """Only those of this clone: a journal holds commands, and nobody has asked to run another machine's."""
        ledger = MemoryStore.of_loop(self._repository, self._spec.name).read().runs
        here = [run for run, entry in ledger.items() if entry.due and run_dir(self._repository, run).journal.exists()]
        self._due = [(run, ledger[run].due) for run in sorted(here)]

    def _starts_following(self, now: float) -> bool:
        told: list[str] = []
        pulls = OpenPulls(self._repository, self._spec, told.append)
        try:
            chores = {(it.kind, it.state.run, *it.feedback.items): it for it in pulls.chores()}
        except LoopError as error:  # the other triggers still fire
            self._warn(error)
            return False
        for line in (line for line in told if line not in self._told):
            self._say(line)
        self._told = set(told)
        self.has_failed = self.has_failed or pulls.has_failed
        if due := [chore for key, chore in chores.items() if self._follow_at.get(key, 0) <= now]:
            self._follow_at = dict.fromkeys(chores, now + _RETRY_SECONDS)
            self._start(f"following {due[0].pull.url}", "follow", self._path, *self._flags)
        return bool(due)

    def _fetch_base(self) -> None:
        name, slash, branch = self._spec.workspace.base.partition("/")
        if slash and (remote := Remote(self._repository, name)).url:
            try:
                remote.update_tracking_branch(branch)
            except LoopError as error:
                self._warn(error)

    def _start(self, why: str, *arguments: str) -> None:
        self._say(why)
        self.child = _Child(["-C", str(self._repository.root), *arguments], self._say)

    def _warn(self, error: Exception) -> None:
        self.has_failed = True
        if str(error) != self._last_warning:
            self._last_warning = str(error)
            self._say(f"warning: {error}")

    def _say(self, text: str) -> None:
        sys.stderr.write(inert(f"{time.strftime('%H:%M:%S')} {self._spec.name}: {text}") + "\n")
