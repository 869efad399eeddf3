"""The user's own checkout as the place of work. Their untracked files are set aside and come back unharmed."""

import json
from pathlib import Path

from loopctl.errors import UsageError
from loopctl.text import listed
from loopctl.workspace.checkout import Checkout
from loopctl.workspace.files import remove
from loopctl.workspace.repository import Repository
from loopctl.workspace.untracked_backup import UntrackedBackup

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


class InPlace(Checkout):
    def __init__(self, repository: Repository, branch: str, work_dir: Path, backup: Path) -> None:
        git_dir = Path(repository.git("rev-parse", "--absolute-git-dir"))
        super().__init__(repository, repository.root, git_dir, work_dir / "in-place.index")
        self._branch, self._backup = f"refs/heads/{branch}", UntrackedBackup(repository.root, backup)
        self._inventory = backup.with_suffix(".json")

    def take_over(self, tree: str) -> None:
        self._read(tree)
        self.adopt_untracked()
        self._backup.fill(self.provided)
        self._inventory.write_text(json.dumps(self.provided))

    def take_over_again(self, tree: str) -> bool:
        """After a kill. False if the dead run had not taken the checkout over, or had given it back."""
        try:
            provided = json.loads(self._inventory.read_text())
        except (FileNotFoundError, ValueError):
            return False
        self._read(tree)
        self.provide(provided)
        return True

    def put_back_untracked(self, left_out_dir: Path) -> list[str]:
        return self._backup.put_back(left_out_dir)

    def point_head_at(self, commit: str) -> None:
        self.repository.git("symbolic-ref", "HEAD", self._branch)
        self.repository.git("reset", "-q", "--mixed", commit, "--")

    def give_back(self) -> None:
        remove(self._inventory)
        self._backup.clear()

    def _read(self, tree: str) -> None:
        self.index.parent.mkdir(parents=True, exist_ok=True)
        remove(self.index.with_suffix(".index.lock"))
        self.git("read-tree", tree)
        self.git.maybe("update-index", "-q", "--refresh")
        self.tree = tree
