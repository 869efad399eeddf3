"""The files that the paths and patterns of a spec refer to."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from loopctl.errors import LoopError


class Checkout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._matches: dict[str, bool] = {}

    def path(self, written: str) -> str:
        """As text for os.path, which answers "no" where pathlib raises on a name that is too long."""
        return str(self.root / os.path.expanduser(written))  # noqa: PTH111

    def has_file(self, written: str) -> bool:
        return os.path.isfile(self.path(written))  # noqa: PTH113

    def has_folder(self, written: str) -> bool:
        return os.path.isdir(self.path(written))  # noqa: PTH112

    @cached_property
    def files(self) -> list[str] | None:
        """Those that git tracks or would add. None where git cannot tell."""
        if not (self.root / ".git").exists():
            return None
        from loopctl.workspace.git import Git

        with suppress(LoopError):
            return Git(self.root).records("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return None

    def has_match(self, pattern: str) -> bool:
        """Whether a gitignore pattern matches some file. Where that is not known, it is taken to."""
        if pattern not in self._matches:
            plain = pattern.removesuffix("/**").strip("/")
            # Most patterns name a file or folder, and need no listing of the repository.
            is_there = not plain.startswith(("./", "../")) and (self.has_folder(plain) or self.has_file(plain))
            self._matches[pattern] = is_there or self.files is None or matches_any((pattern,), self.files)
        return self._matches[pattern]


def matches_any(patterns: tuple[str, ...], files: list[str]) -> bool:
    from pathspec import GitIgnoreSpec

    try:
        return any(map(GitIgnoreSpec.from_lines(patterns).match_file, files))
    except ValueError:
        return False


def root_around(folder: Path) -> Path | None:
    """Found without git, which takes longer to load than a spec takes to lint."""
    folder = folder.resolve()
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)
