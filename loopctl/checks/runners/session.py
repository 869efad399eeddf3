"""Read what a probe wrote down. `languages/probes.py` describes the record."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from loopctl.checks.runners.case_list import CaseList

Record = dict[str, Any]


def read_sessions(folder: Path, found: CaseList, is_test_file: Callable[[str], bool]) -> None:
    for path in sorted(folder.glob("*.jsonl")):
        runner = path.suffixes[0][1:] if len(path.suffixes) > 1 else "the runner"
        try:
            _read_session(path, runner, found, is_test_file)
        except (ValueError, TypeError, KeyError, AttributeError, OSError):
            found.unfinished = f"The record of what {runner} ran is damaged."


def _read_session(path: Path, runner: str, found: CaseList, is_test_file: Callable[[str], bool]) -> None:
    due: Counter[tuple[str, str]] = Counter()
    end, cases_before = None, len(found.cases)
    for record in _records(path):
        if "planned" in record:
            due.update((module, name) for module, name in record["planned"])
        elif "selected" in record:
            found.selected_modules += record["selected"]
        elif "failing_in_lead" in record:
            relative = found.scrubber.relative
            found.failing_in_lead += [f"{relative(module)}::{name}" for module, name in record["failing_in_lead"]]
        elif "loaded" in record:
            found.loaded += map(found.scrubber.relative, record["loaded"])
        elif "slow" in record:
            found.slow_modules += map(found.scrubber.relative, record["slow"])
        elif "report" in record:
            from loopctl.checks.runners import junit

            with suppress(junit.BadReport):
                junit.read_report(Path(record["report"]), found, exited_well=False, runner=runner)
                return
        elif "end" in record:
            end = record["end"]
        else:
            due[record["module"], record.get("name", "")] -= 1
            _add(record, found, is_test_file)
    if end == "not a test run":
        return
    found.runners.append(runner)
    never_ran = list(due.elements())
    if end is None or never_ran:
        found.unfinished = f"{runner} ended before it had run every test."
    for number, (module, name) in enumerate(never_ran):
        message = "" if number else f"{runner} ended in or just before this test, so it has no result."
        found.add(module, name, "fail", message, [(module, None)])
    if end is None and len(found.cases) == cases_before:
        found.add_broken("", f"{runner} ended before it had reported any test. Does something exit or fail to load?")


def _records(path: Path) -> Iterator[Record]:
    with path.open(encoding="utf-8") as file:
        yield from (json.loads(line) for line in file if line.endswith("\n"))


def _add(record: Record, found: CaseList, is_test_file: Callable[[str], bool]) -> None:
    module, name, status = record["module"], record.get("name"), record["status"]
    message, frames = record.get("message", ""), record.get("frames", ())
    if status == "skip" and (own := found.scrubber.own(frames)):
        file = own[-1][0]
        if not (file == found.scrubber.relative(module) or is_test_file(file)):
            status = "fail" if name else "broken"
            message = f"A skip or expected failure raised in {file}, which is no test file, is a failure.\n{message}"
    if status == "broken":
        found.add_broken(module, message, frames)
    elif name is not None:
        found.add(module, name, status if status in ("pass", "skip") else "fail", message, frames)
