"""The checkouts of a run, and the folder outside the repository in which they lie."""

import errno
import hashlib
import os
import re
import shutil
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from loopctl.errors import LoopError
from loopctl.workspace.checkout import RefNamer
from loopctl.workspace.commits import stand_ins
from loopctl.workspace.dependencies import watch_list
from loopctl.workspace.files import Signature, make_room, remove, signature, unlock
from loopctl.workspace.git import nul_separated
from loopctl.workspace.own_repository import OwnRepository
from loopctl.workspace.repository import Repository

_IN_HOME = "loopctl-work"
_LEFT_OUT_BY_TOOLS = re.compile(
    r"/(\.[^/]*|caches?|te?mp|build|dist|out|output|target|coverage|vendor|node_modules|tests?)(/|$)", re.IGNORECASE
)
_OWNER_FILE = "repository"
_CLAIMING = threading.Lock()  # parallel attempts make their worktrees side by side


def work_dir_for(repository: Repository, run_id: str) -> Path:
    """Its name is short, as the whole path of a socket must fit in 108 bytes."""
    name = _digest(run_id)
    for parent in work_parents():
        with suppress(OSError):
            if not parent.is_relative_to(repository.root):
                _make_private(parent)
                if is_of_another_repository(repository, parent / name):
                    name = f"{_digest(str(repository.common_dir))}-{name}"
                return parent / name
    return Path(tempfile.mkdtemp(prefix="loopctl-")).resolve() / name


def find_in_work_parents(pattern: str) -> list[Path]:
    """Among the work folders of all repositories, also where earlier releases made them."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parents = dict.fromkeys((*work_parents(), (cache / "loopctl").resolve()))
    return [path for parent in parents if os.access(parent, os.R_OK | os.X_OK) for path in parent.glob(pattern)]


def work_dirs_of(repository: Repository, run_id: str) -> list[Path]:
    """Each of which anything is left, if only the linked worktree that an earlier release registered."""
    found = [*find_in_work_parents(f"*{_digest(run_id)}"), *find_in_work_parents(f"*-{run_id}")]
    for note in repository.common_dir.glob("worktrees/*"):
        if named := re.match(rf".*({_digest(run_id)}|-{re.escape(run_id)})(?=-)", note.name):
            found.append(work_parents()[0] / named[0])
    return [path for path in found if not is_of_another_repository(repository, path)]


def work_parents() -> list[Path]:
    """Best first. Unfinished edits should outlive a reboot, and tools leave out paths that have certain folders."""
    usual = [(Path.home() / _IN_HOME).resolve(), Path(tempfile.gettempdir(), f"loopctl-{os.getuid()}").resolve()]
    usual.sort(key=lambda path: "/." in str(path))
    cache = Path(os.environ.get("XDG_CACHE_HOME", ""))
    if cache.is_absolute() and not _LEFT_OUT_BY_TOOLS.search(str(cache.resolve())):
        return [cache.resolve() / "loopctl", *usual]
    return usual


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def _make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_uid != os.getuid():
        raise PermissionError(errno.EACCES, "It is not a folder of yours to write to", str(folder))
    tempfile.TemporaryFile(dir=folder).close()  # os.access does not know what Landlock refuses


def claim_work_dir(repository: Repository, work_dir: Path) -> None:
    with _CLAIMING:
        _make_private(work_dir.parent)
        _make_private(work_dir)
        if not is_claimed_by(repository, work_dir):
            draft = work_dir / f"{_OWNER_FILE}.draft"
            draft.write_bytes(bytes(repository.common_dir))
            draft.replace(work_dir / _OWNER_FILE)


def is_claimed_by(repository: Repository, work_dir: Path) -> bool:
    try:
        return (work_dir / _OWNER_FILE).read_bytes() == bytes(repository.common_dir)
    except OSError:
        return False


def is_of_another_repository(repository: Repository, work_dir: Path) -> bool:
    """A copy of a repository has its journals too, which name the original's folders. One that moved keeps its own."""
    try:
        owner = Repository(repository.root, Path(os.fsdecode((work_dir / _OWNER_FILE).read_bytes())))
        runs = (run.name for run in (owner.state_dir / "runs").iterdir())
        has_the_run = any(work_dir.name.endswith((_digest(run), run)) for run in runs)  # earlier releases: the id
        return has_the_run and not owner.common_dir.samefile(repository.common_dir)
    except OSError:
        return False


