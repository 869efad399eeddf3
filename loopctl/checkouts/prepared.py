"""One checkout, kept in step with its setup, and with a shell to work in."""

import itertools
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from loopctl.checkouts.compiled import Compiled, is_source
from loopctl.checkouts.confinement import Confinement, means_for
from loopctl.checkouts.installs import Declarations, DueInstall, are_alike, install, remove_packages
from loopctl.checkouts.logins import EVERY_PROVIDER, logins_of
from loopctl.checkouts.provision import (
    Provisions,
    SetupFailed,
    after_installing,
    link_neighbours,
    neighbours,
    provision,
    set_up,
    set_up_worktree,
)
from loopctl.checkouts.site import Site
from loopctl.spec.language_table import row_of
from loopctl.spec.model import AgentSpec
from loopctl.system.locks import first_port
from loopctl.system.shell import Shell
from loopctl.system.stopwatch import Stopwatch
from loopctl.workspace.change import Change
from loopctl.workspace.checkout import Checkout, Snapshot
from loopctl.workspace.dependencies import (
    TEST_RECORDS,
    UNREAD_BY_TESTS,
    has_changed,
    is_manifest,
    watch,
    watch_list,
    watched,
    without_replays,
)
from loopctl.workspace.files import remove
from loopctl.workspace.hooks import Hooks, ready_to_commit
from loopctl.workspace.in_place import InPlace
from loopctl.workspace.repository import REFLOG_MARK
from loopctl.workspace.worktree import Worktree


class Outfit(NamedTuple):
    """What a checkout was given, for a later command to go on with."""

    tree: str
    made_at: float
    provisions: Provisions
    provided: list[str]
    side_folders: list[str]
    installs: list[str]
    compiled: list[str]
    was_read: dict[str, bool]  # by the setup or the installs


def names_of(installs: Sequence[DueInstall]) -> list[str]:
    return [f"{due.row.name} {due.install.folder}" for due in installs]


