"""Find out how a repository is tested, linted and type-checked, without running any of its code.

The project's own word comes first: its recipes, its CI workflows and its package scripts. They are followed down to the
tools that they start, and each language starts those in the environment that is on this machine. So no step that
installs, deploys or needs a container comes along. A language guesses only where nothing is declared.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from loopctl.authoring import declared
from loopctl.languages import all_languages, language_of
from loopctl.languages.base import Language
from loopctl.languages.invocations import NEEDS_MORE, Invocation
from loopctl.languages.toolchain import Package, Sources, Toolchain, ToolCommand, is_within, missing
from loopctl.languages.tracing import trace
from loopctl.spec.language_table import runs_tests
from loopctl.system.shell_syntax import UNKNOWN
from loopctl.workspace.repository import Repository
from loopctl.workspace.trees import within

_NOT_ITS_OWN = re.compile(
    r"(^|/)(\.[^/]+|node_modules|site-packages|vendor|third[_-]party|_*fixtures?_*|testdata|templates?|\{\{.*)/"
)
_NOT_THE_PRODUCT = re.compile(
    r"^(docs?|website)/|(^|/)(examples?|samples?|demos?|playgrounds?|_*tests?_*|e2e|bench(marks?)?)/"
)
_IN_A_TEST_FOLDER = re.compile(r"(^|/)(_*tests?_*|specs?)/")


@dataclass(frozen=True)
class Survey:
    toolchains: list[Toolchain]
    unrun: list[str]  # each folder of tests that no command runs
    sources: Sources


def survey(repository: Repository, installed_from: Path | None = None) -> Survey:
    """`installed_from` is the user's checkout, where `repository` is a worktree."""
    sources = Sources(repository.root, repository.unignored_files())
    folders = {language: package_folders(sources, language) for language in all_languages()}
    invocations = declared.declared_invocations(sources, sorted({it for each in folders.values() for it in each}))
    found: list[Toolchain] = []
    for language, paths in folders.items():
        home = installed_from or repository.root
        found += _of_language(language, [Package(sources, path, home, paths, invocations) for path in paths])
    found = _without_idle_tests(found, sources)
    found += _of_any_language(sources, invocations, found)
    found = _those_that_can_start(found)
    unrun = _left_out(sources, found)
    return Survey([from_the_root(toolchain, sources) for toolchain in found], unrun, sources)


def package_folders(sources: Sources, language: Language) -> list[str]:
    """The root comes first, and each folder before those in it."""
    manifests = (path for path in sources.files if posixpath.basename(path) in language.project_files)
    own = (path for path in manifests if not _NOT_ITS_OWN.search(path) and not _NOT_THE_PRODUCT.search(path))
    return sorted({"", *map(posixpath.dirname, own)})


def _of_language(language: Language, packages: Sequence[Package]) -> list[Toolchain]:
    """A package gets no command for what that of a package around it does already."""
    found: list[Toolchain] = []
    for package in packages:
        around = [each for each in found if is_within(package.path, each.folder)]
        is_tested = any(test.reaches(package.path, each.folder) for each in around for test in each.tests)
        if is_tested and any(each.lint or each.types for each in around):
            continue
        if not (toolchain := language.toolchain(package)):
            continue
        toolchain = replace(toolchain, folder=package.path, language=language.row.name)
        if is_tested:
            toolchain = replace(toolchain, test=None, more_tests=())
        if any(each.lint for each in around):
            toolchain = replace(toolchain, lint=None)
        if any(each.types for each in around):
            toolchain = replace(toolchain, types=None)
        if toolchain.commands:
            found.append(toolchain)
    return found


def _without_idle_tests(found: list[Toolchain], sources: Sources) -> list[Toolchain]:
    """A runner that finds no test fails, and one in the wrapper for a phone or a desktop builds for minutes first."""
    idle = [it for it in found if it.test and not it.test.declared and not _has_tests(it, sources)]
    if not any(it.test and it not in idle for it in found):
        return found
    kept = (
        replace(it, test=None, more_tests=()) if it in idle else it for it in found if not (it in idle and it.folder)
    )
    return [toolchain for toolchain in kept if toolchain.commands]


def _has_tests(toolchain: Toolchain, sources: Sources) -> bool:
    for path in sources.under(toolchain.folder):
        language = language_of(path)
        # A language with no project of its own, such as C, is built by another's.
        if not language or (language.project_files and language.row.name != toolchain.language):
            continue
        if re.search(language.row.test_name, path) or _IN_A_TEST_FOLDER.search(path):
            return True
        if language.keeps_tests_in_source and language.holds_tests(path, sources.text(path).encode()):
            return True
    return False


