"""Make tasks of a repository's commits, and hold a run's work to a commit's own tests."""

from collections.abc import Collection, Generator, Sequence
from dataclasses import replace

from msgspec import Struct

from loopctl.checkouts.pool import Checkouts
from loopctl.checks.reading import WHOLE_CHECK, Reading, function_of, red_cases
from loopctl.checks.runner import CheckRunner
from loopctl.errors import CannotMeasure, UsageError
from loopctl.languages import language_of
from loopctl.lifecycle.throwaway import throwaway_checkouts
from loopctl.spec.model import Spec, Verification
from loopctl.text import one_line, printable
from loopctl.verify.rules.reference_tests import Layer, ReferenceTests
from loopctl.workspace.change import Change
from loopctl.workspace.past import Past
from loopctl.workspace.repository import Repository

_PROSE = (".md", ".rst")


class PastTask(Struct):
    commit: str
    parent: str
    message: str
    passing: list[list[str]]  # for each check, the tests that pass on the commit


def sealed_spec(repository: Repository, base: str, specs: Sequence[Spec]) -> Spec:
    """One for all sides: the checks of any that run tests, in the first one's workspace, under the default rules."""
    open_checks = (it for spec in specs for it in spec.all_checks if it.kind == "run" and not it.overlay)
    checks = tuple({check.command: replace(check, repeats=1) for check in open_checks}.values())
    if not checks:
        raise UsageError("--history needs a `run` check that runs the tests.", "Add one to `verification.checks`.")
    spec = replace(specs[0], verification=Verification(checks))
    tests = ReferenceTests(repository, base, spec, None)
    known = tuple(check for check in checks if tests.runs_tests(check, has_cases=check.cases not in ("auto", "none")))
    return replace(spec, verification=Verification(known or checks))


def find_tasks(
    repository: Repository, base: str, spec: Spec, besides: Collection[str]
) -> Generator[tuple[str, PastTask | str], None, None]:
    """Each commit that changed source and tests, newest first, with its task or why it gives none.

    Merges are passed over: the commits that they bring in are tried, each on its own parent. What an old commit
    declares can seldom be installed any more, so all get the user's packages, unless the spec has a setup.
    """
    todays_tests = ReferenceTests(repository, base, spec, None)
    lines = repository.git("rev-list", "--parents", "--date-order", "--min-parents=1", "--max-parents=1", base)
    with throwaway_checkouts(replace(repository, has_fixed_packages=True), spec, base) as checkouts:
        for commit, parent in map(str.split, lines.splitlines()):
            if commit in besides or not _may_be_a_task(Change(repository, parent, commit).paths, todays_tests):
                continue
            tests = ReferenceTests(repository, commit, spec, None)
            if layer := tests.layer(repository.tree_of(parent), tests=True):
                try:
                    yield commit, _task_of(checkouts, commit, parent, tests, layer)
                except CannotMeasure as failure:
                    yield commit, f"it cannot be set up: {one_line(failure.cause)}"


def _may_be_a_task(paths: Sequence[str], tests: ReferenceTests) -> bool:
    source = [path for path in paths if not tests.is_test_file(path)]
    has_tests_in_source = any(it and it.keeps_tests_in_source for it in map(language_of, source))
    has_tests = has_tests_in_source or len(source) < len(paths)
    return has_tests and not all(path.endswith(_PROSE) for path in source)


def _task_of(checkouts: Checkouts, commit: str, parent: str, tests: ReferenceTests, layer: Layer) -> PastTask | str:
    message = printable(checkouts.site.repository.git("log", "-1", "--no-show-signature", "--format=%B", commit))
    if not message.strip():
        return "it has no message"
    before = _read(checkouts, parent, tests, layer)
    if all(reading.passed for reading in before):
        return "its tests pass on its parent"
    after = _read(checkouts, commit, tests, {})
    passing = [sorted(_passing_tests(reading)) for reading in after]
    if not any(passing):
        first = after[0]
        return f"its tests cannot run: {one_line(first.detail or ' '.join(it.message for it in first.failures[:1]))}"
    if not _unmet(before, passing):
        return "no test passes that fails on its parent"
    return PastTask(commit, parent, message.strip(), passing)


def failing_tests(past: Past, spec: Spec, task: PastTask, head: str) -> list[str]:
    """Those that pass on the real commit, and not on `head`. Only now do those tests reach the disk."""
    tests = ReferenceTests(past.with_the_present, task.commit, spec, None)
    layer = tests.layer(past.tree_of(head), tests=True)
    with throwaway_checkouts(past, spec, task.parent) as checkouts:
        return _unmet(_read(checkouts, head, tests, layer), task.passing)


def _read(checkouts: Checkouts, commit: str, tests: ReferenceTests, layer: Layer) -> list[Reading]:
    site = checkouts.site
    with CheckRunner(checkouts, "sealed") as runner:
        runner.hold(commit, site.repository.tree_of(commit), tests.is_test_file)
        return [runner.read(check, layer) for check in site.spec.all_checks]


def _passing_tests(reading: Reading) -> set[str]:
    """Without their parameters, which may differ from one run to the next."""
    if not reading.cases:
        return {WHOLE_CHECK} if reading.passed else set()
    green = {function_of(case) for case, status in reading.cases.items() if status == "pass"}
    return green - set(map(function_of, red_cases(reading)))


def _unmet(readings: Sequence[Reading], passing: Sequence[Sequence[str]]) -> list[str]:
    unmet = (set(tests) - _passing_tests(reading) for reading, tests in zip(readings, passing, strict=True))
    return [test for tests in unmet for test in sorted(tests)]