class Worktree(OwnRepository):
    def __init__(
        self,
        repository: Repository,
        work_dir: Path,
        name: str,
        ref: RefNamer | None = None,
        large_files: tuple[str, ...] = (),
    ) -> None:
        root = work_dir / f"{work_dir.name}-{name}"
        super().__init__(repository, root, repository.git_dir, work_dir / f"{name}.index", ref)
        self._large_files: dict[str, Signature] = dict.fromkeys(large_files)  # each with that of our copy

    def create(self, commit: str, tree: str) -> None:
        self.remove()
        claim_work_dir(self.repository, self.root.parent)
        self.check_out(commit, tree)
        if self._large_files:
            self._replace_stand_ins()
            self.point_head_at(commit)

    def switch(self, tree: str) -> None:
        if self._large_files:
            differing = self.repository.differing_paths(self.tree, tree)
            for path in stand_ins(self.repository, self.tree, self._large_files.keys() & differing):
                remove(self.root / path)  # git would refuse to overwrite our copy
        super().switch(tree)
        self._replace_stand_ins()

    def _replace_stand_ins(self) -> None:
        """With copies of the user's large files, which git is told not to look at."""
        paths = stand_ins(self.repository, self.tree, self._large_files)
        stale = [path for path in paths if (signature(self.root / path) or ()) != self._large_files[path]]
        for path in stale:
            shutil.copy(self.repository.root / path, make_room(self.root, path))
            self._large_files[path] = signature(self.root / path)
        if stale:
            self.git("update-index", "--assume-unchanged", "-z", "--stdin", stdin=nul_separated(stale))

    def take_over_again(self, tree: str) -> bool:
        """After a kill. The dead run's index is not trusted, as `git gc` may have deleted what it had just added."""
        if not (self.index.exists() and self.root.is_dir()):
            return False
        unlock(self.root)
        remove(self.index.with_suffix(".index.lock"))
        self.git("read-tree", "--reset", tree)
        self.tree = tree
        return True

    def remove(self) -> None:
        private = (self.index.with_suffix(suffix) for suffix in (".index.lock", ".modules"))
        for path in (self.root, self.index, watch_list(self.root), *private):
            remove(path)
        self.submodules = {}


@cache
def require_lfs(repository: Repository, commit: str) -> None:
    """Without the filter, git fails half-way, or checks out pointers in silence and commits large files whole."""
    git = repository.git.with_env(GIT_LITERAL_PATHSPECS="0")
    if not git.maybe("grep", "-lE", r"^[^#]*[[:space:]]filter=lfs", commit, "--", ":(glob)**/.gitattributes"):
        return
    command = git.maybe("config", "filter.lfs.process") or git.maybe("config", "filter.lfs.smudge")
    if command and shutil.which(command.split()[0].strip("'\"")):
        return
    if git.maybe("ls-files", "--", ":(attr:filter=lfs)"):
        state = "is not set up for it" if shutil.which("git-lfs") and not command else "is not installed"
        cause = f"This repository keeps files in Git LFS, and the LFS filter {state}."
        raise LoopError(cause, "Install git-lfs and run `git lfs install`.")


def remove_work_dir(repository: Repository, work_dir: Path) -> None:
    """Remove every worktree of one run, also the half-made ones, and those that an earlier release registered."""
    registry = repository.common_dir / "worktrees"
    for entry in list(registry.glob("*")):
        if entry.name.startswith(f"{work_dir.name}-"):
            remove(entry)
    if not is_of_another_repository(repository, work_dir):
        remove(work_dir)
    if work_dir.parent.name == _IN_HOME:
        with suppress(OSError):  # other runs are at work there
            work_dir.parent.rmdir()
