"""What the survey looks at and what it finds, and the readers that every language needs."""

import json
import posixpath
import re
import shutil
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from loopctl.system.shell_walk import Files, Folder
from loopctl.workspace.trees import within

if TYPE_CHECKING:
    from loopctl.languages.invocations import Invocation


@dataclass(frozen=True)
class ToolCommand:
    run: str
    count: str | None = None  # matches once for each problem
    exit_codes: tuple[int, ...] | None = None
    declared: "Invocation | None" = None  # where the project runs it: its variables and preparations come along
    builds: tuple[str, ...] = ()  # commands that must run first
    # Of a test command, as paths from the root. The longest one that holds a file decides.
    covers: tuple[str, ...] | None = None  # None: its whole package
    skips: tuple[str, ...] = ()

    def reaches(self, path: str, package: str) -> bool:
        """Whether it runs the tests at `path`."""

        def nearest(folders: Sequence[str]) -> int:
            return max((len(it) for it in folders if is_within(path, it)), default=-1)

        return nearest([package] if self.covers is None else self.covers) > nearest(self.skips)


@dataclass(frozen=True)
class Toolchain:
    name: str
    test: ToolCommand | None = None
    lint: ToolCommand | None = None
    types: ToolCommand | None = None
    setup: str | None = None  # only where the checkout's own dependencies will not do
    missing: str | None = None  # a program that the commands need, and that is not on PATH
    installed: tuple[str, ...] = ()  # folders of the checkout that the commands need
    more_tests: tuple[ToolCommand, ...] = ()  # where the project runs its tests in several parts
    folder: str = ""  # of its package, from the root
    setup_folder: str | None = None  # where that is another, as in a workspace
    language: str | None = None  # None: its tests may be in any
    launcher: str = ""  # its interpreter or package manager, from its folder

    @property
    def tests(self) -> tuple[ToolCommand, ...]:
        return (self.test, *self.more_tests) if self.test else ()

    @property
    def commands(self) -> dict[str, ToolCommand]:
        """Those that it has, by kind."""
        return {kind: command for kind in ("test", "lint", "types") if (command := getattr(self, kind))}


class Sources(Folder):
    """The project's own files, so that no walk leads into what is installed."""

    def __init__(self, root: Path, files: Sequence[str]) -> None:
        super().__init__(root)
        self.root = root
        self.files = list(files)
        self._known = set(files)
        self._manifests: dict[str, dict[str, Any]] = {}
        self._members: dict[str, list[str]] = {}

    def has(self, path: str) -> bool:
        return path in self._known

    def under(self, folder: str) -> list[str]:
        return [file for file in self.files if is_within(file, folder)]

    def package_json(self, folder: str) -> dict[str, Any]:
        if folder not in self._manifests:
            self._manifests[folder] = json_table(self.text(within(folder, "package.json")))
        return self._manifests[folder]

    def members(self, workspace: str) -> list[str]:
        """The folders of the packages that its package.json, or pnpm's file beside that, lists."""
        if workspace not in self._members:
            globs = member_globs(self, workspace, self.package_json(workspace))
            manifests = [file for file in self.under(workspace) if file.endswith("/package.json")] if globs else []
            folders = (folder for folder in map(posixpath.dirname, manifests) if folder != workspace)
            self._members[workspace] = [it for it in folders if is_member(relative(it, workspace), globs)]
        return self._members[workspace]


def pnpm_workspace(files: Files, folder: str) -> dict[str, Any]:
    text = files.text(within(folder, "pnpm-workspace.yaml"))
    try:
        return table(yaml.safe_load(text))
    except yaml.YAMLError:
        return {"unreadable": text}


def member_globs(files: Files, folder: str, package_json: dict[str, Any]) -> list[str]:
    globs = pnpm_workspace(files, folder).get("packages") or package_json.get("workspaces")
    if isinstance(globs, dict):
        globs = globs.get("packages")
    return [str(glob) for glob in globs] if isinstance(globs, list) else []


def is_member(path: str, globs: Sequence[str]) -> bool:
    """`path` is from the workspace's folder."""

    def matches(glob: str) -> bool:
        if "**" in glob:
            return fnmatchcase(f"/{path}", within("", f"/{glob}").replace("/**/", "/*").replace("/**", "*"))
        return fnmatchcase(path, within("", glob)) and path.count("/") == within("", glob).count("/")

    return any(map(matches, globs)) and not any(matches(glob[1:]) for glob in globs if glob.startswith("!"))


def is_within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def relative(path: str, folder: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")


@dataclass(frozen=True)
class Package:
    """A folder that may hold a project of one language. Paths are from the root, which is the empty string."""

    sources: Sources
    path: str
    checkout: Path  # the user's, from which packages were installed
    all_paths: Sequence[str]  # of that language's packages, each before those in it
    declared: Sequence["Invocation"]  # all that the repository's recipes and workflows run

    @property
    def folder(self) -> Path:
        return self.sources.root / self.path

    @property
    def inner_paths(self) -> list[str]:
        return [path for path in self.all_paths if path != self.path and is_within(path, self.path)]

    @property
    def outer_paths(self) -> list[str]:
        """Its own, and then each further out."""
        return [path for path in reversed(self.all_paths) if is_within(self.path, path)]

    @cached_property
    def files(self) -> list[str]:
        """Its own, from its folder."""
        start = len(self.path) + 1 if self.path else 0
        return [file[start:] for file in self.sources.under(self.path) if self.owns(file)]

    def owner_of(self, file: str) -> str:
        return next(path for path in reversed(self.all_paths) if is_within(file, path))

    def owns(self, file: str) -> bool:
        return self.owner_of(file) == self.path

    def running(self, pattern: str) -> list["Invocation"]:
        """What is declared in its folder and starts so. A job that needs no service comes first."""
        here = (each for each in self.declared if each.folder == self.path and each.is_fit_for_a_check)
        found = (each for each in here if re.match(pattern, " ".join([each.program, *each.words[1:]])))
        return sorted(found, key=lambda each: each.has_services)

    def test(self, run: str, pattern: str) -> ToolCommand:
        """`run`, with the variables under which the project starts that runner."""
        return ToolCommand(run, declared=next(iter(self.running(pattern)), None))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def json_table(text: str) -> dict[str, Any]:
    try:
        return table(json.loads(text))
    except ValueError:
        return {}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError:
        return {}


def ini_tables(text: str) -> dict[str, dict[str, str]]:
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def read_ini(path: Path) -> dict[str, dict[str, str]]:
    return ini_tables(read_text(path))


def table(document: object, *keys: str) -> dict[str, Any]:
    """The mapping at that path. Whatever else stands there counts as an empty one."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def missing(program: str) -> str | None:
    return None if "/" in program or shutil.which(program) else program
