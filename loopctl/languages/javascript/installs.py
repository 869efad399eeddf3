"""Install a Node project's packages, with the manager that its lock file or its package.json names."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopctl.languages.install import Destination, Install, document, folders_with, only, upwards, without
from loopctl.languages.javascript.toolchain import MANAGER_OF_LOCK
from loopctl.languages.toolchain import is_member, json_table, member_globs, pnpm_workspace, read_text, relative, table
from loopctl.spec.language_table import LanguageRow
from loopctl.workspace.trees import Tree, within

_LISTS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_KEYS = (*_LISTS, "overrides", "resolutions", "pnpm", "dependenciesMeta")
# Each keeps to its lock file as far as package.json agrees with it, and includes what development needs.
_ARGUMENTS = {
    "npm": "install --no-save --include=dev --no-audit --no-fund",
    "pnpm": "install --no-frozen-lockfile --prod=false --config.confirmModulesPurge=false",
    "yarn": "install --pure-lockfile --production=false --non-interactive",
    "bun": "install --no-save",
}
_BERRY_ARGUMENTS = "install --no-immutable"


@dataclass(frozen=True, kw_only=True)
class NodeInstall(Install):
    names: frozenset[str]

    def run(self, destination: Destination, sides: Sequence[Install | None]) -> dict[str, str]:
        _discard_false_record(destination.move.target / self.folder)
        super().run(destination, sides)
        named = {name for side in sides if isinstance(side, NodeInstall) for name in side.names}
        modules = Path(self.folder, "node_modules")
        _restore_unnamed(destination.move.source / modules, destination.move.target / modules, named)
        return {}


def installs(tree: Tree, row: LanguageRow) -> list[Install]:
    """One for each workspace, and for each package that belongs to none."""
    packages = {folder: document(tree, folder, "package.json") for folder in folders_with(tree, "package.json")}
    workspaces = {folder: member_globs(tree, folder, package) for folder, package in packages.items()}
    members: dict[str, dict[str, dict[str, Any]]] = {}
    for folder, package in packages.items():
        outer = (above for above in upwards(folder)[1:] if above in workspaces)
        holders = (above for above in outer if is_member(relative(folder, above), workspaces[above]))
        members.setdefault(next(holders, folder), {})[folder] = package
    return [_install(tree, row, folder, found) for folder, found in members.items() if folder in found]


def _install(tree: Tree, row: LanguageRow, folder: str, members: dict[str, dict[str, Any]]) -> NodeInstall:
    named, _, version = str(members[folder].get("packageManager", "")).partition("@")
    locks = [name for name in MANAGER_OF_LOCK if tree.has(within(folder, name))]
    settings = pnpm_workspace(tree, folder)
    manager = named
    if manager not in _ARGUMENTS:
        candidates = [MANAGER_OF_LOCK[lock] for lock in locks] or ["pnpm" if settings else "npm"]
        manager = next(filter(shutil.which, candidates), candidates[0])
    declared: dict[str, object] = {lock: _locked(tree, folder, lock) for lock in locks}
    declared |= {"pnpm-workspace.yaml": settings}
    for member, package in members.items():
        declared[member] = only(_KEYS if member == folder else (*_KEYS, "name"), package)  # a member gets a link
    return NodeInstall(
        folder=folder,
        declared=only(declared, declared),
        command=_command(tree, folder, manager, version.partition("+")[0]),
        programs=f"{row.programs}|{row.tools}|npx|{'|'.join(_ARGUMENTS)}",
        into=tuple(within(member, path) for member in members for path in row.dependencies.installed["package.json"]),
        lock_file=next(lock for lock, its_manager in MANAGER_OF_LOCK.items() if its_manager == manager),
        names=frozenset(name for package in members.values() for name in (*_needs(package), str(package.get("name")))),
    )


def _command(tree: Tree, folder: str, manager: str, version: str) -> str:
    package, arguments = manager, _ARGUMENTS[manager]
    lock = tree.text(within(folder, "yarn.lock"))
    has_berrys_files = tree.has(within(folder, ".yarnrc.yml")) or "__metadata:" in lock
    if manager == "yarn" and (has_berrys_files or not re.match(r"1\.|$", version)):
        package, arguments = "@yarnpkg/cli-dist", _BERRY_ARGUMENTS
    if manager == "npm" or shutil.which(manager):
        return f"{manager} {arguments}"
    if re.fullmatch(r"[\w.-]+", version):
        package += f"@{version}"
    return f"npx --yes --package {package} {manager} {arguments}"


def _locked(tree: Tree, folder: str, lock: str) -> object:
    """Without the versions of the project's own packages, which only npm writes down."""
    if MANAGER_OF_LOCK[lock] != "npm":
        return (tree.read(within(folder, lock)) or b"").splitlines()
    content = document(tree, folder, lock)
    packages = table(content, "packages")
    if not packages:
        return without("version", content)
    return {path: entry for path, entry in packages.items() if "node_modules" in path.split("/")}


def _needs(package: dict[str, Any], lists: Iterable[str] = _LISTS) -> list[str]:
    return [name for key in lists for name in table(package, key)]


def _read_json(file: Path) -> dict[str, Any]:
    return json_table(read_text(file))


def _discard_false_record(project: Path) -> None:
    """npm trusts its record of what is installed, which `--package-lock-only` rewrites without installing."""
    record = project / "node_modules" / ".package-lock.json"
    for path, entry in table(_read_json(record), "packages").items():
        version = table(entry).get("version")
        if version and version != _read_json(project / path / "package.json").get("version"):
            record.unlink()
            return


def _restore_unnamed(original: Path, modules: Path, named: set[str]) -> None:
    """Installers delete the packages that no manifest names, such as a tool from `npm install --no-save`."""
    packages = {folder.relative_to(original).as_posix(): _installed_needs(folder) for folder in _packages_in(original)}
    unnamed = packages.keys() - _with_their_needs(named, packages)
    for name in _with_their_needs(unnamed, packages):
        if (original / name).is_symlink() or (modules / name).exists():  # a link leads to the user's own files
            continue
        shutil.copytree(original / name, modules / name, symlinks=True)
        for program in original.glob(".bin/*"):
            place = modules / ".bin" / program.name
            if program.is_symlink() and program.readlink().is_relative_to(f"../{name}") and not place.is_symlink():
                place.parent.mkdir(exist_ok=True)
                place.symlink_to(program.readlink())


def _installed_needs(folder: Path) -> list[str]:
    """Of a package, and of those nested in it."""
    package = _read_json(folder / "package.json")
    nested = _packages_in(folder / "node_modules") if not folder.is_symlink() else []
    own = _needs(package, (key for key in _LISTS if key != "devDependencies"))
    return [*own, *(name for inner in nested for name in _installed_needs(inner))]


def _packages_in(modules: Path) -> list[Path]:
    return [folder for folder in (*modules.glob("[!.@]*"), *modules.glob("@*/*")) if folder.is_dir()]


def _with_their_needs(names: Iterable[str], needs: dict[str, list[str]]) -> set[str]:
    found: set[str] = set()
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name in needs and name not in found:
            found.add(name)
            waiting += needs[name]
    return found
