"""Merge trees without a checkout, and find the merges that an agent made in one."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile

from loopctl.errors import UsageError
from loopctl.workspace.change import Change
from loopctl.workspace.checkout import Checkout
from loopctl.workspace.commits import commit_tree
from loopctl.workspace.git import GitError
from loopctl.workspace.repository import Repository

_OLDEST_GIT = (2, 38)
_CONFLICT_MARK = re.compile(rb"^(?:<{7}|>{7}) .*", re.MULTILINE)


@dataclass(frozen=True)
class MergedTree:
    tree: str  # with conflict markers, where there are conflicts
    conflicts: tuple[str, ...] = ()
    is_clean: bool = True  # a conflict over a folder that was moved names no file


def require_merging(repository: Repository, what: str) -> None:
    version = repository.git("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        raise UsageError(f"{what} needs git 2.38 or later, and this is {version}.", "Upgrade git.")


def merge_trees(repository: Repository, *, base: str, ours: str, theirs: str) -> MergedTree:
    """Each of the three is a tree."""
    if base in (ours, theirs) or ours == theirs:
        return MergedTree(theirs if base == ours else ours)
    # Before 2.40, merge-tree takes no base but that of two commits.
    root = commit_tree(repository, base, None, "")
    return merge_commits(repository, commit_tree(repository, ours, root, ""), commit_tree(repository, theirs, root, ""))


def merge_commits(repository: Repository, one: str, other: str) -> MergedTree:
    """Raises GitError before git 2.38, and for commits with no shared history."""
    done = repository.git.run("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", one, other)
    if done.returncode not in (0, 1) or not done.stdout:
        raise GitError(done.args, done.stderr.decode(errors="replace"))
    tree, *conflicts = takewhile(bool, os.fsdecode(done.stdout).split("\0"))
    return MergedTree(tree, tuple(dict.fromkeys(conflicts)), is_clean=not done.returncode)


def merge_lines(*, base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    """Unlike git, it takes both of two changes that merely touch. Where they overlap, theirs wins."""
    if base is None or ours is None or theirs is None or b"\0" in theirs:
        return theirs
    lines = base.splitlines(keepends=True)

    def edits(side: bytes) -> list[tuple[int, int, list[bytes]]]:
        new = side.splitlines(keepends=True)
        codes = SequenceMatcher(None, lines, new).get_opcodes()
        return [(start, end, new[first:last]) for tag, start, end, first, last in codes if tag != "equal"]

    winning = edits(theirs)
    apart = [
        (start, end, new)
        for start, end, new in edits(ours)
        if not any((start < to and at < end) or (start, end) == (at, to) for at, to, _ in winning)
    ]
    for start, end, new in sorted([*winning, *apart], reverse=True):
        lines[start:end] = new
    return b"".join(lines)


def with_conflict_markers(repository: Repository, tree: str, paths: Sequence[str], before: str) -> list[str]:
    """A file may show such markers on purpose, so those that it had in `before` do not count."""

    def markers(revision: str, path: str) -> set[bytes]:
        return set(_CONFLICT_MARK.findall(repository.read_file(revision, path) or b""))

    return [path for path in paths if markers(tree, path) - markers(before, path)]


def merge_base(repository: Repository, one: str, other: str) -> str | None:
    return repository.git.maybe("merge-base", one, other)


def merged_by_agent(checkout: Checkout, start: str, known_tips: Collection[str]) -> list[str]:
    """The commits of other branches that were merged in the checkout since it stood at `start`.

    Only history that was there before the call counts: the agent's own commits were never verified.
    """
    head, tips = checkout.head_commits()
    if head and head != start and checkout.history.maybe("merge-base", "--is-ancestor", start, head) is not None:
        tips.insert(0, head)
    if not tips:
        return []

    def commits(*excluded: str) -> list[str]:
        revisions = "".join([*(f"{tip}\n" for tip in tips), *(f"^{commit}\n" for commit in excluded)])
        listing = ("rev-list", "--topo-order", "--ignore-missing", "--stdin")
        with suppress(GitError):  # an agent may have damaged its repository
            return checkout.history(*listing, stdin=revisions.encode()).split()
        return []

    own, found = set(commits(start, *known_tips)), list[str]()
    foreign = [commit for commit in commits(start) if commit not in own]
    while foreign:
        found.append(foreign[0])
        older = (checkout.repository.git.maybe("rev-list", foreign[0], f"^{start}") or "").split()
        settled = {foreign[0], *older}
        foreign = [commit for commit in foreign if commit not in settled]
    return found


def holds_work_of(repository: Repository, commit: str, parent: str, tree: str) -> bool:
    """Whether `tree` took anything from `commit`. If not, naming it as a parent would bury its changes for good."""
    fork = merge_base(repository, parent, commit)
    if not fork:
        return False
    theirs = {*Change(repository, fork, commit).paths} & {*Change(repository, parent, commit).paths}
    return not theirs or not theirs.isdisjoint(Change(repository, parent, tree).paths)
