"""What a Python project tells its test runner and its linters, without what only suits its CI."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import pairwise

from loopctl.languages.base import option_values
from loopctl.languages.invocations import NEEDS_MORE, Invocation
from loopctl.languages.python.sessions import session_invocations
from loopctl.languages.toolchain import Package, is_within, read_ini, read_toml, relative, table
from loopctl.system.shell_syntax import UNKNOWN
from loopctl.system.shell_walk import ROOT, Words, absolute
from loopctl.workspace.trees import within

# Options that say which tests there are, or how they load. The others need plugins, write reports or stop early.
_PYTEST_FLAGS = ("--doctest-modules", "--pyargs", "--nomigrations", "--no-migrations")
_PYTEST_OPTIONS = (
    *("-m", "-k", "-c", "-o", "-p", "--ignore", "--ignore-glob", "--deselect", "--doctest-glob", "--rootdir"),
    *("--import-mode", "--asyncio-mode", "--ds", "--dc"),
)
_DJANGO_OPTIONS = ("--settings", "--configuration", "--pythonpath", "--exclude-tag", "--pattern", "-p", "-t")
_UNITTEST_OPTIONS = ("-s", "--start-directory", "-p", "--pattern", "-t", "--top-level-directory")
_TAKES_A_PATH = re.compile(r"--(cov|cov-config|source|basetemp|junit-?xml|html|tag)")
_COLLECTED = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
# Of a linter: what changes files or the form of its output, with any value.
_NOT_FOR_A_GUARD = re.compile(
    r" --(output-format|format|output-file|junit-xml|cache-dir|[\w-]+-report)[= ]\S+"
    r"| (--(exit-\S+|statistics|count|show-\S+|diff|(unsafe-)?fix\S*|install-types|non-interactive|pretty|outputjson"
    r"|quiet|verbose)|-[qv])(?= |$)"
)


@dataclass(frozen=True)
class TestRun:
    runner: str  # the distribution that it needs, if any
    words: Words  # after `python`
    covers: tuple[str, ...]
    skips: tuple[str, ...] = ()
    declared: Invocation | None = None


def declared_steps(package: Package) -> list[Invocation]:
    """All that the project runs in this package. A job that needs no service comes first."""
    steps = (_in_package(package, step) for step in (*package.declared, *session_invocations(package)))
    return sorted((step for step in steps if step.folder == package.path), key=lambda step: step.has_services)


def _in_package(package: Package, step: Invocation) -> Invocation:
    """`pytest api/tests` is that package's own command, unless a project further out runs it."""
    outer = package.sources.root / step.folder
    if step.folder == package.path or not is_within(package.path, step.folder) or any(outer.glob("pyproject.toml")):
        return step
    start = f"{relative(package.path, step.folder)}/"
    inside = {word for word in step.words if f"{word.removeprefix('./')}/".startswith(start)}
    if not inside:
        return step
    words = tuple(relative(within(step.folder, it), package.path) if it in inside else it for it in step.words)
    roots = [absolute(absolute(ROOT, step.folder), it) for it in step.variables.get("PYTHONPATH", ".").split(":")]
    return replace(step, folder=package.path, words=words, variables={**step.variables, "PYTHONPATH": ":".join(roots)})


def declared_tests(package: Package, steps: Sequence[Invocation], *, prefers_pytest: bool) -> list[TestRun]:
    """The first, and each later one that runs other tests."""
    found: list[TestRun] = []
    has_heavy_tests = any(NEEDS_MORE.search(file) for file in package.files if _COLLECTED.search(file))
    for step in steps:
        run = _pytest(package, step) or _django(package, step)
        if not run and not prefers_pytest:
            run = _unittest(package, step) or _own_script(package, step)
        if not run or (step.has_services and any(each.declared and not each.declared.has_services for each in found)):
            continue
        run = replace(run, declared=step)
        narrower = [each for each in found if _takes_in(run, each)]
        if wider := next((each for each in found if _takes_in(each, run)), None):
            found[found.index(wider)] = _completed(wider, run)
        elif not narrower or not has_heavy_tests:  # or the earlier ones leave those out on purpose
            found = [*(each for each in found if each not in narrower), run]
    return found


