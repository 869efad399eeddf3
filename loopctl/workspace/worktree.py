"""Linked worktrees outside the repository. Their HEAD is detached, so an agent's commit moves no branch."""

import hashlib
import os
import re
import shutil
import tempfile
import threading
from pathlib import Path

from loopctl.workspace.checkout import Checkout, RefNamer
from loopctl.workspace.dependencies import own_git_dir
from loopctl.workspace.files import link_or_copy, remove, unlock
from loopctl.workspace.repository import Repository

_OWNER_FILE = "repository"
_CLAIMING = threading.Lock()  # parallel attempts make their worktrees side by side
_OPERATION_FILES = {"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply", "index.lock"}


def work_dir_for(repository: Repository, run_id: str) -> Path:
    """In the cache folder, where unfinished edits outlive a reboot; else in the temporary one."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    slug = re.sub(r"[^A-Za-z0-9_]+", "-", repository.root.name).strip("-")[:40] or "repo"
    name = f"{slug}-{run_id}"
    for parent in (cache / "loopctl", Path(tempfile.gettempdir()) / f"loopctl-{os.getuid()}"):
        try:
            if not parent.resolve().is_relative_to(repository.root):
                parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if os.access(parent, os.W_OK) and parent.stat().st_uid == os.getuid():
                    if is_of_another_repository(repository, parent / name):
                        name = f"{slug}-{hashlib.sha256(bytes(repository.common_dir)).hexdigest()[:8]}-{run_id}"
                    return parent.resolve() / name
        except OSError:
            continue
    return Path(tempfile.mkdtemp(prefix="loopctl-")).resolve() / name


def claim_work_dir(repository: Repository, work_dir: Path) -> None:
    work_dir.mkdir(parents=True, exist_ok=True)
    with _CLAIMING:
        _write_if_different(work_dir / _OWNER_FILE, str(repository.common_dir))


def is_claimed_by(repository: Repository, work_dir: Path) -> bool:
    try:
        return (work_dir / _OWNER_FILE).read_bytes() == bytes(repository.common_dir)
    except OSError:
        return False


def is_of_another_repository(repository: Repository, work_dir: Path) -> bool:
    """A copy of a repository has its journals too, which name the original's folders. One that moved keeps its own."""
    try:
        owner = Repository(repository.root, Path(os.fsdecode((work_dir / _OWNER_FILE).read_bytes())))
        has_the_run = any(work_dir.name.endswith(run.name) for run in (owner.state_dir / "runs").iterdir())
        return has_the_run and not owner.common_dir.samefile(repository.common_dir)
    except OSError:
        return False


class Worktree(Checkout):
    def __init__(self, repository: Repository, work_dir: Path, name: str, ref: RefNamer | None = None) -> None:
        # Git names its own folder for a worktree after the last part of the path, so that part is unique.
        leaf = f"{work_dir.name}-{name}"
        super().__init__(
            repository, work_dir / leaf, repository.common_dir / "worktrees" / leaf, work_dir / f"{name}.index", ref
        )

    def create(self, commit: str, tree: str) -> None:
        self.remove()
        claim_work_dir(self.repository, self.root.parent)
        self.repository.git("worktree", "add", "-q", "-f", "--detach", "--no-checkout", str(self.root), commit)
        copy_filter_keys(self.repository, self.git_dir)
        self.git("-c", "checkout.workers=0", "read-tree", "--reset", "-u", tree)
        self.tree = tree
        self.point_head_at(commit)

    def take_over_again(self, tree: str) -> bool:
        """After a kill. The dead run's index is not trusted, as `git gc` may have deleted what it had just added."""
        if not (self.index.exists() and self.git_dir.exists() and self.root.is_dir()):
            return False
        unlock(self.root)
        remove(self.index.with_suffix(".index.lock"))
        self.git("read-tree", "--reset", tree)
        self.tree = tree
        return True

    def point_head_at(self, commit: str) -> None:
        present = {entry.name for entry in os.scandir(self.git_dir)}
        for name in present & _OPERATION_FILES:
            remove(self.git_dir / name)
        if "reftable" in present:
            self.git("update-ref", "--no-deref", "HEAD", commit)
        else:
            _write_if_different(self.git_dir / "HEAD", f"{commit}\n")
        self.relink()
        link_or_copy(self.index, self.git_dir / "index")

    def relink(self) -> None:
        """An agent may have deleted or replaced `.git`, or the whole folder."""
        self.root.mkdir(exist_ok=True)
        unlock(self.root)
        _write_if_different(self.root / ".git", f"gitdir: {self.git_dir}\n")

    def remove(self) -> None:
        # Not `git worktree prune`, which would also drop the user's worktrees that are offline.
        for path in (self.git_dir, self.root, self.index, self.index.with_suffix(".index.lock")):
            remove(path)


def copy_filter_keys(repository: Repository, git_dir: Path) -> None:
    """git-crypt and its kin keep their keys in each checkout's own git folder. A copy, as `lock` deletes them."""
    for users in (own_git_dir(repository.root), repository.common_dir):
        for keys in users.glob("*crypt*"):
            if keys.is_dir() and not (git_dir / keys.name).exists():
                shutil.copytree(keys, git_dir / keys.name)


def remove_work_dir(repository: Repository, work_dir: Path) -> None:
    """Remove every worktree of one run, also the half-made ones."""
    registry = repository.common_dir / "worktrees"
    for entry in list(registry.iterdir()) if registry.is_dir() else ():
        if entry.name.startswith(f"{work_dir.name}-"):
            remove(entry)
    if not is_of_another_repository(repository, work_dir):
        remove(work_dir)


def _write_if_different(path: Path, text: str) -> None:
    content = os.fsencode(text)
    unlock(path)
    if path.is_file() and path.read_bytes() == content:
        return
    draft = path.with_name(f"{path.name}.loopctl")
    draft.write_bytes(content)
    if path.is_dir():
        remove(path)
    draft.replace(path)
