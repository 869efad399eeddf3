"""A digest of what, besides the committed files, can change a check's result on this machine."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from loopctl.spec.model import Spec
from loopctl.system.shell_syntax import UNKNOWN, Command, parse
from loopctl.workspace import dependencies
from loopctl.workspace.copying import AUTO, included_paths
from loopctl.workspace.repository import Repository

# These differ between two terminals, hooks or jobs. Any other variable counts.
_OF_THE_SESSION = re.compile(
    r"_|SHLVL|(OLD)?PWD|COLUMNS|LINES|WINDOWID|(COLOR)?TERM.*|(SSH|TMUX|XDG_SESSION|VSCODE|ITERM|KITTY|WT)(_.*)?"
    r"|(CLAUDE|CODEX_|GEMINI_|OPENCODE|GITHUB_|RUNNER_|ACTIONS_|CI_|GITLAB_|LOOPCTL_|GIT_(AUTHOR|COMMITTER)_).*"
)
_SITES = ("lib*/python*/site-packages", "lib*/python*/dist-packages")


def surroundings_digest(repository: Repository, installed: str = "") -> str:
    """The variables, the programs on PATH, Python's packages, loopctl, and the digest of what is `installed`."""
    variables = sorted(item for item in os.environ.items() if not _OF_THE_SESSION.fullmatch(item[0]))
    programs = [Path(folder) for folder in os.get_exec_path() if Path(folder).is_absolute()]
    prefixes = {*(folder.parent for folder in programs), Path.home() / ".local"}
    sites = [site for prefix in prefixes for pattern in _SITES for site in prefix.glob(pattern)]
    entries = [stamp for folder in programs for stamp in _programs_in(folder)]
    entries += [stamp for folder in sorted(set(sites)) for stamp in _stamps(str(folder), depth=1)]
    entries.append(_own_digest())
    confinement = os.environ.get("LOOPCTL_SANDBOX", "")
    return _digest([repr(variables), confinement, installed or installed_digest(repository), *entries])


@cache
def _own_digest() -> str:
    return _digest(_stamps(str(Path(__file__).parents[1]), depth=5))


def installed_digest(repository: Repository) -> str:
    """Of the project's installed dependencies."""
    names = dependencies.installed(repository.root, dependencies.project_files(repository.git))
    return _files_digest(repository.root, names)


def given_digest(repository: Repository, spec: Spec) -> str:
    """Of the other ignored paths that a checkout gets, and of what the commands name outside it."""
    workspace = spec.workspace
    named = (path for path in (*workspace.copy, *workspace.link) if path != AUTO)
    commands = [workspace.setup or "", *(check.command for check in spec.all_checks)]
    paths = [path for command in commands for path in _absolute_paths(parse(command))]
    outside = [stamp for path in paths for stamp in _stamps(path, depth=3)]
    return _digest([_files_digest(repository.root, [*named, *included_paths(repository)]), *outside])


def _absolute_paths(commands: list[Command]) -> Iterator[str]:
    """Among their words, so not those that output is redirected to."""
    for command in commands:
        yield from _absolute_paths(command.body)
        for word in command.words:
            text = "".join(part if isinstance(part, str) else os.environ.get(part.name, UNKNOWN) for part in word)
            for piece in re.split("[=:]", text):
                if piece.startswith(("/", "~/")) and piece.strip("~/"):
                    yield str(Path(piece).expanduser())


def _files_digest(root: Path, names: Iterable[str]) -> str:
    """It changes when any file in them does."""
    return _digest([str(root), *(stamp for name in names for stamp in _stamps(str(root / name), depth=100))])


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(texts))).hexdigest()


def _programs_in(folder: Path) -> Iterator[str]:
    for entry in _entries(str(folder)):
        if not entry.name.startswith(".") and os.access(entry.path, os.X_OK):
            yield from _stamps(entry.path, depth=0)


def _stamps(path: str, depth: int) -> Iterator[str]:
    """A folder's own time would also change when a check leaves a cache in it, so only its inode counts."""
    pending = [(path, depth)]
    while pending:
        path, depth = pending.pop()
        try:
            found = os.stat(path)  # noqa: PTH116 (a Path for each of many thousands of files is slow)
        except OSError:
            continue
        if not stat.S_ISDIR(found.st_mode):
            yield f"{path} {found.st_ino} {found.st_size} {found.st_mtime_ns}"
            continue
        yield f"{path} {found.st_ino}"
        children = (entry for entry in _entries(path) if entry.name not in dependencies.CACHES) if depth else ()
        pending += [(entry.path, 0 if entry.is_symlink() else depth - 1) for entry in children]


def _entries(folder: str) -> "list[os.DirEntry[str]]":
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)
    return []