def _takes_in(one: TestRun, other: TestRun) -> bool:
    return all(any(is_within(path, folder) for folder in one.covers) for path in other.covers)


def _completed(run: TestRun, again: TestRun) -> TestRun:
    """A recipe counts on a checkout that has been worked in. The CI shows what a fresh one needs for the same tests."""
    own, other = run.declared, again.declared
    if not own or not other or own.is_in_ci or not other.is_in_ci or again.runner != run.runner:
        return run
    variables = {**other.variables, **own.variables}
    return replace(run, declared=replace(other, variables=variables, before=(*other.before, *own.before)))


def runs_a_suite(package: Package, runs: Sequence[TestRun]) -> bool:
    """Not if they run only the docs, or a file or two, while the others are run in a way that could not be followed."""
    tests = [file for file in package.sources.under(package.path) if _COLLECTED.search(file)]
    covered = [path for run in runs for path in run.covers]
    if any(is_within(file, path) and file != path for file in tests for path in covered):
        return True
    return bool(runs) and len(tests) <= 2 * len(set(tests).intersection(covered))


def guessed_test(package: Package, settings: str, *, is_django: bool) -> TestRun:
    if is_django:
        return TestRun("django", ("manage.py", "test"), (package.path,))
    if not any(map(_COLLECTED.search, package.files)):
        # pytest does not look in these by itself.
        named = [file for file in package.files if re.fullmatch(r"(.*/)?tests\.py|(tests?/)?test\.py", file)]
        if named and "python_files" not in settings:
            return TestRun("pytest", ("-m", "pytest", "-q", *named), (package.path,), tuple(package.inner_paths))
    covers = _test_paths(package)
    # A package inside has its own dependencies, and its own command, unless this one's settings are meant for it.
    apart = [path for path in package.inner_paths if any(map(_COLLECTED.search, package.sources.under(path)))]
    if covers != (package.path,) or not any(map(_COLLECTED.search, package.files)):
        apart = []
    ignored = [f"--ignore={relative(path, package.path)}" for path in apart]
    return TestRun("pytest", ("-m", "pytest", "-q", *ignored), covers, tuple(apart))


def _test_paths(package: Package) -> tuple[str, ...]:
    """Where pytest looks if it is told nothing."""
    folder = package.folder
    tool = table(read_toml(folder / "pyproject.toml"), "tool", "pytest")
    sections = [table(read_ini(folder / "pytest.ini"), "pytest"), tool, table(tool, "ini_options")]
    sections += [table(read_ini(folder / "tox.ini"), "pytest"), table(read_ini(folder / "setup.cfg"), "tool:pytest")]
    named: object = next((section["testpaths"] for section in sections if "testpaths" in section), [])
    paths = [within(package.path, str(it)) for it in (named if isinstance(named, list) else str(named).split())]
    return _with_owners(package, [found for path in paths for found in _matching(package, path)]) or (package.path,)


def _matching(package: Package, path: str) -> list[str]:
    if "*" not in path:
        return [path] if package.sources.under(path) else []
    depth = path.count("/") + 1
    starts = {"/".join(file.split("/")[:depth]) for file in package.sources.files}
    return sorted(start for start in starts if fnmatchcase(start, path))


def _with_owners(package: Package, paths: Sequence[str]) -> tuple[str, ...]:
    """A package inside whose tests are named needs no command of its own."""
    owners = [owner for path in paths if (owner := package.owner_of(path)) in package.inner_paths]
    return tuple(dict.fromkeys([*paths, *owners]))


def _kept(words: Words, options: Sequence[str]) -> Iterator[str]:
    for option in options:
        for value in option_values(words, option):
            if UNKNOWN not in value:
                yield from [f"{option}={value}"] if option.startswith("--") else [option, value]


def _operands(words: Words, options: Sequence[str]) -> list[str]:
    """Those after the first word that may name tests."""
    free = (word for before, word in pairwise(words) if before not in options and not _TAKES_A_PATH.fullmatch(before))
    return [word for word in free if not word.startswith("-") and UNKNOWN not in word]


