"""Run a check's command once, with probes on the runners that it may start, and gather what they saw."""

import os
from dataclasses import dataclass
from pathlib import Path

from loopctl.checks.base import Site
from loopctl.checks.cases import detect, junit, pytest
from loopctl.checks.cases.count import ProblemCounter
from loopctl.checks.cases.session import read_sessions
from loopctl.checks.cases.tally import Checkout, Tally
from loopctl.process.shell import Outcome
from loopctl.spec.model import Check


@dataclass
class Watched:
    outcome: Outcome
    tally: Tally
    problems: ProblemCounter | None
    bad_report: str = ""
    no_tests: str = ""


def watch(check: Check, site: Site) -> Watched:
    folder = site.scratch / f"loopctl_{os.urandom(6).hex()}"
    folder.mkdir(parents=True)
    reports = junit.Reports(site.shell.cwd, check.junit) if check.junit else None
    commands = "" if check.cases == "none" else detect.commands_behind(check.command, site.shell.cwd)
    runners = {"pytest", *detect.runners_in(commands)} if check.cases == "auto" else {check.cases}
    env = dict(site.shell.env)
    if "pytest" in runners:
        env |= pytest.environment(folder, env, commands)
    seen = _run(check, site, env, folder)
    if pytest.could_not_import_plugin(folder, seen.outcome.output) and "pytest" not in seen.tally.runners:
        report = folder / "pytest.xml"
        seen = _run(check, site, pytest.environment_without_plugin(report, site.shell.env), folder)
        if report.exists():
            junit.read_report(report, seen.tally)
    if reports:
        _prefer_reports(reports, seen)
    if not seen.bad_report and not seen.tally.cases and not seen.tally.unfinished:
        seen.no_tests = _why_no_tests(check, seen)
    return seen


def _run(check: Check, site: Site, env: dict[str, str], folder: Path) -> Watched:
    tally = Tally(Checkout(site.shell.cwd))
    problems = ProblemCounter(check.count, tally.checkout) if check.count else None
    feed = problems.feed if problems else None
    outcome = site.shell.with_env(env).run(
        check.command, timeout_seconds=check.timeout_seconds, log=site.log, on_stdout=feed, on_stderr=feed
    )
    read_sessions(folder, tally, site.is_test_file)
    return Watched(outcome, tally, problems)


def _prefer_reports(reports: junit.Reports, seen: Watched) -> None:
    """The reports name the cases, but cannot hide a failure that a probe saw."""
    reported = Tally(seen.tally.checkout)
    try:
        reports.read(reported)
    except junit.BadReport as error:
        seen.bad_report = str(error)
        return
    if seen.tally.is_red and not reported.is_red:
        reported.unfinished = seen.tally.unfinished or "The JUnit report lacks a failure that the runner itself had."
    seen.tally = reported


def _why_no_tests(check: Check, seen: Watched) -> str:
    if "No module named pytest" in seen.outcome.output and not seen.outcome.ok:
        return "pytest is not installed for this Python."
    if seen.tally.runners:
        return f"{seen.tally.runners[0]} found no test."
    if check.cases not in ("auto", "none"):
        return f"`cases` is {check.cases}, but the command gave no results of that kind."
    return ""
