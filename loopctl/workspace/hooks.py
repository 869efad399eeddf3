"""Run the repository's commit hooks as `git commit` does for a person, and never two at once."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from loopctl.system.interrupts import TICK_SECONDS, OutOfTime, raise_if_interrupted
from loopctl.system.locks import LockHeld, locked
from loopctl.system.shell import Outcome, Shell
from loopctl.system.stopwatch import awake_seconds
from loopctl.workspace.copied_config import SHARED_HOOKS
from loopctl.workspace.files import is_folder, make_room, parents, remove
from loopctl.workspace.relocation import Relocation
from loopctl.workspace.repository import Repository
from loopctl.workspace.worktree import Worktree

PRE_COMMIT, PREPARE_MESSAGE, CHECK_MESSAGE = "pre-commit", "prepare-commit-msg", "commit-msg"
_SECONDS = 600
_IN_HOOK = "LOOPCTL_IN_GIT_HOOK"
_HUSKY_FOLDER = "_"  # ignored stubs, each of which runs the tracked script of its name in the folder above


def is_inside_a_commit_hook() -> bool:
    """Whether one started this process, for `git commit` or for us."""
    return _IN_HOOK in os.environ or {"GIT_EXEC_PATH", "GIT_AUTHOR_DATE"} <= os.environ.keys()


def script_of(repository: Repository, name: str) -> Path | None:
    """The file that says what the hook does. None if the repository has no such hook."""
    hook = repository.hooks_dir / name
    if not hook.is_file() or not os.access(hook, os.X_OK):
        return None
    if hook.parent.name == _HUSKY_FOLDER and (hook.parent / "h").is_file():
        return script if (script := hook.parent.parent / name).is_file() else None
    return hook


@dataclass(frozen=True)
class Refusal:
    hook: str
    outcome: Outcome


@dataclass(frozen=True)
class Hooks:
    repository: Repository
    shell: Shell
    message_file: Path

    def run(self, name: str, log: Path, *arguments: str) -> Outcome:
        hook = self.repository.hooks_dir / name
        # A hook may find the project from its own path.
        if (ours := _counterpart(self.repository, self.shell.cwd, hook)) and ours.is_file():
            hook = ours
        return self.shell.run(shlex.join([str(hook), *arguments]), timeout_seconds=_SECONDS, log=log)

    def pass_message(self, message: str, log: Path) -> tuple[str, Refusal | None]:
        """The message as the hooks leave it, and the refusal if there is one."""
        self.message_file.write_text(message, encoding="utf-8", errors="replace")
        file = os.path.relpath(self.message_file, self.shell.cwd)
        refusal = None
        for name, *arguments in ((PREPARE_MESSAGE, file, "message"), (CHECK_MESSAGE, file)):
            if not refusal and script_of(self.repository, name) and not (ran := self.run(name, log, *arguments)).ok:
                refusal = Refusal(name, ran)
        with suppress(OSError):
            cleaned = self.repository.git.raw("stripspace", stdin=self.message_file.read_bytes().replace(b"\0", b""))
            message = cleaned.decode(errors="replace") or message
        return message, refusal


@contextmanager
def ready_to_commit(checkout: Worktree, branch: str, shell: Shell, scratch: Path) -> Iterator[Hooks]:
    """Inside, the checkout's tree is staged on `branch`."""
    repository = checkout.repository
    with ExitStack() as stack:
        _wait_for_turn(stack, repository, shell.deadline)
        checkout.needs_sweep = True
        stack.enter_context(_users_hook_files(repository, checkout.root, scratch / "own"))
        stack.enter_context(checkout.on_branch(branch))
        _copy_hooks(repository, repository.common_dir / "hooks", checkout.root, ".git/hooks")
        if not _counterpart(repository, checkout.root, repository.hooks_dir):
            _copy_hooks(repository, repository.hooks_dir, checkout.root, SHARED_HOOKS)
        env = _variables_of_git_commit(repository) | {_IN_HOOK: "1"}
        env["PATH"] = os.pathsep.join([env["GIT_EXEC_PATH"], shell.env.get("PATH", os.defpath)])
        yield Hooks(repository, shell.with_env(env), make_room(checkout.root, ".git/COMMIT_EDITMSG"))


