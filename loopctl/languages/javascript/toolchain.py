"""A Node project's commands, from the scripts of its package.json, with the builds that they need."""

import json
import posixpath
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from loopctl.languages.invocations import NEEDS_MORE, Invocation
from loopctl.languages.toolchain import Package, Toolchain, ToolCommand, is_within, relative, table
from loopctl.languages.tracing import trace
from loopctl.spec.language_table import JS_SUFFIXES, runs_tests
from loopctl.system.shell_syntax import UNKNOWN
from loopctl.workspace.trees import within

MANAGER_OF_LOCK = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
}
_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_TYPE_ERRORS = (r"error TS\d+", (0, 1, 2))
_TEST_SCRIPTS = ("test", "test:unit", "test:ci", "test:run", "test-unit", "unit", "tests", "spec", "jest", "vitest")
_LINT_SCRIPTS = ("lint", "lint:check", "lint:js", "test:lint")
_TYPE_SCRIPTS = ("typecheck", "type-check", "check-types", "check:types", "test:types", "lint:types", "types")
_VARIANT = re.compile(r"(?i)cov|(^|[:-])ci\b|watch|debug|update|build|dist|prod")  # the same tests, run in another way
_LINTER = re.compile(r"eslint|oxlint|biome|prettier|xo|standard|stylelint|tslint|jshint")
_TEST_FILE = re.compile(r"[._-](test|spec)\.\w+$|(^|/)(__tests__|tests?|spec)/|(^|/)test\.\w+$")
_WAITS_OUTSIDE_CI = re.compile(r"\b(react-scripts|craco|react-app-rewired) test|\bvitest(?!.*\brun\b|.*watch.false)")
_WAITS_OR_WRITES = re.compile(r"--watch(All)?|watch|dev|-w|--ui|-u|--update(Snapshot)?")
_BUILDS_BY_ITSELF = ("turbo", "nx")
_READS_A_BUILD = re.compile(r"""(?:from|require\(|import\()\s*['"](\.[./]*/(?:dist|build|lib|out))\b""")


def survey_node(package: Package) -> Toolchain | None:
    if not (manifest := package.sources.package_json(package.path)):
        return None
    node = _Node(package, manifest)
    tests = node.tests()
    workspace = [node.home, *package.sources.members(node.home)]
    installed = (relative(within(path, "node_modules"), package.path) for path in workspace)
    return Toolchain(
        "Node",
        test=tests[0] if tests else None,
        more_tests=tuple(tests[1:]),
        lint=node.lint(),
        types=node.types(),
        setup=None if node.is_installed else node.install,
        setup_folder=node.home,
        launcher=node.manager,
        missing=None if shutil.which(program := node.manager.split()[0]) else program,
        installed=tuple(path for path in installed if (package.folder / path).is_dir()),
    )


def _needs(manifest: dict[str, Any]) -> list[str]:
    return [*table(manifest, "dependencies"), *table(manifest, "devDependencies")]


def _workspace_of(package: Package, path: str) -> str:
    """The folder in which the package at `path` is installed."""
    return next((above for above in package.all_paths if path in package.sources.members(above)), path)


