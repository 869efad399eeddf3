"""Which of the tester's files can be taken, and what the checks say of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from loopctl.checks.part import completed, is_worth_selecting
from loopctl.checks.reading import CaseStatus, Reading, Readings, is_red, red_cases
from loopctl.checks.runner import CheckRunner
from loopctl.languages import language_of
from loopctl.languages.probes import Selection
from loopctl.loop.branch import commit_aside
from loopctl.loop.run import Run
from loopctl.loop.steps.staging import is_harmed, newly_red
from loopctl.spec.model import Check
from loopctl.verify.reader import Reader
from loopctl.verify.rules.reference_tests import Layer
from loopctl.workspace.change import Change
from loopctl.workspace.commits import tree_with_files

MOST_FILES = 20
_MOST_SUPPORT_FILES = 50
_ONLY_TESTS = "as only new test files are taken, with what they name"

_Cases = dict[str, dict[str, CaseStatus]]  # by check


@dataclass(frozen=True)
class TestFile:
    with_support: Layer  # itself, and the new helpers and data that it uses
    cases: _Cases = field(default_factory=dict)
    harms: list[str] = field(default_factory=list)  # checks that run no tests, such as a linter
    ran_apart: bool = False  # it passed, but what it does to the rest of the suite is not known

    @property
    def statuses(self) -> dict[str, CaseStatus]:
        return {case: status for statuses in self.cases.values() for case, status in statuses.items()}

    @property
    def red(self) -> set[str]:
        return {case for statuses in self.cases.values() for case, status in statuses.items() if status != "pass"}


def try_files(
    run: Run, written: Change, *, should_pass: bool, may_run_apart: bool
) -> tuple[dict[str, TestFile], dict[str, str]]:
    """The test files that are sound, and why each file that is neither one nor used by one is not taken."""
    files, discarded = _new_files(run, written)
    if not files:
        return {}, discarded
    with run.check_runner(f"tester-{run.state.spend.calls}") as runner:
        trial = _Trial(run, runner, written.new, should_pass=should_pass, may_run_apart=may_run_apart)
        return trial.sound_ones(files, discarded), discarded


def failing_on(run: Run, attack: str, files: Mapping[str, TestFile]) -> dict[str, TestFile]:
    """Those that have a red case on the attacker's tree."""
    if not files:
        return {}
    reference = run.reference()
    layer = {path: text for file in files.values() for path, text in file.with_support.items()}
    tree = tree_with_files(run.repository, attack, layer)
    checks = [check for check in reference.checks if any(check.name in file.cases for file in files.values())]
    with runner_for_attack(run) as runner:
        reader = Reader.of(tree, reference, runner)
        reader.whole_runs.should_pass.clear()
        readings = {check.name: reader.read_with(check, {}) for check in checks}
    return {path: files[path] for path, red in newly_red(run, tree, list(files), readings).items() if red}


def runner_for_attack(run: Run) -> CheckRunner:
    """A maker can read the checks' lasting checkout, so this one's is removed."""
    runner = run.check_runner(f"attack-{run.state.spend.calls}", is_fresh=True)
    runner.deadline = run.deadline
    return runner


def _new_files(run: Run, written: Change) -> tuple[dict[str, TestFile], dict[str, str]]:
    tests, tester = run.reference().tests, run.state.spec.verification.tester
    known = {file.path: file for file in tests.changes(written.new)}
    rules = ("secrets", "protect", "forbid", *(["only"] if tester and tester.is_default else []))
    broken = {it.path: it.rule for it in tests.violations(written) if it.rule in rules}
    others = {path for work in run.state.all_work for path in work.testers_files}
    texts: dict[str, bytes] = {}
    support: dict[str, bytes] = {}
    discarded = {}
    for change in written.files:
        path, file = change.path, known.get(change.path)
        is_for_tests, language = tests.is_test_file(path), language_of(path)
        if run.state.spec.workspace.services and not (is_for_tests or language):
            continue  # it may be a service's database or log
        is_new = change.is_added and change.new_mode.startswith("100")
        if not is_new or (file and (file.is_setting or file.amendment)) or (language and not is_for_tests):
            discarded[path] = _ONLY_TESTS
            continue
        text = run.repository.read_file(written.new, path) or b""
        group, most = (
            (texts, MOST_FILES) if file and file.holds_tests and is_for_tests else (support, _MOST_SUPPORT_FILES)
        )
        if language and not language.parses(path, text):  # no source could make it pass
            discarded[path] = "for a syntax error"
        elif path in others or run.repository.read_file(run.state.head.work_tree, path) is not None:
            discarded[path] = "as another task has a file of that name"
        elif path in broken:
            discarded[path] = f"for breaking the rule `{broken[path]}`"
        elif len(group) == most:
            discarded[path] = f"as at most {most} such files are taken"
        else:
            group[path] = text
    files = {}
    for path, text in texts.items():
        folder = PurePosixPath(path).parent
        near = {
            it: data for it, data in support.items() if tests.is_test_file(it) or PurePosixPath(it).parent == folder
        }
        files[path] = TestFile(_with_support(path, text, near))
    used = {path for file in files.values() for path in file.with_support}
    return files, discarded | {path: _ONLY_TESTS for path in support if path not in used}


