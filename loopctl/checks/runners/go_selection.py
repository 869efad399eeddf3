"""Narrow the arguments of `go test` to a selection."""

import re
import subprocess
from pathlib import Path

from loopctl.checks.runners.selection import Modules

_TAKES_NO_VALUE = {
    *("a", "artifacts", "asan", "benchmem", "buildvcs", "cover", "failfast", "fullpath", "json", "linkshared"),
    *("modcacherw", "msan", "race", "short", "trimpath", "v", "work", "x"),
}
_CHOOSES_FILES = {"tags", "mod", "modfile", "overlay"}
_MOST_PATTERN_CHARS = 100_000  # Linux allows an argument 128 KiB


def flag_name(word: str) -> str:
    return word.lstrip("-").partition("=")[0].removeprefix("test.") if word.startswith("-") else ""


def narrowed(
    arguments: list[str], cwd: Path, root: Path, modules: Modules, *, has_filter: bool
) -> tuple[list[str] | None, list[str]]:
    """The new arguments, or None if there is nothing to run; and the packages that the selected files are in."""
    end = next((index for index, word in enumerate(arguments) if flag_name(word) == "args"), len(arguments))
    flags, patterns = _split(arguments[:end])
    options = [word for flag in flags if flag_name(flag[0]) in _CHOOSES_FILES for word in flag]
    folders = sorted({str((root / path).parent) for path in modules if (root / path).is_file() and path[-3:] == ".go"})
    of_files = _packages(options, folders, cwd) if folders else []
    asked = _packages(options, patterns or ["."], cwd)
    if not asked or any(pattern.endswith(".go") for pattern in patterns):
        return arguments, of_files
    wanted = modules | dict.fromkeys(of_files)
    if not (packages := [package for package in asked if package in wanted]):
        return None, of_files
    tests = {re.escape(name.partition("/")[0]) for package in packages for name in wanted[package] or ()}
    pattern = "|".join(sorted(tests))
    by_name = not has_filter and all(wanted[package] for package in packages) and len(pattern) < _MOST_PATTERN_CHARS
    only = [f"-run=^({pattern})$"] if by_name else []
    return [*only, *packages, *(word for flag in flags for word in flag), *arguments[end:]], of_files


def _split(arguments: list[str]) -> tuple[list[list[str]], list[str]]:
    """Each flag with its value, and the package patterns."""
    flags, patterns, words = [], [], iter(arguments)
    for word in words:
        if not word.startswith("-"):
            patterns.append(word)
        elif "=" in word or flag_name(word) in _TAKES_NO_VALUE or (value := next(words, None)) is None:
            flags.append([word])
        else:
            flags.append([word, value])
    return flags, patterns


def _packages(options: list[str], patterns: list[str], cwd: Path) -> list[str]:
    command = ["go", "list", "-e", "-find", *options, *patterns]
    return subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, errors="replace", check=False
    ).stdout.split()
