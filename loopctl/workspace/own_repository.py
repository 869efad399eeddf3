"""A checkout with a `.git` of its own, which borrows the user's objects and shares nothing that changes in it.

That `.git` is for agents, checks and hooks. Our own commands use the user's git folder, so they run nothing that was
written there. We write it as plain files, and never through a link.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from loopctl.workspace.change import SUBMODULE_MODE
from loopctl.workspace.checkout import Checkout, RefNamer
from loopctl.workspace.copied_config import LISTING, copied_config, quoted
from loopctl.workspace.files import is_folder, make_room, parents, remove, unlock
from loopctl.workspace.git import Git
from loopctl.workspace.repository import Repository
from loopctl.workspace.scan import Scan

_COPIED_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace")
_REF_LISTING = ("for-each-ref", "--format=%(objectname) %(refname) %(symref)%00", *_COPIED_REFS)
_COPIED_FILES = ("info/exclude", "info/attributes", "info/grafts")
_ALTERNATES = "objects/info/alternates"
_OPERATION_FILES = {"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply", "sequencer"}
_LEFTOVERS = {*_OPERATION_FILES, "index.lock", "HEAD.lock", "commondir"}


class OwnRepository(Checkout):
    def __init__(self, repository: Repository, root: Path, git_dir: Path, index: Path, ref: RefNamer | None) -> None:
        super().__init__(repository, root, git_dir, index, ref)
        self.submodules: dict[str, OwnRepository] = {}  # by path
        self._head = ""
        self._config = b""
        self._packs_seen_ns = 0

    def check_out(self, commit: str, tree: str) -> None:
        self.root.mkdir(exist_ok=True)
        self.git("-c", "checkout.workers=0", "read-tree", "--reset", "-u", tree)
        self.tree = tree
        self.point_head_at(commit)

    def switch(self, tree: str) -> None:
        is_other = tree != self.tree
        super().switch(tree)
        if is_other:
            for path, commit in self._submodule_commits().items():
                if commit != self.submodules[path]._head or not (self.root / path / ".git").exists():
                    self._reset_submodules({path: commit})

    def point_head_at(self, commit: str) -> None:
        """It also undoes changes to the config and the index. Refs and objects that were added stay."""
        self._head = commit
        self.mend()
        for name in _LEFTOVERS.intersection(entry.name for entry in os.scandir(self.root / ".git")):
            remove(self.root / ".git" / name)
        if self._packs_seen_ns != self._packs_changed_ns():  # `git gc` may have deleted what our copies name
            self._write_refs(self.git.records(*_REF_LISTING))
        self._write("HEAD", f"{commit}\n".encode())
        self._write("config", self._config)
        shutil.copy2(self.index, make_room(self.root, ".git/index"))  # through a hard link, ours could be written to

    def mend(self) -> None:
        """An agent may have deleted or replaced `.git`, or the whole folder."""
        self.root.mkdir(exist_ok=True)
        unlock(self.root)
        unlock(self.root / ".git")
        objects = str(self.repository.common_dir / "objects")
        alternates = os.fsencode(quoted(objects) if "\n" in objects else objects) + b"\n"  # other tools know no quotes
        is_there = is_folder(self.root / ".git") and is_folder(self.root / ".git/refs")
        if self._config and is_there and self._read(_ALTERNATES) == alternates:
            return
        refs, every, direct = self.git.together(_REF_LISTING, LISTING, (*LISTING, "--no-includes"))
        self._config = copied_config(every, direct, self.repository.root)
        remove(self.root / ".git")
        for name in ("hooks", "info", "objects/pack", "refs/heads", "refs/tags"):
            (self.root / ".git" / name).mkdir(parents=True)
        self._write_refs(refs)
        self._copy_files()
        self._write(_ALTERNATES, alternates)

    @contextmanager
    def on_branch(self, branch: str) -> Iterator[None]:
        """For programs that expect a person's checkout. Inside, the tree is staged on `branch`."""
        self.point_head_at(self._head)
        self._write(f"refs/heads/{branch}", f"{self._head}\n".encode())
        self._write("HEAD", os.fsencode(f"ref: refs/heads/{branch}\n"))
        try:
            yield
        finally:
            self.point_head_at(self._head)
            make_room(self.root, f".git/refs/heads/{branch}")

    def head_commits(self) -> tuple[str | None, list[str]]:
        head = os.fsdecode(self._read("HEAD")).strip()
        if (ref := head.removeprefix("ref: ")) != head:
            packed = (line.partition(" ") for line in os.fsdecode(self._read("packed-refs")).splitlines())
            head = os.fsdecode(self._read(ref)).strip() or next((it for it, _, name in packed if name == ref), "")
        merging = re.findall(r"(?m)^[0-9a-f]{40,64}$", os.fsdecode(self._read("MERGE_HEAD")))
        return head if re.fullmatch(r"[0-9a-f]{40,64}", head) else None, merging

    @property
    def history(self) -> Git:
        reading = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": ".git/objects"}
        return Git(self.root, {**self.git.env, **reading}, ("core.commitGraph=false",))

    def _scan(self) -> Scan:
        """Git would look into a submodule under that one's config, so each is scanned as a checkout of ours."""
        scan = super()._scan()
        for path, commit in self._submodule_commits().items():
            if path not in scan.deleted and self.submodules[path]._is_disturbed():
                scan.submodules[path] = commit
        return scan

    def _is_disturbed(self) -> bool:
        self.unlock()
        scan = self._scan()
        return bool(scan.tracked or scan.submodules or self._unignored(scan.untracked))

    def _submodule_commits(self) -> dict[str, str]:
        """Of those that the tree still has, and that no link has taken the place of."""
        paths = [path for path in self.submodules if all(is_folder(self.root / it) for it in (path, *parents(path)))]
        records = self.git.records("ls-files", "-sz", "--", *paths) if paths else []
        entries = (record.partition("\t") for record in records if record.startswith(SUBMODULE_MODE))
        return {path: header.split()[1] for header, _, path in entries if path in paths}

    def _reset_submodules(self, submodules: Mapping[str, str]) -> None:
        for path, commit in submodules.items():
            if inside := self.submodules.get(path):
                inside.sweep()
                inside.switch(inside.git("rev-parse", f"{commit}^{{tree}}"))
                inside.point_head_at(commit)
            else:
                make_room(self.root, path).mkdir()

    def _write_refs(self, records: list[str]) -> None:
        self._packs_seen_ns = self._packs_changed_ns()
        packed = []
        for record in records:
            target, name, symbolic = record.lstrip("\n").split(" ")
            if symbolic:
                self._write(name, os.fsencode(f"ref: {symbolic}\n"))
            else:
                packed.append(f"{target} {name}\n")
        self._write("packed-refs", os.fsencode("".join(packed)))

    def _packs_changed_ns(self) -> int:
        with suppress(OSError):
            return (self.repository.common_dir / "objects/pack").stat().st_mtime_ns
        return 0

    def _copy_files(self) -> None:
        ours = self.root / ".git"
        for name in (*_COPIED_FILES, "shallow"):
            with suppress(OSError):
                shutil.copyfile(self.repository.common_dir / name, ours / name)
        # git-crypt and its kin keep their keys in each checkout's own git folder.
        for keys in (*self.git_dir.glob("*crypt*"), *self.repository.common_dir.glob("*crypt*")):
            if keys.is_dir() and not (ours / keys.name).exists():
                shutil.copytree(keys, ours / keys.name)

    def _read(self, name: str) -> bytes:
        place = self.root / ".git" / name
        with suppress(OSError, ValueError):
            if place.is_file() and not place.is_symlink():
                return place.read_bytes()
        return b""

    def _write(self, name: str, content: bytes) -> None:
        if not content or self._read(name) != content:
            make_room(self.root, f".git/{name}").write_bytes(content)