def _counterpart(repository: Repository, root: Path, path: Path) -> Path | None:
    """Where a hook or its folder is in a checkout of ours. None if it is outside the repository."""
    real = path.parent.resolve() / path.name
    if real.is_relative_to(hooks := repository.common_dir / "hooks"):
        return root / ".git" / "hooks" / real.relative_to(hooks)
    if real.is_relative_to(repository.root) and not real.is_relative_to(repository.common_dir):
        return root / real.relative_to(repository.root)
    return None


def _copy_hooks(repository: Repository, users: Path, root: Path, folder: str) -> None:
    """Anew each time. No link leads back to a file of the user's, as an installer would write through it."""
    move, ours = Relocation(repository.root, root), make_room(root, folder)
    ours.mkdir()
    for hook in users.glob("*"):
        if hook.is_symlink() and (moved := move.path(hook.resolve())) != hook.resolve() and moved.is_file():
            (ours / hook.name).symlink_to(moved)
        elif hook.is_dir():
            shutil.copytree(hook, ours / hook.name, ignore_dangling_symlinks=True)
        elif hook.is_file() and hook.suffix != ".sample":
            shutil.copy(hook, ours / hook.name)


def _wait_for_turn(stack: ExitStack, repository: Repository, deadline: float | None) -> None:
    """Hooks are written for one commit at a time. The lock holds for all runs in the repository."""
    while True:
        with suppress(LockHeld):
            return stack.enter_context(locked(repository.state_dir / "hooks.lock", TICK_SECONDS))
        raise_if_interrupted()
        if deadline is not None and awake_seconds() > deadline:
            raise OutOfTime


def _variables_of_git_commit(repository: Repository) -> dict[str, str]:
    author = repository.git.with_env(**repository.identity)("var", "GIT_AUTHOR_IDENT")
    name, _, rest = author.partition(" <")
    email, _, date = rest.partition("> ")
    return repository.identity | {
        "GIT_AUTHOR_NAME": name,
        "GIT_AUTHOR_EMAIL": email,
        "GIT_AUTHOR_DATE": f"@{date}",
        "GIT_EDITOR": ":",
        "GIT_EXEC_PATH": repository.git("--exec-path"),
        "GIT_INDEX_FILE": ".git/index",  # relative, as git has it, so another repository that the hook makes is spared
        "GIT_PREFIX": "",
    }


@contextmanager
def _users_hook_files(repository: Repository, root: Path, aside: Path) -> Iterator[None]:
    """Hooks among the project's files stand in the worktree as the user has them, so an attempt cannot edit them."""
    with ExitStack() as undo:
        for path in _hook_files(repository):
            users, ours = repository.root / path, root / path
            if ours.is_file() and ours.read_bytes() == users.read_bytes() and _mode(ours) == _mode(users):
                continue
            first_new = next((it for it in reversed(parents(path)) if not is_folder(root / it)), path)
            if os.path.lexists(root / first_new):
                aside.mkdir(exist_ok=True)
                undo.callback(shutil.move, shutil.move(root / first_new, make_room(aside, first_new)), root / first_new)
            undo.callback(remove, root / first_new)
            shutil.copy(users, make_room(root, path))
        yield


def _mode(path: Path) -> int:
    return path.stat().st_mode & 0o100


def _hook_files(repository: Repository) -> list[str]:
    folder = repository.hooks_dir.resolve()
    files = {(folder / name).resolve() for name in (PRE_COMMIT, PREPARE_MESSAGE, CHECK_MESSAGE)}
    folder = folder.parent if folder.name == _HUSKY_FOLDER else folder
    if folder != repository.root:
        files.update(folder.rglob("*"))
    inside = (file for file in files if file.is_relative_to(repository.root) and file.is_file())
    return sorted(str(it.relative_to(repository.root)) for it in inside if not it.is_relative_to(repository.common_dir))
