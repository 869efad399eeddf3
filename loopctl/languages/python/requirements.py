"""Every list of requirements that the Python projects of a tree declare, and what their lock files pin."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from loopctl.languages.install import code_lines, document, folders_with, only, tables, upwards, without
from loopctl.languages.python import outline
from loopctl.languages.toolchain import ini_tables, table
from loopctl.system.shell_walk import Files
from loopctl.workspace.trees import within

_FILE = re.compile(r"(^|/)([^/]*requirements[^/]*|requirements/[^/]+)\.txt$")
_INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[ =]*(\S+)")
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_UV_KEYS = ("sources", "index", "override-dependencies", "constraint-dependencies", "default-groups")


class Source(NamedTuple):
    """Where a list stands."""

    kind: Literal["main", "extra", "group", "file"]
    name: str = ""  # a file's is its path from the project's folder


MAIN = Source("main")
COMPUTED = "--editable=."  # stands for what only a build can tell, so pip is given the project itself
_ALWAYS = (MAIN, *(Source("file", f"{folder}requirements.txt") for folder in ("", "tests/", "test/")))
_FILE_FORMS = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")


def _lists_named(*names: str) -> list[Source]:
    sources = [Source("extra", name) for name in names] + [Source("group", name) for name in names]
    return sources + [Source("file", form.format(name)) for name in names for form in _FILE_FORMS]


_FOR_TESTS = _lists_named("test", "tests", "testing")
_FOR_DEVELOPMENT = _lists_named("dev", "develop", "development")


@dataclass
class Project:
    folder: str
    names: dict[str, str] = field(default_factory=dict)  # its own and its workspace members', each with its folder
    lists: dict[Source, list[str]] = field(default_factory=dict)
    settings: list[object] = field(default_factory=list)  # whatever else decides what is installed
    locked: list[dict[str, Any]] = field(default_factory=list)
    manager: Literal["pip", "uv", "poetry"] = "pip"

    def add(self, source: Source, lines: Iterable[str]) -> None:
        if lines := list(lines):
            self.lists[source] = sorted({*self.lists.get(source, ()), *lines})

    def lines_of(self, sources: Iterable[Source]) -> list[str]:
        return [line for source in sources for line in self.lists.get(source, [])]

    @property
    def always_needed(self) -> list[Source]:
        return [source for source in _ALWAYS if source in self.lists]

    @property
    def for_tests(self) -> list[Source]:
        """The narrowest lists that there are."""
        found = [source for source in _FOR_TESTS if source in self.lists]
        return found or [source for source in _FOR_DEVELOPMENT if source in self.lists]

    @property
    def requirements(self) -> list[Requirement]:
        """Of all its lists, and of its lock file."""
        return parsed([*self.lines_of(self.lists), *(str(package.get("name")) for package in self.locked)])


def parsed(lines: Iterable[str]) -> list[Requirement]:
    """Options and paths are left out."""
    found = []
    for line in lines:
        with suppress(InvalidRequirement):
            requirement = Requirement(line.partition(" --")[0].removesuffix("\\"))
            requirement.name = canonicalize_name(requirement.name)
            found.append(requirement)
    return found


def read_projects(tree: Files) -> list[Project]:
    """The root always is one. A uv workspace is one with all its members."""
    folders = {"", *folders_with(tree, "pyproject.toml", "setup.py", "setup.cfg", "Pipfile.lock")}
    listing = folders_with(tree, "requirements.txt")
    folders |= {folder for folder in listing if posixpath.basename(folder) not in ("test", "tests", "requirements")}
    projects: dict[str, Project] = {}
    members: dict[str, Project] = {}
    for folder in sorted(folders):
        project = members.get(folder) or projects.setdefault(folder, Project(folder))
        _read_manifests(tree, folder, project)
        _read_pipfile_lock(tree, folder, project)
        members |= dict.fromkeys(_read_lock(tree, folder, project), project)
    for path in filter(_FILE.search, tree.files):
        folder = next(above for above in upwards(posixpath.dirname(path)) if above in projects)
        projects[folder].add(Source("file", posixpath.relpath(path, folder or ".")), _file_lines(tree, path, set()))
    return list(projects.values())


def read_for_pip(tree: Files, folder: str) -> Project:
    """One project's manifests and its usual files of requirements, without any lock file."""
    project = Project(folder)
    _read_manifests(tree, folder, project)
    for source in (*_ALWAYS, *_FOR_TESTS, *_FOR_DEVELOPMENT):
        if source.kind == "file":
            project.add(source, _file_lines(tree, within(folder, source.name), set()))
    return project


def _read_manifests(tree: Files, folder: str, project: Project) -> None:
    _read_pyproject(tree, folder, project)
    _read_setup_cfg(tree, folder, project)
    _read_setup_py(tree, folder, project)


