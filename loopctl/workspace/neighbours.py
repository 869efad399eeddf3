"""Find what a project uses from beside its repository, as in `path = "../core"`, and put it beside the worktrees."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from loopctl.spec.model import Spec
from loopctl.workspace.repository import Repository

_SETTINGS_FILES = (
    "*.toml *package.json *composer.json *tsconfig*.json *go.mod *go.work *Gemfile *mix.exs *pubspec.yaml *Pipfile "
    "*pnpm-workspace.yaml *requirements*.txt *setup.py *setup.cfg *tox.ini *pytest.ini *conftest.py *Makefile *.mk "
    "*CMakeLists.txt *meson.build *pom.xml *.gradle *.gradle.kts *.csproj *Package.swift "
    "*.config.[jt]s *.config.m[jt]s *.sh"
)
_UPWARDS = r"(\.\./)+[[:alnum:]_.@+-]+"
_UPWARDS_IN_PYTHON = re.compile(_UPWARDS.replace("[:alnum:]_", r"\w"))


def neighbours(repository: Repository, commit: str, spec: Spec) -> list[str]:
    """The paths outside the repository that the project or the spec names, and that exist. Each starts with `../`."""
    commands = [
        spec.workspace.setup,
        *(it.run for it in spec.workspace.services),
        *(c.command for c in spec.all_checks),
    ]
    named = {found[0] for command in commands for found in _UPWARDS_IN_PYTHON.finditer(command or "")}
    paths = named | _named_by_project(repository, commit)
    if (repository.root / "package.json").exists():
        paths.add("../node_modules")  # Node looks in every folder above
    return sorted(path for path in paths if not path.endswith(".") and (repository.root / path).exists())


def is_linkable(repository: Repository, path: str) -> bool:
    return path.count("/") == 1 and not (repository.root / path).samefile(repository.root)


def link_neighbours(repository: Repository, paths: Iterable[str], work_dir: Path) -> None:
    for path in paths:
        if is_linkable(repository, path):
            with suppress(FileExistsError):
                (work_dir / Path(path).name).symlink_to(os.path.normpath(repository.root / path))


@cache
def _named_by_project(repository: Repository, commit: str) -> frozenset[str]:
    git, named = repository.git.with_env(GIT_LITERAL_PATHSPECS="0"), list[tuple[str, str]]()
    options = ("-zoIE", "--no-line-number", "--no-column")
    for line in (git.maybe("grep", *options, _UPWARDS, commit, "--", *_SETTINGS_FILES.split()) or "").split("\n"):
        file, _, path = line.removeprefix(f"{commit}:").partition("\0")
        named.append((file, path))
    for header, _, file in (entry.partition("\t") for entry in git.records("ls-tree", "-r", "-z", commit)):
        if header.startswith("120000"):
            with suppress(OSError):
                named.append((file, str((repository.root / file).readlink())))
    from_root = (os.path.normpath(PurePosixPath(file).parent / path) for file, path in named)
    return frozenset(found[0] for path in from_root if (found := _UPWARDS_IN_PYTHON.match(path)))
