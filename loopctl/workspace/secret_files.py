"""Find the secret values in the user's ignored files, so that no text takes them off the machine."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from loopctl.redaction import PRIVATE_KEY_HEADER, is_placeholder, looks_random, note_secrets, secrets_in
from loopctl.spec.model import Workspace
from loopctl.workspace.copying import AUTO, included_paths
from loopctl.workspace.repository import Repository

_MOST_BYTES = 200_000  # settings are small, and data is not
_MOST_FILES = 500  # of one folder
_INSTALLED = {"node_modules", "site-packages", "vendor", "target", ".git", "__pycache__"}
# In a .env, YAML, JSON, TOML or INI file, or in source.
_SETTING = re.compile(r"""(?<![\w-])([\w-]{1,80})["']?[ \t]*(?:=>|[=:])[ \t]*(?=("[^"]*"|'[^']*'|[^\s"']+))""")
_FILE_OF_SETTINGS = re.compile(r"[^.]*|\..*|.*\.(env|json|ya?ml|toml|ini|cfg|conf|properties|xml|txt|pem|key|tfvars)")
_FILE_OF_VARIABLES = re.compile(r"\.env.*|.*\.(env|vars)")
# Data and source are full of a plain `key` or `token`.
_SURELY_SECRET = re.compile(r"(?i)passw|passphrase|secret|credential|webhook|dsn$|(api|access|private|_)_?key$|.token$")
_CODE = re.compile(r"[\w.]+[(\[].*|[A-Za-z_]+(\.[A-Za-z_]+)+[,;]?")
_LINE_OF_A_KEY = re.compile(r"[A-Za-z0-9+/=]{40,}")


def note_secret_files(repository: Repository, workspace: Workspace) -> None:
    """Those that checkouts are given, and the root's `.env` files, which an agent can read where they lie."""
    root = repository.root
    given = [root / path for path in (*workspace.copy, *workspace.link, *included_paths(repository)) if path != AUTO]
    found: dict[str, str] = {}
    for file in _files([*given, *filter(Path.is_file, sorted(root.glob(".env*")))]):
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= _MOST_BYTES:
                found |= secrets_in_file(file.name, file.read_text(encoding="utf-8", errors="replace"))
    committed = _committed(repository, found)
    note_secrets({value: name for value, name in found.items() if value not in committed})


def secrets_in_file(file_name: str, text: str) -> dict[str, str]:
    """For each value, the name that stands in for it."""
    if "\0" in text:
        return {}
    label = re.sub(r"\W", "_", file_name)
    settings = [(name.replace("-", "_"), value.strip("\"'")) for name, value in _SETTING.findall(text)]
    is_bare = not settings and len(text.split()) == 1
    if not _FILE_OF_VARIABLES.fullmatch(file_name):
        settings = [(name, it) for name, it in settings if _SURELY_SECRET.search(name) and not _CODE.fullmatch(it)]
    settings += [(label, word) for word in text.split() if "://" in word]
    found: dict[str, str] = {}
    for name, setting in settings:
        for value in secrets_in({name: setting}).values():
            if not is_placeholder(value):
                found.setdefault(value, name)
    if re.search(PRIVATE_KEY_HEADER, text):
        found |= dict.fromkeys(_LINE_OF_A_KEY.findall(text.replace("\\n", "\n")), label)
    if is_bare and looks_random(text):  # the file is the key
        found |= dict.fromkeys(secrets_in({"KEY": text}).values(), label)
    return found


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield path
        if path.name not in _INSTALLED:
            yield from islice(_inside(path), _MOST_FILES)


def _inside(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - _INSTALLED)
        yield from (Path(parent, name) for name in sorted(names) if _FILE_OF_SETTINGS.fullmatch(name))


def _committed(repository: Repository, values: Iterable[str]) -> set[str]:
    """What the repository holds is no secret, and its tests may be named after it."""
    lines = "\n".join(value for value in values if "\n" not in value)
    if not lines:
        return set()
    search = ("grep", "-ohIF", "--no-line-number", "--no-column", "--no-color", "-f", "-", "HEAD")
    return set(repository.git.run(*search, stdin=lines.encode()).stdout.decode(errors="replace").splitlines())
