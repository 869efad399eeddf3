"""What is the agent's work in one worktree, and what was there before or came from others."""

import time

import msgspec

from loopctl.verify.report import CheckVerdict
from loopctl.workspace.commits import stand_ins, tree_with_files, working_tree
from loopctl.workspace.repository import FALLBACK_EMAIL, FALLBACK_NAME, Repository


class Work(msgspec.Struct):
    tree: str  # the files when it began, uncommitted ones too; empty if the hook missed that
    head: str = ""
    branch: str | None = None
    began_at: int = 0
    left: str = ""  # the files as the agent's last tool call left them; empty while one runs
    checked: str = ""  # the last tree that was checked, with its verdict and findings
    verdict: CheckVerdict = "pass"
    findings: str = ""

    @classmethod
    def from_here(cls, repository: Repository, tree: str = "") -> "Work":
        head = repository.commit_of("HEAD")
        if not head:
            return cls(tree="")
        return cls(tree or working_tree(repository).tree, head, repository.current_branch(), int(time.time()))

    @classmethod
    def since_it_was_added(cls, repository: Repository, began_at: int) -> "Work":
        log = repository.reflog("HEAD")
        first = log[-1][0] if log else repository.commit_of("HEAD")
        if not first:
            return cls(tree="")
        return cls(repository.tree_of(first), first, repository.current_branch(), began_at)


def base_of(repository: Repository, work: Work, head: str, tree: str) -> str:
    """A commit with all that is not the agent's work: the turn's first files, and what it pulled or switched to."""
    found = _older_commits(repository, work, head)
    if found and repository.current_branch() != work.branch and not repository.is_ancestor(work.head, head):
        carried = repository.differing_paths(work.head, work.tree) - repository.differing_paths(work.tree, tree)
        files = {path: repository.read_file(tree, path) for path in carried}  # the person's uncommitted work
        return _commit(repository, tree_with_files(repository, repository.tree_of(found[0]), files), found[0])
    is_clean = work.tree == repository.tree_of(work.head)
    base = work.head if is_clean else _commit(repository, work.tree, work.head)
    for commit in (it for it in found if not repository.is_ancestor(it, work.head)):
        merged = repository.git.maybe("merge-tree", "--write-tree", base, commit)
        if not merged:  # a conflict, or a git before 2.38
            return commit
        base = _commit(repository, merged, commit)
    return base


def without_later_edits(repository: Repository, work: Work) -> Work:
    """What the person has changed since the agent was cut off becomes part of the turn's first files."""
    now = working_tree(repository).tree
    left = _commit(repository, work.left, work.head)
    sides = [_commit(repository, tree, left) for tree in (work.tree, now)]
    first = repository.git.maybe("merge-tree", "--write-tree", *sides)
    if not first:  # a conflict, or a git before 2.38: each file that they touched is theirs
        files = {path: repository.read_file(now, path) for path in repository.differing_paths(work.left, now)}
        first = tree_with_files(repository, work.tree, files)
    return msgspec.structs.replace(work, tree=first, left=now)


def changed_large_files(repository: Repository, work: Work, tree: str) -> list[str]:
    """No copy of what they held is kept, so the base cannot be read as it was."""
    return stand_ins(repository, work.tree, repository.differing_paths(work.tree, tree)) if work.tree else []


def _commit(repository: Repository, tree: str, parent: str) -> str:
    """The same one each time, so that `check` finds the reading that it remembers."""
    fixed = {"NAME": FALLBACK_NAME, "EMAIL": FALLBACK_EMAIL, "DATE": "2000-01-01T00:00:00Z"}
    env = {f"GIT_{who}_{part}": value for who in ("AUTHOR", "COMMITTER") for part, value in fixed.items()}
    return repository.git.with_env(**env)("commit-tree", "--no-gpg-sign", "-m", "Before the turn", "-p", parent, tree)


def _older_commits(repository: Repository, work: Work, head: str) -> list[str]:
    """Those that the commits made in this turn stand on, newest first."""
    listed = repository.git("rev-list", "--boundary", f"--max-age={work.began_at}", head, f"^{work.head}", "--")
    return [line[1:] for line in listed.split() if line.startswith("-")] if listed else [head]
