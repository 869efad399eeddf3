"""Run a check's command once, with probes on the runners that it may start, and gather what they saw."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from loopctl.checks.base import CheckContext
from loopctl.checks.runners.case_list import CaseList, PathScrubber
from loopctl.checks.runners.session import read_sessions
from loopctl.languages import languages_for_runners
from loopctl.languages.base import Fallback
from loopctl.languages.probes import LEAD_FILE, Selection
from loopctl.spec.language_table import RUNNERS, runners_in, unknown_runner_in, without_history_options
from loopctl.spec.model import Check
from loopctl.system.shell import Outcome
from loopctl.system.shell_walk import Folder, Walk

if TYPE_CHECKING:
    from loopctl.checks.runners.count import ProblemCounter

_PRINT_TAP = {runner.name for runner in RUNNERS if runner.prints_tap}
_LOOKS_LIKE_A_REPORT = re.compile(rb"<testsuites?[\s>/]")
_HEAD_BYTES = 4096
_HOLDS_NO_MODULE = {"node_modules", "resources", "vendor"}


@dataclass
class Watched:
    outcome: Outcome
    found: CaseList
    problems: "ProblemCounter | None"
    bad_report: str = ""
    no_tests: str = ""


def watch(check: Check, context: CheckContext, selection: Selection | None = None) -> Watched:
    folder = context.scratch.absolute() / f"loopctl_{os.urandom(6).hex()}"
    folder.mkdir(parents=True)
    root = context.shell.cwd
    if selection:
        selection.write(folder, root)
    if context.lead:
        context.lead.write(folder, root, LEAD_FILE)
    commands = "" if check.cases == "none" else commands_behind(check.command, root)
    names = _runners(check, commands)
    runners = [runner for runner in RUNNERS if runner.name in names]
    env = dict(context.shell.env)
    if check.junit:
        env["LOOPCTL_KEEP_REPORTERS"] = "1"
        reports = ReportFiles(root, partial(matching, root, check.junit))
    else:
        usual = [pattern for runner in runners for pattern in runner.reports]
        reports = ReportFiles(root, partial(in_any_module, root, usual))

    if context.line_count:
        env = context.line_count.start(root, folder, env)
    seen = _run_with_probes(check, context, env, folder, names, commands)
    if context.line_count:
        context.line_count.finish(seen.found.runners)
    if check.junit:
        _prefer_reports(reports.fresh(), check, seen)
    else:
        _read_reports(reports.fresh(), seen.found, seen)
    build_errors = [runner.build_error for runner in runners if runner.build_error]
    if build_errors and not (seen.outcome.ok or seen.found.cases or check.count):
        from loopctl.checks.runners.build_errors import add_build_errors

        add_build_errors(seen.outcome.output, build_errors, seen.found)
    if not seen.bad_report and not seen.found.cases and not seen.found.unfinished:
        seen.no_tests = _why_no_tests(check, seen, names)
    return seen


def commands_behind(command: str, root: Path) -> str:
    """The command, with the text of the Makefiles, shell scripts and package.json scripts that it leads to."""
    walk = Walk(Folder(root), steps_with_calls=300)  # few, since this comes before every run of a check
    walk.add(command)
    return "\n".join([*walk.texts, *(" ".join(words) for _, words in walk.invocations)])


def _runners(check: Check, commands: str) -> set[str]:
    if check.cases == "auto":
        return runners_in(commands) | {runner.name for runner in RUNNERS if runner.is_always_probed}
    if check.cases == "tap":
        return {"tap", *(runners_in(commands) & _PRINT_TAP)}
    return {check.cases}


def _run_with_probes(
    check: Check, context: CheckContext, env: Mapping[str, str], folder: Path, runners: set[str], commands: str
) -> Watched:
    """If one of them cannot be loaded, the command runs again without it."""
    seen = _run(check, context, _with_probes(env, runners, folder, commands), folder, "tap" in runners)
    report = None if check.junit else folder / "fallback.xml"
    for language in languages_for_runners(runners):
        if fallback := language.fallback(folder, env, seen.outcome.output, report):
            for record in folder.glob("*.jsonl"):
                record.unlink()
            with_others = _with_probes({**env, **fallback.env}, runners - {fallback.runner}, folder, commands)
            seen = _run(check, context, with_others, folder, "tap" in runners)
            if report:
                _add_fallback_report(report, fallback, seen)
            break
    return seen


def _with_probes(env: Mapping[str, str], runners: set[str], folder: Path, commands: str) -> dict[str, str]:
    probed = dict(env)
    for language in languages_for_runners(runners):
        probed |= language.probes(runners, folder, probed, commands)
    return probed


def _run(check: Check, context: CheckContext, env: Mapping[str, str], folder: Path, reads_tap: bool) -> Watched:
    found = CaseList(PathScrubber(context.shell.cwd))
    problems = None
    if check.count:
        from loopctl.checks.runners.count import ProblemCounter

        problems = ProblemCounter(check.count, found.scrubber, check.timeout_seconds, context.shell.deadline)
    tap = None
    if reads_tap:
        from loopctl.checks.runners.tap import TapReader

        tap = TapReader()
    readers = [reader.feed for reader in (problems, tap) if reader]

    def to_each_reader(line: str) -> None:
        for feed in readers:
            feed(line)

    shell, command = context.shell.with_env(env), without_history_options(check.command)
    if context.warm and not readers:
        outcome = context.warm.run(shell, command, folder, timeout_seconds=check.timeout_seconds, log=context.log)
    else:
        outcome = shell.run(
            command,
            timeout_seconds=check.timeout_seconds,
            log=context.log,
            on_stdout=to_each_reader if len(readers) > 1 else next(iter(readers), None),
            on_stderr=problems.feed if problems else None,
        )
    if problems:
        problems.finish()
    read_sessions(folder, found, context.is_test_file)
    if tap and _PRINT_TAP.isdisjoint(found.runners):
        tap.finish(found, outcome.stderr)
    return Watched(outcome, found, problems)


def _add_fallback_report(path: Path, fallback: Fallback, seen: Watched) -> None:
    from loopctl.checks.runners import junit

    try:
        junit.read_report(path, seen.found, exited_well=seen.outcome.ok)
    except junit.BadReport:
        seen.found.unfinished = f"{fallback.runner} ended before it had run every test."
        seen.found.add_broken("", f"{fallback.runner} ended without a report.")
    if fallback.stopped_early in seen.outcome.output:
        seen.found.add_broken("", f"{fallback.runner} stopped at a failure, and did not run the remaining tests.")


def _read_reports(paths: list[Path], found: CaseList, seen: Watched) -> None:
    if not paths:
        return
    from loopctl.checks.runners import junit

    try:
        for path in paths:
            junit.read_report(path, found, exited_well=seen.outcome.ok)
    except junit.BadReport as error:
        seen.bad_report = str(error)


def _prefer_reports(paths: list[Path], check: Check, seen: Watched) -> None:
    """The reports name the cases, but cannot hide a failure that a probe saw."""
    reported = CaseList(seen.found.scrubber)
    _read_reports(paths, reported, seen)
    if not paths:
        seen.bad_report = f"The command wrote no JUnit report that matches {check.junit}."
    if seen.bad_report:
        return
    if seen.found.is_red and not reported.is_red:
        reported.unfinished = seen.found.unfinished or "The JUnit report lacks a failure that the runner itself had."
    seen.found = reported


def _why_no_tests(check: Check, seen: Watched, runners: set[str]) -> str:
    for language in languages_for_runners(runners):
        if why := language.why_no_tests(seen.found.runners, seen.outcome):
            return why
    if not seen.outcome.ok:
        return ""
    if "junit" in seen.found.runners:
        return "The JUnit report holds no test."
    if check.cases not in ("auto", "none") and not seen.found.runners:
        return f"`cases` is {check.cases}, but the command gave no results of that kind."
    return ""


class ReportFiles:
    """The JUnit reports that a command writes. Made before it runs: old ones are removed, other matches ignored."""

    def __init__(self, root: Path, find: Callable[[], Iterator[Path]]) -> None:
        self._find = find
        self._old: dict[Path, tuple[int, int]] = {}
        for path in self._matches():
            with path.open("rb") as file:
                is_report = _LOOKS_LIKE_A_REPORT.search(file.read(_HEAD_BYTES))
            if is_report and path.resolve().is_relative_to(root.resolve()):
                path.unlink()  # which also makes Gradle run a task that it took for up to date
            else:
                self._old[path] = _stamp(path)

    def fresh(self) -> list[Path]:
        return [path for path in self._matches() if self._old.get(path) != _stamp(path)]

    def _matches(self) -> list[Path]:
        return sorted({path for path in self._find() if path.is_file()})


def matching(root: Path, pattern: str) -> Iterator[Path]:
    return (root / name for name in glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207 (may be absolute)


def in_any_module(root: Path, patterns: Collection[str]) -> Iterator[Path]:
    """Each pattern starts with a build's output folder, which may stand in any folder of the project."""
    if not patterns:
        return
    outputs = {pattern.partition("/")[0] for pattern in patterns}
    for folder, below, _ in os.walk(root):
        if not outputs.isdisjoint(below):
            yield from (path for pattern in patterns for path in Path(folder).glob(pattern))
        below[:] = [name for name in below if name[0] != "." and name not in outputs and name not in _HOLDS_NO_MODULE]


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def unprotected(check: Check, root: Path) -> str | None:
    """A warning, if the check starts a test runner whose cases and settings loopctl does not know."""
    if check.kind != "run" or check.is_secret or check.cases not in ("auto", "tap"):
        return None
    commands = commands_behind(check.command, root)
    if not (runner := unknown_runner_in(commands)):
        return None
    has_cases = check.junit or check.cases == "tap" or runners_in(commands)
    risk = "its settings are not protected" if has_cases else "it lists no cases, and its settings are not protected"
    recipe = "" if has_cases else "Have it write JUnit XML and name that in `junit`. "
    return (
        f"`{check.name}` runs `{runner}`, which loopctl does not know: {risk}, so an agent could switch a test off. "
        f"{recipe}List its settings, and any tests outside a test folder, in `verification.rules.protect`."
    )
