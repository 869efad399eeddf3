"""Know where a checkout keeps its installed dependencies, and notice when they change."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from loopctl.workspace.files import wait_for_a_later_time
from loopctl.workspace.git import Git, nul_separated

PYTHON_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
CACHES = frozenset({"__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp"})
_INSTALLED_BESIDE = {
    "package.json": ("node_modules", ".pnp.cjs", ".pnp.loader.mjs", ".yarn/cache", ".yarn/unplugged"),
    "composer.json": ("vendor",),
    "Gemfile": ("vendor/bundle", ".bundle"),
    "go.mod": ("vendor",),
    "mix.exs": ("deps",),
    **dict.fromkeys((*PYTHON_PROJECT_FILES, "requirements.txt", "Pipfile"), ()),
}
# An editable install writes these among the sources, and the package may not import without them.
_EDITABLE_INSTALL_FILES = ("*.egg-info", "src/*.egg-info", "*/_version.py", "src/*/_version.py", "build/__editable__.*")
_MANIFEST = re.compile(
    r"""(?:^|/)(?:
        package(?:-lock)?\.json | npm-shrinkwrap\.json | pnpm-(?:lock|workspace)\.yaml | bun\.lockb | [^/]+\.lock
      | pyproject\.toml | setup\.(?:py|cfg) | Pipfile | pylock[^/]*\.toml | environment\.ya?ml
      | [^/]*(?:requirements|constraints)[^/]*\.(?:txt|in) | requirements/[^/]+\.(?:txt|in)
      | go\.(?:mod|sum|work) | Cargo\.toml | Gemfile | [^/]+\.gemspec | composer\.json | mix\.exs
      | pom\.xml | build\.gradle(?:\.kts)? | \.gitmodules
    )$""",
    re.VERBOSE,
)
_WATCH_LIST = "loopctl-dependencies"
_CLOCK_LAG_NS = 10_000_000  # file times come from a coarser clock than time.time_ns()


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path))


def project_files(checkout: Path) -> list[PurePosixPath]:
    """The tracked files that mark a project's folder. Asks the index, which is far cheaper than a walk."""
    git = Git(checkout).with_env(GIT_LITERAL_PATHSPECS="0")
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


def left_by_editable_installs(checkout: Path, projects: Sequence[PurePosixPath]) -> list[str]:
    folders = {checkout / file.parent for file in projects if file.name in PYTHON_PROJECT_FILES}
    found = {path for folder in folders for pattern in _EDITABLE_INSTALL_FILES for path in folder.glob(pattern)}
    return sorted(path.relative_to(checkout).as_posix() for path in found)


def untracked(checkout: Path, paths: Sequence[str]) -> list[str]:
    """Those of `paths` that neither are nor hold a tracked file."""
    tracked = Git(checkout).records("ls-files", "-z", "--", *paths) if paths else []
    return [path for path in paths if not any(f"{file}/".startswith(f"{path}/") for file in tracked)]


def own_git_dir(checkout: Path) -> Path:
    entry = checkout / ".git"
    return entry if entry.is_dir() else checkout / os.fsdecode(entry.read_bytes()).removeprefix("gitdir:").strip()


def watch(checkout: Path, paths: Iterable[Path]) -> None:
    """Note what is installed, so that no later look has to search. The list's own time says when that was."""
    listing = own_git_dir(checkout) / _WATCH_LIST
    if listing.write_bytes(nul_separated(paths)):
        wait_for_a_later_time(listing)


def watched(checkout: Path) -> list[Path]:
    listing = own_git_dir(checkout) / _WATCH_LIST
    return [Path(name) for name in os.fsdecode(listing.read_bytes()).split("\0")[:-1]] if listing.exists() else []


def touched(checkout: Path, since_ns: int = 0) -> list[Path]:
    """The watched paths that changed since then, and since they were installed."""
    listing = own_git_dir(checkout) / _WATCH_LIST
    if not listing.exists():
        return []
    after_ns = max(since_ns - _CLOCK_LAG_NS, listing.stat().st_mtime_ns)
    return [path for path in watched(checkout) if has_changed(str(path), after_ns)]


def dependencies_touched(root: Path, since_ns: int) -> bool:
    if (own_git_dir(root) / _WATCH_LIST).exists():
        return bool(touched(root, since_ns))
    paths = untracked(root, installed(root, project_files(root)))
    return any(has_changed(str(root / path), since_ns) for path in paths)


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