def _pytest(package: Package, step: Invocation) -> TestRun | None:
    words = step.words
    if step.program not in ("pytest", "py.test") or re.search(r" --(co|collect-only|version|\S+-only)\b|::", step.line):
        return None
    if any(not value.startswith("not ") for value in option_values(words, "-m", "-k") if UNKNOWN not in value):
        return None
    paths = [it for word in _operands(words, _PYTEST_OPTIONS) for it in _matching(package, within(package.path, word))]
    usual = [path for path in paths if not NEEDS_MORE.search(relative(path, package.path))]
    if paths and not usual:
        return None
    options = [*(flag for flag in _PYTEST_FLAGS if flag in words), *_kept(words, _PYTEST_OPTIONS)]
    if "--pyargs" in options and not usual:
        options.remove("--pyargs")
    named = [relative(path, package.path) for path in usual]
    skips = tuple(within(package.path, path) for path in option_values(words, "--ignore"))
    covers = _with_owners(package, usual) or _test_paths(package)
    return TestRun("pytest", ("-m", "pytest", "-q", *options, *named), covers, skips)


def _django(package: Package, step: Invocation) -> TestRun | None:
    if step.program not in ("manage.py", "django", "django-admin") or step.words[1:2] != ("test",):
        return None
    script = within(package.path, step.words[0])
    if step.program == "manage.py" and not package.sources.has(script):
        return None
    start = (relative(script, package.path),) if step.program == "manage.py" else ("-m", "django")
    home = posixpath.dirname(script) if step.program == "manage.py" else package.path
    labels = _labels(package, home, step.words[1:], _DJANGO_OPTIONS)
    if option_values(step.words, "--tag") or (labels and all(map(NEEDS_MORE.search, labels))):
        return None
    if home != package.path and not labels:
        return None  # it would find no test from here, and its own folder is a package
    words = (*start, "test", *_kept(step.words, _DJANGO_OPTIONS), *labels)
    return TestRun("django", words, _with_owners(package, list(labels.values())) or (package.path,))


def _unittest(package: Package, step: Invocation) -> TestRun | None:
    if step.program != "unittest" or UNKNOWN in step.line:
        return None
    operands = [word for word in _operands(step.words, _UNITTEST_OPTIONS) if not word.isdigit()]
    if NEEDS_MORE.search(step.line) or "*" in "".join(operands):
        return None
    words = ("-m", "unittest", *operands, *_kept(step.words, _UNITTEST_OPTIONS))
    starts = [within(package.path, path) for path in option_values(step.words, "-s", "--start-directory")]
    covers = (*starts, *_labels(package, package.path, step.words, _UNITTEST_OPTIONS).values())
    return TestRun("", words, covers or (package.path,))


def _labels(package: Package, home: str, words: Words, options: Sequence[str]) -> dict[str, str]:
    """Each operand that names a module or a folder of the project, with its path."""
    found = {}
    for word in _operands(words, options):
        stems = [word, word.replace(".", "/"), f"{word.replace('.', '/')}.py"]
        paths = (within(folder, stem) for folder in (package.path, home, within(home, "src")) for stem in stems)
        if (path := next(filter(package.sources.under, paths), None)) is not None:
            found[word] = path
    return found


def _own_script(package: Package, step: Invocation) -> TestRun | None:
    """Such a script sets Django up, or the like, before it starts the tests."""
    script = within(package.path, step.words[0])
    if re.fullmatch(r"run_?tests?\.py", step.program) and package.sources.has(script):
        return TestRun("", (relative(script, package.path),), (package.path,))
    return None


def declared_guard(steps: Sequence[Invocation], *start: str) -> Invocation | None:
    """The first run of that tool, with only its arguments as its words."""
    for step in steps:
        if (step.program, *step.words[1 : len(start)]) != start or "--version" in step.words:
            continue
        line = _NOT_FOR_A_GUARD.sub("", "".join(f" {word}" for word in step.words[len(start) :]))
        has_spaces = any(" " in word for word in step.words)
        if UNKNOWN not in line and "*" not in line and not has_spaces:
            return replace(step, words=tuple(line.split()), before=())
    return None