def _read_pyproject(tree: Files, folder: str, project: Project) -> None:
    content = document(tree, folder, "pyproject.toml")
    own, poetry, uv = table(content, "project"), table(content, "tool", "poetry"), table(content, "tool", "uv")
    if name := own.get("name") or poetry.get("name"):
        project.names[canonicalize_name(str(name))] = folder
    project.add(MAIN, _strings(own.get("dependencies")))
    for extra, lines in (table(own, "optional-dependencies") | table(poetry, "extras")).items():
        project.add(Source("extra", extra), _strings(lines))
    groups = table(content, "dependency-groups")
    for group in groups:
        project.add(Source("group", group), _group(groups, group, set()))
    project.add(Source("group", "dev"), _strings(uv.get("dev-dependencies")))

    dynamic = table(content, "tool", "setuptools", "dynamic")
    in_files = {Source("extra", extra): entry for extra, entry in table(dynamic, "optional-dependencies").items()}
    for source, entry in (in_files | {MAIN: dynamic.get("dependencies")}).items():
        for file in _strings(table(entry).get("file")):
            project.add(source, _file_lines(tree, within(folder, file), set()))

    by_poetry = {Source("group", name): table(group, "dependencies") for name, group in table(poetry, "group").items()}
    by_poetry[MAIN] = without("python", table(poetry, "dependencies"))
    by_poetry.setdefault(Source("group", "dev"), table(poetry, "dev-dependencies"))
    for source, entries in by_poetry.items():
        project.add(source, (name for name, entry in entries.items() if not table(entry).get("optional")))
    project.settings += filter(None, [*by_poetry.values(), poetry.get("source"), only(_UV_KEYS, uv)])
    if any(by_poetry.values()):
        project.manager = "poetry"
    elif "sources" in uv:
        project.manager = "uv"


def _group(groups: dict[str, Any], name: str, seen: set[str]) -> Iterator[str]:
    seen.add(name)
    yield from _strings(groups.get(name))
    for entry in tables(groups.get(name)):
        if (other := str(entry.get("include-group"))) not in seen:
            yield from _group(groups, other, seen)


def _read_setup_cfg(tree: Files, folder: str, project: Project) -> None:
    content = ini_tables(tree.text(within(folder, "setup.cfg")))
    if name := table(content, "metadata").get("name"):
        project.names[canonicalize_name(name)] = folder
    project.add(MAIN, _strings(table(content, "options").get("install_requires")))
    for extra, lines in table(content, "options.extras_require").items():
        project.add(Source("extra", extra), _strings(lines))


def _read_setup_py(tree: Files, folder: str, project: Project) -> None:
    """It is read and never run."""
    module = outline.parsed(tree.text(within(folder, "setup.py")))
    nodes = list(ast.walk(module)) if module else []
    assigned = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    for keyword in (node for node in nodes if isinstance(node, ast.keyword)):
        if keyword.arg not in ("name", "install_requires", "extras_require"):
            continue
        expression = assigned.get(ast.unparse(keyword.value), keyword.value)
        try:
            value = ast.literal_eval(expression)
        except (ValueError, TypeError):
            if keyword.arg != "name":
                used = [assigned.get(node.id) for node in ast.walk(expression) if isinstance(node, ast.Name)]
                project.settings += [ast.unparse(node) for node in (expression, *used) if node]
                project.add(MAIN, [COMPUTED])
            continue
        if keyword.arg == "name":
            project.names.setdefault(canonicalize_name(str(value)), folder)
        elif keyword.arg == "install_requires":
            project.add(MAIN, _strings(value))
        else:
            for extra, lines in table(value).items():
                project.add(Source("extra", extra), _strings(lines))


def _read_pipfile_lock(tree: Files, folder: str, project: Project) -> None:
    content = document(tree, folder, "Pipfile.lock")
    for source, key in ((MAIN, "default"), (Source("group", "dev"), "develop")):
        for name, entry in table(content, key).items():
            if version := table(entry).get("version"):
                project.add(source, [f"{name}{version}; {entry.get('markers', '')}".removesuffix("; ")])


def _read_lock(tree: Files, folder: str, project: Project) -> list[str]:
    """Returns the folders of the workspace's members. Their versions, like the project's own, decide nothing."""
    lock = next((name for name in _LOCKS if tree.has(within(folder, name))), None)
    if lock is None:
        return []
    if lock != "pdm.lock":
        project.manager = "uv" if lock == "uv.lock" else "poetry"
    content, members = document(tree, folder, lock), []
    project.settings += only(["dependencies"], content).values()
    for package in tables(content.get("package")):
        if path := table(package, "source").get("editable") or table(package, "source").get("virtual"):
            if package.get("name") in _strings(table(content, "manifest").get("members")):
                members.append(within(folder, str(path)))
        else:
            project.locked.append(only(("name", "version", "source"), package))
    return members


def _file_lines(tree: Files, path: str, seen: set[str]) -> Iterator[str]:
    """With those of the files that it includes. A constraint is marked, as it asks for no package."""
    seen.add(path)
    for line in code_lines(tree.text(path)):
        include = _INCLUDE.fullmatch(line)
        included = within(posixpath.dirname(path), include[2]) if include else ""
        if not include or not tree.has(included):
            yield line
        elif included not in seen:
            mark = "" if include[1] in ("-r", "--requirement") else "-c "
            yield from (mark + inner for inner in _file_lines(tree, included, seen))


def _strings(value: object) -> list[str]:
    if isinstance(value, str):
        return code_lines(value)
    return [entry.strip() for entry in value if isinstance(entry, str)] if isinstance(value, list | tuple) else []
