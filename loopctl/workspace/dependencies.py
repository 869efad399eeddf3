"""Know what tools leave in a checkout, which is caches and installed dependencies, and notice when those change."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from loopctl.spec.language_table import DEPENDENCIES, LANGUAGES, SharedFolder
from loopctl.workspace.files import wait_for_a_later_time
from loopctl.workspace.git import Git, nul_separated

# What tools write inside installed packages as they run.
CACHES = frozenset({"__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp"})
_INSTALLED_BESIDE = {name: paths for each in DEPENDENCIES for name, paths in each.installed.items()}
_MANIFEST = re.compile(f"(^|/)({'|'.join(each.declared_in for each in DEPENDENCIES)})$")
_CACHE_GLOBS = [glob for each in DEPENDENCIES for glob in each.caches.split()]
_CACHE_NAMES = frozenset(glob for glob in _CACHE_GLOBS if not glob.startswith("*"))
_CACHE_ENDINGS = tuple(glob[1:] for glob in _CACHE_GLOBS if glob.startswith("*"))
TEST_RECORDS = frozenset(name for each in DEPENDENCIES for name in each.test_records.split())
UNREAD_BY_TESTS = frozenset(name for each in DEPENDENCIES for name in each.unread_by_tests.split())
EXCLUDE_CACHES = tuple(f"--exclude={glob}" for glob in _CACHE_GLOBS)


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path))


def project_files(git: Git) -> list[PurePosixPath]:
    """The tracked files that mark a project's folder. Asks the index, which is far cheaper than a walk."""
    git = git.with_env(GIT_LITERAL_PATHSPECS="0")
    found = map(PurePosixPath, git.records("ls-files", "-z", "--", *(f"*{name}" for name in _INSTALLED_BESIDE)))
    return [path for path in found if path.name in _INSTALLED_BESIDE]


def is_venv(folder: Path) -> bool:
    return os.access(folder / "pyvenv.cfg", os.F_OK)


def installed(checkout: Path, projects: Sequence[PurePosixPath]) -> list[str]:
    """What package managers have put beside each project's manifest. Some of it may be tracked."""
    found = {checkout / "node_modules"}
    found.update(checkout / file.parent / name for file in projects for name in _INSTALLED_BESIDE[file.name])
    for folder in {checkout, *(checkout / file.parent for file in projects if not _INSTALLED_BESIDE[file.name])}:
        with suppress(OSError), os.scandir(folder) as entries:
            found.update(Path(entry) for entry in entries if entry.is_dir() and is_venv(Path(entry)))
    return sorted(path.relative_to(checkout).as_posix() for path in found if path.exists())


def untracked(git: Git, paths: Sequence[str]) -> list[str]:
    """Those of `paths` that neither are nor hold a tracked file."""
    tracked = git.records("ls-files", "-z", "--", *paths) if paths else []
    return [path for path in paths if not any(f"{file}/".startswith(f"{path}/") for file in tracked)]


def watch_list(checkout: Path) -> Path:
    """Beside the checkout, as what runs in it may write anywhere inside."""
    return checkout.with_name(f"{checkout.name}.dependencies")


def watch(checkout: Path, paths: Iterable[Path]) -> None:
    """Note what is installed, so that no later look has to search. The list's own time says when that was."""
    listing = watch_list(checkout)
    if listing.write_bytes(nul_separated(paths)):
        wait_for_a_later_time(listing)


def watched(checkout: Path) -> list[Path]:
    listing = watch_list(checkout)
    return [Path(name) for name in os.fsdecode(listing.read_bytes()).split("\0")[:-1]] if listing.exists() else []


def touched(checkout: Path) -> list[Path]:
    """The watched paths that changed since they were installed."""
    return [path for path in watched(checkout) if has_changed(str(path), watch_list(checkout).stat().st_mtime_ns)]


def has_changed(path: str, after_ns: int) -> bool:
    """Goes by ctime, which no program can set back."""

    def is_new(entry: "os.DirEntry[str]") -> bool:
        return entry.stat(follow_symlinks=False).st_ctime_ns > after_ns

    try:
        itself = os.lstat(path).st_ctime_ns > after_ns
        if Path(path).is_symlink() or not Path(path).is_dir():
            return itself
        with os.scandir(path) as scan:
            entries = list(scan)
        # A new cache also changes the folder that holds it.
        if itself and not any(entry.name in CACHES and is_new(entry) for entry in entries):
            return True
        return any(
            has_changed(entry.path, after_ns) if entry.is_dir(follow_symlinks=False) else is_new(entry)
            for entry in entries
            if entry.name not in CACHES
        )
    except OSError:
        return True


def without_replays(env: Mapping[str, str], checkout: Path, own_dir: Path) -> dict[str, str]:
    """The variables that turn off each cache that could replay a result, or keep it to this checkout."""
    changed: dict[str, str] = {}
    for replays in (row.replays for row in LANGUAGES):
        changed |= replays.variables
        changed |= {name: f"{env.get(name, '')} {option}".strip() for name, option in replays.added_to.items()}
        shared = (folder.variable for folder in replays.folders if _is_shared(folder, env, checkout))
        changed |= {variable: str(own_dir / variable.lower()) for variable in shared}
    return changed


def _is_shared(folder: SharedFolder, env: Mapping[str, str], checkout: Path) -> bool:
    if not folder.only_if_set:
        return True
    if any(env.get(name, "").startswith(("/", "..")) for name in folder.only_if_set.split()):
        return True
    for name, setting in folder.configured_in.items():
        file = checkout / Path(os.path.expandvars(name)).expanduser()
        with suppress(OSError):
            if re.search(setting, file.read_text(encoding="utf-8", errors="replace")):
                return True
    return False


def is_cache(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in _CACHE_NAMES or name.endswith(_CACHE_ENDINGS)


def is_bytecode(path: str) -> bool:
    """Python trusts bytecode whose source has the same size and second, so it never survives a change."""
    return path.rpartition("/")[2] == "__pycache__" or path.endswith(".pyc")


def is_cache_folder(path: Path) -> bool:
    return (path / "CACHEDIR.TAG").is_file() or is_venv(path)
