"""Put the checks' checkout away for a later command, and take it up again where a new one would be no different.

What stays is what the checkout was given (copies, installs, environments), and the caches in `_CACHES`. All else that
checks have written goes.
"""

import re
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from loopctl.checkouts.installs import Declarations
from loopctl.checkouts.prepared import Outfit, PreparedCheckout, names_of
from loopctl.checkouts.provision import neighbours
from loopctl.checkouts.site import Site
from loopctl.workspace.change import Change, FileChange
from loopctl.workspace.checkout import Checkout
from loopctl.workspace.copying import SpareCopies
from loopctl.workspace.dependencies import CACHES, has_changed, is_manifest, watch, watch_list, watched
from loopctl.workspace.files import Signature, is_folder, remove
from loopctl.workspace.files_read import could_notice
from loopctl.workspace.git import GitError
from loopctl.workspace.worktree import Worktree

_LIFE_SECONDS = 24 * 3600  # an install that pins no versions goes out of date
# Each with the files whose edits its tool is sure to notice. After any other change it starts empty.
_CACHES = {"target": (".rs", ".md"), "cargo_target_dir": (".rs", ".md"), ".mypy_cache": (".py", ".pyi", ".md")}
# Any other setup may do something outside the checkout, such as to reset a database.
_INSTALLER = re.compile(
    r"(\S*/)?(cd|yarn(?=$| -)|uv (sync|venv)|python3? -m venv|cargo fetch|go mod download"
    r"|(npm|pnpm|yarn|bun|poetry|pipenv|composer|(python3? -m |uv )?pip3?) (install|ci|i))( [^$`|&<>]*)?"
)


class Parked(msgspec.Struct):
    environment: str = ""
    copied_from: str = ""
    copies: list[str] = []  # of the user's dependencies. They serve a new checkout too
    given_ns: int = 0  # what it was given must not have changed since
    outfit: Outfit | None = None
    base: str = ""
    tree: str = ""
    caches: dict[str, list[str]] = {}  # by path in the parking place: the trees that it was filled for
    bytecode: dict[str, Signature] = {}


