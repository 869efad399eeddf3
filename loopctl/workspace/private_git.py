"""Give a worktree a `.git` folder of its own for a while, for programs that expect a person's checkout.

HEAD is on a branch there. The config, the hooks, the refs and the stash are copies, so the user's stay as they are.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopctl.workspace.files import remove
from loopctl.workspace.git import Git
from loopctl.workspace.relocation import Relocation
from loopctl.workspace.repository import Repository
from loopctl.workspace.worktree import Worktree, copy_filter_keys

_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/notes")
_FETCHED_REFS = ("refs/tags/*:refs/tags/*", "+refs/remotes/*:refs/remotes/*")
# Fixed, whatever the user's say. Refs are plain files here, and `git gc` would only cost time.
_SETTINGS = (
    "\n[core]\nbare = false\nsparseCheckout = false\nfsmonitor = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
)


@contextmanager
def private_git_dir(worktree: Worktree, branch: str, *, keep_fetched: bool = False) -> Iterator[Path]:
    """The worktree's files are staged there. With `keep_fetched`, what `git fetch` brings reaches the repository."""
    repository, git_dir = worktree.repository, worktree.root / ".git"
    head = worktree.git("rev-parse", "HEAD")
    try:
        remove(git_dir)
        (git_dir / "objects" / "info").mkdir(parents=True)
        (git_dir / "objects/info/alternates").write_bytes(bytes(repository.common_dir / "objects") + b"\n")
        shutil.copy2(worktree.index, git_dir / "index")
        _write_refs(repository, git_dir, branch, head)
        _copy_hooks(repository, repository.common_dir / "hooks", git_dir / "hooks")
        _write_config(repository, git_dir)
        copy_filter_keys(repository, git_dir)
        (worktree.git_dir / "modules").mkdir(exist_ok=True)
        (git_dir / "modules").symlink_to(worktree.git_dir / "modules")
        if (repository.common_dir / "lfs").is_dir():
            (git_dir / "lfs").symlink_to(repository.common_dir / "lfs")
        if (repository.common_dir / "info").is_dir():
            shutil.copytree(repository.common_dir / "info", git_dir / "info", ignore_dangling_symlinks=True)
        if (repository.common_dir / "shallow").exists():
            shutil.copy(repository.common_dir / "shallow", git_dir)
        yield git_dir
        if keep_fetched and (git_dir / "FETCH_HEAD").exists():
            options = ("-q", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules")
            deepen = ["--unshallow"] if _is_shallow(repository.common_dir) and not _is_shallow(git_dir) else []
            repository.git.maybe("fetch", *options, *deepen, "--update-shallow", str(git_dir), *_FETCHED_REFS)
    finally:
        worktree.relink()


def counterpart(repository: Repository, root: Path, path: Path) -> Path | None:
    """Where a hook or its folder is in a checkout with a private `.git`. None if it is outside the repository."""
    real = path.parent.resolve() / path.name
    if real.is_relative_to(hooks := repository.common_dir / "hooks"):
        return root / ".git" / "hooks" / real.relative_to(hooks)
    if real.is_relative_to(repository.root) and not real.is_relative_to(repository.common_dir):
        return root / real.relative_to(repository.root)
    return None


def _is_shallow(git_dir: Path) -> bool:
    return (git_dir / "shallow").exists()


def _write_refs(repository: Repository, git_dir: Path, branch: str, head: str) -> None:
    (git_dir / "refs").mkdir()
    packed, loose = [], {"HEAD": f"ref: refs/heads/{branch}", f"refs/heads/{branch}": head}
    for line in repository.git("for-each-ref", "--format=%(objectname) %(refname) %(symref)", *_REFS).splitlines():
        target, name, symbolic = line.split(" ")
        if symbolic:
            loose[name] = f"ref: {symbolic}"
        else:
            packed.append(f"{target} {name}\n")
    (git_dir / "packed-refs").write_bytes(os.fsencode("".join(packed)))
    for name, content in loose.items():
        (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (git_dir / name).write_bytes(os.fsencode(f"{content}\n"))


def _copy_hooks(repository: Repository, users: Path, ours: Path) -> None:
    """No link leads back to a file of the user's, as an installer would write through it."""
    move = Relocation(repository.root, next(folder for folder in ours.parents if folder.name == ".git").parent)
    ours.mkdir()
    for hook in users.iterdir() if users.is_dir() else ():
        if hook.is_symlink() and (moved := move.path(hook.resolve())) != hook.resolve() and moved.is_file():
            (ours / hook.name).symlink_to(moved)
        elif hook.is_dir():
            shutil.copytree(hook, ours / hook.name, ignore_dangling_symlinks=True)
        elif hook.is_file() and hook.suffix != ".sample":
            shutil.copy(hook, ours / hook.name)


def _write_config(repository: Repository, git_dir: Path) -> None:
    config, git = git_dir / "config", Git(git_dir.parent.parent)
    listing = ("config", "-z", "--list", "--show-origin")
    every, direct = repository.git.together(listing, (*listing, "--no-includes"))
    config.touch()
    # A relative path, or a condition on the git folder, would not find these from here.
    for origin in dict.fromkeys(origin for origin in every[::2] if origin not in direct[::2]):
        git("config", "-f", str(config), "--add", "include.path", str(repository.root / origin.removeprefix("file:")))
    config.write_bytes(
        config.read_bytes() + (repository.common_dir / "config").read_bytes().removeprefix(b"\xef\xbb\xbf")
    )
    with config.open("a") as file:
        file.write(_SETTINGS)
    values = dict(entry.partition("\n")[::2] for entry in every[1::2] if entry != f"core.hookspath\n{os.devnull}")
    for key in values.keys() & {"core.worktree", "extensions.refstorage"}:
        git.maybe("config", "-f", str(config), "--unset-all", key)
    if "core.hookspath" in values:
        hooks = counterpart(repository, git_dir.parent, repository.hooks_dir)
        if hooks is None:
            _copy_hooks(repository, repository.hooks_dir, hooks := git_dir / "shared-hooks")
        git("config", "-f", str(config), "--replace-all", "core.hooksPath", str(hooks.relative_to(git_dir.parent)))
