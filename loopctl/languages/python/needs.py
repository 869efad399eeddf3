"""What `init` must have installed for a Python project's tests, chosen from the lists that it declares."""

import re
from dataclasses import dataclass, field

from loopctl.languages.python.requirements import COMPUTED, Source, parsed, read_for_pip
from loopctl.languages.toolchain import Sources, read_ini, read_text, read_toml, table

_COMPILES = re.compile(
    r"ext[_-]modules|cffi_modules|cythonize|rust_extensions|maturin|scikit[_-]build|mesonpy|setuptools[_-]rust"
)


@dataclass
class Needs:
    is_package: bool
    is_compiled: bool
    extra: str | None = None
    group: str | None = None
    files: list[str] = field(default_factory=list)
    loose: list[str] = field(default_factory=list)  # requirements that pip must be told one by one
    names: set[str] = field(default_factory=set)  # of all that is needed on every platform
    dev_names: set[str] = field(default_factory=set)  # what uv and Poetry install unasked


def read_needs(sources: Sources, path: str) -> Needs:
    folder, project = sources.root / path, read_for_pip(sources, path)
    pyproject = read_toml(folder / "pyproject.toml")
    recipe = [read_text(folder / "setup.py"), pyproject.get("build-system"), table(pyproject, "tool", "setuptools")]
    needs = Needs(
        is_package=bool({"project", "build-system"} & set(pyproject)) or (folder / "setup.py").is_file(),
        is_compiled=bool(_COMPILES.search(str(recipe))),
    )
    chosen = [*project.always_needed, *project.for_tests[:1]]
    for source in chosen:
        if source.kind == "file":
            needs.files.append(source.name)
        elif source.kind == "extra":
            needs.extra = source.name
        elif source.kind == "group":
            needs.group, needs.loose = source.name, project.lists[source]
    if not project.for_tests:
        lines = table(read_ini(folder / "tox.ini"), "testenv").get("deps", "").splitlines()
        needs.loose = [line.strip() for line in lines if parsed([line]) and not re.search("[{#]", line)]
    needs.names = _names([*project.lines_of(chosen), *needs.loose])
    groups = table(pyproject, "tool", "uv").get("default-groups", ["dev"])
    if isinstance(groups, list):
        unasked = [Source("group", str(name)) for name in groups]
    else:  # "all"
        unasked = [source for source in project.lists if source.kind == "group"]
    needs.dev_names = _names(project.lines_of(unasked))
    return needs


def _names(lines: list[str]) -> set[str]:
    """No environment has a package called COMPUTED, so pip is then asked."""
    return {it.name for it in parsed(lines) if not it.marker} | {COMPUTED}.intersection(lines)
