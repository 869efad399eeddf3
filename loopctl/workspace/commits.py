"""Make commits from trees, without touching an index or a branch."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from loopctl.bundled import SCHEMA_COPY
from loopctl.errors import LoopError
from loopctl.system.shell import Shell
from loopctl.text import one_line
from loopctl.workspace.dependencies import EXCLUDE_CACHES, is_cache
from loopctl.workspace.files import Signature, signature
from loopctl.workspace.git import PINNED_ARGUMENTS, PINNED_VARIABLES, Git, despite_gc, limited_to, nul_separated
from loopctl.workspace.repository import Repository
from loopctl.workspace.scan import ignores_case, respelled_files

SIGNING_SECONDS = 15
_MOST_UNTRACKED_BYTES = 2_000_000
_STAND_IN = "loopctl left out a large untracked file:"


def commit_tree(repository: Repository, tree: str, parent: str | None, message: str, merges: Sequence[str] = ()) -> str:
    """An unsigned commit, for what is only kept to be had back."""
    git = repository.git.with_env(**repository.identity)
    return git("commit-tree", "--no-gpg-sign", *_parents(parent, merges), tree, stdin=message.encode(errors="replace"))


def _parents(first: str | None, more: Sequence[str]) -> list[str]:
    return [word for parent in (first, *more) if parent for word in ("-p", parent)]


def save_tree(repository: Repository, ref: str, tree: str, parent: str, message: str) -> None:
    despite_gc(lambda: repository.set_refs({ref: commit_tree(repository, tree, parent, message)}))


def commit_for_branch(repository: Repository, tree: str, parent: str, message: str, merges: Sequence[str] = ()) -> str:
    """A commit that is signed if the user's commits are."""
    if not repository.signs_commits:
        return commit_tree(repository, tree, parent, message, merges)
    shell = Shell(repository.root, {**os.environ, **PINNED_VARIABLES, **repository.identity})
    command = ["git", *PINNED_ARGUMENTS, "commit-tree", "-S", *_parents(parent, merges), "-m", message, tree]
    outcome = shell.run(command, timeout_seconds=SIGNING_SECONDS)
    if not outcome.ok:
        why = "the signer gave no answer, as when it waits for a passphrase" if outcome.timed_out else outcome.stderr
        raise LoopError(
            f"Commit signing failed: {one_line(why, 400)}.",
            "Check `user.signingkey`, unlock the key in gpg-agent or ssh-agent first, or turn signing off: "
            "`git config commit.gpgsign false`.",
        )
    return outcome.stdout.strip()


def uncommitted_paths(repository: Repository, besides: str | None) -> list[str]:
    theirs = (path for path in repository.changed_paths() if path != besides and Path(path).name != SCHEMA_COPY)
    return [path for path in theirs if not any(map(is_cache, path.split("/")))]


class WorkingTree(NamedTuple):
    tree: str
    large_files: tuple[str, ...]  # the paths at which the tree has a stand-in


def working_tree(repository: Repository, most_bytes: float = _MOST_UNTRACKED_BYTES) -> WorkingTree:
    """The user's files as they are now, untracked ones included. Their index is only read.

    Git would keep each version of a large untracked file for weeks, so a line that changes with it stands in for it.
    """
    root = repository.root
    with tempfile.TemporaryDirectory(prefix="loopctl-") as scratch:
        git = repository.git.with_env(GIT_INDEX_FILE=f"{scratch}/index")
        index = Path(repository.git("rev-parse", "--path-format=absolute", "--git-path", "index"))
        if index.exists():
            shutil.copy2(index, f"{scratch}/index")  # with its time, which git's test for a racy edit needs
        if ignores_case(git) and (new_names := respelled_files(git, root)):
            git("update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(new_names))
            git("update-index", "--add", "-z", "--stdin", stdin=nul_separated(new_names.values()))
        git("add", "-u")
        untracked = git.records("ls-files", "-z", "-o", "--exclude-standard", *EXCLUDE_CACHES)
        new = {path: found for path in untracked if not path.endswith("/") and (found := signature(root / path))}
        large = {path: (inode, size, changed) for path, (inode, size, changed) in new.items() if size > most_bytes}
        git("update-index", "--add", "-z", "--stdin", stdin=nul_separated(it for it in new if it not in large))
        if large:
            _stage_stand_ins(git, large, Path(scratch))
        return WorkingTree(git("write-tree"), tuple(large))


def _stage_stand_ins(git: Git, signatures: Mapping[str, Signature], scratch: Path) -> None:
    drafts = [scratch / str(number) for number in range(len(signatures))]
    for draft, found in zip(drafts, signatures.values(), strict=True):
        draft.write_text(f"{_STAND_IN} {hashlib.sha256(repr(found).encode()).hexdigest()}\n")
    blobs = git("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=b"\n".join(map(bytes, drafts))).split()
    entries = (f"100644 {blob}\t{path}" for blob, path in zip(blobs, signatures, strict=True))
    git("update-index", "-z", "--index-info", stdin=nul_separated(entries))


def stand_ins(repository: Repository, tree: str, among: Collection[str]) -> list[str]:
    """Those of these paths at which `working_tree` left a large file out."""
    if not among:
        return []
    search = ("grep", "-lzaE", "--no-textconv", f"^{_STAND_IN} [0-9a-f]{{64}}$", tree, *limited_to(list(among)))
    found = (record.partition(":")[2] for record in (repository.git.maybe(*search) or "").split("\0"))
    return [path for path in found if path in among]


def tree_with_files(repository: Repository, tree: str, files: Mapping[str, bytes | None]) -> str:
    """`tree`, with these files written. None deletes."""
    if not files:
        return tree
    with tempfile.TemporaryDirectory(prefix="loopctl-") as scratch:
        git = repository.git.with_env(GIT_INDEX_FILE=f"{scratch}/index")
        git("read-tree", tree)
        for path, content in ((os.path.normpath(path), content) for path, content in files.items()):
            if content is None:
                git("update-index", "--force-remove", "--", path)
                continue
            new_mode = "100755" if content.startswith(b"#!") else "100644"
            mode = git("ls-tree", tree, "--", path).partition(" ")[0] or new_mode
            blob = git("hash-object", "-w", "--stdin", stdin=content)
            git("update-index", "--add", "--replace", "--cacheinfo", mode, blob, path)
        return git("write-tree")


def merged_file(repository: Repository, path: str, *, ours: str, base: str, theirs: str) -> bytes | None:
    """A three-way merge of one file of three commits. None if it conflicts, or one of them lacks the file."""
    with tempfile.TemporaryDirectory(prefix="loopctl-") as scratch:
        files = [Path(scratch, name) for name in ("ours", "base", "theirs")]
        for file, commit in zip(files, (ours, base, theirs), strict=True):
            if (content := repository.read_file(commit, path)) is None:
                return None
            file.write_bytes(content)
        return None if repository.git.maybe("merge-file", *map(str, files)) is None else files[0].read_bytes()
