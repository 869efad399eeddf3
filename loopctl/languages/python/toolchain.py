"""A Python project's commands, in the environment that its owner uses."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from loopctl.languages.invocations import Invocation
from loopctl.languages.python.commands import (
    TestRun,
    declared_guard,
    declared_steps,
    declared_tests,
    guessed_test,
    runs_a_suite,
)
from loopctl.languages.python.needs import Needs, read_needs
from loopctl.languages.toolchain import (
    Package,
    Toolchain,
    ToolCommand,
    missing,
    read_ini,
    read_text,
    read_toml,
    relative,
    table,
)
from loopctl.system.shell import Shell
from loopctl.workspace.dependencies import is_venv
from loopctl.workspace.trees import within

_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "tox.ini", "pytest.ini", "Pipfile")
_TEST_FILE = re.compile(
    r"(?!(docs?|examples?|scripts|vendor|third_party)/|\.)(.*/)?(test_[^/]*|[^/]*_test|tests)\.py"
    r"|test\.py|test[^/]*/(test[^/]*|conftest)\.py"
)
_NEAR_THE_TOP = re.compile(r"[^/]*|([^/]+/)?test[^/]*/.*")
_LINT_PROBLEM = r":\d+:\d+: "
_NAMES_ITS_FILES = re.compile(r"['\n](?:files|packages|modules)\b")
_LIST_INSTALLED = """
import json
from importlib.metadata import distributions
print(json.dumps({d.metadata["Name"] or "": d.read_text("direct_url.json") or "" for d in distributions()}))
"""


@dataclass(frozen=True)
class _Environment:
    python: str
    prefix: str = ""  # what stands before the name of a tool that it holds
    tools: Collection[str] = ()
    setup: str | None = None
    venv: str | None = None

    def launcher(self, tool: str) -> str | None:
        if tool in self.tools:
            return self.prefix + tool
        return tool if shutil.which(tool) else None


def survey_python(package: Package) -> Toolchain | None:
    folder = package.folder
    test_files = [file for file in package.files if _is_a_test_file(package, file)]
    has_tests, has_manage = bool(test_files), (folder / "manage.py").is_file()
    if not (_is_a_project(folder) or has_manage or any(map(_NEAR_THE_TOP.fullmatch, test_files))):
        return None
    # A folder with manage.py alone is installed by the project around it.
    home = next((path for path in package.outer_paths if _is_a_project(package.sources.root / path)), package.path)
    needs = read_needs(package.sources, home)
    settings = _pytest_settings(folder)
    steps = declared_steps(package)
    runs = declared_tests(package, steps, prefers_pytest=bool(settings))
    expects_tests = has_tests or (has_manage and not package.path) or (settings and _may_collect(package))
    if expects_tests and not runs_a_suite(package, runs):
        uses_pytest = "pytest-django" in needs.names | needs.dev_names or "DJANGO_SETTINGS_MODULE" in settings
        runs = [
            *(run for run in runs if "--doctest-modules" in run.words),
            guessed_test(package, settings, is_django=has_manage and not uses_pytest),
        ]
    runner = runs[0].runner if runs else "pytest"
    env = _managed("uv", package, needs, runner)
    if not needs.is_compiled:  # only a setup builds an extension in the worktree
        env = env or _venv(package, runner)
    env = env or _managed("poetry", package, needs, runner)  # its install is far slower than a copy of the venv
    if not env and has_tests and (task := _pixi_test(folder) or _hatch_test(folder)):
        lint = _lint(folder, _Environment("python"), steps)
        return Toolchain("Python", ToolCommand(task), lint, missing=missing(task.split()[0]))
    env = env or _on_path(package.sources.root / home, package.checkout / home, needs, runner)
    tests = [_test(package, env, run) for run in runs]
    return Toolchain(
        "Python",
        tests[0] if tests else None,
        _lint(folder, env, steps),
        _types(folder, env, steps),
        env.setup,
        missing=None if env.prefix or shutil.which(env.python) else env.python,
        installed=(env.venv,) if env.venv else (),
        more_tests=tuple(tests[1:]),
        setup_folder=home,
        launcher=env.python,
    )


def _is_a_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _MARKERS)


def _may_collect(package: Package) -> bool:
    """Settings alone call for pytest at the root, which may get its first tests, and above packages that have some."""
    for path in package.inner_paths:
        inner = replace(package, path=path)
        if _pytest_settings(inner.folder) or inner.running("pytest"):
            return False
    return not package.path or bool(package.inner_paths)


def _is_a_test_file(package: Package, file: str) -> bool:
    """Django gives each new app a tests.py with no test."""
    if not _TEST_FILE.fullmatch(file):
        return False
    return Path(file).name not in ("tests.py", "test.py") or "def test" in read_text(package.folder / file)


def _test(package: Package, env: _Environment, run: TestRun) -> ToolCommand:
    builds: tuple[str, ...] = ()
    folder = package.folder
    # With a manifest, no page that names a static file renders until the files are collected.
    settings = (*folder.glob("*/settings*.py"), *folder.glob("*/settings/*.py"))
    has_manifest = run.runner == "django" and any("ManifestStaticFilesStorage" in read_text(it) for it in settings)
    is_declared = run.declared and any("collectstatic" in step.words for step in run.declared.before)
    if (has_manifest or is_declared) and (folder / "manage.py").is_file():
        builds = (f"{env.python} manage.py collectstatic --noinput -v 0",)
    line = f"{env.python} {shlex.join(run.words)}"
    return ToolCommand(line, declared=run.declared, builds=builds, covers=run.covers, skips=run.skips)


def _managed(manager: str, package: Package, needs: Needs, runner: str) -> _Environment | None:
    """The lock file of a workspace lies above its members, and names them."""
    locks = {path: read_text(package.sources.root / path / f"{manager}.lock") for path in package.outer_paths}
    home = next((path for path, text in locks.items() if text), None)
    if home is None or not shutil.which(manager) or (runner and f'name = "{runner}"' not in locks[home].lower()):
        return None
    is_member = home != package.path and _is_a_project(package.folder)
    if is_member and f'"{relative(package.path, home)}"' not in locks[home]:
        return None
    install, extra, group = ("uv sync", "--extra", "--group") if manager == "uv" else ("poetry install", "-E", "--with")
    if is_member and manager == "uv":
        install += " --all-packages --inexact"  # the members share one environment
    if needs.extra:
        install += f" {extra} {needs.extra}"
    if needs.group and needs.group != "dev":
        install += f" {group} {needs.group}"
    return _Environment(f"{manager} run python", f"{manager} run ", needs.names | needs.dev_names, install)


def _venv(package: Package, runner: str) -> _Environment | None:
    program = {"pytest": "pytest", "django": "django-admin"}.get(runner, "python")
    for path in package.outer_paths:
        for place in (within(path, name) for name in (".venv", "venv", "env")):
            venv = package.sources.root / place
            if is_venv(venv) and (venv / "bin" / program).exists():
                name, tools = relative(place, package.path), {tool.name for tool in (venv / "bin").iterdir()}
                return _Environment(f"{name}/bin/python", f"{name}/bin/", tools, venv=name)
    return None


def _on_path(folder: Path, installed_from: Path, needs: Needs, runner: str) -> _Environment:
    python = "python" if shutil.which("python") else "python3"
    installed = _installed(python)
    is_editable = any(
        f'"file://{installed_from}"' in unquote(origin) and '"editable"' in origin for origin in installed.values()
    )
    must_be_installed = needs.is_package and (folder / "src").is_dir() and "pythonpath" not in _pytest_settings(folder)
    is_ready = (not runner or runner in installed) and (
        is_editable or (needs.names <= set(installed) and not must_be_installed)
    )
    if is_ready and not needs.is_compiled:
        return _Environment(python)
    return _Environment(python, tools=needs.names, setup=_pip_install(needs, runner))


def _pip_install(needs: Needs, runner: str) -> str:
    words = ["uv", "pip"] if shutil.which("uv") and not shutil.which("pip") else ["pip"]
    words += ["install", "-q"]
    if needs.is_package:
        words += ["-e", f".[{needs.extra}]" if needs.extra else "."]
    words += [word for file in needs.files for word in ("-r", file)]
    return shlex.join([*words, *needs.loose, *([] if not runner or runner in needs.names else [runner])])


def _installed(python: str) -> dict[str, str]:
    """Each distribution's name, with where it was installed from. Asked from / so as to import no project."""
    answer = Shell(Path(os.sep)).run([python, "-c", _LIST_INSTALLED], timeout_seconds=60)
    origins: dict[str, str] = json.loads(answer.stdout.splitlines()[-1]) if answer.ok else {}
    return {canonicalize_name(name): origin for name, origin in origins.items()}


