"""The user's repository as it was at one commit: a git folder that holds nothing later.

Its root stays the user's checkout, so that their dependencies, skills and ignored files are found as in any run.
"""

import os
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from loopctl.workspace.copied_config import LISTING, copied_config, quoted
from loopctl.workspace.files import remove
from loopctl.workspace.git import Git
from loopctl.workspace.repository import Repository

_MOST_COMMITS = 500
_BRANCH = "main"
_LEADS_ELSEWHERE = ("remote.", "branch.", "extensions.partialclone")


@dataclass(frozen=True)
class Past(Repository):
    sees_all: bool = False

    @cached_property
    def git(self) -> Git:
        git = Git(self.root).with_env(GIT_DIR=str(self.common_dir), GIT_WORK_TREE=str(self.root))
        if self.present and self.sees_all:
            return git.with_env(GIT_ALTERNATE_OBJECT_DIRECTORIES=quoted(str(self.present.common_dir / "objects")))
        return git

    @property
    def git_dir(self) -> Path:
        return self.common_dir

    @property
    def with_the_present(self) -> Repository:
        """For our own commands, which can then read the later commits too."""
        return replace(self, sees_all=True)


def past_in(folder: Path, present: Repository) -> Past:
    return Past(present.root, folder / "git", present=present, has_fixed_packages=True)


def create(past: Past, commit: str) -> None:
    present, git_dir = past.present, past.common_dir
    assert present
    remove(git_dir)
    for name in ("info", "objects/pack", "refs"):
        (git_dir / name).mkdir(parents=True)
    (git_dir / "HEAD").write_text(f"ref: refs/heads/{_BRANCH}\n")
    _copy_settings(present, past)
    commits = _copy_history(present, past, commit)
    listing = present.git("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)", "refs/tags")
    tags = {words[0]: words[-1] for words in map(str.split, listing.splitlines()) if words[-1] in commits}
    past.set_refs({f"refs/heads/{_BRANCH}": commit, **tags})
    past.git("read-tree", commit)


def _copy_settings(present: Repository, past: Past) -> None:
    every, direct = present.git.together(LISTING, (*LISTING, "--no-includes"))
    entries = (every[at : at + 3] for at in range(0, len(every), 3))
    kept = [part for entry in entries if not entry[2].startswith(_LEADS_ELSEWHERE) for part in entry]
    large_files = quoted(str(present.common_dir / "lfs"))
    ours = os.fsencode(f"[commit]\n\tgpgsign = false\n[lfs]\n\tstorage = {large_files}\n")
    (past.common_dir / "config").write_bytes(copied_config(kept, direct, present.root) + ours)
    for name in ("info/exclude", "info/attributes"):
        if (present.common_dir / name).is_file():
            shutil.copyfile(present.common_dir / name, past.common_dir / name)


def _copy_history(present: Repository, past: Past, commit: str) -> set[str]:
    """A partial clone's gaps stay gaps, and nothing is fetched for them."""
    lines = present.git("rev-list", "--parents", f"--max-count={_MOST_COMMITS}", commit).splitlines()
    parents = {words[0]: words[1:] for words in map(str.split, lines)}
    listing = ("rev-list", "--objects", "--no-walk", "--missing=allow-any", "--stdin")
    objects = present.git.raw(*listing, stdin="\n".join(parents).encode() + b"\n")
    pack = str(past.common_dir / "objects/pack/pack")
    past.with_the_present.git("pack-objects", "-q", "--window=0", pack, stdin=objects)
    cut = {name for name, its_parents in parents.items() if not parents.keys() >= set(its_parents)}
    cut |= parents.keys() & cut_off_commits(present)
    if cut:
        (past.common_dir / "shallow").write_text("".join(f"{name}\n" for name in sorted(cut)))
    return set(parents)


def cut_off_commits(repository: Repository) -> list[str]:
    """Those of a shallow clone whose parents it lacks."""
    file = repository.common_dir / "shallow"
    return file.read_text().split() if file.is_file() else []
