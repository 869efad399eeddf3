"""The checkouts of one site: which there are, and when each is made and removed.

An agent never works in one that checks use, so nothing that it installs, builds or leaves behind can decide them.
"""

import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from loopctl.checkouts.installs import Declarations
from loopctl.checkouts.prepared import PreparedCheckout
from loopctl.checkouts.site import TEARDOWN_SUFFIX, Site
from loopctl.system.interrupts import TICK_SECONDS, raise_if_interrupted
from loopctl.system.locks import free_slot
from loopctl.system.stopwatch import Stopwatch
from loopctl.workspace.copying import SpareCopies
from loopctl.workspace.files import remove
from loopctl.workspace.in_place import InPlace
from loopctl.workspace.worktree import Worktree, find_in_work_parents, is_of_another_repository, remove_work_dir

if TYPE_CHECKING:
    from loopctl.checkouts.parking import Parking

_PARKED = "c1"


class Checkouts:
    def __init__(
        self,
        site: Site,
        is_accepted: Callable[[str], bool],
        stopwatch: Stopwatch | None = None,
        notice: Callable[[str], None] = lambda text: None,
    ) -> None:
        """What checks built for a tree that `is_accepted` is saved, and what was built for any other is undone."""
        self.site = site
        self.stopwatch = stopwatch or Stopwatch()
        self._turn = threading.RLock()
        self.lasting: dict[str, PreparedCheckout] = {}
        self.parking: Parking | None = None  # for the checks' first checkout, between commands
        self._is_accepted = is_accepted
        self._notice = notice
        self._slots: dict[str, int] = {}  # each checkout's LOOP_SLOT, by name
        self._slots_held = ExitStack()
        self._lock = threading.Lock()
        self._in_use: set[str] = set()  # by checks
        self._check_output: set[str] = set()  # not ignored, but made by checks; never committed
        self._declarations = Declarations()
        self._numbers = itertools.count(1)
        self._spares: list[tuple[str, SpareCopies]] = []  # by name, as a copy holds its worktree's path

    def move(self, site: Site) -> None:
        """A run's base and branch can change while its checkouts last."""
        self.site = site
        for prepared in list(self.lasting.values()):
            prepared.site = site

    def checkout_of(self, slot: int) -> Worktree | InPlace:
        site, folder = self.site, self.site.folder
        if slot == 1 and site.in_place:
            return InPlace(site.repository, site.branch, site.work_dir, folder.left_out_dir, folder.ref)
        return self._worktree(str(slot))

    def for_agent(self, slot: int, commit: str, tree: str, deadline: float | None) -> PreparedCheckout:
        """The checkout in which that slot's agent works, holding `tree` on top of `commit`."""
        prepared = self._lasting(str(slot), lambda: self.checkout_of(slot), commit, tree)
        checkout = prepared.checkout
        try:
            if tree != checkout.tree and checkout.has_builds:
                checkout.switch(tree)
                checkout.needs_sweep = True  # this tree may not ignore all that the last one did
            prepared.move_to(commit, tree, deadline)
            checkout.switch(tree)  # what a setup in place has written is not the agent's
        finally:
            with self._lock:
                checkout.check_output = set(self._check_output)
        return prepared

    @contextmanager
    def for_checks(self, commit: str, tree: str, deadline: float | None) -> Iterator[PreparedCheckout]:
        """The first of the checks' checkouts that is free, holding `tree` on top of `commit`."""
        if self.site.in_place and "1" not in self.lasting:  # it must follow the branch, also where no agent is called
            self._lasting("1", lambda: self.checkout_of(1), commit, tree).checkout.point_head_at(commit)
        with self._free_name() as name:
            prepared = self._lasting(name, lambda: self._worktree(name), commit, tree)
            prepared.checkout.bytecode.trusts_new = False
            if prepared.has_saved_builds and self._is_accepted(prepared.checkout.tree):
                prepared.save_builds(commit)
            else:
                prepared.restore_builds(deadline)
            prepared.move_to(commit, tree, deadline)
            if self.parking and name == _PARKED:
                self.parking.before_checks(prepared.checkout)
            if not prepared.has_saved_builds:
                prepared.save_builds(commit)
            if commit == self.site.base and self._is_accepted(tree):
                prepared.checkout.bytecode.trusts_new = tree == self.site.repository.tree_of(commit)
            yield prepared
            prepared.checkout.switch(prepared.checkout.tree)
            with self._lock:
                self._check_output |= prepared.checkout.check_output

    def park(self) -> None:
        """For the next command, once the checks are over."""
        if self.parking and (prepared := self.lasting.pop(_PARKED, None)):
            self._tear_down(_PARKED)  # while its dependencies are there
            self.parking.put_away(prepared)

    def incumbent(self, commit: str, tree: str, deadline: float | None) -> PreparedCheckout:
        """Where the incumbent is measured in turn with an attempt."""
        prepared = self._lasting("incumbent", lambda: self._worktree("incumbent"), commit, tree)
        prepared.move_to(commit, tree, deadline)
        return prepared

    @contextmanager
    def fresh(self, commit: str, tree: str, deadline: float | None) -> Iterator[PreparedCheckout]:
        """A checkout with nothing left from other trees, which is removed afterwards."""
        work_dir = self.site.work_dir
        try:
            name, spare = self._spares.pop()
        except IndexError:
            name = f"fresh-{next(self._numbers)}"
            spare = SpareCopies(work_dir / f"{name}.spare")
        worktree = Worktree(self.site.repository, work_dir, name, large_files=self.site.large_files)
        try:
            with self.stopwatch.timing("setup"):
                worktree.create(commit, tree)
                spare.bring_back(worktree.root)
            prepared = PreparedCheckout(
                self.site, name, self._slot_of(name), worktree, self.stopwatch, self._declarations
            )
            prepared.move_to(commit, tree, deadline)
            spare.note_as_pristine(prepared.provisions.pristine)
            yield prepared
            self._tear_down(name)  # while its dependencies are there
            spare.put_away(worktree.root)
        finally:
            self._tear_down(name)
            worktree.remove()
            remove(work_dir / f"{name}.side")
        self._spares.append((name, spare))

    @contextmanager
    def turn(self) -> Iterator[None]:
        """To run checks or services, where those of two checkouts cannot run side by side."""
        with ExitStack() as held:
            if self.site.checks_take_turns:
                while not self._turn.acquire(timeout=TICK_SECONDS):
                    raise_if_interrupted()
                held.callback(self._turn.release)
            yield

    @contextmanager
    def artifacts(
        self, prepared: PreparedCheckout, kept_in: Path | None, *, replaces: bool = False
    ) -> Iterator[dict[str, str]]:
        """Yields the variable that names an empty folder. What is left there is kept with the run."""
        with prepared.scratch() as folder:
            yield {"LOOP_ARTIFACTS": str(folder)}
            if kept_in and any(folder.glob("*")):
                self._keep_artifacts(folder, kept_in, replaces)

    def _keep_artifacts(self, source: Path, target: Path, replaces: bool) -> None:
        from loopctl.checkouts import artifacts

        if not artifacts.keep(source, target, replaces=replaces):
            self._notice(artifacts.LEFT_OUT)
        root = self.site.folder.artifacts
        spared = root / self.site.repository.tree_of(self.site.base), target, target.parent
        artifacts.trim(root, spared, self._is_accepted)

    def discard_those_of_checks(self) -> None:
        """They are made anew when they are next needed."""
        for name in [name for name in list(self.lasting) if not name.isdigit()]:
            del self.lasting[name]

    def clear(self) -> None:
        self.lasting = {}
        self._spares = []
        if not is_of_another_repository(self.site.repository, self.site.work_dir):
            for failure in tear_down_all(self.site.work_dir):
                self._notice(failure)
        remove_work_dir(self.site.repository, self.site.work_dir)
        self._slots = {}
        self._slots_held.close()

    def _slot_of(self, name: str) -> int:
        """Not that of a killed run, which may still have a database under it."""
        with self._lock:
            if name not in self._slots:
                due = {
                    int(file.stem) for file in find_in_work_parents(f"*/*{TEARDOWN_SUFFIX}") if file.stem.isdecimal()
                }
                self._slots[name] = self._slots_held.enter_context(free_slot({*due, *self._slots.values()}))
            return self._slots[name]

    def _tear_down(self, name: str) -> None:
        if name in self._slots:
            for failure in tear_down_all(self.site.work_dir, str(self._slots[name])):
                self._notice(failure)

    def _worktree(self, name: str) -> Worktree:
        return Worktree(self.site.repository, self.site.work_dir, name, self.site.folder.ref, self.site.large_files)

    def _lasting(self, name: str, make: Callable[[], Worktree | InPlace], commit: str, tree: str) -> PreparedCheckout:
        if prepared := self.lasting.get(name):
            return prepared
        self._tear_down(name)  # of one that was discarded
        checkout, parking, outfit = make(), self.parking if name == _PARKED else None, None
        if isinstance(checkout, InPlace):
            checkout.take_over(self.site.repository.tree_of(commit))
        elif parking:
            outfit = parking.take_up(checkout, self.site, self._declarations, commit, tree)
        else:
            with self.stopwatch.timing("setup"):
                checkout.create(commit, tree)
        prepared = self.lasting[name] = PreparedCheckout(
            self.site, name, self._slot_of(name), checkout, self.stopwatch, self._declarations
        )
        prepared.notes_reads = bool(parking)
        if outfit:
            prepared.go_on_with(outfit)
        return prepared

    @contextmanager
    def _free_name(self) -> Iterator[str]:
        with self._lock:
            names = (f"c{number}" for number in itertools.count(1))
            name = next(name for name in names if name not in self._in_use)
            self._in_use.add(name)
        try:
            yield name
        finally:
            with self._lock:
                self._in_use.remove(name)


def tear_down_all(work_dir: Path, slots: str = "*") -> list[str]:
    """Run each teardown that is due there. Returns what to tell the user of those that failed."""
    due = sorted(work_dir.glob(f"{slots}{TEARDOWN_SUFFIX}"))
    if not due:
        return []
    from loopctl.checkouts.teardown import run_teardown

    return list(filter(None, map(run_teardown, due)))