def _pytest_settings(folder: Path) -> str:
    in_pyproject = table(read_toml(folder / "pyproject.toml"), "tool", "pytest")
    in_others = read_ini(folder / "setup.cfg").get("tool:pytest") or read_ini(folder / "tox.ini").get("pytest")
    own = f"pytest.ini {read_text(folder / 'pytest.ini')}" if (folder / "pytest.ini").is_file() else ""
    return f"{in_pyproject or ''}{in_others or ''}{own}"


def _settings(folder: Path, tool: str, *own_files: str) -> str | None:
    """The tool's settings as text, or None if the project does not use it."""
    found = [read_text(folder / name) for name in own_files if (folder / name).is_file()]
    shared = [table(read_toml(folder / "pyproject.toml"), "tool")]
    shared += [read_ini(folder / name) for name in ("setup.cfg", "tox.ini")]
    found += [str(sections[tool]) for sections in shared if tool in sections]
    return "\n".join(found) if found else None


def _lint(folder: Path, env: _Environment, steps: Sequence[Invocation]) -> ToolCommand | None:
    settings, declared = _settings(folder, "ruff", "ruff.toml", ".ruff.toml"), declared_guard(steps, "ruff", "check")
    if (declared or settings is not None) and (ruff := env.launcher("ruff")):
        no_fix = " --no-fix" if "fix" in (settings or "") else ""
        return _guard(f"{ruff} check{no_fix} --output-format concise", declared, _LINT_PROBLEM)
    declared = declared_guard(steps, "flake8")
    if (declared or _settings(folder, "flake8", ".flake8") is not None) and (flake8 := env.launcher("flake8")):
        return _guard(f"{flake8} --extend-exclude .venv,venv,env", declared, _LINT_PROBLEM)
    return None