def _with_support(path: str, text: bytes, support: Mapping[str, bytes]) -> Layer:
    users = [(path, text)]
    for user, content in users:
        for other, data in support.items():
            if (other, data) not in users and _uses(PurePosixPath(user), content, PurePosixPath(other), not data):
                users.append((other, data))
    return dict(users)


def _uses(user: PurePosixPath, text: bytes, other: PurePosixPath, is_empty: bool) -> bool:
    """It names the file or its folder, or the file is named after it, as a snapshot is, or marks its package."""
    if user.name in other.name or (is_empty and other.parent in user.parents and language_of(other.name)):
        return True
    folders = [folder.name for folder in other.parents if folder not in user.parents]
    return any(name.encode(errors="replace") in text for name in (other.stem, *folders))


class _Trial:
    """Runs the visible checks with the tester's files added to the head, which is the tree that is staged next."""

    def __init__(self, run: Run, runner: CheckRunner, tree: str, *, should_pass: bool, may_run_apart: bool) -> None:
        self._run = run
        self._runner = runner
        self._tree = tree
        self._should_pass = should_pass
        self._may_run_apart = may_run_apart
        self._reference = run.reference()
        self._tests = self._reference.tests
        self._before = self._reference.head.readings
        checks = self._reference.checks
        self._checks = [
            check for check in checks if check.kind == "run" and not check.hidden and check.name in self._before
        ]

    def sound_ones(self, files: Mapping[str, TestFile], discarded: dict[str, str]) -> dict[str, TestFile]:
        """With their cases. They are tried together, and one by one if that leaves a doubt."""
        layer = {path: text for file in files.values() for path, text in file.with_support.items()}
        _, tree = commit_aside(self._run, self._reference.head.tree, layer)
        reader = Reader.of(tree, self._reference, self._runner)
        if not self._should_pass:
            reader.whole_runs.should_pass.clear()
        apart = {it.name: found for it in self._checks if (found := self._passing_apart(reader, it, list(files)))}
        readings = {it.name: apart.get(it.name) or reader.read_with(it, {}, apart=list(files)) for it in self._checks}
        harmed = [check for check in self._checks if self._is_harmed(check, readings[check.name])]
        by_file = self._by_file(list(files), readings)
        if len(files) > 1 and (harmed or by_file.keys() != files.keys()):
            alone = (self.sound_ones({path: file}, discarded) for path, file in files.items())
            return {path: file for found in alone for path, file in found.items()}
        if suites := [check.name for check in harmed if self._runs_tests(check, self._before[check.name])]:
            discarded |= dict.fromkeys(files, f"for making `{suites[0]}` worse")
            return {}
        if not by_file:
            discarded |= dict.fromkeys(files, "as no check runs an assertion in it")
        harms = [check.name for check in harmed]
        return {
            path: replace(files[path], cases=cases, harms=harms, ran_apart=bool(apart))
            for path, cases in by_file.items()
        }

    def _passing_apart(self, reader: Reader, check: Check, paths: list[str]) -> Reading | None:
        before = self._before[check.name]
        if not (self._may_run_apart and is_worth_selecting(0, before)):
            return None
        part = reader.read_part(check, Selection(files=paths))
        return completed(part, before) if part.passed else None

    def _runs_tests(self, check: Check, reading: Reading) -> bool:
        return self._tests.runs_tests(check, has_cases=bool(reading.cases))

    def _is_harmed(self, check: Check, reading: Reading) -> bool:
        before = self._before[check.name]
        if before.cases:
            flaky = self._reference.flaky.get(check.name, frozenset())
            passed = (case for case, status in before.cases.items() if status == "pass" and case not in flaky)
            return any(is_red(case, reading) or reading.cases.get(case) == "skip" for case in passed)
        if self._runs_tests(check, reading):
            return reading.outcome == "unmeasured" and before.outcome != "unmeasured"
        return is_harmed(before, reading)

    def _by_file(self, paths: list[str], readings: Readings) -> dict[str, _Cases]:
        found: dict[str, _Cases] = {}
        only = paths[0] if len(paths) == 1 else None
        for check in (check for check in self._checks if self._runs_tests(check, readings[check.name])):
            reading, before = readings[check.name], self._before[check.name]
            new = {
                case: status for case, status in reading.cases.items() if case not in before.cases and status != "skip"
            }
            if before.passed and not reading.passed and not red_cases(reading):  # a runner that gives no cases
                new[check.name] = "fail"
            for case, status in new.items():
                path = only or self._tests.file_of(case, self._tree)
                if path and path in paths and self._tests.asserts(case, self._tree):
                    found.setdefault(path, {}).setdefault(check.name, {})[case] = status
        return found
