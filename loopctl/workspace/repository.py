"""The user's repository: where it is, what its refs and objects say, and what the user has done with a branch."""

import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from loopctl.errors import UsageError
from loopctl.workspace.git import Git, GitError, forget_inherited_repository

FALLBACK_NAME, FALLBACK_EMAIL = "loopctl", "loopctl@localhost"
REFLOG_MESSAGE = "loopctl"

# Git writes this variable into the reflog, which tells the commands of an agent or a check from the user's.
_INSIDE_RUN = "inside loopctl"
REFLOG_MARK = {"GIT_REFLOG_ACTION": _INSIDE_RUN}
_FILES_THAT_NAME_A_BRANCH = ("HEAD", "rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


@dataclass(frozen=True)
class Repository:
    root: Path
    common_dir: Path
    started_in: str = field(default="", compare=False)  # the folder in which the user stands, if it is not the root
    present: "Repository | None" = None  # the user's own, if `common_dir` holds only its past. See past.py
    has_fixed_packages: bool = False  # every tree gets those that the user has installed, whatever it declares

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        forget_inherited_repository()
        if not folder.is_dir():
            raise UsageError(f"There is no folder {folder}.", "Give -C the path of a git repository.")
        try:
            answer = Git(folder)("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
        except GitError as error:
            if "not a git repository" in error.stderr:
                cause = f"{folder.resolve()} is not in a git repository."
                raise UsageError(cause, "Run `git init` and commit, or name a repository with -C DIR.") from error
            if "must be run in a work tree" in error.stderr:
                cause = f"{folder.resolve()} is a bare repository or lies inside .git."
                raise UsageError(cause, "Run loopctl in a checkout, or name one with -C DIR.") from error
            raise
        root, _, common_dir = answer.partition("\n")
        if "\n" in common_dir:  # a path has a newline in it
            root = Git(folder)("rev-parse", "--show-toplevel")
            common_dir = answer.removeprefix(f"{root}\n")
        here = folder.resolve()
        return cls(Path(root), Path(common_dir), str(here.relative_to(root)) if Path(root) in here.parents else "")

    @cached_property
    def git(self) -> Git:
        return Git(self.root)

    @property
    def git_dir(self) -> Path:
        return own_git_dir(self.root)

    @property
    def state_dir(self) -> Path:
        return self.common_dir / "loopctl"

    def commit_of(self, revision: str) -> str | None:
        return self.git.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")

    def has_object(self, name: str) -> bool:
        return bool(self.git.maybe("cat-file", "-t", name))

    def require_head(self) -> str:
        if commit := self.commit_of("HEAD"):
            return commit
        raise UsageError("This repository has no commit yet.", "Make one: git add -A && git commit -m 'First commit'")

    def is_shallow(self) -> bool:
        return (self.common_dir / "shallow").exists()

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", "--verify", f"{commit}^{{tree}}")

    def current_branch(self) -> str | None:
        ref = self.git.maybe("symbolic-ref", "--quiet", "HEAD")
        return ref.removeprefix("refs/heads/") if ref else None

    def is_ancestor(self, ancestor: str, commit: str) -> bool:
        return self.git.maybe("merge-base", "--is-ancestor", ancestor, commit) is not None

    def refs(self, *prefixes: str) -> dict[str, str]:
        lines = self.git("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).splitlines()
        return {name: target for name, _, target in (line.rpartition(" ") for line in lines)}

    def set_refs(self, targets: Mapping[str, str | None]) -> None:
        """Move refs in one transaction. None deletes."""
        lines = [f"update {ref} {target}\n" if target else f"delete {ref}\n" for ref, target in targets.items()]
        self.git("update-ref", "-m", REFLOG_MESSAGE, "--stdin", stdin=os.fsencode("".join(lines)))

    def hold(self, ref: str, new_commit: str) -> None:
        """Set a private ref to a commit just made. Where git's plain files allow, that takes no call to git."""
        place, loose = self.common_dir / ref, self.common_dir / "objects" / new_commit[:2] / new_commit[2:]
        lock = place.with_name(f"{place.name}.lock")
        with suppress(OSError):
            if place.is_file() and loose.exists():
                with lock.open("x") as file:
                    file.write(f"{new_commit}\n")
                lock.replace(place)
                if loose.exists():
                    return
        self.set_refs({ref: new_commit})

    def move_branch(self, branch: str, target: str | None, *, expected: str | None) -> bool:
        """Move it only if it is at `expected`, and say whether it was. None is a branch that does not exist."""
        ref = f"refs/heads/{branch}"
        change = ("--create-reflog", ref, target) if target else ("-d", ref)
        try:
            self.git("update-ref", "-m", REFLOG_MESSAGE, *change, expected or "")
        except GitError:
            if self.refs(ref).get(ref) == expected:
                raise
            return False
        return True

    def reflog(self, ref: str, most: int = -1) -> list[tuple[str, str]]:
        """Each entry's commit and message, newest first."""
        log = self.git.maybe("log", "-g", f"--max-count={most}", "--no-show-signature", "--format=%H %gs", ref, "--")
        return [(commit, message) for commit, _, message in (line.partition(" ") for line in (log or "").splitlines())]

    def files_with_words(self, tree: str, words: Iterable[str]) -> set[str]:
        """Those that have any of them."""
        patterns = [part for word in words for part in ("-e", word)]
        found = self.git.maybe("grep", "-z", "-lwFI", "--no-color", *patterns, tree, "--") if patterns else ""
        return {name.partition(":")[2] for name in (found or "").split("\0") if name}

    def read_file(self, revision: str, path: str) -> bytes | None:
        try:
            return self.git.raw("cat-file", "blob", f"{revision}:{path}")
        except GitError:
            return None

    def changed_paths(self, *options: str) -> list[str]:
        """What is not committed. It takes no optional lock, so the user's own git commands never collide with it."""
        status = ("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "-uall", *options)
        return [record[3:] for record in self.git.records(*status)]

    def differing_paths(self, one: str, other: str) -> set[str]:
        return set(self.git.records("diff-tree", "-r", "-z", "--name-only", one, other))

    def unignored_files(self) -> list[str]:
        """Of the user's checkout, tracked or not."""
        return self.git.records("ls-files", "-z", "-co", "--exclude-standard")

    def files(self, revision: str) -> list[str]:
        return self.git.records("ls-tree", "-r", "-z", "--name-only", revision)

    @cached_property
    def identity(self) -> dict[str, str]:
        """Variables that give commits an author where git has none, as in CI."""
        strict = ("-c", "user.useConfigOnly=true", "var")
        missing = [who for who in ("AUTHOR", "COMMITTER") if not self.git.maybe(*strict, f"GIT_{who}_IDENT")]
        fallback = {"NAME": FALLBACK_NAME, "EMAIL": FALLBACK_EMAIL}
        return {f"GIT_{who}_{part}": value for who in missing for part, value in fallback.items()}

    @cached_property
    def signs_commits(self) -> bool:
        return self.git.maybe("config", "--type=bool", "commit.gpgsign") == "true"

    @cached_property
    def hooks_dir(self) -> Path:
        """A relative core.hooksPath is taken from the user's checkout, where an attempt cannot edit it."""
        entries = self.git.maybe("config", "-z", "--type=path", "--get-all", "core.hooksPath") or ""
        configured = entries.split("\0")[:-2]  # the last entry is the one that we pin
        return self.root / configured[-1] if configured else self.common_dir / "hooks"


def own_git_dir(checkout: Path) -> Path:
    entry = checkout / ".git"
    return entry if entry.is_dir() else checkout / os.fsdecode(entry.read_bytes()).removeprefix("gitdir:").strip()


def is_checked_out(repository: Repository, branch: str, besides: Path) -> bool:
    """In any checkout outside the folder `besides`. A branch that is being rebased or bisected counts."""
    common_dir, ref = repository.common_dir, f"refs/heads/{branch}"
    if (common_dir / "reftable").exists():
        place = repository.git("for-each-ref", "--format=%(worktreepath)", ref)
        if place and not Path(place).is_relative_to(besides):
            return True
    linked = (entry for entry in common_dir.glob("worktrees/*") if not entry.name.startswith(f"{besides.name}-"))
    for git_dir in (common_dir, *linked):
        for name in _FILES_THAT_NAME_A_BRANCH:
            with suppress(OSError):
                if os.fsdecode((git_dir / name).read_bytes()).strip() in (f"ref: {ref}", ref, branch):
                    return True
    return False


def is_moved_inside_run(repository: Repository, ref: str) -> bool:
    """Whether it was an agent or a check that last moved it."""
    return any(message.startswith(_INSIDE_RUN) for _, message in repository.reflog(ref, 1))


def is_moved_by_user(repository: Repository, branch: str, expected: Collection[str]) -> bool:
    """Whether the user has switched their checkout away from the branch, or moved it off the expected commits."""
    ref = f"refs/heads/{branch}"
    tip, _, current = (repository.git.maybe("rev-parse", "HEAD", "--symbolic-full-name", "HEAD") or "").partition("\n")
    if current != ref:
        if not is_moved_inside_run(repository, "HEAD"):
            return True
        tip = repository.commit_of(ref) or ""
    if tip in expected:
        return False
    for commit, message in repository.reflog(ref):
        if not message.startswith(_INSIDE_RUN):
            return commit not in expected and message != REFLOG_MESSAGE
    return True
