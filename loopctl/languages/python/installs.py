"""Install a Python project's requirements with pip, uv or Poetry, and remove those that only another tree has."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from loopctl.languages.install import Destination, Install, is_aside, is_new, upwards
from loopctl.languages.python.installed import Installed
from loopctl.languages.python.requirements import MAIN, Project, Source, parsed, read_projects
from loopctl.languages.toolchain import table
from loopctl.spec.language_table import LanguageRow
from loopctl.workspace.dependencies import is_venv
from loopctl.workspace.trees import Tree

_SHARE_OF_A_LIST_IN_USE = 0.75  # not all of it, as the user's packages may lag behind
_INSTALLERS = "setuptools|wheel|uv|poetry"


@dataclass(frozen=True, kw_only=True)
class PythonInstall(Install):
    project: Project
    projects: Sequence[Project]  # all of the tree
    tools: str  # a regular expression for the packages that are never removed, since the checks are made with them

    def fills(self, root: Path, path: str) -> bool:
        return path.rpartition("/")[0] in upwards(self.folder) and is_venv(root / path)

    def is_needed(self, users_root: Path, commands: str, sides: Sequence[Install | None]) -> bool:
        """It takes a look into the environment to know more."""
        return not is_aside(self.folder) or bool(_venvs_in(users_root / self.folder))

    def run(self, destination: Destination, sides: Sequence[Install | None]) -> dict[str, str]:
        versions = [side.project if isinstance(side, PythonInstall) else Project(self.folder) for side in sides]
        declared = [requirement for version in versions for requirement in version.requirements]
        own_names = {name for project in (*self.projects, *versions) for name in project.names}
        venvs = self._environments(destination)
        for venv in venvs:
            installed = Installed(venv, destination.shell)
            reached = installed.with_their_needs(declared, own_names)  # now, while the old versions can be read
            if venv == venvs[0]:
                is_own = venv.parent == destination.move.target / self.folder
                is_used = is_own or bool(reached) or is_new(sides) or self.is_used_by(destination.commands)
            else:
                is_used = any(_is_in_use(it.lines_of(it.always_needed), installed) for it in versions)
            if is_used:
                self._install(destination, venv, installed, versions)
                self._remove_left_over(destination, venv, reached, {it.name for it in declared}, own_names)
        return {}

    def _environments(self, destination: Destination) -> list[Path]:
        """The nearest in the checkout, and that of the Python on PATH unless the checks surely use the former."""
        root, commands = destination.move.target, destination.commands
        nearest = next(filter(None, (_venvs_in(root / folder) for folder in upwards(self.folder))), [])
        named = [venv for venv in nearest if f"{venv.name}/bin" in commands]
        if named or (nearest and re.search(r"\b(uv|poetry|pdm|pipenv) run\b", commands)):
            return named or nearest[:1]
        path = destination.shell.env.get("PATH")
        python = shutil.which("python3", path=path) or shutil.which("python", path=path)
        on_path = Path(python or os.sep).parent.parent
        if on_path in nearest:
            return [on_path]
        is_ours = is_venv(on_path) and (on_path == destination.own_dir or on_path.is_relative_to(root))
        return [*nearest[:1], on_path] if is_ours else nearest[:1]

    def _install(self, destination: Destination, venv: Path, installed: Installed, versions: list[Project]) -> None:
        project = self.project
        chosen = [*project.always_needed, *project.for_tests]
        for source in project.lists:  # and whatever else the user works with
            if source not in chosen and any(_is_in_use(it.lists.get(source, []), installed) for it in versions):
                chosen.append(source)
        changed = [source for source in chosen if any(it.lists.get(source) != project.lists[source] for it in versions)]
        if not changed and all((it.locked, it.settings) == (project.locked, project.settings) for it in versions):
            return
        files = [source for source in chosen if source.kind == "file"]
        lists = [source for source in chosen if source.kind != "file"]
        pip = _pip(destination, venv, installed, "install")
        commands = []
        if project.manager != "pip" and shutil.which(project.manager, path=destination.shell.env.get("PATH")):
            commands.append(_managed_install(project.manager, lists, venv))
            files = [source for source in files if source in changed]  # the others may be old exports of the lock
        elif requirements := self._requirements(lists, installed):
            commands.append([*pip, *self._constraints(destination), *requirements])
        commands += [[*pip, "-r", source.name] for source in files]
        for command in commands:
            destination.run(shlex.join(command), self.folder, _aimed_at(venv, destination))

    def _requirements(self, sources: list[Source], installed: Installed) -> list[str]:
        """A project of the repository is never fetched by its name, which a stranger's package may have."""
        folders = {name: folder for it in self.projects if not is_aside(it.folder) for name, folder in it.names.items()}
        sources, found = list(sources), []
        for source in sources:  # it grows by the extras that the project asks of itself
            for line in self.project.lists.get(source, []):
                requirement = next(iter(parsed([line])), None)
                if requirement is None or requirement.name not in folders:
                    found.append(line)
                elif requirement.name in self.project.names:
                    sources += {Source("extra", extra) for extra in requirement.extras} - set(sources)
                elif requirement.name not in installed.packages:
                    found.append(f"--editable={os.path.relpath(folders[requirement.name] or '.', self.folder or '.')}")
        return list(dict.fromkeys(found))

    def _constraints(self, destination: Destination) -> list[str]:
        """Where the lock file's own tool is missing, pip keeps to its versions."""
        names = [package.get("name") for package in self.project.locked]
        pins = [
            f"{package.get('name')}=={package.get('version')}\n"
            for package in self.project.locked
            if names.count(package.get("name")) == 1 and table(package, "source").keys() <= {"registry"}
        ]
        if not pins:
            return []
        (destination.spare_dir / "locked.txt").write_text("".join(pins), encoding="utf-8")
        return ["-c", str(destination.spare_dir / "locked.txt")]

    def _remove_left_over(
        self, destination: Destination, venv: Path, reached: set[str], declared: set[str], own_names: set[str]
    ) -> None:
        """Of the packages that are here for the sake of any side, those that neither this tree nor a tool needs."""
        root, installed = destination.move.target, Installed(venv, destination.shell)
        served = venv.parent if venv.is_relative_to(root) else root
        sharing = [it for it in self.projects if (root / it.folder).is_relative_to(served) and not is_aside(it.folder)]
        kept = [requirement for project in (self.project, *sharing) for requirement in project.requirements]
        kept += parsed(name for name in installed.packages if re.fullmatch(self.tools, name))
        reached = reached & installed.packages.keys()
        kept += parsed([*(installed.packages.keys() - reached), *filter(installed.is_asked_for, reached - declared)])
        left_over = reached - installed.with_their_needs(kept, own_names)
        if names := sorted(left_over & installed.own):
            command = [*_pip(destination, venv, installed, "uninstall"), *names]
            destination.run(shlex.join(command), self.folder, _aimed_at(venv, destination))
        installed.hide(left_over | installed.own, destination.spare_dir)


