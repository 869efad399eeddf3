"""Put ignored paths of the user's checkout into a worktree, as copies or as links."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from loopctl.errors import LoopError, UsageError
from loopctl.spec.model import Workspace
from loopctl.system.shell import Shell
from loopctl.text import one_line
from loopctl.workspace.dependencies import CACHES, has_changed
from loopctl.workspace.files import is_folder, make_room, parents, remove, wait_for_a_later_time
from loopctl.workspace.git import GitError, nul_separated
from loopctl.workspace.relocation import Relocation
from loopctl.workspace.repository import Repository
from loopctl.workspace.worktree import require_lfs

AUTO = "auto"

INCLUDE_FILE = ".worktreeinclude"

_COPY_SECONDS = 3600
_COPY_ON_WRITE = ("-c",) if sys.platform == "darwin" else ("--reflink=auto",)


def require_checkout_possible(repository: Repository, commit: str, workspace: Workspace) -> None:
    copied = [path for path in workspace.copy if path != AUTO]
    for key, paths in (("copy", copied), ("link", workspace.link)):
        for path in paths:
            _require_ignored_path(repository, commit, f"`workspace.{key}` names {path}", os.path.normpath(path))
    for path in copied:
        for linked in workspace.link:
            if overlap(path, linked):
                cause = f"`workspace.copy` names {path}, and `workspace.link` names {linked}."
                raise UsageError(cause, "A path is either copied or linked: keep one of the two.")
    require_lfs(repository, commit)


def overlap(one: str, other: str) -> bool:
    first, second = PurePosixPath(os.path.normpath(one)), PurePosixPath(os.path.normpath(other))
    return first.is_relative_to(second) or second.is_relative_to(first)


def _require_ignored_path(repository: Repository, commit: str, named: str, path: str) -> None:
    parts = PurePosixPath(path).parts
    if not parts or parts[0] in ("/", "..", "~") or ".git" in parts:
        fix = "Give a path inside the repository, relative to its root, such as .env or data."
        raise UsageError(f"{named}, which is outside the repository's files.", fix)
    if repository.git("ls-tree", "--name-only", commit, "--", path):
        fix = "Every worktree has the tracked files. Name only paths that git does not track."
        raise UsageError(f"{named}, which git tracks, or which holds tracked files.", fix)
    if not (repository.root / path).exists():
        fix = "Create it first, or have `workspace.setup` make it in the worktree."
        raise UsageError(f"{named}, which does not exist in {repository.root}.", fix)


def included_paths(repository: Repository) -> list[str]:
    """Its patterns are those of a .gitignore. Only what git ignores counts, as in the agent CLIs that read it."""
    if not (repository.root / INCLUDE_FILE).is_file():
        return []
    listing = ("ls-files", "-z", "-o", "-i", f"--exclude-from={INCLUDE_FILE}")
    found = {path.removesuffix("/") for path in repository.git.records(*listing, "--directory")}
    found -= {parent for path in found for parent in parents(path)}  # listed only for what they hold
    ignored = _ignored(repository, found)
    if folders := [path for path in found - ignored if is_folder(repository.root / path)]:
        ignored |= _ignored(repository, set(repository.git.records(*listing, "--", *folders)))
    return sorted(ignored)


def _ignored(repository: Repository, paths: set[str]) -> set[str]:
    git = repository.git.with_env(GIT_LITERAL_PATHSPECS="0")
    try:
        return set(git.records("check-ignore", "-z", "--stdin", stdin=nul_separated(paths)))
    except GitError as error:
        if error.stderr:
            raise
        return set()


def cleared(checkout: Path, path: str) -> Path:
    place = checkout / path
    if not place.parent.resolve().is_relative_to(checkout.resolve()):
        cause = f"{path} cannot be put into the worktree: a folder above it is a link that leads outside."
        raise LoopError(cause, "Name the link itself in `workspace.copy` or `workspace.link`.")
    remove(place)
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def copy(path: str, move: Relocation, shell: Shell) -> Relocation:
    """Returns the way from the original to the copy."""
    original = (move.source / path).resolve()
    place = cleared(move.target, path)
    for options in (_COPY_ON_WRITE, ()):  # not every cp has the option
        copied = shell.run(["cp", "-RPp", *options, str(original), str(place)], timeout_seconds=_COPY_SECONDS)
        if copied.ok:
            break
        remove(place)
    else:
        cause = f"{path} could not be copied into the worktree: {one_line(copied.output)}"
        raise LoopError(cause, "Check its permissions and the free space, or share it with `workspace.link`.")
    within = Relocation(original, place)
    if place.is_dir():
        for entry in _links_and_shims(place):
            if entry.is_symlink():
                target = link_target(original / entry.relative_to(place), entry, within, move)
                if target != entry.readlink():
                    entry.unlink()
                    entry.symlink_to(target)
            else:
                rewrite_shim(entry, move)
    return within


def _links_and_shims(folder: Path) -> Iterator[Path]:
    with os.scandir(folder) as scan:
        entries = list(scan)
    holds_shims = folder.name == ".bin"
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _links_and_shims(Path(entry))
        elif holds_shims or entry.is_symlink():
            yield Path(entry)


def link_target(original: Path, place: Path, within: Relocation, move: Relocation) -> Path:
    """Where a link at `place` must point, to mean in the worktree what `original` means to the user."""
    written = original.readlink()
    meant = Path(os.path.normpath(original.parent / written))
    counterpart = within.path(meant) if meant.is_relative_to(within.source) else move.path(meant)
    return written if Path(os.path.normpath(place.parent / written)) == counterpart else counterpart


def rewrite_shim(script: Path, move: Relocation) -> None:
    """pnpm writes the checkout's absolute path into the scripts of node_modules/.bin."""
    content = script.read_bytes()
    if content.startswith(b"#!") and (moved := move.text(content)) != content:
        script.write_bytes(moved)


class SpareCopies:
    """Keeps the copied dependencies of a throwaway worktree for the next one at its place, if they are unchanged."""

    def __init__(self, store: Path, paths: Iterable[str] = (), since_ns: int = 0) -> None:
        """`paths` are in the store already, and were intact at that time."""
        self._store = store
        self.paths = list(paths)
        self.since_ns = since_ns
        if not self.paths:
            remove(store)

    def note_as_pristine(self, paths: Iterable[str]) -> None:
        self._store.mkdir(parents=True, exist_ok=True)
        marker = self._store / ".git"  # no copied path has this name; its time is by the file system's own clock
        marker.touch()
        self.paths, self.since_ns = list(paths), marker.stat().st_mtime_ns
        if self.paths:
            wait_for_a_later_time(marker)

    def put_away(self, root: Path) -> None:
        self.note_as_pristine(self._move(root, self._store))

    def bring_back(self, root: Path) -> None:
        self._move(self._store, root)
        self.paths = []
        remove(self._store)

    def _move(self, source: Path, target: Path) -> list[str]:
        moved = []
        for path in self.paths:
            folder, place = source / path, target / path
            is_there = is_folder(folder) and folder.resolve() == source.resolve() / path
            if is_there and not has_changed(str(folder), self.since_ns) and (target == self._store or _is_free(place)):
                if folder.name == "node_modules":
                    for name in CACHES:
                        remove(folder / name)  # it may hold what a hidden check has read
                folder.rename(make_room(target, path))
                moved.append(path)
        return moved


def _is_free(place: Path) -> bool:
    return not (place.exists() or place.is_symlink()) and is_folder(place.parent) and place.resolve() == place
