"""A folder of files that we can snapshot as a tree, and put back to any tree.

It has an index of its own, so nothing that an agent does to git's index (skip-worktree, say) hides a change.
"""

import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from loopctl.workspace.bytecode import Bytecode
from loopctl.workspace.dependencies import EXCLUDE_CACHES, is_bytecode, is_cache, is_cache_folder
from loopctl.workspace.files import (
    Signature,
    holds_nothing,
    is_folder,
    make_room,
    move_aside,
    parents,
    remove,
    signature,
    unlock,
    unlock_folders,
    unlock_parents,
)
from loopctl.workspace.git import Git, GitError, despite_gc, limited_to, nul_separated, records_of
from loopctl.workspace.remote import download_credentials
from loopctl.workspace.repository import Repository
from loopctl.workspace.saved_builds import SavedBuilds
from loopctl.workspace.scan import Scan, Scanner

MAX_NEW_FILE_BYTES = 100 * 1024 * 1024

RefNamer = Callable[[str], str]


@dataclass(frozen=True)
class Snapshot:
    tree: str
    left_out: tuple[str, ...] = ()  # what the agent made that no commit can hold
    put_back: tuple[str, ...] = ()  # the user's untracked files that it changed or deleted


class Checkout:
    def __init__(self, repository: Repository, root: Path, git_dir: Path, index: Path, ref: RefNamer | None) -> None:
        """`git_dir` is the user's. With `ref`, each snapshot is kept from `git gc` under one of the run's refs."""
        self._ref = ref
        self.repository, self.root, self.git_dir, self.index = repository, root, git_dir, index
        place = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(root), "GIT_INDEX_FILE": str(index)}
        settings = ("core.sparseCheckout=false", "core.untrackedCache=false")
        self.git = Git(root, {**place, "GIT_OPTIONAL_LOCKS": "0", **download_credentials(repository)}, settings)
        self.tree = ""
        self.needs_sweep = False
        self._provided: set[str] = set()  # by setup, copy and link, or the user's own; never touched
        self._built: dict[str, Signature] = {}  # ignored, and made here; spared while it stays as it is
        self.check_output: set[str] = set()  # not ignored, but made by checks; never committed
        self.bytecode = Bytecode(root)
        self._scanner = Scanner(self.git, root, lambda path: not self._is_provided(path) or is_bytecode(path))

    def point_head_at(self, commit: str) -> None:
        """Make git, as an agent or a check sees it, agree that our files are a change on top of `commit`."""
        raise NotImplementedError

    def head_commits(self) -> tuple[str | None, list[str]]:
        """Where git, as an agent sees it, stands, and the commits of a merge that is not concluded."""
        raise NotImplementedError

    @property
    def history(self) -> Git:
        """For reading commits, also those that an agent made here."""
        return self.git

    def adopt_untracked(self, also: Iterable[str] = ()) -> None:
        """Whatever is untracked now was provided on purpose."""
        ignored = self.git.records("ls-files", "-z", "-o", "-i", "--directory", "--exclude-standard", *EXCLUDE_CACHES)
        plain = self._unignored(["."], may_unlock=False)
        # Git also calls a folder ignored when only its present files are. A new file there is the agent's work.
        found = {path.removesuffix("/") for path in (*ignored, *plain)}
        holders = {parent for path in found for parent in parents(path)}
        found = (found - holders) | set(self._all_but(holders, self._untracked(["."])))
        self.provide(path for path in (*found, *also) if not is_bytecode(path))

    def provide(self, paths: Iterable[str]) -> None:
        self._provided = set(paths)

    @property
    def provided(self) -> list[str]:
        return sorted(self._provided)

    def snapshot(self, left_out_dir: Path | None, *, keeps_ignored: bool = False) -> Snapshot:
        """Record the agent's work, and clear away what it made that the tree does not hold.

        Nested repositories and huge files are moved to `left_out_dir`. Without one, nothing is cleared away.
        """
        self.unlock()
        scan = self._scan()
        new = [p for p in self._unignored(scan.untracked) if p not in self.check_output and not self._is_provided(p)]
        unfit = set(filter(self._is_unfit, new))
        added = [path for path in new if path not in unfit] + scan.respelled
        self._stage(scan, added)
        if left_out_dir is None:
            return Snapshot(self.tree)
        moved = [path.removesuffix("/") for path in unfit]
        for path in moved:
            move_aside(self.root, path, left_out_dir)
        self._reset_submodules(scan.submodules)
        rest = sorted(set(scan.untracked) - set(added))
        if added and any(is_folder(self.root / path) for path in rest):
            rest = self._untracked(rest)
        made = self._note_as_built(rest) if keeps_ignored else self._clear(rest)
        dropped = [path for path in made if not is_cache(path) and path not in self.check_output]
        return Snapshot(self.tree, tuple(sorted({*dropped, *moved, *scan.submodules})))

    def peek(self) -> str:
        """The tree that a snapshot would give now, while an agent is still at work. Our own index is only read."""
        other = Checkout(self.repository, self.root, self.git_dir, self.index.with_suffix(".peek"), self._ref)
        other.tree, other._provided, other.check_output = self.tree, self._provided, self.check_output
        shutil.copy2(self.index, other.index)
        return other.snapshot(None).tree

    def sweep(self, *, spare_builds: bool = True) -> list[str]:
        """Undo what checks, or a read-only agent, wrote. Returns the paths that this concerned."""
        self.needs_sweep = False
        self.unlock()
        scan = self._scan()
        fresh = [path for path in scan.untracked if not is_bytecode(path)]
        output = [path for path in self._unignored(fresh) if not self._is_provided(path)]
        self._before_undoing(scan, [*output, *scan.respelled])
        for path in (*output, *scan.respelled):
            remove(self.root / path)
        if scan.tracked:
            self.git("checkout-index", "-f", "-u", "-z", "--stdin", stdin=nul_separated(scan.tracked))
        self._reset_submodules(scan.submodules)
        if not spare_builds:
            return sorted({*scan.tracked, *output, *(p for p in self._clear(scan.untracked) if not is_cache(p))})
        self.check_output.update(output)
        self._built = {path: signature(self.root / path) for path in fresh}
        self.bytecode.sort_out(filter(is_bytecode, scan.untracked))
        return [*scan.tracked, *output]

    def switch(self, tree: str) -> None:
        if self.needs_sweep:
            self.sweep()
        if tree == self.tree:
            return
        try:
            self.git("read-tree", "-m", "-u", self.tree, tree)  # looks only at the files that differ
        except GitError:
            self.sweep()
            self.git("read-tree", "--reset", "-u", tree)
        self.tree = tree
        self.bytecode.drop_stale()

    @property
    def has_builds(self) -> bool:
        return bool(self._built)

    @property
    def builds(self) -> list[str]:
        """The ignored paths that were made here, as of the last sweep."""
        return [path for path in self._built if not is_bytecode(path) and os.path.lexists(self.root / path)]

    def drop_builds(self, is_spared: Callable[[str], bool]) -> None:
        for path in self._not_provided(self.builds):
            if not is_spared(path):
                remove(self.root / path)

    def save_builds(self, besides: Collection[str]) -> None:
        """Note the ignored files as they are, but for those in `besides`."""
        self._saved_builds.save(self._ignored_files(besides), besides)

    def restore_builds(self, besides: Collection[str]) -> bool:
        """Bring the ignored files back to what `save_builds` found. Returns whether that changed any provided one."""
        discarded, restored = self._saved_builds.restore(self._ignored_files(besides), besides)
        self._built |= {path: signature(self.root / path) for path in restored}
        return any(map(self._is_provided, (*discarded, *restored)))

    @cached_property
    def _saved_builds(self) -> SavedBuilds:
        return SavedBuilds(self.root, self.index.with_suffix(".builds"))

    def _ignored_files(self, besides: Collection[str]) -> list[str]:
        if self.needs_sweep:
            self.sweep()
        known = [
            path for path in {*self._built, *self._provided} if path not in besides and signature(self.root / path)
        ]
        return self._untracked(known) if known else []

    @contextmanager
    def laid_over(self, files: Mapping[str, bytes | None]) -> Iterator[None]:
        """Inside, these files stand in for the tree's. None is a file that is not there."""
        self.sweep()
        self.bytecode.trusts_new = False
        places = {place for path in files for place in (path, *parents(path))}
        was_absent = sorted(place for place in places if signature(self.root / place) is None)
        for path, content in files.items():
            is_program = os.access(self.root / path, os.X_OK) or (content or b"").startswith(b"#!")
            target = make_room(self.root, path)
            if content is not None:
                target.write_bytes(content)
                target.chmod(0o755 if is_program else 0o644)
        self.bytecode.drop_stale()
        try:
            yield
        finally:
            self.unlock()
            for path in files:
                unlock_parents(self.root, path)
            for path in was_absent:
                remove(self.root / path)
            self.sweep()

    def unlock(self) -> None:
        """Make every tracked folder readable and writable again."""
        unlock(self.root)
        self._scanner.learn_folders(self.tree)
        self._scanner.unlock_folders()

    def _before_undoing(self, scan: Scan, new: list[str]) -> None:
        """In a checkout of our own, what a sweep undoes is nobody's work."""

    def _discard(self, path: str) -> None:
        remove(self.root / path)

    def _is_unfit(self, path: str) -> bool:
        return path.endswith("/") or (self.root / path).lstat().st_size > MAX_NEW_FILE_BYTES

    def _all_but(self, holders: set[str], untracked: list[str]) -> Iterator[str]:
        """Also what git does not list by file, such as a virtual environment, a socket or an unreadable folder."""
        for path in untracked:
            if path in holders:
                yield from self._all_but(holders, [f"{path}/{child.name}" for child in (self.root / path).iterdir()])
            elif not holds_nothing(self.root / path):
                yield path

    def _untracked(self, among: list[str]) -> list[str]:
        found = self.git.records("ls-files", "-z", "-o", "--directory", *limited_to(among))
        return [path.removesuffix("/") for path in found]

    def _unignored(self, among: list[str], *, may_unlock: bool = True) -> list[str]:
        among = [path for path in among if not is_cache(path) and not is_cache_folder(self.root / path)]
        if not among:
            return []
        listing = ("ls-files", "-z", "-o", "--exclude-standard", *EXCLUDE_CACHES, *limited_to(among))
        done = self.git.run(*listing)
        found = records_of(done)
        if done.stderr and may_unlock:  # it warns of a folder that it could not open
            for path in self._not_provided(among):
                unlock_folders(self.root / path)
            found = self.git.records(*listing)
        caches = {path.rpartition("/")[0] for path in found if path.endswith(("/CACHEDIR.TAG", "/pyvenv.cfg"))}
        found = [path for path in found if caches.isdisjoint(parents(path))]
        new = [path for path in found if not self._is_provided(path)] if may_unlock else []
        for folder in sorted({parent for path in new for parent in parents(path)}):
            unlock(self.root / folder)
        return found

    def _not_provided(self, untracked: list[str]) -> Iterator[str]:
        """The largest parts of these paths in which nothing is provided."""
        holders = {parent for path in self._provided for parent in parents(path)} if untracked else set()
        remaining = list(untracked)
        while remaining:
            path = remaining.pop()
            if path in holders and is_folder(self.root / path):
                unlock(self.root / path)
                remaining += [f"{path}/{child.name}" for child in (self.root / path).iterdir()]
            elif is_bytecode(path) or not self._is_provided(path):
                yield path

    def _stage(self, scan: Scan, added: list[str]) -> None:
        if not (scan.tracked or added):
            return
        for path in added:
            unlock(self.root / path)
        known, is_first_try = self.tree, True

        def write() -> str:
            nonlocal is_first_try
            if not is_first_try:  # or git would trust its index, which names blobs that are gone
                self.git("read-tree", "--reset", known)
            is_first_try = False
            self._update_index(scan, added)
            tree = self.git("write-tree")
            if self._ref:
                self.repository.set_refs({self._ref(f"trees/{tree}"): tree})
            return tree

        self.tree = despite_gc(write)
        self._scanner.learn_folders(self.tree, added)

    def _update_index(self, scan: Scan, added: list[str]) -> None:
        if scan.deleted:
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(scan.deleted))
        if changed := sorted({*scan.changed, *added} - {*scan.unconverted}):
            self.git("update-index", "--add", "--replace", "-z", "--stdin", stdin=nul_separated(changed))
        for path in scan.unconverted:
            blob = self.git("hash-object", "-w", "--no-filters", "--", path)
            mode = "100755" if os.access(self.root / path, os.X_OK) else "100644"
            self.git("update-index", "--cacheinfo", mode, blob, path)

    def _clear(self, untracked: list[str]) -> list[str]:
        cleared = []
        for path in self._not_provided(untracked):
            if is_bytecode(path) or not self._is_untouched_build(path):
                if not holds_nothing(self.root / path):
                    cleared.append(path)
                self._discard(path)
        return cleared

    def _note_as_built(self, untracked: list[str]) -> list[str]:
        """Returns what is new or changed since the last time."""
        made = []
        for path in self._not_provided(untracked):
            if is_bytecode(path):
                remove(self.root / path)
            elif not self._is_untouched_build(path):
                self._built[path] = signature(self.root / path)
                if not holds_nothing(self.root / path):
                    made.append(path)
        return made

    def _scan(self) -> Scan:
        return self._scanner.scan(enters_submodules=False)

    def _reset_submodules(self, submodules: Mapping[str, str]) -> None:
        raise NotImplementedError

    def _is_provided(self, path: str) -> bool:
        path = path.removesuffix("/")
        return path in self._provided or any(parent in self._provided for parent in parents(path))

    def _is_untouched_build(self, path: str) -> bool:
        return path in self._built and self._built[path] == signature(self.root / path)
