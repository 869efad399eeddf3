"""The user's own checkout as the place of work. Their untracked files are set aside and come back unharmed."""

import json
import stat
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loopctl.errors import NeedsNewRun, UsageError
from loopctl.text import listed
from loopctl.workspace.branch_moves import is_moved_by_user
from loopctl.workspace.caches import is_cache, is_cache_folder
from loopctl.workspace.checkout import Checkout, RefNamer
from loopctl.workspace.commits import save_tree
from loopctl.workspace.files import holds_nothing, is_folder, move_aside, parents, remove
from loopctl.workspace.git import Git, nul_separated
from loopctl.workspace.repository import Repository
from loopctl.workspace.scan import Scan
from loopctl.workspace.untracked_backup import UntrackedBackup
from loopctl.workspace.worktree import claim_work_dir

BACKUP_NAME = "untracked"
_OPERATIONS = {"MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "rebase", "CHERRY_PICK_HEAD": "pick"}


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
    """What was written while no agent was at work: by a check, or by the user."""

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

    def sweep(self, *, spare_builds: bool = True, only_written: bool = False) -> list[str]:
        undone = super().sweep(spare_builds=spare_builds, only_written=only_written)
        if spare_builds:  # otherwise a judge or a controller was at work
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

    def restore_edits(self) -> list[str]:
        """Put back the saved edits to files that the run has not changed since. Checks write theirs again and again."""
        times = Counter(path for edits in self.saved_edits for path in edits.paths)
        restored: list[str] = []
        for edits in self.saved_edits:
            changed = set(self.git.records("diff-tree", "-r", "-z", "--name-only", edits.on_tree, self.tree))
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
        edited = scan.without(self._laid_over)
        if not (edited.tracked or new):
            return
        self._require_ours()
        unfit = set(filter(self._is_unfit, new))
        for path in unfit:
            self._discard(path.removesuffix("/"))
        known, added = self.tree, [path for path in new if path not in unfit]
        self._stage(edited, added)
        if self.tree != known:
            ref = self._name_ref(f"saved/{self.tree[:12]}")
            save_tree(
                self.repository, ref, self.tree, self._commit or "HEAD", "Edits made while no agent was at work\n"
            )
            self.saved_edits.append(SavedEdits(ref, known, [*edited.tracked, *added]))
        self.git("read-tree", "--reset", known)
        self.tree = known

    def _discard(self, path: str) -> None:
        place = self.root / path
        if is_cache(path) or is_cache_folder(place) or holds_nothing(place) or not (place.is_file() or place.is_dir()):
            remove(place)
        else:
            move_aside(self.root, path, self._left_out_dir)
            self.moved_aside.append(path)

    def _reset_submodules(self, submodules: Mapping[str, str]) -> None:
        for path in submodules:
            inside = Git(self.root / path).with_env(**self.repository.identity)
            inside("stash", "push", "-q", "--include-untracked", "-m", "Edits made during a loopctl run")
        super()._reset_submodules(submodules)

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