def _types(folder: Path, env: _Environment, steps: Sequence[Invocation]) -> ToolCommand | None:
    settings, declared = _settings(folder, "mypy", "mypy.ini", ".mypy.ini"), declared_guard(steps, "mypy")
    if (declared or settings is not None) and (mypy := env.launcher("mypy")):
        if not (declared and declared.words) and not _NAMES_ITS_FILES.search(settings or ""):
            mypy += " src" if (folder / "src").is_dir() else " ."
        return _guard(mypy, declared, ": error: ")
    declared = declared_guard(steps, "pyright")
    is_used = declared or _settings(folder, "pyright", "pyrightconfig.json") is not None
    if is_used and (pyright := env.launcher("pyright")):
        return _guard(pyright, declared, " - error: ")
    return None


def _guard(start: str, declared: Invocation | None, count: str) -> ToolCommand:
    return ToolCommand(f"{start} {shlex.join(declared.words if declared else ())}".strip(), count, declared=declared)


def _pixi_test(folder: Path) -> str | None:
    """The `test` task, else pytest, in the first environment that has it."""
    pixi = read_toml(folder / "pixi.toml") or table(read_toml(folder / "pyproject.toml"), "tool", "pixi")
    if not pixi:
        return None
    places: list[tuple[str, dict[str, Any]]] = [("", pixi)]
    for name, environment in table(pixi, "environments").items():
        features = environment if isinstance(environment, list) else table(environment).get("features", [])
        places += [(f" -e {name}", table(pixi, "feature", str(feature))) for feature in features]
    for option, place in places:
        if task := next((name for name in ("test", "tests") if name in table(place, "tasks")), None):
            return f"pixi run{option} {task}"
    having = (option for option, place in places if "pytest" in (place.get("dependencies") or ()))
    named = (option for option, _ in places if option in (" -e test", " -e tests", " -e dev"))
    return f"pixi run{next(having, next(named, ''))} python -m pytest -q"


def _hatch_test(folder: Path) -> str | None:
    """Only where the project defines an environment: most that name Hatch merely build with it."""
    hatch = table(read_toml(folder / "pyproject.toml"), "tool", "hatch") | read_toml(folder / "hatch.toml")
    environments = table(hatch, "envs") if shutil.which("hatch") else {}
    if "hatch-test" in environments:
        return "hatch test"
    for name in (name for name in ("default", "test", "tests") if name in environments):
        prefix, environment = "" if name == "default" else f"{name}:", table(environments, name)
        if "test" in table(environment, "scripts"):
            return f"hatch run {prefix}test"
        if "pytest" in str([environment.get(key) for key in ("dependencies", "extra-dependencies")]):
            return f"hatch run {prefix}pytest -q"
    return None
