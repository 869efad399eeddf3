"""Which test runners a command may start, going by its words and by the scripts that it names."""

import json
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from loopctl.spec.runners import RUNNERS

_WORD = re.compile(r"[\w./@:+-]+")
_MAKEFILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile")}
_PACKAGE_MANAGERS = {"npm", "yarn", "pnpm", "bun", "npx"}
_MONOREPO = re.compile(r"--workspaces?\b|\s-(?:w|ws|r)\b|--filter\b|--recursive\b|\b(?:turbo|lerna|nx|workspaces?)\s")
_SCRIPT_BYTES = 1 << 16
_DEPTH = 3


def runners_in(commands: str) -> set[str]:
    any_package = _MONOREPO.search(commands) and _is_for_node(commands)  # each may have a runner of its own
    return {row.name for row in RUNNERS if re.search(row.command, commands) or (any_package and row.preload)}


def commands_behind(command: str, root: Path) -> str:
    """The command, with the text of the Makefiles, shell scripts and package.json scripts that it leads to."""
    texts, fresh = [command], [command]
    folders = {root: None}
    for _ in range(_DEPTH):
        found = [text for source in fresh for text in _named_in(source, folders)]
        fresh = [text for text in dict.fromkeys(found) if text and text not in texts]
        texts += fresh
    return "\n".join(texts)


def _is_for_node(text: str) -> bool:
    return not _PACKAGE_MANAGERS.isdisjoint(_WORD.findall(text))


def _named_in(text: str, folders: dict[Path, None]) -> list[str]:
    words = _WORD.findall(text)[:2000]
    root = next(iter(folders))
    for word, following in pairwise(words):
        if word in ("cd", "-C", "--prefix", "--dir", "--cwd", "--directory"):
            folders[root / following] = None
    names = dict.fromkeys(words)
    found = []
    for folder in folders:
        for word in names:
            if word in _MAKEFILES:
                found += [_head(folder / name) for name in _MAKEFILES[word]]
            elif word.endswith((".sh", ".bash", ".mk")):
                found.append(_head(folder / word))
            elif "/" in word and not word.startswith("/") and (head := _head(folder / word)).startswith("#!"):
                found.append(head)
        if not _PACKAGE_MANAGERS.isdisjoint(names):
            found += _package_scripts(folder, {*names, *(["test"] if "t" in names else [])})
    return found


def _package_scripts(folder: Path, words: set[str]) -> list[str]:
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        scripts = json.loads((folder / "package.json").read_bytes())["scripts"]
        # "npm" in front, so that a script which names another one is followed too.
        return [f"npm {script}" for name, script in scripts.items() if name.partition(":")[0] in words or name in words]
    return []


def _head(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_SCRIPT_BYTES).decode(errors="replace")
    return ""