def installs(tree: Tree, row: LanguageRow) -> list[Install]:
    projects = read_projects(tree)
    return [
        PythonInstall(
            folder=project.folder,
            declared=list(filter(None, (project.lists, project.settings, project.locked))),
            command=project.manager,
            programs=f"{row.programs}|python3?",
            lock_file=f"{project.manager}.lock",
            project=project,
            projects=projects,
            tools=f"{row.tools}|{_INSTALLERS}",
        )
        for project in projects
    ]


def _venvs_in(folder: Path) -> list[Path]:
    return sorted(marker.parent for marker in folder.glob("*/pyvenv.cfg"))


def _is_in_use(lines: list[str], installed: Installed) -> bool:
    answers = [installed.satisfies(requirement) for requirement in parsed(lines) if not requirement.marker]
    return bool(answers) and sum(answers) >= _SHARE_OF_A_LIST_IN_USE * len(answers)


def _managed_install(manager: str, lists: list[Source], venv: Path) -> list[str]:
    """Neither removes what its lock file does not name."""
    if manager == "uv":
        command = ["uv", "sync", "--inexact", "--all-packages", "--python", str(venv / "bin" / "python")]
        options = {"extra": "--extra", "group": "--group"}
    else:
        command = ["poetry", "install", "--no-root", "--no-interaction"]
        options = {"extra": "--extras", "group": "--with"}
    return command + [f"{options[source.kind]}={source.name}" for source in lists if source != MAIN]


def _pip(destination: Destination, venv: Path, installed: Installed, action: str) -> list[str]:
    """An environment that uv made has no pip of its own."""
    python = str(venv / "bin" / "python")
    arguments = [action, "--yes"] if action == "uninstall" else [action]
    if "pip" in installed.packages:
        return ["python", "-m", "pip", *arguments]
    if shutil.which("uv", path=destination.shell.env.get("PATH")):
        return ["uv", "pip", action, "--python", python]
    return ["pip3", "--python", python, *arguments]


def _aimed_at(venv: Path, destination: Destination) -> dict[str, str]:
    """Poetry overlooks an environment while conda's base is active."""
    path = f"{venv / 'bin'}{os.pathsep}{destination.shell.env.get('PATH', '')}"
    env = {"PATH": path, "VIRTUAL_ENV": str(venv), "UV_PROJECT_ENVIRONMENT": str(venv), "CONDA_DEFAULT_ENV": ""}
    return env | {"PIP_USER": "0", "PIP_NO_INPUT": "1"}
