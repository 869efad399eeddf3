"""What the control has shown in an earlier `check`. As in a run, a check need show only once that it sees a package."""

from contextlib import suppress
from dataclasses import replace

import msgspec

from loopctl.checkouts.pool import Checkouts
from loopctl.checks.reading import CasesByCheck
from loopctl.loop.journal.remembered import Remembered
from loopctl.verify.reference import Reference
from loopctl.verify.rules.checks import is_named_like_a_test
from loopctl.verify.source import is_source
from loopctl.workspace.git import GitError


class _Shown(msgspec.Struct):
    tree: str
    seen: dict[str, frozenset[str]]  # by check: packages
    sets_up_each_tree: bool


class EarlierControl:
    def __init__(self, remembered: Remembered, checkouts: Checkouts, tree: str) -> None:
        self._remembered = remembered
        self._checkouts = checkouts
        self._tree = tree
        self._seen: dict[str, frozenset[str]] = {}

    def apply_to(self, reference: Reference) -> Reference:
        """Unless the way from that tree to this one could have turned the checks to other code."""
        site = self._checkouts.site
        with suppress(msgspec.ValidationError, GitError):
            shown = msgspec.convert(self._remembered.read(), _Shown)
            if not site.brought_in and _leaves_the_checks_alone(reference, shown.tree, self._tree):
                self._seen = shown.seen
                self._checkouts.move(replace(site, sets_up_each_tree=shown.sets_up_each_tree))
        return replace(reference, seen=self._seen)

    def note(self, found: CasesByCheck) -> None:
        site = self._checkouts.site
        seen = self._seen | {name: frozenset(it).union(self._seen.get(name, ())) for name, it in found.items()}
        if seen != self._seen and not site.brought_in:
            self._remembered.write(msgspec.to_builtins(_Shown(self._tree, seen, site.sets_up_each_tree)))


def _leaves_the_checks_alone(reference: Reference, old: str, new: str) -> bool:
    listing = ("diff-tree", "-r", "-z", old, new)
    counts, lost = reference.repository.git.together((*listing, "--numstat"), (*listing, "--diff-filter=DT"))
    for _, removed_lines, path in (record.split("\t", 2) for record in counts):
        is_more_tests = is_named_like_a_test(path) and removed_lines == "0"
        if not (is_more_tests or is_source(path, reference.tests) or path.endswith((".md", ".rst"))):
            return False
    return not lost  # an installed copy may stand in for a file that is gone
