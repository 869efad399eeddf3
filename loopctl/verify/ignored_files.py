"""A second look at a red base: do its tests only lack files that the user has, and that git ignores?"""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from loopctl.checks.reading import WHOLE_CHECK, Reading, is_red, red_parts
from loopctl.spec.model import Check
from loopctl.verify.findings import Finding
from loopctl.verify.reader import Reader
from loopctl.verify.rules.reference_tests import Layer
from loopctl.workspace.dependencies import CACHES, EXCLUDE_CACHES, is_cache, is_cache_folder
from loopctl.workspace.files import parents
from loopctl.workspace.repository import Repository

_MOST_BYTES = 100_000_000
_MOST_FILES = 5000
_MOST_READINGS = 8
_MAY_HOLD_SECRETS = re.compile(
    r"(?i)^\.env|\.env$|secret|credential|token|passw|^id_[a-z0-9]+$|^\.(netrc|npmrc|pypirc|pgpass|aws|ssh|kube)$"
    r"|^\.dev\.vars$|\.(pem|key|p12|pfx|jks|keystore|kdbx|gpg|db|sqlite3?|rdb|dump|tfstate|tfvars)$"
    r"|^(local_settings|settings[._]local)\.|service.?account|\.local(\.\w+)?$"
)
_VARIABLE = re.compile(r"(?m)^\s*(?:export\s+)?([A-Z][A-Z0-9_]{3,})\s*=")


class IgnoredFiles:
    """Those of the user's checkout that the checks' lacks. Caches and installed packages are not among them."""

    def __init__(self, repository: Repository, given: Collection[str] = ()) -> None:
        self._root = repository.root
        self._secret: list[str] = []
        self._sizes: dict[str, dict[str, int]] = {}  # by the path that git ignores, of each file in it
        if repository.present:  # they may have been built from later commits
            return
        listing = ("ls-files", "-z", "-o", "-i", "--directory", "--exclude-standard", *EXCLUDE_CACHES)
        paths = {path.removesuffix("/") for path in repository.git.records(*listing)}
        # Git also lists a folder whose present files are all ignored.
        holders = {parent for path in paths for parent in parents(path)}
        for path in sorted(paths - holders):
            if {path, *parents(path)}.isdisjoint(given):
                self._note(path)

    @property
    def may_help(self) -> bool:
        return bool(self._sizes)

    def that_help(self, reader: Reader, check: Check, reading: Reading) -> list[str]:
        """The fewest paths that were found to turn as much green as all of them do."""
        candidates = self._within_limits(text_of(reading))
        if not candidates:
            return []
        green = self._mended_by(reader, candidates, check, reading)
        if not green or self._mended_by(reader, [], check, reading) >= green:  # it may have failed by chance
            return []
        needed, size, readings = candidates, max(len(candidates) - 1, 1), 0
        while size and len(needed) > 1 and readings < _MOST_READINGS:
            # The likeliest come first, so the last are left out first.
            for end in range(len(needed), 0, -size):
                rest = needed[: max(end - size, 0)] + needed[end:]
                if rest and readings < _MOST_READINGS:
                    readings += 1
                    if self._mended_by(reader, rest, check, reading) >= green:
                        needed = rest
            size //= 2
        return [part for path in needed for part in self._without_secrets(path)]

    def secret_that_is_missed(self, check: Check, reading: Reading) -> Finding | None:
        """A failure points at a file by its name, or at a .env file by a variable that only that file sets."""
        words = words_of(reading)
        for path in self._secret:
            name = PurePosixPath(path).name
            names = {name, name.removesuffix(".py")}
            if ".env" in name:
                with suppress(OSError):
                    names |= set(_VARIABLE.findall((self._root / path).read_text(errors="replace"))) - os.environ.keys()
            if not names.isdisjoint(words):
                return Finding("unknown", "needs_secret_file", check.name, path=path, hidden=check.hidden)
        return None

    def _note(self, ignored: str) -> None:
        sizes: dict[str, int] = {}
        for path in self._files_in(ignored):
            if any(map(_MAY_HOLD_SECRETS.search, path.split("/"))):
                self._secret.append(path)
            else:
                sizes[path] = (self._root / path).stat().st_size
            if len(sizes) > _MOST_FILES:
                return
        if sizes:
            self._sizes[ignored] = sizes

    def _files_in(self, path: str) -> Iterator[str]:
        place = self._root / path
        if place.is_symlink() or is_cache(path) or place.name in CACHES or not os.access(place, os.R_OK):
            return
        if place.is_file():
            yield path
        elif place.is_dir() and not is_cache_folder(place) and not (place / ".git").exists():
            for child in sorted(place.iterdir()):
                yield from self._files_in(f"{path}/{child.name}")

    def _within_limits(self, failures: str) -> list[str]:
        """First those that a failure names, and then the smallest."""

        def rank(path: str) -> tuple[bool, int]:
            return Path(path).stem not in failures, sum(self._sizes[path].values())

        taken, size, count = [], 0, 0
        for path in sorted(self._sizes, key=rank):
            more = sum(self._sizes[path].values())
            if size + more <= _MOST_BYTES and count + len(self._sizes[path]) <= _MOST_FILES:
                taken.append(path)
                size += more
                count += len(self._sizes[path])
        return taken

    def _mended_by(self, reader: Reader, paths: Sequence[str], check: Check, before: Reading) -> set[str]:
        files: Layer = {file: (self._root / file).read_bytes() for path in paths for file in self._sizes[path]}
        return mended(before, reader.read_with(check, files))

    def _without_secrets(self, path: str) -> list[str]:
        """`path`, or the largest parts of it that hold no file which may be secret."""
        if path in self._secret:
            return []
        if not any(secret.startswith(f"{path}/") for secret in self._secret):
            return [path]
        children = sorted((self._root / path).iterdir())
        return [part for child in children for part in self._without_secrets(f"{path}/{child.name}")]


def mended(before: Reading, after: Reading) -> set[str]:
    if after.outcome == "unmeasured":
        return set()
    if not before.cases and "pass" in after.cases.values():
        return {WHOLE_CHECK}
    return {case for case in red_parts(before) if after.cases.get(case) != "skip" and not _is_still_red(case, after)}


def _is_still_red(case: str, reading: Reading) -> bool:
    """A module that now loads has come further, though some of its cases fail."""
    if case and case not in reading.cases and any(it != "broken" for it in reading.cases.values()):
        return False
    return is_red(case, reading)


def words_of(reading: Reading) -> set[str]:
    """Those of its failures, with file names kept whole."""
    words = set(re.findall(r"[\w.-]+", text_of(reading)))
    return words | {word.rstrip(".") for word in words}


def text_of(reading: Reading) -> str:
    return "\n".join([reading.detail, *(failure.message for failure in reading.failures)])