class PreparedCheckout:
    def __init__(
        self, site: Site, name: str, slot: int, checkout: Checkout, stopwatch: Stopwatch, declarations: Declarations
    ) -> None:
        self.checkout = checkout
        self.site = site
        self.slot = slot
        self._name = name
        self._workspace = site.workspace
        self._teardown_file = site.teardown_file(slot)
        self._stopwatch = stopwatch
        self._declarations = declarations
        self._scratch_numbers = itertools.count(1)
        self.side_dir = site.work_dir / f"{name}.side"
        self.side_dir.mkdir(parents=True, exist_ok=True)
        work_item = self.side_dir / "input.txt"
        work_item.write_text(site.work_item, encoding="utf-8", errors="replace")
        self._withheld = site.withheld | site.kept_from_checks
        means = means_for(site.workspace)
        self._confinement = Confinement(site, checkout.root, self.side_dir, means) if means else None
        env = {name: value for name, value in os.environ.items() if name not in self._withheld}
        if site.in_place:
            env |= REFLOG_MARK
        if isinstance(checkout, Worktree):
            env |= without_replays(env, checkout.root, self.side_dir)
        env |= {"LOOP_SLOT": str(slot), "LOOP_PORT": str(first_port(slot))}
        self._bare = Shell(checkout.root, env | {"LOOP_RUN": site.name, "LOOP_INPUT_FILE": str(work_item)})
        self._shell = self._bare
        self._set_up_for: str | None = None  # a tree
        self._built_from: str | None = None  # the tree that the setup last ran on; None for other files
        self._installs: Sequence[DueInstall] = ()  # those that were last made, or tried
        self._has_installed = False
        self._has_been_set_up = False
        self._is_laid_over = False
        self._built_from_laid_files = False
        self._builds_saved_for: tuple[str, str] | None = None  # a commit, and a tree on top of it
        self._saved_builds_from: str | None = None
        self._compiled: Compiled | None = None
        self.provisions = Provisions()
        self.notes_reads = False
        self._was_read: dict[str, bool] = {}
        self.outfit: Outfit | None = None  # None once a setup has run over an earlier one

    @property
    def is_confined(self) -> bool:
        return self._confinement is not None

    def shell(self, deadline: float | None) -> Shell:
        """For code that nobody has read: checks, services, the setup and hooks."""
        shell = self.unconfined_shell(deadline)
        return self._confinement.around(shell) if self._confinement else shell

    def unconfined_shell(self, deadline: float | None) -> Shell:
        return replace(self._shell, deadline=deadline)

    def agent_shell(self, agent: AgentSpec, *, may_write: bool) -> Shell:
        logins = logins_of(agent)
        shell = self._with_keys(logins.variables, None).with_env(agent.env)
        if not self._confinement:
            return shell
        is_held_by_us = any(home.relies_on_a_sandbox for home in logins.homes) and not agent.command
        return self._confinement.around(shell, logins, may_write=may_write or not is_held_by_us)

    def shell_with_keys(self, deadline: float | None) -> Shell:
        """For the spec's own commands that ask the outside world, as the user would. `auto` leaves them free."""
        shell, sandbox = self._with_keys(self.site.kept_from_checks, deadline), self._workspace.sandbox
        if self._confinement and sandbox and sandbox.needs != "nothing":
            return self._confinement.around(shell, EVERY_PROVIDER)
        return shell

    def _with_keys(self, names: set[str], deadline: float | None) -> Shell:
        return self.unconfined_shell(deadline).with_env({name: os.environ[name] for name in names - self.site.withheld})

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        folder = self.side_dir / f"scratch-{next(self._scratch_numbers)}"
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            remove(folder)

    @contextmanager
    def hooks(self, deadline: float | None) -> Iterator[Hooks]:
        assert isinstance(self.checkout, Worktree)
        with (
            self.scratch() as scratch,
            ready_to_commit(self.checkout, self.site.branch_for_hooks, self.shell(deadline), scratch) as hooks,
        ):
            yield hooks

    def move_to(self, commit: str, tree: str, deadline: float | None) -> None:
        """Hold `tree`, as a change on top of `commit`."""
        self.checkout.switch(tree)
        self.checkout.point_head_at(commit)
        changed = self._changed_since_setup(tree)
        with self._stopwatch.timing("setup"):
            due = self._due_installs(tree)
            is_outdated = self._must_rebuild_for(changed) or any(map(self._is_an_input, changed))
            if self._needs_setup(changed) or not are_alike(due, self._installs):
                with self._paired_with_teardown():
                    self._set_up(deadline, due)
            elif self._built_from != tree and is_outdated:
                with self._paired_with_teardown():
                    self._rebuild(deadline)
        self._set_up_for = tree

    def go_on_with(self, outfit: Outfit) -> None:
        """In place of the first setup. The checkout has all of it, and holds a tree that it fits."""
        self._use(outfit.provisions)
        self._installs = self._due_installs(self.checkout.tree)
        self._has_installed = bool(self._installs)
        self._has_been_set_up = True
        self._set_up_for, self._built_from = self.checkout.tree, outfit.tree
        self._compiled = Compiled(self.checkout.git, tuple(map(Path, outfit.compiled))) if outfit.compiled else None
        self._was_read = outfit.was_read
        self.outfit = outfit

    @contextmanager
    def laid_over(self, files: Mapping[str, bytes | None], deadline: float | None) -> Iterator[None]:
        """Inside, these files stand in for the tree's. What the setup builds from them is built again afterwards."""
        self._is_laid_over, self._built_from_laid_files = True, False
        try:
            with self.checkout.laid_over(files):
                if files and isinstance(self.checkout, Worktree) and self._must_rebuild_for(list(files)):
                    with suppress(SetupFailed):  # the checks then fail for want of it
                        self.rebuild(deadline)
                yield
        finally:
            self._is_laid_over = False
        if self._built_from_laid_files:
            self.rebuild(deadline)

    def rebuild_or_discard(self, deadline: float | None) -> None:
        """If the setup fails, what it built before must not stand in."""
        try:
            self.rebuild(deadline)
        except SetupFailed:
            for path in set(self.checkout.provided) - {*self.provisions.paths, *self.provisions.installed}:
                remove(self.checkout.root / path)

    def rebuild(self, deadline: float | None) -> None:
        """Run the setup again, if there is one, on the files as they are now. Raises SetupFailed."""
        if self._workspace.setup:
            with self._stopwatch.timing("setup"), self._paired_with_teardown():
                self._rebuild(deadline)

    def take_back(self, left_out_dir: Path) -> Snapshot:
        """The agent's work. In a worktree, what it built or installed stays for its next call."""
        checkout = self.checkout
        if isinstance(checkout, InPlace):
            restored = checkout.put_back_untracked(left_out_dir)
            snapshot = checkout.snapshot(left_out_dir)
            checkout.needs_sweep = True  # any edit from here on is the user's
            return replace(snapshot, put_back=tuple(restored))
        assert isinstance(checkout, Worktree)
        checkout.mend()
        if not all(os.path.lexists(checkout.root / it) for it in (*self.provisions.paths, *self.provisions.installed)):
            self._set_up_for = None  # as after `git clean`, which the next call should not suffer from
        return checkout.snapshot(left_out_dir, keeps_ignored=True)

    def forget_test_runs(self) -> None:
        for path in self.checkout.builds:
            if Path(path).name in TEST_RECORDS:
                remove(self.checkout.root / path)

    @property
    def has_installs(self) -> bool:
        """Whether the tree's dependencies were installed for it, and are not just copies of the user's."""
        return bool(self._installs)

    @property
    def has_output(self) -> bool:
        """Whether checks have left anything here that another could build on."""
        names = {Path(path).name for path in self.checkout.builds}
        return bool(self.checkout.check_output or names - TEST_RECORDS - UNREAD_BY_TESTS)

    @property
    def is_as_new(self) -> bool:
        """Whether tests would find nothing here that a fresh checkout of this tree lacks."""
        checkout = self.checkout
        if not self.is_confined:  # then neither are agents, which may have written here
            return False
        if self._workspace.setup or self._has_installed or not isinstance(checkout, Worktree) or checkout.submodules:
            return False
        given = {*watched(checkout.root), *(checkout.root / path for path in self.provisions.paths)}
        if self.has_output or any(path.is_dir() and path not in given for path in self.side_dir.iterdir()):
            return False
        given_ns = watch_list(checkout.root).stat().st_mtime_ns
        return not any(has_changed(str(path), given_ns) for path in given)

    def save_builds(self, commit: str) -> None:
        self.checkout.save_builds(set(self.provisions.installed))
        self._builds_saved_for = commit, self.checkout.tree
        self._saved_builds_from = self._built_from

    def restore_builds(self, deadline: float | None) -> None:
        """Undo what was built since `save_builds`. The dependencies follow the tree by themselves."""
        if not self._builds_saved_for:
            return
        has_undone_provisions = self.checkout.restore_builds(set(self.provisions.installed))
        if has_undone_provisions and self._workspace.setup:  # so that the setup runs for all that differs from there
            self._built_from = self._saved_builds_from
            self.move_to(*self._builds_saved_for, deadline)

    @property
    def has_saved_builds(self) -> bool:
        return bool(self._builds_saved_for)

    @contextmanager
    def _paired_with_teardown(self) -> Iterator[None]:
        """Around a setup. The last one is undone first, so that this one can make its database again."""
        command = self._workspace.teardown
        if not command:
            yield
            return
        from loopctl.checkouts.teardown import note_teardown, run_teardown

        if self._workspace.setup and self._teardown_file.exists():
            run_teardown(self._teardown_file)  # if it fails and that matters, the setup says so
        log = self.site.folder.log("teardown", self._name)
        note_teardown(self._teardown_file, command, self.shell(None), self._withheld, log)
        try:
            yield
        finally:  # now with the environment that the setup had
            note_teardown(self._teardown_file, command, self.shell(None), self._withheld, log)

    def _changed_since_setup(self, tree: str) -> Sequence[str]:
        if not self._workspace.setup or self._set_up_for in (None, tree):
            return []
        return Change(self.checkout.repository, self._set_up_for, tree).paths

    def _due_installs(self, tree: str) -> Sequence[DueInstall]:
        if self._workspace.setup or isinstance(self.checkout, InPlace):
            return ()
        if tree == self._set_up_for:
            return self._installs
        return self._declarations.due(self.site, tree)

    def _needs_setup(self, changed: Sequence[str]) -> bool:
        if self._set_up_for is None:
            return bool(self._workspace.setup) or not isinstance(self.checkout, InPlace)
        return any(map(is_manifest, changed))

    def _is_an_input(self, path: str) -> bool:
        """Such as a schema from which the setup makes code. For source, the control tells whether that matters."""
        return self._was_read.get(path, False) and not (row_of(path) or path.endswith((".md", ".rst")))

    def _must_rebuild_for(self, changed: Sequence[str]) -> bool:
        if self.site.sets_up_each_tree:
            return bool(self._workspace.setup)
        return bool(self._compiled) and any(map(is_source, changed))

    def _set_up(self, deadline: float | None, due: Sequence[DueInstall] = ()) -> None:
        last_tree = self._built_from
        is_repeated = bool(self._workspace.setup) and self._has_been_set_up
        self._has_been_set_up = True
        self.outfit = None
        self._set_up_for, self._shell = None, self._bare
        checkout, site = self.checkout, self.site
        self._built_from = checkout.tree
        log = site.folder.log("setup", self._name)
        if not isinstance(checkout, Worktree):
            set_up(self._workspace.setup or "", self.shell(deadline), log)
            checkout.needs_sweep = True
            self._compiled = self._compiled or Compiled.in_users_checkout(checkout.repository)
            return
        if self._compiled:
            self._compiled.invalidate()
        link_neighbours(checkout.repository, neighbours(checkout.repository, site.base, site.spec), site.work_dir)
        outdated = [*self._installs, *due]
        if self._workspace.setup and last_tree:  # an installer leaves what the last tree alone declared
            outdated = self._declarations.between(checkout.repository, last_tree, checkout.tree)
        remove_packages(checkout, self.provisions.installed, outdated)
        self._installs = due
        self._has_installed |= bool(due)
        is_agents = self._name.isdigit()
        self._use(provision(checkout, self._workspace, self.unconfined_shell(deadline), self.side_dir, due, is_agents))
        if self._workspace.setup:
            with self._noting_reads():
                set_up_worktree(checkout, site.branch, self._workspace, self.shell(deadline), log)
            self._use(after_installing(self.provisions, checkout, self.side_dir))
            self._adopt_output_of_setup()
        elif due:
            self._install(checkout, deadline, log)
        else:
            checkout.provide(self.provisions.paths)
        if self.notes_reads and not is_repeated:
            self.outfit = Outfit(
                checkout.tree,
                time.time(),
                self.provisions,
                checkout.provided,
                [path.name for path in self.side_dir.iterdir() if path.is_dir()],
                names_of(due),
                list(map(str, self._compiled.files if self._compiled else ())),
                self._was_read,
            )

    def _noting_reads(self) -> AbstractContextManager[None]:
        if not self.notes_reads:
            return nullcontext()
        from loopctl.workspace.files_read import noting_reads

        return noting_reads(self.checkout, self._was_read)

    def _install(self, checkout: Worktree, deadline: float | None, log: Path) -> None:
        try:
            shell = self.shell(deadline)
            with self._noting_reads():
                env = install(checkout, self.site, self._installs, shell, self.side_dir, log)
            self._use(replace(self.provisions, env={**self.provisions.env, **env}))
        finally:
            self._use(after_installing(self.provisions, checkout, self.side_dir))
            checkout.provide((*self.provisions.paths, *self.provisions.installed))
            checkout.sweep()

    def _use(self, provisions: Provisions) -> None:
        self._shell, self.provisions = self._bare.with_env(provisions.env), provisions

    def _rebuild(self, deadline: float | None) -> None:
        """The command alone, in the environment that it made the last time."""
        checkout, log = self.checkout, self.site.folder.log("setup", self._name)
        self._set_up_for, self._built_from, self._built_from_laid_files = None, None, self._is_laid_over
        self.outfit = None
        if isinstance(checkout, Worktree):
            if self._compiled:
                self._compiled.invalidate()
            set_up_worktree(checkout, self.site.branch, self._workspace, self.shell(deadline), log)
            watch(checkout.root, watched(checkout.root))
        else:
            self._set_up(deadline)
        if self._is_laid_over:  # a sweep would undo the laid files
            return
        if isinstance(checkout, Worktree):
            self._adopt_output_of_setup()
        self._set_up_for = self._built_from = checkout.tree

    def _adopt_output_of_setup(self) -> None:
        checkout, provisions = self.checkout, self.provisions
        checkout.adopt_untracked(provisions.paths)
        checkout.sweep()
        found = Compiled.by_setup(checkout.git, checkout.provided, provisions.installed, self.side_dir)
        self._compiled = found if found.files else self._compiled
