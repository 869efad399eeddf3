"""Install a tree's dependencies where the user's packages may belong to another tree, and only there."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from loopctl.checkouts.site import Site
from loopctl.languages import load
from loopctl.spec.language_table import LanguageRow, rows_declared_in
from loopctl.system.shell import Shell
from loopctl.workspace import dependencies
from loopctl.workspace.commits import tree_with_files
from loopctl.workspace.files import remove
from loopctl.workspace.relocation import Relocation
from loopctl.workspace.repository import Repository
from loopctl.workspace.trees import Tree
from loopctl.workspace.worktree import Worktree

if TYPE_CHECKING:
    from loopctl.languages.install import Install


@dataclass(frozen=True)
class DueInstall:
    row: LanguageRow
    install: "Install"
    sides: Sequence["Install | None"]  # the same project in each tree that is compared


class Declarations:
    """What the trees of one site declare. Its checkouts share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users_trees: list[str] = []  # all that were seen, as their packages may date from any of them
        self._changed: dict[tuple[str, str], list[str]] = {}
        self._installs: dict[tuple[str, str], dict[str, Install]] = {}

    def due(self, site: Site, tree: str) -> list[DueInstall]:
        """The projects of `tree` on which it, the base and the user's own files do not all agree."""
        repository = site.repository
        if repository.has_fixed_packages:
            return []
        with self._lock:
            if not self._users_trees or self._changed_manifests(repository, site.base, tree):
                self._users_trees.append(_users_tree(repository, site.base))
            trees = list(dict.fromkeys([tree, site.base, *self._users_trees]))
            changed = [path for it in trees for path in self._changed_manifests(repository, site.base, it)]
            differing = self._differing(repository, trees, changed)
        commands = _commands(site)
        return [due for due in differing if due.install.is_needed(repository.root, commands, due.sides)]

    def between(self, repository: Repository, old: str, new: str) -> list[DueInstall]:
        """The projects of `new` that declare something else than in `old`."""
        with self._lock:
            return self._differing(repository, [new, old], self._changed_manifests(repository, old, new))

    def _differing(self, repository: Repository, trees: list[str], changed: list[str]) -> list[DueInstall]:
        found = []
        for row in rows_declared_in(changed):
            by_tree = [self._installs_of(repository, row, tree) for tree in trees]
            for folder, install in by_tree[0].items():
                sides = [installs.get(folder) for installs in by_tree]
                if any(_declared(side) != _declared(install) for side in sides):
                    found.append(DueInstall(row, install, sides))
        return found

    def _changed_manifests(self, repository: Repository, old: str, new: str) -> list[str]:
        if old == new:
            return []
        if (old, new) not in self._changed:
            paths = repository.git.records("diff-tree", "-r", "-z", "--name-only", old, new)
            self._changed[old, new] = list(filter(dependencies.is_manifest, paths))
        return self._changed[old, new]

    def _installs_of(self, repository: Repository, row: LanguageRow, tree: str) -> dict[str, "Install"]:
        if (row.name, tree) not in self._installs:
            self._installs[row.name, tree] = {it.folder: it for it in load(row).installs(Tree(repository, tree))}
        return self._installs[row.name, tree]


def is_filled(root: Path, path: str, installs: Sequence[DueInstall]) -> bool:
    return any(due.install.fills(root, path) for due in installs)


def remove_packages(worktree: Worktree, installed: Sequence[str], installs: Sequence[DueInstall]) -> None:
    """So that nothing stays of another tree's. `installed` may name folders of projects that the tree has lost."""
    if not installs:
        return
    root = worktree.root
    paths = {*installed, *dependencies.installed(root, dependencies.project_files(worktree.git))}
    for path in dependencies.untracked(worktree.git, [path for path in paths if is_filled(root, path, installs)]):
        if (root / path).parent.resolve().is_relative_to(root):
            remove(root / path)


def install(
    worktree: Worktree, site: Site, installs: Sequence[DueInstall], shell: Shell, side_dir: Path, log: Path
) -> dict[str, str]:
    """Returns the variables that put the packages to use. Edits of tracked files are left for the caller to undo."""
    from loopctl.languages.install import Destination

    move, spare_dir = Relocation(site.repository.root, worktree.root), side_dir / "installs"
    remove(spare_dir)
    spare_dir.mkdir()
    locks = [worktree.root / due.install.folder / due.install.lock_file for due in installs]
    absent = [lock for lock in locks if not os.path.lexists(lock)]
    env: dict[str, str] = {}
    try:
        with worktree.on_branch(site.branch):
            for due in installs:
                own_dir = side_dir / due.row.name
                destination = Destination(move, shell.with_env(env), own_dir, spare_dir, log, _commands(site))
                env |= due.install.run(destination, due.sides)
    finally:
        for lock in absent:  # even an ignored one would bind the next tree
            remove(lock)
    return env


def _commands(site: Site) -> str:
    services = [service.run for service in site.spec.workspace.services]
    return "\n".join([*services, *(check.command or "" for check in site.spec.all_checks)])


def are_alike(one: Sequence[DueInstall], other: Sequence[DueInstall]) -> bool:
    def result(installs: Sequence[DueInstall]) -> list[object]:
        return [(due.row.name, due.install.folder, due.install.declared) for due in installs]

    return result(one) == result(other)


def _declared(install: "Install | None") -> object:
    return install.declared if install and install.declared else None


def _users_tree(repository: Repository, base: str) -> str:
    """The base, with the manifests and lock files that the user's checkout has now."""
    changed, untracked = repository.git.together(
        ("diff-index", "-z", "--name-only", "--ignore-submodules", base),
        ("ls-files", "-z", "-o", "--exclude-standard", *dependencies.EXCLUDE_CACHES, "--exclude=site-packages"),
    )
    files: dict[str, bytes | None] = {}
    for path in filter(dependencies.is_manifest, (*changed, *untracked)):
        file = repository.root / path
        if not os.path.lexists(file):
            files[path] = None
        elif file.is_file() and not file.is_symlink() and os.access(file, os.R_OK):
            files[path] = file.read_bytes()
    return tree_with_files(repository, base, files)