class Parking:
    def __init__(self, place: Path, parked: Parked, environment: str, copied_from: str) -> None:
        """The two are digests: of all that lies outside a checkout, and of the user's dependencies."""
        self.parked = parked
        self.was_taken_up = False
        self._place = place
        self._environment = environment
        self._copied_from = copied_from
        self._trees: set[str] = set()  # that checks have run on
        self._old_caches: dict[Path, list[str]] = {}  # each with the trees that it was filled for

    def take_up(
        self, worktree: Worktree, site: Site, declarations: Declarations, commit: str, tree: str
    ) -> Outfit | None:
        """Make `worktree` hold `tree`. Returns what it has been given already, if it is the parked one."""
        parked, self.parked = self.parked, Parked()
        self.was_taken_up = False
        with suppress(GitError, OSError):  # `git gc` may have deleted its trees
            if outfit := self._fitting_outfit(parked, site, declarations, tree):
                self._reopen(parked, outfit, worktree)
                worktree.switch(tree)
                worktree.point_head_at(commit)
                self.was_taken_up = True
                return outfit
        remove(_parts(worktree)["side"])
        worktree.create(commit, tree)
        copies = parked.copies if parked.copied_from == self._copied_from else []
        SpareCopies(self._place / "root", copies, parked.given_ns).bring_back(worktree.root)
        remove(self._place)
        return None

    def before_checks(self, worktree: Checkout) -> None:
        self._trees.add(worktree.tree)
        for cache, trees in list(self._old_caches.items()):
            changes = [file for it in trees for file in Change(worktree.repository, it, worktree.tree).files]
            # What was built from a file that is gone would stay.
            if any(file.is_deleted or not file.path.endswith(_CACHES[cache.name]) for file in changes):
                remove(cache)
                del self._old_caches[cache]

    def put_away(self, prepared: PreparedCheckout) -> None:
        worktree, site, provisions = prepared.checkout, prepared.site, prepared.provisions
        assert isinstance(worktree, Worktree)
        outfit = prepared.outfit if _can_last(site) and not worktree.submodules else None
        worktree.drop_builds(lambda path: bool(outfit) and _is_cache(worktree.root / path))
        for path in prepared.side_dir.iterdir():
            if not (outfit and (_is_cache(path) or path.name in outfit.side_folders)):
                remove(path)
        caches = [f"root/{path}" for path in worktree.builds if _is_cache(worktree.root / path)]
        caches += [f"side/{path.name}" for path in prepared.side_dir.iterdir() if _is_cache(path)]
        copies = [path for path in provisions.pristine if path in provisions.installed]
        if not (outfit or copies):
            return
        given_ns = watch_list(worktree.root).stat().st_mtime_ns
        self._place.mkdir(parents=True, exist_ok=True)
        for name, path in _parts(worktree).items():
            path.rename(self._place / name)
        for cache in caches:
            remove(self._place / cache / "tmp")  # where Cargo's tests keep their files
        self.parked = Parked(
            self._environment,
            self._copied_from,
            copies,
            given_ns,
            outfit,
            site.base,
            worktree.tree,
            dict.fromkeys(caches, sorted(self._trees)),
            worktree.bytecode.kept,
        )

    def _fitting_outfit(self, parked: Parked, site: Site, declarations: Declarations, tree: str) -> Outfit | None:
        outfit, repository = parked.outfit, site.repository
        if not (outfit and parked.environment == self._environment and _can_last(site)):
            return None
        if outfit.was_read and not 0 <= time.time() - outfit.made_at < _LIFE_SECONDS:
            return None
        for file in Change(repository, outfit.tree, tree).files:
            if _shapes_a_checkout(file) or (outfit.was_read and could_notice(outfit.was_read, file)):
                return None
        due = [] if site.workspace.setup else declarations.due(site, tree)
        if names_of(due) != outfit.installs:
            return None
        if due and any(map(is_manifest, Change(repository, parked.base, site.base).paths)):
            return None
        for trees in parked.caches.values():
            repository.git("rev-list", "--no-walk", *trees, "--")  # which fails if one is gone
        return None if self._was_written_to(outfit, parked.given_ns, repository.root) else outfit

    def _was_written_to(self, outfit: Outfit, since_ns: int, users_root: Path) -> bool:
        root, side = self._place / "root", self._place / "side"
        given = [*(root / path for path in outfit.provided), *(side / name for name in outfit.side_folders)]
        # `has_changed` passes over the caches of packages. Anywhere else, a folder of such a name may hold anything.
        others = (root / path for path in outfit.provided if path not in outfit.provisions.installed)
        given += [it for path in others if is_folder(path) for it in path.rglob(".*") if it.name in CACHES]
        # No digest holds the originals of small copies, such as the `_version.py` of an editable install.
        given += [users_root / path for path in outfit.provisions.paths if path not in outfit.provisions.installed]
        return any(has_changed(str(path), since_ns) for path in given)

    def _reopen(self, parked: Parked, outfit: Outfit, worktree: Worktree) -> None:
        parts = _parts(worktree)
        for name, path in parts.items():
            (self._place / name).rename(path)
        for cache, trees in parked.caches.items():
            part, _, within = cache.partition("/")
            self._old_caches[parts[part] / within] = trees
        folders = watched(worktree.root)
        for path in (folder / name for folder in folders if is_folder(folder) for name in CACHES):
            if has_changed(str(path), parked.given_ns):
                remove(path)
        watch(worktree.root, folders)
        worktree.tree = parked.tree
        worktree.bytecode.kept = parked.bytecode
        worktree.provide(outfit.provided)
        worktree.sweep()
        worktree.drop_builds(lambda path: f"root/{path}" in parked.caches)


def _parts(worktree: Worktree) -> dict[str, Path]:
    side = worktree.index.with_suffix(".side")
    return {"root": worktree.root, "index": worktree.index, "watched": watch_list(worktree.root), "side": side}


def _can_last(site: Site) -> bool:
    workspace = site.workspace
    commands = filter(None, map(str.strip, re.split(r"&&|[;\n]", workspace.setup or "")))
    if workspace.teardown or site.brought_in or site.large_files or not all(map(_INSTALLER.fullmatch, commands)):
        return False
    return not neighbours(site.repository, site.base, site.spec)


def _shapes_a_checkout(file: FileChange) -> bool:
    return is_manifest(file.path) or file.path.endswith((".gitattributes", ".gitmodules", ".gitignore"))


def _is_cache(path: Path) -> bool:
    return path.name in _CACHES and not path.is_symlink() and (path / "CACHEDIR.TAG").is_file()