class _Node:
    def __init__(self, package: Package, manifest: dict[str, Any]) -> None:
        self._package, self._manifest, self._path = package, manifest, package.path
        self._sources = package.sources
        self._scripts = {name: line for name, line in table(manifest, "scripts").items() if isinstance(line, str)}
        self._traced: dict[str, list[Invocation]] = {}
        self._members = package.sources.members(package.path)
        self.home = _workspace_of(package, package.path)
        folder, top = package.sources.root / self.home, package.sources.package_json(self.home)
        self.manager, self.install = self._manager_and_install(top)
        needs_nothing = not (_needs(manifest) or _needs(top) or "workspaces" in top)
        self.is_installed = needs_nothing or (folder / "node_modules").is_dir() or (folder / ".pnp.cjs").is_file()

    def _manager_and_install(self, top: dict[str, Any]) -> tuple[str, str]:
        folder = self._sources.root / self.home
        locked = [manager for lock, manager in MANAGER_OF_LOCK.items() if (folder / lock).is_file()]
        if not locked:
            return "npm", "npm install --no-package-lock"
        # Another manager would ignore the lock file, and the scripts often call the project's own by name.
        manager = next(filter(shutil.which, locked), locked[0])
        if manager == "npm":
            return "npm", "npm ci"
        if manager == "yarn" and (folder / ".yarnrc.yml").is_file():  # a version that npm does not hold
            return "yarn", "yarn install --immutable"
        if not shutil.which(manager):
            major = re.match(rf"{manager}(@\d+)", str(top.get("packageManager")))
            manager = f"npx --yes {manager}{major[1] if major else ''}"
        return manager, f"{manager} install --frozen-lockfile"

    # Scripts

    def _steps(self, script: str) -> list[Invocation]:
        if script not in self._traced:
            self._traced[script] = trace(self._sources, self._path, shlex.join(["npm", "run", script]))
        return self._traced[script]

    def _is_usable(self, script: str) -> bool:
        steps = self._steps(script)
        if script not in self._scripts or any("no test specified" in it.line for it in steps):
            return False
        return all(step.is_fit_for_a_check and self._can_start(step) for step in steps)

    def _can_start(self, step: Invocation) -> bool:
        root = self._sources.root
        if step.program in (*_MANAGERS, "node") or not self.is_installed or (root / self.home / ".pnp.cjs").is_file():
            return True
        around = [step.folder, *(path for path in self._package.all_paths if is_within(step.folder, path))]
        folders = [root / path / "node_modules/.bin" for path in around]
        # After a wrapper, as in `c8 --reporter text mocha`, the first word may be an option's value.
        names = [word for word in step.words if re.fullmatch(r"\w[\w-]{,60}", word)]
        is_installed = any((folder / name).exists() for folder in folders for name in names)
        return is_installed or "/" in step.words[0] or step.can_start(root)

    def _run(self, script: str) -> str:
        if script == "test" and "bun" not in self.manager:
            return f"{self.manager} test"
        return f"{self.manager} run {shlex.quote(script)}"

    def _launched(self, line: str) -> str:
        launcher = "npx" if self.manager == "npm" else f"{self.manager} {'exec' if 'pnpm' in self.manager else 'run'}"
        return line if line.startswith((*_MANAGERS, "node ")) else f"{launcher} {line}"

    # Guards

    def lint(self) -> ToolCommand | None:
        return next((ToolCommand(self._run(name)) for name in _LINT_SCRIPTS if self._is_usable(name)), None)

    def types(self) -> ToolCommand | None:
        if name := next(filter(self._is_usable, _TYPE_SCRIPTS), None):
            run = self._run(name)
            return ToolCommand(run, *_TYPE_ERRORS) if "tsc" in self._scripts[name] else ToolCommand(run)
        settings = self._sources.text(within(self._path, "tsconfig.json"))
        has_settings = self._sources.has(within(self._path, "tsconfig.json"))
        # Plain tsc reads no file where the settings only refer to others, and misreads the packages of a workspace.
        is_for_others = re.search(r'"files"\s*:\s*\[\s*\]', settings) or self._members
        if "typescript" in _needs(self._manifest) and has_settings and not is_for_others:
            can_start = self._can_start(Invocation(self._path, ("tsc",)))
            return ToolCommand(self._launched("tsc --noEmit"), *_TYPE_ERRORS) if can_start else None
        return None

    # Tests

    @cached_property
    def _test_files(self) -> list[str]:
        files = (file for file in self._sources.under(self._path) if file.endswith(JS_SUFFIXES))
        return [file for file in files if _TEST_FILE.search(relative(file, self._path))]

    def tests(self) -> list[ToolCommand]:
        if self._path and not self._test_files:
            return []
        found: dict[str, ToolCommand] = {}
        seen: set[tuple[str, str]] = set()
        for script in self._test_scripts():
            runners = [step for step in self._steps(script) if _is_a_runner(step)]
            started = {(runner.folder, runner.line) for runner in runners}
            if found and (script in _TEST_SCRIPTS or _VARIANT.search(script) or started <= seen):
                continue
            for command in self._tests_of(script, runners):
                found[command.run] = command
                seen |= started
        return list(found.values()) or self._guessed()

    def _test_scripts(self) -> list[str]:
        """`test`, then those with which the CI starts a runner, and then the usual other names."""
        steps = (step for step in self._package.declared if _is_a_runner(step) and not step.has_services)
        declared = [name for step in steps for folder, name in step.scripts[:1] if folder == self._path]
        names = dict.fromkeys(["test", *declared, *_TEST_SCRIPTS])
        return [name for name in names if name in self._scripts and not NEEDS_MORE.search(name)]

    def _tests_of(self, script: str, runners: Sequence[Invocation]) -> Iterator[ToolCommand]:
        """The script, or those parts of it that only test."""
        does_something = any(step.program not in ("echo", "exit", "true") for step in self._steps(script))
        if not runners and does_something and self._is_usable(script):
            yield self._test(self._run(script), script, [])
        for runner in runners:
            if any(NEEDS_MORE.search(name) for _, name in runner.scripts):
                continue
            usable = [name for folder, name in runner.scripts if folder == self._path and self._is_usable(name)]
            if name := next(filter(self._only_tests, usable), usable[-1] if usable else None):
                own = [step for step in self._steps(name) if _is_a_runner(step)]
                yield self._test(self._going_on(name), name, own)
            elif runner.folder == self._path and UNKNOWN not in runner.line:
                plain = replace(runner, words=tuple(it for it in runner.words if not _WAITS_OR_WRITES.fullmatch(it)))
                if plain.is_fit_for_a_check and self._can_start(plain):
                    command = self._test(self._launched(shlex.join(plain.words)), None, [plain])
                    yield replace(command, declared=command.declared or replace(plain, before=()))

    def _only_tests(self, script: str) -> bool:
        steps = self._steps(script)
        needs_more = any(NEEDS_MORE.search(name) for step in steps for _, name in step.scripts)
        return not needs_more and not any(_LINTER.fullmatch(step.program) for step in steps)

    def _going_on(self, script: str) -> str:
        """One package that fails must not keep the others from being tested."""
        line = self._scripts[script]
        if re.fullmatch(r"turbo [^&|;]*", line) and not re.search(r" --( |continue)", line):
            return f"{self._run(script)}{' --' if self.manager == 'npm' else ''} --continue"
        is_recursive = re.fullmatch(r"pnpm(?=.* (-r|--recursive|--filter)\b)(?!.*bail) [^&|;$]*", line)
        if is_recursive and "pnpm" in self.manager and f"pre{script}" not in self._scripts:
            return f"{self.manager} --no-bail{line.removeprefix('pnpm')}"
        return self._run(script)

    def _guessed(self) -> list[ToolCommand]:
        """Only for tests of its own that need no browser."""
        own = [file for file in self._test_files if self._package.owns(file)]
        if (self._test_files or self._package.inner_paths) and all(map(self._drives_a_browser, own)):
            return []
        for name, line in {"vitest": "vitest run", "jest": "jest", "mocha": "mocha"}.items():
            step = Invocation(self._path, tuple(line.split()))
            if name in _needs(self._manifest) and self._can_start(step):
                return [self._test(self._launched(line), None, [step])]
        return []

    def _drives_a_browser(self, file: str) -> bool:
        is_named_so = re.search(r"(^|/)(e2e|cypress)/", relative(file, self._path))
        return bool(is_named_so) or "@playwright/test" in self._sources.text(file)

    def _test(self, run: str, script: str | None, runners: Sequence[Invocation]) -> ToolCommand:
        in_ci = [step for step in self._package.declared if (self._path, script) in step.scripts]
        # Only what is set around the script: it sets the rest itself.
        inner = {name for step in self._steps(script) for name in step.variables} if script else set()
        declared = min(in_ci, key=lambda step: step.has_services, default=None)
        if declared:
            variables = {name: value for name, value in declared.variables.items() if name not in inner}
            before = tuple(step for step in declared.before if not step.scripts)
            declared = replace(declared, folder=self._path, variables=variables, before=before)
        if any(_WAITS_OUTSIDE_CI.search(runner.line) for runner in runners):
            run = f"CI=true {run}"
        folders = {runner.folder for runner in runners} or {self._path}
        covers = sorted(folders | {it for it in self._package.inner_paths if self._reaches(it, folders, runners)})
        skips = [path for path in self._package.inner_paths if path not in covers]
        skips += filter(self._drives_a_browser, self._test_files)
        builds = self._builds(self._steps(script) if script else [], covers)
        return ToolCommand(run, declared=declared, builds=builds, covers=tuple(covers), skips=tuple(skips))

    def _reaches(self, inner: str, folders: set[str], runners: Sequence[Invocation]) -> bool:
        """Whether a runner that starts further up finds the tests of that package."""
        if not any(is_within(inner, folder) for folder in folders):
            return False
        if "test" not in table(self._sources.package_json(inner), "scripts"):
            return True
        files = (it for it in self._package.files if re.fullmatch(r"(vite|vitest|jest)\.(config|workspace)\.\w+", it))
        settings = [name + self._sources.text(within(self._path, name)) for name in files]
        settings += [str(self._manifest.get("jest")), *(runner.line for runner in runners)]
        top = re.escape(relative(inner, self._path).partition("/")[0])
        return inner in self._members and bool(re.search(rf"projects|workspace|\b{top}/", "".join(settings)))

    # Builds

    def _builds(self, steps: Sequence[Invocation], tested: Sequence[str]) -> tuple[str, ...]:
        """Of the packages whose output the tests load, each after those that it needs."""
        if any(map(_is_a_build, steps)):
            return ()
        in_ci = [it for it in self._package.declared if it.is_in_ci and _is_a_runner(it) and it.folder in tested]
        ci_builds = bool(in_ci) and all(any(map(_is_a_build, step.before)) for step in in_ci)
        hooks = table(self._sources.package_json(self.home), "scripts")
        install_builds = any("build" in str(hooks.get(name)) for name in ("prepare", "postinstall"))
        order: list[str] = []
        for path in tested:
            if ci_builds or install_builds or not in_ci:
                order += [it for it in self._needed_by(path, {path}) if self._is_built(it)]
            if self._tests_read_a_build(path) or (ci_builds and self._is_built(path)):
                order.append(path)
        lines = []
        for path in dict.fromkeys(order):
            build = trace(self._sources, path, "npm run build")
            if any(step.scripts for step in build) and all(step.is_fit_for_a_check for step in build):
                run = self._run("build")
                lines.append(run if path == self._path else f"(cd {shlex.quote(relative(path, self._path))} && {run})")
        return tuple(lines)

    @cached_property
    def _workspace(self) -> dict[str, str]:
        """The folder of each of its packages, by name."""
        paths = [self.home, *self._sources.members(self.home)]
        return {str(self._sources.package_json(path).get("name")): path for path in paths}

    def _needed_by(self, path: str, seen: set[str]) -> Iterator[str]:
        for name in _needs(self._sources.package_json(path)):
            if (other := self._workspace.get(name)) is not None and other not in seen:
                seen.add(other)
                yield from self._needed_by(other, seen)
                yield other

    def _is_built(self, path: str) -> bool:
        """Whether what others import of it is not among its sources."""
        manifest = self._sources.package_json(path)
        named = json.dumps([manifest.get(key) for key in ("main", "module", "exports", "bin")])
        folders = re.findall(r'"(?:\./)?([\w-]+)/[^"]*"(?!:)', named)
        return any(not self._sources.under(within(path, folder)) for folder in set(folders))

    def _tests_read_a_build(self, path: str) -> bool:
        sources = self._sources
        files = (file for file in self._test_files if is_within(file, path) and self._package.owner_of(file) == path)
        read = {
            within(posixpath.dirname(it), name) for it in files for name in _READS_A_BUILD.findall(sources.text(it))
        }
        stems = {posixpath.splitext(file)[0] for file in sources.under(path)} if read else set()
        return any(not sources.under(folder) and folder not in stems for folder in read)


def _is_a_runner(step: Invocation) -> bool:
    if step.program in ("echo", "rm", "rimraf", "cp", "mkdir", "cat") or _LINTER.fullmatch(step.program):
        return False
    is_ours = runs_tests(step.line) and not re.search(r"\b(pytest|unittest|tox|manage\.py|go test|cargo)\b", step.line)
    return is_ours and step.program not in ("concurrently", "turbo", "run-s", "run-p", "npm-run-all")


def _is_a_build(step: Invocation) -> bool:
    return step.program in _BUILDS_BY_ITSELF or any(re.match("build|compile", name) for _, name in step.scripts)
