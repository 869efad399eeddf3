"""Count which changed lines the tests run, with nothing installed and no file of the checkout changed.

A probe puts a mark before each changed statement as the file is loaded, which costs less than to count all code.
All processes set those in one file, `marks`, at once, so one that is killed loses none. It has a byte for each of:

    the probe has taken part in a run of the project's code
    some of the project's code may have run where the probe could not reach

and then for each file, from its `offset` on:

    it was run without its marks
    it was given its marks
    its line 0, which stands for the file itself, and each line after that
"""

import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from loopctl.languages.outline import edited

Changed = Mapping[str, frozenset[int]]  # the numbers of the changed lines, by path
Ran = dict[int, bool]  # by line. One that holds no code may be missing
Counted = dict[str, Ran | None]  # by path; None for a file whose lines may have run unseen

_OWN_BYTES = 2  # of the whole, and again of each file


class LineCounter(Protocol):
    """For one run of one command."""

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """Those that bring the counting about."""

    def read(self, tracked: Collection[str]) -> Counted | None:
        """None if the command ran none of this language's code, as far as can be seen."""


class Statement(NamedTuple):
    first: int
    last: int


def owners(statements: Iterable[Statement], changed: Collection[int]) -> dict[int, int]:
    """For each changed line, the first line of the innermost statement that it is part of. Outer ones come first."""
    return {line: it.first for it in statements for line in range(it.first, it.last + 1) if line in changed}


def with_insertions(source: bytes, insertions: Iterable[tuple[int, str]]) -> bytes:
    """Those at one place keep their order."""
    return edited(source, [(at, at, added.encode()) for at, added in insertions])


def add_up(one: Counted, other: Counted) -> Counted:
    """A line has run if it has in either. A file that either could not measure stays unmeasured."""
    total = dict(one)
    for path, ran in other.items():
        before = total.get(path, {})
        if ran is None or before is None:
            total[path] = None
        else:
            total[path] = {**before, **{line: it or before.get(line, False) for line, it in ran.items()}}
    return total


class Marks:
    """The file of marks, and `files.json`, which tells a probe what to put in."""

    def __init__(self, root: Path, folder: Path, owners_by_path: Mapping[str, Mapping[int, int]]) -> None:
        self.root, self.folder, self._owners = root, folder, owners_by_path
        self.offsets: dict[str, int] = {}
        self.size = _OWN_BYTES
        for path, lines in owners_by_path.items():
            self.offsets[path] = self.size
            self.size += _OWN_BYTES + max(lines.values(), default=0) + 1
        folder.mkdir()
        (folder / "marks").write_bytes(bytes(self.size))

    def place_of(self, path: str, line: int) -> int:
        return self.offsets[path] + _OWN_BYTES + line

    def tell_probe(self, details: Mapping[str, object]) -> None:
        files = [{"path": path, "offset": self.offsets[path], "marks": it} for path, it in details.items()]
        (self.folder / "files.json").write_text(json.dumps({"root": str(self.root.resolve()), "files": files}))

    def read(self, *, is_in_doubt: bool = False) -> Counted | None:
        marks = (self.folder / "marks").read_bytes()
        has_taken_part, was_out_of_reach = marks[:_OWN_BYTES]
        if not has_taken_part:
            return None
        if was_out_of_reach or is_in_doubt:
            return dict.fromkeys(self._owners)
        return {path: self._read_file(path, marks) for path in self._owners}

    def _read_file(self, path: str, marks: bytes) -> Ran | None:
        ran = {line: bool(marks[self.place_of(path, owner)]) for line, owner in self._owners[path].items()}
        was_run_unmarked, was_marked, has_run = marks[self.offsets[path] : self.place_of(path, 1)]
        # One that was marked and left no mark may have been sent elsewhere to run, as to a browser.
        if was_run_unmarked or (was_marked and not has_run and not any(ran.values())):
            return None
        return ran
