"""The user's own checkout as the place of work. Their untracked files are set aside and come back unharmed."""

import filecmp
import json
import os
import shutil
import stat
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loopctl.errors import NeedsNewRun, UsageError
from loopctl.system.family import open_files
from loopctl.text import listed
from loopctl.workspace.checkout import Checkout, RefNamer
from loopctl.workspace.commits import save_tree
from loopctl.workspace.dependencies import is_bytecode, is_cache, is_cache_folder
from loopctl.workspace.files import (
    holds_nothing,
    is_folder,
    make_room,
    move_aside,
    parents,
    remove,
    unlock_folders,
    unlock_parents,
)
from loopctl.workspace.git import Git, nul_separated
from loopctl.workspace.repository import Repository, is_moved_by_user
from loopctl.workspace.scan import Scan
from loopctl.workspace.worktree import claim_work_dir

# Past this a file is hard-linked, which saves it from deletion but not from a write into it.
COPIED_BYTES = 500 * 1024 * 1024

BACKUP_NAME = "untracked"
_OPERATIONS = {"MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "rebase", "CHERRY_PICK_HEAD": "pick"}


class UntrackedBackup:
    """Spare copies of the user's untracked files."""

    def __init__(self, root: Path, folder: Path) -> None:
        self._root, self._folder = root, folder
        self._copied_bytes: dict[str, int] = {}
        self._room = COPIED_BYTES
        self.edited: list[str] = []

    def fill(self, paths: Iterable[str]) -> None:
        remove(self._folder)
        self._folder.mkdir(parents=True)
        for path in sorted(self._leaves(self._root, paths), key=lambda path: path.count("/")):
            self._copy_in(path)

    def accept_edits(self, left_out_dir: Path) -> None:
        """Let each edited file stand. Its version from before the run goes to `left_out_dir`."""
        for path in self._changed():
            if (self._root / path).is_file():
                if path not in self.edited:
                    move_aside(self._folder, path, left_out_dir)
                    self.edited.append(path)
                self._copy_in(path)

    def put_back(self, left_out_dir: Path) -> list[str]:
        """The version that is replaced goes to `left_out_dir`, in case it was the user who wrote it."""
        changed = self._changed()
        in_use = open_files() if changed else set()  # the user's, such as this run's own log
        restored = [path for path in changed if str(self._root / path) not in in_use]
        for path in restored:
            spare = self._folder / path
            unlock_parents(self._root, path)
            # A file or a link may have taken the place of a folder above it.
            for taken in (*(p for p in reversed(parents(path)) if not is_folder(self._root / p)), path):
                if os.path.lexists(self._root / taken):
                    move_aside(self._root, taken, left_out_dir)
            if is_folder(spare):
                shutil.copytree(spare, make_room(self._root, path), symlinks=True, copy_function=_link)
            elif spare.is_symlink() or os.access(spare, os.R_OK):
                shutil.copy2(spare, make_room(self._root, path), follow_symlinks=False)
            else:
                _link(spare, make_room(self._root, path))
        return restored

    def set_aside(self, left_out_dir: Path) -> None:
        """For a checkout that is not ours to change any more: keep the spare of each file that has changed."""
        for path in self._changed():
            move_aside(self._folder, path, left_out_dir)
            self.edited.append(path)

    def _copy_in(self, path: str) -> None:
        source, spare = self._root / path, make_room(self._folder, path)
        self._room += self._copied_bytes.pop(path, 0)
        with suppress(FileNotFoundError, PermissionError):
            if is_folder(source):
                shutil.copytree(source, spare, symlinks=True, copy_function=_link)
            elif (size := source.lstat().st_size) > self._room or not os.access(source, os.R_OK):
                _link(source, spare)
            else:
                shutil.copy2(source, spare, follow_symlinks=False)
                self._room -= size
                self._copied_bytes[path] = size

    def _changed(self) -> list[str]:
        spares = self._leaves(self._folder, [entry.name for entry in self._folder.glob("*")])
        return [path for path in spares if not self._is_intact(path)]

    def _is_intact(self, path: str) -> bool:
        try:
            return _is_same(self._root / path, self._folder / path)
        except PermissionError:
            unlock_parents(self._root, path)
            return _is_same(self._root / path, self._folder / path)

    def clear(self) -> None:
        remove(self._folder)

    def _leaves(self, root: Path, paths: Iterable[str]) -> Iterator[str]:
        """Files and links. Installed packages and caches change in honest work, so such a folder is one leaf."""
        for path in paths:
            place = root / path
            if is_bytecode(path) or (is_cache(path) and place.name != "node_modules"):
                continue
            with suppress(OSError):
                if not is_folder(place):
                    if place.is_symlink() or stat.S_ISREG(place.stat().st_mode):
                        yield path
                elif place.name == "node_modules" or is_cache_folder(place):
                    yield path
                else:
                    yield from self._leaves(root, [f"{path}/{entry.name}" for entry in place.iterdir()])


def _link(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        if Path(source).is_file():
            shutil.copy2(source, target)


def _is_same(target: Path, spare: Path) -> bool:
    if is_folder(spare):
        return os.path.lexists(target)
    if spare.is_symlink() or target.is_symlink():
        return spare.is_symlink() and target.is_symlink() and spare.readlink() == target.readlink()
    return target.is_file() and spare.stat().st_mode == target.stat().st_mode and filecmp.cmp(spare, target)


def require_clean_branch(repository: Repository) -> str:
    """The current branch, if a run can work on it in place."""
    git, instead = repository.git.with_env(GIT_OPTIONAL_LOCKS="0"), "or run without --in-place."
    git_dir = Path(git("rev-parse", "--absolute-git-dir"))
    for name, operation in _OPERATIONS.items():
        if (git_dir / name).exists():
            raise UsageError(f"A {operation} is in progress.", f"Finish or abort it, {instead}")
    branch = repository.current_branch()
    if branch is None:
        raise UsageError("HEAD is detached, so there is no branch to work on.", f"Switch to a branch, {instead}")
    if modified := repository.changed_paths("-uno", "--ignore-submodules=none"):
        raise UsageError(f"Tracked files are modified: {listed(modified)}.", f"Commit or stash them, {instead}")
    if concealed := [line[2:] for line in git.records("ls-files", "-z", "-v") if line[0] == "S" or line[0].islower()]:
        cause = f"Git is told not to look at {listed(concealed)} (sparse checkout, skip-worktree or assume-unchanged)."
        raise UsageError(cause, f"Undo that, {instead}")
    return branch


class TakenBack(NeedsNewRun):
    def __init__(self, branch: str) -> None:
        super().__init__(
            f"You moved {branch} or switched away from it during the run, so your checkout is left as it is.",
            "`git status` shows any unverified edits of the agent. Commit or discard them, then start a new run.",
        )


@dataclass(frozen=True)
class SavedEdits:
    """What the user wrote while no agent was at work."""

    ref: str
    on_tree: str
    paths: list[str]


class InPlace(Checkout):
    def __init__(self, repository: Repository, branch: str, work_dir: Path, left_out_dir: Path, ref: RefNamer) -> None:
        git_dir = Path(repository.git("rev-parse", "--absolute-git-dir"))
        super().__init__(repository, repository.root, git_dir, work_dir / "in-place.index", ref)
        backup = left_out_dir.with_name(BACKUP_NAME)
        self._branch, self._backup = branch, UntrackedBackup(repository.root, backup)
        self._inventory, self._locked_folders = backup.with_suffix(".json"), backup.with_suffix(".modes.json")
        self._left_out_dir, self._name_ref = left_out_dir, ref
        self._commit = ""  # where we last saw or put the branch
        self.saved_edits: list[SavedEdits] = []
        self.moved_aside: list[str] = []

    def take_over(self, tree: str) -> None:
        self._read(tree)
        self.adopt_untracked()
        self._scanner.learn_folders(tree)
        self._note_locked_folders()
        self._backup.fill(self.provided)
        self._inventory.write_text(json.dumps(self.provided))
        # The user may have edited a file since the run found their checkout clean.
        self.needs_sweep = True

    def take_over_again(self, tree: str) -> bool:
        """After a kill. False if the dead run had not taken the checkout over, or had given it back."""
        try:
            provided = json.loads(self._inventory.read_text())
        except (FileNotFoundError, ValueError):
            return False
        self._read(tree)
        self.unlock()
        self.provide(provided)
        return True

    def put_back_untracked(self, left_out_dir: Path) -> list[str]:
        self._require_ours()
        self.unlock()
        return self._backup.put_back(left_out_dir)

    def accept_untracked_edits(self) -> None:
        """While no agent is at work, an edit may well be the user's."""
        self._backup.accept_edits(self._left_out_dir)

    def sweep(self, *, spare_builds: bool = True) -> list[str]:
        undone = super().sweep(spare_builds=spare_builds)
        if spare_builds:  # otherwise a controller was at work
            self.accept_untracked_edits()
        return undone

    @property
    def edited_untracked(self) -> list[str]:
        return self._backup.edited

    def set_aside_untracked(self) -> None:
        self._backup.set_aside(self._left_out_dir)

    def switch(self, tree: str) -> None:
        self._require_ours()
        super().switch(tree)

    def point_head_at(self, commit: str) -> None:
        """The branch itself is moved elsewhere, and only from a commit that is expected."""
        self._commit = commit
        self._require_ours()
        if self.repository.current_branch() != self._branch:
            self.repository.git("symbolic-ref", "HEAD", f"refs/heads/{self._branch}")
        for name in ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"):
            remove(self.git_dir / name)
        self.repository.git("read-tree", "--reset", commit)
        self.repository.git.maybe("update-index", "-q", "--refresh")

    def head_commits(self) -> tuple[str | None, list[str]]:
        pending = self.git_dir / "MERGE_HEAD"
        merging = pending.read_text(errors="replace").split() if pending.is_file() else []
        return self.repository.commit_of("HEAD"), merging

    def restore_edits(self) -> list[str]:
        """Put back the saved edits to files that the run has not changed since. Of two edits, neither holds both."""
        times = Counter(path for edits in self.saved_edits for path in edits.paths)
        restored: list[str] = []
        for edits in self.saved_edits:
            changed = self.repository.differing_paths(edits.on_tree, self.tree)
            taken = {*changed, *(parent for path in changed for parent in parents(path))}
            paths = [p for p in edits.paths if times[p] == 1 and p not in taken and changed.isdisjoint(parents(p))]
            if paths:
                restore = ("restore", "-s", edits.ref, "--pathspec-from-file=-", "--pathspec-file-nul")
                self.git(*restore, stdin=nul_separated(paths))
                restored += paths
        return restored

    def give_back(self) -> None:
        with suppress(FileNotFoundError, ValueError):
            for folder, mode in sorted(json.loads(self._locked_folders.read_text()).items(), reverse=True):
                with suppress(OSError):
                    if is_folder(self.root / folder):
                        (self.root / folder).chmod(mode)
        remove(self._inventory)
        remove(self._locked_folders)
        self._backup.clear()

    def _require_ours(self) -> None:
        if self._commit and is_moved_by_user(self.repository, self._branch, [self._commit]):
            raise TakenBack(self._branch)

    def _before_undoing(self, scan: Scan, new: list[str]) -> None:
        if not (scan.tracked or new):
            return
        self._require_ours()
        unfit = set(filter(self._is_unfit, new))
        for path in unfit:
            self._discard(path.removesuffix("/"))
        known, added = self.tree, [path for path in new if path not in unfit]
        self._stage(scan, added)
        if self.tree != known:
            ref = self._name_ref(f"saved/{self.tree[:12]}")
            message = "Edits made while no agent was at work\n"
            save_tree(self.repository, ref, self.tree, self._commit or "HEAD", message)
            self.saved_edits.append(SavedEdits(ref, known, [*scan.tracked, *added]))
        self.git("read-tree", "--reset", known)
        self.tree = known

    def _discard(self, path: str) -> None:
        place = self.root / path
        if is_cache(path) or is_cache_folder(place) or holds_nothing(place) or not (place.is_file() or place.is_dir()):
            remove(place)
        else:
            move_aside(self.root, path, self._left_out_dir)
            self.moved_aside.append(path)

    def _scan(self) -> Scan:
        return self._scanner.scan(enters_submodules=True)

    def _reset_submodules(self, submodules: Mapping[str, str]) -> None:
        for path, commit in submodules.items():
            unlock_folders(self.root / path)
            inside = Git(self.root / path).with_env(**self.repository.identity)
            inside("stash", "push", "-q", "--include-untracked", "-m", "Edits made during a loopctl run")
            inside("checkout", "-q", "-f", "--detach", commit)
            inside("clean", "-q", "-ffd")

    def _note_locked_folders(self) -> None:
        """The run unlocks them, and `give_back` locks them again."""
        modes = {}
        for folder in {*self._scanner.folders, *(parent for path in self.provided for parent in parents(path))}:
            with suppress(OSError):
                if ~(mode := stat.S_IMODE((self.root / folder).lstat().st_mode)) & stat.S_IRWXU:
                    modes[folder] = mode
        self._locked_folders.write_text(json.dumps(modes))

    def _read(self, tree: str) -> None:
        claim_work_dir(self.repository, self.index.parent)
        remove(self.index.with_suffix(".index.lock"))
        self.git("read-tree", tree)
        self.git.maybe("update-index", "-q", "--refresh")
        self.tree = tree