def _of_any_language(
    sources: Sources, invocations: Sequence[Invocation], found: Sequence[Toolchain]
) -> Iterator[Toolchain]:
    """Whole recipes, or else the CI's test runner, for what no language has a command for."""
    taken = {kind for toolchain in found for kind in toolchain.commands}
    for program in declared.RECIPE_PROGRAMS:
        present = declared.targets(sources, "", program)
        commands = {}
        for kind in declared.TARGETS.keys() - taken:
            lines = (f"{program} {target}" for target in declared.TARGETS[kind] if target in present)
            if line := next((line for line in lines if _is_usable(sources, line, kind)), None):
                commands[kind] = ToolCommand(line)
        if commands:
            taken.update(commands)
            test, lint, types = map(commands.get, ("test", "lint", "types"))
            yield Toolchain(program.title(), test, lint, types, missing=missing(program))
    if "test" not in taken and (step := next((it for it in invocations if _is_a_plain_test(sources, it)), None)):
        yield Toolchain("CI", ToolCommand(shlex.join(step.words), declared=step), folder=step.folder)


def _is_a_plain_test(sources: Sources, step: Invocation) -> bool:
    if UNKNOWN in step.line or step.program in ("tox", "nox", "echo", "test") or not step.can_start(sources.root):
        return False
    is_a_test = runs_tests(" ".join(step.words[:3])) or re.fullmatch(r"(run[-_]?)?tests?(\.sh)?", step.program)
    return bool(is_a_test) and _is_usable(sources, shlex.join(step.words), "test", step.folder)


def _is_usable(sources: Sources, line: str, kind: str, folder: str = "") -> bool:
    for step in trace(sources, folder, line):
        may_be_built = kind == "test" and "/" in step.words[0]
        can_start = may_be_built or step.program in declared.RECIPE_PROGRAMS or step.can_start(sources.root)
        if not can_start or not step.is_fit_for_a_check or step.program in ("tox", "nox"):
            return False
    return True


def _those_that_can_start(found: list[Toolchain]) -> list[Toolchain]:
    """A check that cannot start would keep all the others from being judged, and so would a setup that fails."""
    if not any(toolchain.test and not toolchain.missing for toolchain in found):
        return found
    setups = {toolchain.setup for toolchain in found if toolchain.test}
    return [it for it in found if not it.missing and (it.test or not it.setup or it.setup in setups)]


def _left_out(sources: Sources, found: Sequence[Toolchain]) -> list[str]:
    """The folders of tests that no command runs."""
    left: set[str] = set()
    for path in sources.files:
        language = language_of(path)
        if not language or not language.project_files or not re.search(language.row.test_name, path):
            continue
        if _NOT_ITS_OWN.search(path):
            continue
        own = (toolchain for toolchain in found if toolchain.language in (language.row.name, None))
        if any(test.reaches(path, toolchain.folder) for toolchain in own for test in toolchain.tests):
            continue
        folder = _folder_of_tests(path)
        if folder not in left and language.tests(path, sources.text(path).encode()):
            left.add(folder)
    return _outermost(left)


def _folder_of_tests(path: str) -> str:
    """The file itself, if it lies at the root."""
    parts = path.split("/")[:-1]
    end = next((at for at, part in enumerate(parts, 1) if NEEDS_MORE.search(part)), len(parts))
    return "/".join(parts[:end]) or path


def _outermost(folders: set[str]) -> list[str]:
    return sorted(it for it in folders if not any(other != it and is_within(it, other) for other in folders))


def from_the_root(toolchain: Toolchain, sources: Sources) -> Toolchain:
    folder = toolchain.folder
    enter = [f"cd {shlex.quote(folder)}"] if folder else []

    def whole(command: ToolCommand) -> ToolCommand:
        steps = [*command.builds, command.run]
        if source := command.declared:
            assignments = declared.assignments(source, sources)
            steps = [" ".join([*assignments, step]) if step[0] != "(" else step for step in steps]
            steps = [*declared.preparations(source, sources), *steps]
        return replace(command, run=" && ".join([*enter, *steps]), builds=(), declared=None)

    setup, home = toolchain.setup, folder if toolchain.setup_folder is None else toolchain.setup_folder
    return replace(
        toolchain,
        name=f"{toolchain.name} in {folder}" if folder else toolchain.name,
        test=toolchain.test and whole(toolchain.test),
        more_tests=tuple(map(whole, toolchain.more_tests)),
        lint=toolchain.lint and whole(toolchain.lint),
        types=toolchain.types and whole(toolchain.types),
        setup=f"(cd {shlex.quote(home)} && {setup})" if setup and home else setup,
        installed=tuple(within(folder, path) for path in toolchain.installed),
    )
