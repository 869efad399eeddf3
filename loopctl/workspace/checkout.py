"""A folder of files that we can snapshot as a tree, and put back to any tree.

It has an index of its own, so nothing that an agent does to git's index (skip-worktree, say) hides a change.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from loopctl.workspace.caches import EXCLUDE_CACHES, is_bytecode, is_cache, is_cache_folder
from loopctl.workspace.files import Signature, is_folder, make_room, parents, remove, signature
from loopctl.workspace.git import Git, GitError, nul_separated
from loopctl.workspace.repository import Repository
from loopctl.workspace.scan import Scanner, limited_to

MAX_NEW_FILE_BYTES = 100 * 1024 * 1024


@dataclass(frozen=True)
class Snapshot:
    tree: str
    left_out: tuple[str, ...] = ()  # what the agent made that no commit can hold
    put_back: tuple[str, ...] = ()  # the user's untracked files that it changed or deleted


class Checkout:
    def __init__(self, repository: Repository, root: Path, git_dir: Path, index: Path) -> None:
        self.repository, self.root, self.git_dir, self.index = repository, root, git_dir, index
        place = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(root), "GIT_INDEX_FILE": str(index)}
        settings = ("core.sparseCheckout=false", "core.untrackedCache=false")
        self.git = Git(root, {**place, "GIT_OPTIONAL_LOCKS": "0"}, settings)
        self.tree = ""
        self.needs_sweep = False
        self._provided: dict[str, Signature] = {}  # by setup, copy and link, or the user's own; never touched
        self._built: dict[str, Signature] = {}  # ignored, and made by checks; spared while the agent leaves it
        self._check_output: set[str] = set()  # not ignored, but made by checks; never committed
        self._scanner = Scanner(self.git, root, lambda path: not self._is_provided(path) or is_bytecode(path))

    def point_head_at(self, commit: str) -> None:
        """Make git, as an agent or a check sees it, agree that our files are a change on top of `commit`."""
        raise NotImplementedError

    def adopt_untracked(self, also: Iterable[str] = ()) -> None:
        """Whatever is untracked now was provided on purpose."""
        ignored = self.git.records("ls-files", "-z", "-o", "-i", "--directory", "--exclude-standard", *EXCLUDE_CACHES)
        plain = self._unignored(["."])
        # Git also calls a folder ignored when only its present files are. A new file there is the agent's work.
        found = {path.removesuffix("/") for path in (*ignored, *plain)}
        found -= {parent for path in found for parent in parents(path)}
        self.provide(path for path in (*found, *also) if not is_bytecode(path))

    def provide(self, paths: Iterable[str]) -> None:
        self._provided = {path: signature(self.root / path) for path in paths}

    @property
    def provided(self) -> list[str]:
        return list(self._provided)

    def disturbed_provisions(self) -> list[str]:
        changed = (path for path, was in self._provided.items() if signature(self.root / path) != was)
        return [path for path in changed if not is_cache(path)]

    def snapshot(self, left_out_dir: Path | None) -> Snapshot:
        """Record the agent's work, and clear away what it made that the tree does not hold.

        Nested repositories and huge files are moved to `left_out_dir`. Without one, nothing is cleared away.
        """
        if left_out_dir:
            self._scanner.watch_from_here(self.tree)
        scan = self._scanner.everything()
        new = [p for p in self._unignored(scan.untracked) if p not in self._check_output and not self._is_provided(p)]
        unfit = {path for path in new if path.endswith("/") or (self.root / path).lstat().st_size > MAX_NEW_FILE_BYTES}
        added = [path for path in new if path not in unfit]
        self._stage([*scan.changed, *added], scan.deleted)
        if left_out_dir is None:
            return Snapshot(self.tree)
        moved = [path.removesuffix("/") for path in unfit]
        for path in moved:
            shutil.move(self.root / path, make_room(left_out_dir.parent, f"{left_out_dir.name}/{path}"))
        self._reset_submodules(scan.submodules)
        rest = sorted(set(scan.untracked) - set(added))
        if added and any(is_folder(self.root / path) for path in rest):
            rest = self._untracked(rest)
        dropped = [path for path in self._clear(rest) if not is_cache(path) and path not in self._check_output]
        return Snapshot(self.tree, tuple(sorted({*dropped, *moved, *scan.submodules})))

    def sweep(self, *, spare_builds: bool = True, only_written: bool = False) -> list[str]:
        """Undo what checks, or a read-only agent, wrote. Returns the paths that this concerned."""
        self.needs_sweep = False
        scan = self._scanner.what_was_written() if only_written else self._scanner.everything()
        fresh = [path for path in scan.untracked if not is_bytecode(path)]
        output = [path for path in self._unignored(fresh) if not self._is_provided(path)]
        for path in output:
            remove(self.root / path)
        if scan.tracked:
            self.git("checkout-index", "-f", "-u", "-z", "--stdin", stdin=nul_separated(scan.tracked))
        self._reset_submodules(scan.submodules)
        if not spare_builds:
            return sorted({*scan.tracked, *output, *(p for p in self._clear(scan.untracked) if not is_cache(p))})
        self._check_output.update(output)
        self._built = {path: signature(self.root / path) for path in fresh}
        for path in filter(is_bytecode, scan.untracked):
            remove(self.root / path)
        return [*scan.tracked, *output]

    def switch(self, tree: str) -> None:
        if self.needs_sweep:
            self.sweep(only_written=True)
        if tree == self.tree:
            return
        try:
            self.git("read-tree", "-m", "-u", self.tree, tree)  # looks only at the files that differ
        except GitError:
            self.git("read-tree", "--reset", "-u", tree)
        self.tree = tree

    @contextmanager
    def laid_over(self, files: Mapping[str, bytes | None]) -> Iterator[None]:
        """Inside, these files stand in for the tree's. None is a file that is not there."""
        self.sweep()
        was_absent = [path for path in files if signature(self.root / path) is None]
        for path, content in files.items():
            is_program = os.access(self.root / path, os.X_OK) or (content or b"").startswith(b"#!")
            target = make_room(self.root, path)
            if content is not None:
                target.write_bytes(content)
                target.chmod(0o755 if is_program else 0o644)
        try:
            yield
        finally:
            for path in was_absent:
                remove(self.root / path)
            self.sweep()

    def _untracked(self, among: list[str]) -> list[str]:
        found = self.git.records("ls-files", "-z", "-o", "--directory", *limited_to(among))
        return [path.removesuffix("/") for path in found]

    def _unignored(self, among: list[str]) -> list[str]:
        among = [path for path in among if not is_cache(path) and not is_cache_folder(self.root / path)]
        if not among:
            return []
        found = self.git.records("ls-files", "-z", "-o", "--exclude-standard", *EXCLUDE_CACHES, *limited_to(among))
        caches = {path.rpartition("/")[0] for path in found if path.endswith(("/CACHEDIR.TAG", "/pyvenv.cfg"))}
        return [path for path in found if caches.isdisjoint(parents(path))]

    def _stage(self, changed: list[str], deleted: list[str]) -> None:
        if deleted:
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(deleted))
        if changed:
            self.git("update-index", "--add", "--replace", "-z", "--stdin", stdin=nul_separated(changed))
        if changed or deleted:
            self.tree = self.git("write-tree")

    def _clear(self, untracked: list[str]) -> list[str]:
        holds_provided = {parent for path in self._provided for parent in parents(path)} if untracked else set()
        cleared = []
        for path in untracked:
            target = self.root / path
            if path in holds_provided and is_folder(target):
                cleared += self._clear([f"{path}/{child.name}" for child in target.iterdir()])
            elif is_bytecode(path) or not (self._is_provided(path) or self._is_untouched_build(path)):
                if not is_folder(target) or any(target.iterdir()):
                    cleared.append(path)
                remove(target)
        return cleared

    def _reset_submodules(self, submodules: Mapping[str, str]) -> None:
        for path, commit in submodules.items():
            inside = Git(self.root / path)
            inside("checkout", "-q", "-f", "--detach", commit)
            inside("clean", "-q", "-ffd")

    def _is_provided(self, path: str) -> bool:
        path = path.removesuffix("/")
        return path in self._provided or any(parent in self._provided for parent in parents(path))

    def _is_untouched_build(self, path: str) -> bool:
        return path in self._built and self._built[path] == signature(self.root / path)
